import { copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { expectSound, shareBrowser } from '../support/browser.ts';
import { startFleet } from '../support/fleet.ts';
import { startGateways } from '../support/gateways.ts';
import { needsPostgres, POSTGRES_BIN } from '../support/postgres.ts';
import { bin, must, run, until } from '../support/processes.ts';
import { newToy, runToEnd, toyEntries } from '../support/toy-service.ts';

const TABLES = ['log_lines', 'log_ends', 'key_lines', 'gateways'];
const ECHO = { name: 'echo', args_regex: '.*' };

// The first gateway leads, makes a run and some calls, and is then lost with its folder. The tests go on from there, in order.
const [cleanUps, survivor, before] = [[], {}, {}];
let [group, lost, third] = [];
const open = shareBrowser(survivor);

const at = (name) => join(survivor.dir, name);
const keyOf = ({ id }) => at(`${id}.pub`);
const offline = (...args) => run(bin('myrmex', ...args));
const logOf = ({ id }) => `gateway/${id}`;

async function json(result) {
  const { code, stdout, stderr } = await result;
  return { code, ...JSON.parse(stdout || JSON.stringify({ stderr })) };
}

const verify = (...args) => json(survivor.cli(['audit', 'verify', '-o', 'json', ...args]));
const failuresIn = ({ logs }) => logs.filter(({ outcome }) => outcome !== 'passed');
const reasonsOf = ({ problems }) => problems.map(({ reason }) => reason).join('\n');

function searched(fleet, query = '') {
  return until(async () => {
    const { body } = await fleet.api(`/api/audit/search${query}`);
    return body.rows && body.gaps.length === 0 && body.logs.every(({ checking }) => !checking) && body;
  });
}

async function periodBundle(name) {
  await must(bin('myrmex', 'audit', 'export', '--bundle', '--since', '1h', '--out', at(name)), { env: survivor.env });
  return json(offline('audit', 'verify', '--bundle', at(name), '--gateway-key', keyOf(third), '-o', 'json'));
}

beforeEach(needsPostgres);

beforeAll(async () => {
  if (!POSTGRES_BIN) return;
  const defer = (cleanUp) => cleanUps.unshift(cleanUp);
  group = await startGateways(3, { defer, gateway: { gateway_timeout_seconds: 5 } });
  [lost, , third] = group.gateways;
  Object.assign(survivor, group.gateways[1]);
  for (const each of group.gateways) copyFileSync(each.gateway.keyPath, keyOf(each));
  await lost.addAgent('web-1', { allowed_commands: (dir) => [ECHO, ...toyEntries(dir)] });
  await survivor.addAgent('web-2', { allowed_commands: [ECHO] });

  before.run = (await runToEnd(lost, [newToy(lost).killed()])).campaign;
  await third.call(['echo', 'one']);
  await lost.call(['echo', 'two'], { agent: 'web-2' });
  await third.call(['echo', 'refused'], { agent: 'nobody' });
  before.search = await searched(lost);
  before.report = (await lost.cli(['campaign', 'report', before.run.id, '-o', 'json'])).stdout;
  before.log = readFileSync(lost.gateway.logPath, 'utf8');

  await lost.gateway.stop('SIGKILL');
  rmSync(lost.gateway.dir, { recursive: true });
  await until(async () => (await group.leader()).id !== lost.id);
  await until(async () => (await survivor.call(['echo', 'after'])).status === 'success');
}, 180_000);

afterAll(async () => {
  for (const cleanUp of cleanUps) await cleanUp();
});

describe('once a gateway is gone with its disk', () => {
  it("verifies every log from any gateway's key, against the heads that hosts kept", async () => {
    for (const pin of [[], ['--host-key', keyOf(lost)], ['--gateway', '--host-key', keyOf(third)]]) {
      const result = await verify(...pin);
      expect(result).toMatchObject({ code: 0, outcome: 'passed' });
      expect(result.logs.map(({ log }) => log)).toEqual(group.gateways.map(logOf));
      expect(result.logs[0].witnessed_seq).toBeGreaterThan(10);
    }
    const one = await verify('--gateway', lost.id, '--host-key', keyOf(third));
    expect(one).toMatchObject({ code: 0, outcome: 'passed', log: logOf(lost) });
    const stranger = await verify('--host-key', join(survivor.dir, 'web-2', 'host_key.pub'));
    expect(failuresIn(stranger).map(reasonsOf)).toEqual(Array(3).fill(expect.stringContaining('no signed line leads')));
    expect((await survivor.cli(['audit', 'verify', '--gateway', 'gw-9'])).stderr).toContain('no log of a gateway gw-9');
  });

  it('exports each log byte for byte, and verifies the files together with no gateway', async () => {
    expect(await survivor.cli(['audit', 'export', '--gateway'])).toMatchObject({ code: 2, stdout: '' });
    writeFileSync(at('heads'), (await survivor.cli(['audit', 'head', '--gateway'])).stdout);
    for (const { id } of group.gateways)
      await third.cli(['audit', 'export', '--gateway', id, '--out', at(`${id}.log`)]);
    expect(readFileSync(at(`${lost.id}.log`), 'utf8').slice(0, before.log.length)).toBe(before.log);

    const files = (some) => [...some.flatMap(({ id }) => ['--log', at(`${id}.log`)]), '--host-key', keyOf(survivor)];
    const whole = await offline('audit', 'verify', ...files(group.gateways), '--head', at('heads'));
    expect(whole).toMatchObject({ code: 0, stdout: expect.stringContaining('Result: AUDIT LOG VERIFICATION PASSED') });
    const alone = ['--log', at(`${lost.id}.log`), '--host-key', keyOf(lost), '--head', at('heads')];
    expect(await json(offline('audit', 'verify', ...alone, '-o', 'json'))).toMatchObject({ code: 0, heads_checked: 1 });
    const partial = await offline('audit', 'verify', ...files([lost, survivor]));
    expect(partial).toMatchObject({ code: 1, stdout: expect.stringContaining(`the log ${logOf(third)} is missing`) });
  });

  it("gives its run's report, and a bundle that verifies with any gateway's key", async () => {
    expect((await survivor.cli(['campaign', 'report', before.run.id, '-o', 'json'])).stdout).toBe(before.report);
    await survivor.cli(['campaign', 'export', before.run.id, '--out', at('run.bundle')]);
    for (const each of group.gateways) {
      const verified = await json(
        offline('campaign', 'verify', at('run.bundle'), '--gateway-key', keyOf(each), '-o', 'json'),
      );
      expect(verified).toMatchObject({ code: 0, runs: [{ scenarios: [{ passed: 1 }] }] });
    }
  });

  it('exports its run as a baseline, which a gateway elsewhere imports and verifies', async () => {
    const { benchmark_id } = await json(survivor.cli(['benchmark', 'freeze', before.run.run_id, '-o', 'json']));
    await survivor.cli(['benchmark', 'export', benchmark_id, '--out', at('benchmark')]);
    const elsewhere = await startFleet({ agent: false, sqlite: true });

    const imported = await elsewhere.cli(['benchmark', 'import', at('benchmark'), '--gateway-key', keyOf(third)]);

    expect(imported).toMatchObject({ code: 0 });
    await elsewhere.cli(['campaign', 'export', before.run.id, '--out', at('imported.bundle')]);
    const verified = await offline('campaign', 'verify', at('imported.bundle'), '--gateway-key', keyOf(lost));
    expect(verified).toMatchObject({ code: 0 });
  });

  it('finds the same calls under the new leader, and refuses the as_of of the last', async () => {
    const { rows, logs } = await searched(third, `?until=${before.search.as_of_time}`);

    expect(rows).toEqual(before.search.rows);
    expect(new Set(rows.map(({ lines }) => lines[0].log))).toEqual(new Set(group.gateways.map(logOf)));
    expect(new Set(rows.map(({ agreement }) => agreement))).toEqual(new Set(['both', 'not_sent']));
    expect(logs.map(({ log, state }) => `${log} ${state}`).sort()).toEqual(
      [...group.gateways.map(logOf), 'agent/web-1', 'agent/web-2'].map((log) => `${log} verified`).sort(),
    );
    expect((await third.api(`/api/audit/search?as_of=${before.search.as_of}`)).body.error).toMatchObject({
      code: 'CONFLICT',
      message: expect.stringContaining('another gateway leads now'),
    });
  });

  it('signs an extract that verifies with its key', async () => {
    await survivor.cli(['audit', 'extract', '--out', at('calls.extract')]);

    const extract = await json(
      offline('audit', 'verify', '--extract', at('calls.extract'), '--gateway-key', keyOf(lost), '-o', 'json'),
    );

    expect(extract).toMatchObject({ code: 0, outcome: 'passed', recomputed: extract.count });
    expect(extract.count).toBeGreaterThan(before.search.rows.length);
  });

  it('covers every log in the bundle of a period', async () => {
    const { code, runs, period } = await periodBundle('period.bundle');

    expect({ code, runs }).toMatchObject({ code: 0, runs: [{ run_id: before.run.run_id }] });
    expect([period, ...period.others].map(({ log }) => log).sort()).toEqual(group.gateways.map(logOf).sort());
    expect(period.others.filter(({ log_ends_at }) => log_ends_at).map(({ log }) => log)).toEqual([logOf(lost)]);
    expect(period.faults).toContainEqual(expect.objectContaining({ agent_id: 'web-1', status: 'success' }));
  });

  it('shows a verdict on each log in the dashboard, and the entries of the one that is gone', async (context) => {
    const page = await open(context, '/ui/audit?tab=entries');
    await page.getByText('All 5 logs are verified').waitFor();
    await page.getByText(`The log of gateway ${lost.id} is verified`).waitFor();
    await page.getByText('run.sealed').waitFor();
    await expectSound(page);

    await page.getByLabel('Gateway', { exact: true }).selectOption(third.id);

    await page.getByText('gateway.introduced').waitFor();
    await page.getByText(/This browser checked the/).waitFor();
  });
});

describe('when the database is tampered with', () => {
  const ofLost = (table) => {
    const column = { gateways: 'id', key_lines: 'line' }[table] ?? 'gateway_id';
    return `${table} where ${column} ${table === 'key_lines' ? `like '%${third.id}%'` : `= '${lost.id}'`}`;
  };
  const sql = (text) => group.database.query(text);

  beforeEach(async () => {
    for (const table of TABLES) await sql(`create table kept_${table} as select * from ${ofLost(table)}`);
    return async () => {
      const putBack = (table) =>
        `delete from ${ofLost(table)}; insert into ${table} table kept_${table} on conflict do nothing;`;
      await sql(`${TABLES.map(putBack).join('')} drop table ${TABLES.map((table) => `kept_${table}`)}`);
    };
  });

  const verdictOnLost = () =>
    until(async () => {
      const { body } = await survivor.api('/api/audit/checks', { body: { gateway: lost.id } });
      return !body.checking && body;
    });

  it('notices a changed line', async () => {
    await sql(
      `update log_lines set line = replace(line, '"time":"2', '"time":"1') where gateway_id = '${lost.id}' and seq = 12`,
    );

    expect(failuresIn(await verify())).toMatchObject([{ log: logOf(lost), signature_failures: 1 }]);
    expect(await verdictOnLost()).toMatchObject({ state: 'failed', problem: { seq: 12 } });
    const { logs } = (await survivor.api('/api/audit/verdicts')).body;
    expect(logs.filter(({ alarm }) => alarm).map(({ log }) => log)).toEqual([logOf(lost)]);
    expect((await periodBundle('changed.bundle')).problems[0]).toContain(`seq 12 of ${logOf(lost)}`);
  });

  it('notices a copy that was cut, also where an earlier head was put in place of its own', async () => {
    const kept = readFileSync(join(lost.dir, 'web-1', 'gateway_heads.jsonl'), 'utf8').split('\n');
    const head = kept.filter((line) => line.includes(`"${logOf(lost)}"`))[2];
    const { seq, hash } = JSON.parse(head);
    await sql(`delete from ${ofLost('log_lines')} and seq > ${seq}`);
    expect(failuresIn(await verify()).map(reasonsOf)).toEqual([expect.stringContaining('its own head covers')]);

    await sql(`update log_ends set seq = ${seq}, hash = '${hash}', head = '${head}' where gateway_id = '${lost.id}'`);

    expect(failuresIn(await verify()).map(reasonsOf)).toEqual([expect.stringContaining('it was truncated')]);
    expect(await verdictOnLost()).toMatchObject({ state: 'failed', problem: { seq: seq + 1 } });
    expect((await periodBundle('cut.bundle')).problems).toContainEqual(
      expect.stringContaining(`${logOf(lost)}: it ends at seq ${seq}`),
    );
  });

  it('names a chain that was deleted with its row', async () => {
    await sql(['log_lines', 'log_ends', 'gateways'].map((table) => `delete from ${ofLost(table)};`).join(''));

    const result = await verify();

    expect(result.code).toBe(1);
    expect(failuresIn(result).map(reasonsOf)).toEqual([expect.stringContaining(`the log ${logOf(lost)} is missing`)]);
    expect(await verdictOnLost()).toMatchObject({ state: 'failed', problem: { reason: 'the log has been removed' } });
    expect(await periodBundle('missing.bundle')).toMatchObject({
      code: 1,
      problems: [expect.stringContaining(`${logOf(lost)}: `)],
    });
  });

  it('holds the log of a removed gateway to the end that its removal names', async () => {
    await must(bin('myrmex', 'gateway', 'remove', lost.id), { env: survivor.env });
    expect((await verify()).code).toBe(0);
    expect((await periodBundle('removed.bundle')).code).toBe(0);

    await sql(`delete from ${ofLost('log_lines')} and seq = (select max(seq) from ${ofLost('log_lines')})`);

    expect(failuresIn(await verify()).map(reasonsOf)).toEqual([
      expect.stringContaining('when its gateway was removed'),
    ]);
  });

  // This one is last, since it leaves the third gateway out for good.
  it('names a chain that was deleted with every row that names it, unless the line of its joining goes too', async () => {
    await third.gateway.stop();
    await until(async () => (await group.leader()).id === survivor.id);
    await sql(`delete from log_lines where gateway_id = '${third.id}'; delete from log_ends where gateway_id = '${third.id}';
      delete from gateways where id = '${third.id}'; delete from ${ofLost('key_lines')}`);
    expect(failuresIn(await verify()).map(reasonsOf)).toEqual([
      expect.stringContaining(`the log ${logOf(third)} is missing`),
    ]);

    await sql(
      `delete from log_lines where line like '%"gateway.joined"%${third.id}%'; delete from ${ofLost('key_lines')}`,
    );

    expect(failuresIn(await verify()).map(reasonsOf)).toContainEqual(expect.stringContaining('lines are missing'));
  });
});
