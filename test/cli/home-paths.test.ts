import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { myrmex, ROOT, scratch } from './myrmex.ts';
import { callResult, stubGateway } from './stub-gateway.ts';

function atHome(env = {}) {
  const [home, cwd] = [scratch(), scratch()];
  const run = (program, ...args) => {
    const command = [process.execPath, join(ROOT, 'dist', `${program}.cjs`)];
    return myrmex(args, { command, cwd, env: { ...env, HOME: home } });
  };
  return { home, cwd, run };
}

it('writes below the home folder, and makes no folder named ~', async () => {
  const { home, cwd, run } = atHome();

  expect(await run('myrmex-gateway', 'init', '--dir=~/gw')).toMatchObject({ code: 0 });
  expect(await run('myrmex', 'scenario', 'new', '~/up.yaml')).toMatchObject({ code: 0 });

  expect(existsSync(join(home, 'gw', 'gateway_config.json'))).toBe(true);
  expect(existsSync(join(home, 'up.yaml'))).toBe(true);
  expect(readdirSync(cwd)).toEqual([]);
});

it.each([
  ['myrmex', 'status', '--ca=~/absent', '--url=https://127.0.0.1:1', '--token=t'],
  ['myrmex', 'scenario', 'check', '~/absent'],
  ['myrmex-gateway', 'admin-token', '--config=~/absent'],
  ['myrmex-agent', '--config=~/absent'],
  ['myrmex-orchestrator', '--ca=~/absent', '--url=https://127.0.0.1:1', '--token=t'],
  ['myrmex-trial', 'describe', '--config=~/absent'],
])('%s %s looks for its file in the home folder', async (...line) => {
  const { home, run } = atHome();

  expect((await run(...line)).stderr).toContain(join(home, 'absent'));
});

it.each([
  ['myrmex', 'scenario', 'new', '~ann/up.yaml'],
  ['myrmex-gateway', 'init', '--dir=~ann'],
  ['myrmex-agent', 'join', 'token', '--dir=~ann/ag'],
])("%s %s refuses another user's home folder, and makes no folder of that name", async (...line) => {
  const { cwd, run } = atHome();

  expect(await run(...line)).toMatchObject({ code: 2, stderr: expect.stringMatching(/~ann.*give the path in full/) });
  expect(readdirSync(cwd)).toEqual([]);
});

it.each([
  [{ database_path: '~/gateway.db' }, '"~/gateway.db": a file cannot use ~'],
  [{ hf_token: 'file:~/token' }, 'hf_token: file: cannot use ~'],
])('refuses %j in a config', async (keys, message) => {
  const { cwd, run } = atHome();
  await run('myrmex-gateway', 'init', '--dir=.');
  const path = join(cwd, 'gateway_config.json');
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), ...keys }));

  const refusal = await run('myrmex-gateway', '--config', path);

  expect(refusal).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

it('expands --gateway-source as a shell would', async () => {
  const { env, requests } = await stubGateway({});
  const { home, run } = atHome(env);

  await run('myrmex', 'campaign', 'start', '--runtime=mine', '--agent=a', '--gateway-source=~/app');

  expect(requests.map(({ body }) => body?.source?.path)).toContain(join(home, 'app'));
});

it("reads a call's arguments from there, and leaves what goes to a host as it is", async () => {
  const { env, requests } = await stubGateway({ '/api/call': () => callResult({}) });
  const { home, run } = atHome(env);
  writeFileSync(join(home, 'a.json'), '{"path": "~/log"}');

  await run('myrmex', 'call', 'a__file_read', '-a', '@~/a.json');
  await run('myrmex', 'exec', 'a', '--', 'ls', '~/log');

  expect(requests.map(({ body }) => body.arguments)).toEqual([{ path: '~/log' }, { name: 'ls', args: ['~/log'] }]);
});
