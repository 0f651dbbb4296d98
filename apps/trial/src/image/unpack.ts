import { chmodSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { messageOf } from '@myrmex/protocol';
import * as z from 'zod';
import { PYTHON_BUNDLES } from '../base/python-bundles.ts';
import { sha256 } from '../base/sha256.ts';
import { TrialError } from '../base/trial-error.ts';
import { describeSource, type ImageSource } from '../host/image.ts';
import type { User } from '../host/target-user.ts';
import { removeTree } from '../state/files.ts';
import { inSlot } from '../state/slots.ts';
import { TreeCache } from '../state/tree-cache.ts';
import type { TrialFolder } from '../state/trial-folder.ts';
import { ImageConfig, readImage } from './read-image.ts';
import { checkPresent, type Reading } from './sources.ts';
import { type ImageTools, runConfined } from './tools.ts';

/** It is part of each key, so a release that unpacks differently never reads another's trees. */
const FORMAT = 1;
const BUNDLES_KEPT = 200;

/** `bundles` are the files in which Python's packages keep their own authorities. */
const Facts = z.object({ id: z.string(), config: ImageConfig, bundles: z.array(z.string()) });
export type Unpacked = z.infer<typeof Facts> & { readonly tree: string };

export interface ImageOrder {
  readonly source: ImageSource;
  readonly tools: ImageTools;
  readonly user: User | undefined;
}

/** Refuses at once what can be seen to be missing. An image that is unpacked needs its source no more. */
export function checkAvailable(order: ImageOrder, stateDir: string): void {
  if (!new TreeCache(stateDir, 'images').has(keyOf(order))) checkPresent(order.source);
}

/** The image's files, which the first trial to need them unpacks while the others wait. */
export async function unpacked(order: ImageOrder, folder: TrialFolder, env: Reading['env']): Promise<Unpacked> {
  const [images, key] = [new TreeCache(folder.stateDir, 'images'), keyOf(order)];
  // The files belong to the target's user, who must not reach them from a runtime without a sandbox.
  mkdirSync(join(folder.stateDir, 'images'), { recursive: true, mode: 0o700 });
  images.holdFor(folder, key);
  if (!images.has(key)) {
    folder.report({ state: 'preparing' });
    await inSlot(join(folder.stateDir, 'slots', `image-${key.slice(0, 2)}`), 1, async () => {
      if (images.has(key)) return;
      // What a killed trial left half unpacked may take the room that is needed now.
      await images.prune();
      await images.add(key, (tree) => unpack(order, join(realpathSync(dirname(tree)), basename(tree)), env));
    });
  }
  const tree = realpathSync(images.pathOf(key));
  return { ...Facts.parse(JSON.parse(readFileSync(factsBeside(tree), 'utf8'))), tree };
}

async function unpack({ source, tools, user }: ImageOrder, tree: string, env: Reading['env']): Promise<void> {
  const work = join(dirname(tree), 'work');
  const run = (...argv: string[]): Promise<Buffer> => runConfined(tools, dirname(tree), argv);
  mkdirSync(work);
  checkPresent(source);
  const { id, config } = await readImage({ source, tools, work, env });
  // Root too unpacks as an ordinary user does, which makes no devices and keeps no owners.
  await run(tools.umoci, 'raw', 'unpack', '--rootless', '--image', 'work/layout:image', tree).catch((error) => {
    const advice = /mismatch/.test(messageOf(error)) ? '. A layer has changed since it was built; build it again' : '';
    throw new TrialError(`${describeSource(source)} cannot be unpacked: ${messageOf(error)}${advice}`);
  });
  await removeTree(work);

  // An image expects to be root, so the target's user is given all of it. None of these tools follows a symlink.
  await run('chmod', '-R', 'u+rwX,ug-s', tree);
  chmodSync(tree, 0o755);
  if (user) await run('chown', '-hR', `+${user.uid}:+${user.gid}`, tree);
  const names = PYTHON_BUNDLES.flatMap((name) => ['-o', '-path', `*/${name}`]).slice(1);
  const found = (await run('find', tree, '-type', 'f', '(', ...names, ')', '-print0')).toString().split('\0');
  const bundles = found.filter(Boolean).map((path) => path.slice(tree.length));
  writeFileSync(factsBeside(tree), JSON.stringify({ id, config, bundles: bundles.slice(0, BUNDLES_KEPT) }));
  // Otherwise a loss of power could leave empty files under a digest that is never checked again.
  await run('sync', '-f', tree);
}

function keyOf({ source, user }: ImageOrder): string {
  return sha256(JSON.stringify([FORMAT, source.digest, user]));
}

function factsBeside(tree: string): string {
  return join(dirname(tree), 'image.json');
}
