import { type ErrorInfo, OPEN_CAMPAIGN_STATES, type Principal } from '@myrmex/protocol';
import { GatewayError, isOutage } from '../base/errors.ts';
import { type CampaignRow, CampaignStore, type ParentRow } from '../store/campaigns.ts';
import type { Database } from '../store/database.ts';
import { type GrantRow, GrantStore } from '../store/grants.ts';
import { stateAfter } from './campaign-queue.ts';

/** How long a run waits for its host to connect, or for the rate limit to let it through. */
const PATIENCE_MS = 65_000;

/** A refusal that is no fault of the orchestrator's. It ends the campaign, which can be resumed. */
export class RunRefused extends GatewayError {}

export type QueueEntry = Pick<
  ParentRow,
  'state' | 'grant_id' | 'token_id' | 'attempt' | 'ended_at' | 'error_json' | 'span_json'
>;

/** The columns of a campaign that is started or resumed. From here on its runs are this caller's. */
export function queueEntryOf({ token_id }: Principal, grant: GrantRow | undefined): QueueEntry {
  const state = grant?.state === 'pending' ? 'pending_approval' : 'queued';
  return { state, grant_id: grant?.id ?? null, token_id, attempt: 0, ended_at: null, error_json: null };
}

export function requireResumable({ id, state }: ParentRow, advice: string): void {
  if (state === 'stopped' || state === 'interrupted') return;
  throw new GatewayError(
    'CONFLICT',
    `campaign ${id} is ${state}, and only a stopped or interrupted one resumes; ${advice}`,
  );
}

export async function queueAgain<Row extends ParentRow>(
  store: CampaignStore<Row>,
  { id, state }: Row,
  entry: QueueEntry,
): Promise<Row> {
  const moved = await store.move(id, [state], entry);
  if (!moved) throw new GatewayError('CONFLICT', `campaign ${id} has been resumed already`);
  return moved;
}

/** Call it in a transaction. Gives the campaign, unless it had ended already. */
export async function markEnded(
  db: Database,
  id: string,
  error: ErrorInfo | null,
  now: Date,
): Promise<CampaignRow | undefined> {
  const store = new CampaignStore(db);
  const hadBegun = (await store.find(id))?.state !== 'pending_approval';
  const changes = { state: stateAfter(error, { hadBegun }), error_json: error && JSON.stringify(error) };
  const campaign = await store.move(id, OPEN_CAMPAIGN_STATES, { ...changes, ended_at: now.toISOString() });
  if (campaign?.grant_id) await new GrantStore(db).closeAfterRun(campaign.grant_id);
  return campaign;
}

/** Bears for a while with refusals of a campaign's run that may pass by themselves. */
export class Patience {
  #waitingSinceMs: number | undefined;

  /** Gives what the run waits for, or undefined once it has started. */
  async tryToStart(start: () => Promise<unknown>): Promise<string | undefined> {
    try {
      await start();
      this.#waitingSinceMs = undefined;
      return undefined;
    } catch (error) {
      if (!(error instanceof GatewayError) || error.code === 'BAD_REQUEST' || isOutage(error)) throw error;
      this.#waitingSinceMs ??= performance.now();
      const mayPass = error.code === 'AGENT_OFFLINE' || error.code === 'RATE_LIMITED';
      if (mayPass && performance.now() - this.#waitingSinceMs <= PATIENCE_MS) return `waiting: ${error.message}`;
      throw new RunRefused(error.code, error.message);
    }
  }
}
