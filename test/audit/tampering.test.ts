import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { describe, expect, it } from 'vitest';
import { filesOf, linesOf, search } from './history.ts';
import { alarmsOf, checkAgain, editEntry, fleetWithCalls, someCalls, verdictOf } from './observe.ts';

const firstSeqIn = (path) => JSON.parse(readFileSync(path, 'utf8').split('\n')[0]).seq;
const startedNear = (daemon, seq) =>
  linesOf(daemon)
    .map((line) => JSON.parse(line))
    .find((entry) => entry.event === 'call.started' && entry.seq >= seq).seq;

/** Each does its damage, and gives the first entry that is then bad or missing. */
const DAMAGE = {
  'an old entry is given to another caller'(daemon) {
    const seq = startedNear(daemon, 14);
    editEntry(daemon, seq, (line) => line.replace('"caller":"admin"', '"caller":"someone"'));
    return seq;
  },
  'its first ten entries are deleted'(daemon) {
    for (let seq = 1; seq <= 10; seq++) editEntry(daemon, seq, '');
    return 1;
  },
  'a rotated file is missing'(daemon) {
    const path = filesOf(daemon)[1];
    const seq = firstSeqIn(path);
    rmSync(path);
    return seq;
  },
};

async function expectOneAlarm(fleet, agent, seq) {
  const kind = agent ? 'agent_log_tampered' : 'gateway_log_tampered';
  // Neither of these two requests has a log checked.
  await expect.poll(() => alarmsOf(fleet)).toMatchObject([{ kind, message: expect.stringContaining(`entry ${seq}`) }]);
  await expect.poll(async () => (await fleet.api('/api/alerts')).text).toContain('audit_tampering');

  expect(await verdictOf(fleet, agent)).toMatchObject({ state: 'failed', problem: { seq }, verified: null });
  expect(await checkAgain(fleet, agent)).toMatchObject({ state: 'failed', problem: { seq } });
  expect(await alarmsOf(fleet)).toHaveLength(1);
}

describe.each(Object.keys(DAMAGE))('when %s', (how) => {
  it('in the log of a stopped host, one alarm names the entry with nobody asking', async () => {
    const fleet = await fleetWithCalls();
    expect((await verdictOf(fleet, 'web-1')).state).toBe('verified');
    await fleet.agent.stop();
    const seq = DAMAGE[how](fleet.agent);
    await fleet.agent.start();

    await expectOneAlarm(fleet, 'web-1', seq);
    expect((await verdictOf(fleet)).state).toBe('verified');
  });

  it("in the running gateway's own log, one alarm names the entry with nobody asking", async () => {
    const fleet = await fleetWithCalls({ sqlite: true });
    expect((await verdictOf(fleet)).state).toBe('verified');

    await expectOneAlarm(fleet, undefined, DAMAGE[how](fleet.gateway));
  });
});

it('is red for a filter that an entry was edited out of, also after a restart, and goes on finding calls', async () => {
  const fleet = await fleetWithCalls({ sqlite: true });
  await fleet.gateway.stop();
  const seq = DAMAGE['an old entry is given to another caller'](fleet.gateway);
  await fleet.gateway.start();
  await expect.poll(() => fleet.stateOf('web-1')).toBe('online');
  await verdictOf(fleet, 'web-1');

  const { logs, gaps, rows } = await search(fleet, { caller: 'admin' });
  expect(logs[0]).toMatchObject({ state: 'failed', problem: { seq } });
  expect(gaps).toMatchObject([{ kind: 'damaged', agent_id: null }]);
  expect(rows).toHaveLength(20);
  expect((await search(fleet, { caller: 'someone' })).rows).toEqual([]);
  const { body } = await fleet.api(`/api/audit/entries?around=${seq}&limit=3`);
  expect(body.lines[1]).toContain('"caller":"someone"');

  const { call_id } = await fleet.call(['false']);
  expect((await search(fleet)).rows[0]).toMatchObject({ call_id, status: 'failure', agreement: 'both' });
  await fleet.agent.stop();
  await fleet.gateway.stop();
  await fleet.gateway.start();
  expect((await verdictOf(fleet)).problem).toEqual(logs[0].problem);
  expect(await verdictOf(fleet, 'web-1')).toMatchObject({ state: 'verified', offline: { revoked: false } });
  expect(await alarmsOf(fleet)).toHaveLength(1);
});

