import { EventEmitter, once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Strangers } from '../../apps/gateway/src/access/strangers.ts';
import { script, startFleet } from '../support/fleet.ts';
import { until } from '../support/processes.ts';

const OPEN_FILES = 400;
const UPGRADE =
  'GET /tunnel HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n' +
  'Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n';

async function hold(port, count, words) {
  const sockets = [];
  onTestFinished(() => sockets.forEach((socket) => void socket.destroy()));
  while (sockets.length < count) {
    const socket = connect(port, '127.0.0.1').on('error', () => {});
    sockets.push(socket.resume());
    await once(socket, 'connect');
    socket.write(words);
  }
  return sockets;
}

it.each([
  ['silent tunnels', false, UPGRADE],
  ['connections that never begin TLS', true, ''],
])('%s, more than the gateway has descriptors, keep out no agent and cut no call', async (_what, tls, words) => {
  const waiting = (dir) => script(dir, 'wait', `touch ${dir}/begun; until [ -e ${dir}/go ]; do sleep 0.1; done`);
  const fleet = await startFleet({
    tls,
    wrap: ['sh', '-c', `ulimit -n ${OPEN_FILES} && exec "$@"`, 'sh'],
    allowed_commands: (dir) => [{ name: waiting(dir) }],
  });
  const call = fleet.call([join(fleet.dir, 'wait')]);
  await until(() => existsSync(join(fleet.dir, 'begun')));

  const sockets = await hold(fleet.port, OPEN_FILES + 100, words);

  await fleet.addAgent('web-2');
  expect(sockets[0]).toMatchObject({ destroyed: true });
  writeFileSync(join(fleet.dir, 'go'), '');
  expect(await call).toMatchObject({ status: 'success' });
  expect(fleet.gateway.entries('agent.connected')).toMatchObject([{ agent_id: 'web-1' }, { agent_id: 'web-2' }]);
});

it('bodies that strangers leave unfinished are not all held', async () => {
  const fleet = await startFleet({ agent: false });
  const head =
    'POST /api/call HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 2000001';

  const sockets = await hold(fleet.port, 50, `${head}\r\n\r\n${' '.repeat(2_000_000)}`);

  await expect.poll(() => sockets.filter(({ destroyed }) => !destroyed).length).toBeLessThanOrEqual(33);
});

describe('who makes room', () => {
  function room() {
    const strangers = new Strangers({ connections: () => 64, bytes: 64_000 });
    let remotePort = 0;
    return (remoteAddress, bytesRead = 0) => {
      const ends = { remoteAddress, remotePort: ++remotePort };
      const socket = Object.assign(new EventEmitter(), ends, { bytesRead, bytesWritten: 0, destroyed: false });
      socket.destroy = () => Object.assign(socket, { destroyed: true }).emit('close');
      onTestFinished(() => void socket.destroy());
      strangers.admit(socket);
      return socket;
    };
  }

  it('is the address that crowds, however long a host elsewhere takes', () => {
    const arrive = room();
    const host = arrive('192.0.2.1');
    const crowd = Array.from({ length: 1000 }, () => arrive('192.0.2.2'));

    expect(host).toMatchObject({ destroyed: false });
    expect(crowd.filter(({ destroyed }) => !destroyed)).toEqual(crowd.slice(-63));
  });

  it('is the oldest, and not a few hosts that share an address, when strangers are spread out', () => {
    const arrive = room();
    const spread = Array.from({ length: 64 }, (_, n) => arrive(`198.51.100.${n}`));
    const hosts = [1, 2, 3, 4].map(() => arrive('192.0.2.1'));
    arrive('198.51.100.200');

    expect([...spread, ...hosts].filter(({ destroyed }) => destroyed)).toEqual(spread.slice(0, 5));
  });

  it('is the oldest large one when there are too many bytes, and never a handshake', async () => {
    const arrive = room();
    const sockets = [500, 40_000, 40_000].map((bytes) => arrive('192.0.2.1', bytes));

    await expect.poll(() => sockets).toMatchObject([{ destroyed: false }, { destroyed: true }, { destroyed: false }]);
  });
});
