// Starts the launched commands, and keeps their bytecode for the Node.js that runs this. It is bundled into dist/lib/, where
// the build runs it, and an install again. `myrmex call` and `myrmex exec` talk to stand-ins on loopback, so that their
// parts and their bytecode hold their whole path.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { silentEnding } from '@myrmex/protocol';
import { acceptChannel, channelKeyOf } from '@myrmex/protocol/node';
import { generate } from 'selfsigned';
import { saveLogin } from '../apps/cli/src/credentials/saved-login.ts';
import { announceBackground, backgroundFolder } from '../apps/cli/src/gateway/background-record.ts';

const LIB = dirname(process.argv[1]);
const BUNDLE = /^myrmex[a-z-]*\.cjs$/;
const KEPT = /\.bytecode$|\.[a-z]+\.cjs$/;
const LONGEST_MS = 60_000;

const CALL = ['call', 'a__run_command', '--arguments', '{"name":"echo","args":["hi"]}'];
const EXEC = ['exec', 'a,b', '--', 'echo', 'hi'];
const RESULT = {
  ...{ call_id: 'call_1', agent_id: 'a', tool: 'run_command', ...silentEnding('success') },
  ...{ exit_code: 0, stdout: 'hi\n', receipts: ['{}'] },
};

async function rehearse() {
  const names = readdirSync(LIB);
  // Each start adds to what is there, and that may be of another build of the same version of Node.js.
  for (const name of names) if (KEPT.test(name)) rmSync(join(LIB, name), { force: true });
  for (const name of names) if (BUNDLE.test(name)) await start(name, ['--version']);
  // There may be no loopback. The commands then work all the same.
  await withStandIns(rehearseCalls).catch(({ message }) => {
    console.error(`Calls will start a little more slowly, since they could not be rehearsed: ${message}`);
  });
}

/** The first round gathers each command's part, and the second its bytecode. */
async function rehearseCalls(logins) {
  for (const env of [...logins, ...logins])
    await Promise.all([CALL, EXEC].map((args) => start('myrmex.cjs', args, env)));
  // This starts with an option, so it is kept in the bytecode that all other commands share.
  await start('myrmex.cjs', ['-o', 'json', ...CALL], logins[0]);
}

function start(name, args, env) {
  const argv = [join(LIB, 'keep-bytecode.cjs'), name, ...args];
  return promisify(execFile)(process.execPath, argv, { env, timeout: LONGEST_MS, killSignal: 'SIGKILL' });
}

/** `use` gets an environment for each way to name a gateway: variables, a saved login, and a local one in the background. */
async function withStandIns(use) {
  const token = 'rehearsal';
  const extensions = [{ name: 'basicConstraints', cA: false }];
  const { private: key, cert } = await generate(undefined, { keyType: 'ec', algorithm: 'sha256', extensions });
  const answer = (_request, response) => response.end(JSON.stringify(RESULT));
  const [secure, plain] = [https.createServer({ key, cert }, answer), http.createServer(answer)];
  plain.on('upgrade', (_request, socket) =>
    acceptChannel(socket, { headers: {}, key: channelKeyOf(token).key }, (channel) =>
      plain.emit('connection', channel),
    ),
  );
  const folder = mkdtempSync(join(tmpdir(), 'myrmex-rehearsal-'));
  try {
    const [url, localUrl] = [`https://${await listen(secure)}`, `http://${await listen(plain)}`];
    // The user's own gateway, token and saved login must play no part.
    const env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('MYRMEX_'))),
      XDG_CONFIG_HOME: folder,
      XDG_STATE_HOME: folder,
    };
    writeFileSync(join(folder, 'cert.pem'), cert);
    saveLogin(join(folder, 'saved/myrmex/login.json'), { url, token, ca: cert });
    mkdirSync(backgroundFolder({ allVariables: env }), { recursive: true });
    announceBackground({ allVariables: env }, { url: localUrl, token, assistant_token: token });
    await use([
      { ...env, MYRMEX_URL: url, MYRMEX_TOKEN: token, MYRMEX_CA: join(folder, 'cert.pem') },
      { ...env, XDG_CONFIG_HOME: join(folder, 'saved') },
      env,
    ]);
  } finally {
    for (const server of [secure, plain]) server.close();
    rmSync(folder, { recursive: true });
  }
}

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${server.address().port}`;
}

void rehearse();
