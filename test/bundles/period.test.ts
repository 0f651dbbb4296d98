import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AuditLog } from '@myrmex/audit/node';
import { describe, expect, it } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { ON_POSTGRES } from '../support/long.ts';
import { bin, must, run, until } from '../support/processes.ts';
import { inStore } from '../support/store.ts';
import { endOf, newToy, runToEnd, startRun, toyEntries } from '../support/toy-service.ts';
import { keyIn, linesOf, restate, verify } from './forgery.ts';

const story = {};
let count = 0;

async function exported(since, more = []) {
  const path = join(fleet.dir, `period-${++count}.bundle`);
  await must(bin('myrmex', 'audit', 'export', '--bundle', '--since', since, ...more, '--out', path), {
    env: fleet.env,
  });
  return path;
}

const check = (lines) => verify(lines, keyIn(fleet.gateway.keyPath));
const problemsOf = async (lines) => (await check(lines)).problems.join('\n');
const timeOf = (event, { run_id }) => fleet.gateway.entries(event).find((entry) => entry.run_id === run_id).time;

const fleet = shareFleet({ allowed_commands: toyEntries, gateway: { require_approval_tiers: ['chaos'] } }, async () => {
  const { token } = await fleet.issue({ name: 'bob', role: 'approver' });
  const approve = (id) => fleet.api('/api/approvals', { body: { id, decision: 'approve' }, token });
  story.earlier = (await runToEnd(fleet, newToy(fleet).probe())).campaign;
  story.failed = (await runToEnd(fleet, newToy(fleet, 'down').probe())).campaign;
  story.since = timeOf('run.planned', story.failed);

  const started = await startRun(fleet, newToy(fleet).frozen());
  await approve(started.body.approval_id);
  story.faulted = (await endOf(fleet, started)).campaign;

  story.byHand = newToy(fleet).step('kill').argv;
  const held = await fleet.call(story.byHand);
  await approve(held.approval_id);
  await until(() => fleet.gateway.entries('call.finished').some(({ call_id }) => call_id === held.call_id));
  story.open = (await startRun(fleet, newToy(fleet).frozen())).body;
  story.path = await exported(story.since);
});

describe("a period's bundle", () => {
  it('lists every run, fault and approval in it, and nothing from before', async () => {
    const args = ['audit', 'verify', '--bundle', story.path, '--gateway-key', fleet.gateway.keyPath];
    const [json, text] = await Promise.all([run(bin('myrmex', ...args, '-o', 'json')), run(bin('myrmex', ...args))]);
    const { runs, period } = JSON.parse(json.stdout);

    expect(runs).toMatchObject([
      { run_id: story.failed.run_id, scenarios: [{ failed: 1 }] },
      { run_id: story.faulted.run_id, scenarios: [{ passed: 1 }] },
    ]);
    expect(period.left_out).toEqual([{ run_id: story.open.run_id, why: 'open' }]);
    expect(period.faults).toMatchObject([
      { run_id: story.faulted.run_id, approver: 'bob', status: 'success', ending: { reason: 'released', ok: true } },
      { run_id: null, argv: story.byHand, approver: 'bob', status: 'success', lease_id: null },
    ]);
    expect(period.approvals.map(({ event }) => event).join()).toBe('requested,granted,requested,granted,requested');
    expect(text.stdout).toContain(`Run ${story.open.run_id}: it was still open`);
    expect(text.stdout).toContain(story.byHand.join(' '));
    expect({ json: json.code, text: text.code }).toEqual({ json: 0, text: 0 });
  });

  it('holds a run that straddles its ends whole', async () => {
    const path = await exported(timeOf('trial.started', story.faulted), [
      '--until',
      timeOf('run.sealed', story.faulted),
    ]);
    const { code, stdout } = await fleet.cli(['campaign', 'verify', path, '--gateway-key', fleet.gateway.keyPath]);
    expect(stdout).toMatch(/Runs: 1\n.*\n.*\n.*began before the period.*\n.*ended after the period/);
    expect(code).toBe(0);
  });

  it('verifies when nothing happened in it, and when it starts before the log', async () => {
    const [empty, all] = await Promise.all([exported('2001-01-01', ['--until', '2001-01-02']), exported('2001-01-01')]);
    expect(await check(linesOf(empty))).toMatchObject({ problems: [], runs: [], period: { faults: [] } });
    expect(await check(linesOf(all))).toMatchObject({
      problems: [],
      runs: { length: 3 },
      period: { log_begins_at: fleet.gateway.entries()[0].time },
    });
  });

  it('takes an age and a time as people type them, from a flag or the API, and logs the times that they mean', async () => {
    await exported('2001-01-01 10:00 +0100');
    expect(fleet.gateway.entries('export.requested').at(-1)).toMatchObject({ since: '2001-01-01T09:00:00.000Z' });

    const { status } = await fleet.api('/api/audit/exports', { body: { since: '1h', until: 'now' } });
    const { since, until } = fleet.gateway.entries('export.requested').at(-1);
    expect(status).toBe(200);
    expect(Date.parse(until) - Date.parse(since)).toBe(3_600_000);
  });

  it('needs a token without a scope, and a period that makes sense', async () => {
    const { token } = await fleet.issue({ agents: ['web-1'] });
    const exporting = (args, env) => fleet.cli(['audit', 'export', '--bundle', ...args], { env });
    const results = await Promise.all([
      exporting(['--since', '2001-01-01'], { MYRMEX_TOKEN: token }),
      exporting(['--since', '2999-01-01']),
      exporting(['--since', '2001-02-30 09:00']),
    ]);
    expect(results.map(({ code, stderr }) => ({ code, stderr }))).toEqual([
      { code: 3, stderr: expect.stringContaining('without a scope') },
      { code: 2, stderr: expect.stringContaining('since must be before until') },
      { code: 2, stderr: expect.stringContaining('expected a time such as') },
    ]);
    expect((await fleet.api('/api/audit/stretch?first_seq=1&last_seq=9', { token })).status).toBe(403);
  });
});

