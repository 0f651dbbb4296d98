import { envForSecrets } from '@myrmex/config';
import { LIMITS, LOAD_STAGES, shorten } from '@myrmex/protocol';
import { type HostConfig, readHostConfig, secretTextsOf, tierOf } from '../host/config.ts';
import { type Invocation, TRIAL_ID } from '../host/invocation.ts';

const MOST_PAGES = 128;
/** The lease also lasts through the scenario's own `verify` steps. */
const SPARE_SECONDS = 600;

export async function printEntry(invocation: Invocation): Promise<string> {
  const config = readHostConfig(invocation);
  const { http, allowed_commands, max_seconds } = config.value;
  if (http.length + allowed_commands.length === 0)
    throw config.error([{ path: [], message: 'it allows nothing; add "http" or "allowed_commands"' }]);
  const [tier, trial] = [tierOf(config), { regex: TRIAL_ID }];
  // An agent passes none of its environment on, unless the entry names it.
  const secrets = envForSecrets(secretTextsOf(config));
  const entry = {
    name: invocation.program,
    description: 'Runs the loads of scenarios.',
    tier,
    env: { MYRMEX_LOAD_CONFIG: config.path, MYRMEX_LOAD_STATE_DIR: config.stateDir },
    forms: [
      {
        args: ['start', trial],
        description: describeReach(config),
        stdin_max_bytes: LIMITS.stdin_bytes,
        undo: ['stop'],
        undo_after_seconds: Math.ceil(3 * max_seconds + SPARE_SECONDS),
        env: { ...secrets, MYRMEX_LOAD_TIER: tier },
      },
      { args: [{ one_of: LOAD_STAGES }, trial, { int: [1, MOST_PAGES] }] },
    ],
  };
  return JSON.stringify(entry, null, 2);
}

/** The allowlist is all that a model which designs tests learns of this config. Headers and variables stay out of it. */
function describeReach({ value }: HostConfig): string {
  const requests = value.http.map(({ url, methods }) => `${methods?.join(', ') ?? 'any method'} at or below ${url}`);
  const commands = value.allowed_commands.flatMap(({ name, forms, args_regex }) =>
    forms
      ? forms.map(({ args }) => JSON.stringify([name, ...args]))
      : `${name}${args_regex ? ` with arguments that match ${args_regex}` : ''}`,
  );
  const bounds = `At most ${value.max_rate}/s and ${value.max_workers} workers.`;
  const reach = `Requests: ${requests.join('; ') || 'none'}. Commands: ${commands.join('; ') || 'none'}.`;
  return shorten(`${bounds} ${reach}`, 990);
}
