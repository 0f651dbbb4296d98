import { describe, expect, it } from 'vitest';
import { huntable } from '../hunts/hunting.ts';
import { callOverHttp } from '../support/mcp.ts';
import { endOf, newToy } from '../support/toy-service.ts';
import { shareCompany, viaProxy } from './people.ts';

const { fleet, as, make, post, call, approve } = await shareCompany({
  execution_enabled: true,
  same_person: [
    ['Robert', 'rsmith'],
    ['rsmith', 'bobby@example.org'],
  ],
});
const ADMIN = {};

/** Why the one may not approve the other's call, or else that it was approved. */
async function outcome(requester, approver) {
  const held = await call(requester, 'false');
  expect(held.status).toBe('pending_approval');
  const { error, approver: name } = await approve(approver, held);
  if (!error) return `approved by ${name}`;
  expect(error.code).toBe('SELF_APPROVAL');
  return /count as one person, since (.*); ask another approver$/.exec(error.message)[1];
}
const bothWays = async (one, other) => [await outcome(one, other), await outcome(other, one)];

it('refuses self-approval through each pair of kinds of credential, and lets a second person approve', async () => {
  const alices = await Promise.all(Object.entries(as).map(async ([way, of]) => [way, await of('alice')]));
  for (const [asking, requester] of alices) {
    const held = await call(requester, 'false');
    for (const [approving, approver] of alices)
      expect((await approve(approver, held)).error?.code, `${asking} by ${approving}`).toBe('SELF_APPROVAL');
    expect(fleet.gateway.entries('call.started').filter(({ call_id }) => call_id === held.call_id)).toEqual([]);

    await approve(await as[asking === 'config' ? 'token' : asking]('bob'), held);
    expect((await fleet.api(`/api/calls/${held.call_id}?wait=30`, requester)).body.exit_code, asking).toBe(1);
  }
});

describe('a token', () => {
  it("is one person with the gateway's admin who made it, through any number of steps, but not with its others", async () => {
    const [carl, dora] = [await as.token('carl'), await as.token('dora')];
    const far = await make(await make(carl, 'near'), 'far');
    const why = (maker, name) => Array(2).fill(`${maker} made the token of ${name}, or one that led to it`);

    expect(await bothWays(ADMIN, carl)).toEqual(why('admin', 'carl'));
    expect(await bothWays(ADMIN, far)).toEqual(why('admin', 'far'));
    expect(await bothWays(as.proxy('carl'), far)).toEqual(why('carl@example.com', 'far'));
    expect(await bothWays(far, dora)).toEqual(['approved by dora', 'approved by far']);
  });

  it("is one person with the others of its maker, even one who is named as the gateway's admin is", async () => {
    const erin = await as.token('erin');
    for (const [maker, name] of [
      [erin, 'erin'],
      [await make(erin, 'admin'), 'erin'],
      [viaProxy('admin'), 'admin'],
    ])
      expect(await outcome(await make(maker, 'one'), await make(maker, 'two'))).toBe(`${name} made the tokens of both`);
    expect((await fleet.issue({ name: 'Myrmex-Gateway' })).error.code).toBe('BAD_REQUEST');
    expect((await fleet.api('/api/status', viaProxy('myrmex-gateway'))).body.caller.name).toMatch(
      /^myrmex-gateway \w{16}$/,
    );
  });

  it('shows whose it stays', async () => {
    const env = { MYRMEX_TOKEN: (await make(await as.token('fay'), 'step')).token };
    const created = await fleet.cli(['token', 'create', '--name', 'nightly', '--role', 'operator'], { env });

    expect(created.stderr).toContain("It stays fay's");
    expect((await fleet.cli(['token', 'list'])).stdout).toMatch(/nightly +operator +active +issued +fay /);
    expect(fleet.gateway.entries('token.created').at(-1)).toMatchObject({ caller: 'step', owner: 'fay' });
    await call(await make(as.proxy('fay'), 'the chief'), 'false');
    expect((await fleet.cli(['approval', 'list'])).stdout).toMatch(
      /Requester: +the chief\n +Token of: +fay@example.com\n/,
    );
  });
});

describe('names', () => {
  it('meet by an alias or by the config, and not by a common start', async () => {
    const [certificate, token] = [await as.cert('G. Hall', { email: 'gh@example.com' }), await as.token('robert')];

    expect(await outcome(certificate, as.proxy('GH'))).toBe('both go by "gh@example.com"');
    expect(await outcome(viaProxy('bobby@example.org'), token)).toContain('same_person');
    expect(await outcome(viaProxy('gh@example.org'), certificate)).toMatch(/^approved/);
    expect(await outcome(viaProxy('rob'), token)).toMatch(/^approved/);
  });

  it('stay with someone who is renamed at the provider', async () => {
    const [before, after] = [await as.oidc('ida'), await as.oidc('zed', { sub: 'ida' })];
    const made = await make(before, 'pipeline');

    expect(await outcome(before, after)).toContain('both go by');
    expect(await bothWays(await as.token('ida'), after)).toEqual(['both go by "ida@example.com"', 'both go by "ida"']);
    expect(await outcome(made, after)).toContain('made the token of pipeline');
    expect(await outcome(made, await as.cert('zed'))).toContain('made the token of pipeline');
  });
});

