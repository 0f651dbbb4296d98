import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { script, shareFleet } from '../support/fleet.ts';
import { ON_POSTGRES } from '../support/long.ts';
import { until } from '../support/processes.ts';
import { inStore } from '../support/store.ts';

const entries = (dir, tier = 'chaos') => [
  {
    name: script(dir, 'mark', `echo "$2" >> ${dir}/marks; [ "$2" != slow ] || sleep 2; echo "did $2"`),
    forms: [
      { args: ['change', { regex: '.+' }] },
      { args: ['break', { regex: '.+' }], tier },
      { args: ['wipe', { regex: '.+' }], tier: 'admin' },
    ],
  },
];

const people = {};
const fleet = shareFleet(
  { allowed_commands: entries, gateway: { require_approval_tiers: ['chaos'] } },
  async ({ issue }) => {
    for (const name of ['alice', 'bob', 'carol']) people[name] = (await issue({ name, role: 'approver' })).token;
  },
);

const ask = (word, { verb = 'break', token = people.alice, ...more } = {}) =>
  fleet.call([join(fleet.dir, 'mark'), verb, word], { token, ...more });
const decide = ({ approval_id: id }, token = people.bob, decision = 'approve', reason = undefined) =>
  fleet.api('/api/approvals', { token, body: { id, decision, reason } });
const resultOf = async ({ call_id }, token = people.alice) =>
  (await fleet.api(`/api/calls/${call_id}?wait=30`, { token })).body;
const eventsOf = ({ approval_id }) =>
  fleet.gateway
    .entries()
    .filter((entry) => entry.approval_id === approval_id)
    .map(({ event }) => event);
const timesRun = (word) => {
  const path = join(fleet.dir, 'marks');
  return existsSync(path)
    ? readFileSync(path, 'utf8')
        .split('\n')
        .filter((line) => line === word).length
    : 0;
};
const online = () => until(async () => (await fleet.stateOf('web-1')) === 'online');

async function reloadAllowlist(allowed_commands) {
  const before = fleet.gateway.entries('agent.reloaded').length;
  await fleet.agent.reload({ allowed_commands });
  await until(() => fleet.gateway.entries('agent.reloaded').length > before);
}

describe('a call of a gated tier', () => {
  it('waits, shows the approver host and argv, and gives the result to the requester alone', async () => {
    const held = await ask('a b');
    expect({ status: held.status, timesRun: timesRun('a b') }).toEqual({ status: 'pending_approval', timesRun: 0 });
    const { approvals } = (await fleet.api('/api/approvals', { token: people.bob })).body;
    const argv = [join(fleet.dir, 'mark'), 'break', 'a b'];
    expect(approvals).toMatchObject([
      { id: held.approval_id, requester: 'alice', calls: [{ agent_id: 'web-1', argv, tier: 'chaos' }] },
    ]);
    expect(Date.parse(approvals[0].expires_at) - Date.parse(approvals[0].created_at)).toBe(15 * 60_000);

    expect((await decide(held)).text).not.toContain('did a b');

    expect(await resultOf(held)).toMatchObject({
      status: 'success',
      stdout: 'did a b\n',
      approval_id: held.approval_id,
    });
    expect((await resultOf(held, people.bob)).error.code).toBe('NOT_FOUND');
    expect(fleet.agent.entries('call.started').at(-1)).toMatchObject({ caller: 'alice', approver: 'bob', argv });
    expect(eventsOf(held)).toEqual(['approval.requested', 'approval.granted', 'call.started', 'call.finished']);
  });

  it('is any call of that tier or above, an admin’s too, but not a dry run or one that the host would refuse', async () => {
    const statuses = [
      await ask('x', { verb: 'change' }),
      await ask('x', { verb: 'wipe', token: fleet.adminToken }),
      await ask('x', { dry_run: true }),
      await ask('x', { verb: 'unlisted' }),
    ].map(({ status }) => status);
    expect(statuses).toEqual(['success', 'pending_approval', 'success', 'denied']);
    expect(timesRun('x')).toBe(1);
  });

  it('is asked for once and run once under one idempotency key', async () => {
    const [held, twin] = await Promise.all([
      ask('keyed', { idempotency_key: 'k' }),
      ask('keyed', { idempotency_key: 'k' }),
    ]);
    expect(twin).toEqual(held);
    expect((await ask('other', { idempotency_key: 'k' })).error.code).toBe('IDEMPOTENCY_KEY_REUSED');
    await decide(held);
    const result = await resultOf(held);

    expect(await ask('keyed', { idempotency_key: 'k' })).toEqual(result);
    expect({ status: result.status, timesRun: timesRun('keyed') }).toEqual({ status: 'success', timesRun: 1 });
  });
});

