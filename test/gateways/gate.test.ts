import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LIMITS } from '@myrmex/protocol';
import { beforeEach, expect, it } from 'vitest';
import { script } from '../support/fleet.ts';
import { startGateways } from '../support/gateways.ts';
import { needsPostgres } from '../support/postgres.ts';
import { until } from '../support/processes.ts';

beforeEach(needsPostgres);

const GATED = { require_approval_tiers: ['chaos'] };
const form = (regex, tier) => ({ args: [{ regex }], tier });

/** `web-1` is at the last gateway. Its `work NAME` notes that it ran, and waits while the file `hold` is there. */
async function startGroup(count, gateway) {
  const group = await startGateways(count, { gateway });
  const holder = group.gateways.at(-1);
  const [ranPath, holdPath] = [join(holder.dir, 'ran'), join(holder.dir, 'hold')];
  const body = `echo "$1" >>${ranPath}; while [ -e ${holdPath} ]; do sleep 0.05; done; echo "did $1"`;
  const work = script(holder.dir, 'work', body);
  await holder.addAgent('web-1', {
    allowed_commands: [{ name: work, forms: [form('\\w+', 'chaos'), form('free-\\d', 'write')] }],
  });
  const ran = () => (existsSync(ranPath) ? readFileSync(ranPath, 'utf8').split('\n').slice(0, -1) : []);
  const { token } = await holder.issue({ name: 'alice' });
  const call = (at, name, more) => at.call([work, name], { token, ...more });
  const resultAt = async (at, { call_id }) => (await at.api(`/api/calls/${call_id}?wait=20`, { token })).body;
  const everywhere = (times, act) => Promise.all(Array(times).fill(group.gateways).flat().map(act));
  return { ...group, work, holdPath, ran, token, call, resultAt, everywhere };
}

const approve = (at, { approval_id: id }) => at.api('/api/approvals', { body: { id, decision: 'approve' } });

it('counts one rate across gateways, and a revocation binds the next call at each', async () => {
  const { gateways, database, call, ran, everywhere } = await startGroup(2, { rate_limit_per_minute: 5 });
  const outcomes = async () =>
    (await everywhere(6, (at) => call(at, 'x'))).map(({ status, error }) => error?.code ?? status).sort();
  const fiveOfTwelve = [...Array(7).fill('RATE_LIMITED'), ...Array(5).fill('success')];

  expect(await outcomes()).toEqual(fiveOfTwelve);
  expect((await call(gateways[0], 'x')).error.message).toMatch(/5 times a minute; try again in \d+ s/);
  await database.query('update rate_slots set taken_ms = taken_ms - 60000');
  expect(await outcomes()).toEqual(fiveOfTwelve);
  expect(ran()).toHaveLength(10);

  await gateways[0].api('/api/tokens/revoke', { body: { token: 'alice' } });
  expect(await outcomes()).toEqual(Array(12).fill('TOKEN_REVOKED'));
});

it('keeps the links between gateways whose timeouts differ', async () => {
  const { gateways, database } = await startGateways(2, { gateway: { gateway_timeout_seconds: 3 } });
  const [quick, patient] = gateways;
  await patient.gateway.stop('SIGKILL');
  patient.gateway.configure({ gateway_timeout_seconds: 60 });
  await patient.gateway.start();
  await until(() => patient.gateway.process.stderr.includes('linked to gateway'));

  // Ten beats take as long as the timeout.
  const beats = async () =>
    Number((await database.query('select beat from gateways where id = $1', [quick.id]))[0].beat);
  const before = await beats();
  await until(async () => (await beats()) > before + 15);

  expect(patient.gateway.process.stderr).not.toContain('no link to gateway');
});

it('takes the key of a call from its header, unless the body has one', async () => {
  const { gateways, work, ran, resultAt, token } = await startGroup(2);
  const send = async (at, name, key, more) => {
    const body = { name: 'web-1__run_command', arguments: { name: work, args: [name] }, ...more };
    return (await at.api('/api/call', { body, token, headers: { 'idempotency-key': key } })).body;
  };
  const [first, second] = gateways;

  const result = await send(first, 'one', 'k"1');

  expect(await send(second, 'one', '"k\\"1"')).toEqual(result);
  expect(await send(second, 'one', 'other', { idempotency_key: 'k"1' })).toEqual(result);
  expect(await send(second, 'two', 'k"1')).toMatchObject({ error: { code: 'IDEMPOTENCY_KEY_REUSED' } });
  expect(await send(second, 'two', 'k'.repeat(1000))).toMatchObject({ error: { code: 'BAD_REQUEST' } });
  for (const at of gateways) expect(await resultAt(at, result)).toEqual(result);
  expect(ran()).toEqual(['one']);
});

