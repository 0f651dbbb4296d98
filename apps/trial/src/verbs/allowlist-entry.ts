import { envForSecrets } from '@myrmex/config';
import { describePresets, LIMITS, pagesFor } from '@myrmex/protocol';
import { reachTexts, readHostConfig, secretTexts } from '../host/config.ts';
import { DIGEST, type Invocation, TRIAL_ID } from '../host/invocation.ts';
import { searchPath } from '../sandbox/bubblewrap.ts';

export async function printEntry(invocation: Invocation): Promise<string> {
  const config = readHostConfig(invocation);
  const runtimes = Object.keys(config.value.runtimes);
  if (runtimes.length === 0) throw config.error([{ path: ['runtimes'], message: 'is empty; add a runtime' }]);
  const [trial, digest] = [{ regex: TRIAL_ID }, { regex: DIGEST }];
  const snapshotPage = { int: [1, pagesFor(LIMITS.snapshot_bytes)] };
  const stdin_max_bytes = LIMITS.stdin_bytes;
  // An agent passes none of its environment on, unless the entry names it.
  const trialForm = (moreTexts: string[]): object => {
    const secrets = envForSecrets([...secretTexts(config), ...moreTexts]);
    const env = Object.keys(secrets).length > 0 && { env: secrets };
    return { stdin_max_bytes, undo: ['stop'], undo_after_seconds: LIMITS.lease_seconds, ...env };
  };
  const recordForms = Object.entries(config.runtimes).flatMap(([name, runtime]) => {
    const hosts = Object.keys(runtime.reach ?? {});
    if (hosts.length === 0) return [];
    const host = `(${hosts.map((each) => each.replaceAll('.', '\\.')).join('|')})`;
    return {
      args: ['record', name, trial, { regex: `${host}(,${host})*` }],
      tier: 'chaos',
      description: 'Records an AI agent that calls these real services. Its effects are real, and nothing undoes them.',
      ...trialForm(reachTexts([runtime])),
    };
  });
  const entry = {
    name: invocation.program,
    description: 'Runs trials of AI agents.',
    env: {
      MYRMEX_TRIAL_CONFIG: config.path,
      MYRMEX_TRIAL_STATE_DIR: config.stateDir,
      PATH: searchPath(),
      // Only the agent's checkup reads this.
      ...(Object.values(config.runtimes).some(({ image }) => image) && { MYRMEX_TRIAL_IMAGES: '1' }),
    },
    forms: [
      { args: ['describe'], tier: 'read' },
      { args: ['poll', trial], tier: 'read' },
      { args: ['collect', trial, { int: [1, pagesFor(LIMITS.ai_evidence_bytes)] }], tier: 'read' },
      { args: ['stage', digest], tier: 'write' },
      { args: ['stage', digest, snapshotPage, snapshotPage], tier: 'write', stdin_max_bytes },
      {
        args: ['start', { one_of: runtimes }, trial],
        tier: 'write',
        description: describePresets(config.value.runtimes),
        ...trialForm([]),
      },
      ...recordForms,
    ],
  };
  return JSON.stringify(entry, null, 2);
}
