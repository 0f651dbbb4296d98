import { readdirSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { StoragePart } from '@myrmex/protocol';
import { newId } from '../../base/id.ts';
import type { Fleet } from '../../hosts/fleet.ts';
import type { Membership } from '../../peers/membership.ts';
import type { AgentStore } from '../../store/agents.ts';
import type { Database } from '../../store/database.ts';
import type { StorageWatch } from '../../store/storage-watch.ts';
import { type AlertSpec, Alerts, nextAlertNumber } from './alerts.ts';
import { agentsOfAlert, PENDING } from './outbox.ts';
import type { AlertSettings } from './settings.ts';

/** A disk that hangs must not hold back the page about it. */
const MARK_MS = 1000;
const DATABASE_KEY = 'storage_unwritable:database:';
const ONLY_LOG_KEY = 'storage_unwritable:audit_log';

interface Parts {
  db: Database;
  /** Of the same format, and in memory. It holds the alert about `db`, and has senders of its own. */
  spareDb: Database;
  alerts: Alerts;
  storage: StorageWatch;
  membership: Pick<Membership, 'id' | 'isShared' | 'isLeading' | 'all'>;
  setup: { id: string; databasePath: string };
  policy: () => { alerts: AlertSettings };
  now: () => Date;
}

/** Pages about storage that cannot be written, without needing that storage. */
export class StorageAlerts {
  readonly #parts: Parts;
  readonly #spareAlerts: Alerts;
  /** With an outage's id, this names an empty file, which fits on a full disk. It tells the next gateway of the outage. */
  readonly #markPrefix: string;
  /** It is part of the alert's key, so that an earlier outage's end, which is repeated from `db`, cannot end this one. */
  #outageId: string | undefined;
  #isInherited: boolean;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#spareAlerts = new Alerts({ ...parts, db: parts.spareDb });
    this.#markPrefix = `${parts.setup.databasePath}.unwritable-`;
    const start = basename(this.#markPrefix);
    const mark = readdirSync(dirname(this.#markPrefix)).find((name) => name.startsWith(start));
    this.#outageId = mark?.slice(start.length);
    this.#isInherited = mark !== undefined;
  }

  /** Calls must not overlap. */
  async sweep(): Promise<void> {
    const { storage, alerts, membership } = this.#parts;
    await storage.check();
    // A gateway that was given up has started afresh in this process, and goes on with the alert that it had fired.
    const kept = await this.#parts.spareDb.selectFrom('alerts').select('key').executeTakeFirst();
    if (kept) [this.#outageId, this.#isInherited] = [kept.key.slice(DATABASE_KEY.length), false];
    const isDown = storage.unwritable.some(({ part }) => part === 'database');
    if (isDown && this.#outageId === undefined) {
      this.#outageId = newId('out');
      const marked = writeFile(this.#markPrefix + this.#outageId, '', { mode: 0o600 }).catch(() => {});
      await Promise.race([marked, sleep(MARK_MS, undefined, { ref: false })]);
    }
    if (this.#outageId !== undefined) await this.#tellOfDatabase(DATABASE_KEY + this.#outageId, isDown);
    // One full disk is one page, so the log's alert waits for as long as the database's is firing.
    if (isDown) return;
    // These write to the database. If that fails, the next check finds it, and must not be put off by a back-off.
    const logKey = membership.isShared ? logKeyOf(membership.id) : ONLY_LOG_KEY;
    await this.#tell(alerts, 'audit_log', logKey).catch(() => {});
    if (membership.isLeading) await this.#endThoseOfTheGone(logKey).catch(() => {});
    if (this.#outageId !== undefined) await this.#moveToHistory().catch(() => {});
  }

  async #tellOfDatabase(key: string, isDown: boolean): Promise<void> {
    // Only an alert that fires can end, and receivers still wait for the end of the last gateway's.
    if (this.#isInherited && !isDown) {
      const summary = `${this.#parts.storage.nameOf('database')} could not be written when the gateway last ran`;
      await this.#spareAlerts.set(specOf('database', key, summary), true);
    }
    this.#isInherited = false;
    await this.#tell(this.#spareAlerts, 'database', key);
  }

  async #tell(alerts: Alerts, part: StoragePart, key: string): Promise<void> {
    const { storage } = this.#parts;
    const outage = storage.unwritable.find((each) => each.part === part);
    const summary = outage
      ? `${outage.message}. Calls are refused until that is mended. ${outage.advice}`
      : `${storage.nameOf(part)} can be written again`;
    await alerts.set(specOf(part, key, summary), outage !== undefined);
  }

  /** A gateway that is merely away has not recovered. One that was removed will never say so. */
  async #endThoseOfTheGone(ownKey: string): Promise<void> {
    const { alerts, membership } = this.#parts;
    const keys = membership.all.filter(({ state }) => state !== 'removed').map(({ id }) => logKeyOf(id));
    for (const alert of await alerts.firing('storage_unwritable')) {
      if (agentsOfAlert(alert).length > 0 || alert.key === ownKey || keys.includes(alert.key)) continue;
      await alerts.set(specOf('audit_log', alert.key, `no longer watched: ${alert.summary}`), false);
    }
  }

  /** Only once all pages have left, so that no two senders ever hold pages of one key. */
  async #moveToHistory(): Promise<void> {
    const { db, spareDb } = this.#parts;
    if (await spareDb.selectFrom('alert_pages').select('key').where('state', '=', PENDING).executeTakeFirst()) return;
    for (const alert of await spareDb.selectFrom('alerts').selectAll().orderBy('n').execute()) {
      const pages = await spareDb.selectFrom('alert_pages').selectAll().where('alert_id', '=', alert.id).execute();
      await db.transaction().execute(async (trx) => {
        const moved = { ...alert, n: await nextAlertNumber(trx) };
        // The last try may have been committed, though its answer was lost.
        if (await trx.selectFrom('alerts').select('id').where('id', '=', alert.id).executeTakeFirst()) return;
        await trx.insertInto('alerts').values(moved).execute();
        for (const page of pages) await trx.insertInto('alert_pages').values(page).execute();
      });
      await spareDb.deleteFrom('alert_pages').where('alert_id', '=', alert.id).execute();
      await spareDb.deleteFrom('alerts').where('id', '=', alert.id).execute();
    }
    await rm(this.#markPrefix + this.#outageId, { force: true });
    this.#outageId = undefined;
  }
}

/** A host may have the same id, so the key is unlike that of a host's log. */
function logKeyOf(gatewayId: string): string {
  return `storage_unwritable:gateway_log:${gatewayId}`;
}

function specOf(part: StoragePart, key: string, summary: string): AlertSpec {
  return { key, kind: 'storage_unwritable', agent_ids: [], dimension: part, summary };
}

/** A host that goes away has not recovered, so its alert ends only when it says so, or is revoked. */
export async function sweepHostStorage(parts: { alerts: Alerts; agents: AgentStore; fleet: Fleet }): Promise<void> {
  const { alerts, agents, fleet } = parts;
  const set = (id: string, summary: string, isFiring: boolean): Promise<unknown> => {
    const key = `storage_unwritable:audit_log:${id}`;
    return alerts.set({ key, kind: 'storage_unwritable', agent_ids: [id], dimension: 'audit_log', summary }, isFiring);
  };
  const firing = new Set((await alerts.firing('storage_unwritable')).flatMap(agentsOfAlert));
  for (const { agent_id = '', message, advice } of fleet.unwritable()) {
    if (!firing.delete(agent_id))
      await set(agent_id, `${message}. It refuses calls until that is mended. ${advice}`, true);
  }
  for (const id of firing) {
    if (fleet.get(id)) await set(id, `the audit log of ${id} can be written again`, false);
    else if ((await agents.find(id))?.revoked_at !== null) await set(id, `${id} was revoked`, false);
  }
}
