// What several gateways cost: a forwarded call beside a direct one, and the load on PostgreSQL for each agent and call.
// Usage: node bench/gateways.mjs [AGENTS]
import { setTimeout as sleep } from 'node:timers/promises';
import { median, millisecondsOf, report, sideBySide, usageOf } from './support/figures.mjs';
import { startGateway } from './support/gateway.mjs';
import { startPostgres } from './support/postgres.mjs';
import { countArgument, withWorkbench } from './support/workbench.mjs';

const IDLE_MS = 30_000;
/** New hosts' logs are checked at once, which is no part of idling. */
const SETTLE_MS = 20_000;
const [ROUNDS, ONE_BY_ONE, TOGETHER, AT_ONCE] = [5, 100, 400, 16];
const count = countArgument(1000, 'agents');

await withWorkbench(async (bench) => {
  const postgres = await startPostgres(bench);
  const lone = await startGateway(bench, {}, 'lone');
  await lone.addAgent('web-1');
  const holder = await startGateway(bench, {}, 'gw-1', { flags: ['--database-url', postgres.url] });
  await holder.addAgent('web-1');
  const others = [];
  for (const name of ['gw-2', 'gw-3']) others.push(await startGateway(bench, {}, name, { joins: holder }));
  const gateways = [holder, ...others];
  await requireHolder(holder);

  // First, since checks of the logs and the database's vacuum go on for a while after calls.
  await sleep(SETTLE_MS / 2);
  const measured = (work) => loadDuring(postgres, gateways, work);
  const bare = await measured(() => sleep(IDLE_MS));

  const ways = { 'one gateway on SQLite': lone, direct: holder, forwarded: others[0] };
  const eachWay = (measure) =>
    sideBySide(ROUNDS, Object.fromEntries(Object.entries(ways).map(([name, at]) => [name, () => measure(at)])));
  for (const at of Object.values(ways)) await callTogether(at, TOGETHER);
  const latency = await eachWay(callOneByOne);
  const rate = await eachWay(
    async (at) => (1000 * TOGETHER) / (await millisecondsOf(() => callTogether(at, TOGETHER))),
  );

  const calls = ROUNDS * TOGETHER;
  const busy = { direct: await measured(() => callTogether(holder, calls)) };
  busy.forwarded = await measured(() => callTogether(others[0], calls));
  await requireHolder(holder);
  const joining = await measured(async () => {
    await holder.addManyAgents(count);
    await holder.untilOnline(count + 1);
    await sleep(SETTLE_MS);
  });
  const idle = await measured(() => sleep(IDLE_MS));

  const beyondBare = (load, name) => load[name] - (bare[name] * load.seconds) / bare.seconds;
  const loadRows = (title, figureOf, digits) => [
    { measure: `${title}: statements`, figure: figureOf('statements').toFixed(digits) },
    { measure: '  commits that write', figure: figureOf('commits').toFixed(digits) },
    { measure: '  bytes of WAL', figure: figureOf('walBytes').toFixed(digits) },
    { measure: '  bytes stored', figure: figureOf('storedBytes').toFixed(digits) },
    { measure: "  the database's CPU, ms", figure: figureOf('cpuMs').toFixed(digits) },
    { measure: "  all three gateways' CPU, ms", figure: figureOf('gatewayCpuMs').toFixed(digits) },
  ];
  const megabytes = gateways.map((_, n) => `${bare.rssMb[n].toFixed(0)} to ${idle.rssMb[n].toFixed(0)}`);
  report([
    ...Object.keys(ways).map((name) => ({
      measure: `${name}: median ms alone, and calls a second ${AT_ONCE} at once`,
      figure: `${latency[name].toFixed(1)}, ${rate[name].toFixed(0)}`,
    })),
    { measure: 'Forwarded against direct: time of one call', figure: (latency.forwarded / latency.direct).toFixed(2) },
    { measure: '  calls a second', figure: (rate.forwarded / rate.direct).toFixed(2) },
    ...loadRows('Three idle gateways, a second', (name) => bare[name] / bare.seconds, 1),
    ...loadRows(`The same with ${count} idle agents`, (name) => idle[name] / idle.seconds, 1),
    { measure: "  each gateway's resident MB", figure: megabytes.join(', ') },
    {
      measure: '  hosts at each',
      figure: (await holder.api('/api/gateways')).gateways.map(({ hosts }) => hosts).join(),
    },
    ...loadRows('One agent that joins and connects', (name) => beyondBare(joining, name) / count, 1),
    ...Object.entries(busy).flatMap(([way, load]) =>
      loadRows(`One ${way} call`, (name) => beyondBare(load, name) / calls, 2),
    ),
  ]);
});

/** The names "direct" and "forwarded" are right only while the host is with the first gateway. */
async function requireHolder(holder) {
  const { gateways } = await holder.api('/api/gateways');
  if (gateways[0].hosts !== 1) throw new Error(`web-1 has left the first gateway: ${JSON.stringify(gateways)}`);
}

async function callOneByOne(at) {
  const times = [];
  while (times.length < ONE_BY_ONE) times.push(await millisecondsOf(() => at.echo('web-1')));
  return median(times);
}

async function callTogether(at, calls) {
  let left = calls;
  const work = async () => {
    while (left-- > 0) await at.echo('web-1');
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
}

async function loadDuring(postgres, gateways, work) {
  const usages = () => gateways.map(({ process }) => usageOf(process.pid));
  const look = async () => ({
    ...(await postgres.load()),
    gatewayCpuMs: usages().reduce((sum, { cpuMs }) => sum + cpuMs, 0),
    seconds: performance.now() / 1000,
  });
  const before = await look();
  await work();
  const changes = Object.entries(await look()).map(([name, value]) => [name, value - before[name]]);
  return { ...Object.fromEntries(changes), rssMb: usages().map(({ rssMb }) => rssMb) };
}
