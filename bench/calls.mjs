// Running `/bin/echo hi` on a host: Myrmex beside OpenSSH and NRPE. Usage: node bench/calls.mjs [ROUNDS]
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { held, millisecondsOf, report, sideBySide, usageOf } from './support/figures.mjs';
import { ECHO, startGateway } from './support/gateway.mjs';
import { startNrpe, startSsh } from './support/peers.mjs';
import { bin, countArgument, ROOT, withWorkbench } from './support/workbench.mjs';

const AT_ONCE = 16;
const ROUND_MS = 3000;
/** V8 takes about this many to finish optimising. */
const WARM_UP_CALLS = 3000;
const rounds = countArgument(5, 'rounds');

await withWorkbench(async (bench) => {
  const ssh = await startSsh(bench);
  const nrpe = await startNrpe(bench);
  const gateway = await startGateway(bench);
  const agent = await gateway.addAgent('web-1');

  /** Starts a client and waits for it. Rejects unless it printed what `ECHO` does. */
  async function client([program, ...args]) {
    const { stdout } = await promisify(execFile)(program, args, {
      cwd: bench.dir,
      env: { ...bench.env, ...gateway.env },
    });
    if (stdout !== 'hi\n') throw new Error(`${program} printed ${JSON.stringify(stdout)}`);
  }

  /** The gateway goes on verifying and indexing its logs after the calls, which must not be at a peer's expense. */
  async function rateAlone(argv) {
    process.kill(gateway.process.pid, 'SIGSTOP');
    return callsPerSecond(() => client(argv)).finally(() => process.kill(gateway.process.pid, 'SIGCONT'));
  }

  let calls = 0;
  const call = () => gateway.echo('web-1').then(() => calls++);
  while (calls < WARM_UP_CALLS) await callsPerSecond(call);
  calls = 0;
  const daemons = [gateway, agent].map(({ process: { pid } }) => ({ pid, before: usageOf(pid).cpuMs }));
  const rate = await sideBySide(rounds, {
    myrmex: () => callsPerSecond(call),
    ssh: () => rateAlone(ssh.multiplexed),
    nrpe: () => rateAlone(nrpe),
    spawn: () => rateAlone(ECHO),
  });
  const [gatewayMs, agentMs] = daemons.map(({ pid, before }) => (usageOf(pid).cpuMs - before) / calls);

  const request = ['--arguments', JSON.stringify({ name: ECHO[0], args: ECHO.slice(1) })];
  const body = JSON.stringify({ name: 'web-1__run_command', arguments: JSON.parse(request[1]) });
  const bareCall = [process.execPath, join(ROOT, 'bench/support/bare-call.cjs'), body];
  const once = await sideBySide(3 * rounds, {
    myrmex: () => millisecondsOf(() => client(bin('myrmex', 'call', 'web-1__run_command', ...request))),
    ssh: () => millisecondsOf(() => client(ssh.fresh)),
    floor: () => millisecondsOf(() => client(bareCall)),
    node: () => millisecondsOf(() => client([process.execPath, '-e', 'process.stdout.write("hi\\n")'])),
  });

  report([
    { measure: `Calls a second, ${AT_ONCE} at once: Myrmex`, figure: rate.myrmex.toFixed(0) },
    { measure: '  OpenSSH over ControlMaster', figure: rate.ssh.toFixed(0) },
    { measure: '  NRPE with TLS', figure: rate.nrpe.toFixed(0) },
    { measure: '  Node.js doing nothing but start the command', figure: rate.spawn.toFixed(0) },
    held('  Myrmex to OpenSSH', rate.myrmex / rate.ssh, { least: 2.5 }),
    held('  Myrmex to NRPE', rate.myrmex / rate.nrpe, { least: 4 }),
    { measure: '  CPU a call, gateway, ms', figure: gatewayMs.toFixed(2) },
    { measure: '  CPU a call, agent without its child, ms', figure: agentMs.toFixed(2) },
    { measure: 'One call from process start, ms: myrmex call', figure: once.myrmex.toFixed(0) },
    { measure: '  a fresh ssh', figure: once.ssh.toFixed(0) },
    { measure: '  Node.js making that one request', figure: once.floor.toFixed(0) },
    { measure: '  Node.js printing a line', figure: once.node.toFixed(0) },
    held('  myrmex call to ssh', once.myrmex / once.ssh, { most: 0.5 }),
  ]);
});

async function callsPerSecond(call) {
  let count = 0;
  const deadline = performance.now() + ROUND_MS;
  const work = async () => {
    for (; performance.now() < deadline; count++) await call();
  };
  const ms = await millisecondsOf(() => Promise.all(Array.from({ length: AT_ONCE }, work)));
  return (count / ms) * 1000;
}
