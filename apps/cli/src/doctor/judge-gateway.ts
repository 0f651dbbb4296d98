import type { X509Certificate } from 'node:crypto';
import { get as getHttp } from 'node:http';
import { get as getHttps } from 'node:https';
import { isIP } from 'node:net';
import { TLSSocket } from 'node:tls';
import type { ClientCertificate } from '@myrmex/client/node';
import {
  type Alarm,
  CONTEXT_CURE,
  counted,
  GATEWAY,
  type GatewayCheckup,
  type Halt,
  type HostLease,
  LEAST_CONTEXT_TOKENS,
  type Status,
  type Unwritable,
} from '@myrmex/protocol';
import type { Diagnosis } from '../checkup/diagnosis.ts';
import { clearCommand, haltText } from '../fleet/halt.ts';

const DEADLINE_MS = 10_000;

interface Knock {
  certificate?: X509Certificate | undefined;
  /** The gateway's clock against ours. */
  offset?: Offset | undefined;
}

/** Asks for /healthz. Any certificate is let through, so that a bad one can be named; no token goes this way. */
export function knock(url: string, own?: ClientCertificate): Promise<Knock> {
  const get = new URL(url).protocol === 'https:' ? getHttps : getHttp;
  const options = { ...own, agent: false, rejectUnauthorized: false, signal: AbortSignal.timeout(DEADLINE_MS) };
  const askedMs = Date.now();
  return new Promise((resolve) => {
    get(`${url}/healthz`, options, (response) => {
      const { socket, headers } = response;
      const readMs = Date.parse(headers.date ?? '');
      resolve({
        certificate: socket instanceof TLSSocket ? socket.getPeerX509Certificate() : undefined,
        offset: Number.isNaN(readMs) ? undefined : offsetOf(readMs, 1000, askedMs, Date.now()),
      });
      response.destroy();
    }).on('error', () => resolve({}));
  });
}

const TOLERATED_MS = 5000;

/** The bounds of how far one clock is ahead of another. A slow answer widens them, and so raises no false finding. */
export interface Offset {
  leastMs: number;
  mostMs: number;
}

/** A clock read `readMs`, rounded down to `stepMs`, at some moment between two readings of ours. */
export function offsetOf(readMs: number, stepMs: number, askedMs: number, answeredMs: number): Offset {
  return { leastMs: readMs - answeredMs, mostMs: readMs + stepMs - askedMs };
}

export function difference(one: Offset, other: Offset): Offset {
  return { leastMs: one.leastMs - other.mostMs, mostMs: one.mostMs - other.leastMs };
}

export function judgeClock(subject: string, { leastMs, mostMs }: Offset, reference: string): Diagnosis[] {
  const skewMs = Math.max(leastMs, -mostMs);
  if (skewMs <= TOLERATED_MS) return [];
  const direction = leastMs > 0 ? 'ahead of' : 'behind';
  const message = `its clock is at least ${Math.floor(skewMs / 1000)} s ${direction} ${reference}`;
  const advice = 'Run NTP on both. Until then the times in their logs do not line up.';
  return [{ severity: 'warning', code: 'CLOCK_SKEW', subject, message, advice }];
}

const DAY_MS = 86_400_000;
const NOTICE_DAYS = 21;
const RENEW = 'Renew it with the same key, so that pins hold, and send the gateway SIGHUP.';

/** `url` is the address by which the gateway is known, if there is one. */
export function judgeCertificate(certificate: X509Certificate, url: string | null, nowMs: number): Diagnosis[] {
  return [...judgeDates(certificate, nowMs), ...(url ? judgeName(certificate, url) : [])].map((finding) => ({
    ...finding,
    subject: GATEWAY,
  }));
}

function judgeDates({ validFrom, validTo }: X509Certificate, nowMs: number): Omit<Diagnosis, 'subject'>[] {
  const [from, to] = [new Date(validFrom), new Date(validTo)];
  if (nowMs < from.getTime()) {
    const message = `its certificate is not valid before ${from.toISOString()}`;
    const advice = "Check this machine's clock. If that is right, go back to the earlier certificate until then.";
    return [{ severity: 'error', code: 'CERTIFICATE_INVALID', message, advice }];
  }
  const days = (to.getTime() - nowMs) / DAY_MS;
  if (days < 0) {
    const message = `its certificate expired at ${to.toISOString()}`;
    return [{ severity: 'error', code: 'CERTIFICATE_INVALID', message, advice: RENEW }];
  }
  const message = `its certificate expires within ${counted(Math.ceil(days), 'day')}, at ${to.toISOString()}`;
  return days < NOTICE_DAYS ? [{ severity: 'warning', code: 'CERTIFICATE_EXPIRING', message, advice: RENEW }] : [];
}

