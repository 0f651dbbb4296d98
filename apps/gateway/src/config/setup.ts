import { parseSecretReference } from '@myrmex/config';
import { gatewayUrlProblem, isLoopback } from '@myrmex/protocol';
import type { Address, Setup } from '../base/settings.ts';
import type { File } from './keys.ts';

export const ADDRESS_FORM = 'expected HOST:PORT, such as 127.0.0.1:8080, or :8080 for every interface';

export function parseAddress(text: string): Address | undefined {
  const [, v6, host, port] = /^(?:\[([0-9a-fA-F:.]+)\]|([A-Za-z0-9.-]*)):(\d{1,5})$/.exec(text) ?? [];
  return port && Number(port) < 65_536 ? { host: v6 ?? (host || '0.0.0.0'), port: Number(port) } : undefined;
}

export const DATABASE_URL_FORM =
  'expected postgres://USER:PASSWORD@HOST/DATABASE, with any of "/?#%" in the password percent-encoded';

export function isDatabaseUrl(text: string): boolean {
  // An unescaped "/" in the password would make parts of it the host and the database, which messages name.
  return /^postgres(ql)?:\/\/[^/?#]*\/[^/?#@]+(\?[^#]*)?$/.test(text);
}

export function setupOf(file: File): Setup {
  const { value } = file;
  const address = parseAddress(value.http_addr);
  if (!address) throw file.error([{ path: ['http_addr'], message: ADDRESS_FORM }]);
  for (const key of ['public_url', 'peer_url'] as const) {
    const problem = value[key] === undefined ? undefined : gatewayUrlProblem(value[key]);
    if (problem) throw file.error([{ path: [key], message: problem }]);
  }
  const databaseUrl =
    value.database_url === undefined ? undefined : file.resolveSecret(value.database_url, ['database_url']);
  if (databaseUrl !== undefined && !isDatabaseUrl(databaseUrl))
    throw file.error([{ path: ['database_url'], message: DATABASE_URL_FORM }]);
  return {
    id: value.gateway_id,
    folder: file.resolvePath('.'),
    address,
    publicUrl: value.public_url?.replace(/\/+$/, ''),
    tls: tlsOf(file, address),
    clientCaPath: value.client_ca_cert_path && file.resolvePath(value.client_ca_cert_path),
    hostKeyPath: file.resolvePath(value.host_key_path),
    tokenKeyPath: file.resolvePath(value.token_key_path),
    databasePath: file.resolvePath(value.database_path),
    databaseUrl,
    databaseUrlInVault:
      parseSecretReference(value.database_url ?? '')?.kind === 'vault' ? value.database_url : undefined,
    peerUrl: value.peer_url,
    gatewayTimeoutMs: Math.round(value.gateway_timeout_seconds * 1000),
    drainMs: Math.round(value.drain_seconds * 1000),
    logPath: file.resolvePath(value.audit_log_path),
    rotateBytes: value.audit_rotate_bytes,
    startsOrchestrator: value.start_orchestrator,
  };
}

function tlsOf(file: File, { host }: Address): Setup['tls'] {
  const { tls, tls_cert_path: cert, tls_key_path: key } = file.value;
  if ((cert === undefined) !== (key === undefined)) {
    const path = [cert ? 'tls_cert_path' : 'tls_key_path'];
    throw file.error([{ path, message: 'set both tls_cert_path and tls_key_path, or neither' }]);
  }
  const needsTls = Boolean(cert || file.value.client_ca_cert_path) || !isLoopback(host);
  if (tls === false && needsTls) {
    const message =
      'plain HTTP is served only on loopback, and without tls_cert_path or client_ca_cert_path; remove this key';
    throw file.error([{ path: ['tls'], message }]);
  }
  if (cert && key) return { certPath: file.resolvePath(cert), keyPath: file.resolvePath(key) };
  return tls || needsTls ? 'self-made' : 'off';
}
