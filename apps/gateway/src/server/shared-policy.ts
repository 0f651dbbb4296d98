import { ConfigError } from '@myrmex/config';
import { messageOf, shorten } from '@myrmex/protocol';
import { GatewayError } from '../base/errors.ts';
import type { GatewayConfig } from '../config/config.ts';
import { entriesOf, policyFrom } from '../config/policy-entries.ts';
import {
  differences,
  type Entries,
  type InForce,
  publishedOf,
  revised,
  withEdits,
  withReferencesOf,
} from '../features/policy/revisions.ts';
import { PolicyStore } from '../features/policy/store.ts';
import type { Services } from './services.ts';

const ADVICE = '"myrmex-gateway policy show" prints what is in force, and "policy apply" puts this file in force whole';

type Publisher = Pick<Services, 'db' | 'changes' | 'tokenKey'>;

/** The one policy of the gateways that share a database. If each obeyed its own file, the laxest would be a way round the gate. */
export class SharedPolicy {
  readonly #parts: Services;
  #inForce: { policy: GatewayConfig['policy']; revision: number } | undefined;
  #loggedRevision: number | undefined;
  #lastProblem = '';

  constructor(parts: Services) {
    this.#parts = parts;
  }

  /** Undefined until the first `publish`. */
  get policy(): GatewayConfig['policy'] | undefined {
    return this.#inForce?.policy;
  }

  /** Puts the file's edits in force at every gateway. Says whether that was logged here. */
  async publish(config: GatewayConfig): Promise<boolean> {
    const { changes, mirrors, logger } = this.#parts;
    const { inForce, file, lastRevision } = await publish(this.#parts, config, 'edits');
    const isStart = this.#loggedRevision === undefined;
    // A start logs what has changed since this gateway last published, which nobody may have been running to see.
    const logged = this.#loggedRevision ?? lastRevision ?? inForce.revision;
    this.#loggedRevision = logged;
    if (isStart) {
      await this.#load(config.source.env);
      changes.follow('policy', () => this.#load(config.source.env).catch((error) => this.#refuseAll(error)));
    } else {
      await changes.catchUp();
      await mirrors.spread();
    }
    const stale = staleIn(file, inForce);
    if (stale) logger.warn(`${stale}; ${ADVICE}`);
    return this.#loggedRevision !== logged;
  }

  async #load(env: NodeJS.ProcessEnv): Promise<void> {
    const { db, tokenKey, journal, membership } = this.#parts;
    const inForce = await new PolicyStore(db, tokenKey).inForce();
    if (!inForce) throw new ConfigError('the shared config is missing from the database');
    const { revision, by, changed, entries } = inForce;
    if (revision !== this.#inForce?.revision || this.#lastProblem)
      this.#inForce = { policy: policyFrom(entries, env), revision };
    this.#lastProblem = '';
    await this.#parts.upstreams.sync();
    membership.hasPolicy = true;
    if (revision === this.#loggedRevision) return;
    this.#loggedRevision = revision;
    await journal.after('policy.reloaded', { revision, gateway_id: by, changed });
  }

  /** Each request catches up first, so each meets this until a policy comes that loads. */
  async #refuseAll(error: unknown): Promise<never> {
    const { setup, journal, membership, logger } = this.#parts;
    if (!(error instanceof ConfigError)) throw error;
    membership.hasPolicy = false;
    const reason = shorten(messageOf(error), 4096);
    if (reason !== this.#lastProblem) {
      this.#lastProblem = reason;
      logger.error(`this gateway only ends faults, because it cannot load the policy in force: ${reason}`);
      await journal.after('policy.rejected', { reason });
    }
    throw new GatewayError(
      'STORE_UNWRITABLE',
      `gateway ${setup.id} cannot load the policy in force; its output says why`,
    );
  }
}

/** Nothing is stored unless the outcome loads. A gateway that has never published has no edits. */
export function publish(
  { db, changes, tokenKey }: Publisher,
  config: GatewayConfig,
  what: 'edits' | 'whole',
): Promise<{ inForce: InForce; file: Entries; lastRevision: number | undefined }> {
  const [file, { id }] = [entriesOf(config, tokenKey), config.setup];
  const ignoreIfWhole = (error: unknown): undefined => {
    if (!(error instanceof ConfigError)) throw error;
    if (what === 'whole') return undefined;
    const advice = 'or put this file in its place with "myrmex-gateway policy apply"';
    throw new ConfigError(`${error.message}. Mend that, ${advice}`, { tooNew: error.tooNew, cause: error });
  };
  return db.transaction().execute(async (trx) => {
    // This comes first, since its lock makes the gateways take turns.
    await changes.announce(trx, 'policy');
    const store = new PolicyStore(trx, tokenKey);
    const present = await store.inForce().catch(ignoreIfWhole);
    const last = present && what === 'edits' ? await store.publishedBy(id).catch(ignoreIfWhole) : undefined;
    const entries = !present || what === 'whole' ? file : last ? withEdits(present, last, file) : present.entries;
    policyFrom(entries, config.source.env);
    const inForce = withReferencesOf(file, revised(present, entries, id, (await store.revision()) + 1));
    if (inForce !== present) await store.putInForce(inForce);
    await store.putPublished(id, publishedOf(file, inForce.revision));
    return { inForce, file, lastRevision: last?.revision };
  });
}

/** A file need not have every key, and a joined gateway's has none. */
export function staleIn(file: Entries, { entries }: InForce): string | undefined {
  const names = differences(file, entries).filter((name) => name in file);
  return names.length > 0
    ? `this file differs from the policy in force, which counts, in: ${names.join(', ')}`
    : undefined;
}