function judgeName(certificate: X509Certificate, url: string): Omit<Diagnosis, 'subject'>[] {
  const host = new URL(url).hostname.replace(/^\[|\]$/g, '');
  if (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host)) return [];
  const message = `its certificate is for ${certificate.subjectAltName ?? certificate.subject}, and not for ${host}`;
  const advice = 'Only clients that pin it will connect. Use a name that it has, or get a certificate with this one.';
  return [{ severity: 'warning', code: 'CERTIFICATE_NAME', message, advice }];
}

export function judgeContext({ model, tokens }: GatewayCheckup['contexts'][number]): Diagnosis[] {
  if (tokens >= LEAST_CONTEXT_TOKENS) return [];
  const message = `Ollama gives ${model} a context of ${tokens} tokens, and a campaign or an ask that needs more fails`;
  return [{ severity: 'warning', code: 'MODEL_CONTEXT', subject: GATEWAY, message, advice: CONTEXT_CURE }];
}

const FRESH_MS = 86_400_000;

/** `leases` is undefined where the token may not list them. */
export function judgeStatus(status: Status, leases: readonly HostLease[] | undefined, nowMs: number): Diagnosis[] {
  const { alarms, halts, alerts, unwritable = [] } = status;
  return [
    ...unwritable.map(outage),
    ...judgePostgres(status.postgres),
    ...(leases?.filter(({ state }) => state === 'failed').map(failedLease) ?? [unlistedLeases(status.leases.failed)]),
    // A failed undo is told above, by its lease.
    ...alarms.filter(({ kind }) => kind !== 'undo_failed').map((each) => alarm(each, nowMs)),
    ...halts.map(halt),
    ...(alerts?.undelivered ? [undelivered(alerts.undelivered)] : []),
  ];
}

export function judgePostgres({ problem, in_clear }: GatewayCheckup['postgres'] = { in_clear: false }): Diagnosis[] {
  if (problem) {
    const advice = 'Until that is mended, the gateway does not start, or refuses every call.';
    return [{ severity: 'error', code: 'STORAGE_UNWRITABLE', subject: GATEWAY, message: problem, advice }];
  }
  const message =
    'it reaches its database on another machine without TLS, so whoever is between them can read and change its state';
  const advice = 'Turn ssl on in PostgreSQL, and add sslmode=verify-full to database_url.';
  return in_clear ? [{ severity: 'warning', code: 'DATABASE_IN_CLEAR', subject: GATEWAY, message, advice }] : [];
}

function outage({ agent_id, message, since, advice }: Unwritable): Diagnosis {
  return {
    severity: 'error',
    code: 'STORAGE_UNWRITABLE',
    subject: agent_id ?? GATEWAY,
    message: `${message} (since ${since})`,
    advice,
  };
}

function failedLease({ agent_id, lease_id, error = 'no reason is known' }: HostLease): Diagnosis {
  const message = `an undo failed, so a fault may still be in force: ${error}`;
  const advice = `Mend the cause, then run "myrmex lease release ${lease_id}".`;
  return { severity: 'error', code: 'LEASE_FAILED', subject: agent_id, message, advice };
}

function unlistedLeases(failed: number): Diagnosis {
  const message = `${counted(failed, 'undo')} failed, so a fault may still be in force`;
  const advice = 'Run "myrmex lease list" with a token that has run_command.';
  return { severity: 'error', code: 'LEASE_FAILED', subject: GATEWAY, message, advice };
}

function alarm({ agent_id, kind, time, message }: Alarm, nowMs: number): Diagnosis {
  const log = kind === 'gateway_log_tampered' ? '--gateway' : `--agent ${agent_id}`;
  return {
    severity: nowMs - Date.parse(time) < FRESH_MS ? 'error' : 'warning',
    code: 'ALARM',
    subject: agent_id,
    message: `${kind} at ${time}: ${message}`,
    advice:
      kind === 'agent_file_tampered'
        ? `Find out who could write to that file. If the key may be known, run "myrmex agent revoke ${agent_id}".`
        : `Run "myrmex audit verify ${log}", and find out who could write to that log.`,
  };
}

function halt(halt: Halt): Diagnosis {
  const advice = `When it is safe, run "${clearCommand(halt)}".`;
  const message = `halted: ${haltText(halt)}`;
  return { severity: 'warning', code: 'HALTED', subject: halt.agent_id ?? GATEWAY, message, advice };
}

function undelivered(pages: number): Diagnosis {
  const message = `a receiver of alerts has yet to take ${counted(pages, 'page')}`;
  const advice = 'See "myrmex status", and check alert_webhook_url and alertmanager_url.';
  return { severity: 'warning', code: 'PAGES_UNDELIVERED', subject: GATEWAY, message, advice };
}
