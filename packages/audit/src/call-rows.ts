import { type AuditRow, AuditStatus, canonicalJson, Id, isUpstreamCall, statusOfRefusal, Tier } from '@myrmex/protocol';
import * as z from 'zod';
import type { Entry } from './entry.ts';

/** An entry whose signature holds, and the hash of its line. */
export interface HashedEntry {
  entry: Entry;
  hash: string;
}

const ENDINGS = ['call.settled', 'call.finished', 'call.denied'];
const HOST_EVENTS = ['call.started', 'call.finished', 'call.denied'];
const APPROVAL_ENDINGS = ['approval.rejected', 'approval.revoked', 'approval.expired'];
const GATEWAY_EVENTS = ['call.started', ...ENDINGS, 'approval.requested', 'approval.granted', ...APPROVAL_ENDINGS];

const ASKED = ['caller', 'token_id', 'approver', 'tool', 'argv', 'arguments', 'tier', 'dry_run', 'stdin_sha256'];
const ENDED = ['exit_code', 'stdout_sha256', 'stderr_sha256'];

// A host signs what it likes, so no member is taken to have its usual shape.
const Argv = z.array(z.string());
const Whole = z.int();
const Amount = z.number();
const Members = z.record(z.string(), z.unknown());
const Failure = z.object({ code: z.string(), message: z.string() });
const Receipts = z.array(z.object({ seq: z.int(), hash: z.string() }));

/** The id of the call whose row rests on this entry, if there is one. */
export function callOfEntry(entry: Entry): string | undefined {
  const events = hostOf(entry) === undefined ? GATEWAY_EVENTS : HOST_EVENTS;
  return events.includes(entry.event) ? Id.safeParse(entry.call_id).data : undefined;
}

/**
 * Joins the entries that share one call's id. That gives one row, unless a host to which the call was not addressed
 * uses the id too: its entries make a row of their own, so that no host can change another's.
 */
export function auditRowsOf(lines: readonly HashedEntry[]): AuditRow[] {
  const inOrder = lines.toSorted((a, b) => a.entry.seq - b.entry.seq || a.hash.localeCompare(b.hash));
  const of = (host: string | undefined): HashedEntry[] => inOrder.filter(({ entry }) => hostOf(entry) === host);
  const own = acrossChains(of(undefined));
  const addressee = own.map(({ entry }) => textOf(entry.agent_id)).find(Boolean) ?? null;
  const others = [...new Set(inOrder.flatMap(({ entry }) => hostOf(entry) ?? []))].filter((id) => id !== addressee);
  return [
    ...(own.length > 0 ? [rowOf(addressee, own, addressee === null ? [] : of(addressee))] : []),
    ...others.map((host) => rowOf(host, [], of(host))),
  ].flat();
}

/** A seq gives the order only within one log, so the lines of several gateways go by their times. */
function acrossChains(bySeq: HashedEntry[]): HashedEntry[] {
  if (bySeq.every(({ entry }) => entry.log === bySeq[0]?.entry.log)) return bySeq;
  return bySeq.toSorted((a, b) => Date.parse(a.entry.time) - Date.parse(b.entry.time));
}

function rowOf(agentId: string | null, own: HashedEntry[], hosts: HashedEntry[]): AuditRow[] {
  const lines = [...own, ...hosts];
  const opening = find(own, 'call.started', 'call.denied', 'approval.requested');
  const request = opening ?? find(hosts, 'call.started', 'call.denied') ?? lines[0]?.entry;
  if (!request) return [];
  const held = find(own, 'approval.requested');
  const asked = (name: string): unknown => request[name] ?? held?.[name];
  const context = Members.safeParse(request.context).data;
  return [
    {
      call_id: String(request.call_id),
      time: new Date(request.time).toISOString(),
      // On a decision, `caller` is who decided.
      caller: textOf(request.requester ?? asked('caller')),
      token_id: request.requester ? null : textOf(asked('token_id')),
      agent_id: agentId,
      tool: textOf(asked('tool')),
      argv: optional(Argv, asked('argv')),
      arguments: optional(Members, asked('arguments')),
      dry_run: asked('dry_run') === true,
      tier: optional(Tier, asked('tier')),
      ...outcomeOf(own, hosts),
      approval_id: textOf(asked('approval_id')),
      approver: textOf(request.approver ?? find(own, 'approval.granted')?.caller),
      via: textOf(held?.via ?? request.via),
      campaign_id: textOf(context?.campaign),
      run_id: textOf(context?.run),
      trial_id: textOf(context?.trial),
      ...agreementOf(own, hosts),
      lines: lines.map(({ entry: { log, seq, event }, hash }) => ({ log, seq, hash, event })),
    },
  ];
}

type Outcome = Pick<AuditRow, 'status' | 'exit_code' | 'duration_ms' | 'error' | 'refused_by' | 'settled'>;

function outcomeOf(own: HashedEntry[], hosts: HashedEntry[]): Outcome {
  const told = find(own, ...ENDINGS);
  const isOpen = !told || (statusOf(told) === 'unknown' && codeOf(told) !== 'RECEIPT_INVALID');
  const ending = (isOpen ? find(hosts, ...ENDINGS) : undefined) ?? told;
  if (!ending) return outcomeWithoutEnding(own);
  const status = statusOf(ending);
  const isHosts = hostOf(ending) !== undefined || receiptsIn(ending).length > 0 || isUnsignedRefusal(ending, hosts);
  return {
    status,
    exit_code: optional(Whole, ending.exit_code),
    duration_ms: ending.event === 'call.denied' ? null : optional(Amount, ending.duration_ms),
    error: optional(Failure, ending.error),
    refused_by: status !== 'denied' ? null : isHosts ? 'host' : 'gateway',
    settled: status !== 'unknown' && find(own, 'call.finished')?.status === 'unknown',
  };
}