describe('the approver', () => {
  it.each([
    ['the requester with another token', { name: 'alice', role: 'admin' }, 'SELF_APPROVAL'],
    ['the requester in capitals', { name: 'ALICE', role: 'approver' }, 'SELF_APPROVAL'],
    ['an operator', { name: 'dave' }, 'ROLE_FORBIDS'],
    ['scoped to another host', { name: 'dave', role: 'approver', agents: ['db-1'] }, 'OUT_OF_SCOPE'],
    ['scoped to another tool', { name: 'dave', role: 'approver', tools: ['get_metrics'] }, 'OUT_OF_SCOPE'],
    ['held to a lower tier', { name: 'dave', role: 'approver', max_tier: 'write' }, 'TIER_TOO_HIGH'],
  ])('may not be %s', async (_who, rights, code) => {
    const held = await ask('unapproved');
    const { token, token_id } = await fleet.issue(rights);

    expect(await decide(held, token)).toMatchObject({ status: 403, body: { error: { code } } });
    expect((await decide(held, people.alice)).body.error.code).toBe('SELF_APPROVAL');

    expect(fleet.gateway.entries('request.denied').at(-2)).toMatchObject({ token_id, error: { code } });
    expect(eventsOf(held)).toEqual(['approval.requested']);
    expect(timesRun('unapproved')).toBe(0);
  });

  it('wins alone where several race', async () => {
    for (let round = 0; round < 5; round++) {
      const held = await ask(`race-${round}`);
      const answers = await Promise.all(
        [people.bob, people.carol, people.bob, people.carol].map((token) => decide(held, token)),
      );

      expect(answers.map(({ status }) => status).sort()).toEqual([200, 409, 409, 409]);
      expect((await resultOf(held)).status).toBe('success');
      expect(timesRun(`race-${round}`)).toBe(1);
      expect(eventsOf(held).filter((event) => event === 'approval.granted')).toHaveLength(1);
    }
  });
});

describe('a request that ends unapproved', () => {
  it.each([
    ['reject', 'bob', 'APPROVAL_REJECTED', 'approval.rejected'],
    ['revoke', 'alice', 'APPROVAL_REVOKED', 'approval.revoked'],
  ])('by %s tells the requester why, and can no longer be approved', async (decision, who, code, event) => {
    const held = await ask('ended');
    const waiting = resultOf(held);
    await decide(held, people[who], decision, 'not on a Friday');

    expect(await waiting).toMatchObject({
      status: 'denied',
      error: { code, message: expect.stringContaining(`${who}: not on a Friday`) },
    });
    expect((await decide(held, people.carol)).status).toBe(409);
    expect(eventsOf(held)).toEqual(['approval.requested', event]);
    expect(timesRun('ended')).toBe(0);
  });

  it('leaves its idempotency key free for a new request', async () => {
    const held = await ask('again', { idempotency_key: 'freed' });
    await decide(held, people.alice, 'revoke');
    const next = await ask('again', { idempotency_key: 'freed' });
    expect({ status: next.status, sameApproval: next.approval_id === held.approval_id }).toEqual({
      status: 'pending_approval',
      sameApproval: false,
    });
  });

  it('by lapsing is logged, with nobody asking', async () => {
    await fleet.gateway.reload({ approval_ttl_seconds: 1 });
    const held = await ask('lapsed');
    await fleet.gateway.reload({ approval_ttl_seconds: undefined });

    await expect.poll(() => eventsOf(held)).toEqual(['approval.requested', 'approval.expired']);
    expect((await decide(held)).body.error.message).toContain('already expired');
    expect((await resultOf(held)).error.code).toBe('APPROVAL_EXPIRED');
    expect(timesRun('lapsed')).toBe(0);
  });
});

