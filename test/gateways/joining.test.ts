import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createHostKey } from '@myrmex/audit/node';
import { decodeJoinToken, encodeJoinToken } from '@myrmex/protocol';
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { decodeGatewayToken, encodeGatewayToken } from '../../apps/gateway/src/features/gateways/join-protocol.ts';
import { redeemToken } from '../../apps/gateway/src/features/gateways/redeem-token.ts';
import { startFleet } from '../support/fleet.ts';
import { startGateways } from '../support/gateways.ts';
import { needsPostgres, POSTGRES_BIN } from '../support/postgres.ts';
import { bin, freePort, run, scratch, start, until } from '../support/processes.ts';

beforeEach(needsPostgres);

const joinWith = (token, dir, ...flags) => run(bin('myrmex-gateway', 'join', token, '--dir', dir, ...flags));
const enroll = async (at, id) => (await at.cli(['gateway', 'enroll', id])).stdout;
const configIn = (dir) => JSON.parse(readFileSync(join(dir, 'gateway_config.json'), 'utf8'));
const sentTo = (url, token) => encodeGatewayToken({ ...decodeGatewayToken(token.trim()), url });
const listAt = async (at) => JSON.parse((await at.cli(['gateway', 'list', '-o', 'json'])).stdout).gateways;

async function serve(dir) {
  const daemon = start(bin('myrmex-gateway', '--config', join(dir, 'gateway_config.json')));
  onTestFinished(() => daemon.stop('SIGKILL'));
  await until(
    () => daemon.stderr.includes('"listening"'),
    () => daemon.stderr,
  );
  return daemon;
}

