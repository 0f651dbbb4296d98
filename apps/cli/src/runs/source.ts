import { dirname } from 'node:path';
import { withoutVaultToken } from '@myrmex/config';
import { counted, type Snapshot } from '@myrmex/protocol';
import { type LeftOut, type PackedSnapshot, type PrivatePlaces, packSnapshot, SnapshotError } from '@myrmex/snapshot';
import { CliError } from '../base/cli-error.ts';
import type { Context } from '../base/command.ts';
import { type BlobStore, uploadPages } from '../gateway/upload-pages.ts';

export interface Withheld {
  /** The run's scenarios and reports, which tell its checks. */
  ownFiles: readonly string[];
  trialConfig: string | undefined;
}

export function packSource(
  context: Pick<Context, 'environment' | 'output'>,
  dir: string,
  withheld: Withheld,
): Promise<PackedSnapshot> {
  return packSourceWith(context, dir, withheld, (places) => packSnapshot(dir, places));
}

/** Packs `--source` in some way, and says on stderr what is shipped and what is not. */
export async function packSourceWith<Packed extends PackedSnapshot>(
  { environment, output }: Pick<Context, 'environment' | 'output'>,
  dir: string,
  { ownFiles, trialConfig }: Withheld,
  pack: (places: PrivatePlaces) => Promise<Packed>,
): Promise<Packed> {
  // An unset shell variable must not ship the current folder.
  if (dir === '') throw new CliError('USAGE', "--source is empty; name the folder with the target's code");
  const login = environment.loginPath();
  const packed = await pack({
    home: environment.allVariables.HOME || '/',
    userVariables: withoutVaultToken(environment.allVariables),
    refuse: [login, dirname(login), ...ownFiles],
    trialConfigs: trialConfig === undefined ? [] : [trialConfig],
  }).catch((error) => {
    throw error instanceof SnapshotError ? new CliError('BAD_FILE', `--source: ${error.message}`) : error;
  });
  const { files, revision, leftOut } = packed;
  output.note(`Source ${dir}: ${counted(files, 'file')}, revision ${revision.slice(0, 12)}.`, ...leftOutLines(leftOut));
  if (files > 0) return packed;
  throw new CliError('BAD_FILE', `--source: ${dir} has nothing to ship; check the path, and what .gitignore leaves`);
}

function leftOutLines(leftOut: readonly LeftOut[]): string[] {
  return [...new Set(leftOut.map(({ why }) => why))].map((reason) => {
    const paths = leftOut.filter(({ why }) => why === reason).map(({ path }) => path);
    return `  Left out (${reason}): ${paths.join(', ')}`;
  });
}

export async function uploadSource(
  client: BlobStore,
  { bytes, digest, revision }: Pick<PackedSnapshot, 'bytes' | 'digest' | 'revision'>,
): Promise<Snapshot> {
  return { digest, revision, pages: await uploadPages(client, bytes) };
}
