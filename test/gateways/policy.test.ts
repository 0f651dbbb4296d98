import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, it } from 'vitest';
import { TokenKey } from '../../apps/gateway/src/access/token-key.ts';
import { policyFrom } from '../../apps/gateway/src/config/policy-entries.ts';
import { PolicyStore } from '../../apps/gateway/src/features/policy/store.ts';
import { IN_MEMORY, openDatabase } from '../../apps/gateway/src/store/database.ts';
import { startGateways } from '../support/gateways.ts';
import { needsPostgres } from '../support/postgres.ts';
import { must, ROOT, run, until } from '../support/processes.ts';
import { newToy, toyEntries } from '../support/toy-service.ts';

beforeEach(needsPostgres);

const [OLD, NEW] = ['the-secret-of-the-old-token', 'the-secret-of-the-new-token'];

const statusAt = async ({ api }, token) => (await api('/api/status', { token })).status;
const shownAt = async ({ gateway }) => JSON.parse(await must(gateway.argv('policy', 'show')));
async function restart({ gateway }, changes = {}) {
  await gateway.stop();
  gateway.configure(changes);
  await gateway.start();
}

it("one gateway's file binds the others, with its secrets and files, and outlives it", async () => {
  const { gateways, database, leader } = await startGateways(2);
  const [first, second] = gateways;
  await second.addAgent('web-1', { allowed_commands: toyEntries });
  const toy = newToy(second);
  writeFileSync(join(first.gateway.dir, 'secret'), NEW);
  writeFileSync(join(first.gateway.dir, 'probe.json'), JSON.stringify(toy.probe()));

  await first.gateway.reload({
    tokens: { 'file:secret': 'operator' },
    require_approval_tiers: ['chaos'],
    hf_token: 'file:secret',
    trial_settle_seconds: 0.5,
    scheduled_tasks: [{ name: 'probe', interval_seconds: 1, scenario: 'probe.json', agent_id: 'web-1' }],
  });

  expect(await second.call(toy.step('kill').argv, { token: NEW })).toMatchObject({ status: 'pending_approval' });
  for (const { gateway } of gateways)
    expect(gateway.entries('policy.reloaded')).toMatchObject([{ revision: 2, gateway_id: first.id }]);
  const shown = await shownAt(second);
  expect(shown).toMatchObject({
    require_approval_tiers: ['chaos'],
    hf_token: '<hidden>',
    scoped_tokens: [{ role: 'operator' }],
  });
  const stored = await database.query('select * from shared_config');
  const decoded = stored.flatMap(({ sealed }) =>
    sealed.split('.').map((part) => Buffer.from(part, 'base64url').toString()),
  );
  expect(JSON.stringify([shown, stored, decoded, second.gateway.entries()])).not.toContain(NEW);

  expect(await run(second.gateway.argv('policy', 'apply'))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('this file has only setup keys'),
  });

  await first.gateway.stop();
  rmSync(join(first.gateway.dir, 'probe.json'));
  await until(async () => (await leader()).id === second.id);
  const before = toy.history().length;
  await until(() => toy.history().length > before);
});

it('a stale file brings nothing back, until it is put in force whole', async () => {
  const { gateways } = await startGateways(2, {
    gateway: { tokens: { [OLD]: 'operator' }, rate_limit_per_minute: 90 },
  });
  const [first, second] = gateways;
  expect(second.gateway.process.stderr).not.toContain('differs');
  await first.gateway.reload({ tokens: {}, rate_limit_per_minute: 10 });
  expect(await statusAt(second, OLD)).toBe(401);

  await restart(second, { tokens: { [OLD]: 'operator', [NEW]: 'operator' } });

  expect(second.gateway.process.stderr).toMatch(/differs from the policy in force.*rate_limit_per_minute, token cfg_/);
  for (const at of gateways)
    expect({ old: await statusAt(at, OLD), new: await statusAt(at, NEW) }).toEqual({ old: 401, new: 200 });
  expect((await shownAt(first)).rate_limit_per_minute).toBe(10);

  expect(await must(second.gateway.argv('policy', 'apply'))).toMatch(
    /revision 4.\n {2}set rate_limit_per_minute\n {2}set token/,
  );
  expect(await statusAt(first, OLD)).toBe(200);
  await restart(first);
  expect((await shownAt(first)).rate_limit_per_minute).toBe(90);
});

