import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { findProgram } from './needs.ts';
import { freePort, ROOT, scratch, start, until } from './processes.ts';

/**
 * Runs the shipped config in front of three ports on loopback, which serve TLS with the certificate in `certDir`.
 * Resolves once it listens. Its log is `process.stdout`.
 */
export async function startHaproxy(ports, certDir, { defer = onTestFinished, port, connections = 2000 } = {}) {
  port ??= await freePort();
  const pem = join(scratch(defer), 'myrmex.pem');
  writeFileSync(pem, ['tls_cert.pem', 'tls_key.pem'].map((name) => readFileSync(join(certDir, name))).join('\n'));
  const env = {
    MYRMEX_LISTEN: `127.0.0.1:${port}`,
    MYRMEX_PEM: pem,
    MYRMEX_CONNECTIONS: String(connections),
    ...Object.fromEntries([0, 1, 2].map((n) => [`MYRMEX_GATEWAY_${n + 1}`, `127.0.0.1:${ports[n]}`])),
  };
  const process = start([findProgram('haproxy'), '-db', '-f', join(ROOT, 'deploy/haproxy/haproxy.cfg')], { env });
  defer(() => process.stop());
  const listening = `0100007F:${port.toString(16).toUpperCase().padStart(4, '0')} 00000000:0000 0A`;
  await until(
    () => readFileSync('/proc/net/tcp', 'utf8').includes(listening),
    () => `HAProxy:\n${process.stderr}`,
  );
  return { port, url: `https://127.0.0.1:${port}`, process };
}
