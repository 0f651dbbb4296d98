import type { Alarm, HostLease } from '@myrmex/protocol';
import { sql } from 'kysely';
import type { Logger } from 'pino';
import type { AgentStore, HostScope } from '../store/agents.ts';
import type { Database } from '../store/database.ts';
import type { Journal } from '../store/journal.ts';

export type AlarmKind =
  | 'agent_log_tampered'
  | 'agent_file_tampered'
  | 'gateway_log_tampered'
  | 'gateway_log_restored'
  | 'receipt_invalid'
  | 'undo_failed';

/** The subject of an alarm about one of several gateways' logs starts with that log's name. */
export function subjectInChain(logName: string, subject: string): string {
  return `${logName} ${subject}`;
}

/** Tampering cannot be undone, so its alert ends when there has been no new sign for this long. */
export const TAMPERING_MS = 86_400_000;

interface Parts {
  db: Database;
  agents: AgentStore;
  journal: Journal;
  logger: Logger;
  now: () => Date;
}

export class Alarms {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Raised once for each agent, kind and subject. Never rejects, and says whether it is new. */
  async raise(agentId: string, kind: AlarmKind, subject: string, message: string): Promise<boolean> {
    const isNew = await this.raiseUnlogged(agentId, kind, subject, message);
    if (isNew) await this.#parts.journal.after('alarm.raised', { agent_id: agentId, kind, message });
    return isNew;
  }

  /** For a gateway whose log must be left as it was found. */
  async raiseUnlogged(agentId: string, kind: AlarmKind, subject: string, message: string): Promise<boolean> {
    const { db, logger, now } = this.#parts;
    const isNew = await db
      .insertInto('alarms')
      .values({ agent_id: agentId, kind, subject, message, time: now().toISOString() })
      .onConflict((conflict) => conflict.doNothing())
      .executeTakeFirst()
      .then(
        ({ numInsertedOrUpdatedRows }) => numInsertedOrUpdatedRows === 1n,
        // An alarm that cannot be stored must still be heard.
        () => true,
      );
    if (isNew) logger.error({ agent_id: agentId }, `ALARM: ${message}`);
    return isNew;
  }

  /**
   * Each agent's newest of each kind is chosen first, so that a flood from one host hides no other alarm. The alarm of a
   * failed undo stands only while its lease is among `failed`.
   */
  async newest(scope: HostScope, failed: readonly HostLease[]): Promise<Alarm[]> {
    const { db, agents } = this.#parts;
    const query = db.selectFrom('alarms').select(['time', 'agent_id', 'kind', 'message', 'subject']);
    const owed = failed.map(({ lease_id }) => lease_id);
    const chosen = await query
      .where(agents.inScope('agent_id', scope))
      .where((eb) => eb.or([eb('kind', '!=', 'undo_failed'), ...(owed.length > 0 ? [eb('subject', 'in', owed)] : [])]))
      .orderBy(sql`row_number() over (partition by agent_id, kind order by time desc)`)
      .orderBy('time', 'desc')
      .limit(20)
      .execute();
    return chosen
      .map(({ subject, ...alarm }) => ({
        ...alarm,
        stderr: failed.find(({ lease_id }) => lease_id === subject)?.stderr,
      }))
      .sort((a, b) => b.time.localeCompare(a.time));
  }
}
