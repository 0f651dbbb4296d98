import { validateHeaderName, validateHeaderValue } from 'node:http';
import type { ConfigFile } from '@myrmex/config';

/** The HTTP headers under one key of the config, with their secret references resolved. */
export function headersOf(
  file: Pick<ConfigFile<unknown>, 'resolveSecret' | 'error'>,
  key: string,
  given: Record<string, string>,
): Record<string, string> {
  const headers = Object.entries(given).map(([name, reference]) => {
    const secret = file.resolveSecret(reference, [key, name]);
    try {
      validateHeaderName(name);
      validateHeaderValue(name, secret);
    } catch {
      const message = "a header's name has no spaces or colon, and its value is one line of Latin-1";
      throw file.error([{ path: [key, name], message }]);
    }
    return [name, secret];
  });
  return Object.fromEntries(headers);
}
