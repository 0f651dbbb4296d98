// The gateway's parts in this process, on kept folders and on logs that only a chosen clock or a long time would make.
import { appendFileSync, cpSync, mkdirSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { pruneOldestFile } from '@myrmex/audit/node';
import { trustOf } from '@myrmex/protocol';
import { expect, it, onTestFinished, vi } from 'vitest';
import { loadConfig } from '../../apps/gateway/src/config/config.ts';
import { openServices } from '../../apps/gateway/src/server/services.ts';
import { ADMIN } from '../schedules/rig.ts';
import { ROOT, scratch, until } from '../support/processes.ts';

async function open(fixture = 'fleet-v1', { heard, now = () => new Date() } = {}) {
  const dir = scratch();
  cpSync(join(ROOT, 'test/fixtures', fixture, 'gw'), dir, { recursive: true });
  const { setup, policy } = loadConfig(join(dir, 'gateway_config.json'), {});
  const fail = (message) => (heard ? heard.push(message) : expect.soft(message).toBeUndefined());
  const context = { policy: () => policy, logger: { warn: fail, error: fail }, now };
  const services = await openServices({ ...context, setup: { ...setup, rotateBytes: 4096 } });
  onTestFinished(() => services.close());
  const search = (query) =>
    until(async () => {
      const page = await services.auditSearch.page(ADMIN, { limit: 1000, ...query });
      return !page.logs[0].checking && page;
    });
  const refuse = (call_id) =>
    services.log.append('call.denied', { call_id, caller: 'ci', error: { code: 'HALTED', message: 'halted' } });
  return { ...services, search, refuse };
}

/** Puts the log's next line on disk, without its writer knowing. */
function appendUnknown(log, v) {
  const prev = JSON.parse(log.head()).hash;
  const place = { v, seq: log.seq + 1, prev, time: new Date(), log: log.name, key: log.key.publicKey };
  const unsigned = JSON.stringify({ ...place, event: 'call.started', call_id: 'call_new' });
  appendFileSync(log.path, `${unsigned.slice(0, -1)},"sig":"${log.key.sign(`myrmex-audit-v1\n${unsigned}`)}"}\n`);
}

const revokeHosts = (db) => db.updateTable('agents').set({ revoked_at: new Date().toISOString() }).execute();
const unreadIn = ({ gaps }) => gaps.filter(({ kind }) => kind === 'unread').map(({ message }) => message);

it.each(['fleet-v1', 'local-v1', 'explore-v1'])('verifies and searches the kept log of %s', async (fixture) => {
  const lines = readFileSync(join(ROOT, 'test/fixtures', fixture, 'gw/audit.log'), 'utf8')
    .trim()
    .split('\n');
  const calls = lines.map((line) => JSON.parse(line)).filter(({ event }) => /^call\.|approval.requested/.test(event));
  const { rows, logs } = await (await open(fixture)).search();

  expect(new Set(rows.map(({ call_id }) => call_id))).toEqual(new Set(calls.flatMap(({ call_id }) => call_id ?? [])));
  expect(rows.some(({ campaign_id }) => campaign_id)).toBe(fixture !== 'fleet-v1');
  expect(logs).toMatchObject([
    { state: 'verified', verified: { seq: lines.length } },
    { state: 'unchecked', verified: null, offline: { revoked: false } },
  ]);
});

it('finds calls by their own time, however the clock stepped', async () => {
  const { search, refuse } = await open();
  onTestFinished(() => vi.useRealTimers());
  for (const hour of [10, 12, 8, 11, 9]) {
    vi.setSystemTime(new Date(Date.UTC(2030, 0, 1, hour)));
    await refuse(`call_${hour}`);
  }
  vi.useRealTimers();

  const { rows } = await search({ caller: 'CI', since: '2030-01-01 09:00', until: '2030-01-01 12:00' });
  expect(rows.map(({ call_id }) => call_id)).toEqual(['call_11', 'call_10', 'call_9']);
});

it('pages through more calls of one instant than the index reads at once', async () => {
  const { search, refuse } = await open();
  const ids = Array.from({ length: 1100 }, (_, n) => `call_${n}`);
  await Promise.all(ids.map(refuse));

  const first = await search({ caller: 'ci', limit: 600 });
  const second = await search({ caller: 'ci', limit: 600, cursor: first.next });
  expect([...first.rows, ...second.rows].map(({ call_id }) => call_id)).toEqual(ids.toReversed());
  expect(second.next).toBeNull();
});

it('goes on reading a log whose oldest file retention deletes meanwhile', async () => {
  const { search, refuse, log } = await open();
  for (let n = 0; n < 30; n++) await refuse(`call_${n}`);
  await search();

  for (let files = 0; files < 2; files++) await pruneOldestFile(log, { before: new Date(Date.now() + 1000), days: 1 });
  await refuse('call_new');

  const { rows, logs } = await search({ caller: 'ci' });
  expect(logs[0]).toMatchObject({ state: 'verified', verified: { seq: log.seq }, pruned: {} });
  expect(rows[0].call_id).toBe('call_new');
  expect(rows.at(-1).lines[0].seq).toBe(logs[0].pruned.through_seq + 1);
});

it('says that refusals were only counted, but not to a token with a scope', async () => {
  const { search, log, auditSearch } = await open();
  await log.append('refusals.counted', { source: 'no valid token', count: 77 });
  const kindsIn = ({ gaps }) => gaps.map(({ kind }) => kind);

  expect((await search()).gaps).toContainEqual({
    kind: 'counted',
    agent_id: null,
    message: expect.stringContaining('77'),
  });
  expect(kindsIn(await search({ until: '1h' }))).not.toContain('counted');
  expect(kindsIn(await auditSearch.page({ ...ADMIN, agents: ['web-1'] }, { limit: 1 }))).not.toContain('counted');
});

it('never calls a log verified that goes on in a newer format', async () => {
  const { search, log, auditSearch } = await open();
  await search();
  appendUnknown(log, 2);

  expect(await auditSearch.checkAgain(ADMIN)).toMatchObject({ state: 'newer_format', verified: null, problem: null });
});

it('makes no row of a line that is read just before its failed write is cut back', async () => {
  const { search, refuse, log, auditSearch } = await open();
  await search();
  const { size } = statSync(log.path);
  appendUnknown(log, 1);
  expect(await auditSearch.checkAgain(ADMIN)).toMatchObject({ state: 'verified', verified: { seq: log.seq } });
  truncateSync(log.path, size);
  await refuse('call_new');

  const { rows, logs } = await search({ call_id: 'call_new' });
  expect(rows).toMatchObject([{ status: 'denied', lines: [{ event: 'call.denied' }] }]);
  expect(logs[0]).toMatchObject({ state: 'verified', verified: { seq: log.seq } });
});

it('does not count what is written during or after a search as unread', async () => {
  const { search, refuse, logChecks, db } = await open();
  await revokeHosts(db);
  await search();
  const catchUp = logChecks.catchUp.bind(logChecks);
  vi.spyOn(logChecks, 'catchUp').mockImplementation((ids) => catchUp(ids).finally(() => refuse('call_late')));

  const first = await search({ limit: 1 });
  expect(unreadIn(first)).toEqual([]);
  expect(unreadIn(await search({ cursor: first.next }))).toEqual([]);
});

it('keeps an extract incomplete whose search had not read everything, also once all has been read', async () => {
  const { search, log, logChecks, auditSearch, extracts, db } = await open();
  await revokeHosts(db);
  await search();
  await log.append('call.denied', { call_id: 'call_missed', caller: 'late' });
  vi.spyOn(logChecks, 'catchUp').mockResolvedValueOnce(() => log.seq);
  const early = await auditSearch.page(ADMIN, { caller: 'late', limit: 10 });
  const later = await search({ caller: 'late' });
  const extract = ({ as_of }) => extracts.make(ADMIN, { format: 'signed', caller: 'late', as_of });

  expect(await extract(early)).toMatchObject({ count: 0, trust: 'incomplete' });
  const whole = await extract(later);
  expect([whole.count, unreadIn(whole)]).toEqual([1, []]);
  expect(unreadIn(await extract(early))).toEqual([expect.stringContaining('an earlier search')]);
});

it('does not call an answer sound that has a call of which only a host knows', async () => {
  const { search, db } = await open();
  await revokeHosts(db);
  const answer = await search();

  expect(trustOf(answer, [])).toBe('sound');
  expect(trustOf(answer, [{ agent_id: 'web-1', agreement: 'host_only' }])).toBe('incomplete');
});

it('finds text at the end of a long command, and no other', async () => {
  const { search, log } = await open();
  await log.append('call.denied', { call_id: 'call_long', argv: ['echo', 'x'.repeat(8000), 'needle'] });

  expect((await search({ text: 'needle' })).rows).toMatchObject([{ call_id: 'call_long' }]);
  expect((await search({ text: 'thimble' })).rows).toEqual([]);
});

it('fails a damaged log although its alarm cannot be recorded', async () => {
  const heard = [];
  const { search, log, alarms, auditSearch } = await open('fleet-v1', { heard });
  await search();
  vi.spyOn(alarms, 'raise').mockRejectedValue(new Error('database is locked'));
  appendFileSync(log.path, 'junk\n');

  expect(await auditSearch.checkAgain(ADMIN)).toMatchObject({ state: 'failed', problem: { seq: log.seq + 1 } });
  expect(heard).toEqual([expect.stringContaining('database is locked')]);
});

it('gives verdicts while the index cannot be opened', async () => {
  const { log, auditSearch } = await open();
  mkdirSync(`${log.path}.index`);

  await expect.poll(async () => (await auditSearch.verdicts(ADMIN)).logs[0].state).toBe('verified');
  await expect(auditSearch.page(ADMIN, { limit: 1 })).rejects.toThrow('the audit index cannot be used (EISDIR)');
});

it("keeps a host's alarm about the gateway's log for over a day, but only until that host is revoked", async () => {
  let laterMs = 0;
  const now = () => new Date(Date.now() + laterMs);
  const { search, alarms, db } = await open('fleet-v1', { heard: [], now });
  const state = async () => (await search()).logs[0].state;
  await alarms.raise((await search()).logs[1].agent_id, 'gateway_log_tampered', '7', 'it was cut');

  laterMs = 2 * 86_400_000;
  expect(await state()).toBe('alarmed');
  await revokeHosts(db);
  expect(await state()).toBe('verified');
});
