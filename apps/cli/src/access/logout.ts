import { existsSync, rmSync } from 'node:fs';
import { EXIT } from '@myrmex/protocol';
import { CliError, tryFile } from '../base/cli-error.ts';
import type { CommandDefinition } from '../base/command.ts';
import type { SavedLogin } from '../credentials/login-format.ts';
import { withLoginLock } from '../credentials/login-lock.ts';
import { normalUrl, readLogin } from '../credentials/saved-login.ts';

export const logout: CommandDefinition<{ revoke: boolean }> = {
  name: 'logout',
  summary: "Delete the saved login, and revoke it at the gateway's provider",
  examples: ['myrmex logout'],
  configure: (command) => command.option('--no-revoke', 'only delete it, as when the provider is out of reach'),
  async run({ environment, flags, output }, options) {
    const path = environment.loginPath();
    const remove = async (): Promise<{ saved: SavedLogin; revoked: boolean } | undefined> => {
      const saved = readLogin(path);
      if (!saved) return undefined;
      if (flags.url !== undefined && (!URL.canParse(flags.url) || normalUrl(flags.url) !== normalUrl(saved.url)))
        throw new CliError('USAGE', `the saved login is for ${saved.url}, and not for --url; it was kept`);
      const revoked = options.revoke && (await revokeAtProvider(saved));
      tryFile(`delete ${path}`, () => rmSync(path));
      return { saved, revoked };
    };
    const removed = existsSync(path) ? await withLoginLock(path, remove) : undefined;
    const { saved, revoked = false } = removed ?? {};
    output.result({ url: saved?.url ?? null, revoked }, [
      saved ? `Logged out of ${saved.url}. ${whatRemains(saved, revoked)}` : 'There is no saved login.',
    ]);
    return EXIT.yes;
  },
};

/** If this fails the login is kept, since nothing could revoke its refresh token once that is deleted. */
async function revokeAtProvider({ provider }: SavedLogin): Promise<boolean> {
  if (provider?.refresh_token === undefined) return false;
  const { revoke } = await import('../credentials/provider.ts');
  return revoke(provider, provider.refresh_token);
}

function whatRemains({ provider, token }: SavedLogin, revoked: boolean): string {
  if (provider) return `The login was ${revoked ? '' : 'not '}revoked at ${provider.issuer}.`;
  return token === undefined
    ? "The certificate's files were left alone."
    : 'The token itself counts until it expires, or an admin runs "myrmex token revoke".';
}
