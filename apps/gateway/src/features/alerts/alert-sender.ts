import type { AlertTarget } from '@myrmex/protocol';
import type { Logger } from 'pino';
import type { Counters } from '../../base/counters.ts';
import { DatabaseUnreachable } from '../../base/errors.ts';
import type { Database } from '../../store/database.ts';
import { alertmanagerAlert, idOf, slackBody, webhookBody } from './bodies.ts';
import { type DuePage, Outbox } from './outbox.ts';
import { type PostFailure, post } from './post.ts';
import type { AlertSettings, Receiver } from './settings.ts';

const LONGEST_WAIT_MS = 60_000;
const RESEND_BATCH = 200;
/** For how long the end of an alert is repeated to Alertmanager, and so by how much its clock may be behind ours. */
const END_REPEATED_MS = 900_000;
const FIRST_REPEAT_MS = 2000;
/** Slack takes one message a second, and may shut off a sender that keeps passing that. */
const SLACK_PAUSE_MS = 1000;

interface Parts {
  db: Database;
  setup: { id: string };
  /** False once another gateway may have taken the outbox over. */
  maySend?: () => boolean;
  policy: () => { alerts: AlertSettings };
  counters: Counters;
  logger: Logger;
  now: () => Date;
}

/** Takes the outbox to one receiver, a request at a time, so that nothing overtakes. */
export class AlertSender {
  readonly #parts: Parts;
  readonly #target: AlertTarget;
  readonly #outbox: Outbox;
  readonly #aborter = new AbortController();
  #receiver: Receiver | undefined;
  #isStopping = false;
  #failuresInARow = 0;
  /** A receiver that is down is asked once for each wait, however many pages there are. */
  #rest = { since: 0, ms: 0 };
  #resentAt = Number.NEGATIVE_INFINITY;
  #endSentAt: number | undefined;

  constructor(parts: Parts, target: AlertTarget) {
    this.#parts = parts;
    this.#target = target;
    this.#outbox = new Outbox(parts.db);
  }

  /** Sends all that is due. Calls must not overlap. */
  async deliver(): Promise<void> {
    const { policy, now } = this.#parts;
    while (!this.#isStopping) {
      const receiver = policy().alerts.receivers[this.#target];
      if (receiver !== this.#receiver) await this.#adopt(receiver);
      if (!receiver || !this.#hasPassed(this.#rest.since, this.#rest.ms)) return;
      const due = await this.#outbox.next(this.#target, now(), LONGEST_WAIT_MS);
      if (due) await this.#send(receiver, due);
      if (this.#target === 'alertmanager') await this.#resend(receiver, due?.page.status === 'resolved');
      if (!due) return;
    }
  }

  /** A request under way gets a moment to finish, or the next gateway would send its page again. */
  stop(graceMs: number): void {
    this.#isStopping = true;
    setTimeout(() => this.#aborter.abort(), graceMs).unref();
  }

  async #adopt(receiver: Receiver | undefined): Promise<void> {
    if (receiver) await this.#outbox.catchUp(this.#target, this.#parts.now());
    this.#receiver = receiver;
    this.#failuresInARow = 0;
    this.#rest.ms = Math.min(this.#rest.ms, this.#pauseMs());
  }

  async #send(receiver: Receiver, due: DuePage): Promise<void> {
    const { logger, now } = this.#parts;
    const attempts = due.page.attempts + 1;
    const nextAt = (): string => new Date(now().getTime() + backOffMs(attempts)).toISOString();
    // Stored first: where the store cannot be written, the same page would go out again and again.
    await this.#outbox.update(due.page, { attempts, next_at: nextAt() });
    const failure = await this.#post(receiver, this.#bodyOf(due), idOf(due));
    if (!failure) return this.#outbox.update(due.page, { state: 'sent', sent_at: now().toISOString(), error: null });
    const { error, isFinal } = failure;
    await this.#outbox.update(due.page, { state: isFinal ? 'refused' : 'pending', next_at: nextAt(), error });
    const fate = isFinal ? 'it is given up' : 'it will be tried again';
    logger.warn({ page: idOf(due), attempts }, `the ${this.#target} did not take a page: ${error}; ${fate}`);
  }

  /**
   * Alertmanager forgets its alerts when it restarts, and resolves those that it stops hearing of. It also answers 200 to
   * an end that lies in the future by its own clock, and ignores it.
   */
  async #resend(receiver: Receiver, hasSentEnd: boolean): Promise<void> {
    const { policy, setup, logger, now } = this.#parts;
    if (hasSentEnd) this.#endSentAt = now().getTime();
    const isEndDue = this.#endSentAt !== undefined && this.#hasPassed(this.#endSentAt, FIRST_REPEAT_MS);
    if (!isEndDue && !this.#hasPassed(this.#resentAt, policy().alerts.resendMs)) return;
    if (isEndDue) this.#endSentAt = undefined;
    this.#resentAt = now().getTime();
    const endedSince = new Date(this.#resentAt - END_REPEATED_MS);
    for (let after = 0; !this.#isStopping; ) {
      const alerts = await this.#outbox.taken(this.#target, endedSince, after, RESEND_BATCH);
      const last = alerts.at(-1);
      if (!last) return;
      const body = alerts.map((alert) => alertmanagerAlert(alert, setup.id, alert.resolved_at ? undefined : now()));
      const failure = await this.#post(receiver, body, undefined);
      if (failure) return logger.warn(`the alertmanager did not take the alerts again: ${failure.error}`);
      after = last.n;
    }
  }

  async #post(receiver: Receiver, body: unknown, id: string | undefined): Promise<PostFailure | undefined> {
    const { counters, maySend, now } = this.#parts;
    if (maySend?.() === false) throw new DatabaseUnreachable('this gateway may no longer lead');
    const failure = await post(receiver, body, id, this.#aborter.signal);
    counters.deliveries.inc({ target: this.#target, status: failure ? 'error' : 'success' });
    const isDown = failure && !failure.isFinal;
    this.#failuresInARow = isDown ? this.#failuresInARow + 1 : 0;
    const ms = isDown ? Math.max(backOffMs(this.#failuresInARow), Math.min(failure.retryAfterMs, 600_000)) : 0;
    this.#rest = { since: now().getTime(), ms: Math.max(ms, this.#pauseMs()) };
    return failure;
  }

  #pauseMs(): number {
    return this.#target === 'webhook' && this.#parts.policy().alerts.webhookFormat === 'slack' ? SLACK_PAUSE_MS : 0;
  }

  #bodyOf(due: DuePage): unknown {
    const { policy, setup, now } = this.#parts;
    if (this.#target === 'webhook')
      return (policy().alerts.webhookFormat === 'slack' ? slackBody : webhookBody)(due, setup.id);
    const { summary, value, status } = due.page;
    return [alertmanagerAlert({ ...due.alert, summary, value }, setup.id, status === 'firing' ? now() : undefined)];
  }

  /** A clock that was set back ends the wait, and does not lengthen it. */
  #hasPassed(since: number, ms: number): boolean {
    const elapsed = this.#parts.now().getTime() - since;
    return elapsed >= ms || elapsed < 0;
  }
}

function backOffMs(failures: number): number {
  return Math.min(1000 * 2 ** (failures - 1), LONGEST_WAIT_MS);
}
