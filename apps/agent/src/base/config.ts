import { resolve } from 'node:path';
import { Allowlist, checkAllowlist, publishPolicy } from '@myrmex/allowlist';
import { type PublicKey, parsePublicKey } from '@myrmex/audit';
import { sha256 } from '@myrmex/audit/node';
import {
  type ConfigFile,
  type KeyPath,
  readConfig,
  secretTargets,
  type VaultLookUp,
  vaultCredentialFiles,
} from '@myrmex/config';
import {
  AgentId,
  AllowedCommands,
  type AllowlistEntry,
  type CommandSettings,
  canonicalJson,
  gatewayUrlProblem,
  Hex32,
  LIMITS,
  messageOf,
  type Policy,
} from '@myrmex/protocol';
import * as z from 'zod';
import type { SlotLimits } from './slots.ts';

export interface CertificateTrust {
  /** SHA-256 of the public key (SPKI) of a certificate that is good whatever its names and dates say. */
  pin: string | undefined;
  /** Set for an address that a gateway has named. Any other certificate is then good for opening a channel. */
  isLearned?: boolean;
  /** Whether a certificate that an authority signed for the gateway's name is good. */
  trustCa: boolean;
  caPath?: string | undefined;
}

export interface WatchedProcess {
  name: string;
  pidFile: string;
}

const Path = z
  .string()
  .min(1)
  .refine((path) => !path.includes('\0'), { error: 'holds a NUL character, which no path can' });
const ListedPaths = z
  .array(
    Path.refine((path) => !path.includes('*'), { error: 'holds "*", but patterns are not expanded; list each path' }),
  )
  .max(256);
const WatchedProcesses = z
  .array(z.strictObject({ name: z.string().min(1).max(128), pid_file: Path }))
  .max(256)
  .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, {
    error: 'holds one name twice; give each process its own',
  });

const NO_FIRST_USE = 'a gateway is never trusted on first use; "myrmex-agent join" pins it in gateway_host_key';

export const AgentConfigFile = z.strictObject({
  version: z.literal(1).optional(),
  agent_id: AgentId,
  gateway_addr: z.string().optional(),
  gateway_addrs: z.array(z.string()).max(16).default([]),
  gateway_addr_first: z.boolean().default(false),
  gateway_host_key: z.string({
    error: ({ input }) => (input === undefined ? `is missing, and ${NO_FIRST_USE}` : undefined),
  }),
  gateway_cert_pin: Hex32.optional(),
  gateway_trust_ca: z.boolean().optional(),
  gateway_ca_path: Path.optional(),
  private_key_path: Path.default('host_key'),
  audit_log_path: Path.default('audit.log'),
  audit_rotate_bytes: z
    .int()
    .min(4096)
    .default(64 * 1024 * 1024),
  retention_days: z.int().min(0).max(36_500).default(400),
  max_concurrent_calls: z.int().min(1).max(256).default(16),
  max_queued_calls: z.int().min(0).max(4096).default(64),
  deadman_seconds: z.number().min(0.5).max(LIMITS.lease_seconds).default(30),
  allowed_commands: AllowedCommands.default([]),
  readable_paths: ListedPaths.default([]),
  log_files: ListedPaths.default([]),
  watched_processes: WatchedProcesses.default([]),
});
type File = ConfigFile<z.infer<typeof AgentConfigFile>>;

const UNSUPPORTED = { known_host_key_path: NO_FIRST_USE };

export interface HostPolicy {
  allowlist: Allowlist;
  published: Policy;
  hash: string;
}

/** What a running agent cannot change. */
export interface Identity {
  agentId: string;
  keyPath: string;
  logPath: string;
  rotateBytes: number;
  gatewayKey: PublicKey;
}

export interface AgentConfig {
  identity: Identity;
  path: string;
  folder: string;
  gatewayUrls: string[];
  /** Whether these come before the addresses that gateways have told of. */
  prefersOwnUrls: boolean;
  trust: CertificateTrust;
  slots: SlotLimits;
  deadmanMs: number;
  retentionDays: number;
  policy: HostPolicy;
  readablePaths: string[];
  logFiles: string[];
  /** The files that no caller may read, wherever they lie. */
  privateFiles: string[];
  /** These are never read out either. Their modes are not judged, since Vault's own programs set them. */
  vaultFiles: string[];
  watchedProcesses: WatchedProcess[];
  warnings: string[];
}

