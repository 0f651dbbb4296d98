// A second process for the tests. It opens the log and holds it, or rotates and is killed at a chosen step.
import { once } from 'node:events';
import fs from 'node:fs';
import { AuditLog } from '@myrmex/audit/node';

const { options, waitForInput, crashAt } = JSON.parse(process.argv[2]);

async function crashBeforeStep(count) {
  let left = count;
  const handle = await fs.promises.open(options.path);
  const steps = [
    [fs, ['openSync', 'writeFileSync', 'renameSync']],
    [fs.promises, ['rename']],
    [Object.getPrototypeOf(handle), ['appendFile']],
  ];
  await handle.close();
  for (const [owner, names] of steps) {
    for (const name of names) {
      const real = owner[name];
      owner[name] = function (...args) {
        const onlyReads = name === 'openSync' && args[1] === 'r';
        if (!onlyReads && --left === 0) process.kill(process.pid, 'SIGKILL');
        return real.apply(this, args);
      };
    }
  }
}

async function main() {
  if (waitForInput) {
    console.log('ready');
    await once(process.stdin, 'data');
  }
  const log = await AuditLog.open(options);
  await log.append('note', { pid: process.pid });
  if (crashAt) {
    await crashBeforeStep(crashAt);
    await log.rotateKey();
    await log.close();
    return;
  }
  console.log(`open ${process.pid}`);
  process.stdin.resume();
}

main().catch((error) => {
  console.log(`${error.code} ${error.message}`);
  process.stdin.destroy();
});
