import { cpSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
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
  return { bundle, bytecode, version: (...words) => must([process.execPath, launcher, ...words, '--version']) };
}

/** Turns a bundle into another of the same length, and gives its version. */
function rebuild(bundle) {
  const other = VERSION.replace(/\d/g, '9');
  const source = readFileSync(bundle, 'utf8').replaceAll(`"${VERSION}"`, `"${other}"`);
  writeFileSync(bundle, source.replace(/^\/\/ ./, '// x'));
  return other;
}

it('starts without its bytecode', async () => {
  const { bytecode, version } = installed();
  rmSync(bytecode);

  expect(await version()).toBe(VERSION);
});

it('takes no bytecode of another build, even one of the same length', async () => {
  const { bundle, version } = installed();
  const other = rebuild(bundle);

  expect(await version()).toBe(other);
});

it.each(['call', 'exec'])('has bytecode for %s alone, and takes that only from the same build', async (word) => {
  const { bundle, bytecode, version } = installed();
  const own = `${bundle}.${word}.bytecode`;
  cpSync(join(ROOT, `dist/lib/myrmex.cjs.${word}.bytecode`), own);
  expect(statSync(own).size).toBeLessThan(statSync(bytecode).size);
  expect(await version(word)).toBe(VERSION);

  const other = rebuild(bundle);
  expect(await version(word)).toBe(other);
});

it('has a bundle in ASCII, which needs no decoding', () => {
  const others = readFileSync(join(ROOT, 'dist/lib/myrmex.cjs'), 'utf8').match(/.{0,40}[^\0-\x7f]/g);

  expect(others, 'in a pattern or a tagged template, write such a character as \\uXXXX').toBeNull();
});
