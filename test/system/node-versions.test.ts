import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { VERSION } from '@myrmex/protocol';
import { expect, it } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { skipOrFail } from '../support/needs.ts';
import { must, ROOT, run, scratch } from '../support/processes.ts';

const CAN_LOAD_13 = Number(process.versions.napi) >= 10;

function laterNode(context) {
  const node = process.env.MYRMEX_TEST_NODE22 || (CAN_LOAD_13 && process.execPath);
  return node || skipOrFail(context, 'needs Node.js 22: set MYRMEX_TEST_NODE22 to its path');
}

/** The package as npm unpacks it, before any script has run. Its PATH holds an npm that can fetch but not build. */
function unpacked() {
  const root = scratch();
  const filter = (path) => !/\/(deps|src)$|\/(darwin|win32)-/.test(path);
  for (const path of ['dist', 'scripts', 'node_modules/better-sqlite3'])
    cpSync(join(ROOT, path), join(root, path), { recursive: true, filter });
  mkdirSync(join(root, 'bin'));
  writeFileSync(join(root, 'bin/npm'), '#!/bin/sh\necho "npm $1"\n[ "$1" = ci ]\n', { mode: 0o755 });
  const options = { cwd: root, env: { PATH: join(root, 'bin') } };
  const installer = join(root, 'scripts/sqlite/install.mjs');
  const gateway = (node, ...args) => run([node, join(root, 'dist/myrmex-gateway.cjs'), ...args], options);
  return { root, installer, install: (node) => run([node, installer], options), gateway };
}

it('a gateway moves to Node.js 22 and back, keeps what each stored, and warns of nothing', async (context) => {
  const node = laterNode(context);
  const fleet = await startFleet({ allowed_commands: [{ name: 'true' }] });
  const { gateway } = fleet;
  const argv = gateway.argv().slice(1);
  const tokens = [await fleet.issue({ name: 'first' })];

  for (const [name, program] of Object.entries({ later: node, again: process.execPath })) {
    // A kill leaves the last writes in the WAL, for the other SQLite to recover.
    await gateway.stop('SIGKILL');
    gateway.argv = () => [program, ...argv];
    await gateway.start();
    tokens.push(await fleet.issue({ name }));

    const listed = (await fleet.api('/api/tokens')).text;
    for (const { token_id } of tokens) expect(listed).toContain(token_id);
    await expect.poll(() => fleet.stateOf('web-1')).toBe('online');
    expect(await fleet.call(['true'])).toMatchObject({ status: 'success' });
    expect(gateway.process.stderr).not.toMatch(/Warning/);
  }
});

it('on Node.js 22 the package starts no npm and works as it is, unless its binary does not load', async (context) => {
  const node = laterNode(context);
  const { root, installer, install, gateway } = unpacked();

  expect(await install(node)).toMatchObject({ code: 0, stdout: '', stderr: '' });
  expect(await gateway(node, 'init', '--dir', 'a')).toMatchObject({ code: 0 });

  for (const folder of ['prebuilds', 'build'])
    rmSync(join(root, 'node_modules/better-sqlite3', folder), { recursive: true, force: true });
  expect((await gateway(node, 'init', '--dir', 'b')).stderr).toContain(`Run: node "${installer}"`);
  expect(await install(node)).toMatchObject({ code: 1, stderr: expect.stringMatching(/glibc.*C\+\+ compiler/) });
});

it.skipIf(CAN_LOAD_13)('on Node.js 20 it says how to build SQLite, and what that needs', async () => {
  const { root, installer, install, gateway } = unpacked();

  const { code, stderr } = await gateway(process.execPath, 'init', '--dir', 'a');
  expect(code).toBe(2);
  expect(existsSync(join(root, 'a'))).toBe(false);
  expect(stderr).toContain(`SQLite is not built for Node.js ${process.versions.node}. Run: node "${installer}"`);

  mkdirSync(join(root, 'node_modules/.better-sqlite3-12/node_modules/better-sqlite3'), { recursive: true });
  expect(await install(process.execPath)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('needs python3, make and a C++ compiler. Node.js 22.14 or later needs none'),
  });
});

it('the lock file keeps npm from starting node-gyp for SQLite', () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));

  const advice = 'npm drops "gypfile": false when it rewrites the lock file, but obeys it there. Put it back';
  expect(packages['node_modules/better-sqlite3'].gypfile, advice).toBe(false);
});

it('an install keeps bytecode for its own Node.js, and succeeds where it cannot', async (context) => {
  const node = laterNode(context);
  const { root } = unpacked();
  symlinkSync(node, join(root, 'bin/node'));
  const { postinstall } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).scripts;
  const install = () => run(['/bin/sh', '-c', postinstall], { cwd: root, env: { PATH: join(root, 'bin') } });
  const lib = join(root, 'dist/lib');
  const kept = (folder) => readdirSync(folder).filter((name) => name.endsWith('.bytecode'));
  const version = await must([node, '--version']);

  expect(await install()).toEqual(expect.objectContaining({ code: 0, stdout: '', stderr: '' }));
  expect(kept(lib)).toEqual(kept(join(ROOT, 'dist/lib')));
  for (const name of kept(lib)) expect(readFileSync(join(lib, name), 'latin1').split('\n')[0]).toContain(version);

  rmSync(join(lib, 'keep-bytecode.cjs'));
  expect(await install()).toEqual(expect.objectContaining({ code: 0, stdout: '', stderr: '' }));
  expect(await must([node, join(root, 'dist/myrmex.cjs'), '--version'])).toBe(VERSION);
});
