import { cpSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { VERSION } from '@myrmex/protocol';
import { describe, expect, it } from 'vitest';
import { must, ROOT, scratch } from '../support/processes.ts';
import { myrmex } from './myrmex.ts';
import { callResult, refusal, stubGateway } from './stub-gateway.ts';

const firstLineOf = (path) => readFileSync(path, 'latin1').split('\n', 1)[0];

function installed() {
  const dir = scratch();
  const [launcher, bundle, bytecode] = ['myrmex.cjs', 'lib/myrmex.cjs', 'lib/myrmex.cjs.bytecode'].map((name) => {
    cpSync(join(ROOT, 'dist', name), join(dir, name));
    return join(dir, name);
  });
  return {
    launcher,
    bundle,
    bytecode,
    version: (...words) => must([process.execPath, launcher, ...words, '--version']),
  };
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

it('keeps bytecode and parts that only their owner can change, whatever the umask', async () => {
  const { bundle, bytecode } = installed();
  const [keeper, part] = ['keep-bytecode.cjs', 'myrmex.call.cjs'].map((name) => join(dirname(bundle), name));
  cpSync(join(ROOT, 'dist/lib/keep-bytecode.cjs'), keeper);
  rmSync(bytecode);
  const keep = ['sh', '-c', 'umask 0 && exec "$@"', 'sh', process.execPath, keeper, 'myrmex.cjs'];

  await must([...keep, '--version']);
  await must([...keep, 'call', '--version']);

  expect([bytecode, part].map((path) => statSync(path).mode & 0o777)).toEqual([0o644, 0o644]);
});

describe.each([
  ['call', 'web-1__run_command'],
  ['exec', 'web-1', '--', 'true'],
])('the part for %s', (word, ...args) => {
  function withPart() {
    const made = installed();
    const part = made.bundle.replace(/cjs$/, `${word}.cjs`);
    for (const end of ['', '.bytecode']) cpSync(join(ROOT, `dist/lib/myrmex.${word}.cjs${end}`), part + end);
    return { ...made, part, command: [process.execPath, made.launcher] };
  }

  it('is enough for a call, and has bytecode of its own', async () => {
    const { bundle, part, command } = withPart();
    const { env } = await stubGateway({ '/api/call': callResult({ stdout: 'hi\n' }) });
    writeFileSync(bundle, firstLineOf(bundle));

    expect(await myrmex([word, ...args], { env, command })).toEqual({ code: 0, stdout: 'hi\n', stderr: '' });
    expect(firstLineOf(`${part}.bytecode`)).toContain(firstLineOf(part));
  });

  it('takes what it lacks from its own build, though that is replaced while it runs', async () => {
    const { bundle, command } = withPart();
    const { env } = await stubGateway({
      '/api/call': () => {
        rmSync(bundle);
        return refusal(409, 'IDEMPOTENCY_KEY_REUSED', 'used before');
      },
    });

    const { code, stderr } = await myrmex([word, ...args], { env, command });
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('used before') });
  });

  it('is taken only from the same build', async () => {
    const { bundle, version } = withPart();
    expect(await version(word)).toBe(VERSION);

    const other = rebuild(bundle);
    expect(await version(word)).toBe(other);
  });
});

it('has a bundle in ASCII, which needs no decoding', () => {
  const others = readFileSync(join(ROOT, 'dist/lib/myrmex.cjs'), 'utf8').match(/.{0,40}[^\0-\x7f]/g);

  expect(others, 'in a pattern or a tagged template, write such a character as \\uXXXX').toBeNull();
});
