import { copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { peekHead, Witness } from '@myrmex/audit';
import {
  loadHostKey,
  logFiles,
  nodeCrypto,
  outlastPruning,
  pruneOldestFile,
  Retention,
  readChunks,
  readPage,
  recordRestore,
  sha256,
} from '@myrmex/audit/node';
import { describe, expect, it, vi } from 'vitest';
import { appendSome, joined, newHost, resign, verifyBytes } from './support.ts';

const DAY = 86_400_000;

/** Three files of one old line each, the key's rotation, and then a recent line. */
async function agedHost() {
  const clock = { wall: Date.parse('2027-01-01T00:00:00Z'), monotonic: 0 };
  const now = () => new Date(clock.wall);
  const wait = (ms) => Object.assign(clock, { wall: clock.wall + ms, monotonic: clock.monotonic + ms });
  const host = newHost({ rotateBytes: 1, now });
  const [log, firstKey, heads, warnings] = [await host.open(), host.pub(), [], []];
  const start = (days = 400) =>
    new Retention({
      ...{ logPath: host.path, now, monotonicMs: () => clock.monotonic, days: () => days },
      prune: (expiry) => pruneOldestFile(log, expiry),
      warn: (message) => warnings.push(message),
    });
  const retention = start();
  for (let n = 0; n < 3; n++) {
    await appendSome(log, 1);
    heads.push(log.head());
  }
  await log.rotateKey();
  wait(300 * DAY);
  await appendSome(log, 1);
  heads.push(log.head());
  await retention.pass();
  const passes = async (count, which = retention) => {
    for (let n = 0; n < count; n++) await which.pass();
    return host.entries()[0].seq;
  };
  return { host, log, firstKey, heads, warnings, clock, wait, start, passes };
}

describe('retention of a log', () => {
  it('deletes one expired file a pass, and the rest verifies under the first key and all heads', async () => {
    const { host, firstKey, heads, wait, passes, warnings } = await agedHost();
    expect(await passes(1)).toBe(1);
    wait(101 * DAY);

    expect(await passes(1)).toBe(2);
    expect(await passes(9)).toBe(6);

    for (const key of [firstKey, host.pub()]) {
      expect(await host.verify({ key, heads })).toMatchObject({
        outcome: 'passed',
        witnessed_seq: 6,
        pruned: { through_seq: 5, through_time: '2027-01-01T00:00:00.000Z', retention_days: 400 },
      });
    }
    expect((await host.verify({ key: newHost().pub() })).outcome).toBe('failed');
    expect(warnings).toEqual([]);
  });

  it.each([0, 1])('fails verification, and stops, when file %i of the rest is deleted by hand', async (index) => {
    const { host, wait, passes, warnings } = await agedHost();
    wait(101 * DAY);
    await passes(index === 0 ? 4 : 1);
    rmSync(logFiles(host.path)[index]);
    const files = logFiles(host.path);

    await passes(2);

    expect(logFiles(host.path)).toEqual(files);
    expect((await host.verify()).problems[0].reason).toMatch(/missing/);
    if (index === 1) expect(warnings[0]).toMatch(/does not lead on to the rest of the log/);
  });

  it('verifies and goes on after a crash between the line and the deletion', async () => {
    const { host, wait, passes } = await agedHost();
    wait(101 * DAY);
    const [oldest] = logFiles(host.path);
    const bytes = readFileSync(oldest);
    await passes(1);
    writeFileSync(oldest, bytes);

    expect((await host.verify()).outcome).toBe('passed');
    expect(await passes(1)).toBe(2);
    expect((await host.verify()).outcome).toBe('passed');
  });

  it('fails against a head that shows a pruned line to be recent', async () => {
    const { host, log, heads, clock } = await agedHost();
    await appendSome(log, 2);
    for (let n = 0; n < 6; n++) await pruneOldestFile(log, { before: new Date(clock.wall + 1), days: 200 });

    expect((await host.verify({ heads: heads.slice(0, 3) })).outcome).toBe('passed');
    expect((await host.verify({ heads })).problems).toMatchObject([
      { reason: expect.stringMatching(/pruned that line/) },
    ]);
  });

  it('deletes nothing when the clock jumps ten years, restart or not, and then only as time passes', async () => {
    const { clock, wait, start, passes, warnings } = await agedHost();
    clock.wall += 3650 * DAY;

    expect(await passes(5)).toBe(1);
    const restarted = start();
    expect(await passes(5, restarted)).toBe(1);
    expect(warnings[0]).toMatch(/the clock is 3650 days ahead/);

    wait(51 * DAY);
    expect(await passes(9, restarted)).toBe(6);
  });

  it('keeps all with 0 days, and with a clock file that it cannot read', async () => {
    const { host, wait, start, passes, warnings } = await agedHost();
    const forEver = start(0);
    wait(5000 * DAY);
    expect(await passes(2, forEver)).toBe(1);

    writeFileSync(`${host.path}.clock`, '{"version":2}');
    expect(await passes(2)).toBe(1);
    expect(warnings[0]).toMatch(/no clock of version 1/);
  });

  it('goes by the kept clock of version 1', async () => {
    const { host, wait, start, passes } = await agedHost();
    copyFileSync(new URL('../../../test/fixtures/backup-v1/audit.log.clock', import.meta.url), `${host.path}.clock`);
    wait(200 * DAY);

    expect(await passes(1, start())).toBe(1);
    expect(JSON.parse(readFileSync(`${host.path}.clock`, 'utf8')).time).toBe('2026-12-25T00:00:00.000Z');
  });

  it('refuses a cursor from before the pruning, and pages the rest', async () => {
    const { host, wait, passes } = await agedHost();
    const { next } = await readPage(host.path, undefined, 100);
    wait(101 * DAY);
    await passes(1);

    await expect(readPage(host.path, next, 100)).rejects.toMatchObject({ code: 'BAD_CURSOR' });
    const first = await readPage(host.path, undefined, 100);
    expect(Buffer.concat([first.data, (await readPage(host.path, first.next, 1e6)).data])).toEqual(host.bytes());
  });
});

describe('a witness that was away', () => {
  async function alarmsOf({ host, log }, head, change = (frame) => frame) {
    const alarms = [];
    const shared = { crypto: nodeCrypto, keep: () => {}, alarm: (seq) => alarms.push(seq), warn: expect.fail };
    const peer = { log: log.name, key: host.pub(), highest: peekHead(head) };
    const owner = new Witness({ ...shared, own: log, peer, send: (frame) => witness.receive(change(frame)) });
    const witness = new Witness({ ...shared, own: {}, peer, send: (frame) => owner.receive(frame) });
    await witness.check();
    return alarms;
  }

  it('takes the very head that it kept on trust, and no other line with that signature', async () => {
    const { host, log } = await agedHost();
    const [head, alarm, verify] = [log.head(), vi.fn(), vi.fn(nodeCrypto.verify)];
    const peer = { log: log.name, key: host.pub(), highest: peekHead(head) };
    const witness = new Witness({ own: {}, peer, crypto: { ...nodeCrypto, verify }, alarm, keep: expect.fail });

    witness.receive({ type: 'head', head });
    expect([witness.latestSeq, verify.mock.calls, alarm.mock.calls]).toEqual([log.seq, [], []]);
    witness.receive({ type: 'head', head: head.replace(`"seq":${log.seq}`, `"seq":${log.seq + 1}`) });
    expect(alarm.mock.calls).toEqual([[log.seq, expect.stringContaining('is not signed')]]);
  });

  it('raises no alarm for a line that has expired, whatever key signed that', async () => {
    const aged = await agedHost();
    aged.wait(101 * DAY);
    await aged.passes(9);
    await aged.log.rotateKey();

    expect(await alarmsOf(aged, aged.heads[0])).toEqual([]);
  });

  it('raises one for a forged pruning, a file deleted by hand, and a line that was too recent to go', async () => {
    const aged = await agedHost();
    const { host, log, heads, clock } = aged;
    await appendSome(log, 2);
    for (let n = 0; n < 7; n++) await pruneOldestFile(log, { before: new Date(clock.wall + 1), days: 200 });
    const forge = ({ pruned, ...frame }) => ({
      ...frame,
      pruned: { ...pruned, line: resign(pruned.line, loadHostKey(newHost().keyPath)) },
    });

    expect(await alarmsOf(aged, heads[0])).toEqual([]);
    expect(await alarmsOf(aged, heads[0], forge)).toEqual([1]);
    expect(await alarmsOf(aged, heads[3])).toEqual([6]);
    rmSync(logFiles(host.path)[0]);
    expect(await alarmsOf(aged, heads[0])).toEqual([1]);
  });
});

it.each([
  ['begins again when retention deletes the files ahead of it', 'passed', ({ passes }) => passes(3)],
  [
    'still fails when they are deleted by hand',
    'failed',
    ({ host }) =>
      logFiles(host.path)
        .slice(0, 3)
        .map((file) => rmSync(file)),
  ],
])('a verification %s', async (_what, outcome, interfere) => {
  const aged = await agedHost();
  aged.wait(101 * DAY);
  let readings = 0;

  const verification = await outlastPruning(
    () => readChunks(aged.host.path),
    async (chunks) => {
      const parts = [];
      readings++;
      for await (const { chunk } of chunks) if (parts.push(chunk) === 1 && readings === 1) await interfere(aged);
      return verifyBytes(Buffer.concat(parts), aged.firstKey, aged.heads);
    },
  );

  expect({ readings, outcome: verification.outcome }).toEqual({ readings: 2, outcome });
});

describe('a restored log', () => {
  /** Backed up at seq 3, witnessed up to seq 6, and restored. */
  async function restoredHost() {
    let ms = Date.parse('2027-01-01T00:00:00Z');
    const host = newHost({ now: () => new Date(ms++) });
    const old = await host.open();
    await appendSome(old, 3);
    const [backup, early] = [host.bytes(), old.head()];
    await appendSome(old, 3);
    const lost = old.head();
    await old.close();
    writeFileSync(host.path, backup);
    const log = await host.open();
    const line = await recordRestore(log, {});
    return { host, log, line, id: sha256(line), early, lost };
  }

  it('fails against lost heads until that restore is accepted, and shows the loss either way', async () => {
    const { host, id, early, lost } = await restoredHost();
    const heads = [early, lost];
    const restores = [{ id, seq: 4, lost: { through_seq: 6 } }];

    const refused = await host.verify({ heads, acceptedRestores: ['0'.repeat(64)] });
    expect(refused).toMatchObject({ outcome: 'failed', restores });
    expect(refused.problems).toMatchObject([{ seq: 4, reason: expect.stringContaining(`--accept-restore ${id}`) }]);
    expect(await host.verify({ heads, acceptedRestores: [id] })).toMatchObject({ outcome: 'passed', restores });
    expect(await host.verify()).toMatchObject({ outcome: 'passed', restores: [{ id }] });
  });

  it('does not excuse a later cut, or a change to what the backup held', async () => {
    const { host, log, id, early } = await restoredHost();
    await appendSome(log, 2);
    const later = log.head();
    await log.close();
    const lines = host.lines();

    writeFileSync(host.path, joined(lines.slice(0, 5)));
    expect((await host.verify({ heads: [later], acceptedRestores: [id] })).problems[0].reason).toMatch(/truncated/);

    writeFileSync(host.path, joined(lines.slice(0, 2)));
    rmSync(`${host.path}.restored`);
    const forged = await host.open();
    await appendSome(forged, 1, { other: true });
    const acceptedRestores = [sha256(await recordRestore(forged, {}))];
    expect((await host.verify({ heads: [early], acceptedRestores })).problems[0].reason).toMatch(/rewritten/);
  });

  it('is followed by a witness once, and only on a line that its own key signed', async () => {
    const { host, log, line, lost } = await restoredHost();
    const heard = (highest, restored, head) => {
      const said = [];
      new Witness({
        ...{ own: log, crypto: nodeCrypto, send: () => {}, warn: () => {} },
        peer: { log: log.name, key: host.pub(), highest: peekHead(highest) },
        keep: () => said.push('kept'),
        alarm: () => said.push('cut'),
        restored: () => said.push('restored'),
      }).receive({ type: 'head', head, restored });
      return said;
    };
    const head = log.head();
    await appendSome(log, 1);

    expect(heard(lost, line, head)).toEqual(['restored', 'kept']);
    expect(heard(lost, (await restoredHost()).line, head)).toEqual(['cut']);
    expect(heard(log.head(), line, head)).toEqual(['cut']);
  });
});
