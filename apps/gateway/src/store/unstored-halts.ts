import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseConfig, writeNewFile } from '@myrmex/config';
import { HaltOrder } from './halts.ts';

/** Halts that the database has yet to take, one file each beside the log, so that they outlast the process. */
export class UnstoredHalts {
  readonly #folder: string;
  readonly #kept = new Set<string>();

  constructor(logPath: string) {
    this.#folder = join(dirname(logPath), 'unstored-halts');
  }

  read(): HaltOrder[] {
    const names = existsSync(this.#folder) ? readdirSync(this.#folder) : [];
    const paths = names.filter((name) => name.endsWith('.json')).map((name) => join(this.#folder, name));
    const orders = paths.map((path) => parseConfig(readFileSync(path, 'utf8'), path, HaltOrder).value);
    for (const { id } of orders) this.#kept.add(id);
    return orders;
  }

  keep(order: HaltOrder): void {
    if (this.#kept.has(order.id)) return;
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    writeNewFile(this.#pathOf(order.id), `${JSON.stringify(order)}\n`, 0o600);
    this.#kept.add(order.id);
  }

  drop(orderId: string): void {
    if (this.#kept.delete(orderId)) rmSync(this.#pathOf(orderId), { force: true });
  }

  #pathOf(orderId: string): string {
    return join(this.#folder, `${orderId}.json`);
  }
}
