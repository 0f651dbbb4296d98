// Whether the scheduler's memory and database stay flat over 100,000 runs, under a clock that this script moves.
// Real: the config, the scheduler, its claims and history in SQLite, the states, the alerts, the audit log, retention.
// Stood in for: all that a run does, so no gate, campaign, orchestrator or host takes part, and no page is sent.
// Usage: node --expose-gc bench/schedule-memory.mjs [RUNS]
import { cpus } from 'node:os';
import { sql } from 'kysely';
import { importSource } from './support/source.mjs';
import { withWorkbench } from './support/workbench.mjs';

const [TASKS, INTERVAL_SECONDS, SAMPLES] = [10, 60, 10];
/** Less than the smallest object. */
const MOST_BYTES_A_RUN = 10;

const total = Number(process.argv[2] ?? 100_000);
if (!Number.isInteger(total / (TASKS * SAMPLES)) || total < 50_000)
  throw new Error('the argument is a number of runs: a multiple of 100, from 50000');

const { openRig, task } = await importSource('test/schedules/rig.ts');
await withWorkbench(async ({ dir }) => {
  const tasks = Array.from({ length: TASKS }, (_, n) => task({ name: `t${n}`, interval_seconds: INTERVAL_SECONDS }));
  const rig = await openRig({ dir }, { scheduled_tasks: tasks });
  // The disk's speed is not what is measured, and waiting for it would take many minutes.
  await sql`pragma synchronous = off`.execute(rig.services.db);
  report(await measure(rig));
  await rig.close();
});

async function measure(rig) {
  let runs = 0;
  // Each task has an outage of five runs in every 500, and no two reasons are the same.
  rig.perform = async (_task, { n }) => {
    runs++;
    return { outcome: n % 500 < 495 ? 'good' : 'bad', reason: `the answer to request ${runs}`, latencyMs: n % 40 };
  };
  const samples = [];
  for (let tick = 1; runs < total; tick++) {
    await rig.pass(INTERVAL_SECONDS);
    if (tick % 100 === 0) await rig.prune();
    if (runs % (total / SAMPLES) === 0) samples.push({ runs, ...(await sample(rig)) });
  }
  return samples;
}

async function sample({ prune, services: { db } }) {
  await prune();
  const sizes = sql`select (select count(*) from schedule_runs) as rows, (select count(*) from alerts) as alerts,
    page_count * page_size as bytes from pragma_page_count, pragma_page_size`;
  const { rows } = await sizes.execute(db);
  globalThis.gc();
  return { ...rows[0], ...process.memoryUsage() };
}

function report(samples) {
  const mib = (bytes) => (bytes / 2 ** 20).toFixed(2);
  const print = (cells) => console.log(cells.map((cell) => String(cell).padStart(14)).join(''));
  const { user, system } = process.cpuUsage();
  console.log(`${total} scheduled runs, Node.js ${process.version}, ${cpus().length} x ${cpus()[0].model}`);
  console.log(`CPU time: ${((user + system) / 1e6).toFixed(0)} s\n`);
  print(['Runs', 'Heap, MiB', 'RSS, MiB', 'History rows', 'Alerts', 'Database, MiB']);
  for (const { runs, heapUsed, rss, rows, alerts, bytes } of samples)
    print([runs, mib(heapUsed), mib(rss), rows, alerts, mib(bytes)]);
  // By the second sample the history is full and the code is compiled.
  const [from, to] = [samples[1], samples.at(-1)];
  const growth = (to.heapUsed - from.heapUsed) / (to.runs - from.runs);
  console.log(`\nGrowth of the heap from run ${from.runs}: ${growth.toFixed(1)} bytes a run\n`);
  if (growth > MOST_BYTES_A_RUN || to.rows > from.rows) throw new Error('memory or history is not flat');
}