describe('what changes while a request waits', () => {
  it("is honoured: the requester's token is revoked", async () => {
    const { token, token_id } = await fleet.issue({ name: 'leaver' });
    const held = await ask('revoked', { token });
    await fleet.api('/api/tokens/revoke', { body: { token: token_id } });
    await decide(held);

    await expect.poll(() => eventsOf(held).slice(2)).toEqual(['call.denied', 'approval.revoked']);
    expect(fleet.gateway.entries('call.denied').at(-1).error.code).toBe('TOKEN_REVOKED');
    expect(timesRun('revoked')).toBe(0);
  });

  it.each([
    ['drops the command', () => [], 'COMMAND_NOT_ALLOWED'],
    ['raises its tier', (dir) => entries(dir, 'admin'), 'APPROVAL_OUTDATED'],
  ])('is honoured: the allowlist %s', async (_what, changed, code) => {
    const held = await ask('changed');
    await reloadAllowlist(changed(fleet.dir));
    await decide(held);

    expect({ code: (await resultOf(held)).error.code, timesRun: timesRun('changed') }).toEqual({ code, timesRun: 0 });
    await reloadAllowlist(entries(fleet.dir));
  });

  it("is honoured: the approver's token is revoked before the host is back", async () => {
    const held = await ask('distrusted');
    const { token, token_id } = await fleet.issue({ name: 'mallory', role: 'approver' });
    await fleet.agent.stop();
    await decide(held, token);
    await fleet.api('/api/tokens/revoke', { body: { token: token_id } });
    await fleet.agent.start();

    expect((await resultOf(held)).error.code).toBe('APPROVAL_REVOKED');
    expect(timesRun('distrusted')).toBe(0);
  });
});

describe('a gateway that is killed', () => {
  async function restart(whileDown = () => {}) {
    await fleet.gateway.stop('SIGKILL');
    await whileDown();
    await fleet.gateway.start();
  }

  it('keeps a request, and runs it once if it died between approval and dispatch', async () => {
    const held = await ask('survivor');
    await fleet.agent.stop();
    await restart();
    expect((await decide(held)).body.state).toBe('approved');
    await restart();
    await fleet.agent.start();
    expect((await resultOf(held)).status).toBe('success');

    await restart();
    await online();
    expect({ stdout: (await resultOf(held)).stdout, timesRun: timesRun('survivor') }).toEqual({
      stdout: 'did survivor\n',
      timesRun: 1,
    });
  });

  it('does not run a call again that was on its way', async () => {
    const held = await ask('slow');
    await decide(held);
    await until(() => timesRun('slow'));
    await restart();

    await expect.poll(async () => (await resultOf(held)).status).toBe('success');
    expect(timesRun('slow')).toBe(1);
  });

  // On PostgreSQL the leader sends such a call after all, as test/gateways/gate.test.ts shows.
  it.skipIf(ON_POSTGRES)('does not run a call whose grant it had spent, and says that it never ran', async () => {
    const held = await ask('spent');
    // The moment between spending and sending is too short to hit with a signal.
    await restart(() => inStore(fleet, "update grants set state = 'used', uses = 1 where id = ?", held.approval_id));
    await online();

    expect(await resultOf(held)).toMatchObject({ status: 'unreachable', error: { code: 'CALL_DROPPED' } });
    expect(timesRun('spent')).toBe(0);
  });
});
