import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '@myrmex/protocol';
import { waitUntil } from '../base/wait-until.ts';
import { moveHosts } from '../hosts/move-hosts.ts';
import type { TunnelServer } from '../hosts/tunnel-server.ts';
import { orderDrain } from '../peers/draining.ts';
import type { Topic } from '../peers/frames.ts';
import type { Services } from './services.ts';
import type { Work } from './work.ts';

/** Time for a load balancer's health check to notice that the gateway is unready. */
const NOTICE_MS = 5000;
/** What is interrupted at the deadline gets this long to clean up. */
const GRACE_MS = 5000;
const RETRY_MS = 1000;

/** Asked of the leader, which from then on starts no trial on a host of a gateway that is draining. */
const HOSTS_IN_TRIALS: Topic<undefined, string[]> = { name: 'hosts_in_trials' };
/** Once it is answered, that gateway knows who leads now. */
const READ_GATEWAYS: Topic<undefined> = { name: 'read_gateways' };

interface Server {
  work: Work;
  tunnels: TunnelServer;
  /** Waits for the requests that are open now. */
  requestsEnded: () => Promise<unknown>;
}

/** Gives this gateway's hosts and work to the others, whenever its row says `draining`. */
export class Drain {
  readonly #services: Services;
  readonly #server: Server;
  readonly #stopping = new AbortController();
  #current: { timeUp: AbortSignal; cancel: AbortController } | undefined;
  #isLeaving = false;

  constructor(services: Services, server: Server) {
    this.#services = services;
    this.#server = server;
    const { membership, peerServer, runs } = services;
    peerServer.answer(HOSTS_IN_TRIALS, () => membership.refresh().then(() => runs.hostsInTrials()));
    peerServer.answer(READ_GATEWAYS, () => membership.refresh().then(() => undefined));
  }

  start(): void {
    this.#services.membership.on('change', () => this.#follow());
  }

  /** Resolves once the gateway is drained, or once waiting longer would save nothing. */
  async beforeStop(): Promise<void> {
    const { membership, logger } = this.#services;
    this.#isLeaving = true;
    if (!this.#hasSuccessor || !membership.isInTouch) return;
    await orderDrain(this.#services, membership.id, 'myrmex-gateway').catch((error) => logger.info(messageOf(error)));
    const timeUp = this.#current?.timeUp;
    if (!timeUp) return;
    const { signal } = this.#stopping;
    const isOver = (): boolean => membership.self?.state !== 'draining' || !this.#hasSuccessor || !membership.isInTouch;
    await waitUntil(() => isOver() || timeUp.aborted, signal);
    await waitUntil(isOver, signal, GRACE_MS);
  }

  stop(): void {
    this.#stopping.abort();
    this.#current?.cancel.abort();
  }

  get #hasSuccessor(): boolean {
    return this.#services.membership.others.some(({ state }) => state === 'running');
  }

  #follow(): void {
    const { membership, setup, logger } = this.#services;
    if (membership.self?.state !== 'draining' || this.#stopping.signal.aborted) {
      this.#current?.cancel.abort();
      this.#current = undefined;
    } else if (!this.#current) {
      const [timeUp, cancel] = [AbortSignal.timeout(setup.drainMs), new AbortController()];
      this.#current = { timeUp, cancel };
      logger.info('draining');
      void this.#drain(timeUp, cancel.signal);
    } else if (!this.#hasSuccessor && !this.#isLeaving && !this.#server.work.isGivenUp) {
      if (!this.#current.cancel.signal.aborted) logger.warn('no other gateway is running, so this one stays');
      this.#current.cancel.abort();
      // If this fails, the next beat tries again.
      membership.update({ state: 'running' }, ['draining']).catch(() => {});
    } else if (this.#current.cancel.signal.aborted) {
      this.#current = undefined;
    }
  }

  async #drain(timeUp: AbortSignal, cancelled: AbortSignal): Promise<void> {
    const { fleet, results, membership, logger } = this.#services;
    const { tunnels, requestsEnded } = this.#server;
    const patience = AbortSignal.any([timeUp, cancelled]);
    const hostsLeft = (): Promise<void> => moveHosts(fleet, () => this.#hostsInTrials(), patience);
    const noticed = sleep(NOTICE_MS, undefined, { signal: patience }).catch(() => {});
    await Promise.all([noticed, hostsLeft(), this.#handOver(patience, cancelled)]);
    // A host may have been in the middle of its handshake.
    await hostsLeft();
    let areAnswered = false;
    void Promise.all([requestsEnded(), results.idle()]).then(() => {
      areAnswered = true;
    });
    await waitUntil(() => areAnswered, patience);
    if (cancelled.aborted) return;
    if (timeUp.aborted) logger.warn('drain_seconds has passed, so what was left is interrupted');
    for (const connection of fleet.allOwn()) void fleet.move(connection);
    await waitUntil(() => fleet.allOwn().length === 0, cancelled, GRACE_MS);
    await this.#persist(() => membership.update({ state: 'drained' }, ['draining']), cancelled);
    if (membership.self?.state !== 'drained') return;
    logger.info('drained');
    await tunnels.close('the gateway is drained');
  }

  async #handOver(patience: AbortSignal, cancelled: AbortSignal): Promise<void> {
    const { membership, peers, logger } = this.#services;
    const { work } = this.#server;
    if (membership.self?.leads !== 1) return;
    await work.windDown(patience, cancelled);
    await this.#persist(() => work.handOver(), cancelled);
    await this.#persist(() => membership.update({ leads: 0 }), cancelled);
    if (cancelled.aborted) return;
    logger.info('handed the work over');
    await Promise.allSettled(peers.all().map((peer) => peer.ask(READ_GATEWAYS, undefined)));
  }

  async #hostsInTrials(): Promise<string[] | undefined> {
    const { membership, peers, runs } = this.#services;
    if (!this.#hasSuccessor) return undefined;
    if (!membership.leader || membership.leader.id === membership.id) return runs.hostsInTrials();
    return peers.leader?.ask(HOSTS_IN_TRIALS, undefined).catch(() => undefined);
  }

  /** The database may be away for a while. */
  async #persist(step: () => Promise<unknown>, cancelled: AbortSignal): Promise<void> {
    while (!cancelled.aborted) {
      try {
        return void (await step());
      } catch (error) {
        this.#services.logger.error(`cannot go on draining yet: ${messageOf(error)}`);
        await sleep(RETRY_MS);
      }
    }
  }
}
