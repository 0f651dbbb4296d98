import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ROOT, scratch, start, until } from '../support/processes.ts';

const RUNNER = join(ROOT, 'examples/game-day/run.mjs');
export const ETCD = ['etcd', 'etcdctl', 'nft', 'ip'];

/** Starts the runner as a user would, and stops it when the test ends. `wrap` goes before its argv. */
export function startGameDay(args, { wrap = [], out = scratch(), runner = RUNNER } = {}) {
  const day = start([...wrap, process.execPath, runner, ...args, '--out', out], { cwd: out });
  onTestFinished(() => day.stop());
  return Object.assign(day, {
    out,
    results: () => JSON.parse(readFileSync(join(out, 'results.json'), 'utf8')).scenarios,
    /** Put before an argv to run it on that host of a cluster that is kept up. */
    on: (host) => [...wrap, join(out, 'on'), host],
  });
}

export async function startCluster(folder, options) {
  const day = startGameDay([folder, '--up'], options);
  let hasEnded = false;
  day.done.then(() => {
    hasEnded = true;
  });
  await until(() => hasEnded || existsSync(join(day.out, 'on')));
  if (hasEnded) throw new Error(`the runner ended:\n${day.stderr}`);
  return day;
}

export const jsonLines = (text) => text.split('\n').flatMap((line) => (line.startsWith('{') ? JSON.parse(line) : []));

/** Each time that a member became the leader, oldest first, by etcd's own logs. `logOf` gives a member's log. */
export async function electionsIn(logOf) {
  const elections = [];
  for (const member of ['etcd-1', 'etcd-2', 'etcd-3']) {
    for (const { msg, ts } of jsonLines(await logOf(member))) {
      if (/ became leader at term /.test(msg)) elections.push({ member, at: Date.parse(ts) });
    }
  }
  return elections.sort((a, b) => a.at - b.at);
}
