// What the gateway stores about people: its kept form, its retention, a restore, and PostgreSQL.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, it, onTestFinished } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { startPostgres } from '../support/postgres.ts';
import { bin, must, ROOT, until } from '../support/processes.ts';
import { newToy, toyEntries } from '../support/toy-service.ts';
import { PROXY, viaProxy } from './people.ts';

const KEPT = JSON.parse(readFileSync(join(ROOT, 'test/fixtures/people-v1/rows.json'), 'utf8'));
const mayCome = async (at, name) => (await at.api('/api/status', viaProxy(name))).body.error?.code ?? 'in';
const block = (at, name) => at.api('/api/callers/block', { body: { name } });
const listOf = async (at) => (await at.api('/api/callers')).body;

async function whileStopped({ gateway }, change) {
  await gateway.stop();
  const db = new Database(join(gateway.dir, 'gateway.db'));
  change(db);
  db.close();
  await gateway.start();
}

it('opens the kept rows', async () => {
  const fleet = await startFleet({ agent: false, sqlite: true, gateway: PROXY });
  await whileStopped(fleet, (db) => {
    for (const [table, rows] of Object.entries(KEPT))
      for (const row of rows) {
        const values = Object.values({ ...row, ...(row.expires_at && { expires_at: '2999-01-01T00:00:00.000Z' }) });
        db.prepare(`insert into ${table} (${Object.keys(row)}) values (${values.map(() => '?')})`).run(values);
      }
  });

  expect(await listOf(fleet)).toMatchObject({
    callers: expect.arrayContaining([
      expect.objectContaining({ name: 'deploy', way: 'token', owner: 'alice@example.com', state: 'blocked' }),
      expect.objectContaining({ token_id: KEPT.identities[0].id, name: 'alice@example.com', state: 'blocked' }),
    ]),
    blocks: [{ name: 'alice', aliases: ['alice@example.com'], blocked_by: 'admin', reason: 'left' }],
  });
  expect(await mayCome(fleet, 'alice@example.com')).toBe('TOKEN_REVOKED');
});

it('takes a token of an earlier release by its name alone', async () => {
  const allowed_commands = [{ name: 'true', tier: 'chaos' }];
  const gateway = { require_approval_tiers: ['chaos'] };
  const fleet = await startFleet({ allowed_commands, gateway, sqlite: true, issuer: false });
  const { token } = await fleet.issue({ name: 'alice' });
  const held = await fleet.call(['true'], { token });
  const approve = async () =>
    (await fleet.api('/api/approvals', { body: { id: held.approval_id, decision: 'approve' } })).body;
  expect((await approve()).error.code).toBe('SELF_APPROVAL');

  await whileStopped(fleet, (db) => db.exec('update tokens set person_json = null'));

  expect((await approve()).approver).toBe('admin');
  expect((await fleet.issue({ name: 'bob' })).owner).toBeUndefined();
});

it('forgets callers of long ago, but not the approver of an open grant', async () => {
  const fleet = await startFleet({ allowed_commands: toyEntries, sqlite: true, gateway: PROXY });
  const body = { scenarios: [newToy(fleet).frozen()], agent: 'web-1', to: 'ci', ttl_seconds: 600 };
  await fleet.api('/api/approvals/grant', { ...viaProxy('approver'), body });
  for (const name of ['gone', 'idle']) await mayCome(fleet, name);

  await whileStopped(fleet, (db) => {
    const age = db.prepare('update identities set expires_at = ? where identity_json like ?');
    age.run('2001-01-01T00:00:00.000Z', '%');
    age.run(new Date(Date.now() - 86_400_000).toISOString(), '%idle%');
  });

  await expect
    .poll(async () => (await listOf(fleet)).callers.map(({ name }) => name))
    .toEqual(['admin', 'approver', 'idle']);
});

