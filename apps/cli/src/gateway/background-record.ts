import { existsSync, readFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { tryParseJson, VERSION } from '@myrmex/protocol';
import { readBootId, readProcessStat, replaceFile } from '@myrmex/protocol/node';
import * as z from 'zod';
import { tryFile } from '../base/cli-error.ts';
import type { Environment } from '../base/command.ts';

/** What a background gateway leaves for later commands to find. It is written anew at each start. */
const BackgroundRecord = z.object({
  version: z.literal(1),
  release: z.string(),
  pid: z.int().min(1),
  birth: z.string(),
  url: z.url(),
  /** The admin's. */
  token: z.string(),
  /** An operator's, from the gateway's config, so that the admin can be the second person for what an assistant asks. */
  assistant_token: z.string(),
});
export type BackgroundRecord = z.infer<typeof BackgroundRecord>;

export function backgroundFolder({ allVariables: { XDG_STATE_HOME = '' }, home }: Environment): string {
  return join(isAbsolute(XDG_STATE_HOME) ? XDG_STATE_HOME : join(home(), '.local/state'), 'myrmex/local');
}

export function recordPath(environment: Environment): string {
  return join(backgroundFolder(environment), 'running.json');
}

/** Gives the record only while the process that wrote it lives. */
export function findBackground(environment: Environment): BackgroundRecord | undefined {
  const path = recordPath(environment);
  if (!existsSync(path)) return undefined;
  const record = BackgroundRecord.safeParse(tryParseJson(tryFile(`read ${path}`, () => readFileSync(path, 'utf8'))));
  return record.success && isRunning(record.data) ? record.data : undefined;
}

export function announceBackground(
  environment: Environment,
  login: Pick<BackgroundRecord, 'url' | 'token' | 'assistant_token'>,
): void {
  const record = { version: 1, release: VERSION, pid: process.pid, birth: birthOf(process.pid), ...login };
  const path = recordPath(environment);
  tryFile(`write ${path}`, () => replaceFile(path, JSON.stringify(record), 0o600));
}

/** After an upgrade, its daemons are of the old release, and the programs that they start are of the new one. */
export function outdatedNote({ release }: BackgroundRecord): string | undefined {
  if (release === VERSION) return undefined;
  const advice = 'Restart it with "myrmex local stop" and "myrmex local start".';
  return `the local gateway was started by Myrmex ${release}, and this is ${VERSION}. ${advice}`;
}

export function isRunning({ pid, birth }: BackgroundRecord): boolean {
  return birthOf(pid) === birth;
}

/** A process id is used again, but never with the same boot and time of start. */
function birthOf(pid: number): string | undefined {
  try {
    const { zombie, startTicks } = readProcessStat(pid);
    return zombie ? undefined : `${readBootId()}/${startTicks}`;
  } catch {
    return undefined;
  }
}
