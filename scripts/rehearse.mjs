// Starts the launched commands, and keeps their bytecode for the Node.js that runs this. It is bundled into dist/lib/, where
// the build runs it, and an install again. `myrmex call` and `myrmex exec` talk to a stand-in on loopback, so that the
// bytecode holds their whole path.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { generate } from 'selfsigned';

const LIB = dirname(process.argv[1]);
const LONGEST_MS = 60_000;

const CALL = ['call', 'a__run_command', '--arguments', '{"name":"echo","args":["hi"]}'];
/** The last starts with an option, so it is kept in the bytecode that all other commands share. */
const COMMANDS = [CALL, ['exec', 'a,b', '--', 'echo', 'hi'], ['-o', 'json', ...CALL]];

const RESULT = {
  ...{ call_id: 'call_1', agent_id: 'a', tool: 'run_command', status: 'success', exit_code: 0, signal: null },
  ...{ stdout: 'hi\n', stdout_bytes: 3, stderr: '', stderr_bytes: 0, truncated: false, lossy: false },
  ...{ duration_ms: 1, receipts: ['{}'] },
};

async function rehearse() {
  const names = readdirSync(LIB);
  // Each start adds to the bytecode that is there, so a command's own would take in all of the shared one.
  for (const name of names.filter((name) => name.endsWith('.bytecode'))) rmSync(join(LIB, name), { force: true });
  // There may be no loopback. The commands then work all the same.
  await rehearseCalls().catch(({ message }) => {
    console.error(`Calls will start a little more slowly, since they could not be rehearsed: ${message}`);
  });
  for (const name of names.filter((name) => /^myrmex[a-z-]*\.cjs$/.test(name))) await start(name, ['--version']);
}

function start(name, args, env) {
  const argv = [join(LIB, 'keep-bytecode.cjs'), name, ...args];
  return promisify(execFile)(process.execPath, argv, { env, timeout: LONGEST_MS, killSignal: 'SIGKILL' });
}

async function rehearseCalls() {
  const extensions = [{ name: 'basicConstraints', cA: false }];
  const { private: key, cert } = await generate(undefined, { keyType: 'ec', algorithm: 'sha256', extensions });
  const server = createServer({ key, cert }, (_request, response) => response.end(JSON.stringify(RESULT)));
  const folder = mkdtempSync(join(tmpdir(), 'myrmex-rehearsal-'));
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    writeFileSync(join(folder, 'cert.pem'), cert);
    // The user's own gateway, token and saved login must play no part.
    const env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('MYRMEX_'))),
      XDG_CONFIG_HOME: folder,
      MYRMEX_URL: `https://127.0.0.1:${server.address().port}`,
      MYRMEX_TOKEN: 'rehearsal',
      MYRMEX_CA: join(folder, 'cert.pem'),
    };
    for (const args of COMMANDS) await start('myrmex.cjs', args, env);
  } finally {
    server.close();
    rmSync(folder, { recursive: true });
  }
}

void rehearse();