it('keeps the grant of an approver who has long been away, until the config takes their role', async () => {
  const gateway = { ...PROXY, require_approval_tiers: ['chaos'] };
  const fleet = await startFleet({ allowed_commands: toyEntries, sqlite: true, gateway });
  const [plan, { token }] = [
    { scenarios: [newToy(fleet).frozen()], agent: 'web-1' },
    await fleet.issue({ name: 'ci' }),
  ];
  await fleet.api('/api/approvals/grant', { ...viaProxy('approver'), body: { ...plan, to: 'ci', ttl_seconds: 600 } });
  await whileStopped(fleet, (db) => db.exec("update identities set expires_at = '2001-01-01T00:00:00.000Z'"));
  await until(async () => (await fleet.api('/api/status')).body.agents.online === 1);
  async function startWhileTheyAre(trusted_proxy_role) {
    await fleet.gateway.reload({ trusted_proxy_role });
    return (await fleet.api('/api/campaigns', { token, body: plan })).body.state;
  }

  expect(await startWhileTheyAre('read-only')).toBe('pending_approval');
  expect(await startWhileTheyAre('approver')).toMatch(/^(queued|running)$/);
});

it('lets nobody in from outside after a restore, and keeps the blocks of the backup', async () => {
  const fleet = await startFleet({ agent: false, gateway: PROXY });
  const [backup, dir] = [join(fleet.dir, 'backup'), join(fleet.dir, 'restored')];
  await block(fleet, 'earlier');
  await mayCome(fleet, 'later');
  await must(fleet.gateway.argv('backup', '--out', backup));
  await block(fleet, 'later');
  await fleet.gateway.stop();

  const said = await must(bin('myrmex-gateway', 'restore', backup, '--dir', dir));
  fleet.gateway.configPath = join(dir, 'gateway_config.json');
  await fleet.gateway.start();

  expect(said).toMatch(/Left out of the config: trusted_proxy_secret,[\s\S]*block again/);
  expect(await mayCome(fleet, 'later')).toBe('TOKEN_INVALID');
  const token = readFileSync(join(dir, 'admin.token'), 'utf8').trim();
  expect((await fleet.api('/api/callers', { token })).body.callers.at(-1)).toMatchObject({
    name: 'later',
    state: 'unmapped',
  });
  await fleet.gateway.reload(PROXY);
  expect(await mayCome(fleet, 'earlier')).toBe('TOKEN_REVOKED');
});

it('moves to PostgreSQL, where a block binds every gateway at once', async () => {
  const first = await startFleet({ agent: false, sqlite: true, gateway: PROXY });
  await first.api('/api/tokens', { ...viaProxy('alice'), body: { name: 'deploy', role: 'operator' } });
  await block(first, 'alice');
  const before = await listOf(first);
  const { url } = await (await startPostgres(onTestFinished)).createDatabase();
  await first.gateway.stop();
  await must(first.gateway.argv('move', '--database-url', url));
  await first.gateway.start();
  const invitation = (await first.cli(['gateway', 'enroll', 'gw-2'])).stdout.trim();
  const second = await startFleet({
    ...{ agent: false, adminToken: first.adminToken },
    makeGateway: (dir, address) =>
      must(bin('myrmex-gateway', 'join', invitation, '--dir', dir, '--http-addr', address)),
  });
  await until(() => first.gateway.process.stderr.includes('linked to gateway gw-2'));

  expect(before.callers.map(({ state }) => state)).toEqual(['active', 'blocked', 'blocked']);
  expect(await listOf(second)).toEqual(before);
  for (const [at, other] of [
    [first, second],
    [second, first],
  ]) {
    expect(await mayCome(other, 'bob')).toBe('in');
    await block(at, 'bob');
    expect(await mayCome(other, 'bob')).toBe('TOKEN_REVOKED');
    await other.api('/api/callers/unblock', { body: { name: 'bob' } });
    expect(await mayCome(at, 'bob')).toBe('in');
  }
  expect(first.gateway.process.stderr + second.gateway.process.stderr).not.toMatch(/"level":50/);
});
