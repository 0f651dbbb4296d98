import { existsSync, readdirSync, statSync } from 'node:fs';
import { Agent as HttpAgent, type IncomingMessage, request } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { join } from 'node:path';
import { codeOf, isLoopback, LIMITS, tryParseJson } from '@myrmex/protocol';
import { ConfigError, systemReason } from './config-error.ts';
import { readTextFile } from './read-text-file.ts';
import { type Environment, loginTokenPath, vaultAddress, vaultVariable } from './vault-variables.ts';

const DEFAULT_SECONDS = 10;
const SOCKET_PREFIX = 'unix://';
const PRINTABLE = /^[!-~]+$/;

export interface VaultAnswer {
  status: number;
  body: unknown;
}

/** Requests to the server that the environment names. They share one time limit, and follow no redirect. */
export class VaultConnection {
  /** What messages call the server. */
  readonly name: string;
  readonly hasToken: boolean;
  readonly #base: URL;
  readonly #agent: HttpAgent;
  readonly #socketPath: string | undefined;
  readonly #headers: Record<string, string>;
  readonly #seconds: number;
  readonly #ended = new AbortController();
  readonly #timer: NodeJS.Timeout;

  constructor(env: Environment, signal: AbortSignal | undefined) {
    const { base, socketPath } = addressOf(env);
    const [token, namespace] = [tokenOf(env), vaultVariable(env, 'NAMESPACE')];
    if (namespace && !PRINTABLE.test(namespace.value))
      throw new ConfigError(`${namespace.name} must be printable ASCII without spaces`);
    this.name = `Vault at ${socketPath ?? base.origin}`;
    this.hasToken = token !== undefined;
    this.#base = base;
    this.#socketPath = socketPath;
    this.#headers = {
      // The listener of a Vault Agent or Proxy may demand this.
      'x-vault-request': 'true',
      ...(token && { 'x-vault-token': token }),
      ...(namespace && { 'x-vault-namespace': namespace.value }),
    };
    this.#agent = base.protocol === 'https:' ? tlsAgentOf(env) : new HttpAgent({ keepAlive: true });
    this.#seconds = secondsOf(env);
    this.#timer = setTimeout(() => this.close(), this.#seconds * 1000);
    if (signal?.aborted) this.close();
    signal?.addEventListener('abort', () => this.close(), { signal: this.#ended.signal });
  }

  /** `path` follows `/v1/`, and is percent-encoded already. */
  async get(path: string): Promise<VaultAnswer> {
    const url = `${this.#base.href.replace(/\/+$/, '')}/v1/${path}`;
    const { signal } = this.#ended;
    try {
      signal.throwIfAborted();
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        const options = { agent: this.#agent, socketPath: this.#socketPath, headers: this.#headers, signal };
        request(url, options, resolve).on('error', reject).end();
      });
      return { status: response.statusCode ?? 0, body: tryParseJson(await this.#textOf(response)) };
    } catch (error) {
      throw error instanceof ConfigError ? error : new ConfigError(`${this.name} ${this.#whyNoAnswer(error)}`);
    }
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#ended.abort();
    this.#agent.destroy();
  }

  async #textOf(response: IncomingMessage): Promise<string> {
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of response) {
      bytes += chunk.length;
      if (bytes > LIMITS.config_bytes)
        throw new ConfigError(`${this.name} sent more than the limit of ${LIMITS.config_bytes} bytes`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks).toString();
  }

  #whyNoAnswer(error: unknown): string {
    if (this.#ended.signal.aborted)
      return `did not answer within the time limit of ${this.#seconds} s; check it, or raise VAULT_CLIENT_TIMEOUT`;
    const code = String(codeOf(error) ?? 'unknown');
    if (code === 'ERR_TLS_CERT_ALTNAME_INVALID')
      return 'has a certificate for another name; use that name in VAULT_ADDR, or set VAULT_TLS_SERVER_NAME';
    if (/^(?!ERR_SSL).*(CERT|SIGNATURE)/.test(code))
      return `has a certificate that is not trusted (${code}); set VAULT_CACERT, since the check cannot be skipped`;
    return `cannot be reached (${code}); check VAULT_ADDR, and that Vault is running`;
  }
}

function addressOf(env: Environment): { base: URL; socketPath?: string } {
  const address = vaultAddress(env);
  if (!address) throw new ConfigError('VAULT_ADDR is not set; set it for this process, as https://HOST:8200');
  const { name, value } = address;
  if (value.startsWith(`${SOCKET_PREFIX}/`))
    return { base: new URL('http://localhost'), socketPath: value.slice(SOCKET_PREFIX.length) };
  if (!/^https?:\/\/[^@?#\s]+$/.test(value) || !URL.canParse(value))
    throw new ConfigError(`${name} must be https://HOST:PORT or unix:///PATH, with no password or query`);
  const base = new URL(value);
  if (base.protocol === 'http:' && !isLoopback(base.hostname))
    throw new ConfigError(
      `${name} is plain HTTP off loopback, which would show the token and the secrets; use https://`,
    );
  return { base };
}

/** A file is read at each load, since a Vault Agent replaces its sink. With no token, a proxy may add its own. */
function tokenOf(env: Environment): string | undefined {
  const [given, sink, login] = [vaultVariable(env, 'TOKEN'), vaultVariable(env, 'TOKEN_PATH'), loginTokenPath(env)];
  const checked = (text: string, name: string): string => {
    const token = text.trim();
    if (PRINTABLE.test(token) && !token.startsWith('{')) return token;
    throw new ConfigError(`${name} holds no token for Vault; it must be one word, and neither wrapped nor encrypted`);
  };
  const inFile = (path: string, name: string): string => checked(readTextFile(path, name), name);
  if (given) return checked(given.value, given.name);
  if (sink) return inFile(sink.value, `the file in ${sink.name}`);
  return login && existsSync(login) ? inFile(login, '~/.vault-token') : undefined;
}

function tlsAgentOf(env: Environment): HttpsAgent {
  const fileIn = (suffix: string): string | undefined => {
    const variable = vaultVariable(env, suffix);
    return variable && readTextFile(variable.value, `the file in ${variable.name}`);
  };
  const [cert, key] = [fileIn('CLIENT_CERT'), fileIn('CLIENT_KEY')];
  if (!cert !== !key) throw new ConfigError('set both VAULT_CLIENT_CERT and VAULT_CLIENT_KEY, or neither');
  const ca = fileIn('CACERT') ?? vaultVariable(env, 'CACERT_BYTES')?.value ?? authoritiesInFolder(env);
  // Node.js would take an empty one for none, and trust the public authorities.
  if (ca?.includes('BEGIN CERTIFICATE') === false)
    throw new ConfigError('VAULT_CACERT, VAULT_CACERT_BYTES or VAULT_CAPATH holds no certificate in PEM');
  const servername = vaultVariable(env, 'TLS_SERVER_NAME')?.value;
  // Set here, the check holds even under NODE_TLS_REJECT_UNAUTHORIZED=0.
  return new HttpsAgent({
    keepAlive: true,
    rejectUnauthorized: true,
    ca,
    cert,
    key,
    ...(servername && { servername }),
  });
}

function authoritiesInFolder(env: Environment): string | undefined {
  const folder = vaultVariable(env, 'CAPATH');
  if (!folder) return undefined;
  try {
    const paths = readdirSync(folder.value).map((name) => join(folder.value, name));
    const files = paths.filter((path) => statSync(path).isFile());
    return files.map((path) => readTextFile(path, path)).join('\n');
  } catch (error) {
    if (error instanceof ConfigError) throw error;
    throw new ConfigError(`the folder in ${folder.name} cannot be read: ${systemReason(error)}`);
  }
}

function secondsOf(env: Environment): number {
  const limit = vaultVariable(env, 'CLIENT_TIMEOUT');
  if (!limit) return DEFAULT_SECONDS;
  const [, amount, unit] = /^(\d+(?:\.\d+)?)(ms|s|m)?$/.exec(limit.value) ?? [];
  const seconds = unit === 'ms' ? Number(amount) / 1000 : Number(amount) * (unit === 'm' ? 60 : 1);
  if (seconds > 0 && seconds <= 3600) return seconds;
  throw new ConfigError(`${limit.name} must be a time of up to an hour, such as 30s or 2m`);
}
