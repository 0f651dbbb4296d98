import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { sha256 } from '@myrmex/audit/node';
import { messageOf } from '@myrmex/protocol';
import type { RouteHandler } from 'fastify';
import type { Logger } from 'pino';
import type { Routes } from '../http/route-plugin.ts';

const CONTENT_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  'content-security-policy': CONTENT_POLICY.join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  // The names stay the same from release to release, so a browser must ask each time, and mostly gets a 304.
  'cache-control': 'no-cache',
};

const MISSING =
  "The dashboard's files are missing from this installation. The REST API works without them.\n" +
  'Install the whole myrmex package, or in a checkout run "npm run build".\n';

/** Serves four files of `dashboardFolder`. No part of a request ever names a file. */
export const pageRoutes: Routes<{ logger: Logger; dashboardFolder: string }> = async (
  app,
  { logger, dashboardFolder },
) => {
  const options = { config: { permission: 'public' }, schema: { hide: true } } as const;

  function serve(name: string, type: string): RouteHandler {
    const read = readerOf(join(dashboardFolder, name));
    return async (request, reply) => {
      const file = await read().catch((error) => logger.debug(`cannot serve the dashboard: ${messageOf(error)}`));
      reply.headers(HEADERS);
      if (!file) return reply.code(503).type('text/plain; charset=utf-8').send(MISSING);
      reply.header('etag', file.etag);
      if (request.headers['if-none-match']?.includes(file.etag)) return reply.code(304).send();
      return reply.type(type).send(file.bytes);
    };
  }

  const page = serve('index.html', 'text/html; charset=utf-8');
  for (const path of ['/', '/ui', '/ui/*']) app.get(path, options, page);
  app.get('/ui/app.js', options, serve('app.js', 'text/javascript; charset=utf-8'));
  app.get('/ui/app.css', options, serve('app.css', 'text/css; charset=utf-8'));
  const icon = serve('icon.svg', 'image/svg+xml');
  for (const path of ['/ui/icon.svg', '/favicon.ico', '/logo.png']) app.get(path, options, icon);
};

/** Reads the file again only when it has changed. */
function readerOf(path: string): () => Promise<{ bytes: Buffer; etag: string }> {
  let kept: { stamp: string; bytes: Buffer; etag: string } | undefined;
  return async () => {
    const { ctimeMs, size } = await stat(path);
    const stamp = `${ctimeMs} ${size}`;
    if (kept?.stamp === stamp) return kept;
    const bytes = await readFile(path);
    kept = { stamp, bytes, etag: `"${sha256(bytes).slice(0, 32)}"` };
    return kept;
  };
}