it("agrees with the witness's alarm on a host's log that was cut at its end, until the host is enrolled anew", async () => {
  const fleet = await fleetWithCalls({ config: {} });
  await fleet.agent.stop();
  writeFileSync(fleet.agent.logPath, `${linesOf(fleet.agent).slice(0, 20).join('\n')}\n`);
  await fleet.agent.start();
  await expect.poll(() => alarmsOf(fleet)).toMatchObject([{ kind: 'agent_log_tampered' }]);

  const verdict = await verdictOf(fleet, 'web-1');
  expect(verdict).toMatchObject({ state: 'failed', alarm: { kind: 'agent_log_tampered' } });
  expect([21, 22]).toContain(verdict.problem.seq);
  expect((await search(fleet)).rows[0]).toMatchObject({ status: 'success', agreement: 'gateway_only' });
  await someCalls(fleet, 20);
  expect((await checkAgain(fleet, 'web-1')).state).toBe('failed');

  await fleet.agent.stop();
  expect((await fleet.cli(['agent', 'revoke', 'web-1'])).code).toBe(0);
  const alarms = await alarmsOf(fleet);
  await fleet.addAgent('web-1', { agentDir: `${fleet.dir}/new` });
  expect(await verdictOf(fleet, 'web-1')).toMatchObject({ state: 'verified', alarm: null });
  expect(await alarmsOf(fleet)).toEqual(alarms);
});

it("notices a cut at the end of the gateway's log that no host witnessed", async () => {
  // With PostgreSQL, a gateway does not start on a log that is behind its copy there.
  const fleet = await fleetWithCalls({ agent: false, gateway: {}, sqlite: true });
  expect(await verdictOf(fleet)).toMatchObject({ state: 'verified', witnessed: null });
  await fleet.gateway.stop();
  writeFileSync(fleet.gateway.logPath, `${linesOf(fleet.gateway).slice(0, 5).join('\n')}\n`);
  await fleet.gateway.start();

  await expect.poll(() => alarmsOf(fleet)).toMatchObject([{ kind: 'gateway_log_tampered', agent_id: 'gateway' }]);
  expect((await verdictOf(fleet)).problem.reason).toContain('truncated');
});

it('stays red while the alarm stands, although the edit was undone', async () => {
  const fleet = await fleetWithCalls();
  const [path] = filesOf(fleet.agent);
  const bytes = readFileSync(path);
  editEntry(fleet.agent, 2, (line) => line.replace('hello', 'hullo'));
  await expect.poll(() => alarmsOf(fleet)).toHaveLength(1);
  expect(await verdictOf(fleet, 'web-1')).toMatchObject({ state: 'failed', problem: { seq: 2 } });

  writeFileSync(path, bytes);

  expect(await checkAgain(fleet, 'web-1')).toMatchObject({ state: 'alarmed', problem: null });
  expect(await alarmsOf(fleet)).toHaveLength(1);
});

it('gives the same rows after the index was edited, damaged, removed or left by another version', async () => {
  const fleet = await fleetWithCalls();
  await verdictOf(fleet, 'web-1');
  const path = `${fleet.gateway.logPath}.index`;
  const { rows, as_of } = await search(fleet, { caller: 'admin' });
  const inIndex = (sql) => () => new Sqlite(path).exec(sql).close();
  const changes = [
    inIndex(`delete from calls where id % 3 = 0; update calls set caller = 'someone' where id % 3 = 1;
      delete from lines where id % 5 = 0; update lines set line = replace(line, 'hello', 'forged') where id % 5 = 1`),
    () => writeFileSync(path, 'no database'.repeat(1000)),
    () => rmSync(path),
    inIndex('pragma user_version = 999'),
  ];

  const said = [];
  for (const change of changes) {
    await fleet.gateway.stop();
    change();
    await fleet.gateway.start();
    await expect.poll(() => fleet.stateOf('web-1')).toBe('online');
    await verdictOf(fleet, 'web-1');
    expect((await search(fleet, { caller: 'admin' })).rows).toEqual(rows);
    expect((await search(fleet, { caller: 'someone' })).rows).toEqual([]);
    said.push(/was mended|rebuilding/.exec(fleet.gateway.process.stderr)?.[0]);
    expect((await fleet.api(`/api/audit/search?as_of=${as_of}`)).body.error.message).toContain('search again');
  }
  expect(said).toEqual(['was mended', 'rebuilding', undefined, 'rebuilding']);
  expect(await alarmsOf(fleet)).toEqual([]);
});
