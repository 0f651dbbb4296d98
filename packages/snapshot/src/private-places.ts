import { existsSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { LIMITS } from '@myrmex/protocol';
import { parse } from 'jsonc-parser';
import * as z from 'zod';
import { isWithin, lineage, realPlace } from './paths.ts';
import { SnapshotError } from './snapshot-error.ts';

export interface PrivatePlaces {
  /** The user's home folder. */
  home: string;
  /** The user's environment. With it, their global git excludes count. A commit is packed alike for everyone. */
  userVariables?: NodeJS.ProcessEnv;
  /** Files and folders of Myrmex's own that cannot be told by their looks, such as the saved login. */
  refuse: readonly string[];
  /** Configs of myrmex-trial under another name than trial_config.json, or away from the source. */
  trialConfigs?: readonly string[];
}

const USUAL_HOMES = /^\/(root|var\/root|(home|Users|var\/home)(\/[^/]+)?)$/;
const DAEMON_FILES = ['gateway_config.json', 'agent_config.json', 'gateway.db', 'audit.log'];

const Keyed = z.object({ api_key: z.string() }).catch({ api_key: '' });
const Reached = z
  .object({ bearer_token: z.string().catch(''), headers: z.record(z.string(), z.string().catch('')).catch({}) })
  .catch({ bearer_token: '', headers: {} });
const Runtime = z.object({ reach: z.record(z.string(), Reached) }).catch({ reach: {} });
const TrialConfig = z.object({
  state_dir: z.string().catch('trials'),
  model: Keyed,
  models: z.record(z.string(), Keyed).catch({}),
  runtimes: z.record(z.string(), Runtime).catch({}),
});

/** Whether the folder is anyone's home, or holds one. Both paths have their links resolved. */
export function holdsHome(folder: string, home: string): boolean {
  return isWithin(home, folder) || USUAL_HOMES.test(folder);
}

/** Knows what must never be shipped. Every path that it is asked about has its links resolved. */
export class PrivateData {
  readonly #home: string;
  readonly #known: Set<string>;

  constructor({ home, refuse, trialConfigs = [] }: PrivatePlaces) {
    this.#home = realPlace(home);
    this.#known = new Set([...refuse, ...trialConfigs.flatMap(placesOfTrials)].map(realPlace));
  }

  /** `given` is the root as the user wrote it. */
  refuseRoot(root: string, given: string): void {
    const name = resolve(given) === root ? root : `${given}, which is ${root},`;
    const advice = "name the folder with the target's own code";
    if (holdsHome(root, this.#home)) {
      throw new SnapshotError('REFUSED', `${name} is a home folder or holds one; ${advice}`);
    }
    for (const folder of lineage(root)) this.enter(folder);
    // A daemon that was set up in the home folder does not make every project there its data.
    const owner = lineage(root).find((folder) => !isWithin(this.#home, folder) && this.hasFolder(folder));
    if (owner) throw new SnapshotError('REFUSED', `${name} is Myrmex's own data (${owner}); ${advice}`);
  }

  /** Learns what a folder's own files point to. Call it before asking about anything in the folder. */
  enter(folder: string): void {
    for (const path of [join(folder, 'trial_config.json'), join(folder, '.myrmex', 'trial_config.json')]) {
      for (const place of placesOfTrials(path)) this.#known.add(realPlace(place));
    }
    if (existsSync(join(folder, '.myrmex'))) this.#known.add(realPlace(join(folder, '.myrmex')));
  }

  hasFile(path: string): boolean {
    return this.#known.has(path);
  }

  hasFolder(path: string): boolean {
    const has = (name: string): boolean => existsSync(join(path, name));
    const isDaemons = (has('host_key') || has('host_key.pub')) && DAEMON_FILES.some(has);
    // An exported baseline holds every check, with what passed it.
    const isBenchmark = has('benchmark.json') && has('baseline.bundle');
    return this.#known.has(path) || basename(path) === '.myrmex' || isDaemons || isBenchmark;
  }
}

/** A trial's config may be kept with the code, but its state and the keys of its models and real services are not code. */
function placesOfTrials(configPath: string): string[] {
  let text: string;
  try {
    const found = statSync(configPath);
    if (!found.isFile() || found.size > LIMITS.config_bytes) return [];
    text = readFileSync(configPath, 'utf8');
  } catch {
    return [];
  }
  const config = TrialConfig.safeParse(parse(text)).data;
  if (!config) return [];
  const services = Object.values(config.runtimes).flatMap(({ reach }) => Object.values(reach));
  const keys = [
    ...[config.model, ...Object.values(config.models)].map(({ api_key }) => api_key),
    ...services.flatMap(({ bearer_token, headers }) => [bearer_token, ...Object.values(headers)]),
  ].map((key) => key.trim());
  const keyFiles = keys.flatMap((key) => /^file:\s*(.+)/.exec(key)?.[1] ?? []);
  const places = [config.state_dir, ...keyFiles].map((path) => resolve(dirname(configPath), path));
  const holdsKey = keys.some((key) => key !== '' && !/^((file|env|vault|agenix):|\$\{)/.test(key));
  return holdsKey ? [...places, configPath] : places;
}
