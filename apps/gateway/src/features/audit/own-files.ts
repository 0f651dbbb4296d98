import { setTimeout as sleep } from 'node:timers/promises';
import { peekHead } from '@myrmex/audit';
import { type AuditLog, LogWatch } from '@myrmex/audit/node';
import { GATEWAY } from '@myrmex/protocol';
import { type Alarms, subjectInChain } from '../../hosts/alarms.ts';
import type { LogCopy } from '../../store/log-copy.ts';
import { fileReader } from './chain-reader.ts';
import { chainSource } from './log-source.ts';
import { Pace } from './pace.ts';
import { readLog } from './read-log.ts';

const LOOK_MS = 1000;
/** One act leaves several signs in the files, which are found within moments of each other. */
const ONE_ACT_MS = 60_000;

interface Parts {
  log: AuditLog;
  logCopy: LogCopy | undefined;
  alarms: Alarms;
}

/** A gateway whose files disagree with their copy does not start, since each line that it wrote would fork its chain. */
export async function requireAgreeingCopy({ log, logCopy, alarms }: Parts): Promise<void> {
  let raising: Promise<unknown> | undefined;
  const raise = (subject: string, message: string): void => {
    raising = alarms.raiseUnlogged(GATEWAY, 'gateway_log_tampered', subjectInChain(log.name, subject), message);
  };
  logCopy?.on('tampered', raise);
  try {
    await logCopy?.check();
  } finally {
    logCopy?.off('tampered', raise);
    await raising;
  }
}

/**
 * On PostgreSQL, copies the log from now on, and watches its files until the copy stops. The leader checks only the
 * copies, so each gateway must notice for itself what is done to its files.
 */
export async function followLog({ log, logCopy, alarms }: Parts): Promise<void> {
  if (!logCopy) return;
  const raise = (subject: string, message: string): void =>
    void alarms.raise(GATEWAY, 'gateway_log_tampered', subjectInChain(log.name, subject), message);
  let quietUntilMs = 0;
  const raiseOnce = (subject: string, message: string): void => {
    if (performance.now() < quietUntilMs) return;
    quietUntilMs = performance.now() + ONE_ACT_MS;
    raise(subject, message);
  };
  const pace = new Pace();
  logCopy.on('tampered', raise).once('stopped', () => pace.stop());
  await logCopy.follow();
  const watch = new LogWatch(log, ({ id, message }) => raiseOnce(id, `at ${log.name}, ${message}`));
  void keepTrying(pace, async () => {
    await watch.look();
    return false;
  });
  void keepTrying(pace, async () => {
    const problem = await walk(log, pace);
    // Retention may have moved the log's start under the first reading.
    if (problem && (await walk(log, pace))?.seq === problem.seq)
      raiseOnce(
        `files:${problem.seq}`,
        `the files of ${log.name} no longer lead to its copy in the database: ${problem.reason}`,
      );
    return true;
  });
}

/** Finds what was done while the gateway was stopped. The last line agrees with the copy, so the hashes vouch for the rest. */
async function walk(log: AuditLog, pace: Pace): Promise<{ seq: number; reason: string } | undefined> {
  const head = log.head();
  const chain = {
    id: '',
    log: log.name,
    isOwn: true,
    keys: log.keys,
    latestSeq: log.seq,
    head,
    reader: fileReader(log.path),
  };
  const source = chainSource(() => chain, { witnessed: () => [], learn() {} });
  return (await readLog(source, pace, { proven: peekHead(head ?? ''), file() {} })).problem;
}

async function keepTrying({ signal }: Pace, isDone: () => Promise<boolean>): Promise<void> {
  const rest = (): Promise<boolean> => sleep(LOOK_MS, true, { signal, ref: false }).catch(() => false);
  while ((await rest()) && !(await isDone().catch(() => false)));
}
