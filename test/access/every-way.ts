import { randomUUID } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { done, hostResults, startAskModel, step } from '../ask/scripted.ts';
import { asPage } from '../support/login.ts';
import { callOverHttp, callOverStdio } from '../support/mcp.ts';
import { until } from '../support/processes.ts';

const model = await startAskModel(
  (prompt, messages) => (hostResults(messages).length > 0 ? done('ok') : step('run_command', JSON.parse(prompt))),
  afterAll,
);

export const FLEET = {
  allowed_commands: [
    { name: 'touch', forms: [{ args: [{ regex: '/.+' }], tier: 'chaos' }] },
    { name: 'mkdir', forms: [{ args: [{ regex: '/.+' }], tier: 'write' }] },
  ],
  gateway: { rate_limit_per_minute: 2, execution_enabled: true },
};

/** The fleet as one caller has it: each request and command carries their credential, and nothing of the admin's. */
export function fleetAs(fleet, { token = null, tls, env, url = fleet.url }) {
  const own = { MYRMEX_URL: url, MYRMEX_TOKEN: token ?? undefined, ...env };
  return {
    ...fleet,
    url,
    api: (path, options) => fleet.api(path, { ...options, token: options?.headers?.cookie ? null : token, tls }),
    cli: (args, options) => fleet.cli(args, { ...options, env: own }),
  };
}

async function overCli(as, args) {
  const { code, stdout } = await as.cli(['-o', 'json', ...args]);
  const printed = JSON.parse(stdout);
  return { isRefusal: code === 3, result: printed.results?.[0] ?? printed };
}

const overMcp = (send) => async (as, command) => {
  const { isError, result } = await send(as, undefined, 'run_command', { agent: 'web-1', ...command });
  return { isRefusal: isError, result };
};

function scenarioOf(name, args) {
  const path = `${args[0]}.json`;
  writeFileSync(
    path,
    JSON.stringify({ version: 1, kind: 'service', id: 'touch', steady: [{ argv: [name, ...args] }] }),
  );
  return path;
}

export const DASHBOARD = 'the dashboard';

/** Every way to a host. Each gives the result, and whether it signalled a refusal in its own manner. */
export const WAYS_IN = {
  'myrmex call': (as, command) => overCli(as, ['call', 'web-1__run_command', '-a', JSON.stringify(command)]),
  'myrmex exec': (as, { name, args }) => overCli(as, ['exec', 'web-1', '--', name, ...args]),
  async 'myrmex run'(as, { name, args }) {
    const { isRefusal, result } = await overCli(as, ['run', scenarioOf(name, args), '--agent', 'web-1']);
    const status = result.error ? 'denied' : result.scenarios[0].passed === 1 && 'success';
    return { isRefusal, result: { ...result, status } };
  },
  async 'myrmex campaign start'(as, { name, args }) {
    const explore = [
      '--agent',
      'web-1',
      '--no-workloads',
      '--trials',
      '1',
      '--execute',
      '--seed',
      scenarioOf(name, args),
    ];
    const { isRefusal, result } = await overCli(as, ['campaign', 'start', ...explore, '--probe', `${name} ${args}`]);
    const status = result.error ? 'denied' : result.runs[0]?.trials.passed === 1 && 'success';
    return { isRefusal, result: { ...result, status, approval_id: result.runs?.[0]?.approval_id } };
  },
  async 'myrmex ask'(as, command) {
    await as.gateway.reload(model.config);
    const { isRefusal, result } = await overCli(as, ['ask', JSON.stringify(command), '--agents', 'web-1']);
    await as.gateway.reload({ llm_provider: 'disabled' });
    return { isRefusal, result: result.steps?.[0].result ?? { ...result, status: 'denied' } };
  },
  async REST(as, command) {
    const { status, body } = await as.api('/api/call', {
      body: { name: 'web-1__run_command', arguments: command },
    });
    return { isRefusal: [401, 403, 429].includes(status), result: body };
  },
  async [DASHBOARD](as, command, cookie) {
    const { status, body } = await asPage(as, cookie, '/api/call', {
      body: { name: 'web-1__run_command', arguments: command },
    });
    return { isRefusal: [401, 403, 429].includes(status), result: body };
  },
  'MCP over HTTP': overMcp(callOverHttp),
  'MCP over stdio': overMcp(callOverStdio),
};

async function useUpRate({ as }) {
  for (const _ of [1, 2]) await WAYS_IN.REST(as, { name: 'touch', args: [join(as.dir, 'earlier')] });
}

