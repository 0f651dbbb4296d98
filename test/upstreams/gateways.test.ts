import { expect, it } from 'vitest';
import { startGateways } from '../support/gateways.ts';
import { must } from '../support/processes.ts';
import {
  acceptAll,
  approve,
  call,
  connected,
  listed,
  oddHttpServer,
  oddServer,
  refused,
  stateOf,
  tool,
} from './servers.ts';

it("shares servers and held tools between gateways, and starts only a program of a gateway's own file", async () => {
  const [one, two] = (await startGateways(2, { issuer: true })).gateways;
  const [web, first, second] = [await oddHttpServer('web'), oddServer('odd'), oddServer('odd')];
  const shared = { ...web.entry, auth_token: 'token-of-the-web-server' };
  await one.gateway.reload({ external_mcp_servers: [shared, first.entry], require_approval_tiers: ['admin'] });
  await connected(one, 'web', 'odd');
  await connected(two, 'web');

  expect(await stateOf(two, 'odd')).toMatchObject({ status: 'unusable', tools: 0 });
  expect(await call(two, 'odd__act')).toMatchObject(refused('UPSTREAM_OFFLINE', 'unreachable'));
  const { token } = await two.issue({ name: 'alice' });
  expect(await approve(two, await call(two, 'web__act', {}, { token }), token)).toMatchObject({ status: 'success' });
  expect(web.seen('calls')).toHaveLength(1);
  const policy = JSON.stringify(await must(one.gateway.argv('policy', 'show')));
  expect(policy).toContain('external_mcp_servers');
  for (const hidden of [shared.auth_token, first.folder]) expect(policy).not.toContain(hidden);

  await two.gateway.reload({ external_mcp_servers: [shared, second.entry] });
  await connected(two, 'odd');
  await connected(one, 'odd');
  expect([first, second].map(({ seen }) => seen('starts').length)).toEqual([1, 1]);

  const tools = [tool('act', { description: 'Does more.' })];
  second.set({ tools });
  expect(await call(two, 'odd__act')).toMatchObject(refused('TOOL_HELD'));
  expect(await call(one, 'odd__act')).toMatchObject(refused('TOOL_HELD'));
  expect(await listed(one)).toEqual(['web__act']);

  first.set({ tools, announces: true });
  await acceptAll(one, 'odd');
  expect(await listed(two)).toEqual(['web__act', 'odd__act']);
  await expect.poll(async () => (await call(one, 'odd__act')).status).toBe('pending_approval');
  expect(await approve(two, await call(two, 'odd__act', {}, { token }), token)).toMatchObject({ status: 'success' });
});

it('does not say that a call with a key never ran while the database, which knows, is down', async () => {
  const { gateways, postgres } = await startGateways(1);
  const [[one], odd] = [gateways, oddServer('odd')];
  await one.gateway.reload({ external_mcp_servers: [odd.entry] });
  await connected(one, 'odd');
  const keyed = () => call(one, 'odd__act', {}, { idempotency_key: 'k' });
  expect(await keyed()).toMatchObject({ status: 'success' });

  await postgres.stop();

  expect(await keyed()).toMatchObject(refused('STORE_UNWRITABLE', 'unknown'));
  expect(await call(one, 'odd__act')).toMatchObject(refused('STORE_UNWRITABLE'));
  expect(odd.seen('calls')).toHaveLength(1);
});
