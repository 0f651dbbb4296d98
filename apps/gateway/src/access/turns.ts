/** A line in which addresses take turns, so that a crowd from one holds nobody else up. */
export class Turns<T> {
  readonly #isNewestFirst: boolean;
  /** Each address's own, oldest first. */
  readonly #byAddress = new Map<string, T[]>();
  /** The next to be served comes first. */
  readonly #order: T[][] = [];

  constructor(order: 'oldest first' | 'newest first') {
    this.#isNewestFirst = order === 'newest first';
  }

  get isEmpty(): boolean {
    return this.#order.length === 0;
  }

  add(address: string, item: T): void {
    const others = this.#byAddress.get(address);
    if (others) return void others.push(item);
    const own = [item];
    this.#byAddress.set(address, own);
    if (this.#isNewestFirst) this.#order.unshift(own);
    else this.#order.push(own);
  }

  /** Gives the one whose turn it is, and sends its address to the back. It stays in the line until it is removed. */
  next(): T | undefined {
    const own = this.#order.shift();
    if (own) this.#order.push(own);
    return own?.at(this.#isNewestFirst ? -1 : 0);
  }

  remove(address: string, item: T): void {
    const own = this.#byAddress.get(address) ?? [];
    const at = own.indexOf(item);
    if (at < 0) return;
    own.splice(at, 1);
    if (own.length > 0) return;
    this.#byAddress.delete(address);
    this.#order.splice(this.#order.indexOf(own), 1);
  }
}
