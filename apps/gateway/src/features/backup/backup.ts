import { existsSync, readdirSync, statSync } from 'node:fs';
import { appendFile, truncate } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { Link } from '@myrmex/audit';
import { logFiles, readChunks, readLines, readLogEnd, retentionClockPath, sha256 } from '@myrmex/audit/node';
import { ConfigError, readTextFile, replaceInJson, writeNewFile } from '@myrmex/config';
import { VERSION } from '@myrmex/protocol';
import type { Setup } from '../../base/settings.ts';
import { copyDatabase } from './copy-database.ts';
import { describeFile, type ListedFile, type Manifest, NAMES, writeManifest } from './manifest.ts';
import { copyClosed, inNewFolder, syncFile } from './new-folder.ts';

/** The `.next` files are those of a rotation that was interrupted. */
const BESIDE_HOST_KEY = ['.pub', '.rotations', '.next', '.pub.next', '.rotations.next'];

/** It is no URL, so no gateway that is started on a backup's files can reach the live database. */
const URL_LEFT_OUT = 'left out of the backup';

/** `others` are the other gateways whose logs it holds. */
export type Backup = Manifest & { others: string[] };

/** Takes no lock and writes nothing of the gateway's, so that may be running. The manifest is written last. */
export function backUp(configPath: string, setup: Setup, out: string, now: Date): Promise<Backup> {
  return inNewFolder(out, '--out', async () => {
    await saveConfig(configPath, setup, join(out, NAMES.savedConfig));
    for (const [from, name] of keysOf(setup)) await copyClosed(from, join(out, name));
    // The database comes first, so that the log has the line of all that is in it.
    const shared = await copyDatabase(setup, join(out, NAMES.database));
    const log = await copyLog(setup, join(out, NAMES.log));
    if (shared?.ownEnd) await requireLine(join(out, NAMES.log), shared.ownEnd, setup);
    const files: ListedFile[] = [];
    for (const name of readdirSync(out).sort())
      if (statSync(join(out, name)).isFile()) files.push(await describeFile(out, name));
    const about = { product_version: VERSION, gateway_id: setup.id, created_at: now.toISOString() };
    const manifest: Manifest = { version: 1, ...about, log, files };
    writeManifest(out, manifest);
    return { ...manifest, others: shared?.others ?? [] };
  });
}

async function saveConfig(from: string, { databaseUrl }: Setup, to: string): Promise<void> {
  if (databaseUrl === undefined) return copyClosed(from, to);
  writeNewFile(to, replaceInJson(readTextFile(from, from), ['database_url'], URL_LEFT_OUT), 0o600);
}

/** A restore goes on from the files, so they must hold all that the database has of this log. */
async function requireLine(copy: string, { seq, hash }: Link, { logPath }: Setup): Promise<void> {
  for await (const line of readLines(copy, { fromSeq: seq })) if (sha256(line) === hash) return;
  const advice = 'is this an old copy of the folder? Back up at another gateway';
  throw new ConfigError(`${logPath} does not hold entry ${seq} as the database has it; ${advice}`);
}

function keysOf({ hostKeyPath, tokenKeyPath, logPath, tls, folder }: Setup): [from: string, name: string][] {
  const { certPath, keyPath } =
    typeof tls === 'object' ? tls : { certPath: join(folder, NAMES.cert), keyPath: join(folder, NAMES.certKey) };
  const optional: [string, string][] = [
    ...BESIDE_HOST_KEY.map((end): [string, string] => [hostKeyPath + end, NAMES.hostKey + end]),
    [retentionClockPath(logPath), retentionClockPath(NAMES.log)],
    [certPath, NAMES.cert],
    [keyPath, NAMES.certKey],
  ];
  return [
    [hostKeyPath, NAMES.hostKey],
    [tokenKeyPath, NAMES.tokenKey],
    ...optional.filter(([from]) => existsSync(from)),
  ];
}

/** Gives the last whole line. One that was still being written is left out. */
async function copyLog({ id, logPath }: Setup, to: string): Promise<Manifest['log']> {
  for await (const { source, chunk } of readChunks(logPath))
    await appendFile(to + source.slice(basename(logPath).length), chunk, { mode: 0o600 });
  const { link, torn } = await readLogEnd(to, `gateway/${id}`);
  if (link.seq === 0) throw new ConfigError(`the audit log ${logPath} holds no line; is this the gateway's config?`);
  if (torn.length > 0) await truncate(to, statSync(to).size - torn.length);
  for (const path of logFiles(to)) await syncFile(path);
  return link;
}

export function backupLines({ gateway_id, log, files, others }: Backup, out: string): string[] {
  return [
    `Backed ${gateway_id} up to ${out}: ${files.length} files, with the log up to seq ${log.seq}.`,
    ...(others.length > 0 ? [`The logs of ${others.join(', ')} are in it too.`] : []),
    "It holds the gateway's private keys. Scenario files and secrets that the config refers to are not in it.",
  ];
}
