import * as z from 'zod';
import { Timestamp } from '../values/names.ts';

/** A daemon's file that is missing, or that others than its owner have rights to. */
export const SuspectFile = z.object({
  path: z.string(),
  kind: z.enum(['secret', 'config', 'log', 'folder']),
  /** The mode is null if the file is missing, or out of this user's reach. */
  mode: z.int().nullable(),
});
export type SuspectFile = z.infer<typeof SuspectFile>;

export const Facility = z.enum(['systemd', 'net_admin', 'netem', 'sandbox', 'images']);
export type Facility = z.infer<typeof Facility>;

/** What a host's commands may do to its services. Within the lists, `user` is the one that an entry names. */
export const HostRights = z.object({
  /** Whom commands run as, where their entry names nobody. */
  user: z.string(),
  is_root: z.boolean(),
  /** Whether any command runs as root, or as the user who has the host's key. */
  shares_account: z.boolean(),
  has_polkit: z.boolean(),
  /** The units that install-agent.sh gave that user, and their aliases. Null where it keeps no list for them. */
  named_units: z.array(z.string()).nullable(),
  needed_units: z.array(z.object({ unit: z.string(), user: z.string().nullable() })),
  /** The allowlist's pid files that faults cannot use, each with the unit of its process. */
  closed_pid_files: z.array(
    z.object({ path: z.string(), user: z.string().nullable(), reason: z.string(), unit: z.string().nullable() }),
  ),
});
export type HostRights = z.infer<typeof HostRights>;

/** What a host says of itself, for `myrmex doctor` to judge. It may hold any text. */
export const HostCheckup = z.object({
  time: Timestamp,
  files: z.array(SuspectFile),
  missing_programs: z.array(z.string()),
  /** What the host is known to lack, and whether its allowlist has a use for that. */
  lacks: z.array(z.object({ facility: Facility, reason: z.string(), needed: z.boolean() })),
  /** An agent of 0.1.0 does not tell them. */
  rights: HostRights.optional(),
});
export type HostCheckup = z.infer<typeof HostCheckup>;

export const GatewayCheckup = z.object({
  files: z.array(SuspectFile),
  /** The gateway's certificate in PEM. Null where it serves plain HTTP, or has yet to make its own. */
  certificate: z.string().nullable(),
  public_url: z.string().nullable(),
  /** Only with `database_url`. `problem` says why the gateway could not start on it. */
  postgres: z.object({ problem: z.string().optional(), in_clear: z.boolean() }).optional(),
  /** The context sizes of the models that Ollama serves. */
  contexts: z.array(z.object({ model: z.string(), tokens: z.int() })),
});
export type GatewayCheckup = z.infer<typeof GatewayCheckup>;
