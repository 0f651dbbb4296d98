import { type Entry, type Link, openHead, peekEntry } from '@myrmex/audit';
import { nodeCrypto, sha256 } from '@myrmex/audit/node';
import {
  frameLine,
  type LeftOut,
  type OtherRange,
  openingLines,
  STATEMENT_EVENT,
  type Statement,
} from '@myrmex/evidence';
import {
  type BundlePage,
  type BundleQuery,
  type PeriodExport,
  type PeriodRequest,
  type Principal,
  type StretchQuery,
  timestampOf,
} from '@myrmex/protocol';
import { GatewayError } from '../../base/errors.ts';
import { within } from '../../base/in-time.ts';
import type { Topic } from '../../peers/frames.ts';
import type { PeerServer } from '../../peers/peer-server.ts';
import type { Peers } from '../../peers/peers.ts';
import { agentsOfCampaign, type RunRow } from '../../store/campaigns.ts';
import type { Journal } from '../../store/journal.ts';
import { pageOf } from '../../store/pages.ts';
import type { RunStore } from '../../store/runs.ts';
import type { Chain, Chains } from '../audit/chains.ts';
import { findPrunings, findRange, type LogRange, linesBetween, runEvents } from './log-range.ts';
import { claimsOf, evidenceRows, originOf, type StoredRunParts } from './stored-run.ts';

/** How long a client is given to fetch the runs of a period. */
const EXPORT_MS = 900_000;

/** Has another gateway log that an export begins, and hold its retention off. The answer is that line. */
const MARK: Topic<Record<string, unknown>, string> = { name: 'mark_export' };
const MARK_MS = 3000;
const NO_LINE: Link = { seq: 0, hash: '0'.repeat(64) };

/** One gateway's part of a period. */
interface Stretch extends LogRange {
  chain: Chain;
  end_seq: number;
}

interface Parts extends StoredRunParts {
  chains: Chains;
  logChecks: { furthestSeen(chain: Chain): Link | undefined };
  peers: Peers;
  peerServer: PeerServer;
  journal: Journal;
  runStore: RunStore;
}

/** Makes bundles. It hands out what is stored as it is, so that damage shows when the bundle is verified. */
export class Bundles {
  readonly #parts: Parts;
  #lastExportMs = Number.NEGATIVE_INFINITY;

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.peerServer.answer(MARK, (fields) => this.#mark(fields));
  }

  /** Retention holds off meanwhile, or a run could go between being listed and being fetched. */
  get isExporting(): boolean {
    return performance.now() - this.#lastExportMs < EXPORT_MS;
  }

  async runPage(campaign: RunRow, { cursor, part }: BundleQuery): Promise<BundlePage> {
    const { db } = this.#parts;
    const { id: campaign_id, run_id, state, seal } = campaign;
    if (seal === null) throw new GatewayError('CONFLICT', `run ${run_id} is ${state}; export it once it has ended`);
    const opening = cursor === undefined && part === 'whole' ? await this.#opening(campaign) : [];
    if (cursor === undefined) opening.push(frameLine({ type: 'run', campaign_id, run_id }));
    const evidence = evidenceRows(db, campaign_id, Number(cursor ?? 0));
    const { rows, ...page } = await pageOf(evidence, 0, ({ record_json }) => record_json.length);
    const claims = page.end ? await claimsOf(db, campaign_id) : [];
    const verdicts = claims.map((claim) => frameLine({ type: 'verdict', ...claim }));
    return { ...page, lines: [...opening, ...rows.map(({ record_json }) => record_json), ...verdicts] };
  }

