import { validateHeaderName, validateHeaderValue } from 'node:http';
import { unescape as percentDecoded } from 'node:querystring';
import type { ConfigFile, KeyPath } from '@myrmex/config';
import { isLoopback, splitToolName, type Tier, UpstreamName, UpstreamTransport } from '@myrmex/protocol';
import { isSecretName } from '@myrmex/secrets';
import * as z from 'zod';

const Text = z.string().regex(/^[^\0]*$/, { error: 'holds a NUL character, which no program can receive' });
const VariableName = z.string().regex(/^[A-Za-z_]\w*$/, { error: 'expected the name of an environment variable' });

const Server = z.strictObject({
  name: UpstreamName,
  transport: UpstreamTransport.optional(),
  command: Text.default(''),
  args: z.array(Text).default([]),
  env: z.record(VariableName, Text).default({}),
  cwd: Text.default(''),
  url: z.string().default(''),
  auth_token: z.string().default(''),
  headers: z.record(z.string(), z.string()).default({}),
  timeout_seconds: z.number().min(1).max(60).default(30),
});
type Server = z.infer<typeof Server>;

export const UpstreamKeys = z.strictObject({
  external_mcp_servers: z.array(Server).max(32).default([]),
  upstream_servers: z
    .array(Server.pick({ name: true, url: true }))
    .max(32)
    .default([]),
});
type File = ConfigFile<z.infer<typeof UpstreamKeys> & { risk_tiers: Partial<Record<string, Tier>> }>;

export interface Program {
  transport: 'stdio';
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd: string | undefined;
}

export interface Endpoint {
  transport: 'http' | 'sse';
  /** Its user and password have gone into `headers`. */
  url: string;
  headers: Record<string, string>;
}

export type UpstreamSettings = (Program | Endpoint) & {
  name: string;
  timeoutMs: number;
  /** What the server was entrusted with, and must not hand on to callers. */
  secrets: string[];
};

export interface UpstreamPolicy {
  upstreams: ReadonlyMap<string, UpstreamSettings>;
}

export function upstreamSettingsOf(file: File, warnings: string[]): UpstreamPolicy['upstreams'] {
  const servers = new Map<string, UpstreamSettings>();
  for (const key of ['external_mcp_servers', 'upstream_servers'] as const) {
    for (const [index, written] of file.value[key].entries()) {
      const [server, at] = [Server.parse(written), [key, index]];
      if (servers.has(server.name)) throw refusal(file, [...at, 'name'], 'another server has this name');
      const isProgram = server.transport === 'stdio' || (!server.transport && server.command !== '');
      requireOnly(file, at, server, isProgram);
      const way = isProgram ? programOf(file, at, server) : endpointOf(file, at, server, warnings);
      servers.set(server.name, { ...way, name: server.name, timeoutMs: Math.round(server.timeout_seconds * 1000) });
    }
  }
  // Someone who writes web-1__run_command there believes that it holds.
  for (const tool of Object.keys(file.value.risk_tiers)) {
    const server = splitToolName(tool)?.agentId;
    if (server !== undefined && !servers.has(server))
      throw refusal(
        file,
        ['risk_tiers', tool],
        `no upstream server is named "${server}"; a host's tool takes no prefix`,
      );
  }
  return servers;
}

function refusal(file: File, path: KeyPath, message: string): Error {
  return file.error([{ path, message }]);
}

function requireOnly(file: File, at: KeyPath, server: Server, isProgram: boolean): void {
  if (!(isProgram ? server.command : server.url))
    throw refusal(file, at, 'a server needs a command, for the transport stdio, or else a url');
  const others = isProgram ? (['url', 'auth_token', 'headers'] as const) : (['command', 'args', 'env', 'cwd'] as const);
  const stray = others.find((key) => Object.keys(server[key]).length > 0);
  if (stray) throw refusal(file, [...at, stray], `this is not for a server with a ${isProgram ? 'command' : 'url'}`);
}

function programOf(file: File, at: KeyPath, { command, args, env, cwd }: Server): Program & { secrets: string[] } {
  const variables = Object.entries(env).map(([name, written]) => {
    const value = file.resolveSecret(written, [...at, 'env', name]);
    return { name, value, isSecret: value !== written || isSecretName(name) };
  });
  return {
    transport: 'stdio',
    command: command.includes('/') ? file.resolvePath(command) : command,
    args,
    env: Object.fromEntries(variables.map(({ name, value }) => [name, value])),
    cwd: cwd ? file.resolvePath(cwd) : undefined,
    secrets: variables.filter(({ isSecret }) => isSecret).map(({ value }) => value),
  };
}

function endpointOf(file: File, at: KeyPath, server: Server, warnings: string[]): Endpoint & { secrets: string[] } {
  const text = file.resolveSecret(server.url, [...at, 'url']);
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:')
    throw refusal(file, [...at, 'url'], 'expected a URL that starts with https:// or http://');
  const headers: Record<string, string> = {};
  const secrets = [...url.searchParams].filter(([name]) => isSecretName(name)).map(([, value]) => value);
  const add = (name: string, value: string, path: KeyPath): void => {
    if (!isHeader(name, value))
      throw refusal(file, path, "a header's name has no spaces or colon, and its value is one line of Latin-1");
    if (Object.hasOwn(headers, name)) throw refusal(file, path, `this sets the header ${name} a second time`);
    headers[name] = value;
    // A server may repeat a credential without its scheme, such as "Bearer" or "Token".
    if (isSecretName(name)) secrets.push(value, value.replace(/^[A-Za-z-]+ +/, ''));
  };
  if (url.username || url.password) {
    const login = percentDecoded(`${url.username}:${url.password}`);
    add('authorization', `Basic ${Buffer.from(login).toString('base64')}`, [...at, 'url']);
    secrets.push(percentDecoded(url.password));
    [url.username, url.password] = ['', ''];
  }
  const tokenAt = [...at, 'auth_token'];
  if (server.auth_token) add('authorization', `Bearer ${file.resolveSecret(server.auth_token, tokenAt)}`, tokenAt);
  for (const [name, written] of Object.entries(server.headers))
    add(name.toLowerCase(), file.resolveSecret(written, [...at, 'headers', name]), [...at, 'headers', name]);
  if (url.protocol === 'http:' && !isLoopback(url.hostname))
    warnings.push(file.describe([...at, 'url'], 'calls and credentials cross the network in clear; use https://'));

  const isOld = at[0] === 'upstream_servers' ? !/\/mcp\/?$/.test(url.pathname) : /\/sse\/?$/.test(url.pathname);
  const transport = (server.transport ? server.transport === 'sse' : isOld) ? 'sse' : 'http';
  return { transport, url: url.href, headers, secrets };
}

function isHeader(name: string, value: string): boolean {
  try {
    validateHeaderName(name);
    validateHeaderValue(name, value);
    return true;
  } catch {
    return false;
  }
}
