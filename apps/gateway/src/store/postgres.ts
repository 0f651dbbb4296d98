import { codeOf, messageOf } from '@myrmex/protocol';
import type { PostgresPool, PostgresPoolClient } from 'kysely';
import { DatabaseError, Pool, type PoolClient, type PoolConfig, TypeOverrides, types } from 'pg';
import { DatabaseUnreachable } from '../base/errors.ts';
import { escapeNul, unescapeNul } from './postgres-dialect.ts';
import { SERVER_FULL, troubleOf } from './postgres-trouble.ts';
import { connectionOf, isInClear } from './postgres-url.ts';

const READERS = 4;
const STATEMENT_MS = 120_000;
/** These are about the server or the way to it. Any other code is about one statement. */
const SERVER_CODES = /^(08|53|57P|58|25006|25P03)/;
const OPEN_SESSION = `select set_config('idle_in_transaction_session_timeout', $1, false),
  set_config('default_transaction_isolation', 'read committed', false),
  case when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'on', false) end`;

/** The right of one life of a gateway to use the database. */
export interface Pass {
  /** Every connection of that life carries this name, by which the others end them. */
  name: string;
  isValid(): Promise<boolean>;
}

/**
 * A gateway's connections to PostgreSQL. All that writes shares one, in the order of asking, so the code above may count
 * on the same order as with SQLite. Plain reads have a few of their own.
 */
export class Postgres {
  readonly #writer: Pool;
  readonly #readers: Pool;
  readonly #config: PoolConfig;
  readonly #timeoutMs: number;
  readonly #inUse = new Set<PoolClient>();
  /** The pass under which each connection was made ready. */
  readonly #readyFor = new WeakMap<PoolClient, Pass | undefined>();
  #pass: Pass | undefined;
  #outage: DatabaseUnreachable | undefined;
  #failure: DatabaseUnreachable | undefined;

  constructor(url: string, timeoutMs: number) {
    const parsers = new TypeOverrides();
    for (const type of [types.builtins.INT8, types.builtins.NUMERIC]) parsers.setTypeParser(type, Number);
    parsers.setTypeParser(types.builtins.TEXT, unescapeNul);
    this.#config = { ...connectionOf(url), types: parsers, keepAlive: true, connectionTimeoutMillis: timeoutMs };
    this.#timeoutMs = timeoutMs;
    // The pool counts the wait for a free connection too, and the only writer may be busy for a while.
    const patient = { ...this.#config, connectionTimeoutMillis: 3 * timeoutMs, query_timeout: STATEMENT_MS };
    this.#writer = poolOf({ ...patient, max: 1 });
    this.#readers = poolOf({ ...patient, max: READERS });
  }

  get isInClear(): boolean {
    return isInClear(this.#config);
  }

  /** What any statement has met since this was last asked. A full disk outranks the rest, since no probe is sure to show it. */
  takeFailure(): DatabaseUnreachable | undefined {
    const failure = this.#failure;
    this.#failure = undefined;
    return failure;
  }

  /** For all ordinary queries. */
  shared(): PostgresPool {
    const poolFor = (sql: string): Pool => (sql.startsWith('select') ? this.#readers : this.#writer);
    return this.#lane([this.#writer, this.#readers], poolFor, true);
  }

  /** One more connection, for work that must not wait behind the writer, or that a transaction waits for. */
  apart(): PostgresPool {
    const pool = poolOf({ ...this.#config, query_timeout: this.#timeoutMs, max: 1 });
    return this.#lane([pool], () => pool, true);
  }

  /** The connection on which a gateway shows that it lives. It needs no pass, and is tried during an outage too. */
  lifeline(): PostgresPool {
    const pool = poolOf({ ...this.#config, query_timeout: this.#timeoutMs, max: 1 });
    return this.#lane([pool], () => pool, false);
  }

  /** From now on a connection is used only after it has taken the pass's name, and the pass was found valid. */
  requirePass(pass: Pass): void {
    this.#pass = pass;
  }

  /** While there is an outage, queries fail at once. Those that hang are ended. */
  setOutage(outage: DatabaseUnreachable | undefined): void {
    this.#outage = outage;
    if (outage) for (const client of this.#inUse) void client.end().catch(() => {});
  }

  #lane(pools: readonly Pool[], poolFor: (sql: string) => Pool, needsPass: boolean): PostgresPool {
    return {
      connect: async () => this.#borrow(poolFor, needsPass),
      end: async () => void (await Promise.all(pools.map((pool) => pool.end()))),
    };
  }

  /** Kysely asks for a connection before it shows the statement, so the real one is chosen with the first. */
  #borrow(poolFor: (sql: string) => Pool, needsPass: boolean): PostgresPoolClient {
    let taking: Promise<PoolClient> | undefined;
    let isBroken = false;
    const query = async (sql: string, parameters: unknown[]): Promise<unknown> => {
      try {
        if (needsPass && this.#outage) throw this.#outage;
        taking ??= this.#take(poolFor(sql), needsPass);
        return await (await taking).query(sql, parameters.map(escapeNul));
      } catch (error) {
        if (error instanceof DatabaseError && !SERVER_CODES.test(String(codeOf(error)))) throw error;
        isBroken = true;
        const failure = unreachable(error);
        if (this.#failure?.trouble !== SERVER_FULL) this.#failure = failure;
        throw failure;
      }
    };
    const giveBack = (client: PoolClient): void => {
      this.#inUse.delete(client);
      client.release(isBroken);
    };
    return { query: query as PostgresPoolClient['query'], release: () => void taking?.then(giveBack, () => {}) };
  }

  async #take(pool: Pool, needsPass: boolean): Promise<PoolClient> {
    const client = await pool.connect().catch((error) => Promise.reject(unreachable(error)));
    const pass = needsPass ? this.#pass : undefined;
    if (needsPass) this.#inUse.add(client);
    if (this.#readyFor.has(client) && this.#readyFor.get(client) === pass) return client;
    try {
      // A gateway that is stopped inside a transaction must not keep its locks for good.
      await client.query(OPEN_SESSION, [String(this.#timeoutMs)]);
      // In this order: whoever ends the pass afterwards finds the connection by its name.
      if (pass) await client.query("select set_config('application_name', $1, false)", [pass.name]);
      if (pass && !(await pass.isValid())) throw new DatabaseUnreachable('the other gateways have given this one up');
      this.#readyFor.set(client, pass);
      return client;
    } catch (error) {
      this.#inUse.delete(client);
      client.release(true);
      throw error;
    }
  }
}

function poolOf(config: PoolConfig): Pool {
  // Whoever uses a connection hears of its end. Without these listeners, that end would end the process too.
  const ignore = (): void => {};
  return new Pool(config).on('error', ignore).on('connect', (client) => client.on('error', ignore));
}

function unreachable(cause: unknown): DatabaseUnreachable {
  if (cause instanceof DatabaseUnreachable) return cause;
  return new DatabaseUnreachable(messageOf(cause) || String(codeOf(cause)), { cause, trouble: troubleOf(cause) });
}