it('makes one request of twins, and runs it once when it is approved at every gateway at once', async () => {
  const { gateways, database, call, ran, resultAt, holdPath, everywhere } = await startGroup(3, GATED);
  const logged = (event) => gateways.flatMap(({ gateway }) => gateway.entries(event));

  const twins = await everywhere(2, (at) => call(at, 'one', { idempotency_key: 'k' }));
  const [held] = twins;
  expect(twins).toEqual(Array(6).fill({ ...held, status: 'pending_approval' }));
  expect(logged('approval.requested')).toHaveLength(1);
  expect(await call(gateways[1], 'two', { idempotency_key: 'k' })).toMatchObject({
    error: { code: 'IDEMPOTENCY_KEY_REUSED' },
  });

  writeFileSync(holdPath, '');
  const decisions = await everywhere(1, (at) => approve(at, held));
  expect(decisions.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
  await until(() => ran().length > 0);
  for (const { api } of gateways)
    expect((await api(`/api/approvals/${held.approval_id}`)).body.outcome).toEqual({ status: 'running' });
  rmSync(holdPath);
  for (const at of gateways) expect(await resultAt(at, held)).toMatchObject({ status: 'success', stdout: 'did one\n' });
  expect(ran()).toEqual(['one']);

  const fill = `insert into grants (id, kind, state, requester, token_id, calls_json, max_uses, uses, created_at, expires_at)
    select 'apr_' || n, 'run', 'pending', requester, token_id, calls_json, 1, 0, created_at, expires_at
    from grants, generate_series(1, $1) as n`;
  await database.query(fill, [LIMITS.pending_approvals - 2]);
  const requests = await everywhere(2, (at) => call(at, 'more'));
  expect(requests.map(({ error }) => error.code).sort()).toEqual([
    ...Array(2).fill('APPROVAL_PENDING'),
    ...Array(4).fill('RATE_LIMITED'),
  ]);
});

it('gives one key to only one of two requests at two gateways, of which one needs approval', async () => {
  const { gateways, database, call, ran } = await startGroup(2, { ...GATED, rate_limit_per_minute: 60 });
  const [entry, holder] = gateways;
  const reused = { error: { code: 'IDEMPOTENCY_KEY_REUSED' } };
  await database.query(`create function dawdle() returns trigger language plpgsql
    as 'begin perform pg_sleep(1); return new; end'`);
  await database.query('create trigger dawdle before insert on grants for each row execute function dawdle()');

  const held = call(entry, 'gated', { idempotency_key: 'a' });
  await until(() => entry.gateway.entries('approval.requested').length > 0);
  expect(await call(holder, 'free-1', { idempotency_key: 'a' })).toMatchObject(reused);
  expect(await held).toMatchObject({ status: 'pending_approval' });

  // This one has looked for its key, and is held up as it is counted.
  await database.query(`create trigger dawdle before insert on rate_slots for each row
    when (current_setting('application_name') like '% ${entry.id}') execute function dawdle()`);
  const late = call(entry, 'gated', { idempotency_key: 'b' });
  await until(async () => (await database.query("select from pg_stat_activity where wait_event = 'PgSleep'")).length);
  const results = [await call(holder, 'free-2', { idempotency_key: 'b' }), await late];
  expect(results.filter(({ error }) => error?.code === reused.error.code)).toHaveLength(1);
  expect(ran()).not.toContain('free-1');
});

it('runs approved calls once when the leader is lost, also one whose approval it had spent', async () => {
  const { gateways, database, call, ran, resultAt } = await startGroup(2, { ...GATED, gateway_timeout_seconds: 3 });
  const [leader, other] = gateways;
  const [unseen, spent] = [await call(other, 'unseen'), await call(other, 'spent')];

  leader.gateway.process.signal('SIGSTOP');
  for (const held of [unseen, spent]) expect((await approve(other, held)).status).toBe(200);
  const spend = "update grants set state = 'used', uses = 1 where id = $1 and state = 'approved'";
  await database.query(spend, [spent.approval_id]);

  for (const held of [unseen, spent]) expect(await resultAt(other, held)).toMatchObject({ status: 'success' });
  leader.gateway.process.signal('SIGCONT');
  await until(() => leader.gateway.entries('gateway.started').length === 2);
  expect(ran().sort()).toEqual(['spent', 'unseen']);
});

it('keeps an approved call through an outage of the database', async () => {
  const { gateways, postgres, call, ran, resultAt, holdPath } = await startGroup(1, GATED);
  const [only] = gateways;
  writeFileSync(holdPath, '');
  const running = await call(only, 'running');
  await approve(only, running);
  await until(() => ran().length > 0);
  const waiting = await call(only, 'waiting');
  await approve(only, waiting);

  await postgres.stop();
  await until(() => only.gateway.process.stderr.includes('cannot use the database'));
  await postgres.start();
  rmSync(holdPath);

  await expect.poll(async () => (await resultAt(only, waiting)).status).toBe('success');
  expect(ran()).toEqual(['running', 'waiting']);
});

it('a login is good once, and at every gateway behind one address, until it is ended at any', async () => {
  const { gateways } = await startGateways(2);
  const origin = 'https://myrmex.example';
  for (const { gateway } of gateways) {
    await gateway.stop();
    gateway.configure({ public_url: origin });
    await gateway.start();
  }
  const [first, second] = gateways;
  const { token } = await first.issue({ name: 'alice' });
  const fromPage = (at, path, body, more) =>
    at.api(path, { body, token: null, headers: { host: 'myrmex.example', origin, 'x-myrmex-csrf': '1', ...more } });
  async function logIn() {
    const { code } = (await first.api('/api/login-codes', { body: {}, token })).body;
    const tries = await Promise.all([second, first, second].map((at) => fromPage(at, '/api/session', { code })));
    expect(tries.map(({ status }) => status).sort()).toEqual([200, 401, 401]);
    const { headers, body } = tries.find(({ status }) => status === 200);
    return { cookie: headers['set-cookie'][0].split(';')[0], 'x-myrmex-page-key': body.page_key };
  }
  const statuses = (page) =>
    Promise.all(gateways.map(async (at) => (await fromPage(at, '/api/status', undefined, page)).status));
  const [page, otherPage] = [await logIn(), await logIn()];

  expect(await statuses(page)).toEqual([200, 200]);
  expect((await fromPage(first, '/api/session/end', {}, page)).body).toEqual({ ended: true });
  expect(await statuses(page)).toEqual([401, 401]);
  expect(await statuses(otherPage)).toEqual([200, 200]);
  await second.api('/api/tokens/revoke', { body: { token: 'alice' } });
  expect(await statuses(otherPage)).toEqual([401, 401]);
});
