import { createECDH, createHmac, scryptSync } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import * as z from 'zod';
import { KeyLines } from '../tunnel/frames.ts';
import { parseBoundedJson } from '../values/json.ts';
import { Signature } from '../values/names.ts';
import type { ChannelAnswer, ChannelOffer } from './channel.ts';

const KEY_NAME = 'x-myrmex-key-name';
const CLAIMS = 'x-myrmex-claims';
const SHARE = 'x-myrmex-share';
const SIGNATURE = 'x-myrmex-signature';
const KEY_LINES = 'x-myrmex-rotations';

/** A token that a gateway issued. All of its secret is in the last part, the signature. */
const ISSUED = /^(eyJhbGciOiJFZERTQSIsInR5cCI6IkpXVCJ9\.[\w-]+)\.[\w-]{86}$/;
/** A shorter token may have been thought up by a person, so each guess at it is made costly. */
const STRONG_CHARACTERS = 32;
const CURVE = 'prime256v1';

const Share = z.string().regex(/^04[0-9a-f]{128}$/);

export interface NamedKey {
  /** Tells the gateway which token is meant, and leads to neither the token nor the key. */
  name: string;
  key: Buffer;
}

export function channelKeyOf(token: string): NamedKey {
  const root = token.length < STRONG_CHARACTERS ? scryptSync(token, 'myrmex-channel-v1', 32) : token;
  return { name: derive(root, 'name').toString('hex'), key: derive(root, 'token') };
}

/** A caller's key comes from its token. The gateway stores no issued token, so it is given the claims to sign again. */
export function tokenOffer(token: string): ChannelOffer {
  const { name, key } = channelKeyOf(token);
  const claims = ISSUED.exec(token)?.[1];
  return { headers: { [KEY_NAME]: name, ...(claims && { [CLAIMS]: claims }) }, keyFrom: () => key };
}

export function readTokenOffer(headers: IncomingHttpHeaders): { name: string; claims: string | undefined } | undefined {
  const { [KEY_NAME]: name, [CLAIMS]: claims } = headers;
  return typeof name === 'string' ? { name, claims: typeof claims === 'string' ? claims : undefined } : undefined;
}

/** If the gateway's host key made `signature` over `text`, only the gateway can be at the channel's other end. */
export interface Attestation {
  text: string;
  signature: string;
  /** They lead to the key that signed. */
  keyLines: string[];
}

/** An agent has no token, but knows the gateway's public key. Its key comes from an exchange that the gateway signs. */
export class AgentOffer implements ChannelOffer {
  readonly #exchange = createECDH(CURVE);
  readonly #share = this.#exchange.generateKeys('hex');
  readonly headers = { [SHARE]: this.#share };
  /** The attestation comes with the answer, and is not yet verified. */
  attestation: Attestation | undefined;

  keyFrom(answer: IncomingHttpHeaders): Buffer {
    const share = Share.parse(answer[SHARE]);
    this.attestation = {
      text: attestedText(this.#share, share),
      signature: Signature.parse(answer[SIGNATURE]),
      keyLines: KeyLines.parse(parseBoundedJson(Buffer.from(String(answer[KEY_LINES]), 'base64url').toString())),
    };
    return derive(this.#exchange.computeSecret(share, 'hex'), 'agent');
  }
}

/** Throws if the offer is malformed. What it signs is labelled and holds a fresh share, so it serves nothing else. */
export function answerAgent(
  offer: IncomingHttpHeaders,
  hostKey: { sign(text: string): string; rotations: readonly string[] },
  ofOtherGateways: readonly string[] = [],
): ChannelAnswer {
  const keyLines = [...new Set([...hostKey.rotations.slice(-100), ...ofOtherGateways])];
  const exchange = createECDH(CURVE);
  const [agentShare, share] = [Share.parse(offer[SHARE]), exchange.generateKeys('hex')];
  const key = derive(exchange.computeSecret(agentShare, 'hex'), 'agent');
  const headers = {
    [SHARE]: share,
    [SIGNATURE]: hostKey.sign(attestedText(agentShare, share)),
    [KEY_LINES]: Buffer.from(JSON.stringify(keyLines)).toString('base64url'),
  };
  return { headers, key };
}

function attestedText(agentShare: string, gatewayShare: string): string {
  return `myrmex-channel-v1\n${agentShare}\n${gatewayShare}`;
}

function derive(secret: string | Buffer, use: string): Buffer {
  return createHmac('sha256', `myrmex-channel-v1 ${use}`).update(secret).digest();
}
