import { placeOfKeys } from '../ai/recorded-arguments.ts';
import { isObject, textOf } from '../values/members.ts';
import { valuesIn } from '../values/shown.ts';

/** What the trial host puts in the place of a secret. */
const HIDDEN = '[redacted]';

const DAY_MS = 86_400_000;
const RANDOM = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|(?=[a-f]{0,15}\d)(?=\d{0,15}[a-f])[\da-f]{16}/i;
const TOKEN = /^(?=.*\d)(?=.*[A-Z])[\w-]{20,64}$/;
const TIME = /\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(:\d\d(?:\.\d+)?)?)?/;
const EPOCH = /(?<!\d)\d{10}(\d{3})?(?!\d)/;
const FRESH_NAME = /(^|[_-])(nonce|timestamp|ts|(trace|request|correlation)[_-]?id)$|^_$|idempoten/i;

/** Tells the values that a target makes anew in each run from those that belong to its task. */
export class Varying {
  readonly #nowMs: number;
  readonly #found = new Set<string>();
  /** A replay gives the same prompt, files and replies, so whatever comes from them stays the same. */
  #given: string;

  constructor(given: string, nowMs: number) {
    this.#given = given;
    this.#nowMs = nowMs;
  }

  noteReply(reply: unknown): void {
    this.#given += `\n${valuesIn(reply).join('\n')}`;
  }

  /** The places in a call's arguments that vary. Calls must come in their order. */
  placesIn(value: unknown, keys: (string | number)[] = []): string[] {
    if (Array.isArray(value)) return value.flatMap((item, at) => this.placesIn(item, [...keys, at]));
    if (isObject(value)) return Object.entries(value).flatMap(([name, each]) => this.placesIn(each, [...keys, name]));
    const text = textOf(value);
    const isNamed = FRESH_NAME.test(String(keys.at(-1)));
    if (!this.varies(text) && !(isNamed && !this.#given.includes(text))) return [];
    // A short value, such as a counter, turns up elsewhere by chance.
    if (text.length >= 8) this.#found.add(text);
    return [placeOfKeys(keys)];
  }

  varies(text: string): boolean {
    if (text.includes(HIDDEN) || this.#found.has(text)) return true;
    const parts = [RANDOM.exec(text)?.[0], TOKEN.exec(text)?.[0], this.#clockIn(text)];
    return parts.some((part) => part !== undefined && !this.#given.includes(part));
  }

  /** A time that was read off the clock is near the present, or has seconds that nobody would choose. */
  #clockIn(text: string): string | undefined {
    const [time, seconds = ''] = TIME.exec(text) ?? [];
    if (time && (/[1-9]/.test(seconds) || Math.abs(Date.parse(time) - this.#nowMs) < 2 * DAY_MS)) return time;
    const [epoch, thousandths] = EPOCH.exec(text) ?? [];
    return Math.abs(Number(epoch) * (thousandths ? 1 : 1000) - this.#nowMs) < 366 * DAY_MS ? epoch : undefined;
  }
}
