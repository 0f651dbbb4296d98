// Has `myrmex call` and `myrmex exec` talk to a stand-in on loopback, so that the kept bytecode holds their whole path.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { generate } from 'selfsigned';

const CALL = ['call', 'a__run_command', '--arguments', '{"name":"echo","args":["hi"]}'];
/** The last starts with an option, so it is kept in the bytecode that all other commands share. */
const COMMANDS = [CALL, ['exec', 'a,b', '--', 'echo', 'hi'], ['-o', 'json', ...CALL]];

const RESULT = {
  ...{ call_id: 'call_1', agent_id: 'a', tool: 'run_command', status: 'success', exit_code: 0, signal: null },
  ...{ stdout: 'hi\n', stdout_bytes: 3, stderr: '', stderr_bytes: 0, truncated: false, lossy: false },
  ...{ duration_ms: 1, receipts: ['{}'] },
};

/** `start` is the arguments of Node.js that come before the command's own. */
export async function rehearseCalls(start) {
  const extensions = [{ name: 'basicConstraints', cA: false }];
  const { private: key, cert } = await generate(undefined, { keyType: 'ec', algorithm: 'sha256', extensions });
  const server = createServer({ key, cert }, (_request, response) => response.end(JSON.stringify(RESULT)));
  const folder = mkdtempSync(join(tmpdir(), 'myrmex-build-'));
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    writeFileSync(join(folder, 'cert.pem'), cert);
    // The builder's own gateway, token and saved login must play no part.
    const env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('MYRMEX_'))),
      XDG_CONFIG_HOME: folder,
      MYRMEX_URL: `https://127.0.0.1:${server.address().port}`,
      MYRMEX_TOKEN: 'rehearsal',
      MYRMEX_CA: join(folder, 'cert.pem'),
    };
    for (const args of COMMANDS) await promisify(execFile)(process.execPath, [...start, ...args], { env });
  } finally {
    server.close();
    rmSync(folder, { recursive: true });
  }
}
