import { shellWord } from '@myrmex/protocol';
import type { Context } from '../base/command.ts';

export function flag(name: string, value: string | undefined): string[] {
  return value === undefined ? [] : [`${name} ${shellWord(value)}`];
}

/** A local host forgets these files when the command ends, so a suggested command that runs trials must name them again. */
export function hostFlags({ local }: Context, trialConfig?: string): string[] {
  return [
    ...flag('--allowlist', local?.profile),
    ...flag('--load-config', local?.loadConfig),
    ...flag('--trial-config', trialConfig),
  ];
}
