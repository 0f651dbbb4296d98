import { setFlagsFromString } from 'node:v8';
import type { AgentStore } from '../store/agents.ts';
import type { Fleet } from './fleet.ts';

const LARGE_FLEET = 1000;
const GROWTH_PERCENT = { least: 15, most: 100 };

/**
 * V8 lets its heap grow to several times what is alive before it collects, and a large fleet keeps much alive. A small
 * gateway is left alone, since once a flag has changed, its threads can no longer start from kept bytecode.
 */
export function keepHeapLean(fleet: Fleet, agents: Pick<AgentStore, 'activeCount'>): void {
  let enrolled: Promise<number> | undefined;
  let percent = Number.POSITIVE_INFINITY;
  const check = async (): Promise<void> => {
    if (fleet.size < LARGE_FLEET) return;
    enrolled ??= agents.activeCount().catch(() => 0);
    const wanted = growthPercent(fleet.size, await enrolled);
    if (wanted >= percent) return;
    percent = wanted;
    setFlagsFromString(`--heap-growing-percent=${percent}`);
    if (percent === GROWTH_PERCENT.least) fleet.off('changed', check);
  };
  fleet.on('changed', check);
}

/** While a fleet returns, garbage may fill half of the room that the absent hosts will need. That spares many collections. */
function growthPercent(connected: number, enrolled: number): number {
  const percent = Math.floor((50 * (enrolled - connected)) / connected);
  return Math.min(GROWTH_PERCENT.most, Math.max(GROWTH_PERCENT.least, percent));
}
