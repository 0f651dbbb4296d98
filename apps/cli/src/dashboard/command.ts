import { once } from 'node:events';
import { mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Client } from '@myrmex/client';
import { writeNewFile } from '@myrmex/config';
import { EXIT, LIMITS, messageOf } from '@myrmex/protocol';
import { hasDesktop, openBrowser } from '../base/browser.ts';
import type { CommandDefinition, Environment } from '../base/command.ts';

export const dashboard: CommandDefinition<{ open?: boolean }> = {
  name: 'dashboard',
  summary: "Print a single-use link that logs a browser in to the dashboard, with your token's rights",
  examples: ['myrmex dashboard', 'myrmex dashboard --local'],
  configure: (command) =>
    command
      .option('--open', 'open your browser too (default: in a terminal on a desktop)')
      .option('--no-open', 'only print the link'),
  async run({ client, local, output, environment }, { open }) {
    const link = await loginLink(client());
    const stopping = local && environment.catchSignals();
    output.result(link, [link.url]);
    output.note(`The link ${LINK_TERMS}.`);
    if (open ?? (output.isTerminal && !output.json && hasDesktop(environment))) {
      // A link works once, so the browser gets its own, and the printed one stays good.
      const { url } = await loginLink(client());
      await openPrivately(url, environment).catch((error) =>
        output.note(`No browser was opened: ${messageOf(error)}. Paste the link into one.`),
      );
    }
    if (!stopping) return EXIT.yes;
    output.note('The local gateway and agent run until you press Ctrl-C.');
    await untilAborted(stopping);
    return EXIT.yes;
  },
};

export const LINK_TERMS = `works once, within ${LIMITS.login_code_seconds / 60} minutes`;

interface LoginLink {
  url: string;
  expires_at: string;
}

/** The code goes in the fragment, which a browser sends to no server and no proxy. */
export async function loginLink(client: Client): Promise<LoginLink> {
  const { code, expires_at, address } = await client.createLoginCode();
  const url = new URL(`${client.url}/ui/login#${code}`);
  // The name stands for two addresses, and a stranger may listen on the one that the gateway leaves free.
  if (address && url.protocol === 'http:' && url.hostname === 'localhost') {
    url.hostname = address === '::1' ? '[::1]' : '127.0.0.1';
  }
  return { url: url.href, expires_at };
}

export async function untilAborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}

/** Every local user can read a program's arguments, so the opener is given a private page that leads on to `url`. */
async function openPrivately(url: string, environment: Environment): Promise<void> {
  const page = join(dirname(environment.loginPath()), 'open-dashboard.html');
  const target = url.replace(/[&"]/g, (character) => `&#${character.charCodeAt(0)};`);
  mkdirSync(dirname(page), { recursive: true, mode: 0o700 });
  rmSync(page, { force: true });
  writeNewFile(page, `<!doctype html>\n<meta http-equiv="refresh" content="0; url=${target}">\n`, 0o600);
  await openBrowser(page, environment);
}
