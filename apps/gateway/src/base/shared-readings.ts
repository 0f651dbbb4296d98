import { setTimeout as sleep } from 'node:timers/promises';

const GAP_MS = 250;

/**
 * For a reading that a whole fleet asks for in the same words. It is made at once, and all who ask again within a short
 * time share the next one. So nobody gets an answer that was read before the question.
 */
export function sharingReadings<Key, Value>(read: (key: Key) => Promise<Value>): (key: Key) => Promise<Value> {
  const recent = new Map<Key, { gapOver: Promise<unknown>; next?: Promise<Value> }>();
  return function readSoon(key: Key): Promise<Value> {
    const last = recent.get(key);
    if (last) {
      last.next ??= last.gapOver.then(() => readSoon(key));
      return last.next;
    }
    recent.set(key, { gapOver: sleep(GAP_MS, undefined, { ref: false }).then(() => recent.delete(key)) });
    return read(key);
  };
}
