import type { Allowlist } from '@myrmex/allowlist';
import {
  type AllowlistEntry,
  type CommandSettings,
  durationMs,
  type Load,
  type LoadSpec,
  type LoadStage,
  type ServiceScenario,
} from '@myrmex/protocol';
import { fill, type Variables } from '../values/variables.ts';
import { hostedSettingsOf } from './load-settings.ts';
import { variablesOfLoad } from './load-texts.ts';
import { settingsOf } from './settings.ts';

const SAMPLES = { trial_id: 't0a1b2c3d4e5f', page: '1' };
const ADVICE =
  'On that host, add what "myrmex-load allowlist-entry --config FILE" prints to allowed_commands. With --local, pass --load-config FILE';
/** This covers the check before the faults, and our own steps between the times that the scenario names. */
const SPARE_MS = 120_000;

export type LoadVerb = LoadStage | 'start';

export type LoadFit = { refusal: string } | { calls: { argv: string[]; settings: CommandSettings }[] };

/** To the agent it is a program like any other. It is known by its name alone. */
export function isLoadProgram(name: string): boolean {
  return /(^|\/)myrmex-load(\.cjs)?$/.test(name);
}

export function findLoadEntry(entries: readonly AllowlistEntry[]): AllowlistEntry | undefined {
  return entries.find(({ name }) => isLoadProgram(name));
}

/** Returns a call of myrmex-load as a plan has it, with variables for the trial and the page. */
export function loadArgv(program: string, verb: LoadVerb): string[] {
  const names = verb === 'start' ? ['trial_id'] : ['trial_id', 'page'];
  return [program.replaceAll('${', () => '$${'), verb, ...names.map((name) => `\${${name}}`)];
}

function verbsOf({ read_back, clean_up }: Load): LoadVerb[] {
  const verbs: LoadVerb[] = ['start', 'warm-up', 'finish'];
  return verbs.concat(read_back ? ['read-back'] : [], clean_up ? ['clean-up'] : []);
}

/** Holds every call of a load against a host's allowlist. What the load itself does is judged by the program. */
export function fitLoadProgram(load: Load, entries: readonly AllowlistEntry[], allowlist: Allowlist): LoadFit {
  const program = findLoadEntry(entries)?.name;
  if (program === undefined) return { refusal: `its allowlist has no myrmex-load. ${ADVICE}` };
  const calls = [];
  for (const verb of verbsOf(load)) {
    const argv = loadArgv(program, verb);
    const decision = allowlist.decide(argv.map((text) => fill(text, SAMPLES)));
    if (!decision.allowed) return { refusal: `${decision.message}: ${decision.detail}. ${ADVICE}` };
    if (verb === 'start' && !decision.settings.undo)
      return { refusal: `its form for "start" has no undo, so nothing would end a load. ${ADVICE}` };
    calls.push({ argv, settings: decision.settings });
  }
  return { calls };
}

/** Returns what `start` is given. The host learns only those variables that the load uses. */
export function loadSpecOf(scenario: ServiceScenario, written: Load, variables: Variables): LoadSpec {
  const { host: _host, require: _require, ...load } = written;
  const { timeoutMs, warmUpMs, coolDownMs, lagMs } = hostedSettingsOf(written);
  const { timeline, hasFaults, withinMs, chooseMs } = settingsOf(scenario);
  const faultsMs = (timeline.waves[0]?.atMs ?? 0) + timeline.lengthMs;
  const plannedMs = warmUpMs + (hasFaults ? faultsMs + coolDownMs : durationMs(scenario.during?.for ?? '0s'));
  const landingMs = timeline.faults.reduce((sum, { landedWithinMs }) => sum + landedWithinMs, 0);
  const waitsMs = hasFaults ? lagMs + landingMs + withinMs + (timeline.waves.length - 1) * chooseMs : 0;
  const used = variablesOfLoad(load);
  return {
    version: 1,
    trial_id: variables.trial_id ?? '',
    load,
    variables: Object.fromEntries(Object.entries(variables).filter(([name]) => used.includes(name) && name !== 'seq')),
    has_faults: hasFaults,
    timeout_ms: timeoutMs,
    planned_ms: plannedMs,
    limit_ms: plannedMs + waitsMs + SPARE_MS,
  };
}
