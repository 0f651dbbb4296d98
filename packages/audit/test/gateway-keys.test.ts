import { describe, expect, it } from 'vitest';
import { GatewayKeys, pruningsOf } from '../src/index.ts';
import { generateKey } from '../src/node/host-key.ts';
import { nodeCrypto, sha256 } from '../src/node/index.ts';
import { ENTRY_LABEL, signLine } from '../src/signed-line.ts';

const keyOf = (id) => ({ id, ...generateKey().key });
const [one, oneLater, two, three, thief] = ['gw-1', 'gw-1', 'gw-2', 'gw-3', 'gw-9'].map(keyOf);

function line(by, event, fields) {
  const head = { v: 1, seq: 1, prev: '0'.repeat(64), time: '2027-01-01T00:00:00.000Z', log: `gateway/${by.id}` };
  return signLine(ENTRY_LABEL, JSON.stringify({ ...head, key: by.publicKey, event, ...fields }), by.sign);
}

const about = (by, event, { id, publicKey }, more) =>
  line(by, event, { gateway_id: id, public_key: publicKey, ...more });
const joining = (inviter, newcomer) => [
  about(inviter, 'gateway.joined', newcomer),
  about(newcomer, 'gateway.introduced', inviter),
];
const rotation = [
  line(one, 'key.rotated', { new_key: oneLater.publicKey }),
  line(oneLater, 'key.activated', { old_key: one.publicKey }),
];
const lines = [...joining(one, two), ...rotation, ...joining(two, three)];
const walk = (from, given, options) => new GatewayKeys([{ key: from.publicKey }], given, nodeCrypto, options);
const keysByLog = ({ chains }) => Object.fromEntries(chains.map(({ log, keys }) => [log, keys.toSorted()]));

describe('the keys of several gateways', () => {
  it.each([one, oneLater, two, three])('are all reached from a key of $id, in any order of the lines', (from) => {
    for (const given of [lines, lines.toReversed()]) {
      expect(keysByLog(walk(from, given))).toEqual({
        'gateway/gw-1': [one.publicKey, oneLater.publicKey].toSorted(),
        'gateway/gw-2': [two.publicKey],
        'gateway/gw-3': [three.publicKey],
      });
      expect(walk(from, given).believed).toEqual(new Set(lines));
    }
  });

  it('do not include a stranger who says that he has joined', () => {
    const claims = [about(thief, 'gateway.introduced', one), about(thief, 'gateway.joined', thief)];
    const forged = about(two, 'gateway.joined', three).replace(three.publicKey, thief.publicKey);
    expect(walk(one, [...lines, ...claims, forged]).believed).toEqual(new Set(lines));
  });

  it("sign only their own gateway's log", () => {
    const takeOver = about(three, 'gateway.joined', { ...thief, id: 'gw-2' });
    const keys = walk(one, [...lines, takeOver, line(three, 'key.activated', { old_key: two.publicKey })]);
    expect(keys.signerOf(two.publicKey, 'gateway/gw-2')?.keys).toEqual([two.publicKey]);
    for (const other of [one, three, thief]) expect(keys.signerOf(other.publicKey, 'gateway/gw-2')).toBeUndefined();
    expect(keys.signerOf(two.publicKey, 'gateway/invented')).toBeUndefined();
    expect(keys.signerOf(one.publicKey, 'gateway/its-earlier-id')).toBeDefined();
    expect(keys.signerOf(one.publicKey, 'agent/web-1')).toBeUndefined();
  });

  it('keep what a removed gateway had vouched for, and nothing that its key signs later', () => {
    const key_lines = lines.filter((each) => JSON.parse(each).key === two.publicKey).map((each) => sha256(each));
    const ending = { last_seq: 7, last_hash: 'a'.repeat(64) };
    const removal = about(three, 'gateway.removed', two, { ...ending, key_lines });
    const later = [about(two, 'gateway.joined', thief), line(two, 'key.rotated', { new_key: keyOf('').publicKey })];
    for (const from of [one, two, three]) {
      const keys = walk(from, [...later, ...lines, removal]);
      expect(keysByLog(keys)).toEqual(keysByLog(walk(one, lines)));
      expect(keys.chains.filter((chain) => chain.removal)).toMatchObject([{ log: 'gateway/gw-2', removal: ending }]);
    }
  });

  describe('of which one was removed, and then stolen', () => {
    const hashesOf = (some) =>
      some.filter((each) => JSON.parse(each).key === two.publicKey).map((each) => sha256(each));
    const removalBy = (by, kept, last_seq) =>
      about(by, 'gateway.removed', two, { last_seq, last_hash: 'a'.repeat(64), key_lines: kept && hashesOf(kept) });

    it('gain none by a removal that the thief signs, and that lists more', () => {
      const invitation = about(two, 'gateway.joined', thief);
      for (const forged of [removalBy(two, undefined, 9), removalBy(thief, [...lines, invitation], 9)]) {
        const keys = walk(one, [invitation, forged, ...lines, removalBy(three, lines, 7)]);
        expect(keysByLog(keys)).toEqual(keysByLog(walk(one, lines)));
        expect(keys.signerOf(two.publicKey, 'gateway/gw-2').removal.last_seq).toBe(7);
      }
    });

    it("account for the start of another's log only as they did before", () => {
      const through = { through_hash: 'b'.repeat(64), through_time: '2025-01-01T00:00:00.000Z', retention_days: 1 };
      const prunings = [5, 50].map((through_seq) => about(two, 'chain.pruned', one, { through_seq, ...through }));
      const keys = walk(one, [...lines, removalBy(three, [...lines, prunings[0]], 7)]);
      expect(pruningsOf('gateway/gw-1', prunings, keys, nodeCrypto)).toMatchObject([{ through_seq: 5 }]);
    });
  });

  it('lead neither back nor through a retired key, for one who asks who may act now', () => {
    expect(keysByLog(walk(oneLater, lines, { retired: new Set() }))).toEqual({ 'gateway/gw-1': [oneLater.publicKey] });
    const { chains } = walk(one, lines, { retired: new Set([two.publicKey]) });
    expect(chains).toMatchObject([{ keys: [one.publicKey, oneLater.publicKey], superseded: new Set([one.publicKey]) }]);
  });
});
