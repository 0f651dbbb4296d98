import { EventEmitter, once } from 'node:events';
import { connect as connectTcp, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { Duplex, PassThrough, pipeline } from 'node:stream';
import { connect, createServer } from 'node:tls';
import { PATIENT_PROTOCOL } from '@myrmex/protocol';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { connectTls } from '../../apps/agent/src/tunnel/connect-tls.ts';
import { HandshakeQueue } from '../../apps/gateway/src/access/handshake-queue.ts';
import { Strangers } from '../../apps/gateway/src/access/strangers.ts';
import { Turns } from '../../apps/gateway/src/access/turns.ts';
import { UnprovedAgents } from '../../apps/gateway/src/access/unproved-agents.ts';
import { loadCertificate } from '../../apps/gateway/src/api/http/tls.ts';
import { actEntry } from '../leases/host.ts';
import { startFleet } from '../support/fleet.ts';
import { scratch, until } from '../support/processes.ts';
import { inStore } from '../support/store.ts';

const CLIENT = { host: '127.0.0.1', ca: [], rejectUnauthorized: false };
/** The start of a hello whose rest never comes. */
const STALLED_AGENT = `\x16\x03\x01\x01\x00${PATIENT_PROTOCOL}`;

const realImmediate = setImmediate;

/** Lets the queue serve all whom it will. */
async function release() {
  do {
    vi.runAllTimers();
    await new Promise((polled) => realImmediate(() => realImmediate(polled)));
  } while (vi.getTimerCount() > 0);
  return true;
}

function stopClock() {
  const clock = vi.spyOn(performance, 'now').mockReturnValue(1000);
  onTestFinished(() => clock.mockRestore());
  return clock;
}

/** A TLS server that echoes. Its queue stands still until `release`, as it would behind a fleet. */
async function heldServer() {
  const setup = { id: 'gw', tls: 'self-made', folder: scratch(), address: { host: '127.0.0.1' } };
  const { cert, key } = await loadCertificate(setup);
  const server = createServer({ cert, key }, (socket) => socket.on('error', () => {}).pipe(socket));
  const [begun, accepted] = [[], []];
  server.on('connection', ({ remotePort }) => begun.push(remotePort));
  const strangers = new Strangers({ connections: () => 4096 });
  server.on('connection', (socket) => strangers.admit(socket));
  const queue = new HandshakeQueue(server, strangers);
  server.on('connection', (socket) => accepted.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  vi.useFakeTimers({ toFake: ['setImmediate'] });
  onTestFinished(() => {
    vi.useRealTimers();
    queue.close();
    server.close();
  });
  const { port } = server.address();

  /** Clients that send these bytes and no more. Gives the server's ends. */
  async function send(count, bytes) {
    const from = accepted.length;
    for (let n = 0; n < count; n++) {
      const socket = connectTcp(port, '127.0.0.1').on('error', () => {});
      onTestFinished(() => void socket.destroy());
      await new Promise((sent) => socket.write(bytes, sent));
    }
    const isHeard = (far) => far.destroyed || far.bytesRead === bytes.length;
    await until(() => accepted.slice(from).filter(isHeard).length === count);
    return accepted.slice(from);
  }

  async function arrive(canWait, options) {
    const socket = connectTls({ ...CLIENT, port, ...options }, canWait).on('error', () => {});
    onTestFinished(() => void socket.destroy());
    await once(socket, 'connect');
    const { localPort } = socket;
    const far = await until(() => accepted.find((each) => each.remotePort === localPort && each.bytesRead > 0));
    return { socket, localPort, far };
  }
  return { port, strangers, begun, send, arrive };
}

it('lets a caller pass the agents that wait, who keep their order and are served in turn with callers', async () => {
  const { begun, arrive } = await heldServer();
  const agents = [await arrive(true), await arrive(true), await arrive(true)];
  const callers = [await arrive(false), await arrive(false)];
  expect(begun).toEqual([]);

  await release();

  expect(begun).toEqual([callers[1], agents[0], callers[0], agents[1], agents[2]].map(({ localPort }) => localPort));
  for (const { socket } of [...agents, ...callers]) {
    socket.write('hi');
    expect(String(await once(socket, 'data'))).toBe('hi');
  }
});

it('spends no handshake on a client that has left', async () => {
  const { begun, arrive } = await heldServer();
  const [gone, staying] = [await arrive(true), await arrive(true)];
  gone.socket.destroy();
  await until(() => gone.far.destroyed);

  await release();

  expect(begun).toEqual([staying.localPort]);
});

it('holds no place for clients that say nothing, or stop after their first words', async () => {
  const { send, arrive } = await heldServer();
  const said = new PassThrough();
  connect({ ...CLIENT, socket: Duplex.from({ readable: new PassThrough(), writable: said }) }).on('error', () => {});
  const [hello] = await once(said, 'data');
  for (const words of ['', hello.subarray(0, 10), hello]) await send(20, words);
  const { socket } = await arrive(true);

  await Promise.all([once(socket, 'secureConnect'), release()]);
});

it('lets only 512 agents be unproved at once, and passes callers meanwhile', async () => {
  const { strangers, begun, send, arrive } = await heldServer();
  stopClock();
  const [first] = await send(514, STALLED_AGENT);
  await release();
  expect(begun).toHaveLength(512);

  const caller = await arrive(false);
  await release();
  expect(begun.slice(512)).toEqual([caller.localPort]);

  strangers.trust(first);
  await until(async () => (await release()) && begun.length > 513);
  expect(begun).toHaveLength(514);
});

it('holds an agent up only once, however many that stall are ahead of it', async () => {
  const { send, arrive } = await heldServer();
  const clock = stopClock();
  await send(1100, STALLED_AGENT);
  const { socket } = await arrive(true);
  await release();

  clock.mockReturnValue(21_000);

  let isServed = false;
  socket.once('secureConnect', () => (isServed = true));
  await until(async () => (await release()) && isServed);
});

it('bounds the unproved again once agents prove their keys, whatever a few others do', () => {
  const strangers = new EventEmitter();
  const unproved = new UnprovedAgents(strangers);
  const letIn = (count) => Array.from({ length: count }, () => ({})).filter((socket) => !unproved.add(socket));
  const settle = (count, isTrusted) => letIn(count).map((socket) => strangers.emit('left', socket, isTrusted));
  letIn(512);

  settle(63, false);
  expect(unproved.hasRoom()).toBe(false);
  settle(10_000, false);
  expect(unproved.hasRoom()).toBe(true);
  settle(2000, true);
  expect(unproved.hasRoom()).toBe(false);
});

it('lets no client pass the queue by saying much, and serves a long hello in its turn', async () => {
  const { begun, arrive } = await heldServer();
  const ALPNProtocols = [...Array.from({ length: 40 }, (_, n) => String(n).repeat(100)), 'http/1.1'];
  const { socket, far } = await arrive(false, { ALPNProtocols });
  await until(() => far.bytesRead > 4096);
  expect(begun).toEqual([]);

  await Promise.all([once(socket, 'secureConnect'), release()]);
});

it('keeps only the newest 256 long hellos, and none of more than 64 KiB', async () => {
  const { send } = await heldServer();

  const [short] = await send(1, Buffer.alloc(4096));
  const long = await send(260, Buffer.alloc(4097));
  expect([short, ...long].filter(({ destroyed }) => destroyed)).toEqual(long.slice(0, 4));

  expect(await send(1, Buffer.alloc(65_537))).toMatchObject([{ destroyed: true }]);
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

it('takes a real host with a lease back ahead of the agents that wait, and one without only after them', async () => {
  const allowed_commands = (dir) => [actEntry(dir)];
  const fleet = await startFleet({ tls: true, allowed_commands, config: { deadman_seconds: 300 } });
  let hellos = 0;
  const relay = createTcpServer((near) => {
    const far = connectTcp(fleet.port, '127.0.0.1');
    pipeline(near, far, near, () => {});
    near.once('data', () => hellos++);
  });
  onTestFinished(() => void relay.close());
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const plain = await fleet.addAgent('web-2', {
    config: { gateway_addr: `https://127.0.0.1:${relay.address().port}` },
  });
  expect(await fleet.call([join(fleet.dir, 'act'), 'inject', 'a'])).toMatchObject({ status: 'success' });
  const agents = [fleet.agent.process, plain.process];
  for (const agent of agents) agent.signal('SIGSTOP');
  await fleet.gateway.stop('SIGKILL');
  const killedAt = new Date().toISOString();
  await fleet.gateway.start();
  const ahead = [];
  onTestFinished(() => ahead.forEach((socket) => void socket.destroy()));
  while (ahead.length < 520) {
    ahead.push(connectTcp(fleet.port, '127.0.0.1').on('error', () => {}));
    await new Promise((sent) => ahead.at(-1).write(STALLED_AGENT, sent));
  }
  const connected = () => fleet.gateway.entries('agent.connected').map(({ agent_id }) => agent_id);

  plain.process.signal('SIGCONT');
  await until(() => hellos > 1);
  fleet.agent.process.signal('SIGCONT');

  await expect.poll(() => connected().slice(2)).toEqual(['web-1']);
  for (const socket of ahead) socket.destroy();
  await expect.poll(() => connected().slice(2)).toEqual(['web-1', 'web-2']);
  const seen = async () => (await inStore(fleet, 'select id from agents where last_seen > ?', killedAt)).rows;
  await expect.poll(seen).toHaveLength(2);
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
