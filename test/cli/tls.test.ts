import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import { expect, it, onTestFinished } from 'vitest';
import { myrmex, ROOT, scratch } from './myrmex.ts';
import { callResult } from './stub-gateway.ts';

const CALL = ['call', 'web-1__run_command'];
const NAMED = [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }];

const certificate = (name, options) =>
  generate([{ name: 'commonName', value: name }], { keyType: 'ec', algorithm: 'sha256', ...options });

function fileOf(text) {
  const path = join(scratch(), 'file.cjs');
  writeFileSync(path, text);
  return path;
}

async function serve({ private: key, cert }) {
  const heard = [];
  const server = createServer({ key, cert }, (_request, response) => response.end(JSON.stringify(callResult())));
  server.on('secureConnection', (socket) => socket.on('data', (bytes) => heard.push(bytes)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { heard, env: { MYRMEX_URL: `https://127.0.0.1:${server.address().port}`, MYRMEX_TOKEN: 'secret' } };
}

it("with a pin, sends no byte to a server that one of Node.js's authorities vouches for", async () => {
  const authority = await certificate('authority', { extensions: [{ name: 'basicConstraints', cA: true }] });
  const ca = { key: authority.private, cert: authority.cert };
  const server = await serve(await certificate('other', { ca, extensions: NAMED }));
  const env = { ...server.env, NODE_EXTRA_CA_CERTS: fileOf(authority.cert) };
  const pin = fileOf((await certificate('gateway', { extensions: NAMED })).cert);

  const pinned = await myrmex([...CALL, '--ca', pin], { env });
  expect(pinned).toMatchObject({ code: 4, stderr: expect.stringContaining('is not trusted') });
  expect(server.heard).toEqual([]);

  expect(await myrmex(CALL, { env })).toMatchObject({ code: 0 });
  expect(server.heard.join('')).toContain('Bearer secret');
});

it('loads zod only once the call has left', async () => {
  const own = await certificate('gateway', { extensions: NAMED });
  const { env } = await serve(own);
  const spy = fileOf(`
    const say = () => console.error('__zod_globalRegistry' in globalThis);
    require('node:diagnostics_channel').subscribe('http.client.request.start', say);
    process.on('exit', say);`);

  const result = await myrmex([...CALL, '--ca', fileOf(own.cert)], { env: { ...env, NODE_OPTIONS: `-r ${spy}` } });

  expect(result).toMatchObject({ code: 0, stderr: 'false\ntrue\n' });
});

it('needs none of the whole bundle for a call, with variables or with a saved login', async () => {
  const own = await certificate('gateway', { extensions: NAMED });
  const { env } = await serve(own);
  const dir = scratch();
  for (const name of ['myrmex.cjs', 'lib/myrmex.call.cjs']) cpSync(join(ROOT, 'dist', name), join(dir, name));
  writeFileSync(join(dir, 'lib/myrmex.cjs'), readFileSync(join(ROOT, 'dist/lib/myrmex.cjs'), 'utf8').split('\n', 1)[0]);
  mkdirSync(join(dir, 'myrmex'));
  const login = { version: 1, url: env.MYRMEX_URL, token: 'secret', ca: own.cert };
  writeFileSync(join(dir, 'myrmex/login.json'), JSON.stringify(login));
  const command = [process.execPath, join(dir, 'myrmex.cjs')];

  for (const way of [{ ...env, MYRMEX_CA: fileOf(own.cert) }, { XDG_CONFIG_HOME: dir }])
    expect(await myrmex(CALL, { env: way, command })).toEqual({ code: 0, stdout: '', stderr: '' });
});