export function loadConfig(path: string, env: NodeJS.ProcessEnv, vault?: VaultLookUp): AgentConfig {
  const file = readConfig(path, AgentConfigFile, { unsupported: UNSUPPORTED, env, vault });
  const { value } = file;
  const problems = checkAllowlist(value.allowed_commands).map((problem) => ({
    ...problem,
    path: ['allowed_commands', ...problem.path],
  }));
  const errors = problems.filter(({ severity }) => severity === 'error');
  if (errors.length > 0) throw file.error(errors);

  return {
    identity: identityOf(file),
    path: resolve(path),
    folder: file.resolvePath('.'),
    gatewayUrls: gatewayUrls(file),
    prefersOwnUrls: value.gateway_addr_first,
    trust: {
      pin: value.gateway_cert_pin,
      trustCa: value.gateway_trust_ca ?? (value.gateway_cert_pin === undefined || value.gateway_ca_path !== undefined),
      caPath: value.gateway_ca_path && file.resolvePath(value.gateway_ca_path),
    },
    slots: { running: value.max_concurrent_calls, queued: value.max_queued_calls, waitMs: LIMITS.queue_seconds * 1000 },
    deadmanMs: value.deadman_seconds * 1000,
    retentionDays: value.retention_days,
    policy: hostPolicy(file),
    readablePaths: value.readable_paths.map(file.resolvePath),
    logFiles: value.log_files.map(file.resolvePath),
    privateFiles: [resolve(path), ...[value.private_key_path, ...secretFiles(file)].map(file.resolvePath)],
    vaultFiles: vaultCredentialFiles(env),
    watchedProcesses: value.watched_processes.map(({ name, pid_file }) => ({
      name,
      pidFile: file.resolvePath(pid_file),
    })),
    warnings: problems.map((problem) => file.describe(problem.path, problem.message)),
  };
}

/** This needs none of the secrets that the config refers to. */
export function loadIdentity(path: string): Identity {
  return identityOf(readConfig(path, AgentConfigFile, { unsupported: UNSUPPORTED }));
}

function identityOf(file: File): Identity {
  const { value } = file;
  return {
    agentId: value.agent_id,
    keyPath: file.resolvePath(value.private_key_path),
    logPath: file.resolvePath(value.audit_log_path),
    rotateBytes: value.audit_rotate_bytes,
    gatewayKey: gatewayKey(file),
  };
}

function gatewayKey(file: File): PublicKey {
  try {
    return parsePublicKey(file.value.gateway_host_key);
  } catch (error) {
    throw file.error([{ path: ['gateway_host_key'], message: messageOf(error) }]);
  }
}

function gatewayUrls(file: File): string[] {
  const toUrl = (address: string, path: KeyPath): string => {
    const url = address.includes('://') ? address : `https://${address}`;
    const message = gatewayUrlProblem(url);
    if (message) throw file.error([{ path, message }]);
    return url.replace(/\/+$/, '');
  };
  const { gateway_addr: first, gateway_addrs: others } = file.value;
  const urls = others.map((address, index) => toUrl(address, ['gateway_addrs', index]));
  if (first !== undefined) urls.unshift(toUrl(first, ['gateway_addr']));
  if (urls.length === 0) throw file.error([{ path: [], message: 'set gateway_addr or gateway_addrs' }]);
  return [...new Set(urls)];
}

function secretFiles({ value }: File): string[] {
  const texts = value.allowed_commands
    .flatMap((entry) => [entry, ...(entry.forms ?? [])])
    .flatMap(({ env = {} }) => Object.values(env));
  return [...new Set(secretTargets(texts, 'file'))];
}

function hostPolicy(file: File): HostPolicy {
  const withSecrets = <T extends CommandSettings>(settings: T, at: KeyPath): T => {
    if (!settings.env) return settings;
    const env = Object.entries(settings.env).map(([name, text]) => {
      const path = [...at, 'env', name];
      // Node.js would refuse it at each call, in a message that quotes the value to the caller.
      if (text.includes('\0'))
        throw file.error([{ path, message: 'holds a NUL character, which no program can receive' }]);
      return [name, file.resolveSecret(text, path)];
    });
    return { ...settings, env: Object.fromEntries(env) };
  };
  const entries = file.value.allowed_commands.map(
    (entry, index): AllowlistEntry => ({
      ...withSecrets(entry, ['allowed_commands', index]),
      forms: entry.forms?.map((form, at) => withSecrets(form, ['allowed_commands', index, 'forms', at])),
    }),
  );
  const published = publishPolicy(file.value.allowed_commands);
  return { allowlist: new Allowlist(entries), published, hash: sha256(canonicalJson(published)) };
}
