import { readdirSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { PYTHON_BUNDLES } from '../base/python-bundles.ts';
import type { Image } from './image.ts';
import { type HostView, INSIDE, isWithin } from './mounts.ts';

/** Node.js; OpenSSL, Go, httpx and Rust; requests; curl; and others that each have a variable of their own. */
const VARIABLES = [
  ...['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE', 'REQUESTS_CA_BUNDLE', 'CURL_CA_BUNDLE'],
  ...['AWS_CA_BUNDLE', 'DENO_CERT', 'GIT_SSL_CAINFO', 'HTTPLIB2_CA_CERTS'],
];
/** Where Debian, Alpine and Fedora keep their roots. A program that is started with a cleaned environment looks there. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/ssl/cert.pem',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/pki/tls/cert.pem',
];
/** An image may also be SUSE's, or a Fedora's whose programs name the file behind those links. */
const IMAGE_BUNDLES = ['/etc/ssl/ca-bundle.pem', '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem'];
/** Where Python's packages lie below a prefix, a virtual environment or the folder of `pip install --target`. */
const PACKAGE_FOLDERS = [[], [/^lib(64)?$/, /^python/, /^(site|dist)-packages$/]];
const FOLDERS_TRIED = 200;

export const TRUST_ENV = Object.fromEntries(VARIABLES.map((name) => [name, INSIDE.authority]));

/** Hermes takes a bundle of less than 1 KiB for a damaged one, and will not start. Readers of PEM pass over comments. */
export function bundleOf(certificate: string): string {
  return certificate + `${'#'.repeat(63)}\n`.repeat(16);
}

/** The places in a sandbox that are to hold the trial's authority. Each is a mount, so nothing changes on the host. */
export function trustedPlaces(
  { readOnlyPaths, privatePaths, closedFolders }: HostView,
  source: string | undefined,
  image: Image | undefined,
): string[] {
  const shown = [...(image ? [] : ['/usr']), ...readOnlyPaths].flatMap((root) => {
    const real = realpathSync(root);
    const covers = [...privatePaths, ...closedFolders].filter(
      (cover) => isWithin(cover, real) || isWithin(cover, root),
    );
    const isInSight = (file: string): boolean =>
      !covers.some((cover) => isWithin(real + file, cover) || isWithin(root + file, cover));
    return pythonBundlesIn(real)
      .filter(isInSight)
      .map((file) => root + file);
  });
  const sent = source ? pythonBundlesIn(realpathSync(source)).map((file) => INSIDE.source + file) : [];
  // No mount point can be made in a folder that is shown as it is, and none should be in the target's own.
  const covers = [...readOnlyPaths, INSIDE.workspace, INSIDE.home, '/tmp', ...(source ? [INSIDE.source] : [])];
  const system = [...SYSTEM_BUNDLES, ...(image ? [...IMAGE_BUNDLES, ...image.bundles] : [])].filter(
    (path) => !covers.some((folder) => isWithin(path, folder)),
  );
  return [INSIDE.authority, ...system, ...shown, ...sent];
}

/** Looks in a real folder, and in those directly below it. The paths that it gives start after `root`. */
function pythonBundlesIn(root: string): string[] {
  const prefixes = [root, ...foldersIn(root, /./).slice(0, FOLDERS_TRIED)];
  const folders = PACKAGE_FOLDERS.flatMap((steps) =>
    steps.reduce((found, step) => found.flatMap((folder) => foldersIn(folder, step)), prefixes),
  );
  const files = folders.flatMap((folder) => PYTHON_BUNDLES.map((name) => join(folder, name)));
  return files.filter(isPlainFile).map((file) => file.slice(root.length));
}

function foldersIn(folder: string, name: RegExp): string[] {
  try {
    const entries = readdirSync(folder, { withFileTypes: true });
    return entries
      .filter((entry) => entry.isDirectory() && name.test(entry.name))
      .map((entry) => join(folder, entry.name));
  } catch {
    return [];
  }
}

/** A snapshot may hold symlinks, which bubblewrap would follow when it mounts. */
function isPlainFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() === true && realpathSync(path) === path;
  } catch {
    return false;
  }
}
