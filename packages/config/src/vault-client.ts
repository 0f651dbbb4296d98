import * as z from 'zod';
import { ConfigError } from './config-error.ts';
import { childValue } from './document.ts';
import { type VaultAnswer, VaultConnection } from './vault-connection.ts';
import type { Environment } from './vault-variables.ts';

const Fields = z.record(z.string(), z.unknown());
const Secret = z.object({ data: Fields, lease_id: z.string().optional() });
const Versioned = z.object({ data: Fields.nullable(), metadata: z.object({ version: z.number() }) });
const Errors = z.object({ errors: z.array(z.string()) });
const MountAnswer = z.object({
  data: z.object({ path: z.string(), options: z.object({ version: z.string().optional() }).nullish() }),
});

interface Mount {
  segments: string[];
  isVersioned: boolean;
}

/**
 * Reads the secrets of one config. No message repeats a path, a field or Vault's own words, which may quote the path:
 * people paste a secret in place of its reference.
 */
export class VaultClient {
  readonly #connect: () => VaultConnection;
  #connection: VaultConnection | undefined;
  readonly #mounts: Mount[] = [];
  /** Each path is read once, so that a user and its password come from one version. */
  readonly #secrets = new Map<string, Promise<Record<string, unknown>>>();

  constructor(env: Environment, signal: AbortSignal | undefined) {
    this.#connect = () => new VaultConnection(env, signal);
  }

  async secretAt(target: string): Promise<string> {
    const { segments, query, field } = parseTarget(target);
    this.#connection ??= this.#connect();
    const key = segments.join('/') + query;
    const reading = this.#secrets.get(key) ?? this.#read(this.#connection, segments, query);
    this.#secrets.set(key, reading);
    return textOf(childValue(await reading, field));
  }

  close(): void {
    this.#connection?.close();
  }

  async #read(vault: VaultConnection, segments: string[], query: string): Promise<Record<string, unknown>> {
    const mount = await this.#mountOf(vault, segments);
    if (query && mount && !mount.isVersioned)
      throw new ConfigError('this mount of Vault keeps no versions; remove "?version="');
    const depth = mount?.segments.length ?? 0;
    const needsData = mount?.isVersioned && (segments[depth] !== 'data' || segments.length === depth + 1);
    const path = needsData ? [...segments.slice(0, depth), 'data', ...segments.slice(depth)] : segments;
    const answer = await vault.get(encoded(path) + query);
    const secret = Secret.safeParse(answer.body).data;
    const versioned = mount?.isVersioned === false ? undefined : Versioned.safeParse(secret?.data).data;
    if (versioned?.data === null)
      throw new ConfigError('this version of the secret was deleted in Vault; write a new one');
    if (answer.status !== 200 || !secret) throw refusalOf(vault, answer);
    if (secret.lease_id)
      throw new ConfigError('Vault gives this secret under a lease, which Myrmex would not renew; use a KV mount');
    return versioned?.data ?? secret.data;
  }

  /** Asks as "vault kv get" does. Vault answers any token that has some right in the mount. */
  async #mountOf(vault: VaultConnection, segments: string[]): Promise<Mount | undefined> {
    const known = this.#mounts.find((mount) => mount.segments.every((each, index) => each === segments[index]));
    if (known) return known;
    const answer = await vault.get(`sys/internal/ui/mounts/${encoded(segments)}`);
    if (answer.status === 403 || answer.status === 404) return undefined;
    const found = MountAnswer.safeParse(answer.body).data?.data;
    if (answer.status !== 200 || !found) throw refusalOf(vault, answer);
    const depth = depthOf(found.path, segments);
    if (depth === 0) return undefined;
    const mount = { segments: segments.slice(0, depth), isVersioned: found.options?.version === '2' };
    this.#mounts.push(mount);
    return mount;
  }
}

function parseTarget(target: string): { segments: string[]; query: string; field: string } {
  const [, path = '', query = '', field] = /^\/?([^#?]+)(\?version=\d{1,9})?#(.+)$/u.exec(target) ?? [];
  const segments = path.split('/');
  if (field && segments.every((each) => !/^\.{0,2}$|\p{Cs}/u.test(each))) return { segments, query, field };
  throw new ConfigError('vault: must be followed by PATH#FIELD, as in vault:secret/myrmex#token');
}

function encoded(segments: readonly string[]): string {
  return segments.map(encodeURIComponent).join('/');
}

/** How many of a path's segments lead to its mount. Either of the two may start with a namespace that the other lacks. */
function depthOf(mountPath: string, segments: readonly string[]): number {
  const mount = `/${mountPath}`;
  const starts = segments.map((_each, index) => `/${segments.slice(0, index + 1).join('/')}/`);
  const whole = starts.findIndex((start) => start.endsWith(mount));
  return 1 + (whole >= 0 ? whole : starts.findIndex((start) => mount.endsWith(start)));
}

function refusalOf({ name, hasToken }: VaultConnection, { status, body }: VaultAnswer): ConfigError {
  const words = Errors.safeParse(body).data?.errors.join(' ');
  const because = (reason: string): ConfigError => new ConfigError(`${name} ${reason}`);
  if (status >= 300 && status < 400)
    return because('answers with a redirect, which the token does not follow; set VAULT_ADDR to the active node');
  if (words === undefined) return because(`does not answer as Vault does (status ${status}); check VAULT_ADDR`);
  if (status === 503 && words.includes('sealed')) return because('is sealed; unseal it');
  if (status === 404) return because('has no secret at this path; check it with "vault kv get"');
  if (status !== 403 && !words.includes('missing client token'))
    return because(`failed with status ${status}; see its log`);
  if (!hasToken) return because('denied access, as there is no token; set VAULT_TOKEN or VAULT_TOKEN_PATH');
  if (words.includes('invalid token')) return because('denied access: the token has expired, or is not one of its own');
  return because("denied access to this path; check its mount, and that the token's policy may read it");
}

function textOf(value: unknown): string {
  if (value === undefined) throw new ConfigError('the secret in Vault has no such field; check it with "vault kv get"');
  if (typeof value !== 'string' || value.includes('\0'))
    throw new ConfigError('this field in Vault is not text; store it as a string');
  if (value.trim() === '') throw new ConfigError('this field in Vault is empty; write the secret into it');
  return value.trim();
}
