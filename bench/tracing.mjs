// What traces cost a call: off, on, and with a collector that never answers. Usage: node bench/tracing.mjs [ROUNDS]
import { once } from 'node:events';
import { createServer } from 'node:http';
import { loadavg } from 'node:os';
import { millisecondsOf, report, sideBySide, usageOf } from './support/figures.mjs';
import { startGateway } from './support/gateway.mjs';
import { countArgument, withWorkbench } from './support/workbench.mjs';

const AT_ONCE = 16;
const ROUND_CALLS = 480;
/** Their spans are more than may wait, so the gateway whose collector hangs is dropping some by the first round. */
const WARM_UP_ROUNDS = 5;
const rounds = countArgument(9, 'rounds');

await withWorkbench(async (bench) => {
  const requests = { '/on/v1/traces': 0, '/hanging/v1/traces': 0 };
  const collector = createServer((request, response) => {
    requests[request.url]++;
    request.resume().on('end', () => request.url.startsWith('/on/') && response.end());
  }).listen(0, '127.0.0.1');
  await once(collector.unref(), 'listening');

  const sides = {};
  for (const name of ['off', 'on', 'hanging']) {
    const otlp_endpoint = `http://127.0.0.1:${collector.address().port}/${name}`;
    sides[name] = await startGateway(bench, { tracing_enabled: name !== 'off', otlp_endpoint }, name);
    await sides[name].addAgent('web-1');
  }
  const each = (what) => Object.fromEntries(Object.entries(sides).map(([name, side]) => [name, what(side, name)]));
  const measures = each((gateway) => () => callsPerSecond(gateway));

  await sideBySide(WARM_UP_ROUNDS, measures);
  const before = each(({ process }) => usageOf(process.pid));
  const rate = await sideBySide(rounds, measures);
  const after = each(({ process }) => usageOf(process.pid));
  if (Object.values(requests).includes(0)) throw new Error(`a gateway sent no spans: ${JSON.stringify(requests)}`);

  const cpuMs = each((_gateway, name) => (after[name].cpuMs - before[name].cpuMs) / rounds / ROUND_CALLS);
  const beside = (values, name, digits) =>
    `${values[name].toFixed(digits)} (${(values[name] / values.off).toFixed(2)})`;
  report([
    ...Object.keys(sides).flatMap((name) => [
      { measure: `Traces ${name}: calls a second (and to off)`, figure: beside(rate, name, 0) },
      { measure: '  CPU a call, gateway, ms', figure: beside(cpuMs, name, 2) },
      { measure: '  peak memory, MB', figure: after[name].peakMb.toFixed(0) },
    ]),
    { measure: "The machine's load in the last minute", figure: loadavg()[0].toFixed(1) },
  ]);
});

async function callsPerSecond(gateway) {
  const work = async () => {
    for (let n = 0; n < ROUND_CALLS / AT_ONCE; n++) await gateway.echo('web-1');
  };
  return (ROUND_CALLS / (await millisecondsOf(() => Promise.all(Array.from({ length: AT_ONCE }, work))))) * 1000;
}