describe('a plan', () => {
  const terms = { agent: 'web-1', ttl_seconds: 600 };
  const start = (who, scenario) => post(who, 'campaigns', { scenarios: [scenario], agent: 'web-1' });
  const grant = (who, scenario, to) => post(who, 'approvals/grant', { scenarios: [scenario], to, ...terms });

  it('is approved as a run or a hunt only by a second person', async () => {
    const [jo, toy] = [await as.made('jo'), newToy(fleet)];
    const hunt = { mode: 'hunt', scenario: huntable(toy), agent: 'web-1' };
    for (const asked of [await start(jo, toy.killed()), await post(jo, 'campaigns', hunt)])
      expect((await approve(as.proxy('jo'), asked)).error.code).toBe('SELF_APPROVAL');
    expect(toy.history()).toEqual([]);
  });

  it("is not granted to a name that has one of the approver's credentials, until that is revoked", async () => {
    const [kim, scenario] = [as.proxy('kim'), newToy(fleet).killed()];
    await make(kim, 'deploy');
    for (const to of ['KIM', 'Deploy']) expect((await grant(kim, scenario, to)).error.code).toBe('SELF_APPROVAL');

    await post(kim, 'tokens/revoke', { token: 'deploy' });
    expect((await grant(kim, scenario, 'deploy')).state).toBe('approved');
  });

  it('does not count as granted for a token that the approver makes later under the name', async () => {
    const [lee, scenario] = [as.proxy('lee'), newToy(fleet).frozen()];
    const { id } = await grant(lee, scenario, 'ci');
    const own = await start(await make(lee, 'ci'), scenario);

    expect(own.state).toBe('pending_approval');
    expect((await fleet.api(`/api/approvals/${own.approval_id}`)).body.note).toContain(
      `${id} does not count: lee@example.com and ci count as one person`,
    );
    const other = await start(await as.token('ci'), scenario);
    expect((await endOf(fleet, { status: 200, body: other })).report.approver).toBe('lee@example.com');
  });

  it('counts as granted only while the config lets its approver give it', async () => {
    const [pia, nightly, scenario] = [await as.cert('pia'), await as.token('soaker'), newToy(fleet).frozen()];
    await grant(pia, scenario, 'soaker');
    async function startWhilePiaIs(rights) {
      await fleet.gateway.reload({ mtls_cn_roles: { pia: rights } });
      return start(nightly, scenario);
    }

    for (const less of [{ role: 'operator' }, { agents: ['db-1'] }, { tools: ['file_read'] }, { max_tier: 'read' }])
      expect((await startWhilePiaIs({ role: 'approver', ...less })).state, JSON.stringify(less)).toBe(
        'pending_approval',
      );
    const covered = await startWhilePiaIs({ role: 'approve-only', agents: ['web-1'] });
    expect((await endOf(fleet, { status: 200, body: covered })).report.approver).toBe('pia');
  });

  it('is not granted to a task that the approver added with a token of theirs', async () => {
    const run = { scenarios: [newToy(fleet).frozen()], agent: 'web-1' };
    const task = { name: 'soak', run, interval_seconds: 3600, duration_seconds: 7200 };
    const { id } = await post(await as.made('max'), 'schedules', task);
    const grantBy = (name) => post(as.proxy(name), `schedules/${id}/grant`, { ttl_seconds: 600 });

    expect((await grantBy('max')).error.code).toBe('SELF_APPROVAL');
    expect((await grantBy('bob')).state).toBe('approved');
  });

  it('stands for an execution over MCP only where a second person let it', async () => {
    await fleet.gateway.reload({ require_approval_tiers: [] });
    const given = { mode: 'hunt', scenario: JSON.stringify(huntable(newToy(fleet))), agent: 'web-1', execute: true };
    const execute = async ({ token }) => (await callOverHttp(fleet, token, 'reliability_start', given)).result;
    const [chat, ned] = [await make(as.proxy('ola'), 'chat'), as.proxy('ned')];
    const asked = await execute(chat);
    expect(asked.status, JSON.stringify(asked)).toBe('pending_approval');

    expect((await approve(as.proxy('ola'), asked, { stand_seconds: 600 })).error.code).toBe('SELF_APPROVAL');
    await approve(ned, asked, { stand_seconds: 600 });
    expect((await execute(await make(ned, 'chat'))).status).toBe('pending_approval');
    expect((await execute(chat)).status).toBe('success');
  });
});
