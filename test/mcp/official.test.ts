import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { installPrograms } from '../support/install-programs.ts';
import { findProgram, skipOrFail } from '../support/needs.ts';
import { startNetwork } from '../support/network.ts';
import { bin, freePort, ROOT, run, start, until } from '../support/processes.ts';

const FOLDER = join(ROOT, 'test/mcp/official');
const INSPECTOR = join(FOLDER, 'node_modules/.bin/mcp-inspector');
const CONFORMANCE = join(FOLDER, 'node_modules/.bin/conformance');
const NODE_22 =
  process.env.MYRMEX_TEST_NODE22 || (Number.parseInt(process.versions.node, 10) >= 22 ? process.execPath : undefined);

const cleanUps = [];
const defer = (cleanUp) => cleanUps.unshift(cleanUp);
afterAll(async () => {
  for (const cleanUp of cleanUps) await cleanUp();
});

/** As root, all of it runs on the loopback of a namespace with no route out. */
async function setUp() {
  await installPrograms(FOLDER);
  const canIsolate = process.getuid() === 0 && findProgram('ip');
  const gatewayHost = canIsolate ? (await startNetwork(['alone'], defer)).alone : undefined;
  if (gatewayHost) gatewayHost.address = '127.0.0.1';
  const wrap = gatewayHost?.wrap ?? [];
  const fleet = await startFleet({ defer, gatewayHost, allowed_commands: [{ name: 'echo', args_regex: 'hello' }] });

  const proxyPort = await freePort();
  const proxyArgv = [process.execPath, join(FOLDER, 'token-proxy.mjs'), String(proxyPort), String(fleet.port)];
  const proxy = start([...wrap, ...proxyArgv], { env: fleet.env });
  defer(() => proxy.stop());
  await until(() => proxy.stdout.includes('listening'));

  const env = { HOME: fleet.dir, DO_NOT_TRACK: '1', OTEL_SDK_DISABLED: 'true', NO_COLOR: '1' };
  const runProgram = (...argv) => run([...wrap, NODE_22 ?? process.execPath, ...argv], { cwd: fleet.dir, env });
  return { fleet, proxyUrl: `http://127.0.0.1:${proxyPort}/mcp`, runProgram };
}

let prepared = null;
function prepare() {
  prepared ??= setUp();
  return prepared;
}

const TARGETS = {
  HTTP: ({ url, adminToken }) => [`${url}/mcp`, '--header', `Authorization: Bearer ${adminToken}`],
  stdio: ({ env }) => [...bin('myrmex', 'mcp'), ...Object.entries(env).flatMap((pair) => ['-e', pair.join('=')])],
};

// The first test may have to download the programs.
const patient = { timeout: 300_000 };

describe("the Inspector's CLI", patient, () => {
  it.for([
    ['HTTP', 'legacy'],
    ['stdio', 'modern'],
  ])('lists and calls over %s, as a %s client', async ([way, era]) => {
    const { fleet, runProgram } = await prepare();
    async function inspect(...args) {
      const done = await runProgram(INSPECTOR, '--cli', ...TARGETS[way](fleet), '--protocol-era', era, ...args);
      expect(done.code, done.stderr).toBe(0);
      return { ...JSON.parse(done.stdout), warnings: done.stderr };
    }

    const listed = await inspect('--method', 'tools/list', '--strict');
    expect(listed.tools.map(({ name }) => name)).toContain('run_command');
    expect(listed.warnings).not.toMatch(/schema/i);

    const args = ['--tool-name', 'run_command', '--tool-arg', 'agent=web-1', 'name=echo', 'args=["hello"]'];
    const called = await inspect('--method', 'tools/call', ...args);
    expect(called.structuredContent).toMatchObject({ status: 'success', stdout: 'hello\n' });
  });
});

describe('the conformance suite', patient, () => {
  it.for(['server-initialize', 'ping', 'tools-list', 'dns-rebinding-protection'])(
    'passes %s',
    async (scenario, context) => {
      if (!NODE_22) skipOrFail(context, 'needs Node.js 22: set MYRMEX_TEST_NODE22 to its path');
      const { proxyUrl, runProgram } = await prepare();

      const { code, stdout, stderr } = await runProgram(
        CONFORMANCE,
        'server',
        '--url',
        proxyUrl,
        '--scenario',
        scenario,
      );

      expect(stdout, stderr).toMatch(/Passed: ([1-9])\/\1, 0 failed, 0 warnings/);
      expect(code).toBe(0);
    },
  );
});
