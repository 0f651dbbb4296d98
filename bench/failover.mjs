// Three gateways behind HAProxy, with a large fleet under calls: one is killed, and then each is restarted in turn.
// Usage: node bench/failover.mjs [AGENTS]
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { apiOf } from './support/api.mjs';
import { held, median, report } from './support/figures.mjs';
import { ECHO, startGateway } from './support/gateway.mjs';
import { startPostgres } from './support/postgres.mjs';
import { countArgument, freePort, ROOT, until, withWorkbench } from './support/workbench.mjs';

const HAPROXY = '/usr/sbin/haproxy';
const CALLS_PER_SECOND = 15;
const BACK_SECONDS = 15;
const TRIALS = 12;
const count = countArgument(1000, 'agents');
if (!existsSync(HAPROXY)) throw new Error(`${HAPROXY} not found; Debian has it in haproxy`);

await withWorkbench(async (bench) => {
  const { gateways, api } = await startBehindBalancer(bench);
  const [first] = gateways;
  const scenario = await addTarget(bench, first);
  const hosts = await first.addManyAgents(count);
  const untilWell = () =>
    until(
      async () => {
        const statuses = await Promise.all(gateways.map((at) => at.api('/api/status').catch(() => undefined)));
        const { gateways: rows } = await api('/api/gateways');
        return statuses.every((status) => status?.agents.online === count + 1) && rows.some(({ leads }) => leads);
      },
      120,
      500,
    );
  await untilWell();
  const calls = keepCalling(api, hosts);
  await sleep(10_000);

  const rows = [];
  for (const role of ['a follower', 'the leader']) {
    const { gateways: listed } = await api('/api/gateways');
    const victim = gateways[listed.findIndex(({ leads, hosts }) => hosts > 1 && leads === (role === 'the leader'))];
    const own = hostsAt(bench, victim, gateways);
    calls.take();
    await victim.process.stop('SIGKILL');
    const killedAt = performance.now();
    await until(() => hostsAt(bench, victim, gateways).size === 0, 120, 250);
    const seconds = (performance.now() - killedAt) / 1000;
    await sleep(Math.max(0, BACK_SECONDS + 5 - seconds) * 1000);
    const made = await calls.take();
    const [toOwn, toOthers] = [true, false].map((isOwn) => made.filter(({ host }) => own.has(host) === isOwn));
    const lastFailure = Math.max(killedAt, ...failed(toOwn).map(({ endMs }) => endMs));
    rows.push(
      held(`SIGKILL of ${role}: seconds until its ${own.size} hosts are back`, seconds, { most: BACK_SECONDS }, 1),
      { measure: `  calls to them that failed, of ${toOwn.length}`, figure: failed(toOwn).length },
      held('  seconds until the last of those', (lastFailure - killedAt) / 1000, { most: BACK_SECONDS }, 1),
      ...callRows("calls to the others' hosts", toOthers),
    );
    await victim.start();
    await untilWell();
  }

  calls.take();
  const { id } = await api('/api/campaigns', { scenarios: [scenario], agent: 'target', trials: TRIALS });
  const startedAt = performance.now();
  let underRun = 0;
  for (const gateway of await leaderFirst(api, gateways)) {
    if (!(await api(`/api/campaigns/${id}`)).ended_at) underRun++;
    await gateway.process.stop();
    await gateway.start();
    await untilWell();
  }
  const rolledAfter = (performance.now() - startedAt) / 1000;
  await until(async () => (await api(`/api/campaigns/${id}`)).ended_at, 300, 500);
  const [{ passed }] = (await api(`/api/campaigns/${id}/report`)).scenarios;
  const { alarms } = await api('/api/status');
  report([
    ...rows,
    { measure: 'A rolling restart: seconds', figure: rolledAfter.toFixed(1) },
    ...callRows('calls', await calls.stop()),
    held('  restarts that began during the run', underRun, { least: gateways.length }, 0),
    held(`  trials that passed, of ${TRIALS}`, passed, { least: TRIALS }, 0),
    held('Alarms', alarms.length, { most: 0 }, 0),
  ]);
});

