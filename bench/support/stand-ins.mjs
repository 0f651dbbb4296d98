// Many light agents in one process. Each has its own key and TLS connection, and uses the agent's own code to wait its
// turn, shake hands, beat, witness and back off. Its log is one entry in memory, it runs nothing, and it checks no
// certificate.
// Usage, once bundled: node stand-ins.cjs COUNT, with MYRMEX_URL, MYRMEX_TOKEN and MYRMEX_CA.
// On SIGUSR2 it prints how many TCP connections it has made.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { Witness } from '@myrmex/audit';
import { nodeCrypto, sha256 } from '@myrmex/audit/node';
import { decodeJoinToken, TUNNEL_PATH } from '@myrmex/protocol';
import { WebSocket } from 'ws';
import { Backoff } from '../../apps/agent/src/tunnel/backoff.ts';
import { connectTls } from '../../apps/agent/src/tunnel/connect-tls.ts';
import { GatewayLink } from '../../apps/agent/src/tunnel/dial.ts';
import { handshake } from '../../apps/agent/src/tunnel/handshake.ts';
import { KnownGateways } from '../../apps/agent/src/tunnel/known-gateways.ts';
import { generateKey } from '../../packages/audit/src/node/host-key.ts';
import { ENTRY_LABEL, HEAD_LABEL, signLine } from '../../packages/audit/src/signed-line.ts';
import { apiOf } from './api.mjs';

const JOINING_AT_ONCE = 16;
const POLICY = { allowed_commands: [{ name: '/bin/echo', args_regex: 'hi' }] };
const secureContext = createSecureContext({ ca: [], minVersion: 'TLSv1.3' });
let connections = 0;

async function enrolAll(count) {
  const api = apiOf(process.env);
  let started = 0;
  async function work() {
    while (started < count) {
      const agent_id = `host-${String(++started).padStart(5, '0')}`;
      const { join_token } = await api('/api/enroll/token', { agent_id, tags: [`rack-${started % 50}`] });
      await new Promise((joined) => stayConnected(decodeJoinToken(join_token), joined));
    }
  }
  await Promise.all(Array.from({ length: JOINING_AT_ONCE }, work));
  console.error('all have joined');
}

async function stayConnected({ url, agent_id: agentId, gateway_key: gatewayKey, secret }, joined) {
  const { key } = generateKey();
  const signer = { time: new Date(), log: `agent/${agentId}`, key: key.publicKey };
  const entry = { v: 1, seq: 1, prev: '0'.repeat(64), ...signer, event: 'agent.started' };
  const line = signLine(ENTRY_LABEL, JSON.stringify(entry), key.sign);
  const hash = sha256(line);
  const unsigned = { v: 1, seq: 1, hash, ...signer };
  const head = signLine(HEAD_LABEL, JSON.stringify(unsigned), key.sign);
  const host = { agentId, line, own: { head: () => head, hashAt: async () => hash }, highest: undefined };
  const introduction = { agentId, key, gateways: new KnownGateways('.', gatewayKey), secret };
  const backoff = new Backoff(Math.random);
  for (;;) {
    let link;
    let connectedMs = 0;
    try {
      link = await dial(new URL(TUNNEL_PATH, url));
      const welcome = await handshake(link, introduction);
      introduction.secret = undefined;
      const connectedAt = performance.now();
      joined();
      await serve(link, welcome, host);
      connectedMs = performance.now() - connectedAt;
    } catch (error) {
      link?.cut(error.message);
    }
    await sleep(backoff.delayAfter(connectedMs));
  }
}

/** The agent's own `dial` sets TLS up anew each time, which ten thousand cannot afford on one core. */
async function dial(url) {
  const options = { host: url.hostname, port: Number(url.port), secureContext, rejectUnauthorized: false };
  const socket = connectTls(options, true).once('connect', () => connections++);
  await once(socket, 'secureConnect');
  const webSocket = new WebSocket(url, { createConnection: () => socket, perMessageDeflate: false });
  const link = new GatewayLink(webSocket, socket, undefined);
  webSocket.once('open', () => socket.on('data', () => link.heard()));
  return link;
}

function serve(link, welcome, host) {
  const witness = new Witness({
    own: host.own,
    peer: { log: welcome.log, key: welcome.signer.key, highest: host.highest },
    crypto: nodeCrypto,
    send: (frame) => link.send(frame),
    keep: (_line, head) => {
      host.highest = head;
    },
    alarm: (seq, message) => link.send({ type: 'alarm', seq, message }),
    warn: console.error,
  });
  link.send({ type: 'hello', host: { version: '0', hostname: host.agentId, os: 'none' }, policy: POLICY });
  link.send({ type: 'leases', leases: [] });
  void witness.check();
  witness.offerHead();
  link.listen(
    welcome.heartbeatMs,
    (frame) => {
      if (frame.type !== 'question') witness.receive(frame);
      else link.send({ type: 'answer', id: frame.id, result: answer(frame.question, host) });
    },
    () => {},
  );
  return link.closed;
}

/** The gateway checks each host's log, and asks for the heads that the host has kept. */
function answer({ method, cursor = '0' }, { line }) {
  if (method === 'read_heads') return { heads: [], next: cursor, end: true };
  const data = Buffer.from(`${line}\n`).subarray(Number(cursor)).toString('base64');
  return { data, next: String(line.length + 1), end: true };
}

process.on('SIGUSR2', () => console.error(`${connections} connections`));
void enrolAll(Number(process.argv[2]));
