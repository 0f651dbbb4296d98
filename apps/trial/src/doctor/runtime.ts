import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  messageOf,
  pagesFor,
  shorten,
  TrialEvidence,
  TrialProgress,
  type TrialSpec,
  type TurnEvidence,
} from '@myrmex/protocol';
import type { HostConfig } from '../host/config.ts';
import type { Invocation } from '../host/invocation.ts';
import { findPrlimit } from '../sandbox/kernel-caps.ts';
import { planTrial } from '../sandbox/plan.ts';
import { withSupervisor } from '../state/supervisor.ts';
import { TrialFolder } from '../state/trial-folder.ts';
import { startTrial } from '../trial/start-trial.ts';
import { progressOf } from '../verbs/poll-and-collect.ts';
import { apisSpoken, unmetRequests } from './connection.ts';
import { type Diagnosis, ok, problem, warning } from './diagnosis.ts';
import { diagnoseUpstream } from './model.ts';
import { PROBES, type Probe } from './probes.ts';

const POLL_MS = 50;
const TURN = '2m';

export interface RuntimeUnderTest {
  readonly invocation: Invocation;
  readonly config: HostConfig;
  readonly name: string;
  /** The digest of a staged snapshot. */
  readonly source: string | undefined;
  readonly signal: AbortSignal;
}

/** Stops at the first problem, which the later probes would only repeat. */
export async function* diagnoseRuntime(runtime: RuntimeUnderTest): AsyncGenerator<Diagnosis> {
  for (const [index, probe] of PROBES.entries()) {
    let evidence: TrialEvidence;
    try {
      evidence = await play(runtime, probe);
    } catch (error) {
      runtime.signal.throwIfAborted();
      return yield problem(messageOf(error));
    }
    if (index === 0 && evidence.runtime.image)
      yield ok(`the image has its digest, and the id ${evidence.runtime.image}`);
    if (index === 0 && evidence.turns.length > 0) yield sandboxOf(evidence);
    const found = diagnose(probe, evidence);
    yield* found;
    if (found.some(({ level }) => level === 'problem')) return;
    if (index === 0) for (const api of apisSpoken(evidence)) yield* diagnoseUpstream(runtime.config, api);
  }
}

function sandboxOf({ runtime }: TrialEvidence): Diagnosis {
  if (runtime.sandbox === 'none') {
    return warning('it has no sandbox, so a prompt can make it do all that its user can; remove "sandbox": "none"');
  }
  if (findPrlimit()) return ok('the sandbox starts, and the program is in it');
  return warning('there is no prlimit, so the kernel does not help to stop a fork bomb; install util-linux');
}

function diagnose(probe: Probe, evidence: TrialEvidence): Diagnosis[] {
  const { harness_error, unplayable_reference, turns } = evidence;
  if (unplayable_reference) return [warning(`${shorten(harness_error ?? '', 500)}. ${probe.ifUnplayable}`)];
  if (harness_error) return [problem(harness_error)];
  const fallen = turns.find(({ ending }) => ending !== 'answered');
  if (fallen?.passed_limit) return [problem(`${fallen.detail}; raise limits.${fallen.passed_limit}`)];
  // Real agents send telemetry and look for updates, so what one did without is no finding.
  if (fallen || apisSpoken(evidence).length === 0) {
    const [unmet, end] = [unmetRequests(evidence), turns.slice(-1).map((turn) => describeEnd(turn, evidence))];
    return [problem((fallen ? [...end, ...unmet] : [...unmet, ...end]).join('\n'))];
  }
  if (evidence.reference_stop) return [warning(shorten(evidence.reference_stop.detail, 500))];
  return probe.diagnose(evidence);
}

function describeEnd({ ending, detail, answer, stderr }: TurnEvidence, { runtime }: TrialEvidence): string {
  const system = runtime.image ? 'its image' : 'the system';
  const end =
    ending === 'answered'
      ? `it answered ${JSON.stringify(shorten(answer.trim(), 200))}.`
      : `${detail}. It has no network, and of the host only ${system} and read_only_paths.`;
  const lastWords = stderr.trim().slice(-1000);
  return lastWords ? `${end} Its stderr ends:\n${lastWords}` : end;
}

/** The way of any trial, but without a lease. */
async function play(
  { invocation, config, name, source, signal }: RuntimeUnderTest,
  probe: Probe,
): Promise<TrialEvidence> {
  const spec: TrialSpec = { version: 1, reference: true, limits: { turn: TURN }, source, ...probe.spec };
  const id = `t${randomBytes(6).toString('hex')}`;
  const plan = planTrial(invocation, config, name, id, Buffer.from(JSON.stringify(spec)));
  const folder = new TrialFolder(plan.stateDir, `doctor-${id}`);
  try {
    await withSupervisor(invocation, folder.lease, (supervisor) => startTrial(plan, supervisor));
    for (; ; await sleep(POLL_MS, undefined, { signal })) {
      const progress = TrialProgress.parse(JSON.parse(progressOf(folder, id)));
      if (progress.state !== 'done') continue;
      const page = (_: unknown, index: number): Buffer => readFileSync(folder.at('pages', String(index + 1)));
      const pages = Array.from({ length: pagesFor(progress.bytes) }, page);
      return TrialEvidence.parse(JSON.parse(Buffer.concat(pages).toString()));
    }
  } finally {
    await folder.remove();
  }
}
