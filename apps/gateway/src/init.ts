import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { createHostKey } from '@myrmex/audit/node';
import { ConfigError, writeNewFile } from '@myrmex/config';
import { gatewayUrlProblem, isLoopback, messageOf } from '@myrmex/protocol';
import { createTokenKey } from './access/token-key.ts';
import { loadCertificate } from './api/http/tls.ts';
import { ADDRESS_FORM, loadConfig, parseAddress } from './config.ts';
import { urlOf } from './gateway.ts';
import { issueAdminToken, whileStopped } from './services.ts';
import { loadSqlite } from './store/sqlite.ts';

const FILES = [
  'gateway_config.json',
  'admin.token',
  'host_key',
  'host_key.pub',
  'token_key',
  'gateway.db',
  'audit.log',
];

export interface InitOptions {
  dir: string;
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
export async function initGateway(options: InitOptions): Promise<Initialised> {
  const { dir } = options;
  const settings = settingsFor(options);
  const taken = FILES.map((name) => join(dir, name)).find((path) => existsSync(path));
  if (taken) throw new ConfigError(`${taken} already exists, and init never overwrites; choose another --dir`);
  loadSqlite();
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
  } catch (cause) {
    throw new ConfigError(`cannot make the folder ${dir} (${messageOf(cause)}); choose another --dir`, { cause });
  }

  const [configPath, tokenPath] = [join(dir, 'gateway_config.json'), join(dir, 'admin.token')];
  writeNewFile(configPath, `${JSON.stringify(settings, null, 2)}\n`, 0o600);
  const config = loadConfig(configPath, {});
  const { setup } = config;
  createHostKey(setup.hostKeyPath);
  createTokenKey(setup.tokenKeyPath);
  const certificate = await loadCertificate(setup);
  writeNewFile(tokenPath, `${await whileStopped(config, issueAdminToken)}\n`, 0o600);
  return { configPath, tokenPath, url: urlOf(setup, setup.address.port), certPath: certificate?.certPath };
}

function settingsFor({ httpAddr, publicUrl, tls, databaseUrl }: InitOptions): Record<string, unknown> {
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
    gateway_id: `gw-${randomBytes(4).toString('hex')}`,
    http_addr: httpAddr,
    public_url: publicUrl,
    tls: servesTls || undefined,
    database_url: databaseUrl,
    host_key_path: 'host_key',
    audit_log_path: 'audit.log',
  };
}
