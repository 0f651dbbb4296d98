import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { openEntry } from '@myrmex/audit';
import { AuditLog, createHostKey, loadHostKey, nodeCrypto } from '@myrmex/audit/node';
import { ConfigError, parseSecretReference, writeNewFile } from '@myrmex/config';
import { codeOf, gatewayUrlProblem, isLoopback, messageOf } from '@myrmex/protocol';
import { certificatePaths, loadCertificate } from '../api/http/tls.ts';
import type { Address, Setup } from '../base/settings.ts';
import { urlOf } from '../base/settings.ts';
import { readSetup } from '../config/read-with-vault.ts';
import { decodeGatewayToken, type JoinAnswer } from '../features/gateways/join-protocol.ts';
import { redeemToken } from '../features/gateways/redeem-token.ts';
import { ChainStore } from '../store/chains.ts';
import { inspectPostgres, openStore } from '../store/database.ts';
import { keepKeyLine } from '../store/key-lines.ts';
import { copyWholeLog } from '../store/log-copy.ts';
import { loadSqlite } from '../store/sqlite.ts';
import { readDatabaseFlag, readSecretFlag } from './database-flag.ts';
import { OWN_FILE, settingsFor } from './init.ts';

const CONNECT_MS = 5000;
/** The key of an earlier try is used again: a gateway may have enrolled it, though its answer was lost. */
const KEPT = ['host_key', 'host_key.pub'];

export interface JoinOptions {
  dir: string;
  httpAddr?: string;
  publicUrl?: string;
  peerUrl?: string;
  databaseUrl?: string;
}

export interface Joined {
  id: string;
  configPath: string;
  url: string;
  /** What was decided for the operator, and may be wrong for this machine. */
  notes: string[];
}

/** Makes this folder one more gateway. Until all is checked, only the host key is written. */
export async function joinGateways(tokenText: string, options: JoinOptions, env: NodeJS.ProcessEnv): Promise<Joined> {
  const { dir } = options;
  const token = decodeGatewayToken(tokenText.trim());
  if (!token || gatewayUrlProblem(token.url)) {
    const advice = 'pass all that "myrmex gateway enroll" printed';
    throw new ConfigError(`that is not a gateway's join token, or it was cut short; ${advice}`);
  }
  const ownDatabase = await checkOptions(options, env);
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
  } catch (cause) {
    throw new ConfigError(`cannot make the folder ${dir} (${messageOf(cause)}); choose another --dir`, { cause });
  }
  const keyPath = join(dir, 'host_key');
  const key = existsSync(keyPath) ? loadHostKey(keyPath) : createHostKey(keyPath);

  const answer = await redeemToken(token, key, ownDatabase === undefined);
  const databaseUrl = ownDatabase ?? (await databaseUrlIn(answer, env));
  await requireSameDatabase(databaseUrl, token.gateway_id);
  const settings = { ...(await settingsFrom(options, answer)), gateway_id: token.gateway_id };
  const configPath = join(dir, 'gateway_config.json');
  // Of two joins into one folder, the second ends here, and takes nothing of the first's away.
  writeNewFile(configPath, `${JSON.stringify(settings, null, 2)}\n`, 0o600);
  try {
    const setup = await readSetup(configPath, env);
    await writeFiles(setup, answer);
    await beginLog({ ...setup, databaseUrl }, key.publicKey, answer);
    return { id: setup.id, configPath, url: urlOf(setup, setup.address.port), notes: notesOn(setup, options, answer) };
  } catch (error) {
    for (const name of gatewayFilesIn(dir)) rmSync(join(dir, name), { recursive: true });
    throw error;
  }
}

/** Gives the URL that --database-url stands for. */
async function checkOptions(options: JoinOptions, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const { dir, httpAddr = '127.0.0.1:0', peerUrl, databaseUrl } = options;
  settingsFor({ ...options, httpAddr });
  const problem = peerUrl === undefined ? undefined : gatewayUrlProblem(peerUrl);
  if (problem) throw new ConfigError(`--peer-url: ${problem}`);
  const [taken] = existsSync(join(dir, '/')) ? gatewayFilesIn(dir) : [];
  if (taken)
    throw new ConfigError(`${join(dir, taken)} already exists, and join never overwrites; choose another --dir`);
  loadSqlite();
  if (databaseUrl === undefined) return undefined;
  const { url } = await readDatabaseFlag(databaseUrl, env);
  try {
    if ((await inspectPostgres(url, CONNECT_MS)).gatewayIds.length > 0) return url;
    throw new ConfigError('no gateway uses this database; name that of the gateway that made the token');
  } catch (cause) {
    throw new ConfigError(`--database-url: ${messageOf(cause)}`, { cause });
  }
}

