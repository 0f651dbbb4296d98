// Runs benchmarks one after another, and exits with 1 if any failed or missed a target.
// Usage: npm run bench [-- NAME… FLAG…]
import { spawnSync } from 'node:child_process';
import { cpus } from 'node:os';
import { fileURLToPath } from 'node:url';

const TARGETS = ['calls', 'many-hosts', 'fleet', 'verify', 'idle-agent', 'scale', 'load', 'trial-overhead'];
const OTHERS = [
  'gateways',
  'failover',
  'audit-search',
  'polling',
  'tracing',
  'schedule-memory',
  'dashboard-scale',
  'verdicts',
  'hunt',
  'hunt-search',
  'hunt-real',
  'agents',
  'explore',
  'explore-by-hand',
];

const args = process.argv.slice(2);
// The names that follow `agents`, `explore` or `hunt-real` are those of targets, and so are passed on like flags.
const firstFlag = args.findIndex(
  (arg, index) => arg.startsWith('-') || ['agents', 'explore', 'hunt-real'].includes(args[index - 1]),
);
const flags = firstFlag < 0 ? [] : args.splice(firstFlag);
const names = args.length > 0 ? args : TARGETS;
const unknown = names.find((name) => ![...TARGETS, ...OTHERS].includes(name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${[...TARGETS, ...OTHERS].join(', ')}`);
  process.exit(2);
}

console.log(`Node.js ${process.version} on ${cpus().length} cores of ${cpus()[0].model}`);
for (const name of names) {
  console.log(`\n== ${name}`);
  const script = fileURLToPath(new URL(`${name}.mjs`, import.meta.url));
  const { status, signal } = spawnSync(process.execPath, ['--expose-gc', script, ...flags], { stdio: 'inherit' });
  if (status !== 0) process.exitCode = 1;
  if (signal || status === 130) break;
}
