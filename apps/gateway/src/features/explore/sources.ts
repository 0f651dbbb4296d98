import { basename, isAbsolute } from 'node:path';
import { type KeptSource, LIMITS, messageOf, type Snapshot, type SourceChoice, shorten } from '@myrmex/protocol';
import { checkGitUrl, isWithin, realPlace } from '@myrmex/snapshot';
import pLimit from 'p-limit';
import { GatewayError } from '../../base/errors.ts';
import type { Setup } from '../../base/settings.ts';
import { inThread } from '../../base/thread.ts';
import type { BlobStore } from '../../store/blobs.ts';
import { asidePaths } from '../../store/moved.ts';
import type { PackAnswer, Packed, PackOrder } from './pack-worker.ts';
import type { ExplorePolicy } from './settings.ts';

const LEFT_OUT_KEPT = 100;

interface Parts {
  blobs: BlobStore;
  setup: Setup;
  policy: () => ExplorePolicy;
  now: () => Date;
}

/** Turns a caller's choice of source into a snapshot in the store. From then on only its content counts. */
export class Sources {
  readonly #parts: Parts;
  readonly #turns = pLimit(1);

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async resolve(choice: SourceChoice, { withDependencies = false } = {}): Promise<KeptSource> {
    const { blobs, setup, policy } = this.#parts;
    if ('snapshot' in choice) {
      await blobs.check(choice.snapshot);
      if (choice.dependencies) await blobs.check(choice.dependencies.snapshot);
      return choice;
    }
    const { sourceRoots, gitEnv: env } = policy().explore;
    const roots = sourceRoots.folders.map(realPlace);
    const place =
      'git' in choice ? { git: allowedUrl(choice.git, sourceRoots.urls) } : { path: allowedPath(choice.path, roots) };
    const ownFiles = [setup.hostKeyPath, setup.tokenKeyPath, setup.logPath, asidePaths(setup.databasePath).moved];
    ownFiles.push(...['', '-wal', '-shm'].map((suffix) => setup.databasePath + suffix));
    const order: PackOrder = {
      source: { ...place, revision: choice.revision },
      roots,
      ownFiles,
      env,
      withDependencies,
    };
    await blobs.requireRoom();
    // Reading and scanning a large tree would hold up the tunnels' heartbeats, so it has a thread of its own.
    const answer = await this.#turns(() => inThread<PackAnswer>('packs a source', order, { awaitedAtExit: false }));
    if ('problem' in answer) throw new GatewayError('BAD_REQUEST', answer.problem);

    const { packed, dependencies: found } = answer;
    const { files, commit, leftOut } = packed;
    const name = shorten('git' in order.source ? order.source.git : basename(order.source.path), 200);
    if (files === 0) throw new GatewayError('BAD_REQUEST', `the source ${name} has no file to read`);
    const dependencies = found && {
      snapshot: await this.#keep(found),
      packages: found.packages,
      missing: found.missing,
    };
    return {
      name,
      snapshot: await this.#keep(packed),
      commit,
      dependencies,
      left_out: leftOut.slice(0, LEFT_OUT_KEPT),
    };
  }

  async #keep({ bytes, digest, revision }: Pick<Packed, 'bytes' | 'digest' | 'revision'>): Promise<Snapshot> {
    const { blobs, now } = this.#parts;
    const pages: string[] = [];
    for (let at = 0; at < bytes.length; at += LIMITS.page_bytes)
      pages.push(await blobs.put(Buffer.from(bytes.subarray(at, at + LIMITS.page_bytes)), now()));
    return { digest, revision, pages };
  }
}

/** A path outside the roots gets the same answer whether it exists or not. */
function allowedPath(path: string, roots: readonly string[]): string {
  if (!isAbsolute(path) || path.includes('\0'))
    throw new GatewayError('BAD_REQUEST', 'a source on the gateway is named by its absolute path');
  const real = realPlace(path);
  if (roots.some((root) => isWithin(real, root))) return real;
  throw notListed(`the path ${shorten(path, 200)}`);
}

function allowedUrl(text: string, prefixes: readonly string[]): string {
  let url: string;
  try {
    url = checkGitUrl(text);
  } catch (error) {
    throw new GatewayError('BAD_REQUEST', messageOf(error));
  }
  if (prefixes.some((prefix) => `${url}/`.startsWith(prefix.replace(/\/?$/, '/')))) return url;
  throw notListed(`the URL ${shorten(url, 200)}`);
}

function notListed(what: string): GatewayError {
  const advice = 'have it added there, or upload the source with "myrmex campaign start --source"';
  return new GatewayError('PATH_NOT_ALLOWED', `${what} is not under source_roots in the gateway's config; ${advice}`);
}
