// Release 0.1.0, for a benchmark to compare with. It is built once from this repository's history, with its own lock file.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from './workbench.mjs';

const COMMIT = 'a87128f';
const ADDON = 'node_modules/better-sqlite3/build/Release/better_sqlite3.node';
/** On Node.js 20 a checkout has compiled the SQLite that the release uses, which takes two minutes. */
const OWN_ADDON = join(ROOT, 'node_modules/.better-sqlite3-12', ADDON);

/** Gives the folder of the built checkout. Its addon and its bytecode suit only this version of Node.js. */
export function builtRelease() {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'myrmex');
  const folder = join(cache, `release-${COMMIT}-node-${process.versions.node}`);
  if (existsSync(join(folder, 'built'))) return folder;

  console.error(`Building the release in ${folder}. This needs the git history and the npm registry.`);
  const archive = execFileSync('git', ['archive', COMMIT], { cwd: ROOT, maxBuffer: Infinity });
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  execFileSync('tar', ['-x'], { cwd: folder, input: archive });
  const inFolder = { cwd: folder, stdio: ['ignore', 2, 2] };
  execFileSync('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'], inFolder);
  if (existsSync(OWN_ADDON)) cpSync(OWN_ADDON, join(folder, ADDON));
  execFileSync(process.execPath, ['scripts/setup.mjs'], inFolder);
  writeFileSync(join(folder, 'built'), '');
  return folder;
}
