import { setFlagsFromString } from 'node:v8';
import type { Fleet } from './fleet.ts';

const LARGE_FLEET = 1000;

/**
 * V8 lets its heap grow to several times what is alive before it collects, and a large fleet keeps much alive. A small
 * gateway is left alone, since once a flag has changed, its threads can no longer start from kept bytecode.
 */
export function keepHeapLean(fleet: Fleet): void {
  fleet.on('changed', function check() {
    if (fleet.size < LARGE_FLEET) return;
    fleet.off('changed', check);
    setFlagsFromString('--heap-growing-percent=15');
  });
}
