import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigError } from '@myrmex/config';
import { messageOf, VERSION } from '@myrmex/protocol';
import type { Updateable } from 'kysely';
import type { Logger } from 'pino';
import { DatabaseUnreachable, GatewayError } from '../base/errors.ts';
import type { Setup } from '../base/settings.ts';
import { type Database, databaseOn } from '../store/database.ts';
import { connectionNameOf, type GatewayRow, GatewayStore, isLive, LIVE_STATES, newGateway } from '../store/gateways.ts';
import type { Journal } from '../store/journal.ts';
import type { Postgres } from '../store/postgres.ts';
import { Silences } from './silences.ts';

const BEATS_PER_TIMEOUT = 10;
const LONGEST_BEAT_MS = 1000;

interface Parts {
  postgres: Postgres | undefined;
  setup: Pick<Setup, 'id' | 'gatewayTimeoutMs'>;
  log: { keys: readonly string[]; key: { publicKey: string } };
  journal: Journal;
  logger: Logger;
  now: () => Date;
}

/**
 * This gateway's place among those that share its database. One of them leads: it owns all work, such as runs and
 * schedules. On SQLite there are no others, and this one always leads.
 *
 * It emits `change` after each reading of the table, and `ousted` once, when it finds that its own life is over there.
 */
export class Membership extends EventEmitter<{ change: []; ousted: [] }> {
  readonly id: string;
  readonly isShared: boolean;
  /** False while it cannot load the policy in force. It then does not take the lead. */
  hasPolicy = true;
  readonly #parts: Parts;
  readonly #lifeline: Database | undefined;
  readonly #silences = new Silences();
  readonly #stopping = new AbortController();
  #rows: GatewayRow[] = [];
  #self: GatewayRow | undefined;
  #inTouchUntilMs = 0;
  #beating: Promise<void> | undefined;

  constructor(parts: Parts) {
    super();
    this.#parts = parts;
    this.id = parts.setup.id;
    this.isShared = parts.postgres !== undefined;
    this.#lifeline = parts.postgres && databaseOn(parts.postgres.lifeline());
  }

  /** Every gateway that has ever joined, as last read. It is empty on SQLite. */
  get all(): readonly GatewayRow[] {
    return this.#rows;
  }

  /** The row of this life, as last read. */
  get self(): GatewayRow | undefined {
    return this.#self;
  }

  get others(): GatewayRow[] {
    return this.#rows.filter((row) => row.id !== this.id && isLive(row));
  }

  get leader(): GatewayRow | undefined {
    return this.#rows.find((row) => row.leads === 1 && isLive(row));
  }

  /** While this holds, no other gateway can have given this one up: they wait longer than that. */
  get isInTouch(): boolean {
    return !this.isShared || performance.now() < this.#inTouchUntilMs;
  }

