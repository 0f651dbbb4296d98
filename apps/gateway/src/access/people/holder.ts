import type { Principal } from '@myrmex/protocol';
import type { Person } from './person.ts';

/** Where rights are looked up. The mirror is as of the last contact with the database, and only for ending faults. */
export type Source = 'database' | 'mirror';

/** The holder of a credential that the gateway knows, whether or not it still counts. */
export interface Holder {
  token_id: string;
  name: string;
  person: Person;
  /** Throws why there are none. */
  rights(): Principal | Promise<Principal>;
}
