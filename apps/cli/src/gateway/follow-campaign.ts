import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, ClientError } from '@myrmex/client';
import { type Campaign, OPEN_CAMPAIGN_STATES } from '@myrmex/protocol';
import type { Progress } from './campaign-progress.ts';

export interface Follower {
  client: Pick<Client, 'campaign' | 'stopCampaign'>;
  /** With `look`, it reads more of the campaign before each `show`. */
  progress: Pick<Progress, 'show' | 'say'> & { look?(campaign: Campaign, signal?: AbortSignal): Promise<void> };
  /** Aborting it stops the campaign. */
  stopSignal?: AbortSignal;
}

const PACE = { pollMs: 250, outageMs: 120_000, cleanUpMs: 300_000 };

export function isOpen({ state }: Campaign): boolean {
  return OPEN_CAMPAIGN_STATES.some((open) => open === state);
}

/** Reads every page, and the runs of scheduled tasks too. */
export async function openCampaigns(client: Pick<Client, 'listCampaigns'>): Promise<Campaign[]> {
  const open: Campaign[] = [];
  let before: string | undefined;
  do {
    const { campaigns, next } = await client.listCampaigns({ scheduled: 'show', limit: 200, before });
    open.push(...campaigns.filter(isOpen));
    before = next ?? undefined;
  } while (before);
  return open;
}

/** Gives the campaign once it has ended, or as it stands if a stop takes too long. */
export async function followCampaign(first: Campaign, follower: Follower, pace = PACE): Promise<Campaign> {
  const { client, progress, stopSignal } = follower;
  const { id } = first;
  let campaign = first;
  let stoppedAt: number | undefined;
  const mustStop = (): boolean => stopSignal?.aborted === true && stoppedAt === undefined;
  const announce = (): void => progress.say(`myrmex: stopping campaign ${id}, and waiting for its hosts to clean up`);
  if (mustStop()) announce();
  else stopSignal?.addEventListener('abort', announce);

  async function ask(): Promise<Campaign> {
    if (!mustStop()) return client.campaign(id, { signal: stoppedAt === undefined ? stopSignal : undefined });
    const stopped = await stopCampaign(client, id);
    stoppedAt = performance.now();
    return stopped;
  }

  try {
    for (progress.show(campaign); isOpen(campaign); progress.show(campaign)) {
      if (stoppedAt !== undefined && performance.now() - stoppedAt > pace.cleanUpMs) break;
      await sleep(pace.pollMs);
      campaign = await outlastOutage(id, ask, progress, pace);
      await progress.look?.(campaign, stopSignal);
    }
    return campaign;
  } finally {
    stopSignal?.removeEventListener('abort', announce);
  }
}

/** A campaign that has ended meanwhile needs no stopping. */
export function stopCampaign(client: Follower['client'], id: string): Promise<Campaign> {
  return client.stopCampaign(id).catch((error) => {
    if (error instanceof ClientError && error.httpStatus === 409) return client.campaign(id);
    throw error;
  });
}

/** Repeats a request about a campaign or an ask while the gateway is away. The request must be safe to repeat. */
export async function outlastOutage<T>(
  id: string,
  request: () => Promise<T>,
  progress: Pick<Progress, 'say'>,
  pace = PACE,
): Promise<T> {
  const deadline = performance.now() + pace.outageMs;
  for (let failures = 1; ; failures++) {
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof ClientError)) throw error;
      const isFinal = error.fate === 'rejected' && error.httpStatus !== 429;
      if (isFinal || performance.now() > deadline) throw lostTrack(id, error);
      // One failure may be a request that an interrupt cut off.
      if (failures === 2) progress.say(`myrmex: ${error.message}; trying again for ${pace.outageMs / 1000} s`);
      await sleep(pace.pollMs);
    }
  }
}

function lostTrack(id: string, { fate, info, httpStatus }: ClientError): ClientError {
  const isAsk = id.startsWith('ask_');
  const message = `lost track of ${isAsk ? id : `campaign ${id}`}: ${info.message}`;
  const commands = isAsk
    ? `myrmex call --result ${id}`
    : `myrmex campaign status ${id}\nTo end it: myrmex campaign stop ${id}`;
  const detail = `It may still be running. To see: ${commands}`;
  // Any status but a refusal of the token would pass for bad usage, and this is a missing answer.
  if (httpStatus === 401 || httpStatus === 403) return new ClientError(fate, { ...info, message, detail }, httpStatus);
  return new ClientError('uncertain', { ...info, message, detail });
}
