import { afterAll, describe, expect, it } from 'vitest';
import { command, done, startAskModel } from '../ask/scripted.ts';
import { must, until } from '../support/processes.ts';
import { endOf, newToy } from '../support/toy-service.ts';
import { shareCompany, viaProxy } from './people.ts';

const model = await startAskModel(
  (_prompt, messages) => (messages.length > 2 ? done('ok') : command(['false'])),
  afterAll,
);
const { fleet, as, make, post, call, approve } = await shareCompany({
  ...model.config,
  same_person: [['pat', 'p.jones']],
});

const block = (name, who = {}) => post(who, 'callers/block', { name });
const unblock = (name, who = {}) => post(who, 'callers/unblock', { name });
const mayCome = async (who) => (await fleet.api('/api/status', who)).body.error?.code ?? 'in';
const allOf = (everyone) => Promise.all(everyone.map(mayCome));
const OUT = 'TOKEN_REVOKED';

it('shuts out every credential of a person, says what it hit, and lets them in again', async () => {
  const alices = await Promise.all(Object.values(as).map((of) => of('alice')));
  expect(await allOf(alices)).toEqual(alices.map(() => 'in'));

  const { code, stdout } = await fleet.cli(['caller', 'block', 'Alice@example.com', '--reason', 'a stolen laptop']);

  expect(code).toBe(0);
  expect(stdout).toMatch(/^Blocked: alice@example.com \(also alice\), by admin at \S+ \(a stolen laptop\)\n/);
  expect(
    [...stdout.matchAll(/^(\S+) +(\S+) +admin +blocked/gm)].map(([, name, way]) => `${way} ${name}`).sort(),
  ).toEqual([
    ...['cert alice', 'config alice', 'oidc alice@example.com', 'proxy alice@example.com'],
    ...['token alice', 'token helper-of-alice'],
  ]);
  for (const alice of alices) {
    expect((await call(alice, 'true')).error).toMatchObject({
      code: OUT,
      message: expect.not.stringContaining('laptop'),
    });
    expect((await unblock('alice@example.com', alice)).error.code).toBe(OUT);
  }
  expect(fleet.agent.entries('call.started')).toEqual([]);
  expect(await mayCome(as.proxy('alicia'))).toBe('in');
  expect((await fleet.issue({ name: 'alice' })).error.message).toContain('is blocked');
  const listed = (await fleet.cli(['caller', 'list'])).stdout;
  expect(listed).toMatch(/helper-of-alice +token +admin +blocked +alice@example.com +unscoped\n/);
  expect(listed).toMatch(/alicia@example.com +proxy +admin +active .*\nBlocked: alice@example.com/);

  expect((await unblock('alice')).error.message).toContain('the block of "alice@example.com" covers it');
  expect((await fleet.cli(['caller', 'unblock', 'alice@example.com'])).stdout).toMatch(/alice +cert +admin +active/);
  expect(await allOf(alices)).toEqual(alices.map(() => 'in'));
  expect(fleet.gateway.entries().filter(({ event }) => event.endsWith('blocked'))).toMatchObject([
    { event: 'caller.blocked', caller: 'admin', person: 'alice@example.com', reason: 'a stolen laptop' },
    { event: 'caller.unblocked', caller: 'admin', person: 'alice@example.com' },
  ]);
});

it('holds for a new name at the provider, a declared name, and someone who has not come in yet', async () => {
  expect(await mayCome(await as.oidc('ida'))).toBe('in');
  for (const name of ['ida', 'pat']) await block(name);
  expect((await fleet.cli(['caller', 'block', 'newcomer'])).stdout).toContain('Check its spelling');

  expect(await allOf([await as.oidc('zed', { sub: 'ida' }), await as.cert('P.Jones')])).toEqual([OUT, OUT]);
  expect(await mayCome(await as.oidc('newcomer'))).toBe(OUT);
  expect(await mayCome(await as.oidc('oldtimer', { sub: 'newcomer' }))).toBe(OUT);
});

it("refuses a block of oneself, of an id and of no name, and an admin's with a scope", async () => {
  const [own, issued] = [await as.made('quinn'), await fleet.issue({ name: 'narrow', role: 'admin', tags: ['a'] })];
  for (const [name, who] of [
    ['QUINN', as.proxy('quinn')],
    ['quinn', own],
    ['admin', {}],
  ])
    expect((await block(name, who)).error.message).toContain('nobody blocks themselves');
  for (const name of [issued.token_id, ' ', 'a\nb']) expect((await block(name)).error.code).toBe('BAD_REQUEST');
  expect((await block('quinn', { token: issued.token })).error.code).toBe('OUT_OF_SCOPE');
  expect(await mayCome(own)).toBe('in');
});

