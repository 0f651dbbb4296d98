import { hostname } from 'node:os';
import type { Role, Scope, Tier } from '@myrmex/protocol';

export interface Address {
  host: string;
  port: number;
}

/** What a running gateway cannot change. */
export interface Setup {
  id: string;
  folder: string;
  address: Address;
  publicUrl: string | undefined;
  tls: 'off' | 'self-made' | { certPath: string; keyPath: string };
  /** The authorities whose client certificates count. */
  clientCaPath: string | undefined;
  hostKeyPath: string;
  tokenKeyPath: string;
  databasePath: string;
  /** Set where the state lies in PostgreSQL. It may hold a password. */
  databaseUrl: string | undefined;
  /** The `vault:` reference that it came from, if any. A gateway that joins is given this in its place. */
  databaseUrlInVault?: string | undefined;
  /** Where the other gateways reach this one, if not at its own address. */
  peerUrl: string | undefined;
  /** How long this gateway may be silent before the others give it up. */
  gatewayTimeoutMs: number;
  /** How long a drain may take, before what is left is interrupted. */
  drainMs: number;
  logPath: string;
  rotateBytes: number;
  startsOrchestrator: boolean;
}

/** The address that clients and agents are told. */
export function urlOf({ publicUrl, address: { host }, tls }: Setup, port: number): string {
  const name = host === '0.0.0.0' || host === '::' ? hostname() : host;
  return publicUrl ?? `${tls === 'off' ? 'http' : 'https'}://${name.includes(':') ? `[${name}]` : name}:${port}`;
}

/** That address as an OAuth client spells it when it asks for a token. A request's Host has no say in it. */
export function resourceOf(setup: Setup): string {
  return new URL(urlOf(setup, setup.address.port)).href.replace(/\/$/, '');
}

export interface StaticToken extends Scope {
  secret: string;
  name?: string | undefined;
  role: Role;
}

/** The settings that SIGHUP reloads. Each feature adds a section of its own. */
export interface GatewayPolicy {
  staticTokens: StaticToken[];
  /** Each is the names of one person, in lower case. */
  samePeople: readonly (readonly string[])[];
  agentTags: ReadonlyMap<string, readonly string[]>;
  riskTiers: Partial<Record<string, Tier>>;
  approvalTiers: readonly Tier[];
  approvalTtlMs: number;
  ratePerMinute: number;
  allowedOrigins: readonly string[];
  allowedHosts: readonly string[];
  heartbeatMs: number;
  enrollmentTtlMs: number;
  /** With this and the database, a new gateway can invite itself. */
  joinSecret: string | undefined;
  retentionDays: number;
}