function outcomeWithoutEnding(own: HashedEntry[]): Outcome {
  const nothing = { exit_code: null, duration_ms: null, error: null, refused_by: null, settled: false };
  if (own.length === 0) return { ...nothing, status: 'unknown' };
  if (find(own, 'call.started')) return { ...nothing, status: 'running' };
  const decision = find(own, ...APPROVAL_ENDINGS);
  if (!decision) return { ...nothing, status: 'pending_approval' };
  const how = decision.event.slice('approval.'.length);
  const [by, reason] = [textOf(decision.caller), textOf(decision.reason)];
  const what = how === 'expired' ? 'the approval expired' : `the approval was ${how}`;
  const message = `${what}${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : ''}`;
  const error = { code: `APPROVAL_${how.toUpperCase()}`, message };
  return { ...nothing, status: 'denied', error, refused_by: how === 'rejected' ? 'approver' : 'gateway' };
}

function agreementOf(own: HashedEntry[], hosts: HashedEntry[]): Pick<AuditRow, 'agreement' | 'differences'> {
  if (own.length === 0) return { agreement: 'host_only', differences: [] };
  const told = find(own, ...ENDINGS);
  const receipts = receiptsIn(told);
  const wasStopped = told ? ['denied', 'unreachable'].includes(statusOf(told)) : !find(own, 'call.started');
  const wasSent = receipts.length > 0 || !wasStopped || isUnsignedRefusal(told, hosts);
  const isUpstream = own.some(({ entry }) =>
    isUpstreamCall({ agent_id: textOf(entry.agent_id), tool: textOf(entry.tool) }),
  );
  const alone = isUpstream ? 'no_host' : 'gateway_only';
  if (hosts.length === 0) return { agreement: wasSent ? alone : 'not_sent', differences: [] };

  const differences = wasSent ? differencesOf(own, hosts) : ['whether it was sent'];
  if (differences.length > 0) return { agreement: 'disagree', differences };
  const hasAll = receipts.every(({ hash }) => hosts.some((line) => line.hash === hash));
  return { agreement: hasAll ? 'both' : 'gateway_only', differences };
}

/** A host that cannot write its log refuses without a receipt, and writes that refusal once it can. */
function isUnsignedRefusal(told: Entry | undefined, hosts: HashedEntry[]): boolean {
  // Only an ending of a call that the gate let through has this member.
  if (!Array.isArray(told?.receipts)) return false;
  if (hosts.length === 0) return codeOf(told) === 'AUDIT_LOG_UNWRITABLE';
  return hosts.every(({ entry }) => entry.event === 'call.denied' && codeOf(entry) === codeOf(told));
}

function differencesOf(own: HashedEntry[], hosts: HashedEntry[]): string[] {
  const differing = (names: string[], a: Entry | undefined, b: Entry | undefined): string[] =>
    a && b
      ? names.filter((name) => name in a && canonicalJson(a[name] ?? null) !== canonicalJson(b[name] ?? null))
      : [];
  const [told, signed] = [find(own, ...ENDINGS), find(hosts, ...ENDINGS)];
  const request = find(hosts, 'call.started', 'call.denied');
  // A host that never got the call can name only its id.
  const heard = codeOf(request) === 'CALL_DROPPED' ? undefined : request;
  const names = differing(ASKED, find(own, 'call.started', 'call.denied'), heard);
  if (told && signed && statusOf(told) !== 'unknown') {
    if (statusOf(told) !== statusOf(signed)) names.push('status');
    if (signed.event === 'call.finished') names.push(...differing(ENDED, told, signed));
  }
  const isReplaced = ({ seq, hash }: z.infer<typeof Receipts>[number]): boolean =>
    hosts.some((line) => line.entry.seq === seq && line.hash !== hash);
  if (receiptsIn(told).some(isReplaced) || (told && codeOf(told) === 'RECEIPT_INVALID')) names.push('receipts');
  if (hosts.filter(({ entry }) => entry.event === 'call.started').length > 1) names.push('how often it ran');
  return names;
}

/** The last entry of the first of these events that has one. */
function find(lines: HashedEntry[], ...events: string[]): Entry | undefined {
  for (const event of events) {
    const line = lines.findLast(({ entry }) => entry.event === event);
    if (line) return line.entry;
  }
  return undefined;
}

function statusOf(ending: Entry): AuditRow['status'] {
  if (ending.event !== 'call.denied') return optional(AuditStatus, ending.status) ?? 'unknown';
  return statusOfRefusal(codeOf(ending));
}

function codeOf(entry: Entry | undefined): string | undefined {
  return optional(Failure, entry?.error)?.code;
}

function receiptsIn(entry: Entry | undefined): z.infer<typeof Receipts> {
  return optional(Receipts, entry?.receipts) ?? [];
}

function hostOf({ log }: Entry): string | undefined {
  return log.startsWith('agent/') ? log.slice('agent/'.length) : undefined;
}

function textOf(value: unknown): string | null {
  return typeof value === 'string' ? value : null;
}

/** A parse that fails is slow, and most members that would fail are merely absent. */
function optional<T>(schema: z.ZodType<T>, value: unknown): T | null {
  return value === undefined || value === null ? null : (schema.safeParse(value).data ?? null);
}