  /** Signs what a bundle of the period must hold. */
  async exportPeriod(caller: Principal, given: PeriodRequest): Promise<PeriodExport> {
    const { journal, keyLines } = this.#parts;
    const asker = { caller: caller.name, token_id: caller.token_id };
    const nowMs = Date.now();
    const request = { since: timestampOf(given.since, nowMs), until: given.until && timestampOf(given.until, nowMs) };
    const marks = await this.#markAll({ ...asker, ...request });
    const markMs = Math.min(...marks.map(({ entry }) => Date.parse(entry.time)));
    const sinceMs = request.since ? Date.parse(request.since) : markMs;
    const untilMs = Math.min(request.until ? Date.parse(request.until) : markMs, markMs);
    if (sinceMs >= untilMs) {
      const time = new Date(markMs).toISOString();
      throw new GatewayError('BAD_REQUEST', `since must be before until, and before the gateway's time, ${time}`);
    }

    // This puts back any line about a gateway that was deleted from the store, so that its log is listed.
    await keyLines.keyring([]);
    const stretches = await this.#stretchesOf({ sinceMs, untilMs }, marks);
    const { sealed, left_out: absent } = await this.#runsIn(stretches, sinceMs, untilMs);
    const pruned = await this.#pruningsIn(stretches, absent);
    const left_out = absent.filter(({ run_id }) => !pruned.runIds.has(run_id));
    const keyring = await keyLines.keyring(sealed.flatMap(agentsOfCampaign));
    const [own, ...rest] = stretches;
    const isCovered = (log: string | undefined): boolean => stretches.some(({ chain }) => chain.log === log);
    const isNew = keyring.chains.slice(1).some(({ log, removal }) => !isCovered(log) && removal?.last_seq !== 0);
    if (!own?.chain.isOwn || isNew) throw new GatewayError('CONFLICT', 'a gateway has joined meanwhile; export again');
    const { chain: _own, end_seq: _end, ...range } = own;
    const others = rest.map(({ chain, ...other }): OtherRange => ({ log: chain.log, ...other }));
    const statement: Statement = {
      ...{ since: new Date(sinceMs).toISOString(), until: new Date(untilMs).toISOString(), ...range },
      ...(others.length > 0 && { others }),
      ...{ left_out, pruned_runs: pruned.runIds.size || undefined },
    };
    const line = await journal.before(STATEMENT_EVENT, { ...asker, ...statement });
    const held = stretches.filter(({ last_seq }) => last_seq > 0);
    return {
      lines: [
        ...openingLines('period', keyring, others.length > 0 || keyring.chains.length > 1),
        frameLine({ type: 'period', line }),
        ...pruned.lines.map((line) => frameLine({ type: 'pruned', line })),
      ],
      first_seq: range.first_seq,
      last_seq: range.last_seq,
      ...(others.length > 0 && {
        stretches: held.map(({ chain, first_seq, last_seq }) => ({ gateway: chain.id, first_seq, last_seq })),
      }),
      run_ids: sealed.map(({ run_id }) => run_id),
    };
  }

  async stretchPage({ gateway, first_seq, last_seq, cursor }: StretchQuery): Promise<BundlePage> {
    const { chains } = this.#parts;
    await chains.list();
    const lines = linesBetween(
      chains.require(gateway),
      cursor === undefined ? first_seq : Number(cursor) + 1,
      last_seq,
    );
    const { rows, ...page } = await pageOf(lines, 0, ({ line }) => frameLine({ type: 'log', line }).length);
    return { ...page, lines: rows.map(({ line }) => frameLine({ type: 'log', line })) };
  }

  async #opening(campaign: RunRow): Promise<string[]> {
    return openingLines('run', (await originOf(this.#parts, campaign)).keyring);
  }

  /** Once this line is recorded, so is every line of this gateway with an earlier time. */
  #mark(fields: Record<string, unknown>): Promise<string> {
    this.#lastExportMs = performance.now();
    return this.#parts.journal.before('export.requested', fields);
  }

  /** This gateway's mark, and those of the others that answer. */
  async #markAll(fields: Record<string, unknown>): Promise<{ entry: Entry; hash: string }[]> {
    const own = await this.#mark(fields);
    const asked = this.#parts.peers.all().map((peer) => within(MARK_MS, peer.ask(MARK, fields)).catch(() => undefined));
    return [own, ...(await Promise.all(asked))].flatMap((line = '') => {
      const entry = peekEntry(line);
      return entry ? [{ entry, hash: sha256(line) }] : [];
    });
  }

