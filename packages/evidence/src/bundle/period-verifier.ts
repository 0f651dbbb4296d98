import { type Entry, peekEntry, type Removal } from '@myrmex/audit';
import { describeIssues } from '@myrmex/protocol';
import type { Keyring } from '../verify/keyring.ts';
import type { Problems } from '../verify/problems.ts';
import type { VerifiedRun } from '../verify/run-verifier.ts';
import { Activity, type ApprovalEvent, type Fault, type Import } from './activity.ts';
import { type LeftOut, Pruning, runIdOf, STATEMENT_EVENT, Statement } from './format.ts';
import { type OtherChain, type Restore, Stretch } from './stretch.ts';

export interface Period extends Omit<Statement, 'others'> {
  log: string;
  exported_at: string;
  exported_by: string;
  /** It is set if the log's very first line lies in the period, so that nothing is known of the time before it. */
  log_begins_at: string | null;
  faults: Fault[];
  approvals: ApprovalEvent[];
  imports: Import[];
  /** Each restore that lost a part of the period. */
  restores: Restore[];
  /** The logs of the gateways beside the one that exported. */
  others?: OtherChain[];
  /** The runs that retention had deleted by the time of the export. */
  pruned: PrunedRun[];
}

interface PrunedRun {
  run_id: string;
  schedule: string | undefined;
  pruned_at: string;
}

/** What the stretch says of one run. */
interface Mention {
  /** Its first line there, such as `seq 7 of the log`. */
  place: string;
  events: Set<string>;
  trialIds: string[];
  /** The run's run.planned and run.sealed lines. */
  lines: Set<string>;
  hasEvidence: boolean;
}

/** Holds a stretch of each gateway's log to the exporter's statement, and the bundle's runs to the stretches. */
export class PeriodVerifier {
  readonly #keyring: Keyring;
  readonly #problems: Problems;
  readonly #signed: Entry;
  readonly #statement: Statement;
  readonly #activity: Activity;
  readonly #mentions = new Map<string, Mention>();
  readonly #prunings = new Map<string, PrunedRun>();
  readonly #own: Stretch;
  readonly #others: Stretch[];
  /** The stretch of the line before, to which a line that cannot be read is charged. */
  #current: Stretch;
  /** Every gateway's log that a signed line names. */
  readonly #named = new Set<string>();

  private constructor(signed: Entry, statement: Statement, keyring: Keyring, problems: Problems) {
    this.#signed = signed;
    this.#statement = statement;
    this.#keyring = keyring;
    this.#problems = problems;
    const { since, until, others = [] } = statement;
    const period = { since, until, isOfSeveral: others.length > 0 };
    this.#own = new Stretch({ ...statement, log: signed.log, end_seq: signed.seq }, period, problems);
    this.#others = others.map((range) => new Stretch(range, period, problems));
    this.#current = this.#own;
    this.#activity = new Activity(period.isOfSeveral);
  }

  /** A string says why the line is no statement. */
  static open(line: string, keyring: Keyring, problems: Problems): PeriodVerifier | string {
    const entry = keyring.openGatewayLine(line);
    if (entry?.event !== STATEMENT_EVENT) return "the statement of the period is not signed by the gateway's key";
    const { data, error } = Statement.safeParse(entry);
    return data ? new PeriodVerifier(entry, data, keyring, problems) : describeIssues(error);
  }

