import { randomBytes } from 'node:crypto';
import { followRotations } from '@myrmex/audit';
import { type AuditLog, nodeCrypto, verifyText } from '@myrmex/audit/node';
import { type AgentFrame, proofText } from '@myrmex/protocol';
import { GatewayError } from '../base/errors.ts';
import type { AgentRecord, AgentStore } from '../store/agents.ts';
import type { Database } from '../store/database.ts';
import type { Journal } from '../store/journal.ts';
import { keepKeyLine } from '../store/key-lines.ts';
import type { AgentLink } from './connection.ts';
import type { Enrollments } from './enrollments.ts';
import type { Roster } from './roster.ts';

export interface HandshakeParts {
  log: AuditLog;
  db: Database;
  journal: Journal;
  agents: AgentStore;
  enrollments: Enrollments;
  roster: Roster;
}

type Identify = Extract<AgentFrame, { type: 'identify' }>;

/** Has the agent sign a fresh nonce, then signs the agent's. Rejects unless it is an enrolled host. */
export async function handshake(
  link: AgentLink,
  { address, heartbeatMs }: { address: string | undefined; heartbeatMs: number },
  parts: HandshakeParts,
): Promise<AgentRecord> {
  const { log, journal } = parts;
  const gatewayNonce = randomBytes(32).toString('hex');
  link.send({ type: 'challenge', nonce: gatewayNonce });
  const frame = await link.next();
  if (frame.type !== 'identify') throw new Error(`"${frame.type}" came in place of "identify"`);
  const signed = { agentId: frame.agent_id, agentNonce: frame.nonce, gatewayNonce };
  try {
    const agent = await identify(frame, (key) => verifyText(proofText('agent', signed), frame.proof, key), parts);
    const proof = log.key.sign(proofText('gateway', signed));
    link.send({
      type: 'welcome',
      proof,
      rotations: log.key.rotations.slice(-100),
      log: log.name,
      heartbeat_ms: heartbeatMs,
      gateways: parts.roster.newsFor(link),
    });
    return agent;
  } catch (error) {
    if (!(error instanceof GatewayError)) throw error;
    await journal.stranger('tunnel', 'agent.refused', { agent_id: frame.agent_id, address, error: error.info });
    link.send({ type: 'refused', reason: error.message });
    link.close(error.message);
    throw error;
  }
}

async function identify(
  { agent_id: id, join, rotations }: Identify,
  holds: (key: string) => boolean,
  { agents, db, enrollments, journal }: HandshakeParts,
): Promise<AgentRecord> {
  if (join && holds(join.public_key)) await enrollments.redeem(id, join.secret, join.public_key);
  const agent = await agents.find(id);
  const newer = agent ? followRotations(agent.key, rotations, nodeCrypto).slice(1) : [];
  const key = newer.at(-1) ?? agent?.key;
  if (!agent || !key || !holds(key)) {
    throw new GatewayError(
      'TOKEN_INVALID',
      `no agent "${id}" is enrolled with this key; enrol the host and join again`,
    );
  }
  if (agent.revoked_at) {
    throw new GatewayError('TOKEN_REVOKED', `agent "${id}" was revoked; enrol the host and join into a new folder`);
  }
  if (newer.length === 0) return agent;
  const keys = [...agent.keys, ...newer];
  await keepKeyLine(db, await journal.before('agent.rekeyed', { agent_id: id, public_key: key }));
  await agents.setKeys(agent, keys);
  return { ...agent, keys, key };
}
