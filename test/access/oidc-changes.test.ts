import { expect, it, onTestFinished, vi } from 'vitest';
import { Providers } from '../../apps/gateway/src/access/outside/providers.ts';
import { startFleet } from '../support/fleet.ts';
import { startGateways } from '../support/gateways.ts';
import { asPage, loginOf } from '../support/login.ts';
import { startProvider, WEB_CLIENT } from '../support/oidc.ts';
import { finishSignIn, signInAtProvider } from '../support/oidc-login.ts';
import { needsPostgres } from '../support/postgres.ts';
import { until } from '../support/processes.ts';
import { endOf, newToy, startRun, toyEntries } from '../support/toy-service.ts';

const UNREACHABLE = { status: 503, body: { error: { code: 'PROVIDER_UNREACHABLE' } } };

it('starts and serves local tokens while the provider hangs, and gives the others 503', async () => {
  const provider = await startProvider();
  provider.hangs = true;
  const fleet = await startFleet({ gateway: provider.config, allowed_commands: [{ name: 'true' }] });
  expect(await fleet.call(['true'])).toMatchObject({ status: 'success' });
  expect(provider.requests).toEqual([]);

  const token = await provider.tokenOf('alice');
  let answered = 0;
  const waiting = Array.from({ length: 10 }, () => fleet.api('/api/status', { token }).finally(() => answered++));
  await until(() => provider.requests.length > 0);

  expect(await fleet.call(['true'])).toMatchObject({ status: 'success' });
  expect(answered).toBe(0);
  expect(await Promise.all(waiting)).toMatchObject(Array(10).fill(UNREACHABLE));
  expect(provider.requests).toHaveLength(1);
  const call = { name: 'web-1__run_command', arguments: { name: 'true' } };
  expect(await fleet.api('/api/call', { token, body: call })).toMatchObject(UNREACHABLE);
  provider.hangs = false;
  await expect.poll(async () => (await fleet.call(['true'], { token })).status).toBe('success');
});

it('goes on with the keys that it has while the provider is down', async () => {
  const provider = await startProvider();
  const fleet = await startFleet({ agent: false, gateway: provider.config });
  const ask = async (name, how) => fleet.api('/api/status', { token: await provider.tokenOf(name, {}, how) });
  await ask('alice');

  await provider.stop();

  expect(await ask('bob', { header: { kid: 'unknown' } })).toMatchObject(UNREACHABLE);
  expect((await ask('bob')).status).toBe(200);
});

it('drops a withdrawn key after ten minutes, although no token of a new key has come', async () => {
  const provider = await startProvider();
  const providers = new Providers();
  const header = { alg: 'RS256', kid: provider.keys[0].kid };
  const find = async () => (await providers.get(provider.issuer)).keys(header);
  await find();
  provider.rotateKey({ withdraw: true });

  const later = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 600_001);
  onTestFinished(() => later.mockRestore());

  await expect(find()).rejects.toThrow('no applicable key');
});

it('lets strangers neither flood the provider nor fill the log', async () => {
  const provider = await startProvider();
  const fleet = await startFleet({ agent: false, gateway: provider.config });
  const began = performance.now();

  for (let round = 0; round < 4; round++) {
    const tries = Array.from({ length: 20 }, async (_, n) => [
      await fleet.api('/api/status', {
        token: await provider.tokenOf('carol', {}, { header: { kid: `${round}-${n}` } }),
      }),
      await finishSignIn(fleet, { ticket: 'made up', answer: 'code=x&state=y' }),
    ]);
    expect(new Set((await Promise.all(tries)).flat().map(({ status }) => status))).toEqual(new Set([401]));
  }

  // One request for the metadata, and then one a second for the keys.
  expect(provider.requests.length).toBeLessThanOrEqual(2 + (performance.now() - began) / 990);
  expect(fleet.gateway.entries('request.denied').length).toBeLessThan(160);
});

it("names the provider's own spelling of a misspelt issuer", async () => {
  const provider = await startProvider();
  const fleet = await startFleet({ agent: false, gateway: { ...provider.config, oidc_issuer: `${provider.issuer}/` } });

  const { body } = await asPage(fleet, null, '/api/sign-in', { body: {} });

  expect(body.error.message).toContain(`it calls itself ${provider.issuer},`);
});

it('stops a run, and brings the service back, when the map no longer has its requester', async () => {
  const provider = await startProvider();
  const fleet = await startFleet({ gateway: provider.config, allowed_commands: toyEntries });
  const toy = newToy(fleet);
  const token = await provider.tokenOf('alice');
  const started = await startRun(fleet, toy.killed({ during: { for: '4m' } }), { token, trials: 2 });
  await until(() => toy.has('down'));

  await fleet.gateway.reload({ oidc_role_map: { admins: 'admin' } });

  expect((await endOf(fleet, started)).campaign.trials).toMatchObject({ invalid: 1, not_run: 1 });
  expect(toy.has('down')).toBe(false);
});

it('finishes at one gateway a login that began at another, and binds both by one map', async (context) => {
  needsPostgres(context);
  const provider = await startProvider();
  const { gateways } = await startGateways(2, { gateway: { ...provider.config, ...WEB_CLIENT } });
  const [first, second] = gateways;
  // The first one's address stands in for a balancer's.
  for (const { gateway } of gateways) {
    await gateway.stop();
    gateway.configure({ public_url: first.url });
    await gateway.start();
  }
  const tokens = await Promise.all(['myrmex', `${first.url}/mcp`].map((aud) => provider.tokenOf('alice', { aud })));

  const login = loginOf(await finishSignIn(second, await signInAtProvider(first, provider, 'alice')));

  const asks = gateways.flatMap((each) => [
    () => asPage(each, login, '/api/session'),
    ...tokens.map((token) => () => each.api('/api/session', { token })),
  ]);
  const roles = () => Promise.all(asks.map(async (ask) => (await ask()).body.caller?.role));
  expect(await roles()).toEqual(Array(6).fill('operator'));
  await first.gateway.reload({ oidc_role_map: { sre: 'auditor' } });
  expect(await roles()).toEqual(Array(6).fill('auditor'));
});
