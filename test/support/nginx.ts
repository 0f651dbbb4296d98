import { readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { findProgram } from './needs.ts';
import { ROOT, start, until } from './processes.ts';

/** A config that we ship, changed only as its guide says. */
export function shippedSite(name, { port, certPath, keyPath, fleet }) {
  return readFileSync(join(ROOT, 'deploy/nginx', name), 'utf8')
    .replace('listen 443', `listen 127.0.0.1:${port}`)
    .replace('/etc/ssl/certs/gateway.example.pem', certPath)
    .replace('/etc/ssl/private/gateway.example.key', keyPath)
    .replaceAll('http://127.0.0.1:8080', fleet.url)
    .replace('/var/lib/myrmex-gateway', fleet.gateway.dir)
    .replaceAll('#proxy_ssl', fleet.env.MYRMEX_CA ? 'proxy_ssl' : '$&');
}

export async function startNginx(dir, port, site, defer = onTestFinished) {
  const folders = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${dir}/${use};`);
  const http = `access_log off; gzip on; gzip_types *; gzip_proxied any; ${folders.join(' ')}\n${site}`;
  writeFileSync(join(dir, 'nginx.conf'), `daemon off; master_process off; pid ${dir}/pid; events {} http { ${http} }`);
  const nginx = start([findProgram('nginx'), '-e', 'stderr', '-p', dir, '-c', join(dir, 'nginx.conf')]);
  defer(() => nginx.stop('SIGKILL'));
  await untilListening(port, () => `nginx:\n${nginx.stderr}`);
}

export function untilListening(port, what) {
  const listens = () =>
    new Promise((resolve) => {
      const socket = connect(port, '127.0.0.1', () => resolve(socket.destroy())).on('error', () => resolve(false));
    });
  return until(listens, what);
}
