import { type AlertContext, type AlertKind, AlertTarget, canonicalJson, shorten } from '@myrmex/protocol';
import { newId } from '../../base/id.ts';
import type { Database } from '../../store/database.ts';
import { holdName } from '../../store/dialect.ts';
import type { AlertRow } from '../../store/schema.ts';
import { Outbox } from './outbox.ts';
import type { AlertSettings } from './settings.ts';

const SUMMARY_CHARACTERS = 1000;
const CHANGES_PER_COMMIT = 200;

export interface AlertSpec {
  /** Names what is watched, such as `soak:checkout`. At most one alert fires for a key. */
  key: string;
  kind: AlertKind;
  /** A token sees the alert only if its scope holds all of them. */
  agent_ids: readonly string[];
  dimension: string;
  /** It leaves the gateway, so it holds no argv and no output. */
  summary: string;
  value?: number | undefined;
  threshold?: number | undefined;
  /** The alert keeps what it fired with, so that its end reaches whoever heard of its start. */
  context?: AlertContext | undefined;
  /** See `TrialWatch`. It is stored and pages nobody, until it is set again without this. */
  during_trial?: boolean | undefined;
}

interface Parts {
  db: Database;
  setup: { id: string };
  policy: () => { alerts: AlertSettings };
  now: () => Date;
}

/** The one alert path. It stores changes of state with their pages, and sends nothing itself. */
export class Alerts {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /**
   * Says how things stand, and gives whether that is a change. Saying it again, even in other words, does nothing.
   * Within a transaction, pass it as `db`: there is one connection, so without it this waits for ever.
   */
  set(spec: AlertSpec, firing: boolean, db: Database = this.#parts.db): Promise<boolean> {
    if (!db.isTransaction) return db.transaction().execute((trx) => this.set(spec, firing, trx));
    return firing ? this.#fire(db, spec) : this.#resolve(db, spec);
  }

  firing(kind: AlertKind, db: Database = this.#parts.db): Promise<AlertRow[]> {
    return db.selectFrom('alerts').selectAll().where('resolved_at', 'is', null).where('kind', '=', kind).execute();
  }

  /**
   * Resolves the alerts of a kind whose keys are not among `present`. Of those that are, and have not paged,
   * `describe` gives the alert, or nothing to leave the key as it is.
   */
  async reconcile<T>(
    kind: AlertKind,
    present: ReadonlyMap<string, T>,
    describe: (item: T, key: string) => Promise<AlertSpec | undefined> | AlertSpec | undefined,
  ): Promise<void> {
    const firing = new Map((await this.firing(kind)).map((alert) => [alert.key, alert]));
    const changes: ((trx: Database) => Promise<boolean>)[] = [];
    for (const alert of firing.values()) if (!present.has(alert.key)) changes.push((trx) => this.#resolve(trx, alert));
    for (const [key, item] of present) {
      if (firing.get(key)?.during_trial === 0) continue;
      const spec = await describe(item, key);
      if (spec && !(spec.during_trial && firing.has(key))) changes.push((trx) => this.#fire(trx, spec));
    }
    while (changes.length > 0) {
      await this.#parts.db.transaction().execute(async (trx) => {
        for (const change of changes.splice(0, CHANGES_PER_COMMIT)) await change(trx);
      });
      // SQLite is synchronous: without this, a whole fleet going dark would hold up every heartbeat.
      await new Promise(setImmediate);
    }
  }

  async #fire(trx: Database, spec: AlertSpec): Promise<boolean> {
    const known = await firingAlert(trx, spec.key);
    if (known && (known.during_trial === 0 || spec.during_trial)) return false;
    if (known) await trx.updateTable('alerts').set({ during_trial: 0 }).where('id', '=', known.id).execute();
    const alert = known ?? (await this.#insert(trx, spec));
    if (spec.during_trial) return true;
    const { policy, now } = this.#parts;
    const targets = AlertTarget.options.filter((target) => policy().alerts.receivers[target]);
    await new Outbox(trx).add(alert, 'firing', targets, wordsOf(spec), now());
    return true;
  }

  async #resolve(trx: Database, ending: Words & { key: string }): Promise<boolean> {
    const alert = await firingAlert(trx, ending.key);
    if (!alert) return false;
    const now = this.#parts.now();
    // The clock may have been set back, and Alertmanager refuses an end before the start.
    const resolved_at = new Date(Math.max(now.getTime(), Date.parse(alert.started_at))).toISOString();
    await trx.updateTable('alerts').set({ resolved_at }).where('id', '=', alert.id).execute();
    const outbox = new Outbox(trx);
    await outbox.add(alert, 'resolved', await outbox.targetsOf(alert), wordsOf(ending), now);
    return true;
  }

  async #insert(trx: Database, spec: AlertSpec): Promise<AlertRow> {
    const agents = [...new Set(spec.agent_ids)].sort();
    const alert: AlertRow = {
      id: newId('alr'),
      n: await nextAlertNumber(trx),
      key: spec.key,
      kind: spec.kind,
      agents_json: JSON.stringify(agents),
      dimension: spec.dimension,
      ...wordsOf(spec),
      threshold: spec.threshold ?? null,
      labels_json: canonicalJson(spec.context?.labels ?? {}),
      runbook: spec.context?.runbook ?? null,
      link: spec.context?.link ?? null,
      gateway_id: this.#parts.setup.id,
      during_trial: spec.during_trial ? 1 : 0,
      started_at: this.#parts.now().toISOString(),
      resolved_at: null,
    };
    await trx.insertInto('alerts').values(alert).execute();
    for (const agent_id of agents)
      await trx.insertInto('alert_agents').values({ alert_id: alert.id, agent_id }).execute();
    return alert;
  }
}

interface Words {
  summary: string;
  value?: number | null | undefined;
}

function wordsOf({ summary, value }: Words): Pick<AlertRow, 'summary' | 'value'> {
  return { summary: shorten(summary, SUMMARY_CHARACTERS), value: value ?? null };
}

/** Any gateway may store an alert about itself, so they take turns. */
export async function nextAlertNumber(trx: Database): Promise<number> {
  await holdName(trx, 'alert numbers');
  const last = await trx.selectFrom('alerts').select('n').orderBy('n', 'desc').limit(1).executeTakeFirst();
  return (last?.n ?? 0) + 1;
}

function firingAlert(db: Database, key: string): Promise<AlertRow | undefined> {
  return db.selectFrom('alerts').selectAll().where('key', '=', key).where('resolved_at', 'is', null).executeTakeFirst();
}