describe('on a plain port', () => {
  const cleanUps = [];
  let [database, one, two] = [];
  beforeAll(async () => {
    if (!POSTGRES_BIN) return;
    const options = { gateway: { gateway_timeout_seconds: 12 }, defer: (each) => cleanUps.unshift(each) };
    const group = await startGateways(2, options);
    [database, one, two] = [group.database, ...group.gateways];
  });
  afterAll(async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  });

  it('a gateway joins with only a token, at another gateway, and no secret crosses in the clear', async () => {
    let seen = '';
    const tap = createServer((near) => {
      const far = connect(two.port, '127.0.0.1');
      for (const side of [near, far]) side.on('error', () => {}).on('data', (chunk) => (seen += chunk));
      near.pipe(far).pipe(near);
    });
    onTestFinished(() => void tap.close());
    await once(tap.listen(0, '127.0.0.1'), 'listening');
    const [token, dir] = [await enroll(one, 'gw-3'), join(scratch(), 'gw')];
    expect(token).toMatch(/^myrmex-gateway-v1\.[\w-]+\n$/);
    expect(JSON.stringify(decodeGatewayToken(token.trim()))).not.toContain('database-password');

    expect(await joinWith(sentTo(`http://127.0.0.1:${tap.address().port}`, token), dir)).toMatchObject({ code: 0 });

    const { secret } = decodeGatewayToken(token.trim());
    expect(seen).toContain('101 Switching');
    expect(seen).not.toMatch(new RegExp(`database-password|PRIVATE KEY|${secret}`));
    expect(JSON.stringify(await database.query('select * from enrollments'))).not.toContain(secret);
    expect(configIn(dir)).toEqual({
      ...{ version: 1, gateway_id: 'gw-3', host_key_path: 'host_key', audit_log_path: 'audit.log' },
      ...{ database_url: configIn(two.gateway.dir).database_url, gateway_timeout_seconds: 12, drain_seconds: 300 },
      http_addr: expect.stringMatching(/^127\.0\.0\.1:\d+$/),
    });
    for (const name of ['gateway_config.json', 'token_key']) expect(statSync(join(dir, name)).mode & 0o77).toBe(0);
    const daemon = await serve(dir);
    const url = `http://${configIn(dir).http_addr}`;
    const printed = (await one.cli(['gateway', 'list'], { env: { MYRMEX_URL: url } })).stdout;
    expect(printed).toMatch(new RegExp(`gw-3 +running +no +\\S+ +${url} +0 +self`));
    expect(printed).toMatch(new RegExp(`${one.id} +running +yes +\\S+ +${one.url} +0 +yes`));
    expect(two.gateway.entries('gateway.joined')).toMatchObject([{ gateway_id: 'gw-3', caller: 'admin' }]);

    const again = await joinWith(token, dir);
    expect(again).toMatchObject({ code: 2, stderr: expect.stringContaining('never overwrites') });
    expect((await one.cli(['gateway', 'remove', 'gw-3', '--force'])).code).toBe(0);
    expect(await daemon.done).toMatchObject({ code: 2, stderr: expect.stringContaining('gw-3 was removed') });
  });

  it('a join that failed can be repeated, but by nobody else', async () => {
    const [token, dir] = [await enroll(one, 'gw-4'), scratch()];
    const failed = await joinWith(token, dir, '--database-url', database.urlAt(await freePort()));
    expect(failed).toMatchObject({ code: 2, stderr: expect.stringContaining('--database-url') });
    expect(readdirSync(dir)).toEqual([]);

    const key = createHostKey(join(dir, 'host_key'));
    const lostAnswer = await redeemToken(decodeGatewayToken(token.trim()), key, false);
    expect(lostAnswer.database_url).toBeUndefined();
    const posing = { ...createHostKey(join(scratch(), 'key')), publicKey: key.publicKey };
    await expect(redeemToken(decodeGatewayToken(token.trim()), posing, true)).rejects.toThrow('refused');
    const other = await joinWith(token, scratch());
    expect(other).toMatchObject({ code: 3, stderr: expect.stringContaining('already used') });

    expect(await joinWith(sentTo(two.url, token), dir)).toMatchObject({ code: 0 });
    const lines = [one, two].flatMap(({ gateway }) => gateway.entries('gateway.joined'));
    expect(lines.filter(({ gateway_id }) => gateway_id === 'gw-4')).toMatchObject([{ public_key: key.publicKey }]);
  });

  it('of those who redeem one token at two gateways at once, one gets in', async () => {
    const newKey = () => createHostKey(join(scratch(), 'key'));
    for (const id of ['race-1', 'race-2', 'race-3']) {
      const token = decodeGatewayToken(
        (await one.api('/api/gateways/enroll', { body: { gateway_id: id } })).body.join_token,
      );
      const tries = [one, two, one, two].map(({ url }) => redeemToken({ ...token, url }, newKey(), false));
      expect((await Promise.allSettled(tries)).filter(({ value }) => value)).toHaveLength(1);
    }

    // The lock makes both redemptions read the token as unused, unless they take turns.
    const token = decodeJoinToken(await one.enroll('web-9'));
    const held = database.query('begin; lock table enrollments in exclusive mode; select pg_sleep(2); commit');
    const joins = [one, two].map(({ url }) =>
      run(bin('myrmex-agent', 'join', encodeJoinToken({ ...token, url }), '--dir', scratch())),
    );
    await held;
    expect((await Promise.all(joins)).map(({ code }) => code).sort()).toEqual([0, 3]);
  });

  it('bad tokens, ids and rights are refused, with the cause', async () => {
    const [token, dir] = [await enroll(one, 'gw-5'), scratch()];
    for (const bad of [token.slice(0, -9), await one.enroll('web-1')])
      expect(await joinWith(bad, dir)).toMatchObject({ code: 2, stderr: expect.stringContaining('join token') });
    for (const flags of [
      ['--http-addr', 'nowhere'],
      ['--peer-url', 'http://gw.example'],
      ['--database-url', 'x'],
    ])
      expect(await joinWith(token, dir, ...flags)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(flags[0]),
      });
    expect(readdirSync(dir)).toEqual([]);

    const stranger = await startFleet({ agent: false, sqlite: true });
    expect((await joinWith(sentTo(stranger.url, token), dir)).stderr).toContain('did not prove');
    expect((await stranger.cli(['gateway', 'enroll', 'gw-2'])).stderr).toContain(
      'myrmex-gateway move --database-url URL',
    );
    const [only, ...others] = await listAt(stranger);
    expect([only, others]).toMatchObject([{ state: 'running', leads: true, url: stranger.url, hosts: 0 }, []]);
    expect((await stranger.cli(['gateway', 'remove', only.id])).stderr).toContain('the last is never removed');
    expect((await stranger.cli(['gateway', 'remove', 'gw-2'])).stderr).toContain('no gateway "gw-2"');

    await database.query(
      "update enrollments set expires_at = '2020-01-01T00:00:00.000Z' where agent_id = 'gateway/gw-5'",
    );
    expect(await joinWith(token, dir)).toMatchObject({ code: 3, stderr: expect.stringContaining('expired') });
    const voided = await enroll(one, 'gw-5');
    expect((await two.cli(['gateway', 'remove', 'gw-5'])).code).toBe(0);
    expect((await joinWith(voided, dir)).stderr).toContain('unknown join token');
    expect((await one.cli(['gateway', 'enroll', two.id])).stderr).toContain('has joined already');

    const body = { gateway_id: two.id };
    for (const rights of [{ role: 'approver' }, { role: 'admin', agents: ['web-1'] }]) {
      const { token } = await one.issue(rights);
      for (const verb of ['enroll', 'remove'])
        expect((await one.api(`/api/gateways/${verb}`, { body, token })).status).toBe(403);
    }
    const bare = { ...body, public_key: 'a'.repeat(64), proof: 'a'.repeat(128), needs_database_url: true };
    expect((await one.api('/join/1', { body: bare })).status).toBe(401);
  });

  it('a revocation cuts the tunnel at another gateway, also if only the database tells it', async () => {
    const [asked, untold] = [await two.addAgent('web-2'), await two.addAgent('web-3')];
    expect((await listAt(one)).find(({ id }) => id === two.id).hosts).toBe(2);

    expect((await one.cli(['agent', 'revoke', 'web-2'])).stdout).toContain('tunnel was cut');
    await until(() => asked.process.stderr.includes('was revoked'));

    await database.query("update agents set revoked_at = '2027-01-01T00:00:00.000Z' where id = 'web-3'");
    await database.query("update changes set n = n + 1 where topic = 'agents'");
    await until(() => untold.process.stderr.includes('was revoked'));
  });
});

