import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { withoutVaultToken } from '@myrmex/config';
import type { Environment } from './command.ts';

const IS_MAC = process.platform === 'darwin';

export function hasDesktop({ allVariables: { DISPLAY, WAYLAND_DISPLAY, SSH_CONNECTION } }: Environment): boolean {
  return !SSH_CONNECTION && (IS_MAC || Boolean(DISPLAY || WAYLAND_DISPLAY));
}

/** `target` is a URL or a file. Every local user can read it, among the opener's arguments. */
export async function openBrowser(target: string, { allVariables }: Environment): Promise<void> {
  // The opener may become the browser, which lives on and has no use for a token.
  const { MYRMEX_TOKEN: _token, ...env } = withoutVaultToken(allVariables);
  const opener = spawn(IS_MAC ? 'open' : 'xdg-open', [target], { env, stdio: 'ignore', detached: true });
  opener.unref();
  await once(opener, 'spawn');
}
