// The real HAProxy and the shipped config. The servers are stand-ins, so that they can die at an exact moment.
import { once } from 'node:events';
import { createServer, request } from 'node:https';
import { expect, it, onTestFinished } from 'vitest';
import { loadCertificate } from '../../apps/gateway/src/api/http/tls.ts';
import { startHaproxy } from '../support/haproxy.ts';
import { needs } from '../support/needs.ts';
import { scratch, until } from '../support/processes.ts';

const certificateIn = (folder) =>
  loadCertificate({ id: 'gw', tls: 'self-made', folder, address: { host: '127.0.0.1' } });

async function balanced(context, { isForeign = false } = {}) {
  needs(context, { programs: ['haproxy'] });
  const folder = scratch();
  const own = await certificateIn(folder);
  const { cert, key } = isForeign ? await certificateIn(scratch()) : own;
  const state = { seen: [], deaths: 0, unready: [] };
  const ports = [];
  for (const n of [1, 2, 3]) {
    const server = createServer({ cert, key }, async (incoming, response) => {
      const bytes = Buffer.concat(await incoming.toArray()).length;
      if (incoming.url === '/readyz' && state.unready.includes(n)) response.statusCode = 503;
      if (incoming.url.startsWith('/api')) {
        state.seen.push({ n, key: incoming.headers['idempotency-key'], bytes });
        if (state.deaths > 0 && state.deaths--) return incoming.socket.destroy();
      }
      response.end(String(n));
    });
    onTestFinished(() => void server.close());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    ports.push(server.address().port);
  }
  const { url, process } = await startHaproxy(ports, folder);

  /** Gives what the servers saw of one request, of which the first `deaths` die before they answer. */
  async function send(method, path, { deaths = 0, headers, body } = {}) {
    Object.assign(state, { seen: [], deaths });
    const sent = request(url + path, { method, headers, ca: own.cert, agent: false }).end(body);
    const [response] = await once(sent, 'response').catch(() => [undefined]);
    response?.resume();
    return { status: response?.statusCode, seen: state.seen };
  }
  return { state, send, log: () => process.stdout };
}

it('sends a call again under one key when its gateway dies, and nothing else that changes something', async (context) => {
  const { send } = await balanced(context);
  const body = 'x'.repeat(70_000);

  const { status, seen } = await send('POST', '/api/call', { deaths: 1, body });
  const first = { key: expect.stringMatching(/^[0-9a-f-]{36}$/), bytes: body.length };
  expect({ status, seen }).toMatchObject({ status: 200, seen: [first, { ...first, key: seen[0].key }] });
  expect(seen[1].n).not.toBe(seen[0].n);
  expect((await send('POST', '/api/call', { body })).seen[0].key).not.toBe(seen[0].key);
  const own = await send('POST', '/api/call?a', { deaths: 1, headers: { 'idempotency-key': 'mine' }, body: '{}' });
  expect(own.seen.map(({ key }) => key)).toEqual(['mine', 'mine']);

  expect(await send('GET', '/api/agents', { deaths: 1 })).toMatchObject({ status: 200, seen: [{}, {}] });
  for (const [method, path] of [
    ['POST', '/api/campaigns'],
    ['POST', '/api/call/foresee'],
    ['DELETE', '/api/call'],
  ]) {
    const { status, seen } = await send(method, path, { deaths: 1 });
    expect({ status, seen }).toMatchObject({ status: 502, seen: [{ key: undefined }] });
  }
});

it('passes by a gateway that is not ready, but lets a halt through when none is', async (context) => {
  const { state, send, log } = await balanced(context);
  async function answering() {
    const all = new Set();
    for (let n = 0; n < 6; n++) all.add((await send('POST', '/api/halt')).seen[0].n);
    return [...all].sort();
  }

  expect(await answering()).toEqual([1, 2, 3]);
  state.unready = [2];
  await until(() => log().includes('ready/gw-2 is DOWN'));
  expect(await answering()).toEqual([1, 3]);
  state.unready = [1, 2, 3];
  await until(() => log().includes('ready has no server available'));
  expect(await answering()).toEqual([1, 2, 3]);
});

it('sends nothing to a server with another certificate', async (context) => {
  const { send } = await balanced(context, { isForeign: true });

  expect(await send('GET', '/api/agents')).toEqual({ status: 503, seen: [] });
});
