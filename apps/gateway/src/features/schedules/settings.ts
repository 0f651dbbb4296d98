import { sha256 } from '@myrmex/audit/node';
import type { ConfigFile } from '@myrmex/config';
import { readYamlOrJsonText } from '@myrmex/config/yaml';
import { scriptProblems } from '@myrmex/evidence';
import { huntProblems } from '@myrmex/hunt';
import {
  AgentId,
  AlertContext,
  AskText,
  Binding,
  Checks,
  Command,
  canonicalJson,
  duration,
  durationMs,
  Hex32,
  HostRole,
  HuntOptions,
  HuntRequest,
  Id,
  LIMITS,
  messageOf,
  RegressionRequest,
  RuntimeName,
  Scenario,
  ScheduleSeconds,
  Scope,
  TASK_CALLER_PREFIX,
  TaskName,
  WrittenRequest,
} from '@myrmex/protocol';
import { bindHosts, rolesOf, validateScenario } from '@myrmex/scenario';
import * as z from 'zod';
import { AmbiguousCronError } from './cron-line.ts';
import { type ConfigTask, namedHosts, TASK_ID_PREFIX, type Work } from './task.ts';
import { nextAfter, type Timing, timeZoneProblem } from './timing.ts';

const Path = z.string().min(1);

export const TaskKeys = z.strictObject({
  name: TaskName,
  interval_seconds: ScheduleSeconds.optional(),
  cron: z.string().max(200).optional(),
  timezone: z.string().max(100).optional(),
  for: duration('0s', '24h').optional(),
  ...AlertContext.shape,
  argv: Command.shape.argv.optional(),
  expect: Checks.optional(),
  scenario: z.union([Path, z.array(Path).min(1).max(LIMITS.scenarios_per_run)]).optional(),
  benchmark: Hex32.optional(),
  baseline_run_id: Id.optional(),
  hunt: Path.optional(),
  budget: HuntOptions.shape.budget.unwrap().optional(),
  max_faults: HuntOptions.shape.max_faults.unwrap().optional(),
  ...HuntOptions.pick({ seed: true, faults: true, max_trials: true }).shape,
  prompt: AskText.optional(),
  grantable: z.array(Command.shape.argv).min(1).max(LIMITS.steps_per_stage).optional(),
  agent_id: AgentId.optional(),
  hosts: z.record(HostRole, Binding).optional(),
  runtime: RuntimeName.optional(),
  trials: z.int().min(1).max(LIMITS.trials_per_scenario).optional(),
  role: z.enum(['read-only', 'operator']).optional(),
  ...Scope.shape,
});
type TaskKeys = z.infer<typeof TaskKeys>;

/** The keys of the gateway's config that concern schedules. */
export const ScheduleKeys = z.strictObject({
  scheduled_tasks: z.array(TaskKeys).max(LIMITS.scheduled_tasks).default([]),
  schedule_history_runs: z.int().min(1).max(100_000).default(1000),
  schedule_history_days: z.int().min(1).max(3650).default(30),
});

export interface ScheduleSettings {
  /** The tasks of the config, by id. */
  tasks: ReadonlyMap<string, ConfigTask>;
  historyRuns: number;
  historyMs: number;
}

export interface ScenarioFiles {
  /** `path` is as the config has it. */
  readText(path: string): string;
}

type File = ConfigFile<z.infer<typeof ScheduleKeys>> & ScenarioFiles;
type Refuse = (key: keyof TaskKeys, message: string) => never;

/** Each thing to do, with the keys that go with it. */
const KINDS = {
  argv: ['expect'],
  scenario: ['hosts', 'runtime', 'trials'],
  benchmark: ['baseline_run_id', 'hosts', 'trials'],
  hunt: ['hosts', 'runtime', 'budget', 'seed', 'max_faults', 'faults', 'max_trials'],
  prompt: ['grantable'],
} as const satisfies Record<Work['kind'], readonly (keyof TaskKeys)[]>;
const KIND_NAMES = z.enum(['argv', 'scenario', 'benchmark', 'hunt', 'prompt']).options;

export function scheduleSettingsOf(file: File): ScheduleSettings {
  const { scheduled_tasks: all, schedule_history_runs, schedule_history_days } = file.value;
  const tasks = all.map((keys, index) => {
    const refuse: Refuse = (key, message) => {
      throw file.error([{ path: ['scheduled_tasks', index, key], message }]);
    };
    if (all.findIndex(({ name }) => name === keys.name) < index) refuse('name', 'an earlier task has this name');
    return taskOf(file, keys, refuse);
  });
  return {
    tasks: new Map(tasks.map((task) => [task.id, task])),
    historyRuns: schedule_history_runs,
    historyMs: schedule_history_days * 86_400_000,
  };
}

function taskOf(file: File, keys: TaskKeys, refuse: Refuse): ConfigTask {
  const { name, agents, tags, tools, max_tier, labels, runbook, link } = keys;
  const work = workOf(file, keys, refuse);
  // A model that nobody watches only reads, unless the config says otherwise.
  const role = keys.role ?? (work.kind === 'prompt' && !work.grantable ? 'read-only' : 'operator');
  // On other hosts it is another task, or its history would show one host's output to those who may see another's.
  const digest = sha256(canonicalJson([name, namedHosts(work), keys.baseline_run_id ?? null]));
  const id = `${TASK_ID_PREFIX}_${digest.slice(0, 20)}`;
  return {
    ...{ id, name, work },
    source: 'config',
    timing: timingOf(keys, refuse),
    forMs: durationMs(keys.for ?? '0s'),
    alertContext: { labels, runbook, link },
    runsAs: { name: TASK_CALLER_PREFIX + name, tokenId: id },
    rights: { role, agents, tags, tools, max_tier },
  };
}

