import * as z from 'zod';
import { LogSearch } from '../api/audit.ts';
import { Output } from '../calls/call.ts';
import { CallContext, EndLeases, Leases } from '../calls/lease.ts';
import { Policy } from '../calls/policy.ts';
import { Tier } from '../calls/tier.ts';
import { HostRequest } from '../calls/tools.ts';
import { ErrorInfo } from '../values/error-code.ts';
import { LIMITS } from '../values/limits.ts';
import { AgentId, GatewayId, Hex32, Id, PersonName, Signature, Timestamp } from '../values/names.ts';

export const TUNNEL_VERSION = 1;
export const TUNNEL_PATH = '/tunnel';
/** An agent offers this in TLS's list of protocols to say that it will wait for its handshake. It is never chosen. */
export const PATIENT_PROTOCOL = 'myrmex-patient/1';

const HeadLine = z.string().max(1024);
const Rotations = z.array(z.string().max(1024)).max(100);
const Cursor = z.string().max(200);

/** Strict, since a peer that ignored a member it does not know might run a call on weaker terms than were meant. */
export const Call = z.strictObject({
  call_id: Id,
  request: HostRequest,
  caller: PersonName,
  token_id: Id,
  /** The second person, where the call needed one. */
  approver: PersonName.optional(),
  approval_id: Id.optional(),
  context: CallContext.optional(),
  /** The call is refused unless this lease is open, and is killed if it is aborted. */
  within_lease: Id.optional(),
  /** The policy that the gateway judged the call under. */
  policy_hash: Hex32,
  /** The tier that the gate cleared. Null if it found the call not allowed: the agent then only records the refusal. */
  tier: Tier.nullable(),
});
export type Call = z.infer<typeof Call>;

/** All that the gateway says of a call's ending comes from the receipts. */
export const CallReport = z.object({
  receipts: z.array(z.string().max(LIMITS.log_line_bytes)).max(2),
  /** The output is missing where the agent no longer has it. */
  output: Output.optional(),
  /** A refusal that the agent could not write to its log. */
  unrecorded: ErrorInfo.optional(),
});
export type CallReport = z.infer<typeof CallReport>;

export const Question = z.discriminatedUnion('method', [
  z.object({ method: z.literal('call'), call: Call }),
  /** What became of a call. None of its entries comes before `from_seq`. */
  z.object({ method: z.literal('settle'), call_id: Id, from_seq: z.int().min(1) }),
  /** Answered with LeaseEndings, once each has been tried. */
  z.object({ method: z.literal('end_leases'), request: EndLeases }),
  /** With `search`, answered with LogLines. An agent that does not know a member ignores it; a method, it hangs up. */
  z.object({ method: z.literal('read_log'), cursor: Cursor.optional(), search: LogSearch.optional() }),
  z.object({ method: z.literal('read_heads'), cursor: Cursor.optional() }),
]);
export type Question = z.infer<typeof Question>;

export const NEWS_ADDRESSES = 64;
export const NEWS_KEY_CHARACTERS = 96 * 1024;

export const KeyLines = z.array(z.string().max(NEWS_KEY_CHARACTERS)).max(1000);

export const GatewayAddress = z.object({
  id: GatewayId,
  url: z.string(),
  /** Whether it takes agents now. */
  is_open: z.boolean(),
});
export type GatewayAddress = z.infer<typeof GatewayAddress>;

/** All that an agent needs in order to move: the lines that tie the gateways' keys together, and their addresses. */
export const GatewayNews = z.object({ key_lines: KeyLines, addresses: z.array(GatewayAddress).max(NEWS_ADDRESSES) });
export type GatewayNews = z.infer<typeof GatewayNews>;

/** Sent by both sides, so that each is the other's witness. */
const WITNESS_FRAMES = [
  /** A gateway's may carry news. */
  z.object({ type: z.literal('heartbeat'), gateways: GatewayNews.optional() }),
  z.object({ type: z.literal('head'), head: HeadLine, restored: z.string().max(4096).optional() }),
  z.object({ type: z.literal('ask_held'), seq: z.int().min(1) }),
  z.object({
    type: z.literal('held'),
    seq: z.int().min(1),
    hash: Hex32.nullable(),
    /** Where retention has deleted that line: the `log.pruned` line that says so, and the rotations that lead to its key. */
    pruned: z.object({ line: z.string().max(LIMITS.log_line_bytes), rotations: Rotations }).optional(),
  }),
] as const;
export type WitnessFrame = z.infer<(typeof WITNESS_FRAMES)[number]>;

export const GatewayFrame = z.discriminatedUnion('type', [
  z.object({ type: z.literal('challenge'), nonce: Hex32 }),
  z.object({
    type: z.literal('welcome'),
    proof: Signature,
    rotations: Rotations,
    log: z.string().max(256),
    heartbeat_ms: z.int().min(50).max(300_000),
    gateways: GatewayNews.optional(),
  }),
  z.object({ type: z.literal('refused'), reason: z.string().max(1000) }),
  /** The gateway is being drained, and the agent is to dial another at once. */
  z.object({ type: z.literal('move') }),
  z.object({ type: z.literal('question'), id: z.int(), question: Question }),
  ...WITNESS_FRAMES,
]);
export type GatewayFrame = z.infer<typeof GatewayFrame>;

export const HostInfo = z.object({
  version: z.string().max(64),
  hostname: z.string().max(256),
  os: z.string().max(256),
});
export type HostInfo = z.infer<typeof HostInfo>;

export const OWN_ALARMS_KEPT = 8;

export const OwnAlarm = z.object({
  id: z.string().max(64),
  kind: z.enum(['agent_log_tampered', 'agent_file_tampered']),
  time: Timestamp,
  message: z.string().max(1000),
});
export type OwnAlarm = z.infer<typeof OwnAlarm>;

/** What an agent has found wrong with its own files. */
export const HostTrouble = z.object({
  alarms: z.array(OwnAlarm).max(OWN_ALARMS_KEPT),
  unwritable: z.object({ cause: z.string().max(200), since: Timestamp }).optional(),
});
export type HostTrouble = z.infer<typeof HostTrouble>;

export const AgentFrame = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('identify'),
    agent_id: AgentId,
    nonce: Hex32,
    proof: Signature,
    rotations: Rotations,
    join: z.object({ secret: Hex32, public_key: Hex32 }).optional(),
  }),
  /** Sent after the welcome, and again after each reload or change in its trouble. */
  z.object({ type: z.literal('hello'), host: HostInfo, policy: Policy, trouble: HostTrouble.optional() }),
  z.object({
    type: z.literal('answer'),
    id: z.int(),
    result: z.unknown().optional(),
    error: z.string().max(1000).optional(),
  }),
  /** All of the host's leases: sent after the hello, and after each change. */
  z.object({ type: z.literal('leases'), leases: Leases }),
  z.object({ type: z.literal('alarm'), seq: z.int(), message: z.string().max(1000), restored: z.boolean().optional() }),
  ...WITNESS_FRAMES,
]);
export type AgentFrame = z.infer<typeof AgentFrame>;

export type Handshake = { agentId: string; agentNonce: string; gatewayNonce: string };

/** What each side signs to prove its key. It holds both nonces and no time, so clocks do not matter. */
export function proofText(side: 'agent' | 'gateway', { agentId, agentNonce, gatewayNonce }: Handshake): string {
  return `myrmex-tunnel-v1\n${side}\n${agentId}\n${agentNonce}\n${gatewayNonce}`;
}
