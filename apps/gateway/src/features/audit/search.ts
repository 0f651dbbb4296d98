import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  type AuditGap,
  type AuditRow,
  type AuditSearchPage,
  type AuditSearchQuery,
  type AuditSelection,
  counted,
  coversFleet,
  isUpstreamCall,
  LOG_STATES,
  type LogVerdict,
  type LogVerdicts,
  type Principal,
  timestampOf,
} from '@myrmex/protocol';
import * as z from 'zod';
import { findInScope, maySeeUpstream, mayUseTool, mayUseUpstream } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import { toolOf } from '../../gate/checks/tier.ts';
import type { AgentRecord, AgentStore } from '../../store/agents.ts';
import type { Upstreams } from '../../upstreams/upstreams.ts';
import type { CallIndex, Found } from './call-index.ts';
import type { Chains } from './chains.ts';
import { findCalls, type Place, type Wanted } from './find-calls.ts';
import { gapsOf, omissionsIn, type Period } from './gaps.ts';
import type { IndexFile } from './index-file.ts';
import type { LogChecks, NeededSeq } from './log-checks.ts';
import { withoutNumbers } from './verdict.ts';

const HOSTS_LISTED = 100;
const HOSTS_PER_TURN = 200;
/** A page ends early after this long, or at this size, and its `next` goes on from there. */
const PAGE_MS = 10_000;
const PAGE_CHARACTERS = 8 * 2 ** 20;

const Moment = z.object({ edition: z.string(), lastLine: z.int(), timeMs: z.number(), wasPartial: z.boolean() });
type Moment = z.infer<typeof Moment>;
const Cursor = z.object({ asOf: z.string(), place: z.tuple([z.string(), z.int(), z.int()]) });

/** All of an answer but its rows. */
export type Coverage = Omit<AuditSearchPage, 'rows' | 'next'>;

interface Parts {
  agents: AgentStore;
  upstreams: Upstreams;
  chains: Chains;
  logChecks: LogChecks;
  indexFile: IndexFile;
  callIndex: CallIndex;
  now: () => Date;
}

interface Host {
  agent: AgentRecord;
  verdict: LogVerdict;
  /** Lower is worse. It is even if part of the log could not be seen. */
  rank: number;
}

interface Survey extends LogVerdicts {
  gateways: LogVerdict[];
  /** All of them, the worst first. */
  hosts: Host[];
}