  /** This gateway's comes first. */
  async #stretchesOf(
    period: { sinceMs: number; untilMs: number },
    marks: readonly { entry: Entry; hash: string }[],
  ): Promise<Stretch[]> {
    const stretches: Stretch[] = [];
    for (const chain of (await this.#parts.chains.list()).toSorted((a, b) => Number(b.isOwn) - Number(a.isOwn))) {
      const mark = marks.find(({ entry }) => entry.log === chain.log);
      const end = mark ? { seq: mark.entry.seq, hash: mark.hash } : this.#knownEndOf(chain);
      stretches.push({ chain, ...(await findRange(chain, period, end)), end_seq: end.seq });
    }
    return stretches;
  }

  /** The store is not believed about where a log ends. The furthest line that anything signed shows is taken. */
  #knownEndOf(chain: Chain): Link {
    const { last_seq = 0, last_hash } = chain.copy?.removal ?? {};
    if (last_hash) return { seq: last_seq, hash: last_hash };
    const head = openHead(chain.head ?? '', chain.keys, nodeCrypto);
    const seen = this.#parts.logChecks.furthestSeen(chain);
    return seen && seen.seq >= (head?.seq ?? 0) ? seen : (head ?? NO_LINE);
  }

  /** A run may have been pruned by whichever gateway led. */
  async #pruningsIn(
    stretches: readonly Stretch[],
    absent: readonly LeftOut[],
  ): Promise<{ lines: string[]; runIds: Set<string> }> {
    const gone = new Set(absent.filter(({ why }) => why !== 'open').map(({ run_id }) => run_id));
    const [lines, runIds]: [string[], Set<string>] = [[], new Set()];
    for (const { chain, first_seq, end_seq } of stretches) {
      const found = await findPrunings(
        chain,
        first_seq,
        chain.isOwn ? this.#parts.chains.current(chain).latestSeq : end_seq,
        gone,
      );
      lines.push(...found.lines);
      for (const id of found.runIds) runIds.add(id);
    }
    return { lines, runIds };
  }

  /** The store alone is not believed when it says that a run is open or was never there: the log must agree. */
  async #runsIn(
    stretches: readonly Stretch[],
    sinceMs: number,
    untilMs: number,
  ): Promise<{ sealed: RunRow[]; left_out: LeftOut[] }> {
    const { runStore } = this.#parts;
    const [eventsOf, inside] = [new Map<string, Set<string>>(), new Set<string>()];
    for (const { chain, first_seq, last_seq, end_seq } of stretches) {
      for await (const { runId, event, seq, timeMs } of runEvents(chain, first_seq, end_seq)) {
        const isBeforeEnd = seq < last_seq || (seq === last_seq && timeMs < untilMs);
        if (isBeforeEnd && (seq > first_seq || timeMs >= sinceMs)) inside.add(runId);
        eventsOf.set(runId, (eventsOf.get(runId) ?? new Set<string>()).add(event));
      }
    }
    const [sealed, left_out]: [RunRow[], LeftOut[]] = [[], []];
    for (const run_id of inside) {
      const campaign = await runStore.find(run_id);
      if (campaign?.seal) sealed.push(campaign);
      else left_out.push({ run_id, why: whyLeftOut(campaign, eventsOf.get(run_id) ?? new Set()) });
    }
    return { sealed, left_out };
  }
}

function whyLeftOut(campaign: RunRow | undefined, events: ReadonlySet<string>): LeftOut['why'] {
  if (campaign) return events.has('run.sealed') ? 'lost' : 'open';
  return events.size === 1 && events.has('run.planned') ? 'never_stored' : 'lost';
}
