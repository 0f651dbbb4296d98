import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { AuditError } from '@myrmex/audit';
import { AuditLog, pruneOldestFile, Retention } from '@myrmex/audit/node';
import { canonicalJson, messageOf, shorten, VERSION } from '@myrmex/protocol';
import type { Logger } from 'pino';
import type { AgentConfig, Identity } from './base/config.ts';
import { CallLog } from './calls/call-log.ts';
import { Executor } from './calls/executor.ts';
import { guessLeaseFolders, leaseFolderBeside } from './leases/lease-folder.ts';
import { Leases } from './leases/leases.ts';
import { GatewayMemory } from './tunnel/gateway-memory.ts';
import { Tunnel } from './tunnel/tunnel.ts';
import { SelfWatch } from './watch/self-watch.ts';

const LOG_WAIT_MS = 2000;

type Load = (signal?: AbortSignal) => Promise<AgentConfig>;

export interface Daemon {
  reload(): Promise<void>;
  /** Gives whether every lease has closed. */
  stop(): Promise<boolean>;
}

export function openLog({ agentId, keyPath, logPath, rotateBytes }: Identity): Promise<AuditLog> {
  return AuditLog.open({ path: logPath, name: `agent/${agentId}`, keyPath, rotateBytes });
}

export async function startDaemon(configPath: string, load: Load, logger: Logger): Promise<Daemon> {
  let config = await loadOrUndo(configPath, load, logger);
  const { identity } = config;
  const { log, leases } = await openLogAndUndo(config, logger);
  const memory = new GatewayMemory(dirname(identity.logPath), identity.gatewayKey);
  for (const warning of config.warnings) logger.warn(warning);
  const executor = new Executor(() => config, new CallLog(log), leases, logger);
  const watch = new SelfWatch({ log, keyPath: identity.keyPath, leases, logger });
  const tunnel = new Tunnel(() => config, { log, executor, leases, memory, watch, logger });
  const retention = new Retention({
    logPath: log.path,
    days: () => config.retentionDays,
    prune: (expiry) => pruneOldestFile(log, expiry),
    warn: (message) => logger.warn(message),
    now: () => new Date(),
    monotonicMs: () => performance.now(),
  });
  retention.start();

  let reloading = new AbortController();

  async function reload(): Promise<void> {
    // An earlier reload that still waits for Vault must not come out last.
    reloading.abort();
    reloading = new AbortController();
    const { signal } = reloading;
    try {
      const next = await load(signal);
      signal.throwIfAborted();
      for (const warning of next.warnings) logger.warn(warning);
      if (canonicalJson(next.identity) !== canonicalJson(identity)) {
        logger.warn("changes to the agent's id, keys or audit log take effect only after a restart");
      }
      config = { ...next, identity };
    } catch (error) {
      if (signal.aborted) return;
      logger.error(`kept the last good policy, because the config does not load: ${messageOf(error)}`);
      void log.appendEventually('policy.rejected', { reason: shorten(messageOf(error), 4096) });
      return;
    }
    void log.appendEventually('policy.reloaded', { policy_hash: config.policy.hash });
    tunnel.sayHello();
    executor.admitQueued();
    logger.info(`reloaded the policy: ${config.policy.published.allowed_commands.length} allowlist entries`);
  }

  async function stop(): Promise<boolean> {
    reloading.abort();
    const [, isClean] = await Promise.all([executor.stop(), leases.stop(), retention.stop()]);
    await watch.stop();
    await log.appendEventually('agent.stopped', {});
    await tunnel.close();
    await log.close();
    await leases.sweep();
    if (isClean) logger.info('stopped');
    else logger.error('stopped with a failed lease, so a fault may still be in force; the next start tries again');
    return isClean;
  }

  return { reload, stop };
}

async function loadOrUndo(configPath: string, load: Load, logger: Logger): Promise<AgentConfig> {
  try {
    return await load();
  } catch (error) {
    const noLog = Promise.resolve(undefined);
    for (const folder of guessLeaseFolders(configPath)) await new Leases(folder, noLog, logger).takeOver();
    throw error;
  }
}

/** Leases are aborted whether or not the log opens, unless it shows that another agent is at work. */
async function openLogAndUndo(config: AgentConfig, logger: Logger): Promise<{ log: AuditLog; leases: Leases }> {
  const opening = openLog(config.identity).then(async (log) => {
    await log.appendEventually('agent.started', { version: VERSION, policy_hash: config.policy.hash });
    return log;
  });
  const logIfAny = opening.catch(() => undefined);
  const leases = new Leases(leaseFolderBeside(config.identity.logPath), logIfAny, logger);
  // The lock sees an agent in another container, which the pid in a lease cannot.
  const isTaken = await Promise.race([
    opening.then(() => false, isHeldByAnother),
    sleep(LOG_WAIT_MS, false, { ref: false }),
  ]);
  if (!isTaken) await leases.takeOver();
  const log = await opening;
  await leases.removeDrafts();
  return { log, leases };
}

/** A lock that names no holder has the same code. */
function isHeldByAnother(error: unknown): boolean {
  return error instanceof AuditError && error.code === 'LOG_LOCKED' && error.message.includes('in use by process');
}
