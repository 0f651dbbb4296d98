import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { formatPublicKey } from '@myrmex/audit';
import { createHostKey, loadHostKey } from '@myrmex/audit/node';
import { ConfigError, writeNewFile } from '@myrmex/config';
import { decodeJoinToken, gatewayUrlProblem, type JoinToken, messageOf } from '@myrmex/protocol';
import { dial } from './tunnel/dial.ts';
import { handshake, RefusedError, type Welcome } from './tunnel/handshake.ts';
import { KnownGateways } from './tunnel/known-gateways.ts';

/** Enrols this host and writes its config, with an empty allowlist. */
export async function joinGateway(tokenText: string, dir: string): Promise<{ agentId: string; configPath: string }> {
  const token = decodeJoinToken(tokenText.trim());
  if (!token || gatewayUrlProblem(token.url)) {
    throw new ConfigError('that is not a join token, or it was cut short; pass all that "myrmex agent enroll" printed');
  }
  const configPath = join(dir, 'agent_config.json');
  const taken = [configPath, join(dir, 'audit.log')].find((path) => existsSync(path));
  if (taken) throw new ConfigError(`${taken} already exists, and join never overwrites; choose another --dir`);

  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
  } catch (cause) {
    throw new ConfigError(`cannot make the folder ${dir} (${messageOf(cause)}); choose another --dir`, { cause });
  }
  // The key of an earlier try is used again: the gateway may have enrolled it, though its answer was lost.
  const keyPath = join(dir, 'host_key');
  const key = existsSync(keyPath) ? loadHostKey(keyPath) : createHostKey(keyPath);

  const gateways = new KnownGateways(dir, token.gateway_key);
  let welcome: Welcome;
  try {
    const trust = { pin: token.cert_pin, trustCa: token.trust_ca ?? token.cert_pin === undefined };
    const { link } = await dial(token.url, trust, new AbortController().signal);
    const introduction = { agentId: token.agent_id, key, gateways, secret: token.secret };
    welcome = await handshake(link, introduction).finally(() => link.cut('done'));
  } catch (cause) {
    if (cause instanceof RefusedError) throw cause;
    const advice = 'Run join again once it is in reach';
    throw new Error(`cannot reach the gateway at ${token.url}: ${messageOf(cause)}. ${advice}`, { cause });
  }
  // The token's gateway may be gone by the agent's first start.
  gateways.learn(welcome.keyLines, welcome.addresses, token.url);
  writeNewFile(configPath, `${JSON.stringify(configFor(token), null, 2)}\n`, 0o600);
  return { agentId: token.agent_id, configPath };
}

function configFor(token: JoinToken): Record<string, unknown> {
  return {
    version: 1,
    agent_id: token.agent_id,
    gateway_addr: token.url,
    gateway_host_key: formatPublicKey(token.gateway_key),
    gateway_cert_pin: token.cert_pin,
    gateway_trust_ca: token.trust_ca,
    private_key_path: 'host_key',
    audit_log_path: 'audit.log',
    allowed_commands: [],
  };
}
