import { X509Certificate } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type OwnFile, suspectFiles } from '@myrmex/config';
import { type GatewayCheckup, messageOf } from '@myrmex/protocol';
import { certificatePaths, readCertificate } from '../api/http/tls.ts';
import type { Setup } from '../base/settings.ts';
import { contextsOf } from '../features/explore/contexts.ts';
import type { ExploreSettings } from '../features/explore/settings.ts';
import { inspectPostgres } from '../store/database.ts';

/** The checkup only reads, so it may run beside a live gateway. */
export async function checkup(configPath: string, setup: Setup, explore: ExploreSettings): Promise<GatewayCheckup> {
  const paths = certificatePaths(setup);
  const tls = setup.tls === 'self-made' && paths && !existsSync(paths.certPath) ? undefined : paths;
  const keys = [setup.hostKeyPath, setup.tokenKeyPath, ...(tls ? [tls.keyPath] : [])];
  const files = await suspectFiles([
    ...keys.map((path): OwnFile => ({ path, kind: 'secret' })),
    { path: setup.databasePath, kind: 'secret', optional: true },
    { path: join(setup.folder, 'admin.token'), kind: 'secret', optional: true },
    { path: resolve(configPath), kind: 'config' },
    { path: setup.logPath, kind: 'log', optional: true },
    { path: setup.folder, kind: 'folder' },
  ]);
  // Written out anew, since the file may hold the private key too.
  const certificate = tls && new X509Certificate(readCertificate(tls.certPath, tls.keyPath).cert).toString();
  return {
    files,
    certificate: certificate ?? null,
    public_url: setup.publicUrl ?? null,
    postgres: await postgresOf(setup),
    contexts: await contextsOf(explore),
  };
}

async function postgresOf({ databaseUrl, gatewayTimeoutMs }: Setup): Promise<GatewayCheckup['postgres']> {
  if (databaseUrl === undefined) return undefined;
  return inspectPostgres(databaseUrl, gatewayTimeoutMs).then(
    ({ isInClear }) => ({ in_clear: isInClear }),
    (error) => ({ problem: messageOf(error), in_clear: false }),
  );
}
