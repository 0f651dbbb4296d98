import type { AuditLog } from '@myrmex/audit/node';
import { type Alarms, GATEWAY_ITSELF, subjectInChain } from '../../hosts/alarms.ts';
import type { LogCopy } from '../../store/log-copy.ts';

interface Parts {
  log: AuditLog;
  logCopy: LogCopy | undefined;
  alarms: Alarms;
}

/** A gateway whose files disagree with their copy does not start, since each line that it wrote would fork its chain. */
export async function requireAgreeingCopy({ log, logCopy, alarms }: Parts): Promise<void> {
  let raising: Promise<unknown> | undefined;
  const raise = (subject: string, message: string): void => {
    raising = alarms.raiseUnlogged(GATEWAY_ITSELF, 'gateway_log_tampered', subjectInChain(log.name, subject), message);
  };
  logCopy?.on('tampered', raise);
  try {
    await logCopy?.check();
  } finally {
    logCopy?.off('tampered', raise);
    await raising;
  }
}

export async function followLog({ log, logCopy, alarms }: Parts): Promise<void> {
  logCopy?.on('tampered', (subject, message) => {
    void alarms.raise(GATEWAY_ITSELF, 'gateway_log_tampered', subjectInChain(log.name, subject), message);
  });
  await logCopy?.follow();
}