/** What every kind of caller is refused for. `prepare` gets the caller, and the admin's fleet. */
const REFUSALS = [
  ['role', { role: 'read-only' }, 'ROLE_FORBIDS'],
  ['host scope', { agents: ['db-1'] }, 'OUT_OF_SCOPE'],
  ['tag scope', { tags: ['storage'] }, 'OUT_OF_SCOPE'],
  ['tool scope', { tools: ['get_metrics'] }, 'OUT_OF_SCOPE'],
  ['tier', { max_tier: 'write' }, 'TIER_TOO_HIGH'],
  ['rate', {}, 'RATE_LIMITED', useUpRate],
  ['a block', {}, 'TOKEN_REVOKED', ({ name }, fleet) => fleet.api('/api/callers/block', { body: { name } })],
].map(([what, rights, code, prepare]) => ({ what, rights, code, prepare }));

/**
 * Tries each way with one kind of caller. `kind.make(name, rights, way)` gives `{ as, cookie? }`, and `kind.refusals`
 * are that kind's own. A refusal that `isNameless` is logged as a stranger's, of which only so many are.
 */
export function testEveryWay(fleet, kind, ways = Object.keys(WAYS_IN)) {
  const refusals = [...REFUSALS, ...kind.refusals];
  async function make(rights, way) {
    const name = `caller-${randomUUID()}`;
    return { name, ...(await kind.make(name, { role: 'operator', ...rights }, way)) };
  }

  it.each(refusals)(
    'reliability_start refuses for $what, before it asks for a grant',
    async ({ rights, code, prepare }) => {
      const caller = await make(rights);
      await prepare?.(caller, fleet);
      const request = {
        agent: 'web-1',
        probe: ['touch', join(fleet.dir, caller.name)],
        workloads: 'off',
        execute: true,
      };

      const { result } = await callOverHttp(caller.as, undefined, 'reliability_start', request);

      expect(result).toMatchObject({ status: 'denied', error: { code } });
    },
  );

  describe.each(ways)('%s', (way) => {
    const issue = (rights) => make(rights, way);

    async function attempt({ name: caller, as, cookie }, name = 'touch') {
      const marker = join(fleet.dir, caller);
      const sent = await WAYS_IN[way](as, { name, args: [marker] }, cookie);
      return { ...sent, hasRun: existsSync(marker) };
    }

    it('lets a caller through, and names them in both logs', async () => {
      const caller = await issue({});

      expect(await attempt(caller)).toMatchObject({ isRefusal: false, hasRun: true, result: { status: 'success' } });
      const named = { caller: caller.name, token_id: expect.stringMatching(`^${kind.prefix}_`) };
      for (const daemon of [fleet.gateway, fleet.agent])
        expect(daemon.entries('call.started').at(-1)).toMatchObject(named);
    });

    it.each(refusals.filter(({ notOn }) => notOn !== way))(
      'refuses for $what',
      async ({ rights, code, prepare, isNameless }) => {
        const caller = await issue(rights);
        await prepare?.(caller, fleet);

        expect(await attempt(caller)).toMatchObject({
          isRefusal: true,
          hasRun: false,
          result: { status: 'denied', error: { code } },
        });
        const logged = fleet.gateway
          .entries()
          .filter((entry) => entry.event.endsWith('.denied') && entry.caller === caller.name);
        expect(logged.at(-1)?.error.code).toBe(isNameless ? undefined : code);
      },
    );

    const HALTED = { isRefusal: true, hasRun: false, result: { status: 'denied', error: { code: 'HALTED' } } };
    const isRun = ['myrmex run', 'myrmex campaign start'].includes(way);

    async function haltAs(role) {
      const { token } = await fleet.issue({ name: 'halter', role });
      await fleet.api('/api/halt', { body: {}, token });
      onTestFinished(() => fleet.api('/api/halt/clear', { body: {}, token }));
    }

    it(`under an operator's halt refuses a fault, and ${isRun ? 'a run of tier write' : 'lets a repair through'}`, async () => {
      await haltAs('operator');
      expect(await attempt(await issue({}))).toMatchObject(HALTED);
      expect(await attempt(await issue({}), 'mkdir')).toMatchObject(
        isRun ? HALTED : { isRefusal: false, hasRun: true },
      );
    });

    it("under an approver's halt refuses a repair too", async () => {
      await haltAs('approver');
      expect(await attempt(await issue({}), 'mkdir')).toMatchObject(HALTED);
    });

    it('holds a gated call for a second person', async () => {
      const caller = await issue({});
      await fleet.gateway.reload({ require_approval_tiers: ['chaos'] });
      const attempted = attempt(caller);
      const { approval_id: id } = await until(() =>
        fleet.gateway.entries('approval.requested').find((entry) => entry.caller === caller.name),
      );
      await fleet.gateway.reload({ require_approval_tiers: [] });
      await fleet.api('/api/approvals', { body: { id, decision: 'reject' } });

      expect(await attempted).toMatchObject({ hasRun: false, result: { approval_id: id } });
    });
  });
}
