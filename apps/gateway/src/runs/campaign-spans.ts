import { sha256 } from '@myrmex/audit/node';
import type { PlannedTrial } from '@myrmex/evidence';
import { countTrials, type TrialResult } from '@myrmex/protocol';
import { type Span, type SpanFacts, spanOf, type Tracer } from '../base/tracer.ts';
import { type CampaignRow, errorOf, isRun, type RunRow } from '../store/campaigns.ts';
import type { GrantRow, GrantStore } from '../store/grants.ts';

export interface CampaignSpanParts {
  tracer: Tracer | undefined;
  grantStore: GrantStore;
}

/**
 * Opens the span of a campaign that is started or resumed, and gives the column that keeps it. Whichever gateway ends
 * the campaign ends the span, also after a crash. `parent` is the campaign that starts this one.
 */
export async function openCampaignSpan(
  { tracer, grantStore }: CampaignSpanParts,
  grant: GrantRow | undefined,
  parent?: CampaignRow,
): Promise<{ span_json: string | null }> {
  if (!tracer) return { span_json: null };
  const span_json = JSON.stringify(parent ? tracer.open(spanOf(parent)) : tracer.openWork());
  if (grant?.state === 'pending') await grantStore.keepSpan(grant.id, span_json);
  return { span_json };
}

/** `results` are those of a run's trials, without its preflights. */
export function endCampaignSpan(tracer: Tracer, campaign: CampaignRow, results?: readonly TrialResult[]): void {
  const span = spanOf(campaign);
  if (!span) return;
  const { id, mode, state, requester, grant_id } = campaign;
  const ending = { state, error_code: errorOf(campaign)?.code };
  const facts: SpanFacts = { campaign_id: id, mode, caller: requester, approval_id: grant_id, ...ending };
  if (!isRun(campaign)) return void tracer.end(span, `myrmex.${campaign.mode}`, facts);
  const { passed, failed, invalid } = countTrials(results ?? []);
  const counts = { trials_passed: passed, trials_failed: failed, trials_invalid: invalid };
  tracer.end(span, 'myrmex.run', { ...facts, run_id: campaign.run_id, ...counts });
}

/** Its id follows from the run's, so a gateway that concludes the trial after a crash finds the steps' parent again. */
export function trialSpanOf(campaign: RunRow, trialId: string): Span | undefined {
  const run = spanOf(campaign);
  return run && { ...run, parentId: run.spanId, spanId: sha256(`${run.spanId} ${trialId}`).slice(0, 16) };
}

/** With `wasLeftOpen`, it ends with its last stored step, and otherwise now. A trial that never ran has no span. */
export function endTrialSpan(
  tracer: Tracer,
  campaign: RunRow,
  { id, scenario, condition }: PlannedTrial,
  { verdict, started_at, duration_ms }: TrialResult,
  { wasLeftOpen = false } = {},
): void {
  const span = trialSpanOf(campaign, id);
  if (!span || started_at === null) return;
  const startMs = Date.parse(started_at);
  const ids = { campaign_id: campaign.id, run_id: campaign.run_id, trial_id: id };
  const facts = { ...ids, scenario: scenario.id, condition, verdict };
  tracer.end({ ...span, startMs }, 'myrmex.trial', facts, wasLeftOpen ? startMs + duration_ms : undefined);
}
