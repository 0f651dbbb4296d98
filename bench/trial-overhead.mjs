// What Myrmex adds to an AI trial: a shell script as the target, in its sandbox, through a real gateway and agent.
// Each trial is a run of its own, so none overlaps another. This checkout and the release take turns, so that a busy spell
// hits both alike. Usage: node bench/trial-overhead.mjs [TRIALS] [BUILT_CHECKOUT_IN_PLACE_OF_THE_RELEASE]
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { held, MS_PER_TICK, median, millisecondsOf, report } from './support/figures.mjs';
import { startGateway } from './support/gateway.mjs';
import { builtRelease } from './support/release.mjs';
import { countArgument, Workbench, withWorkbench } from './support/workbench.mjs';

const SHELL = '/bin/sh';
const LONG_SECONDS = 10;
const LONG_TRIALS = 3;
const FIGURES = {
  'the bare target, ms': ({ bare }) => bare,
  'overhead of a trial, ms': ({ trial, bare }) => trial - bare,
  'a whole "myrmex run" of one trial, ms': ({ command }) => command,
  'CPU time, apart from the CLI, ms': ({ cpu }) => cpu,
  'processes that the agent started': ({ processes }) => processes,
};
const count = countArgument(20, 'trials');
const releaseFolder = process.argv[3] ? resolve(process.argv[3]) : builtRelease();

/**
 * A trial's supervisor detaches, so its time goes to whichever process reaps it. This therefore adds up every other
 * process in sight, with its reaped children. On a busy machine, run the script in a PID namespace of its own.
 */
function cpuMsOfOthers() {
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name) && Number(name) !== process.pid);
  const ticks = pids.flatMap((pid) => {
    try {
      return readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ').slice(11, 15);
    } catch {
      return [];
    }
  });
  return ticks.reduce((sum, each) => sum + Number(each), 0) * MS_PER_TICK;
}

/** Gives a function that measures one trial, whose target first sleeps for so many seconds. */
async function setUp(bench) {
  const gateway = await startGateway(bench);
  bench.configure('trial_config.json', { runtimes: { shell: { kind: 'command', argv: [SHELL] } } });
  const agent = await gateway.addAgent('bench', { allowed_commands: [bench.allowlistEntry('trial')] });
  // Each call is a process, and so is the undo of each lease.
  const processesSoFar = () =>
    readFileSync(bench.path(agent.folder, 'audit.log'), 'utf8').match(/"event":"(call\.started|lease\.closed)"/g)
      ?.length ?? 0;

  async function measure(seconds) {
    const prompt = seconds > 0 ? `sleep ${seconds}; echo done` : 'echo done';
    const turn = { prompt, expect: [{ answer_contains: 'done' }], reference: [{ answer: 'done' }] };
    bench.configure('scenario.json', { version: 1, kind: 'ai', id: 'overhead', turns: [turn] });
    const bare = seconds * 1000 + (await millisecondsOf(() => execFileSync(SHELL, { input: 'echo done' })));
    const [cpuBefore, processesBefore] = [cpuMsOfOthers(), processesSoFar()];
    let trial;
    const command = await millisecondsOf(() => {
      const run = gateway.cli(
        'run',
        'scenario.json',
        '--agent',
        'bench',
        '--runtime',
        'shell',
        '--reference',
        '-o',
        'json',
      );
      [trial] = JSON.parse(run).scenarios[0].trials;
    });
    if (trial.verdict !== 'passed') throw new Error(`the trial did not pass: ${JSON.stringify(trial)}`);
    const [cpu, processes] = [cpuMsOfOthers() - cpuBefore, processesSoFar() - processesBefore];
    return { bare, trial: trial.duration_ms, command, cpu, processes };
  }
  // The first run starts the orchestrator, and is not counted.
  await measure(0);
  return measure;
}

/** Prints the figures of both sides, and gives a function that finds their medians by label. */
async function compare(measures, rounds, seconds) {
  const sides = Object.entries(measures).map(([name, measure]) => ({ name, measure, samples: [] }));
  for (let round = 0; round < rounds; round++) {
    for (const { measure, samples } of round % 2 ? sides.toReversed() : sides) samples.push(await measure(seconds));
  }
  for (const { name, samples } of sides) {
    const rows = Object.entries(FIGURES).map(([label, pick]) => {
      const values = samples.map(pick);
      const [middle, least, most] = [median(values), Math.min(...values), Math.max(...values)].map(Math.round);
      return { measure: `  ${label}`, figure: `${middle} (${least} to ${most})` };
    });
    report([{ measure: `${name}, a turn of ${seconds} s: median of ${rounds}, and range`, figure: '' }, ...rows]);
  }
  return (label) => sides.map(({ samples }) => median(samples.map(FIGURES[label])));
}

await withWorkbench(async (bench) => {
  const release = new Workbench({ checkout: releaseFolder });
  try {
    const measures = { 'This checkout': await setUp(bench), 'The release': await setUp(release) };
    const short = await compare(measures, count, 0);
    const long = await compare(measures, Math.min(count, LONG_TRIALS), LONG_SECONDS);

    const [now, before] = short('overhead of a trial, ms');
    const [[inShort], [inLong]] = [short, long].map((medians) => medians('processes that the agent started'));
    report([
      held("Overhead of a trial, to the release's", now / before, { most: 0.5 }),
      held(`Further processes for a turn of ${LONG_SECONDS} s`, inLong - inShort, { most: 0 }, 0),
    ]);
  } finally {
    await release.close();
  }
});
