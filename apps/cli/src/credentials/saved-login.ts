import { mkdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { codeOf } from '@myrmex/protocol';
import { replaceFile } from '@myrmex/protocol/node';
import { CliError, fileError, tryFile } from '../base/cli-error.ts';
import { NewerLogin, type SavedLogin, Version1, Version2 } from './login-format.ts';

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
