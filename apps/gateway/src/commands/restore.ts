import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { readLogEnd, recordRestore, sha256 } from '@myrmex/audit/node';
import { ConfigError, readConfig, writeNewFile } from '@myrmex/config';
import { messageOf } from '@myrmex/protocol';
import type { Setup } from '../base/settings.ts';
import { type GatewayConfig, loadConfig } from '../config/config.ts';
import { GatewayConfigFile, PolicyKeys } from '../config/keys.ts';
import { readGatewayConfig } from '../config/read-with-vault.ts';
import { describeFile, type Manifest, NAMES, readManifest } from '../features/backup/manifest.ts';
import { finishMove, moveStore, requireFreeDatabase } from '../features/backup/move-store.ts';
import { copyClosed, inNewFolder } from '../features/backup/new-folder.ts';
import { OWN_PATHS, restoredConfig, type SavedPolicy } from '../features/backup/restored-config.ts';
import { standAlone } from '../features/backup/stand-alone.ts';
import { type Voided, voidRights } from '../features/backup/void-rights.ts';
import { PolicyStore } from '../features/policy/store.ts';
import type { Services } from '../server/services.ts';
import type { DatabaseFlag } from './database-flag.ts';
import { issueAdminToken, whileStopped, withLog } from './while-stopped.ts';

export interface Restored {
  manifest: Manifest;
  /** What `audit verify --accept-restore` takes. */
  id: string;
  voided: Voided;
  /** The other gateways. It is undefined for a backup of SQLite that never had any. */
  removed: string[] | undefined;
  isOnSqlite: boolean;
  configPath: string;
  tokenPath: string;
  keysLeftOut: string[];
}

/** The config is written last, so a restore that is cut short leaves no gateway that can be started. */
export function restore(backup: string, dir: string, database?: DatabaseFlag): Promise<Restored> {
  const manifest = readManifest(backup);
  return inNewFolder(dir, '--dir', async () => {
    await copyChecked(backup, dir, manifest);
    const config = bareConfig(dir, manifest);
    if (database) await requireFreeDatabase(database.url, config.setup.gatewayTimeoutMs);
    const { sha256: manifest_sha256 } = await describeFile(backup, NAMES.manifest);
    const { keys, files, leftOut, id, removed, voided, token } = await whileStopped(config, async (services) => {
      const settings = restoredConfig(join(dir, NAMES.savedConfig), await takePolicy(services));
      const about = { backup_created_at: manifest.created_at, manifest_sha256, config_keys_left_out: settings.leftOut };
      const id = sha256(await recordRestore(services.log, about));
      const removed = await standAlone(services, id);
      return { ...settings, id, removed, voided: await voidRights(services), token: await issueAdminToken(services) };
    });
    for (const [name, text] of Object.entries(files)) writeNewFile(join(dir, name), text, 0o600);
    if (database) await handOver(config.setup, database.url);
    const [configPath, tokenPath] = [join(dir, 'gateway_config.json'), join(dir, 'admin.token')];
    writeNewFile(tokenPath, `${token}\n`, 0o600);
    writeNewFile(configPath, `${JSON.stringify({ ...keys, database_url: database?.written }, null, 2)}\n`, 0o600);
    return { manifest, id, voided, removed, configPath, tokenPath, keysLeftOut: leftOut, isOnSqlite: !database };
  });
}

/** It leaves the database, with its tokens. The first start on PostgreSQL publishes the restored config in its place. */
async function takePolicy({ db, tokenKey }: Services): Promise<SavedPolicy | undefined> {
  const inForce = await new PolicyStore(db, tokenKey).inForce();
  await db.deleteFrom('shared_config').execute();
  return inForce && { entries: inForce.entries, isPolicyKey: (key) => Object.hasOwn(PolicyKeys.shape, key) };
}

/** All is voided in SQLite first, so PostgreSQL never holds a right from the backup. */
async function handOver(setup: Setup, url: string): Promise<void> {
  await withLog(setup, (log) => moveStore({ setup, log, url, now: new Date() }));
  rmSync(finishMove(setup));
}

/** It is the copies that are checked, since they are what will be used. */
async function copyChecked(backup: string, dir: string, { files, log, gateway_id }: Manifest): Promise<void> {
  const differs = (name: string): ConfigError =>
    new ConfigError(
      `${join(backup, name)} is not what the manifest says: it was damaged or changed; use another backup`,
    );
  for (const { name, bytes, sha256 } of files) {
    await copyClosed(join(backup, name), join(dir, name));
    const copy = await describeFile(dir, name);
    if (copy.bytes !== bytes || copy.sha256 !== sha256) throw differs(name);
  }
  if (readConfig(join(dir, NAMES.savedConfig), GatewayConfigFile).value.gateway_id !== gateway_id)
    throw differs(NAMES.savedConfig);
  const { link } = await readLogEnd(join(dir, NAMES.log), `gateway/${gateway_id}`);
  if (link.seq !== log.seq || link.hash !== log.hash) throw differs(NAMES.log);
}

/** The real config may refer to secrets and files that are not on this machine yet. */
function bareConfig(dir: string, { gateway_id }: Manifest): GatewayConfig {
  const path = join(dir, 'restoring.json');
  writeNewFile(path, JSON.stringify({ gateway_id, ...OWN_PATHS }), 0o600);
  const config = loadConfig(path, {});
  rmSync(path);
  return config;
}

export async function restoreLines(restored: Restored, env: NodeJS.ProcessEnv): Promise<string[]> {
  const { manifest, id, voided, configPath, tokenPath, keysLeftOut } = restored;
  const { tokens, sessions, enrollments, grants, campaigns, schedules, pages } = voided;
  const savedIn = restored.removed ? "the old gateways' files" : NAMES.savedConfig;
  return [
    `Restored ${manifest.gateway_id} as it was at ${manifest.created_at}. What followed seq ${manifest.log.seq} of its log is lost.`,
    `Voided: tokens ${tokens}, logins ${sessions}, join tokens ${enrollments}, grants ${grants}, unsent pages ${pages}.`,
    `Campaigns ended: ${campaigns}. Scheduled tasks paused: ${schedules}. The fleet is halted.`,
    ...(keysLeftOut.length > 0
      ? [`Left out of the config: ${keysLeftOut.join(', ')}. Copy what is still good from ${savedIn}.`]
      : []),
    ...sharingLines(restored),
    ...(await loadingProblems(configPath, env)),
    `Make sure that ${restored.removed ? 'every' : 'the'} old gateway is stopped, then:`,
    `  myrmex-gateway --config ${configPath}`,
    `  export MYRMEX_TOKEN=$(cat ${tokenPath})`,
    '  myrmex agent list    # a host that was revoked after the backup is back: revoke it again',
    '  myrmex caller list   # a block from after the backup is lost: block again before you put keys back',
    `  myrmex audit verify --gateway --accept-restore ${id}`,
    '  myrmex halt --clear --by myrmex-gateway',
  ];
}

function sharingLines({ removed, isOnSqlite }: Restored): string[] {
  if (!removed) return [];
  return [
    ...(removed.length > 0
      ? [`Removed: ${removed.join(', ')}. Their logs are kept. Join other gateways under new ids, into new folders.`]
      : []),
    ...(isOnSqlite ? ['The state lies in SQLite now. "myrmex-gateway move" takes it to PostgreSQL.'] : []),
  ];
}

async function loadingProblems(configPath: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  try {
    await readGatewayConfig(configPath, env);
    return [];
  } catch (error) {
    return [`The config does not load here yet: ${messageOf(error)}`];
  }
}
