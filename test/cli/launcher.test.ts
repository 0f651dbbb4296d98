import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { VERSION } from '@myrmex/protocol';
import { expect, it } from 'vitest';
import { must, ROOT, scratch } from '../support/processes.ts';

function installed() {
  const dir = scratch();
  const [launcher, bundle, bytecode] = ['myrmex.cjs', 'lib/myrmex.cjs', 'lib/myrmex.cjs.bytecode'].map((name) => {
    cpSync(join(ROOT, 'dist', name), join(dir, name));
    return join(dir, name);
  });
  return { bundle, bytecode, version: () => must([process.execPath, launcher, '--version']) };
}

it('starts without its bytecode', async () => {
  const { bytecode, version } = installed();
  rmSync(bytecode);

  expect(await version()).toBe(VERSION);
});

it('takes no bytecode of another build, even one of the same length', async () => {
  const { bundle, version } = installed();
  const other = VERSION.replace(/\d/g, '9');
  const source = readFileSync(bundle, 'utf8').replaceAll(`"${VERSION}"`, `"${other}"`);
  writeFileSync(bundle, source.replace(/^\/\/ ./, '// x'));

  expect(await version()).toBe(other);
});

it('has a bundle in ASCII, which needs no decoding', () => {
  const others = readFileSync(join(ROOT, 'dist/lib/myrmex.cjs'), 'utf8').match(/.{0,40}[^\0-\x7f]/g);

  expect(others, 'in a pattern or a tagged template, write such a character as \\uXXXX').toBeNull();
});
