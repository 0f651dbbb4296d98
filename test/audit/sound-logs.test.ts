import { appendFileSync, chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { AuditLog, pruneOldestFile } from '@myrmex/audit/node';
import { expect, it } from 'vitest';
import { script, startFleet } from '../support/fleet.ts';
import { bin, must, until } from '../support/processes.ts';
import { standInAgent } from '../tunnel/stand-ins.ts';
import { linesOf, search } from './history.ts';
import { alarmsOf, checkAgain, fleetWithCalls, someCalls, verdictOf } from './observe.ts';

const DAY = 86_400_000;
const online = (fleet) => until(async () => (await fleet.stateOf('web-1')) === 'online');

async function expectSound(fleet, more = {}) {
  await online(fleet);
  for (const agent of ['web-1', undefined]) {
    await verdictOf(fleet, agent);
    expect(await checkAgain(fleet, agent)).toMatchObject({ state: 'verified', unread: false, ...more });
  }
  expect(await alarmsOf(fleet)).toEqual([]);
  expect(fleet.gateway.process.stderr).not.toMatch(/audit index|cannot check/);
}

it('raises no alarm over rotated keys, torn tails and kills, and writes no entry by checking', async () => {
  const fleet = await fleetWithCalls();
  await expectSound(fleet);

  for (const daemon of [fleet.agent, fleet.gateway]) {
    await daemon.stop('SIGKILL');
    appendFileSync(daemon.logPath, '{"v":1,"seq":9999,"prev":"ab');
    await must(daemon.argv('rotate-key'));
    await daemon.start();
    await online(fleet);
    await someCalls(fleet, 3);
    await expectSound(fleet);
  }

  const before = [linesOf(fleet.gateway), linesOf(fleet.agent)];
  await expectSound(fleet, { witnessed: { seq: expect.any(Number) } });
  expect([linesOf(fleet.gateway), linesOf(fleet.agent)]).toEqual(before);
  expect((await search(fleet)).rows.map(({ agreement }) => agreement)).toEqual(Array(26).fill('both'));
});

it('raises no alarm while both logs are written and rotated under the checks', async () => {
  const fleet = await fleetWithCalls();
  let isLoading = true;
  const load = Promise.all([1, 2, 3].map(() => someCalls(fleet, 60))).then(() => {
    isLoading = false;
  });
  while (isLoading) {
    const [{ logs }] = await Promise.all([search(fleet), checkAgain(fleet, 'web-1'), checkAgain(fleet)]);
    expect(logs.filter(({ problem }) => problem)).toEqual([]);
  }
  await load;

  await expectSound(fleet);
  expect((await search(fleet, { limit: 1000 })).rows.map(({ agreement }) => agreement)).toEqual(
    Array(200).fill('both'),
  );
});

it('follows retention in both logs, and says what was pruned', async () => {
  const fleet = await fleetWithCalls({ sqlite: true });
  await expectSound(fleet);
  const { rows, as_of } = await search(fleet);

  for (const daemon of [fleet.agent, fleet.gateway]) {
    await daemon.stop();
    const name = JSON.parse(linesOf(daemon)[0]).log;
    const now = () => new Date(Date.now() + 3 * DAY);
    const log = await AuditLog.open({
      path: daemon.logPath,
      name,
      keyPath: join(daemon.dir, 'host_key'),
      rotateBytes: 8192,
      now,
    });
    await pruneOldestFile(log, { before: now(), days: 1 });
    await log.close();
    await daemon.start();
  }

  await expectSound(fleet, { pruned: { through_seq: expect.any(Number) } });
  const after = await search(fleet);
  expect(after.gaps.map(({ kind }) => kind)).toEqual(['pruned', 'pruned']);
  expect(after.rows[0]).toEqual(rows[0]);
  expect(after.rows.map(({ call_id }) => call_id)).not.toContain(rows.at(-1).call_id);
  expect((await search(fleet, { since: rows[0].time })).gaps).toEqual([]);
  expect((await fleet.api(`/api/audit/search?as_of=${as_of}`)).status).toBe(409);
});

it('says that a restored log was restored, and shows the lost calls from the log of their host', async () => {
  const fleet = await fleetWithCalls();
  await expectSound(fleet);
  await fleet.call(['echo', 'break', 'waiting']);
  const [backup, dir] = [join(fleet.dir, 'backup'), join(fleet.dir, 'restored')];
  await must(fleet.gateway.argv('backup', '--out', backup));
  await someCalls(fleet, 10);
  await fleet.gateway.stop();
  await must(bin('myrmex-gateway', 'restore', backup, '--dir', dir));
  fleet.gateway.configPath = join(dir, 'gateway_config.json');
  await fleet.gateway.start();
  const token = readFileSync(join(dir, 'admin.token'), 'utf8').trim();
  const restored = { api: (path, options) => fleet.api(path, { ...options, token }) };
  await expect.poll(() => alarmsOf(restored)).toHaveLength(1);

  expect((await verdictOf(restored, 'web-1')).state).toBe('verified');
  expect(await checkAgain(restored)).toMatchObject({ state: 'restored', problem: null });
  const { rows, gaps } = await search(restored);
  const agreements = [...Array(10).fill('host_only'), 'not_sent', ...Array(20).fill('both')];
  expect(rows.map(({ agreement }) => agreement)).toEqual(agreements);
  expect(rows[10]).toMatchObject({ status: 'denied', error: { code: 'APPROVAL_REVOKED' } });
  expect(gaps).toMatchObject([{ kind: 'restored' }]);
  expect(await alarmsOf(restored)).toMatchObject([{ kind: 'gateway_log_restored' }]);
});

it('shows a call whose tunnel dropped as unknown, and then as settled', async () => {
  const wait = (dir) => script(dir, 'wait', `touch ${dir}/began; until [ -e ${dir}/go ]; do sleep 0.05; done`);
  const fleet = await startFleet({ allowed_commands: (dir) => [{ name: wait(dir) }] });
  const calling = fleet.call([join(fleet.dir, 'wait')]).catch(() => {});
  await until(() => fleet.agent.entries('call.started').length > 0);
  expect((await search(fleet, { status: 'running' })).rows).toHaveLength(1);

  await fleet.gateway.stop('SIGKILL');
  await calling;
  fleet.agent.process.signal('SIGSTOP');
  await fleet.gateway.start();
  expect((await search(fleet)).rows).toMatchObject([{ status: 'unknown', settled: false }]);
  script(fleet.dir, 'go', '');
  fleet.agent.process.signal('SIGCONT');
  await until(() => fleet.gateway.entries('call.settled').length > 0);

  await expectSound(fleet);
  expect((await search(fleet)).rows).toMatchObject([{ status: 'success', settled: true, agreement: 'both' }]);
});

it('answers although a host is silent, and never calls its log verified', async () => {
  const fleet = await fleetWithCalls();
  await (await standInAgent(fleet, 'silent')).connect();

  const { rows, logs, gaps } = await until(async () => {
    const answer = await search(fleet);
    return answer.log_counts.verified === 2 && answer;
  });

  expect(rows).toHaveLength(20);
  expect(logs[1]).toMatchObject({ agent_id: 'silent', state: 'unchecked', verified: null, unread: true });
  expect(gaps).toMatchObject([{ kind: 'unread', agent_id: 'silent' }]);
  expect(await alarmsOf(fleet)).toEqual([]);
});

it('finds no disagreement in calls that a host refused while it could not write its log', async () => {
  const fleet = await fleetWithCalls();
  chmodSync(fleet.agent.logPath, 0o400);
  for (const argv of [['echo', 'hello', 'nobody'], ['whoami']]) await fleet.call(argv);
  chmodSync(fleet.agent.logPath, 0o600);
  await until(() => fleet.agent.entries('call.denied').length === 2);
  await someCalls(fleet, 1);

  await expect
    .poll(async () => (await search(fleet, { status: 'denied' })).rows)
    .toMatchObject(Array(2).fill({ refused_by: 'host', agreement: 'both' }));
});
