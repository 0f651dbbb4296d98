// Preloaded into a gateway: no write to its audit log returns while the file TEST_HANG exists.
const { existsSync, promises } = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const { open } = promises;
promises.open = async (...args) => {
  const handle = await open(...args);
  const appendFile = handle.appendFile.bind(handle);
  handle.appendFile = async (data) => {
    while (existsSync(process.env.TEST_HANG)) await sleep(10);
    return appendFile(data);
  };
  return handle;
};
