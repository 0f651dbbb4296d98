import { AuditLog } from '@myrmex/audit/node';
import { TokenRequest } from '@myrmex/protocol';
import { pino } from 'pino';
import type { Setup } from '../base/settings.ts';
import type { GatewayConfig } from '../config/config.ts';
import { openServices, type Services } from '../server/services.ts';

const ADMIN_TOKEN_SECONDS = 365 * 86_400;

/** Works on the files of a gateway that is not running. The log's lock refuses one that is. */
export async function whileStopped<T>(
  { setup, policy }: Pick<GatewayConfig, 'setup' | 'policy'>,
  work: (services: Services) => Promise<T>,
): Promise<T> {
  const logger = pino({ enabled: false });
  const services = await openServices({ setup, policy: () => policy, logger, now: () => new Date() });
  return work(services).finally(() => services.close());
}

export async function withLog<T>(setup: Setup, work: (log: AuditLog) => Promise<T>): Promise<T> {
  const { id, logPath: path, hostKeyPath: keyPath, rotateBytes } = setup;
  const log = await AuditLog.open({ path, name: `gateway/${id}`, keyPath, rotateBytes });
  return work(log).finally(() => log.close());
}

export async function issueAdminToken({ tokens }: Services): Promise<string> {
  const request = TokenRequest.parse({ name: 'admin', role: 'admin', ttl_seconds: ADMIN_TOKEN_SECONDS });
  return (await tokens.issue(request)).token;
}