it("hands on a self-made certificate and a balancer's address, but not a gateway's own address", async () => {
  const { gateways } = await startGateways(1, { tls: true });
  const [one] = gateways;
  for (const [id, public_url, inherited] of [
    ['gw-2', one.url, undefined],
    ['gw-3', `https://127.0.0.1:${await freePort()}`, expect.stringMatching(/^https/)],
  ]) {
    await one.gateway.stop();
    one.gateway.configure({ public_url });
    await one.gateway.start();
    const dir = scratch();
    expect((await joinWith(sentTo(one.url, await enroll(one, id)), dir)).code).toBe(0);
    expect([configIn(dir).public_url, configIn(dir).tls]).toEqual([inherited, true]);
    expect(readFileSync(join(dir, 'tls_cert.pem'))).toEqual(readFileSync(one.env.MYRMEX_CA));
  }
});

it('drains and removes the very gateway that is asked, whose key still leads to every log', async () => {
  const { gateways, database } = await startGateways(2);
  const [one, two] = gateways;
  const agent = await one.addAgent('web-1', { allowed_commands: [{ name: '/bin/true' }] });
  expect((await one.call(['/bin/true'])).status).toBe('success');

  expect(await one.cli(['gateway', 'remove', one.id])).toMatchObject({ code: 0, stdout: `Removed ${one.id}.\n` });

  expect((await one.gateway.process.done).code).toBe(2);
  expect(await run(one.gateway.argv())).toMatchObject({ code: 2, stderr: expect.stringContaining('was removed') });
  const named = "select pid from pg_stat_activity where application_name like 'myrmex % ' || $1";
  expect(await database.query(named, [one.id])).toEqual([]);
  expect(await listAt(two)).toMatchObject([
    { id: one.id, state: 'removed', hosts: 0 },
    { id: two.id, state: 'running', leads: true, hosts: 1 },
  ]);
  const [end] = await database.query('select seq::int, hash from log_ends where gateway_id = $1', [one.id]);
  expect(two.gateway.entries('gateway.removed')).toMatchObject([{ last_seq: end.seq, last_hash: end.hash }]);
  expect((await two.call(['/bin/true'])).status).toBe('success');
  expect(await two.cli(['audit', 'verify', '--gateway', '--host-key', one.gateway.keyPath])).toMatchObject({ code: 0 });
  expect(agent.entries('alarm.raised')).toEqual([]);

  expect((await two.cli(['gateway', 'remove', one.id])).code).toBe(0);
  expect(two.gateway.entries('gateway.removed')).toHaveLength(1);
  expect((await two.cli(['gateway', 'remove', two.id, '--force'])).stderr).toContain('the last is never removed');
  expect((await two.cli(['gateway', 'enroll', one.id])).stderr).toContain('choose another id');
});

