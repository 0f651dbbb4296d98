import { readFileSync } from 'node:fs';

export interface ProcessStat {
  /** It has ended, and only waits to be collected. */
  zombie: boolean;
  parent: number;
  session: number;
  /** It counts from the boot. */
  startTicks: number;
}

/** Reads /proc/PID/stat, and throws if there is none. */
export function readProcessStat(pid: number): ProcessStat {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  // The command's name comes first and may hold spaces and parentheses.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const zombie = fields[0] === 'Z' || fields[0] === 'X';
  return { zombie, parent: Number(fields[1]), session: Number(fields[3]), startTicks: Number(fields[19]) };
}

export function readBootId(): string {
  return readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
}
