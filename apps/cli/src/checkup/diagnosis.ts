import { type Client, ClientError } from '@myrmex/client';
import { HostCheckup } from '@myrmex/protocol';

export const FINDING_CODES = [
  'CERTIFICATE_INVALID',
  'CERTIFICATE_EXPIRING',
  'CERTIFICATE_NAME',
  'CLOCK_SKEW',
  'FILE_MODE',
  'FILE_MISSING',
  'PROGRAM_MISSING',
  'NO_SYSTEMD',
  'NO_UNIT_RIGHT',
  'NO_SIGNAL_RIGHT',
  'SHARED_ACCOUNT',
  'NO_NET_ADMIN',
  'NO_NETEM',
  'NO_SANDBOX',
  'NO_IMAGE_TOOLS',
  'MODEL_CONTEXT',
  'STORAGE_UNWRITABLE',
  'DATABASE_IN_CLEAR',
  'GATEWAY_LOST',
  'GATEWAY_IDLE',
  'GATEWAY_UNLINKED',
  'GATEWAY_VERSIONS',
  'NO_LEADER',
  'LEASE_FAILED',
  'ALARM',
  'HALTED',
  'PAGES_UNDELIVERED',
  'NOT_EXAMINED',
] as const;

/** Worst first. `unknown`: the doctor could not look. `note`: nothing that is set up depends on it. */
export const SEVERITIES = ['error', 'unknown', 'warning', 'note'] as const;

export interface Diagnosis {
  severity: (typeof SEVERITIES)[number];
  code: (typeof FINDING_CODES)[number];
  /** `gateway`, or an agent's id. */
  subject: string;
  message: string;
  advice: string;
}

export interface Examination {
  examined: string[];
  findings: Diagnosis[];
}

export function notExamined(subject: string, message: string, advice: string): Diagnosis {
  return { severity: 'unknown', code: 'NOT_EXAMINED', subject, message, advice };
}

/** Gives the reason where there is none to be had. */
export async function askForCheckup(client: Client, id: string): Promise<HostCheckup | string> {
  try {
    const { status, approval_id, error, data } = await client.call({ name: `${id}__get_system_info`, arguments: {} });
    if (status === 'pending_approval' && approval_id) {
      await client.decideApproval({ id: approval_id, decision: 'revoke', reason: 'a checkup does not wait' });
      return 'get_system_info needs approval here, so the request was withdrawn';
    }
    if (status !== 'success') return `get_system_info: ${error?.message ?? status}`;
    return HostCheckup.safeParse(data?.checkup).data ?? 'its agent is of a release that gives no checkup';
  } catch (thrown) {
    if (thrown instanceof ClientError) return `get_system_info: ${thrown.message}`;
    throw thrown;
  }
}
