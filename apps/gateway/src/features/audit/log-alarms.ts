import { type Alarm, GATEWAY } from '@myrmex/protocol';
import { sql } from 'kysely';
import { type Alarms, subjectInChain, TAMPERING_MS } from '../../hosts/alarms.ts';
import type { AgentRecord } from '../../store/agents.ts';
import type { CallStore } from '../../store/calls.ts';
import type { Database } from '../../store/database.ts';
import type { Chain } from './chains.ts';
import { END_OF_TIME } from './find-calls.ts';
import type { Report } from './log-check.ts';

/** Marks the subject of an alarm that a check raised. */
const OF_A_CHECK = ':check:';

/** Whose log is meant: a host's, or a gateway's. */
export type Owner = AgentRecord | Chain;

export function isChain(owner: object): owner is Chain {
  return 'reader' in owner;
}

type StoredAlarm = Alarm & { subject: string };

interface Parts {
  db: Database;
  alarms: Alarms;
  calls: CallStore;
  now: () => Date;
}

/** Keeps the verdicts and the tampering alarms in step. */
export class LogAlarms {
  readonly #parts: Parts;
  #ofHosts = new Map<string, StoredAlarm>();
  #ofGateway: StoredAlarm[] = [];
  /** Those of them whose host is still enrolled as it was then. */
  #ofWitnesses = new Set<StoredAlarm>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async refresh(): Promise<void> {
    const { db } = this.#parts;
    const chain = sql`case when subject like 'gateway/%' then subject else '' end`;
    const ranked = db
      .selectFrom('alarms')
      .select(['time', 'agent_id', 'kind', 'subject', 'message'])
      .select(sql<number>`row_number() over (partition by agent_id, kind, ${chain} order by time desc)`.as('place'))
      .where('kind', 'in', ['agent_log_tampered', 'gateway_log_tampered']);
    const query = db.selectFrom(ranked.as('ranked')).selectAll().where('place', '=', 1).orderBy('time', 'desc');
    const newest = await query.execute();
    const ofGateway = newest.filter(({ kind }) => kind === 'gateway_log_tampered');
    const accusers = db.selectFrom('alarms').select('agent_id').where('kind', '=', 'gateway_log_tampered');
    const enrolled = db.selectFrom('agents').select(['id', 'enrolled_at']).where('revoked_at', 'is', null);
    const witnesses = ofGateway.length > 0 ? await enrolled.where('id', 'in', accusers).execute() : [];
    const enrolledAt = new Map(witnesses.map(({ id, enrolled_at }) => [id, enrolled_at]));
    const ofHosts = newest.filter(({ kind }) => kind === 'agent_log_tampered');
    this.#ofHosts = new Map(ofHosts.map((alarm) => [alarm.agent_id, alarm]));
    this.#ofGateway = ofGateway;
    this.#ofWitnesses = new Set(
      ofGateway.filter(({ agent_id, time }) => time >= (enrolledAt.get(agent_id) ?? END_OF_TIME)),
    );
  }

  /**
   * An alarm stands for as long as its alert, and then the log is judged by what it holds. That of a host about the
   * gateway's log stands on, because the gateway does not have all of the host's heads to judge by. It is only that
   * host's word, so it ends when the host is revoked.
   */
  standing(owner: Owner): Alarm | undefined {
    const since = new Date(this.#parts.now().getTime() - TAMPERING_MS).toISOString();
    const alarm = this.#against(owner).find((each) => each.time > since || this.#ofWitnesses.has(each));
    return alarm && { time: alarm.time, agent_id: alarm.agent_id, kind: alarm.kind, message: alarm.message };
  }

  /** Changes with each alarm that something other than a check raises against the log. */
  latestSign(owner: Owner): string | undefined {
    return this.#against(owner).find(({ subject }) => !subject.includes(OF_A_CHECK))?.subject;
  }

  reporterFor(owner: Owner): Report {
    return async ({ seq, reason, found_at }, checkedBefore) => {
      const { alarms, calls } = this.#parts;
      await this.refresh();
      // A witness or the host's own watch was quicker, and one act raises one alarm.
      const standing = this.standing(owner);
      if (standing && standing.time >= (checkedBefore ?? '')) return;
      const [agent, copy] = isChain(owner) ? [undefined, owner.copy && owner] : [owner, undefined];
      const whose = agent ? `"${agent.id}"` : copy ? `gateway ${copy.id}` : 'the gateway';
      const message = `the audit log of ${whose} fails at entry ${seq}: ${reason}`;
      const subject = `${copy ? subjectInChain(copy.log, '') : (agent?.first_key ?? '')}${OF_A_CHECK}${seq}:${found_at}`;
      const kind = agent ? 'agent_log_tampered' : 'gateway_log_tampered';
      await alarms.raise(agent?.id ?? GATEWAY, kind, subject, message);
      // "It is not in my log" no longer shows that a call did not run.
      if (agent) await calls.abandon(agent.id);
      await this.refresh();
    };
  }

  /** Newest first. A host that was enrolled again does not answer for the log of the one before. */
  #against(owner: Owner): StoredAlarm[] {
    if (isChain(owner)) return this.#ofGateway.filter(({ subject }) => isAbout(owner, subject));
    const alarm = this.#ofHosts.get(owner.id);
    return alarm?.subject.startsWith(owner.first_key) ? [alarm] : [];
  }
}

/** An alarm that names no chain was raised while the first gateway was alone. */
function isAbout({ log, copy }: Chain, subject: string): boolean {
  return subject.startsWith('gateway/') ? subject.startsWith(subjectInChain(log, '')) : !copy?.hasJoined;
}
