import { once } from 'node:events';
import { connect as connectTcp } from 'node:net';
import { Duplex, PassThrough } from 'node:stream';
import { connect, createServer } from 'node:tls';
import { PATIENT_PROTOCOL } from '@myrmex/protocol';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { connectTls } from '../../apps/agent/src/tunnel/connect-tls.ts';
import { HandshakeQueue } from '../../apps/gateway/src/access/handshake-queue.ts';
import { Turns } from '../../apps/gateway/src/access/turns.ts';
import { loadCertificate } from '../../apps/gateway/src/api/http/tls.ts';
import { startFleet } from '../support/fleet.ts';
import { scratch, until } from '../support/processes.ts';

const CLIENT = { host: '127.0.0.1', ca: [], rejectUnauthorized: false };

/** A TLS server that echoes. Its queue stands still until `release`, as it would behind a fleet. */
async function heldServer() {
  const setup = { id: 'gw', tls: 'self-made', folder: scratch(), address: { host: '127.0.0.1' } };
  const { cert, key } = await loadCertificate(setup);
  const server = createServer({ cert, key }, (socket) => socket.on('error', () => {}).pipe(socket));
  const [begun, accepted] = [[], []];
  server.on('connection', ({ remotePort }) => begun.push(remotePort));
  const queue = new HandshakeQueue(server, { has: () => true });
  server.on('connection', (socket) => accepted.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  vi.useFakeTimers({ toFake: ['setImmediate'] });
  onTestFinished(() => {
    vi.useRealTimers();
    queue.close();
    server.close();
  });
  const { port } = server.address();

  async function arrive(canWait) {
    const socket = connectTls({ ...CLIENT, port }, canWait).on('error', () => {});
    onTestFinished(() => void socket.destroy());
    await once(socket, 'connect');
    const { localPort } = socket;
    const far = await until(() => accepted.find((each) => each.remotePort === localPort && each.bytesRead > 0));
    return { socket, localPort, far };
  }
  return { port, accepted, begun, arrive, release: () => vi.runAllTimers() };
}

it('lets a caller pass the agents that wait, who keep their order and are served in turn with callers', async () => {
  const { begun, arrive, release } = await heldServer();
  const agents = [await arrive(true), await arrive(true), await arrive(true)];
  const callers = [await arrive(false), await arrive(false)];
  expect(begun).toEqual([]);

  release();

  expect(begun).toEqual([callers[1], agents[0], callers[0], agents[1], agents[2]].map(({ localPort }) => localPort));
  for (const { socket } of [...agents, ...callers]) {
    socket.write('hi');
    expect(String(await once(socket, 'data'))).toBe('hi');
  }
});

it('spends no handshake on a client that has left', async () => {
  const { begun, arrive, release } = await heldServer();
  const [gone, staying] = [await arrive(true), await arrive(true)];
  gone.socket.destroy();
  await until(() => gone.far.destroyed);

  release();

  expect(begun).toEqual([staying.localPort]);
});

it('holds no place for clients that say nothing, or stop after their first words', async () => {
  const { port, arrive, release } = await heldServer();
  const said = new PassThrough();
  connect({ ...CLIENT, socket: Duplex.from({ readable: new PassThrough(), writable: said }) }).on('error', () => {});
  const [hello] = await once(said, 'data');
  for (const words of ['', hello.subarray(0, 10), hello].flatMap((each) => Array(20).fill(each))) {
    const socket = connectTcp(port, '127.0.0.1').on('error', () => {});
    onTestFinished(() => void socket.destroy());
    await new Promise((sent) => socket.write(words, sent));
  }
  const { socket } = await arrive(true);

  release();

  await once(socket, 'secureConnect');
});

it('lets only 256 agents be unproved at once, and passes callers meanwhile and the next agent in the end', async () => {
  const { port, begun, arrive, accepted, release } = await heldServer();
  const clock = vi.spyOn(performance, 'now').mockReturnValue(1000);
  onTestFinished(() => clock.mockRestore());
  for (let n = 0; n < 257; n++) {
    const socket = connectTcp(port, '127.0.0.1').on('error', () => {});
    onTestFinished(() => void socket.destroy());
    await new Promise((sent) => socket.write(`\x16\x03\x01\x01\x00${PATIENT_PROTOCOL}`, sent));
  }
  await until(() => accepted.filter(({ bytesRead }) => bytesRead > 0).length === 257);
  release();
  expect(begun).toHaveLength(256);

  const caller = await arrive(false);
  release();
  expect(begun.slice(256)).toEqual([caller.localPort]);

  clock.mockReturnValue(6001);
  await until(() => release() && begun.length === 258);
});

it('keeps no more than a hello of what a client sends', async () => {
  const { port, begun } = await heldServer();
  const socket = connectTcp(port, '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());

  socket.write(Buffer.alloc(5000));

  await expect.poll(() => begun).toHaveLength(1);
});

it('has the agent wait for longer than the gateway keeps it, and a caller for 15 s', async () => {
  const { port } = await heldServer();
  vi.useFakeTimers({ toFake: ['setImmediate', 'setTimeout', 'clearTimeout'] });
  const [agent, caller] = [true, false].map((canWait) => connectTls({ ...CLIENT, port }, canWait));
  await Promise.all([agent, caller].map((socket) => once(socket, 'connect')));
  const failures = [agent, caller].map((socket) => once(socket, 'error'));

  vi.advanceTimersByTime(134_000);
  expect([agent.destroyed, caller.destroyed]).toEqual([false, true]);
  vi.advanceTimersByTime(1000);

  expect((await Promise.all(failures)).map(([{ message }]) => message)).toEqual([
    'no answer in 135 s',
    'no answer in 15 s',
  ]);
});

it('does not let a connection that has said nothing hold up the stop of a real gateway', async () => {
  const fleet = await startFleet({ tls: true, agent: false });
  const silent = connectTcp(fleet.port, '127.0.0.1').on('error', () => {});
  await once(silent.resume(), 'connect');
  expect(await fleet.api('/api/status')).toMatchObject({ status: 200 });

  expect(await fleet.gateway.stop()).toMatchObject({ code: 0 });
});

describe('addresses take turns', () => {
  function served(order, arrivals) {
    const turns = new Turns(order);
    for (const name of arrivals) turns.add(name[0], name);
    return arrivals.map(() => {
      const name = turns.next();
      turns.remove(name[0], name);
      return name;
    });
  }

  it('so that a crowd from one delays a host elsewhere by one handshake', () => {
    expect(served('oldest first', ['a1', 'a2', 'a3', 'b1', 'c1'])).toEqual(['a1', 'b1', 'c1', 'a2', 'a3']);
  });

  it('and a crowd that keeps coming does not bury a caller', () => {
    expect(served('newest first', ['a1', 'b1', 'c1', 'a2', 'a3'])).toEqual(['c1', 'b1', 'a3', 'a2', 'a1']);
  });
});
