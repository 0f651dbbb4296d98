import { join } from 'node:path';
import { sha256 } from '@myrmex/audit/node';
import { expect, it, onTestFinished, vi } from 'vitest';
import { generateKey } from '../../../../../packages/audit/src/node/host-key.ts';
import { ENTRY_LABEL, signLine } from '../../../../../packages/audit/src/signed-line.ts';
import { scratch } from '../../../../../test/support/processes.ts';
import { Fleet } from '../../hosts/fleet.ts';
import { CallStore } from '../../store/calls.ts';
import { IN_MEMORY, openDatabase } from '../../store/database.ts';
import { HeadStore } from '../../store/heads.ts';
import { CallIndex } from './call-index.ts';
import { IndexFile } from './index-file.ts';
import { LogChecks } from './log-checks.ts';

// Fake timers do not reach this module.
vi.mock('node:timers/promises', () => ({
  setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
  setImmediate: async () => {},
}));

/** The real checks, in simulated time, of hosts whose logs have one signed entry. */
async function startChecks() {
  const [db, fleet, logger] = [await openDatabase(IN_MEMORY), new Fleet(), { warn: expect.unreachable }];
  const logPath = join(scratch(), 'audit.log');
  const indexFile = new IndexFile({ logPath, tokenKey: { digest: sha256 }, storage: { unwritable: [] }, logger });
  const [read, alarmed] = [new Set(), []];
  vi.useFakeTimers();
  vi.spyOn(performance, 'eventLoopUtilization').mockReturnValue({ utilization: 0 });
  const checks = new LogChecks({
    ...{ db, fleet, indexFile, logger, now: () => new Date() },
    ...{ heads: new HeadStore(db), calls: new CallStore(db), callIndex: new CallIndex(indexFile) },
    chains: { all: [], list: async () => [] },
    alarms: { raise: async (id) => alarmed.push(id) },
  });
  checks.start();
  onTestFinished(async () => {
    vi.useRealTimers();
    indexFile.close();
    await db.destroy();
  });

  function connect(id, { edit = (line) => line, answerMs = 0, latestSeq = 1 } = {}) {
    const { key } = generateKey();
    const signer = { time: new Date(), log: `agent/${id}`, key: key.publicKey };
    const entry = { v: 1, seq: 1, prev: '0'.repeat(64), ...signer, event: 'agent.started' };
    const log = Buffer.from(`${edit(signLine(ENTRY_LABEL, JSON.stringify(entry), key.sign))}\n`);
    async function ask({ method, cursor = '0' }) {
      read.add(id);
      await new Promise((resolve) => setTimeout(resolve, answerMs));
      if (method === 'read_heads') return { heads: [], next: cursor, end: true };
      return { data: log.subarray(Number(cursor)).toString('base64'), next: String(log.length), end: true };
    }
    const agent = { id, first_key: key.publicKey, keys: [key.publicKey] };
    const host = { agent, latestSeq, isOpen: true, sinceMs: performance.now(), ask };
    fleet.add(host);
    return host;
  }
  const connectMany = (name, count, options) =>
    Array.from({ length: count }, (_, n) => connect(`${name}-${n}`, options));
  return { checks, fleet, read, alarmed, connect, connectMany };
}

const seconds = (count) => vi.advanceTimersByTimeAsync(count * 1000);
const tampered = { edit: (line) => line.replace('agent.started', 'agent.stopped') };

it("reads no host's log while a fleet returns, and every one afterwards", async () => {
  const { checks, fleet, read, alarmed, connect, connectMany } = await startChecks();
  const [sound, forged] = [connect('sound'), connect('forged', tampered)];
  for (let second = 0; second < 13; second++) {
    connectMany(`rack-${second}`, 20);
    await seconds(1);
  }
  expect([...read]).toEqual([]);
  expect(checks.verdict(forged.agent)).toMatchObject({ state: 'unchecked', checking: true });

  await seconds(120);

  expect(read.size).toBe(fleet.size);
  expect(alarmed).toEqual(['forged']);
  expect(checks.verdict(sound.agent)).toMatchObject({ state: 'verified', checking: false });
});

it('checks a log at once for one who asks meanwhile', async () => {
  const { checks, connect, connectMany } = await startChecks();
  const { agent } = connect('forged', tampered);
  await seconds(4.5);
  connectMany('rack', 20);
  await seconds(0.6);

  await Promise.all([checks.checkAgain(agent), seconds(0.5)]);

  expect(checks.verdict(agent)).toMatchObject({ state: 'failed' });
});

it('gets to the last host, though the first are always busy and a rack keeps coming and going', async () => {
  const { fleet, alarmed, connect, connectMany } = await startChecks();
  connectMany('busy', 20, { answerMs: 2000, latestSeq: 2 });
  connect('forged', tampered);

  for (let round = 0; round < 8; round++) {
    const racks = [];
    for (let second = 0; second < 5; second++) {
      racks.push(...connectMany(`rack-${second}`, 20));
      await seconds(1);
    }
    for (const host of racks) fleet.remove(Object.assign(host, { isOpen: false }));
    await seconds(5);
  }

  expect(alarmed).toEqual(['forged']);
});