function timingOf({ interval_seconds, cron, timezone }: TaskKeys, refuse: Refuse): Timing {
  if (cron === undefined) {
    if (interval_seconds === undefined) return refuse('name', 'say when it runs, with interval_seconds or cron');
    return timezone === undefined ? { everyMs: interval_seconds * 1000 } : refuse('timezone', 'it goes only with cron');
  }
  if (interval_seconds !== undefined) refuse('cron', 'set interval_seconds or cron, and not both');
  const timing = { cron, timezone: timezone ?? 'UTC' };
  const zoneProblem = timeZoneProblem(timing.timezone);
  if (zoneProblem) refuse('timezone', zoneProblem);
  try {
    // The library would take a date for a pattern that comes once.
    if (cron.includes(':')) throw new RangeError('this is a date');
    nextAfter(timing, Date.now());
  } catch (error) {
    if (error instanceof AmbiguousCronError) refuse('cron', error.message);
    refuse('cron', `expected five fields, such as "30 2 * * 1-5" (${messageOf(error)})`);
  }
  return timing;
}

function workOf(file: File, keys: TaskKeys, refuse: Refuse): Work {
  const kind = kindOf(keys, refuse);
  const { name, argv, expect, agent_id: agent, hosts, trials, runtime, benchmark, baseline_run_id, prompt } = keys;
  if (kind === 'scenario') {
    const scenarios = readScenarios(file, keys, kind, refuse);
    return { kind, request: WrittenRequest.parse({ scenarios, agent, hosts, trials, target: runtime && { runtime } }) };
  }
  if (kind === 'hunt') {
    const [scenario] = readScenarios(file, keys, kind, refuse);
    const { budget, seed, max_faults, faults, max_trials } = keys;
    const request = { mode: kind, scenario, agent, hosts, target: runtime && { runtime } };
    return { kind, request: HuntRequest.parse({ ...request, budget, seed, max_faults, faults, max_trials }) };
  }
  if (kind === 'benchmark') {
    if (!baseline_run_id) refuse('benchmark', 'name the run to compare with, in baseline_run_id');
    const request = { mode: 'regression', execute: true, benchmark_id: benchmark, baseline_run_id };
    return { kind, request: RegressionRequest.parse({ ...request, agent, hosts, trials }) };
  }
  if (!agent) return refuse(kind, 'name its host, in agent_id');
  const probeOf = (steady: object[], key: keyof TaskKeys): WrittenRequest => {
    const probe = Scenario.parse({ version: 1, kind: 'service', id: name, steady });
    for (const { path, message } of validateScenario(probe)) refuse(path.includes('expect') ? 'expect' : key, message);
    return WrittenRequest.parse({ scenarios: [probe], agent });
  };
  if (kind === 'argv') return { kind, request: probeOf([{ argv, ...(expect && { expect }) }], 'argv') };
  const steps = keys.grantable?.map((each) => ({ argv: each }));
  return { kind, prompt: prompt ?? '', agents: [agent], grantable: steps && probeOf(steps, 'grantable') };
}

function kindOf(keys: TaskKeys, refuse: Refuse): Work['kind'] {
  const [kind, second] = KIND_NAMES.filter((name) => keys[name] !== undefined);
  if (!kind) return refuse('name', 'say what it does, with argv, scenario, benchmark, hunt or prompt');
  if (second) refuse(second, `a task does one thing, and this one has ${kind} too`);
  const own: readonly string[] = KINDS[kind];
  for (const key of Object.values(KINDS).flat())
    if (keys[key] !== undefined && !own.includes(key)) refuse(key, `it does not go with ${kind}`);
  return kind;
}

function readScenarios(file: File, keys: TaskKeys, key: 'scenario' | 'hunt', refuse: Refuse): Scenario[] {
  const { agent_id: agent, hosts = {}, runtime } = keys;
  const problemsOf = key === 'hunt' ? huntProblems : validateScenario;
  const scenarios = [keys[key] ?? []].flat().map((path) => {
    const read = readYamlOrJsonText(file.readText(path), file.resolvePath(path), Scenario);
    const problems = [...problemsOf(read.value), ...scriptProblems(read.value)];
    if (problems.length > 0) throw read.error(problems);
    if (bindHosts(read.value, { agent, hosts }).problems.length > 0)
      refuse(key, `say where ${path} runs: in agent_id if it has one host, and in hosts if it has several roles`);
    return read.value;
  });
  if (new Set(scenarios.map(({ id }) => id)).size < scenarios.length) refuse('scenario', 'two of these have one id');
  const stranger = Object.keys(hosts).find((role) => !scenarios.flatMap(rolesOf).includes(role));
  if (stranger) refuse('hosts', `no scenario of this task has the role "${stranger}"`);
  const hasAi = scenarios.some(({ kind }) => kind === 'ai');
  if (hasAi && !runtime) refuse(key, 'an ai scenario needs a target; name it in runtime');
  if (runtime && !hasAi) refuse('runtime', 'it is for ai scenarios, and this task has none');
  return scenarios;
}