it("is not kept off by an alias that is the admin's name", async () => {
  const [chief, mal] = [as.proxy('chief'), await as.oidc('mal', { preferred_username: 'chief' })];
  const made = await make(mal, 'spare');

  expect((await block('mal@example.com', chief)).block).toMatchObject({ name: 'mal@example.com', aliases: [] });

  const renamed = await as.oidc('other', { sub: 'mal' });
  expect(await allOf([mal, made, renamed, chief])).toEqual([OUT, OUT, OUT, 'in']);
});

describe("a blocked person's work", () => {
  const plan = (scenario) => ({ scenarios: [scenario], agent: 'web-1' });

  it('stops: the run and its fault, the held call, the ask and the task', async () => {
    const [rae, bob, toy] = [await as.oidc('rae'), as.proxy('bob'), newToy(fleet)];
    const task = { name: 'hers', run: plan(newToy(fleet).probe()), interval_seconds: 3600, duration_seconds: 7200 };
    await post(rae, 'schedules', task);
    const lastRun = (n) =>
      until(async () => {
        const { last_run } = (await fleet.api('/api/schedules/hers')).body;
        return last_run?.n === n && last_run;
      });
    await lastRun(1);
    const run = await fleet.api('/api/campaigns', { ...rae, body: plan(toy.killed({ during: { for: '4m' } })) });
    await approve(bob, run.body);
    await until(() => toy.has('down'));
    const held = await call(rae, 'false');
    const ask = await post(rae, 'asks', { prompt: 'Break it.', agents: ['web-1'] });
    await until(() => fleet.gateway.entries('approval.requested').some(({ ask_id }) => ask_id === ask.id));

    const { revoked_approvals } = await block('rae');

    expect(revoked_approvals).toHaveLength(3);
    expect((await endOf(fleet, run)).campaign.trials).toMatchObject({ invalid: 1 });
    expect(toy.has('down')).toBe(false);
    expect((await approve(bob, held)).error.message).toContain('already revoked');
    expect((await fleet.api(`/api/asks/${ask.id}?wait=30`)).body.ended_at).toEqual(expect.any(String));
    await post({}, 'schedules/hers/run', {});
    expect(await lastRun(2)).toMatchObject({ outcome: 'refused', reason: expect.stringContaining('rae is blocked') });
    expect(fleet.agent.entries('call.started').filter(({ argv }) => argv?.[0] === 'false')).toEqual([]);
  });

  it('includes what they approved, which lifting the block does not bring back', async () => {
    const [ci, scenario] = [await as.token('ci'), newToy(fleet).frozen()];
    const { id } = await post(await as.made('sam'), 'approvals/grant', {
      ...plan(scenario),
      to: 'ci',
      ttl_seconds: 600,
    });

    expect((await block('sam')).revoked_approvals).toEqual([id]);
    await unblock('sam');

    expect((await post(ci, 'campaigns', plan(scenario))).state).toBe('pending_approval');
  });
});

describe('myrmex token revoke', () => {
  const revoke = (name) => fleet.cli(['token', 'revoke', name]);

  it('fails while the person is known to have another way in', async () => {
    const token = await as.token('tess');
    await allOf([as.proxy('tess'), as.proxy('uma')]);

    expect(await revoke('tess')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('tess@example.com (proxy)'),
    });
    expect(await mayCome(token)).toBe(OUT);
    expect((await revoke('uma')).stderr).toMatch(/has no token.*myrmex caller block/);
  });

  it('points at the tokens that they made', async () => {
    await make(await make(await as.token('vic'), 'first'), 'second');

    const { code, stderr } = await revoke('vic');

    expect(code).toBe(0);
    expect(stderr).toMatch(/still work:\n.*\ntok_\w+ +first .*\ntok_\w+ +second .*\n.*myrmex caller block/);
  });
});

it('outlasts a restart, and "admin-token" leads back in', async () => {
  // No alias that somebody chose takes the gateway's own token with it.
  await mayCome(await as.oidc('yan', { preferred_username: 'admin' }));
  await block('yan@example.com');
  expect(await allOf([{}, viaProxy('admin')])).toEqual(['in', OUT]);
  const { remaining } = await block('admin', as.proxy('wes'));
  expect(remaining.map(({ name }) => name)).toEqual(['alice', 'narrow', 'ci', 'first', 'second']);
  await fleet.gateway.stop();
  const token = await must(fleet.gateway.argv('admin-token'));
  await fleet.gateway.start();

  expect(await allOf([{}, await as.oidc('ida'), { token }])).toEqual([OUT, OUT, 'in']);
});
