import type { PublicKey } from '@myrmex/audit';
import { Keyring } from '../verify/keyring.ts';
import { Problems } from '../verify/problems.ts';
import { RunVerifier, type VerifiedRun } from '../verify/run-verifier.ts';
import type { Claim, Judge } from '../verify/trial-verifier.ts';
import { BUNDLE_TYPE, type Header } from './format.ts';
import { type Period, PeriodVerifier } from './period-verifier.ts';
import { type BundleLine, type Chunks, readBundle } from './read-bundle.ts';

export interface BundleVerification {
  kind: Header['kind'];
  /** The list is empty if the bundle verifies. Otherwise nothing else that it says is to be believed. */
  problems: string[];
  keyLines: string[];
  period: Period | undefined;
}

/** Verifies a bundle as it is read. Each run is handed to `onRun` and then let go, since a period may hold many. */
export async function verifyBundle(
  chunks: Chunks,
  trusted: PublicKey,
  onRun: (run: VerifiedRun) => void,
  judge?: Judge,
): Promise<BundleVerification> {
  const verifier = new BundleVerifier(trusted, onRun, judge);
  for await (const line of readBundle(chunks)) await verifier.add(line);
  return verifier.finish();
}

/** The parts of a bundle come in this order: header, keys, statement and log if it is of a period, runs. */
class BundleVerifier {
  readonly #trusted: PublicKey;
  readonly #onRun: (run: VerifiedRun) => void;
  readonly #judge: Judge | undefined;
  readonly #problems = new Problems();
  readonly #keyLines: { number: number; line: string }[] = [];
  #header: Header | undefined;
  #keyring: Keyring | undefined;
  #period: PeriodVerifier | undefined;
  #hasStatement = false;
  #run: { id: string; verifier: RunVerifier; claims: Claim[] } | undefined;
  #runCount = 0;

  constructor(trusted: PublicKey, onRun: (run: VerifiedRun) => void, judge: Judge | undefined) {
    this.#judge = judge;
    this.#trusted = trusted;
    this.#onRun = onRun;
  }

  async add(line: BundleLine): Promise<void> {
    const where = `line ${line.number}`;
    if (line.type === BUNDLE_TYPE) this.#header = line;
    else if (line.type === 'key' && !this.#keyring) this.#keyLines.push(line);
    else if (line.type === 'damaged') {
      if (this.#run?.claims.length === 0) await this.#run.verifier.add(line.reason, where);
      else this.#problems.add(where, line.reason);
    } else if (!(await this.#take(line, where, this.#keys())))
      this.#problems.add(where, `a ${line.type} does not belong here`);
  }

  finish(): BundleVerification {
    const keyLines = [...this.#keys().lines];
    const kind = this.#header?.kind ?? 'run';
    this.#endRun();
    if (kind === 'run' && this.#runCount === 0) this.#problems.add('the bundle', 'its run is missing');
    if (kind === 'period' && !this.#hasStatement) this.#problems.add('the bundle', 'its statement is missing');
    const period = this.#period?.finish();
    const isOfSeveral = this.#keys().chains.length > 1 || period?.others !== undefined;
    const problems = this.#problems;
    // With a wrong key this would be one more problem that says nothing.
    if (isOfSeveral !== (this.#header?.version !== 1) && problems.list().length === 0)
      problems.add('the header', `its version is not that of a bundle of ${isOfSeveral ? 'several gateways' : 'one'}`);
    return { kind, keyLines, period, problems: problems.list() };
  }

  /** Says whether such a line may come here. */
  async #take(line: BundleLine, where: string, keyring: Keyring): Promise<boolean> {
    const isOfPeriod = this.#header?.kind === 'period';
    const run = this.#run;
    if (line.type === 'record' && run) await run.verifier.add(line.json, where);
    else if (line.type === 'verdict' && run) run.claims.push(line);
    else if (line.type === 'log' && isOfPeriod && this.#hasStatement && !run) this.#period?.addLine(line.line, where);
    else if (line.type === 'pruned' && this.#hasStatement && !run) this.#period?.addPruning(line.line, where);
    else if (line.type === 'period' && isOfPeriod && !this.#hasStatement && !run) {
      this.#hasStatement = true;
      const period = PeriodVerifier.open(line.line, keyring, this.#problems);
      if (typeof period === 'string') this.#problems.add(where, period);
      else this.#period = period;
    } else if (line.type === 'run' && (isOfPeriod || !run)) {
      this.#endRun();
      this.#runCount++;
      this.#run = { id: line.run_id, verifier: new RunVerifier(line, keyring, this.#judge), claims: [] };
    } else return false;
    return true;
  }

  #endRun(): void {
    if (!this.#run) return;
    const { id, verifier, claims } = this.#run;
    const run = verifier.finish(claims);
    this.#problems.add(`run ${id}`, ...run.problems);
    if (!run.plan) return;
    this.#period?.addRun(run);
    this.#onRun(run);
  }

  /** The keyring is made once the key lines have ended. */
  #keys(): Keyring {
    if (this.#keyring) return this.#keyring;
    const keyring = new Keyring(
      this.#trusted,
      this.#keyLines.map(({ line }) => line),
    );
    const named = this.#header?.gateway_key ?? '';
    if (!keyring.gatewayKeys.includes(named)) {
      const reason = `the bundle is said to be signed by key ${named}, and nothing leads there from the key given, ${this.#trusted}`;
      this.#problems.add('the header', reason);
    }
    for (const { number, line } of this.#keyLines) {
      if (!keyring.lines.has(line))
        this.#problems.add(`line ${number}`, "it is no key line signed by the gateway's key");
    }
    this.#keyring = keyring;
    return keyring;
  }
}