describe("a period's bundle that was edited", () => {
  const logOf = (lines) => lines.filter(({ type }) => type === 'log');
  const seqOf = ({ line }) => JSON.parse(line).seq;

  function withoutRun(lines, { run_id }) {
    const start = lines.findIndex((line) => line.run_id === run_id);
    const next = lines.findIndex(({ type }, index) => type === 'run' && index > start);
    return lines.toSpliced(start, (next === -1 ? lines.length : next) - start);
  }

  it('names a run that was taken out, and the gap if its lines went with it', async () => {
    const lines = linesOf(story.path);
    for (const gone of [story.failed, story.faulted])
      expect(await problemsOf(withoutRun(lines, gone))).toMatch(
        new RegExp(`^run ${gone.run_id}: .*evidence is missing$`),
      );
    const unlogged = withoutRun(lines, story.failed).filter(({ line }) => !line?.includes(story.failed.run_id));
    expect(await problemsOf(unlogged)).toContain(`seq ${seqOf(logOf(lines)[1])} belongs here`);
  });

  it('names each line of the log that is taken out or changed, at either end too', async () => {
    const lines = linesOf(story.path);
    const log = logOf(lines);
    const grant = log.find(({ line }) => line.includes('"approval.granted"'));
    const without = (gone) => problemsOf(lines.filter((line) => line !== gone));
    expect(await without(log[0])).toContain(`seq ${seqOf(log[0])} belongs here`);
    expect(await without(grant)).toContain(`seq ${seqOf(grant)} belongs here`);
    expect(await without(log.at(-1))).toContain(`was exported up to ${seqOf(log.at(-1))}`);
    grant.line = restate(grant.line, { caller: 'carol' });
    expect(await problemsOf(lines)).toContain(`seq ${seqOf(grant)} of the log: it is not signed`);
  });

  it('fails when its statement is changed or taken out, or a run is added', async () => {
    const lines = linesOf(story.path);
    const { body } = await fleet.api(`/api/campaigns/${story.earlier.id}/bundle?part=run`);
    expect(await problemsOf([...lines, ...body.lines.map(JSON.parse)])).toContain('do not mention it');
    expect(await problemsOf(lines.filter(({ type }) => type !== 'period'))).toContain('its statement is missing');
    const statement = lines.find(({ type }) => type === 'period');
    statement.line = restate(statement.line, { left_out: [{ run_id: story.failed.run_id, why: 'open' }] });
    expect(await problemsOf(withoutRun(lines, story.failed))).toContain('the statement of the period is not signed');
  });
});

describe('a period that was tampered with on the gateway', () => {
  it('fails if a run was reopened or deleted in the database, though its seal lies after the period', async () => {
    const upToTheTrial = ['--until', timeOf('run.sealed', story.failed)];
    for (const statement of ['update campaigns set seal = null where id = ?', 'delete from campaigns where id = ?']) {
      await inStore(fleet, statement, story.failed.id);
      const lines = linesOf(await exported(story.since, upToTheTrial));
      expect(await problemsOf(lines)).toMatch(new RegExp(`^run ${story.failed.run_id}: .*has lost its evidence$`));
    }
  });

  it.skipIf(ON_POSTGRES)("fails if the period's first lines were taken out of the log before the export", async () => {
    await fleet.gateway.stop();
    const since = timeOf('run.planned', story.faulted);
    const lines = readFileSync(fleet.gateway.logPath, 'utf8').split('\n');
    const first = lines.findIndex((line) => JSON.parse(line).time >= since);
    writeFileSync(fleet.gateway.logPath, lines.toSpliced(first, 2).join('\n'));
    await fleet.gateway.start();
    expect(await problemsOf(linesOf(await exported(since)))).toContain('lines are missing');
  });
});

it('exports a period that runs over several pages and rotated files', async () => {
  await fleet.gateway.stop();
  const { log: name, seq, time } = fleet.gateway.entries().at(-1);
  const keyPath = join(fleet.gateway.dir, 'host_key');
  const log = await AuditLog.open({ path: fleet.gateway.logPath, name, keyPath, rotateBytes: 1 });
  await Promise.all(Array.from({ length: 1100 }, () => log.append('policy.reloaded', {})));
  await log.close();
  await fleet.gateway.start();
  const { problems, period } = await check(linesOf(await exported(time)));
  expect({ problems, startsBefore: period.first_seq < seq, endsAfter: period.last_seq > seq + 1100 }).toEqual({
    problems: [],
    startsBefore: true,
    endsAfter: true,
  });
});
