import { createHmac } from 'node:crypto';
import { ANSWER_PROOF_HEADER, answerPreamble, NONCE_HEADER } from '@myrmex/protocol';
import { beforeEach, expect, it, onTestFinished } from 'vitest';
import { startGateways } from '../support/gateways.ts';
import { asPage, loginCode, loginOf } from '../support/login.ts';
import { callOverHttp } from '../support/mcp.ts';
import { needsPostgres } from '../support/postgres.ts';
import { bin, start, until } from '../support/processes.ts';
import { endOf, newToy, startRun, toyEntries } from '../support/toy-service.ts';

beforeEach(needsPostgres);

/** Two gateways, and `web-1` at the one that does not lead. */
async function startPair(gateway) {
  const group = await startGateways(2, { gateway, tls: true });
  const [leader, other] = group.gateways;
  await other.addAgent('web-1', { allowed_commands: toyEntries });
  return { ...group, leader, other };
}

it('takes requests about work at a gateway that does not lead, as their sender, from an orchestrator too', async () => {
  const { leader, other } = await startPair({ start_orchestrator: false, metrics_enabled: true });
  const { token } = await other.issue({ name: 'runner', role: 'orchestrator' });
  const orchestrator = start(bin('myrmex-orchestrator'), { env: { ...other.env, MYRMEX_TOKEN: token } });
  onTestFinished(() => orchestrator.stop('SIGKILL'));
  const tess = await other.issue({ name: 'tess' });

  const { campaign, trial } = await endOf(other, await startRun(other, newToy(other).probe(), { token: tess.token }));
  expect(campaign).toMatchObject({ state: 'finished', requester: 'tess' });
  expect(trial.verdict).toBe('passed');
  expect(leader.gateway.entries('run.sealed')).toMatchObject([{ campaign_id: campaign.id }]);

  const stop = (token) => callOverHttp(other, token, 'reliability_stop', { campaign_id: campaign.id });
  expect((await stop(tess.token)).result).toMatchObject({ status: 'success', campaign: { id: campaign.id } });
  expect((await stop('nonsense')).result.error.code).toBe('TOKEN_INVALID');
  const ask = { name: 'gateway__ask_gemma', arguments: { prompt: 'How are you?', agent_id: 'web-1' } };
  expect((await other.api('/api/call', { body: ask, token: tess.token })).body.error.code).toBe('NO_MODEL');
  expect(leader.gateway.entries('call.denied')).toMatchObject([{ caller: 'tess', via: 'rest', address: '127.0.0.1' }]);

  const headers = { 'x-myrmex-passed': JSON.stringify({ token_id: tess.token_id, via: 'rest', address: '::1' }) };
  for (const at of [leader, other]) {
    expect((await at.api('/api/schedules')).status).toBe(200);
    expect((await at.api('/api/schedules', { token: null, headers })).status).toBe(401);
    expect((await at.api('/api/jobs/heartbeat', { body: {}, token: 'nonsense' })).status).toBe(401);
  }

  const pages = await Promise.all([leader, other].map(async (at) => (await at.api('/metrics')).text));
  const figures = (series) =>
    pages.map(
      (page) =>
        page
          .split('\n')
          .find((line) => line.startsWith(`${series} `))
          ?.split(' ')[1],
    );
  expect(figures('myrmex_gateway_leads')).toEqual(['1', '0']);
  expect(figures('myrmex_agents_connected')).toEqual(['0', '1']);
  expect(figures('myrmex_agent_online{agent_id="web-1"}')).toEqual(['1', undefined]);
  expect(figures('myrmex_gateways{state="running"}')).toEqual(['2', undefined]);
  expect(figures('myrmex_peer_forwards_total{status="success"}').map(Number).map(Math.sign)).toEqual([1, 0]);
});

it("passes a logged-in page's requests on, and proves the answers where they arrived", async () => {
  const [leader, other] = (await startGateways(2)).gateways;
  const code = await loginCode(other, (await other.issue({ name: 'tess' })).token);
  const session = await asPage(other, null, '/api/session', { body: { code } });
  const [login, path] = [loginOf(session), '/api/schedules'];

  const { status, text, headers } = await asPage(other, login, path, { headers: { [NONCE_HEADER]: 'once' } });
  expect([status, text]).toEqual([200, '{"schedules":[]}']);
  const proof = createHmac('sha256', session.body.answer_key).update(
    answerPreamble('once', { method: 'GET', path }, 200) + text,
  );
  expect(headers[ANSWER_PROOF_HEADER]).toBe(proof.digest('hex'));

  const foreign = await asPage(other, login, path, { headers: { origin: 'https://elsewhere.example' } });
  expect(foreign.body.error.code).toBe('ORIGIN_NOT_ALLOWED');
  await asPage(other, login, '/api/call', { body: { name: 'gateway__ask_gemma', arguments: {} } });
  expect(leader.gateway.entries('call.denied')).toMatchObject([{ caller: 'tess', via: 'dashboard' }]);
});

it('lets a request wait for the next leader, and never repeats one that the last may have acted on', async () => {
  const { leader, other } = await startPair({ gateway_timeout_seconds: 3 });
  const toy = newToy(other);
  const done = await endOf(other, await startRun(other, toy.probe()));

  // It takes the request on a connection that is open already, and never answers.
  leader.gateway.process.signal('SIGSTOP');
  const unanswered = startRun(other, toy.probe());
  expect((await other.api(`/api/campaigns/${done.campaign.id}/report`)).status).toBe(200);
  const read = other.api('/api/schedules');
  await until(() => other.gateway.process.stderr.includes(`no link to gateway ${leader.id}`));
  const waiting = startRun(other, toy.probe());

  expect((await read).status).toBe(200);
  expect((await endOf(other, await waiting)).trial.verdict).toBe('passed');
  expect(await unanswered).toMatchObject({ status: 503, body: { error: { code: 'CONNECTION_LOST' } } });
  leader.gateway.process.signal('SIGCONT');
  await until(() => leader.gateway.entries('gateway.started').length === 2);
  expect((await other.api('/api/campaigns')).body.campaigns).toHaveLength(2);
});
