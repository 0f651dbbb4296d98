// WebSockets over TLS with nothing on top. Run beside a gateway's folder `gw`, whose certificate it borrows.
// With --signed they also carry as many frames, signatures and heartbeats as a tunnel must, and nothing is stored.
// Usage: node bare-tunnels.mjs serve PORT, or connect PORT COUNT
import { generateKeyPairSync, sign, verify } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect, createSecureContext } from 'node:tls';
import { WebSocket, WebSocketServer } from 'ws';

const AT_ONCE = 32;
const HEARTBEAT_MS = 10_000;
const [host, port] = ['127.0.0.1', Number(process.argv[3])];
const isSigned = process.argv.includes('--signed');

const { privateKey, publicKey } = generateKeyPairSync('ed25519');
const message = Buffer.alloc(200);
const signOnce = () => sign(null, message, privateKey);
const signature = signOnce();
const verifyOnce = () => verify(null, message, publicKey, signature);

/** What each end does before each of its frames. The gateway also signs a line of its log, and the agent checks its head. */
const STEPS = {
  serve: [[], [verifyOnce, signOnce], [signOnce], []],
  connect: [[signOnce], [verifyOnce], [verifyOnce], []],
};

async function shakeHands(socket, side) {
  for (const work of STEPS[side]) {
    if (side === 'connect') await once(socket, 'message');
    for (const each of work) each();
    socket.send(message);
    if (side === 'serve') await once(socket, 'message');
  }
  setInterval(() => socket.send('{"v":1,"type":"heartbeat"}'), HEARTBEAT_MS);
}

if (process.argv[2] === 'serve') {
  const server = createServer({ cert: readFileSync('gw/tls_cert.pem'), key: readFileSync('gw/tls_key.pem') });
  new WebSocketServer({ server }).on('connection', (socket) => {
    socket.on('error', () => {});
    if (isSigned) void shakeHands(socket, 'serve');
  });
  server.listen(port, host, () => console.error('listening'));
} else {
  const secureContext = createSecureContext({ ca: [], minVersion: 'TLSv1.3' });
  const createConnection = () => connect({ host, port, secureContext, rejectUnauthorized: false });
  const options = { createConnection, perMessageDeflate: false };
  let left = Number(process.argv[4]);
  const work = async () => {
    while (left-- > 0) {
      const socket = new WebSocket(`wss://${host}:${port}`, options);
      await (isSigned ? shakeHands(socket, 'connect') : once(socket, 'open'));
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  console.error('connected');
}
