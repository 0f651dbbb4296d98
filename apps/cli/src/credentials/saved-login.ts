import { mkdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { codeOf } from '@myrmex/protocol';
import { replaceFile } from '@myrmex/protocol/node';
import * as z from 'zod';
import { CliError, fileError, tryFile } from '../base/cli-error.ts';

// The schemas are lazy, since every command loads this file, also where no login is saved.

/** The times are those of this machine's clock, in milliseconds. */
const ProviderLogin = z.lazy(() =>
  z.object({
    issuer: z.url(),
    client_id: z.string(),
    subject: z.string(),
    /** Which of the provider's two tokens the gateway takes. */
    sends: z.enum(['access_token', 'id_token']),
    token: z.string(),
    renew_at_ms: z.number(),
    expires_at_ms: z.number(),
    refresh_token: z.string().optional(),
  }),
);
export type ProviderLogin = z.infer<typeof ProviderLogin>;

const CertificatePaths = z.lazy(() => z.object({ cert: z.string(), key: z.string().optional() }));
export type CertificatePaths = z.infer<typeof CertificatePaths>;

/** `ca` is the PEM text itself, so that the login outlives the file it was read from. */
const Version1 = z.lazy(() =>
  z.object({ version: z.literal(1), url: z.url(), token: z.string(), ca: z.string().optional() }),
);
const Version2 = z.lazy(() =>
  Version1.unwrap().extend({
    version: z.literal(2),
    token: z.string().optional(),
    certificate: CertificatePaths.optional(),
    provider: ProviderLogin.optional(),
  }),
);
const NewerLogin = z.lazy(() => z.object({ version: z.int().gt(2) }));

export type SavedLogin = Omit<z.infer<typeof Version2>, 'version'>;

export function readLogin(path: string): SavedLogin | undefined {
  let value: unknown;
  try {
    value = JSON.parse(readFileSync(path, 'utf8').trim());
  } catch (cause) {
    if (codeOf(cause) === 'ENOENT' || codeOf(cause) === 'ENOTDIR') return undefined;
    // A syntax error is not passed on, since it quotes the text around it: the token.
    if (!(cause instanceof SyntaxError)) throw fileError(`read the saved login ${path}`, cause);
  }
  if (NewerLogin.safeParse(value).success) {
    throw new CliError('FORMAT_TOO_NEW', `${path} was saved by a newer release; upgrade Myrmex, or delete the file`);
  }
  const login = Version1.safeParse(value).data ?? Version2.safeParse(value).data;
  if (login) return login;
  throw new CliError('BAD_FILE', `the saved login ${path} is damaged; delete it and run "myrmex login" again`);
}

/** The saved login, unless it is for another gateway. */
export function readLoginFor(url: string, path: string): SavedLogin | undefined {
  const saved = readLogin(path);
  return saved && normalUrl(saved.url) === normalUrl(url) ? saved : undefined;
}

export function normalUrl(url: string): string {
  return new URL(url).href.replace(/\/+$/, '');
}

/** A login with only a token keeps version 1, which every release can read. */
export function saveLogin(path: string, { url, token, ca, certificate, provider }: SavedLogin): void {
  const version = certificate || provider ? 2 : 1;
  const text = `${JSON.stringify({ version, url, token, ca, certificate, provider }, null, 2)}\n`;
  tryFile(`save the login in ${path}`, () => {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    replaceFile(path, text, 0o600);
  });
}