  addLine(line: string, where: string): void {
    const entry = this.#keyring.openGatewayLine(line);
    const log = (entry ?? peekEntry(line))?.log;
    if (log !== undefined) this.#current = this.#stretchOf(log);
    if (this.#current.add(entry, line, where) && entry) this.#note(entry, line);
  }

  /** A pruning that is later than the statement cannot be why the export lacks a run. */
  addPruning(line: string, where: string): void {
    const entry = this.#keyring.openGatewayLine(line);
    const { data } = Pruning.safeParse(entry);
    if (!entry || !data || entry.seq > this.#stretchOf(entry.log).range.end_seq) {
      this.#problems.add(where, 'it is no pruning that the gateway signed before this export');
      return;
    }
    for (const run_id of data.run_ids)
      this.#prunings.set(run_id, { run_id, schedule: data.schedule, pruned_at: entry.time });
  }

  addRun({ run_id, planned, sealed, results }: VerifiedRun): void {
    const mention = this.#mentions.get(run_id);
    const report = (reason: string): void => this.#problems.add(`run ${run_id}`, reason);
    if (!mention || mention.hasEvidence) {
      report(mention ? 'it is in the bundle twice' : "the period's lines do not mention it");
      return;
    }
    mention.hasEvidence = true;
    for (const { line, entry } of [planned ?? [], sealed ?? []].flat()) {
      const { range, name } = this.#stretchOf(entry.log);
      if (entry.seq > range.first_seq && entry.seq < range.last_seq && !mention.lines.has(line))
        report(`its ${entry.event} line is not the one at seq ${entry.seq} of ${name}`);
    }
    const judged = new Set(results.map(({ trial_id }) => trial_id));
    for (const id of mention.trialIds)
      if (!judged.has(id)) report(`the log has a trial ${id}, and the evidence has not`);
  }

  finish(): Period {
    const { others: _, ...statement } = this.#statement;
    const { left_out, pruned_runs = 0 } = statement;
    const removalOf = (log: string): Removal | undefined =>
      this.#keyring.chains.find((each) => each.log === log)?.removal;
    const { log_begins_at } = this.#own.finish(undefined);
    const others = this.#others.map((stretch) => stretch.finish(removalOf(stretch.range.log)));
    this.#requireEveryChain(removalOf);
    const pruned: PrunedRun[] = [];
    for (const [runId, mention] of this.#mentions) {
      const why = left_out.find(({ run_id }) => run_id === runId)?.why;
      const [pruning, reason] = [this.#prunings.get(runId), absence(mention, why)];
      if (pruning && !why && !mention.hasEvidence) pruned.push(pruning);
      else if (reason) this.#problems.add(`run ${runId}`, reason);
    }
    if (pruned.length !== pruned_runs)
      this.#problems.add(
        'the bundle',
        `the gateway left out ${pruned_runs} pruned runs, and it shows ${pruned.length}`,
      );
    const { faults, approvals, imports } = this.#activity.finish();
    const { log, time: exported_at, caller } = this.#signed;
    const signing = { log, exported_at, exported_by: String(caller) };
    return {
      ...statement,
      ...signing,
      log_begins_at,
      faults,
      approvals,
      imports,
      pruned,
      restores: [this.#own, ...this.#others].flatMap(({ restores }) => restores),
      ...(others.length > 0 && { others }),
    };
  }

  #stretchOf(log: string): Stretch {
    return this.#others.find(({ range }) => range.log === log) ?? this.#own;
  }

  /** The exporter's word on which logs there are is held against the lines that name them. */
  #requireEveryChain(removalOf: (log: string) => Removal | undefined): void {
    // A gateway that is alone may have had another name before.
    const { chains } = this.#keyring;
    if (chains.length > 1) for (const { log } of chains) if (log !== undefined) this.#named.add(log);
    for (const log of this.#named) {
      if (this.#stretchOf(log).range.log !== log && removalOf(log)?.last_seq !== 0)
        this.#problems.add(log, 'a signed line names this log, and the export leaves it out');
    }
  }

  #note(entry: Entry, line: string): void {
    this.#activity.add(entry);
    if (entry.event === 'gateway.joined') this.#named.add(`gateway/${entry.gateway_id}`);
    const runId = runIdOf(entry);
    if (runId === undefined) return;
    const place = `seq ${entry.seq} of ${this.#current.name}`;
    const fresh: Mention = { place, events: new Set(), trialIds: [], lines: new Set(), hasEvidence: false };
    const mention = this.#mentions.get(runId) ?? fresh;
    this.#mentions.set(runId, mention);
    mention.events.add(entry.event);
    if (entry.event === 'trial.started') mention.trialIds.push(String(entry.trial_id));
    else if (entry.event.startsWith('run.')) mention.lines.add(line);
  }
}

/** The gateway's reason for leaving a run out counts only where its own log bears it out. */
function absence({ place, events, hasEvidence }: Mention, why: LeftOut['why'] | undefined): string | undefined {
  if (hasEvidence) return why && 'the gateway left it out of this export, so it was added since';
  if (why === 'open' && !events.has('run.sealed')) return undefined;
  if (why === 'never_stored' && [...events].every((event) => event === 'run.planned')) return undefined;
  return `${place} mentions it, and ${why ? 'the gateway has lost its evidence' : 'its evidence is missing'}`;
}
