import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished } from 'vitest';
import { GatewayMemory } from './gateway-memory.ts';

const FIXTURE = fileURLToPath(new URL('../../../../test/fixtures/gateways-v1', import.meta.url));
const stored = JSON.parse(readFileSync(join(FIXTURE, 'gateways.json'), 'utf8'));

function copyOfFixture() {
  const dir = mkdtempSync(join(tmpdir(), 'myrmex-test-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  cpSync(FIXTURE, dir, { recursive: true });
  return dir;
}

it('opens version 1: the keys in force, the addresses, and the heads of two chains', async () => {
  const memory = new GatewayMemory(copyOfFixture(), stored.pinned);

  expect(memory.gateways.trusts(stored.pinned)).toBe(false);
  expect(stored.keys.map(({ key }) => memory.gateways.trusts(key))).toEqual([true, true]);
  expect(memory.gateways.addresses).toHaveLength(2);
  const heads = (await memory.readHeads()).heads.map((line) => JSON.parse(line));
  for (const { log } of stored.keys)
    expect(memory.highestOf(log, [])).toEqual(heads.findLast((head) => head.log === log));
  expect(memory.highestOf('gateway/renamed', [heads.at(-1).key])).toEqual(heads.at(-1));
  expect(memory.highestOf('gateway/gw-3', [])).toBeUndefined();
});

it('keeps to a rotation that release 0.1.0 stored', () => {
  const dir = copyOfFixture();
  rmSync(join(dir, 'gateways.json'));
  cpSync(join(dir, 'rotation.jsonl'), join(dir, 'gateway_key.rotations'));
  const { gateways } = new GatewayMemory(dir, stored.pinned);
  expect([stored.pinned, stored.keys[0].key].map((key) => gateways.trusts(key))).toEqual([false, true]);
});

it('forgets what an earlier pin led to', () => {
  const { gateways } = new GatewayMemory(copyOfFixture(), 'a'.repeat(64));
  expect([gateways.trusts(stored.keys[0].key), gateways.addresses]).toEqual([false, []]);
});

it('learns no plain address off loopback, and no loopback address from another machine', () => {
  const { gateways } = new GatewayMemory(copyOfFixture(), stored.pinned);
  const urls = ['http://gw.example', 'https://gw.example', 'http://127.0.0.1:1', 'no url'];
  const told = urls.map((url) => ({ id: 'gw', url, is_open: true }));
  const learnedAt = (heardAt) => gateways.learn([], told, heardAt) ?? gateways.addresses.map(({ url }) => url);
  expect(learnedAt('https://far.example')).toEqual(['https://gw.example']);
  expect(learnedAt('http://127.0.0.1:2')).toEqual(['https://gw.example', 'http://127.0.0.1:1']);
});

it("refuses a damaged file, and a newer release's, and says what to do", () => {
  const dir = copyOfFixture();
  for (const [text, advice] of [
    ['{"version":1,', 'is damaged; delete it'],
    ['{"version":2}', 'upgrade myrmex-agent'],
  ]) {
    writeFileSync(join(dir, 'gateways.json'), text);
    expect(() => new GatewayMemory(dir, stored.pinned)).toThrow(advice);
  }
});
