import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, it } from 'vitest';
import { script } from '../support/fleet.ts';
import { startGateways } from '../support/gateways.ts';
import { needsPostgres } from '../support/postgres.ts';
import { until } from '../support/processes.ts';

beforeEach(needsPostgres);

/** Two gateways, and `web-1` at the second. Its `work NAME` notes that it ran, and waits while the file `hold` is there. */
async function startPair(options) {
  const group = await startGateways(2, options);
  const [entry, holder] = group.gateways;
  const [ranPath, holdPath] = [join(holder.dir, 'ran'), join(holder.dir, 'hold')];
  const body = `echo "$1" >>${ranPath}; while [ -e ${holdPath} ]; do sleep 0.05; done; echo "did $1"`;
  const work = script(holder.dir, 'work', body);
  const agent = await holder.addAgent('web-1', { allowed_commands: [{ name: work, args_regex: '^\\w+$' }] });
  const ran = () => (existsSync(ranPath) ? readFileSync(ranPath, 'utf8').split('\n').slice(0, -1) : []);
  return { ...group, entry, holder, agent, work, holdPath, ran };
}

it('takes a call at any gateway to the one that holds its host, runs each key once, and obeys halts and revocations', async () => {
  const { entry, holder, work, ran } = await startPair({ tls: true });

  const result = await entry.call([work, 'one']);
  expect(result).toMatchObject({ status: 'success', stdout: 'did one\n' });
  expect(holder.gateway.entries('call.started')).toMatchObject([{ call_id: result.call_id }]);
  expect(entry.gateway.entries('call.started')).toEqual([]);
  expect(await entry.stateOf('web-1')).toBe('online');

  const keys = ['a', 'b', 'c', 'd', 'e'];
  for (const key of keys) {
    const twins = [entry, holder, entry, holder].map((at) => at.call([work, key], { idempotency_key: key }));
    const results = await Promise.all(twins);
    expect(results.map(({ stdout }) => stdout)).toEqual(Array(4).fill(`did ${key}\n`));
    expect(new Set(results.map(({ call_id }) => call_id)).size).toBe(1);
  }

  const { token } = await entry.issue({ name: 'alice' });
  const outcomeAt = async (at, name) => {
    const { status, error } = await at.call([work, name], { token });
    return error?.code ?? status;
  };
  await entry.api('/api/halt', { body: {} });
  expect(await outcomeAt(holder, 'halted')).toBe('HALTED');
  await holder.api('/api/halt/clear', { body: {} });
  expect(await outcomeAt(entry, 'cleared')).toBe('success');
  await holder.api('/api/tokens/revoke', { body: { token: 'alice' } });
  expect(await outcomeAt(entry, 'revoked')).toBe('TOKEN_REVOKED');
  expect(ran()).toEqual(['one', ...keys, 'cleared']);
});

it('gives a gateway up that was stopped, and that gateway then starts afresh', async () => {
  const { entry, holder, work, database, leader, ran } = await startPair({ gateway: { gateway_timeout_seconds: 3 } });
  expect((await leader()).id).toBe(entry.id);

  entry.gateway.process.signal('SIGSTOP');
  await until(async () => (await leader()).id === holder.id);
  const named = "select count(*)::int as n from pg_stat_activity where application_name like 'myrmex % ' || $1";
  expect(await database.query(named, [entry.id])).toEqual([{ n: 0 }]);
  expect((await holder.call([work, 'meanwhile'])).status).toBe('success');

  entry.gateway.process.signal('SIGCONT');
  await until(() => entry.gateway.entries('gateway.started').length === 2);
  await until(async () => (await entry.stateOf('web-1').catch(() => {})) === 'online');
  expect((await entry.call([work, 'after'])).status).toBe('success');
  expect((await leader()).id).toBe(holder.id);
  expect(ran()).toEqual(['meanwhile', 'after']);
});

it('runs nothing while the database is down, and blames no gateway for that', async () => {
  const { entry, holder, work, postgres, database, ran } = await startPair();
  const keyed = () => entry.call([work, 'before'], { idempotency_key: 'before' });
  const first = await keyed();

  await postgres.stop();
  expect(await keyed()).toMatchObject({ status: 'unknown', error: { code: 'STORE_UNWRITABLE' } });
  for (const at of [entry, holder])
    expect(await at.call([work, 'during'])).toMatchObject({ status: 'denied', error: { code: 'STORE_UNWRITABLE' } });
  await postgres.start();

  await until(async () => (await entry.call([work, 'after'])).status === 'success');
  expect(await keyed()).toEqual(first);
  expect(ran()).toEqual(['before', 'after']);
  expect(await database.query('select state, epoch from gateways')).toEqual(
    Array(2).fill({ state: 'running', epoch: '1' }),
  );
});
