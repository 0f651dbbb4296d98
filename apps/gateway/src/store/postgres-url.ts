import { isLoopback, messageOf } from '@myrmex/protocol';
import type { ClientConfig } from 'pg';
import { parse, toClientConfig } from 'pg-connection-string';

/** The driver takes these for `verify-full`, with a warning that is not in the format of the gateway's output. */
const WEAKER_MODES = /([?&]sslmode=)(prefer|require|verify-ca)(?=&|$)/;
const SSL_MODES = ['disable', 'no-verify', 'prefer', 'require', 'verify-ca', 'verify-full'];

/** Reads the URL, and the files that it names. No error repeats it, since it may hold a password. */
export function connectionOf(url: string): ClientConfig {
  try {
    const options = parse(/[?&]uselibpqcompat=true/.test(url) ? url : url.replace(WEAKER_MODES, '$1verify-full'));
    // The driver would drop such an `ssl`, and connect without TLS.
    if (typeof options.ssl === 'string' || !SSL_MODES.includes(String(options.sslmode ?? 'disable')))
      throw new Error('to ask for TLS or not, write sslmode=verify-full, sslmode=no-verify or sslmode=disable');
    return toClientConfig(options);
  } catch (cause) {
    const isOfFile = cause instanceof Error && 'syscall' in cause;
    const what = isOfFile ? 'the sslrootcert, sslcert or sslkey of its URL cannot be read' : 'its URL is not valid';
    throw new Error(`${what}: ${messageOf(cause)}`);
  }
}

/** Whether whoever is on the network between gateway and database can read what they say. */
export function isInClear({ host, ssl }: ClientConfig): boolean {
  return !ssl && Boolean(host) && !host?.startsWith('/') && !isLoopback(host ?? '');
}
