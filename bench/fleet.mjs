// A gateway with a large fleet, before and after it is restarted. Usage: node bench/fleet.mjs [STAND_INS]
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { apiOf } from './support/api.mjs';
import { held, median, millisecondsOf, report, usageOf } from './support/figures.mjs';
import { startGateway } from './support/gateway.mjs';
import { countArgument, freePort, until, withWorkbench } from './support/workbench.mjs';

/** Long enough for an agent to count its connection as stable, and so to come back at its fastest. */
const SETTLED_MS = 35_000;
const GIVE_UP_SECONDS = 300;
const CALL_GAP_MS = 100;
const NEWCOMER_GAP_MS = 2000;
const count = countArgument(10_000, 'stand-ins');

await withWorkbench(async (bench) => {
  const gateway = await startGateway(bench);
  const bare = await bareTunnels(bench);
  const signed = await bareTunnels(bench, '--signed');
  await gateway.addAgent('web-1');
  const standIns = await gateway.addStandIns(count);
  const start = usageOf(gateway.process.pid);
  await sleep(SETTLED_MS);
  const idle = usageOf(gateway.process.pid);
  await gateway.untilOnline(count + 1);

  const connectionsBefore = await connectionsOf(standIns);
  const standInsMs = usageOf(standIns.pid).cpuMs;
  const stoppedAt = performance.now();
  const seconds = () => (performance.now() - stoppedAt) / 1000;
  await gateway.process.stop();
  await gateway.start();
  const listeningAfter = seconds();
  const calls = keepAsking(() => gateway.echo('web-1'), CALL_GAP_MS, seconds);
  const newcomers = keepAsking(() => apiOf(gateway.env)('/api/status'), NEWCOMER_GAP_MS, seconds);
  await gateway.untilOnline(count + 1, GIVE_UP_SECONDS);
  const backAfter = seconds();
  const [back, standInsBack] = [usageOf(gateway.process.pid), usageOf(standIns.pid)];
  const [{ firstAfter, times, failed }, fresh] = await Promise.all([calls.stop(), newcomers.stop()]);
  await sleep(SETTLED_MS);
  const { agents, alarms } = await gateway.api('/api/status');
  if (agents.offline > 0 || alarms.length > 0)
    throw new Error(`the fleet is unwell: ${JSON.stringify({ agents, alarms })}`);
  // Each handshake needs a connection, so this also counts those that the gateway spent nothing on.
  const connections = (await connectionsOf(standIns)) - connectionsBefore;
  const after = usageOf(gateway.process.pid);
  const memory = (measure, megabytes) => [
    { measure, figure: megabytes.toFixed(0) },
    held('    to the floor', megabytes / bare.rssMb, { most: 1.25 }),
  ];

  report([
    ...memory(`Gateway with ${count} stand-ins, resident MB: idle`, idle.rssMb),
    ...memory('  at its peak while they enrolled', idle.peakMb),
    ...memory('  at its peak after a restart', after.peakMb),
    { measure: '  idle, % of one core', figure: ((100 * (idle.cpuMs - start.cpuMs)) / SETTLED_MS).toFixed(1) },
    { measure: 'Seconds from SIGTERM: the next gateway listens', figure: listeningAfter.toFixed(1) },
    { measure: '  the real agent serves its first call', figure: firstAfter.toFixed(1) },
    { measure: '  all are back', figure: backAfter.toFixed(1) },
    held('    to the floor', backAfter / bare.seconds, { most: 1.5 }),
    held(`  wasted, % of ${connections} handshakes`, (100 * (connections - count)) / connections, { most: 5 }, 1),
    { measure: '  CPU seconds until then: gateway', figure: (back.cpuMs / 1000).toFixed(1) },
    { measure: '  stand-ins', figure: ((standInsBack.cpuMs - standInsMs) / 1000).toFixed(1) },
    held('Calls from the first until all are back: served', times.length, { least: 1 }, 0),
    held('  failed', failed, { most: 0 }, 0),
    { measure: '  median and slowest, ms', figure: medianAndSlowest(times) },
    held('Requests on a new connection meanwhile: served', fresh.times.length, { least: 1 }, 0),
    held('  failed', fresh.failed, { most: 0 }, 0),
    { measure: '  median and slowest, ms', figure: medianAndSlowest(fresh.times) },
    { measure: `Node.js accepting ${count} bare WebSockets over TLS: seconds`, figure: bare.seconds.toFixed(1) },
    { measure: '  CPU seconds', figure: (bare.cpuMs / 1000).toFixed(1) },
    { measure: '  resident MB', figure: bare.rssMb.toFixed(0) },
    { measure: "  with a tunnel's signatures and heartbeats: seconds", figure: signed.seconds.toFixed(1) },
    { measure: '    to the floor', figure: (signed.seconds / bare.seconds).toFixed(2) },
  ]);
});

/** The floor: the same number of connections to a server that does nothing with them. */
async function bareTunnels(bench, ...flags) {
  const script = [process.execPath, fileURLToPath(new URL('support/bare-tunnels.mjs', import.meta.url))];
  const port = String(await freePort());
  const server = await bench.serve([...script, 'serve', port, ...flags], /listening/);
  const start = performance.now();
  const clients = await bench.serve([...script, 'connect', port, String(count), ...flags], /connected/);
  const usage = { ...usageOf(server.pid), seconds: (performance.now() - start) / 1000 };
  await clients.stop();
  await server.stop();
  return usage;
}

async function connectionsOf(standIns) {
  standIns.stderr = '';
  process.kill(standIns.pid, 'SIGUSR2');
  return Number(await until(() => /(\d+) connections/.exec(standIns.stderr)?.[1]));
}

function medianAndSlowest(times) {
  return `${median(times)?.toFixed(0)}, ${Math.max(...times).toFixed(0)}`;
}

/** One request after another. Failures count from the first answer on, since a host is offline until its own return. */
function keepAsking(ask, gapMs, seconds) {
  const outcome = { firstAfter: Number.NaN, times: [], failed: 0 };
  let isWanted = true;
  const calling = (async () => {
    for (; isWanted; await sleep(gapMs)) {
      try {
        outcome.times.push(await millisecondsOf(ask));
        if (outcome.times.length === 1) outcome.firstAfter = seconds();
      } catch {
        if (outcome.times.length > 0) outcome.failed++;
      }
    }
    return outcome;
  })();
  return {
    stop() {
      isWanted = false;
      return calling;
    },
  };
}
