import { sha256 } from '@myrmex/audit/node';
import { canonicalJson, type HeldTools, LIMITS, type Principal } from '@myrmex/protocol';
import pLimit from 'p-limit';
import * as z from 'zod';
import { GatewayError } from '../base/errors.ts';
import type { GatewayPolicy } from '../base/settings.ts';
import type { Changes } from '../store/changes.ts';
import type { Database } from '../store/database.ts';
import type { Journal } from '../store/journal.ts';
import { Digested, type Listing, tierOfTool } from './definitions.ts';

/** A server that keeps making up names must not fill the log. Tools past this many are held all the same. */
const NEW_TOOLS_LOGGED = 4 * LIMITS.upstream_tools;

const Pin = z.object({
  accepted: Digested.optional(),
  /** What was last offered in its place. While this is set, no gateway lists or calls the tool. */
  held: Digested.optional(),
  /** The server no longer offers it. It is remembered, so that it cannot return as something else. */
  isGone: z.literal(true).optional(),
});
export type Pin = z.infer<typeof Pin>;
type ServerPins = ReadonlyMap<string, Pin>;

const Stored = z.object({ version: z.literal(1), tools: z.array(z.tuple([z.string(), Pin])) });

interface Revision {
  pins: ServerPins;
  event: string;
  /** Without these, the change is not logged. */
  fields: Record<string, unknown> | undefined;
}

interface Parts {
  db: Database;
  changes: Changes;
  journal: Journal;
  policy: () => GatewayPolicy;
}

/** The definitions that were accepted of each server's tools. They are mirrored in memory, so that a check cannot race. */
export class Pins {
  readonly #parts: Parts;
  readonly #reading = pLimit(1);
  /** By server: how many new tools it has offered since an admin last accepted any here. */
  readonly #newTools = new Map<string, number>();
  #servers = new Map<string, ServerPins>();

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.changes.follow('upstreams', () => this.load());
  }

  load(): Promise<void> {
    return this.#reading(async () => {
      const rows = await this.#parts.db.selectFrom('upstream_pins').selectAll().execute();
      this.#servers = new Map(rows.map(({ server, pins_json }) => [server, pinsIn(pins_json)]));
    });
  }

  /** Undefined until some gateway has had the server's first list. */
  of(server: string): ServerPins | undefined {
    return this.#servers.get(server);
  }

  /**
   * A server's very first list is accepted as it is, since an operator has just chosen that server. `isNews` is false for
   * a list that this gateway has had before. Such a list can only hold tools, or two gateways would overwrite each other.
   */
  async observe(server: string, listing: Listing, isNews: boolean): Promise<void> {
    if (!isNews && Object.keys(toHold(this.of(server), listing)).length === 0) return;
    await this.#revise(server, (pins) => {
      const tools = toHold(pins, listing);
      if (!pins) {
        const first = new Map([...listing].map(([name, accepted]) => [name, { accepted }]));
        return { pins: first, event: 'upstream.pinned', fields: { tools } };
      }
      const next = new Map(pins);
      for (const [name, { accepted, held }] of isNews ? pins : []) {
        const offered = listing.get(name);
        if (offered) next.set(name, { accepted, held: held && offered });
        else if (accepted) next.set(name, { accepted, held, isGone: true });
        else next.delete(name);
      }
      for (const name of Object.keys(tools))
        next.set(name, { accepted: pins.get(name)?.accepted, held: listing.get(name) });
      const logged = Object.entries(tools).filter(([name]) => pins.get(name)?.accepted || this.#mayLogNewTool(server));
      return { pins: next, event: 'upstream.held', fields: logged[0] && { tools: Object.fromEntries(logged) } };
    });
  }

  #mayLogNewTool(server: string): boolean {
    const count = (this.#newTools.get(server) ?? 0) + 1;
    this.#newTools.set(server, count);
    return count <= NEW_TOOLS_LOGGED;
  }

  heldOf(server: string, pins = this.of(server)): HeldTools {
    const held = [...(pins ?? [])].flatMap(([name, { accepted, held: offered, isGone }]) => {
      if (!offered || isGone) return [];
      const digest = sha256(canonicalJson([name, accepted?.sha256 ?? null, offered.sha256]));
      const tier = tierOfTool(server, name, this.#parts.policy());
      return [{ name, tier, accepted: accepted?.definition, offered: offered.definition, digest }];
    });
    return { held, digest: sha256(canonicalJson(held.map(({ digest }) => digest).sort())) };
  }

  /** The digest stands for the very changes that were shown, so one that came since is never accepted with them. */
  async accept(server: string, digest: string, { name: caller, token_id }: Principal): Promise<string[]> {
    let names: string[] = [];
    await this.#revise(server, (pins) => {
      const all = this.heldOf(server, pins ?? new Map());
      names = all.held.filter((tool) => digest === all.digest || digest === tool.digest).map(({ name }) => name);
      if (names.length === 0) {
        const advice = `see what is held now with "myrmex upstream show ${server}"`;
        throw new GatewayError('CONFLICT', `no held change has this digest, so nothing was accepted; ${advice}`);
      }
      const next = new Map(pins);
      for (const name of names) next.set(name, { accepted: next.get(name)?.held });
      const tools = Object.fromEntries(names.map((name) => [name, next.get(name)?.accepted?.sha256]));
      return { pins: next, event: 'upstream.accepted', fields: { caller, token_id, tools } };
    });
    this.#newTools.delete(server);
    return names;
  }

  async #revise(server: string, revise: (pins: ServerPins | undefined) => Revision): Promise<void> {
    const { db, changes, journal } = this.#parts;
    // The database may be on the same disk, and a write to it would then stop the whole process.
    journal.requireAnswering();
    await db.transaction().execute(async (trx) => {
      // This comes first, since its lock makes the gateways take turns.
      await changes.announce(trx, 'upstreams');
      const row = await trx.selectFrom('upstream_pins').selectAll().where('server', '=', server).executeTakeFirst();
      const { pins, event, fields } = revise(row && pinsIn(row.pins_json));
      const pins_json = JSON.stringify({ version: 1, tools: [...pins] });
      if (pins_json === row?.pins_json) return;
      if (fields) await journal.before(event, { upstream: server, ...fields });
      await trx
        .insertInto('upstream_pins')
        .values({ server, pins_json })
        .onConflict((on) => on.column('server').doUpdateSet({ pins_json }))
        .execute();
    });
    await this.load();
  }
}

function pinsIn(json: string): ServerPins {
  return new Map(Stored.parse(JSON.parse(json)).tools);
}

/** The digests of the tools that are offered otherwise than they were accepted, and are not held yet. */
function toHold(pins: ServerPins | undefined, listing: Listing): Record<string, string> {
  const differing = [...listing].filter(([name, offered]) => {
    const pin = pins?.get(name);
    return !pin?.held && pin?.accepted?.sha256 !== offered.sha256;
  });
  return Object.fromEntries(differing.map(([name, offered]) => [name, offered.sha256]));
}