/** Callers and agents alike come through the shipped config. */
async function startBehindBalancer(bench) {
  const [postgres, front] = [await startPostgres(bench), `127.0.0.1:${await freePort()}`];
  const flags = ['--public-url', `https://${front}`];
  const first = await startGateway(bench, {}, 'gw-1', { flags: [...flags, '--database-url', postgres.url] });
  const pem = ['tls_cert.pem', 'tls_key.pem'].map((name) => readFileSync(bench.path('gw-1', name), 'utf8'));
  writeFileSync(bench.path('myrmex.pem'), pem.join('\n'));
  const api = apiOf({ ...first.env, MYRMEX_URL: `https://${front}` });
  const balance = (gateways) => {
    const addresses = [0, 1, 2].map((n) => [`MYRMEX_GATEWAY_${n + 1}`, gateways.at(n % gateways.length).address]);
    const env = { MYRMEX_LISTEN: front, MYRMEX_PEM: bench.path('myrmex.pem'), ...Object.fromEntries(addresses) };
    const argv = [HAPROXY, '-db', '-f', join(ROOT, 'deploy/haproxy/haproxy.cfg')];
    return bench.serve(argv, () => api('/readyz').catch(() => false), env);
  };
  // The others join through the balancer, before their own addresses are known.
  const forJoining = await balance([first]);
  const gateways = [first];
  for (const name of ['gw-2', 'gw-3']) gateways.push(await startGateway(bench, {}, name, { flags, joins: first }));
  await forJoining.stop();
  await balance(gateways);
  return { gateways, api };
}

/** An agent in a process of its own, and a scenario that pauses a real process there. */
async function addTarget(bench, gateway) {
  const chaos = join(ROOT, 'examples/service-test-harness/chaos.sh');
  const { pid } = await bench.serve(['sleep', '3600'], () => true);
  writeFileSync(bench.path('target.pid'), String(pid));
  const pause = ['pause', '30', bench.path('target.pid')];
  const forms = [
    { args: pause, tier: 'chaos', undo: ['revert'] },
    { args: ['landed', ...pause], tier: 'read' },
  ];
  const isAwake = ['grep', '-q', '^State:.S', `/proc/${pid}/status`];
  const allowed_commands = [
    { name: chaos, forms, env: { CHAOS_STATE_DIR: bench.path('chaos') } },
    { name: 'grep', forms: [{ args: isAwake.slice(1), tier: 'read' }] },
  ];
  await gateway.addAgent('target', { allowed_commands });
  const faults = [{ argv: [chaos, ...pause] }];
  return { version: 1, kind: 'service', id: 'paused', steady: [{ argv: isAwake }], faults, during: { for: '4s' } };
}

/** The hosts whose last connection was to this gateway, by the gateways' own logs. */
function hostsAt(bench, gateway, gateways) {
  const last = new Map();
  for (const at of gateways) {
    const lines = readFileSync(bench.path(at.folder, 'audit.log'), 'utf8').split('\n').slice(0, -1);
    for (const line of lines.filter((each) => each.includes('"event":"agent.connected"'))) {
      const { agent_id, time } = JSON.parse(line);
      if (!(last.get(agent_id)?.time > time)) last.set(agent_id, { time, at });
    }
  }
  return new Set([...last].flatMap(([id, { at }]) => (at === gateway ? id : [])));
}

async function leaderFirst(api, gateways) {
  const leader = gateways[(await api('/api/gateways')).gateways.findIndex(({ leads }) => leads)];
  return [leader, ...gateways.filter((each) => each !== leader)];
}

/** Calls the hosts in turn on a fixed schedule, with no idempotency key and no second try. */
function keepCalling(api, hosts) {
  const made = [];
  let turn = 0;
  async function call(host) {
    const startMs = performance.now();
    const body = { name: `${host}__run_command`, arguments: { name: ECHO[0], args: ECHO.slice(1) } };
    const result = await api('/api/call', body).catch((error) => ({ error: error.message }));
    return { host, startMs, endMs: performance.now(), problem: result.stdout === 'hi\n' ? undefined : result };
  }
  // The step shares no factor with a round number of hosts, so every host is reached.
  const timer = setInterval(() => made.push(call(hosts[(turn++ * 7) % hosts.length])), 1000 / CALLS_PER_SECOND);
  timer.unref();
  /** Gives the calls since it was last asked, once they have ended. */
  const take = () => Promise.all(made.splice(0));
  return { take, stop: () => clearInterval(timer) ?? take() };
}

function failed(calls) {
  return calls.filter(({ problem }) => problem);
}

function callRows(what, calls) {
  for (const { host, problem } of failed(calls).slice(0, 5)) console.error(host, JSON.stringify(problem).slice(0, 400));
  const times = calls.map(({ startMs, endMs }) => endMs - startMs);
  return [
    held(`  ${what} that failed, of ${calls.length}`, failed(calls).length, { most: 0 }, 0),
    { measure: '    median and slowest, ms', figure: `${median(times).toFixed(0)}, ${Math.max(...times).toFixed(0)}` },
  ];
}
