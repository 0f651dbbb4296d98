import { randomBytes } from 'node:crypto';
import type { HostKey } from '@myrmex/audit/node';
import { type GatewayAddress, proofText } from '@myrmex/protocol';
import type { Attestation } from '@myrmex/protocol/node';
import type { GatewayLink } from './dial.ts';
import type { KnownGateways, Signer } from './known-gateways.ts';

/** The gateway does not let this agent in, or is not the gateway that it should be. */
export class RefusedError extends Error {
  override readonly name = 'RefusedError';
}

export interface Introduction {
  agentId: string;
  key: HostKey;
  gateways: KnownGateways;
  /** The join token's secret, which is sent only the first time. */
  secret?: string;
}

export interface Welcome {
  /** The key that the gateway proved, and the lines that lead to it. */
  signer: Signer;
  keyLines: string[];
  addresses: GatewayAddress[];
  log: string;
  heartbeatMs: number;
}

/** Each side signs the other's fresh nonce. The caller ends the link if this rejects. */
export async function handshake(link: GatewayLink, { agentId, key, gateways, secret }: Introduction): Promise<Welcome> {
  if (link.attestation) requireSigned(link.attestation, gateways);
  const challenge = await link.next();
  if (challenge.type !== 'challenge') throw new Error(`the gateway sent "${challenge.type}" in place of a challenge`);
  const plan = { agentId, agentNonce: randomBytes(32).toString('hex'), gatewayNonce: challenge.nonce };
  link.send({
    type: 'identify',
    agent_id: agentId,
    nonce: plan.agentNonce,
    proof: key.sign(proofText('agent', plan)),
    rotations: key.rotations.slice(-100),
    join: secret === undefined ? undefined : { secret, public_key: key.publicKey },
  });

  const welcome = await link.next();
  if (welcome.type === 'refused') throw new RefusedError(`the gateway refused: ${JSON.stringify(welcome.reason)}`);
  if (welcome.type !== 'welcome') throw new Error(`the gateway sent "${welcome.type}" in place of a welcome`);
  const { log, gateways: news } = welcome;
  const keyLines = [...welcome.rotations, ...(news?.key_lines ?? [])];
  const signer = requireSigned({ text: proofText('gateway', plan), signature: welcome.proof, keyLines }, gateways);
  if (!signer.maySign(log)) throw new RefusedError(`the gateway's key is not that of the log ${JSON.stringify(log)}`);
  return { signer, keyLines, addresses: news?.addresses ?? [], log, heartbeatMs: welcome.heartbeat_ms };
}

function requireSigned(attestation: Attestation, gateways: KnownGateways): Signer {
  const signer = gateways.signerOf(attestation);
  if (signer) return signer;
  throw new RefusedError(
    'the other side does not hold the key in gateway_host_key, or one in force that it leads to, so it is not our gateway',
  );
}
