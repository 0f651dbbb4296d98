import { repeat } from '../base/repeat.ts';
import { LEADER_WATCH_MS, watchLeader } from '../hosts/leader-watch.ts';
import { drainIfWithoutPolicy } from '../peers/draining.ts';
import type { Services } from './services.ts';

const MIRROR_MS = 1000;
const SETTLE_MS = 2000;

/** Starts the chores by which a gateway follows what the others do, whether or not it leads. */
export function keepInStep(services: Services): NodeJS.Timeout[] {
  const { changes, haltOrders, expulsions, leaseBook, settler, trialWatch, logger } = services;
  return [
    repeat(MIRROR_MS, () => changes.catchUp(), logger),
    repeat(MIRROR_MS, () => drainIfWithoutPolicy(services), logger),
    repeat(MIRROR_MS, () => haltOrders.sweep(), logger),
    repeat(MIRROR_MS, () => expulsions.sweep(), logger),
    repeat(LEADER_WATCH_MS, watchLeader(services), logger),
    repeat(SETTLE_MS, () => leaseBook.load(), logger),
    repeat(SETTLE_MS, () => settler.sweep(), logger),
    // So that the next leader knows which hosts are still settling after a fault.
    repeat(MIRROR_MS, async () => trialWatch.sweep(), logger),
  ];
}