  get isLeading(): boolean {
    return !this.isShared || (this.#self?.leads === 1 && this.isInTouch);
  }

  /** It stays so once the drain is done. */
  get isDraining(): boolean {
    return this.#self?.state === 'draining' || this.#self?.state === 'drained';
  }

  isLiveOther(id: string | null): boolean {
    return this.others.some((row) => row.id === id);
  }

  requireInTouch(): void {
    if (this.isInTouch) return;
    const message = `gateway ${this.id} cannot reach its database, so it ran nothing`;
    throw new GatewayError('STORE_UNWRITABLE', message, { cause: new DatabaseUnreachable('it is out of touch') });
  }

  /** Begins a new life. The caller holds the lock of this gateway's log, so the last life is over. */
  async enter(): Promise<void> {
    const { postgres, setup, log, now } = this.#parts;
    if (!postgres) return;
    const last = await this.#ownRow();
    const over = (await this.#store.move(last, LIVE_STATES, { state: 'lost' })) ?? last;
    await this.#store.fence(over);
    const self = await this.#store.move(over, ['lost', 'stopped'], {
      ...{ state: 'running', epoch: last.epoch + 1, leads: 0, public_key: log.key.publicKey, version: VERSION },
      ...{ link_secret: randomBytes(32).toString('hex'), timeout_ms: setup.gatewayTimeoutMs },
      started_at: now().toISOString(),
    });
    if (!self)
      throw new ConfigError(`another gateway with the id ${this.id} has just started; give each its own folder`);
    this.#self = self;
    const isValid = async (): Promise<boolean> => (await this.#store.all()).some((row) => this.#isThisLife(row));
    postgres.requirePass({ name: connectionNameOf(self), isValid });
    await this.#beat();
    this.#beating = this.#keepBeating();
  }

  /** Changes this life's row, and reads the table again. Says whether the row was in one of these states. */
  async update(changes: Updateable<GatewayRow>, from = LIVE_STATES): Promise<boolean> {
    if (!this.#self) return false;
    const changed = await this.#store.move(this.#self, from, changes);
    await this.refresh();
    return changed !== undefined;
  }

  /** Reads the table now, rather than at the next beat. */
  async refresh(): Promise<void> {
    if (!this.isShared) return;
    this.#rows = await this.#store.all();
    this.#self = this.#rows.find((row) => this.#isThisLife(row)) ?? (this.#self && { ...this.#self, leads: 0 });
    this.emit('change');
  }

  /** Call it last. The next leader still ends whatever connections are left. */
  async leave(): Promise<void> {
    this.#stopping.abort();
    const wasInTouch = this.isInTouch;
    this.#inTouchUntilMs = 0;
    if (this.#self && wasInTouch) await this.#store.move(this.#self, LIVE_STATES, { state: 'stopped' }).catch(() => {});
    void Promise.resolve(this.#beating).then(() => this.#lifeline?.destroy());
  }

  get #store(): GatewayStore {
    if (!this.#lifeline) throw new Error('a gateway on SQLite has no others');
    return new GatewayStore(this.#lifeline);
  }

  #isThisLife(row: GatewayRow): boolean {
    return row.id === this.id && row.epoch === this.#self?.epoch && isLive(row);
  }

  async #ownRow(): Promise<GatewayRow> {
    const { log, now } = this.#parts;
    const all = await this.#store.all();
    const row = all.find(({ id }) => id === this.id) ?? newGateway(this.id, log.key.publicKey, now());
    const advice = 'run "myrmex gateway enroll" at a gateway that is running, and join into a new folder';
    if (!all.includes(row) && !(await this.#store.insertFirst(row)))
      throw new ConfigError(`gateway ${this.id} has not joined this database; ${advice}`);
    if (row.state === 'removed') throw new ConfigError(`gateway ${this.id} was removed; ${advice}`);
    if (log.keys.includes(row.public_key)) return row;
    throw new ConfigError(`the database knows gateway ${this.id} by another host key; ${advice}`);
  }

  async #keepBeating(): Promise<void> {
    const { postgres, setup, logger } = this.#parts;
    const { signal } = this.#stopping;
    const pauseMs = Math.min(LONGEST_BEAT_MS, setup.gatewayTimeoutMs / BEATS_PER_TIMEOUT);
    for (let lastProblem = ''; await sleep(pauseMs, true, { signal }).catch(() => false); ) {
      try {
        await this.#beat();
        if (lastProblem && !signal.aborted) logger.info('the database answers again');
        lastProblem = '';
      } catch (error) {
        this.#silences.forget();
        if (error instanceof DatabaseUnreachable && !this.isInTouch) postgres?.setOutage(error);
        if (messageOf(error) !== lastProblem) logger.error(messageOf(error));
        lastProblem = messageOf(error);
      }
    }
  }

  async #beat(): Promise<void> {
    const { postgres, setup, journal } = this.#parts;
    const [self, askedMs] = [this.#self, performance.now()];
    if (!self) return;
    const isAlive = await this.#store.beat(self);
    if (this.#stopping.signal.aborted) return;
    if (!isAlive) return this.#beOusted();
    this.#inTouchUntilMs = askedMs + setup.gatewayTimeoutMs;
    postgres?.setOutage(undefined);
    await this.refresh();
    for (const row of this.#silences.tooLong(this.others, askedMs)) {
      if (!(await this.#store.giveUp(row))) continue;
      void journal.after('gateway.lost', { gateway_id: row.id, epoch: row.epoch });
      await this.#store.fence(row);
      await this.refresh();
    }
    if (this.leader || this.#self?.state !== 'running' || !this.hasPolicy) return;
    for (const row of this.#rows) if (row.leads === 1) await this.#store.fence(row);
    await this.#store.lead(self);
    await this.refresh();
  }

  async #beOusted(): Promise<void> {
    this.#inTouchUntilMs = 0;
    this.#parts.postgres?.setOutage(new DatabaseUnreachable('the other gateways have given this one up'));
    this.#stopping.abort();
    await this.refresh().finally(() => this.emit('ousted'));
  }
}