it('has a log that verifies from its join on, also if the join is repeated, while a watch goes on', async () => {
  const [one] = (await startGateways(1)).gateways;
  const [token, dir] = [await enroll(one, 'gw-2'), scratch()];
  expect((await joinWith(token, dir)).code).toBe(0);
  const watch = start(bin('myrmex', 'audit', 'watch', '--interval', '0.2', '--host-key', join(dir, 'host_key.pub')), {
    env: one.env,
  });
  onTestFinished(() => watch.stop('SIGKILL'));
  await expect.poll(() => watch.stdout).toContain('gateway/gw-2 OK: 1 entries');
  const bundle = join(scratch(), 'period.bundle');
  await one.cli(['audit', 'export', '--bundle', '--since', '1h', '--out', bundle]);
  const verified = await one.cli(['audit', 'verify', '--bundle', bundle, '--gateway-key', one.gateway.keyPath]);
  expect(verified).toMatchObject({ code: 0 });

  for (const name of readdirSync(dir)) if (!name.startsWith('host_key')) rmSync(join(dir, name), { recursive: true });
  expect((await joinWith(token, dir)).code).toBe(0);
  await serve(dir);

  await expect.poll(() => watch.stdout).toMatch(/gateway\/gw-2 OK: (?!1 )/);
  expect((await one.api('/api/status')).body.alarms).toEqual([]);
});

it('misses a log that was deleted with all that names it, in a later period and after its removal', async () => {
  const { gateways, database } = await startGateways(2);
  const [one, two] = gateways;
  const agent = await two.addAgent('web-1');
  await until(() => existsSync(join(agent.dir, 'gateway_heads.jsonl')));
  await two.gateway.stop();
  await until(async () => (await listAt(one))[0].hosts === 1);
  const since = new Date().toISOString();
  await database.query(`delete from log_lines where gateway_id = 'gw-2'; delete from log_ends where gateway_id = 'gw-2';
    delete from gateways where id = 'gw-2'; delete from key_lines where agent_id is null`);

  const bundle = join(scratch(), 'period.bundle');
  await one.cli(['audit', 'export', '--bundle', '--since', since, '--out', bundle]);
  const verified = await one.cli(['audit', 'verify', '--bundle', bundle, '--gateway-key', one.gateway.keyPath]);
  expect.soft(verified).toMatchObject({ code: 1, stdout: expect.stringContaining('gateway/gw-2') });

  expect(await one.cli(['gateway', 'remove', 'gw-2'])).toMatchObject({ code: 0 });
  await until(() =>
    JSON.parse(readFileSync(join(agent.dir, 'gateways.json'), 'utf8')).retired.includes('gateway/gw-2'),
  );
  expect(await one.cli(['audit', 'verify'])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('gateway/gw-2'),
  });
});

it('leaves one of two gateways that remove each other at once', async () => {
  const { gateways, database } = await startGateways(2);
  const remove = (at, { id }) => at.api('/api/gateways/remove', { body: { gateway_id: id, force: true } });

  await Promise.allSettled([remove(gateways[0], gateways[1]), remove(gateways[1], gateways[0])]);

  const states = await database.query('select state from gateways order by state');
  expect(states).toEqual([{ state: 'removed' }, { state: 'running' }]);
  expect(gateways.flatMap(({ gateway }) => gateway.entries('gateway.removed'))).toHaveLength(1);
});

it.for(['peer_gateways', 'cluster_secret', 'peer_sync_seconds', 'peer_insecure_skip_verify'])(
  "points from Hive's %s to what replaces it",
  async (key) => {
    const path = join(scratch(), 'gateway_config.json');
    writeFileSync(path, JSON.stringify({ [key]: 1 }));
    const { code, stderr } = await run(bin('myrmex-gateway', '--config', path));
    expect([code, stderr]).toEqual([2, expect.stringMatching(`${key}.*database_url.*myrmex gateway enroll`)]);
  },
);
