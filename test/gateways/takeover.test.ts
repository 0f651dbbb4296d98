import { connect } from 'node:net';
import pg from 'pg';
import { beforeEach, expect, it, vi } from 'vitest';
import { huntable, huntingOn } from '../hunts/hunting.ts';
import { needsPostgres } from '../support/postgres.ts';
import { bin, isAlive, start, until } from '../support/processes.ts';
import { endOf, newToy } from '../support/toy-service.ts';
import { leads, startUnderFault, startWorking } from './working.ts';

vi.setConfig({ testTimeout: 180_000 });
beforeEach(needsPostgres);

const LOSSES = {
  killed: [({ gateway }) => gateway.stop('SIGKILL'), ({ gateway }) => gateway.start()],
  stopped: [({ gateway }) => gateway.process.signal('SIGSTOP'), ({ gateway }) => gateway.process.signal('SIGCONT')],
  'cut off': [({ toDatabase }) => toDatabase.freeze(), ({ toDatabase }) => toDatabase.thaw()],
};

it.each(Object.keys(LOSSES))('ends the run, and goes on with tasks and pages, when the leader is %s', async (loss) => {
  const [lose, regain] = LOSSES[loss];
  const working = await startWorking(2, { gateway_timeout_seconds: 3, agent_lost_seconds: 1 });
  const { gateways, holder, turnstile, receiver, database, paged } = working;
  const [first] = gateways;
  const away = await holder.addAgent('web-2');
  receiver.answer = () => 503;
  await away.stop();
  await until(() => receiver.requests.length > 0);
  turnstile.open();
  const run = { scenarios: [newToy(holder).probe({ steady: [turnstile.step] })], agent: 'web-1' };
  await holder.api('/api/schedules', { body: { name: 'up', interval_seconds: 1, duration_seconds: 3600, run } });
  await turnstile.reached(1);
  const toy = newToy(holder);
  const started = await startUnderFault(holder, toy);

  await lose(first);
  await leads(holder);
  receiver.answer = () => 200;

  const { campaign, trial } = await endOf(holder, started);
  expect([campaign.state, trial.verdict]).toEqual(['interrupted', 'invalid']);
  await until(() => !toy.has('frozen'));
  await turnstile.reached(turnstile.count() + 2);
  await until(() => paged().includes(`gateway_lost:${first.id} firing`) && paged().includes('agent_lost:web-2 firing'));

  const evidence = () => database.query('select * from evidence where campaign_id = $1 order by 1, 2', [campaign.id]);
  const sealed = await evidence();
  await regain(first);
  await until(() => paged().includes(`gateway_lost:${first.id} resolved`));
  await holder.api('/api/schedules/up/pause', { body: {} });
  const { history } = await until(async () => {
    const { body } = await holder.api('/api/schedules/up?limit=1000');
    return body.activity === 'paused' && body.history.every(({ outcome }) => outcome) && body;
  });

  expect(await evidence()).toEqual(sealed);
  expect(first.gateway.entries('run.sealed').filter(({ campaign_id }) => campaign_id === campaign.id)).toEqual([]);
  const campaigns = await database.query("select id from campaigns where mode = 'probe'");
  expect(history.flatMap(({ campaign_id }) => campaign_id ?? []).sort()).toEqual(campaigns.map(({ id }) => id).sort());
  expect(turnstile.count()).toBeLessThanOrEqual(campaigns.length);
  // Only a gateway that is cut off has trouble of its own to tell of.
  const pages = paged().filter((page) => loss !== 'cut off' || !page.startsWith('storage_unwritable'));
  const lost = [`gateway_lost:${first.id} firing`, `gateway_lost:${first.id} resolved`];
  expect(pages.sort()).toEqual(['agent_lost:web-2 firing', ...lost]);
});

it('lets a hunt between two runs outlast a crash of the database, and then the loss of the leader', async ({
  onTestFinished,
}) => {
  const { gateways, holder, postgres } = await startWorking(2, {
    gateway_timeout_seconds: 3,
    start_orchestrator: false,
  });
  const hunting = huntingOn(holder);
  const { token } = await holder.issue({ name: 'runner', role: 'orchestrator' });
  const { id } = await hunting.start(huntable(newToy(holder)), { max_trials: 3 });
  // This claim is never followed up, so the hunt is held and has no run.
  expect((await holder.api('/api/jobs/claim', { token, body: { kind: 'hunt' } })).body.job.campaign_id).toBe(id);

  await postgres.stop();
  for (const at of gateways) await until(async () => (await at.api('/readyz')).body.error?.code === 'STORE_UNWRITABLE');
  await until(() => gateways[0].gateway.entries('storage.failed').length > 0);
  await postgres.start();
  await until(async () => (await hunting.campaign(id)).state);
  await gateways[0].gateway.stop('SIGKILL');

  const orchestrator = start(bin('myrmex-orchestrator'), { env: { ...holder.env, MYRMEX_TOKEN: token } });
  onTestFinished(() => orchestrator.stop('SIGKILL'));
  const { campaign, report } = await hunting.ended(id);
  expect(campaign).toMatchObject({ state: 'finished', error: null });
  expect(report.findings).toHaveLength(1);
});

/** Two gateways, and a scheduled run that no orchestrator claims. */
async function startWithQueuedTask() {
  const working = await startWorking(2, { gateway_timeout_seconds: 3, start_orchestrator: false });
  const { holder, database } = working;
  const run = { scenarios: [newToy(holder).probe()], agent: 'web-1' };
  await holder.api('/api/schedules', { body: { name: 'up', interval_seconds: 3600, duration_seconds: 7200, run } });
  const states = async () => (await database.query('select state from campaigns')).map(({ state }) => state);
  await expect.poll(states).toEqual(['queued']);
  return { ...working, states };
}

it('does not go on with a scheduled run that was queued when all gateways died', async () => {
  const { gateways, holder, states } = await startWithQueuedTask();
  await Promise.all(gateways.map(({ gateway }) => gateway.stop('SIGKILL')));

  await holder.gateway.start();
  await leads(holder);

  expect(await states()).toEqual(['stopped']);
});

it('exits if it is stopped while it takes a scheduled run over', async ({ onTestFinished }) => {
  const { gateways, holder, database, states } = await startWithQueuedTask();
  const locker = new pg.Client(database.url).on('error', () => {});
  onTestFinished(() => locker.end());
  await locker.connect();
  // Half a request draws the stop out, so that the run is being followed by its end.
  connect(Number(new URL(holder.url).port), '127.0.0.1')
    .on('error', () => {})
    .resume()
    .write('GET /healthz HTTP/1.1\r\n');
  // A takeover reads the asks first.
  await locker.query('begin; lock table asks');
  await gateways[0].gateway.stop('SIGKILL');
  const waiting = "select from pg_locks where relation = 'asks'::regclass and not granted";
  await until(async () => (await database.query(waiting)).length > 0);

  const exit = holder.gateway.stop();
  await until(() => holder.gateway.entries('gateway.stopped').length > 0);
  await locker.query('commit');

  await expect.poll(() => isAlive(holder.gateway.process.pid)).toBe(false);
  expect((await exit).code).toBe(0);
  expect(await states()).toEqual(['queued']);
});
