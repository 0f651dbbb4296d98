import { statSync } from 'node:fs';
import type { TokenSource } from '@myrmex/client';
import { CliError } from '../base/cli-error.ts';
import { readFlagFile } from '../base/files.ts';

export const MAX_TOKEN_BYTES = 256 * 1024;

export function readTokenFile(path: string): string {
  const token = readFlagFile('MYRMEX_TOKEN_FILE', path, MAX_TOKEN_BYTES).toString().trim();
  if (token) return token;
  throw new CliError('BAD_FILE', `MYRMEX_TOKEN_FILE ${path} is empty`);
}

/** Reads the file again for each request, since Kubernetes and the like replace it. A pipe can be read only once. */
export function tokenFileSource(path: string): TokenSource {
  let token = readTokenFile(path);
  return async () => {
    try {
      if (statSync(path).isFile()) token = readTokenFile(path);
    } catch {
      // It may be halfway replaced. If the old token no longer counts, the gateway says so.
    }
    return token;
  };
}
