import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { must } from './processes.ts';

/** Installs what the lock in this folder names, unless it is there already. */
export async function installPrograms(folder) {
  const lock = readFileSync(join(folder, 'package-lock.json'), 'utf8');
  const installed = join(folder, 'node_modules/.installed-lock');
  if (existsSync(installed) && readFileSync(installed, 'utf8') === lock) return;
  await must(['npm', 'ci', '--prefix', folder, '--ignore-scripts', '--no-audit', '--no-fund'], { env: process.env });
  writeFileSync(installed, lock);
}
