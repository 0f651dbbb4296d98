import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createHostKey } from '@myrmex/audit/node';
import { ConfigError, writeNewFile } from '@myrmex/config';
import { GatewayId, gatewayUrlProblem, isLoopback, messageOf } from '@myrmex/protocol';
import { createTokenKey } from '../access/token-key.ts';
import { loadCertificate } from '../api/http/tls.ts';
import { urlOf } from '../base/settings.ts';
import { readGatewayConfig } from '../config/read-with-vault.ts';
import { ADDRESS_FORM, parseAddress } from '../config/setup.ts';
import type { Services } from '../server/services.ts';
import { inspectPostgres } from '../store/database.ts';
import { GatewayStore, newGateway } from '../store/gateways.ts';
import { loadSqlite } from '../store/sqlite.ts';
import { forConfig, readDatabaseFlag } from './database-flag.ts';
import { issueAdminToken, whileStopped } from './while-stopped.ts';

const FILES = [
  'gateway_config.json',
  'admin.token',
  'host_key',
  'host_key.pub',
  'token_key',
  'gateway.db',
  'audit.log',
];

export const OWN_FILE =
  /^(gateway_config\.json|gateway\.db|admin\.token|audit\.log|(host|token)_key|tls_(cert|key)\.pem)/;
const CONNECT_MS = 5000;
const JOIN_IT =
  'to add a gateway to it, run "myrmex gateway enroll" and "myrmex-gateway join"; for a new fleet, use an empty database';

export interface InitOptions {
  dir: string;
  gatewayId?: string;
  httpAddr: string;
  publicUrl?: string;
  tls?: boolean;
  databaseUrl?: string;
}

export interface Initialised {
  configPath: string;
  tokenPath: string;
  url: string;
  certPath: string | undefined;
}

/** Writes a new gateway's config, keys and first token. All that can be checked is checked before anything is written. */
export async function initGateway(options: InitOptions, env: NodeJS.ProcessEnv = {}): Promise<Initialised> {
  const { dir } = options;
  const database = options.databaseUrl === undefined ? undefined : await readDatabaseFlag(options.databaseUrl, env);
  const settings = settingsFor(options);
  const taken = FILES.map((name) => join(dir, name)).find((path) => existsSync(path));
  if (taken) throw new ConfigError(`${taken} already exists, and init never overwrites; choose another --dir`);
  loadSqlite();
  if (database) await requireFreeDatabase(database.url);
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
  } catch (cause) {
    throw new ConfigError(`cannot make the folder ${dir} (${messageOf(cause)}); choose another --dir`, { cause });
  }

  const before = new Set(readdirSync(dir));
  const configPath = join(dir, 'gateway_config.json');
  writeNewFile(configPath, `${JSON.stringify(settings, null, 2)}\n`, 0o600);
  return setUp(configPath, join(dir, 'admin.token'), env).catch((error) => {
    // The database may have failed or been taken since it was checked, and the same command must work afterwards.
    for (const name of readdirSync(dir))
      if (!before.has(name) && OWN_FILE.test(name)) rmSync(join(dir, name), { recursive: true });
    throw error;
  });
}

async function setUp(configPath: string, tokenPath: string, env: NodeJS.ProcessEnv): Promise<Initialised> {
  const config = await readGatewayConfig(configPath, env);
  const { setup } = config;
  createHostKey(setup.hostKeyPath);
  createTokenKey(setup.tokenKeyPath);
  const certificate = await loadCertificate(setup);
  const token = await whileStopped(config, async (services) => {
    if (services.postgres) await takeDatabase(services);
    return issueAdminToken(services);
  });
  writeNewFile(tokenPath, `${token}\n`, 0o600);
  return { configPath, tokenPath, url: urlOf(setup, setup.address.port), certPath: certificate?.certPath };
}

async function requireFreeDatabase(url: string): Promise<void> {
  try {
    const [owner] = (await inspectPostgres(url, CONNECT_MS)).gatewayIds;
    if (owner) throw new ConfigError(`the database belongs to gateway ${owner}; ${JOIN_IT}`);
  } catch (cause) {
    throw new ConfigError(`--database-url: ${messageOf(cause)}`, { cause });
  }
}

async function takeDatabase({ db, setup, log, now }: Services): Promise<void> {
  if (await new GatewayStore(db).insertFirst(newGateway(setup.id, log.key.publicKey, now()))) return;
  throw new ConfigError(`--database-url: another gateway has just taken the database; ${JOIN_IT}`);
}

export function settingsFor(options: InitOptions): Record<string, unknown> {
  const { gatewayId = `gw-${randomBytes(4).toString('hex')}`, httpAddr, publicUrl, tls, databaseUrl } = options;
  const badId = GatewayId.safeParse(gatewayId).error?.issues[0];
  if (badId) throw new ConfigError(`--gateway-id: ${badId.message}`);
  const address = parseAddress(httpAddr);
  if (!address) throw new ConfigError(`--http-addr: ${ADDRESS_FORM}`);
  const problem = publicUrl === undefined ? undefined : gatewayUrlProblem(publicUrl);
  if (problem) throw new ConfigError(`--public-url: ${problem}`);
  const url = publicUrl === undefined ? undefined : new URL(publicUrl);
  // An https URL with another port is taken for a proxy in front, which ends TLS itself.
  const servesTls = tls || (url?.protocol === 'https:' && Number(url.port || 443) === address.port);
  if (url?.protocol === 'http:' && (servesTls || !isLoopback(address.host))) {
    throw new ConfigError('--public-url: this gateway will serve TLS, so the URL must start with https://');
  }
  return {
    version: 1,
    gateway_id: gatewayId,
    http_addr: httpAddr,
    public_url: publicUrl,
    tls: servesTls || undefined,
    database_url: databaseUrl && forConfig(databaseUrl),
    host_key_path: 'host_key',
    audit_log_path: 'audit.log',
  };
}
