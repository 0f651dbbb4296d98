import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BundleError, verifyBundle } from '@myrmex/evidence';
import { canonicalJson, EVIDENCE_VERSION, LIMITS } from '@myrmex/protocol';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { ROOT } from '../support/processes.ts';
import { keyIn, linesOf, textOf, verify } from './forgery.ts';

const kept = (name) => join(ROOT, 'test/fixtures/bundle-v1', name);
const key = keyIn(kept('host_key.pub'));
const verdictsOf = ({ runs }) => runs.flatMap(({ results }) => results.map(({ verdict }) => verdict));

async function isRejected(bundle) {
  try {
    return (await verify(bundle, key)).problems.length > 0;
  } catch (error) {
    if (error instanceof BundleError) return true;
    throw error;
  }
}

/** Each member at any depth, as its owner and its name. */
const membersOf = (value) =>
  typeof value === 'object' && value !== null
    ? Object.keys(value).flatMap((name) => [[value, name], ...membersOf(value[name])])
    : [];

describe.each([
  ['run.bundle', ['passed', 'passed', 'failed']],
  ['period.bundle', ['passed', 'failed']],
])('the kept %s', (name, verdicts) => {
  const bytes = readFileSync(kept(name));
  const seeded = { seed: 7, numRuns: 50 };
  const place = fc.noBias(fc.nat());

  it("verifies under the gateway's key from before and after its rotation", async () => {
    for (const trusted of [key, keyIn(kept('first_key.pub'))]) {
      const verification = await verify(bytes, trusted);
      expect(verification.problems).toEqual([]);
      expect(verdictsOf(verification)).toEqual(verdicts);
    }
  });

  it('verifies with CRLF, a byte-order mark and other white space, in chunks of any size', async () => {
    const spaced = linesOf(kept(name)).map((line) => JSON.stringify(line, null, 1).replaceAll('\n', ''));
    const copy = Buffer.from(`\ufeff${spaced.join('\r\n\r\n')}`);
    const chunks = Array.from({ length: copy.length / 2 + 1 }, (_, at) => copy.subarray(2 * at, 2 * at + 2));
    expect((await verifyBundle(chunks, key, () => {})).problems).toEqual([]);
  });

  it('is rejected with any byte changed', async () => {
    const flipped = fc.asyncProperty(place, fc.integer({ min: 1, max: 255 }), (at, mask) => {
      const copy = Buffer.from(bytes);
      copy[at % copy.length] ^= mask;
      return isRejected(copy);
    });
    await fc.assert(flipped, seeded);
  });

  it('is rejected with any member changed, added or taken out', async () => {
    const values = fc.constantFrom(undefined, null, 0, 1, '', 'passed', true, [], {});
    const changed = fc.asyncProperty(place, place, values, fc.boolean(), (line, at, value, isAdded) => {
      const lines = linesOf(kept(name));
      const before = canonicalJson(lines);
      const members = membersOf(lines[line % lines.length]);
      const [owner, member] = members[at % members.length];
      owner[isAdded ? 'note' : member] = value;
      fc.pre(canonicalJson(lines) !== before);
      return isRejected(lines);
    });
    await fc.assert(changed, seeded);
  });

  it('is rejected when it is cut at any line, or any line but a key is taken out or repeated', async () => {
    const lines = linesOf(kept(name));
    for (const [at, line] of lines.entries()) {
      const others = line.type === 'key' ? [] : [lines.toSpliced(at, 1), lines.toSpliced(at, 0, line)];
      for (const damaged of [lines.slice(0, at), ...others]) expect(await isRejected(damaged), `${at + 1}`).toBe(true);
    }
  });
});

it('verifies the kept bundle of a resumed run, with the trials that it took over', async () => {
  const resumed = (name) => join(ROOT, 'test/fixtures/resumed-v2', name);
  const verification = await verify(readFileSync(resumed('run.bundle')), keyIn(resumed('host_key.pub')));
  expect(verification.problems).toEqual([]);
  expect(verdictsOf(verification)).toEqual(['failed', 'invalid', 'passed', 'invalid', 'passed', 'passed']);
});

describe('the kept bundles of three gateways, of which the first was lost', () => {
  const shared = (name) => join(ROOT, 'test/fixtures/bundle-v2', name);
  const problemsOf = async (bundle) => (await verify(bundle, keyIn(shared('host_key.pub')))).problems;

  it.each(['run.bundle', 'period.bundle'])("verify under the first's key and the last's: %s", async (name) => {
    for (const file of ['first_key.pub', 'host_key.pub']) {
      const verification = await verify(readFileSync(shared(name)), keyIn(shared(file)));
      expect([verification.problems, verdictsOf(verification)]).toEqual([[], ['passed']]);
    }
    const downgraded = readFileSync(shared(name), 'utf8').replace('"version":2', '"version":1');
    expect(await problemsOf(downgraded)).toEqual([expect.stringContaining('its version is not')]);
  });

  it('name a log whose stretch is taken out, or cut at either end', async () => {
    const lines = linesOf(shared('period.bundle'));
    const logOf = ({ type, line }) => type === 'log' && JSON.parse(line).log;
    const logs = new Set(lines.map(logOf).filter(Boolean));
    expect(logs.size).toBe(3);
    for (const log of logs) {
      const own = lines.filter((line) => logOf(line) === log);
      for (const gone of [own, own.slice(0, 1), own.slice(-1)])
        expect((await problemsOf(lines.filter((line) => !gone.includes(line)))).join()).toContain(log);
    }
  });
});

describe('a line that cannot be read', () => {
  const text = readFileSync(kept('run.bundle'), 'utf8');
  const problemsOf = async (bundle) => (await verify(bundle, key)).problems.join('\n');

  it('is one that shows a reader one verdict and the parser another', async () => {
    const twice = text.replace('"verdict":"failed"', '"verdict":"passed","verdict":"failed"');
    expect(await problemsOf(twice)).toMatch(/line \d+.*: it has a member twice/);
  });

  it('is one that is too deep or too long', async () => {
    expect(await problemsOf(`${text}{"a":${'['.repeat(1e5)}${']'.repeat(1e5)}}`)).toContain('nested too deeply');
    expect(await problemsOf(text + 'x'.repeat(LIMITS.bundle_line_bytes + 1))).toContain('longer than the limit');
  });

  it('is not mistaken for evidence of a newer version', async () => {
    const lines = linesOf(kept('run.bundle')).map((line) =>
      line.plan ? { ...line, version: EVIDENCE_VERSION + 1 } : line,
    );
    await expect(verify(textOf(lines), key)).rejects.toMatchObject({ code: 'FORMAT_TOO_NEW' });
  });
});
