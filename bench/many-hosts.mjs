// One command on many hosts, from the start of the client: Myrmex beside Ansible. Each of our hosts is a process of its
// own, and Ansible's are names for one sshd. Usage: node bench/many-hosts.mjs [ROUNDS] [HOSTS]
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { held, millisecondsOf, report, sideBySide } from './support/figures.mjs';
import { ECHO, startGateway } from './support/gateway.mjs';
import { startAnsible } from './support/peers.mjs';
import { bin, countArgument, withWorkbench } from './support/workbench.mjs';

/** The default of `myrmex exec`. */
const AT_ONCE = 16;
const rounds = countArgument(5, 'rounds');
const hosts = Array.from({ length: countArgument(50, 'hosts', 1) }, (_, n) => `host-${String(n + 1).padStart(3, '0')}`);

await withWorkbench(async (bench) => {
  const ansible = await startAnsible(bench, hosts, AT_ONCE);
  const gateway = await startGateway(bench);
  for (const host of hosts) await gateway.addAgent(host);

  /** `answeredIn` gives the hosts that printed what `ECHO` does, which must be all of them. */
  const timed =
    ([program, ...args], answeredIn) =>
    () =>
      millisecondsOf(async () => {
        const env = { ...bench.env, ...gateway.env, LC_ALL: 'C.UTF-8' };
        const { stdout } = await promisify(execFile)(program, args, { cwd: bench.dir, env });
        if (answeredIn(stdout).sort().join() !== hosts.join()) throw new Error(`${program} printed:\n${stdout}`);
      });
  const inResults = (stdout) =>
    JSON.parse(stdout).results.flatMap((one) => (one.stdout === 'hi\n' ? one.agent_id : []));
  const inLines = (stdout) =>
    [...stdout.matchAll(/^(\S+) \| CHANGED \| rc=0 \| \(stdout\) hi\b/gm)].map(([, host]) => host);
  const measures = {
    myrmex: timed(bin('myrmex', 'exec', hosts.join(), '-o', 'json', '--', ...ECHO), inResults),
    command: timed(ansible('command'), inLines),
    raw: timed(ansible('raw'), inLines),
  };
  // The first round warms both sides up.
  await sideBySide(1, measures);
  const ms = await sideBySide(rounds, measures);

  report([
    { measure: `One command on ${hosts.length} hosts, ms: myrmex exec`, figure: ms.myrmex.toFixed(0) },
    { measure: '  Ansible, with its module "command"', figure: ms.command.toFixed(0) },
    { measure: '  with "raw", which starts no Python on the host', figure: ms.raw.toFixed(0) },
    held('  Times as fast as Ansible', ms.command / ms.myrmex, { least: 10 }, 1),
    { measure: '  as with "raw"', figure: (ms.raw / ms.myrmex).toFixed(1) },
  ]);
});