it('publishes no edit that would leave a policy which does not load', async () => {
  const { gateways } = await startGateways(2, { gateway: { llm_provider: 'vllm', ollama_model: 'one' } });
  const [first, second] = gateways;
  await first.gateway.reload({ llm_provider: undefined, ollama_model: undefined });

  const said = await second.gateway.reload({ ollama_model: 'two' });

  expect(said).toMatch(/kept the last good policy.*ollama_model: say which server has it/);
  expect(await shownAt(first)).toEqual({ scoped_tokens: [] });
});

it('a gateway that cannot load the policy in force only ends faults', async () => {
  const { gateways, database } = await startGateways(1);
  const [only] = gateways;
  await only.addAgent('web-1', { allowed_commands: toyEntries });
  const toy = newToy(only);
  await only.call(toy.step('freeze').argv);

  await database.query("update shared_config set sealed = 'damaged' where name = '*'");
  await database.query("update changes set n = n + 1 where topic = 'policy'");

  const refusal = { error: { message: expect.stringContaining('cannot load the policy in force') } };
  expect(await only.call(toy.step('status').argv)).toMatchObject({ status: 'denied', ...refusal });
  for (const path of ['/api/tokens', '/readyz'])
    expect(await only.api(path)).toMatchObject({ status: 503, body: refusal });
  expect((await only.api('/api/halt', { body: {} })).body.ended).toMatchObject([{ ok: true }]);
  expect(only.gateway.entries('policy.rejected')).toHaveLength(1);

  await must(only.gateway.argv('policy', 'apply'));
  expect(await only.call(toy.step('status').argv)).toMatchObject({ status: 'success' });
});

it('a leader that cannot load the policy gives its work and its hosts to a gateway that can', async () => {
  const { gateways, database, leader } = await startGateways(2, { gateway: { gateway_timeout_seconds: 300 } });
  const [first, second] = gateways;
  await first.addAgent('web-1', { allowed_commands: toyEntries });
  const status = () => second.call(newToy(first).step('status').argv);

  // The second reads the policy before the damage, and the first after it.
  first.gateway.process.signal('SIGSTOP');
  await database.query("update changes set n = n + 1 where topic = 'policy'");
  expect(await statusAt(second)).toBe(200);
  await database.query("update shared_config set sealed = 'damaged' where name = '*'");
  first.gateway.process.signal('SIGCONT');

  await expect.poll(async () => (await leader()).id).toBe(second.id);
  await until(() => second.gateway.process.stderr.includes('this gateway leads'));
  await expect.poll(status).toMatchObject({ status: 'success' });
});

it('a kept config still opens', async () => {
  const kept = join(ROOT, 'test/fixtures/shared-config-v1');
  const db = await openDatabase(IN_MEMORY);
  await db
    .insertInto('shared_config')
    .values(JSON.parse(readFileSync(join(kept, 'rows.json'), 'utf8')))
    .execute();
  const store = new PolicyStore(db, new TokenKey(join(kept, 'token_key')));

  const { entries, by, revision } = await store.inForce();
  const policy = policyFrom(entries, {});

  expect(policy).toMatchObject({ approvalTiers: ['chaos'], staticTokens: [{ secret: NEW, role: 'operator' }] });
  expect([...policy.schedules.tasks.values()]).toMatchObject([{ name: 'probe', work: { kind: 'scenario' } }]);
  expect(await store.publishedBy(by)).toMatchObject({ revision });
  await db.destroy();
});