/** The search and the verdicts, as one caller may see them. */
export class AuditSearch {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async page(caller: Principal, { cursor, limit, ...selection }: AuditSearchQuery): Promise<AuditSearchPage> {
    const { indexFile } = this.#parts;
    const from = cursor === undefined ? undefined : indexFile.unseal('cursor', cursor, Cursor);
    if (cursor !== undefined && !from) {
      throw new GatewayError('BAD_REQUEST', 'cursor: pass the "next" of the page before');
    }
    const { coverage, wanted, moment } = await this.#open(caller, {
      ...selection,
      as_of: from?.asOf ?? selection.as_of,
    });
    const rows: AuditRow[] = [];
    const endMs = performance.now() + PAGE_MS;
    let [reached, next, characters]: [Place | undefined, string | null, number] = [from?.place, null, 0];
    for await (const { place, found } of findCalls(this.#parts, wanted, from?.place)) {
      const isFull = rows.length === limit || characters > PAGE_CHARACTERS;
      if (reached && (found ? isFull : performance.now() > endMs)) {
        next = indexFile.seal('cursor', { asOf: coverage.as_of, place: found ? reached : place });
        break;
      }
      reached = place;
      if (found) rows.push(found.row);
      for (const line of found?.lines ?? []) characters += line.length;
    }
    this.#requireCurrent(moment);
    return { rows, next, ...coverage };
  }

  /** A whole selection, newest first, each row with the signed lines that it rests on. */
  async select(
    caller: Principal,
    selection: AuditSelection,
  ): Promise<{ coverage: Coverage; calls: AsyncIterable<Found> }> {
    const { coverage, wanted, moment } = await this.#open(caller, selection);
    return { coverage, calls: this.#walk(wanted, moment) };
  }

  async verdicts(caller: Principal, agentId: string | undefined): Promise<LogVerdicts> {
    const ids = await this.#hostsOf(caller, agentId);
    const needed = await this.#parts.logChecks.catchUp(ids);
    const { logs, log_counts } = await this.#survey(caller, ids, { since: null, until: null }, needed);
    return { logs, log_counts };
  }

  async checkAgain(caller: Principal, agent?: string, gateway?: string): Promise<LogVerdict> {
    const { agents, chains, logChecks } = this.#parts;
    await chains.catchUp();
    const owner = agent === undefined ? chains.require(gateway) : await findInScope(agents, caller, agent);
    await logChecks.checkAgain(owner);
    return shownTo(caller, logChecks.verdict(owner));
  }

  async *#walk(wanted: Wanted, moment: Moment): AsyncGenerator<Found> {
    for await (const { found } of findCalls(this.#parts, wanted)) if (found) yield found;
    this.#requireCurrent(moment);
  }

  async #open(
    caller: Principal,
    selection: AuditSelection,
  ): Promise<{ coverage: Coverage; wanted: Wanted; moment: Moment }> {
    const { logChecks, indexFile, callIndex, now } = this.#parts;
    const earlier = selection.as_of === undefined ? undefined : this.#momentOf(selection.as_of);
    const timeMs = earlier?.timeMs ?? now().getTime();
    const period = periodOf(selection, timeMs);
    const ids = await this.#hostsOf(caller, selection.agent);
    // What has been written since an earlier moment is no part of its rows.
    const needed = earlier ? () => 0 : await logChecks.catchUp(ids);
    const filed = earlier ?? callIndex.moment;
    const survey = await this.#survey(caller, ids, period, needed);
    const [{ logs, log_counts }, gaps] = [survey, this.#gapsIn(survey, period)];
    const isPartial =
      gaps.some(({ kind }) => kind === 'unread') ||
      survey.hosts.some(({ verdict }) => verdict.offline?.revoked === false);
    if (earlier?.wasPartial && !isPartial) {
      const message =
        'These are the rows of an earlier search, which could not read every log to its end. Search again.';
      gaps.push({ kind: 'unread', agent_id: null, message });
    }
    const moment = earlier ?? { ...filed, timeMs, wasPartial: isPartial };
    const as_of = selection.as_of ?? indexFile.seal('as_of', moment);

    const hosts = coversFleet(caller) ? undefined : new Set([...ids, ...caller.agents]);
    const isInScope: Wanted['isInScope'] = ({ agent_id, tool }) =>
      ((!hosts || hosts.has(agent_id ?? '')) && mayUseTool(caller, toolOf({ tool: tool ?? '' }))) ||
      (isUpstreamCall({ agent_id, tool }) && mayUseUpstream(caller, agent_id ?? '', tool ?? ''));
    return {
      coverage: { as_of, as_of_time: new Date(timeMs).toISOString(), ...period, logs, log_counts, gaps },
      wanted: { ...selection, ...period, lastLine: moment.lastLine, isInScope },
      moment,
    };
  }

  #momentOf(asOf: string): Moment {
    const moment = this.#parts.indexFile.unseal('as_of', asOf, Moment);
    if (!moment) throw new GatewayError('BAD_REQUEST', 'as_of: pass the "as_of" of an earlier search of this gateway');
    this.#requireCurrent(moment);
    return moment;
  }

  #requireCurrent({ edition }: Moment): void {
    if (edition === this.#parts.callIndex.moment.edition) return;
    const leader = this.#parts.chains.all.length === 1 ? '' : 'another gateway leads now, ';
    const why = `${leader}retention has deleted entries, or the index was rebuilt`;
    throw new GatewayError(
      'CONFLICT',
      `the rows of that search can no longer be given as they were: ${why}; search again`,
    );
  }

  async #hostsOf(caller: Principal, agentId: string | undefined): Promise<string[]> {
    const { agents, upstreams } = this.#parts;
    if (agentId !== undefined && upstreams.get(agentId) && maySeeUpstream(caller, agentId)) return [];
    if (agentId !== undefined) return [(await findInScope(agents, caller, agentId)).id];
    return agents.ids({ scopes: [caller] }, '', Number.MAX_SAFE_INTEGER);
  }

  /** The verdicts are given also while the index cannot be used. */
  async #survey(caller: Principal, ids: string[], period: Period, needed: NeededSeq): Promise<Survey> {
    const { agents, chains, logChecks } = this.#parts;
    const listed = chains.all.length > 0 ? chains.all : await chains.list();
    const gateways = listed.map((chain) => logChecks.verdict(chain, needed(chain)));
    const hosts: Host[] = [];
    for (let at = 0; at < ids.length; at += HOSTS_PER_TURN) {
      if (at > 0) await nextTurn();
      for (const agent of await agents.findAll(ids.slice(at, at + HOSTS_PER_TURN))) {
        const verdict = logChecks.verdict(agent, needed(agent));
        const rank = 2 * LOG_STATES.indexOf(verdict.state) + (gapsOf(verdict, period).length > 0 ? 0 : 1);
        hosts.push({ agent, verdict, rank });
      }
    }
    hosts.sort((a, b) => a.rank - b.rank);
    const all = [...gateways, ...hosts.map(({ verdict }) => verdict)];
    const log_counts = { failed: 0, alarmed: 0, newer_format: 0, unchecked: 0, restored: 0, verified: 0 };
    for (const { state } of all) log_counts[state]++;
    return {
      gateways,
      hosts,
      log_counts,
      logs: all.slice(0, gateways.length + HOSTS_LISTED).map((verdict) => shownTo(caller, verdict)),
    };
  }

  #gapsIn({ gateways, hosts, logs }: Survey, period: Period): AuditGap[] {
    const { logChecks, callIndex } = this.#parts;
    const listed = hosts.slice(0, HOSTS_LISTED);
    const verdicts = [...gateways, ...listed.map(({ verdict }) => verdict)];
    const gaps = [...verdicts.flatMap((verdict) => gapsOf(verdict, period)), ...omissionsIn(callIndex, logs, period)];
    if (!logChecks.isIndexChecked && !gateways.some(({ unread }) => unread)) {
      const message = "The index has not been compared with the gateway's whole log since the gateway started.";
      gaps.push({ kind: 'unread', agent_id: null, message });
    }
    for (const { agent } of listed.filter(({ agent }) => logChecks.isCutShort(agent))) {
      const message = `The log of ${agent.id} has more that the gateway never recorded than the index keeps.`;
      gaps.push({ kind: 'dropped', agent_id: agent.id, message });
    }
    const unlisted = hosts.slice(HOSTS_LISTED).filter(({ rank }) => rank % 2 === 0).length;
    if (unlisted > 0) {
      const message = `Not all was seen of ${counted(unlisted, 'further host')}. Search one host to be told what.`;
      gaps.push({ kind: 'more_logs', agent_id: null, message });
    }
    return gaps;
  }
}

function periodOf(selection: AuditSelection, nowMs: number): Period {
  const [since = null, until = null] = [selection.since, selection.until].map(
    (text) => text && timestampOf(text, nowMs),
  );
  if (since && until && since >= until) {
    throw new GatewayError('BAD_REQUEST', `since (${since}) must be earlier than until (${until})`);
  }
  return { since, until };
}

function shownTo(caller: Principal, verdict: LogVerdict): LogVerdict {
  const isWhole = caller.tools.length === 0 && (verdict.agent_id !== null || coversFleet(caller));
  return isWhole ? verdict : withoutNumbers(verdict);
}
