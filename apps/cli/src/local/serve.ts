import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@myrmex/client';
import { EXIT, type ExitCode } from '@myrmex/protocol';
import type { Context } from '../base/command.ts';
import { announceBackground, backgroundFolder, recordPath } from '../gateway/background-record.ts';
import { followCampaign, openCampaigns } from '../gateway/follow-campaign.ts';
import { readAssistantToken } from './assistant-token.ts';
import { readSettings } from './background-settings.ts';
import { LocalFleet } from './local-fleet.ts';
import { modelKeys } from './options.ts';

/** Holds the background gateway and its agent until a signal comes, or one of them ends. */
export async function serve({ environment, output }: Context): Promise<ExitCode> {
  const folder = backgroundFolder(environment);
  const { allowlist, load_config, trial_config, source_roots, model, model_url } = readSettings(folder);
  const overrides = {
    ...modelKeys({ model, modelUrl: model_url }, environment.allVariables),
    ...(source_roots.length > 0 && { source_roots }),
    execution_enabled: true,
  };
  const signalled = once(environment.catchSignals(), 'abort').then(() => undefined);
  const fleet = new LocalFleet({ allowlist, loadConfig: load_config }, environment, output, folder);
  try {
    const { client, token } = await fleet.startGateway(overrides, { hasAssistant: true });
    await fleet.start(trial_config);
    announceBackground(environment, {
      url: client.url,
      token,
      assistant_token: readAssistantToken(join(folder, 'gw')),
    });
    output.note(`The local gateway is at ${client.url}.`);
    const ended = await Promise.race([signalled, fleet.firstToEnd()]);
    if (ended) output.note('A daemon has ended by itself. It said:', ...ended.stderr.trimEnd().split('\n').slice(-5));
    else await stopCampaigns(client);
  } catch (error) {
    await fleet.stop();
    throw error;
  }
  const exitCode = await fleet.stop();
  // A record that outlasts its process tells "local stop" that the hosts may not be as they were.
  if (exitCode === EXIT.yes) rmSync(recordPath(environment), { force: true });
  return exitCode;
}

/** A stopped trial still runs its recovery, which the agent's own undos would not do. */
async function stopCampaigns(client: Client): Promise<void> {
  const progress = { show: () => undefined, say: () => undefined };
  const open = await openCampaigns(client);
  await Promise.all(open.map((each) => followCampaign(each, { client, progress, stopSignal: AbortSignal.abort() })));
}