function gatewayFilesIn(dir: string): string[] {
  return readdirSync(dir).filter((name) => OWN_FILE.test(name) && !KEPT.includes(name));
}

/** A reference to Vault comes as it is, so that the password reaches no config. */
async function databaseUrlIn({ database_url = '' }: JoinAnswer, env: NodeJS.ProcessEnv): Promise<string> {
  if (parseSecretReference(database_url)?.kind !== 'vault') return database_url;
  return readSecretFlag("the other gateway's database_url", database_url, env).catch((cause) => {
    const advice = 'Then run join again with the same token and --dir, or give it a --database-url';
    throw new ConfigError(`${messageOf(cause)}. ${advice}`, { cause });
  });
}

async function requireSameDatabase(url: string, id: string): Promise<void> {
  try {
    if (!(await inspectPostgres(url, CONNECT_MS)).gatewayIds.includes(id)) throw new Error('it is another database');
  } catch (cause) {
    const advice = 'Run join again with the same token and --dir, and a --database-url that works from here';
    throw new ConfigError(`cannot use the gateways' database from this machine: ${messageOf(cause)}. ${advice}`, {
      cause,
    });
  }
}

async function settingsFrom(options: JoinOptions, answer: JoinAnswer): Promise<Record<string, unknown>> {
  const httpAddr = options.httpAddr ?? (await addressLike(answer.address));
  const publicUrl = options.publicUrl ?? answer.balancer_url;
  const tls = answer.tls !== 'off' && !publicUrl?.startsWith('http:');
  return {
    ...settingsFor({ ...options, httpAddr, publicUrl, tls, databaseUrl: options.databaseUrl ?? answer.database_url }),
    peer_url: options.peerUrl,
    gateway_timeout_seconds: answer.gateway_timeout_seconds,
    drain_seconds: answer.drain_seconds,
  };
}

/** The inviter's kind of address, with the first port from its own on that is free here. */
async function addressLike(inviter: Address): Promise<string> {
  const host = isLoopback(inviter.host) ? '127.0.0.1' : '';
  for (let port = inviter.port || 8080; ; port++) {
    const probe = createServer().listen(port, host || '0.0.0.0');
    const failure = await once(probe, 'listening').then(() => undefined, codeOf);
    probe.close();
    if (failure !== 'EADDRINUSE') return `${host}:${port}`;
  }
}

async function writeFiles(setup: Setup, { token_key, certificate }: JoinAnswer): Promise<void> {
  writeNewFile(setup.tokenKeyPath, token_key, 0o600);
  const paths = certificatePaths(setup);
  if (paths && certificate) {
    writeNewFile(paths.keyPath, certificate.key, 0o600);
    writeNewFile(paths.certPath, certificate.cert, 0o644);
  }
  await loadCertificate(setup);
}

/** The first line is copied at once: a signed line names this log already, so no check passes until it is there. */
async function beginLog(setup: Setup, key: string, { inviter }: JoinAnswer): Promise<void> {
  const { id, logPath: path, hostKeyPath: keyPath, rotateBytes } = setup;
  const { db } = await openStore(setup);
  let log: AuditLog | undefined;
  try {
    // An earlier try may have got this far, and no line of a copy is ever replaced.
    const copied = (await new ChainStore(db).lineAt(id, 1)) ?? '';
    const isBegun = openEntry(copied, [key], nodeCrypto) !== undefined;
    if (isBegun) writeNewFile(path, `${copied}\n`, 0o600);
    log = await AuditLog.open({ path, name: `gateway/${id}`, keyPath, rotateBytes });
    const line = isBegun ? copied : await log.append('gateway.introduced', inviter);
    await copyWholeLog(log, db);
    await keepKeyLine(db, line);
  } finally {
    await log?.close();
    await db.destroy();
  }
}

function notesOn(setup: Setup, options: JoinOptions, { inviter, balancer_url, tls }: JoinAnswer): string[] {
  const notes: string[] = [];
  if (balancer_url && !options.publicUrl) {
    const advice = 'If that is no balancer in front of both, change public_url';
    notes.push(`Agents will look for it at ${balancer_url}, as for ${inviter.gateway_id}. ${advice}.`);
  }
  if (tls === 'own' && setup.tls !== 'off') {
    const advice = 'Set tls_cert_path and tls_key_path here too, or clients will not trust this one';
    notes.push(`${inviter.gateway_id} serves a certificate of yours, which was not copied. ${advice}.`);
  }
  return notes;
}
