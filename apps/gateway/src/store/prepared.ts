import type { Compilable, CompiledQuery, QueryResult } from 'kysely';
import type { Database } from './database.ts';
import { isPostgres } from './dialect.ts';

export type Prepared<Values, Row> = (db: Database, values: Values) => Promise<QueryResult<Row>>;

/**
 * For the few queries that every call makes. Building one costs more than SQLite takes to run it, so `build` is called
 * once for each kind of store, with a mark in place of each value. It must therefore not look at the values.
 */
export function prepared<Values extends object, Row>(
  build: (db: Database, values: Values) => Compilable<Row>,
): Prepared<Values, Row> {
  const compiled = new Map<boolean, CompiledQuery<Row>>();
  return (db, values) => {
    const kind = isPostgres(db);
    const query = compiled.get(kind) ?? build(db, marksFor(values)).compile();
    compiled.set(kind, query);
    const parameters = query.parameters.map((each) => (typeof each === 'symbol' ? valueFor(values, each) : each));
    return db.executeQuery({ ...query, parameters });
  };
}

function marksFor<Values extends object>(values: Values): Values {
  return new Proxy({ ...values }, { get: (_, name) => Symbol(String(name)) });
}

function valueFor(values: object, mark: symbol): unknown {
  return Reflect.get(values, mark.description ?? '');
}
