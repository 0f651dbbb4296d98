import type { Stats } from 'node:fs';
import { access, constants, readFile, realpath, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf } from '@myrmex/protocol';
import type { AgentConfig } from '../base/config.ts';
import { commandsAccount, passwdFieldsOf } from '../command/accounts.ts';
import { theLauncher } from '../command/launcher.ts';
import { placesOf } from '../command/resolve-command.ts';

/** Whom a command runs as. The agent may be another user, so it cannot find out what they may do by trying. */
export interface Account {
  name: string;
  uid: number;
  groups: readonly number[];
  /** They are unknown outside the running agent, since its unit may give any. */
  capabilities: bigint | undefined;
}

const CAPABILITIES = { dac_override: 1n, dac_read_search: 2n, kill: 5n, net_admin: 12n };
const BITS = { read: 4, execute: 1 };

export function holds({ uid, capabilities }: Account, name: keyof typeof CAPABILITIES): boolean {
  return capabilities === undefined ? uid === 0 : ((capabilities >> CAPABILITIES[name]) & 1n) === 1n;
}

/** Reads the capabilities from the text of /proc/PID/status. */
function capabilitiesIn(status: string): bigint | undefined {
  const effective = /^CapEff:\s+([0-9a-f]+)$/m.exec(status)?.[1];
  return effective === undefined ? undefined : BigInt(`0x${effective}`);
}

/** `user` is a name or a number. A command run as it has no other groups, and no capabilities unless root's. */
async function findAccount(user: string): Promise<Account | undefined> {
  const [name, , uid, gid] = passwdFieldsOf(user, await textOf('/', 'etc/passwd'));
  if (!name) return undefined;
  return { name, uid: Number(uid), groups: [Number(gid)], capabilities: uid === '0' ? undefined : 0n };
}

/** Judges by modes, and not by access control lists. `unseen`: the agent cannot look where the account can. */
export async function reach(
  account: Account,
  path: string,
  use: keyof typeof BITS,
): Promise<'yes' | 'denied' | 'missing' | 'unseen'> {
  try {
    const real = await realpath(path).catch(() => path);
    for (const folder of new Set([...foldersAbove(path), ...foldersAbove(real)])) {
      if (!permits(account, await stat(folder), 'execute')) return 'denied';
    }
    const stats = await stat(real);
    if (!stats.isFile()) return 'missing';
    return permits(account, stats, use) ? 'yes' : 'denied';
  } catch (error) {
    return codeOf(error) === 'EACCES' ? 'unseen' : 'missing';
  }
}

function foldersAbove(path: string): string[] {
  const folder = dirname(path);
  return folder === path ? [] : [...foldersAbove(folder), folder];
}

function permits(account: Account, stats: Stats, use: keyof typeof BITS): boolean {
  const runsProgram = use === 'execute' && !stats.isDirectory();
  if (holds(account, 'dac_override')) return !runsProgram || (stats.mode & 0o111) !== 0;
  if (holds(account, 'dac_read_search') && !runsProgram) return true;
  const shift = stats.uid === account.uid ? 6 : account.groups.includes(stats.gid) ? 3 : 0;
  return ((stats.mode >> shift) & BITS[use]) !== 0;
}

/** Looks where a call would, but off the main thread, so that a hung mount holds up no undo. */
export async function hasProgram(name: string, folder: string, account: Account): Promise<boolean> {
  for (const path of placesOf(name, folder)) {
    const reached = await reach(account, path, 'execute');
    if (reached === 'unseen') return true;
    if (reached === 'missing') continue;
    // For our own account the kernel can be asked, and it knows of mounts and access control lists too.
    const isOwn = account.uid === process.getuid?.();
    if (isOwn ? await canAccess(path, constants.X_OK) : reached === 'yes') return true;
  }
  return false;
}

export function canAccess(path: string, mode = constants.F_OK): Promise<boolean> {
  return access(path, mode).then(
    () => true,
    () => false,
  );
}

/** A file that cannot be read gives empty text. */
export function textOf(folder: string, path: string): Promise<string> {
  return readFile(join(folder, path), 'utf8').catch(() => '');
}

/** The two accounts that install-agent.sh makes. */
export const INSTALLED = { commands: 'myrmex-agent', agent: 'myrmex-keeper' };

/** The account of commands whose entry names no user, and the id of the one that has the host's key. */
export interface AgentAccounts {
  account: Account;
  agentUid: number;
}

/** Commands inherit from the launcher, and not from the agent. */
export function launcherStatus(): Promise<string> {
  return textOf('/proc', `${theLauncher().pid}/status`);
}

export function accountsOfRunningAgent(status: string): AgentAccounts {
  const { uid, gid, groups, env } = commandsAccount();
  const account = {
    name: env.USER ?? `uid ${uid}`,
    uid,
    groups: [gid, ...groups],
    capabilities: capabilitiesIn(status),
  };
  return { account, agentUid: process.getuid?.() ?? uid };
}

/** Outside the agent, only the owner of its key tells how it is run. */
export async function accountsOfConfig({ identity }: AgentConfig): Promise<AgentAccounts> {
  const owner = (await stat(identity.keyPath).catch(() => undefined))?.uid;
  const keeper = await findAccount(INSTALLED.agent);
  const installed = keeper && keeper.uid === owner && (await findAccount(INSTALLED.commands));
  if (!installed) return accountsOfRunningAgent('');
  const others = (await textOf('/', 'etc/group'))
    .split('\n')
    .map((line) => line.split(':'))
    .flatMap(([, , gid, members = '']) => (members.split(',').includes(installed.name) ? Number(gid) : []));
  return {
    account: { ...installed, groups: [...installed.groups, ...others], capabilities: undefined },
    agentUid: keeper.uid,
  };
}

/** The account under which an entry with this `user` runs. */
export async function accountFor({ account }: AgentAccounts, user: string | undefined): Promise<Account> {
  const named = user === undefined ? undefined : await findAccount(user);
  return named && named.uid !== account.uid ? named : account;
}
