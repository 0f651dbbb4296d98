import { peekEntry } from '@myrmex/audit';
import type { AuditLog } from '@myrmex/audit/node';
import type { Keyring } from '@myrmex/evidence';
import { type GatewayNews, NEWS_ADDRESSES, NEWS_KEY_CHARACTERS } from '@myrmex/protocol';
import type { Membership } from '../peers/membership.ts';
import type { Changes } from '../store/changes.ts';
import type { Database } from '../store/database.ts';
import type { Journal } from '../store/journal.ts';
import { type KeyLines, keepKeyLine } from '../store/key-lines.ts';
import type { AgentLink } from './connection.ts';
import type { Fleet } from './fleet.ts';

interface Parts {
  db: Database;
  log: AuditLog;
  journal: Journal;
  keyLines: KeyLines;
  changes: Changes;
  membership: Membership;
  fleet: Fleet;
}

/** What agents are told of the gateways: the lines that tie their keys together, and where they listen. */
export class Roster {
  /** Undefined while no second gateway has ever joined, so that agents keep to the address that they were given. */
  news: GatewayNews | undefined;
  readonly #parts: Parts;
  readonly #told = new WeakMap<AgentLink, GatewayNews | undefined>();
  #keyLines: string[] = [];

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  keyring(): Promise<Keyring> {
    return this.#parts.keyLines.keyring([]);
  }

  /** Writes a key line, and has every gateway pass it on. */
  async sign(event: string, fields: Record<string, unknown>): Promise<void> {
    const { db, journal, changes } = this.#parts;
    const line = await journal.before(event, fields);
    await db.transaction().execute(async (trx) => {
      await keepKeyLine(trx, line);
      await changes.announce(trx, 'keys');
    });
    await changes.catchUp();
  }

  /** Call it once this gateway has entered, and before it listens. */
  async start(): Promise<void> {
    const { db, changes, membership } = this.#parts;
    if (!membership.isShared) return;
    await this.#introduceAnew(await this.keyring());
    // The keyring has copied what this gateway signed while it was stopped.
    await changes.announce(db, 'keys');
    changes.follow('keys', () => this.#loadKeyLines());
    membership.on('change', () => this.#update());
    await changes.catchUp();
  }

  /** Gives the news, unless this link has had it. */
  newsFor(link: AgentLink): GatewayNews | undefined {
    if (this.#told.get(link) === this.news) return undefined;
    this.#told.set(link, this.news);
    return this.news;
  }

  /** The news rides on a heartbeat, because an older agent hangs up on a frame that it does not know. */
  tell(link: AgentLink): void {
    const gateways = this.newsFor(link);
    if (gateways) link.send({ type: 'heartbeat', gateways });
  }

  /** An agent never goes back from a key to the one before it, so a new key vouches for the other gateways again. */
  async #introduceAnew({ chains: [, ...others], lines }: Keyring): Promise<void> {
    const { publicKey, rotations } = this.#parts.log.key;
    if (rotations.length === 0) return;
    const signed = [...lines].map(peekEntry).filter((entry) => entry?.key === publicKey);
    for (const { log = '', keys, superseded, removal } of others) {
      const gateway_id = log.slice('gateway/'.length);
      if (removal || signed.some((entry) => entry?.gateway_id === gateway_id)) continue;
      await this.sign('gateway.introduced', { gateway_id, public_key: keys.find((key) => !superseded.has(key)) });
    }
  }

  /** If they do not all fit, the oldest are left out: only an agent that has been off since then needs them. */
  async #loadKeyLines(): Promise<void> {
    const lines = [...(await this.keyring()).lines].filter((line) => peekEntry(line)?.event !== 'key.activated');
    let characters = lines.reduce((sum, line) => sum + line.length, 0);
    while (characters > NEWS_KEY_CHARACTERS) characters -= lines.shift()?.length ?? 0;
    this.#keyLines = lines;
    this.#update();
  }

  #update(): void {
    const { membership, fleet } = this.#parts;
    if (membership.all.length < 2) return;
    const addresses = membership.all.flatMap(({ id, state, url }) =>
      url && state !== 'removed' ? { id, url, is_open: state === 'running' } : [],
    );
    const news = { key_lines: this.#keyLines, addresses: addresses.slice(-NEWS_ADDRESSES) };
    if (JSON.stringify(news) === JSON.stringify(this.news)) return;
    this.news = news;
    for (const { link } of fleet.allOwn()) this.tell(link);
  }
}
