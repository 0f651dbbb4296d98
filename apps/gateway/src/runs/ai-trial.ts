import { isCutOffPoll, type PlannedTrial, specTextOf } from '@myrmex/evidence';
import {
  AiPhase,
  type AiScenario,
  type CallResult,
  LIMITS,
  pagesFor,
  progressIn,
  Staged,
  type StepAnswer,
  type StepRef,
  tryParseJson,
} from '@myrmex/protocol';
import { fill, type TrialArgvs } from '@myrmex/scenario';
import { GatewayError } from '../base/errors.ts';
import { LOST_LEASE_GRACE_MS, Trial, type TrialSetting } from './trial.ts';

/** A trial of an AI agent: calls of myrmex-trial on one host. The checks stay here, and are never sent. */
export class AiTrial extends Trial {
  readonly #planned: PlannedTrial<AiScenario>;
  readonly #argvs: TrialArgvs;
  #pagesToCollect = 0;
  #lostSinceMs: number | undefined;

  constructor(setting: TrialSetting, planned: PlannedTrial<AiScenario>, argvs: TrialArgvs) {
    super(setting, planned);
    this.#planned = planned;
    this.#argvs = argvs;
  }

  protected claim(ref: StepRef): () => Promise<StepAnswer> {
    const phase = AiPhase.safeParse(ref.phase).data;
    if (!phase || ref.step !== phase)
      throw new GatewayError('BAD_REQUEST', `an AI trial has no step ${ref.step} in ${ref.phase}`);
    const pages = this.#planned.target?.source?.pages.length ?? 0;
    const rounds = {
      staged: Math.min(1, pages),
      stage: pages,
      start: 1,
      poll: Number.POSITIVE_INFINITY,
      collect: this.#pagesToCollect,
    };
    this.takeOnce(ref, rounds[phase]);
    return () => this.#take(phase, ref);
  }

  protected isCleanedUp(): boolean {
    return true;
  }

  async #take(phase: AiPhase, ref: StepRef): Promise<StepAnswer> {
    const { id, hosts, target } = this.#planned;
    const { digest = '', pages = [] } = target?.source ?? {};
    const [agentId = '', template] = [hosts[''], this.#argvs[phase]];
    const argv = template.map((text) =>
      fill(text, { trial_id: id, digest, page: String(ref.round), pages: String(pages.length) }),
    );
    const page = phase === 'stage' ? await this.parts.blobs.base64(pages[ref.round - 1] ?? '') : undefined;
    const stdin = phase === 'start' ? specTextOf(this.#planned) : page;

    const { result, ...timed } = await this.send(agentId, { argv, stdin, onAbort: [] }, phase, [template]);
    if (result.lease_id) this.undoable.push({ agentId, leaseId: result.lease_id });
    await this.record({ type: 'step', ...timed, ...ref, argv, result });
    if (isCutOffPoll({ phase, result })) return { outcome: this.#mayPollAgain(result) ? 'broke' : 'unknown' };
    this.#lostSinceMs = undefined;
    if (result.status !== 'success') return { outcome: 'unknown' };
    if (phase === 'staged') return { outcome: isStaged(result.stdout) ? 'held' : 'broke' };
    return phase === 'poll' ? this.#progress(result.stdout) : { outcome: 'held' };
  }

  /** A poll is under way for most of a trial, so a tunnel that drops for a moment is sure to lose one. */
  #mayPollAgain({ status }: CallResult): boolean {
    this.#lostSinceMs = status === 'timeout' ? undefined : (this.#lostSinceMs ?? this.elapsedMs);
    const lostMs = this.elapsedMs - (this.#lostSinceMs ?? this.elapsedMs);
    return lostMs < LOST_LEASE_GRACE_MS && this.elapsedMs < LIMITS.lease_seconds * 1000;
  }

  #progress(stdout: string): StepAnswer {
    const progress = progressIn(stdout);
    if (progress?.state !== 'done') return { outcome: progress ? 'broke' : 'unknown' };
    this.#pagesToCollect = progress.evidence ? 0 : pagesFor(progress.bytes);
    return { outcome: 'held', pages: this.#pagesToCollect };
  }
}

function isStaged(stdout: string): boolean {
  return Staged.safeParse(tryParseJson(stdout)).data?.complete === true;
}
