import { type Client, ClientError } from '@myrmex/client';
import { type AgentSummary, EXIT, GATEWAY } from '@myrmex/protocol';
import pLimit from 'p-limit';
import { CliError } from '../base/cli-error.ts';
import type { Context } from '../base/command.ts';
import { describeFailure } from '../base/failure.ts';
import { askForCheckup, type Diagnosis, type Examination, notExamined } from '../checkup/diagnosis.ts';
import { judgeHost } from '../checkup/judge-host.ts';
import { hostsWithTags, tagsText } from '../fleet/agents.ts';
import {
  difference,
  judgeCertificate,
  judgeClock,
  judgeContext,
  judgePostgres,
  judgeStatus,
  knock,
  type Offset,
  offsetOf,
} from './judge-gateway.ts';
import { judgeGateways } from './judge-gateways.ts';

const HOSTS_AT_ONCE = 16;
const ON_THE_HOST = 'On the host, run "myrmex doctor --config FILE".';

export interface HostChoice {
  agent?: string;
  tag?: string[];
}

export async function examineFleet(context: Context, choice: HostChoice): Promise<Examination> {
  const client = context.client();
  const { certificate, offset } = await knock(client.url, context.certificate());
  const outside = [
    ...(certificate ? judgeCertificate(certificate, client.url, Date.now()) : []),
    ...(offset ? judgeClock(GATEWAY, offset, "this machine's") : []),
  ];
  const { examined, findings } = await examineInside(client, choice, offset).catch(unanswered);
  return { examined, findings: [...outside, ...findings] };
}

async function examineInside(client: Client, choice: HostChoice, gateway: Offset | undefined): Promise<Examination> {
  const status = await client.status();
  const hosts = await chooseHosts(client, choice);
  const leases = status.leases.failed > 0 ? await client.listLeases().catch(withheld) : { leases: [] };
  const gateways = status.postgres && (await client.listGateways().catch(withheld));
  const isChosen = ({ subject }: Diagnosis): boolean =>
    subject === GATEWAY || !(choice.agent ?? choice.tag) || hosts.some(({ id }) => id === subject);
  const ofHosts = (await pLimit(HOSTS_AT_ONCE).map(hosts, (host) => examineHost(client, host, gateway))).flat();
  // Someone who asks about certain hosts should not have to wait for a model to load.
  const contexts = (choice.agent ?? choice.tag) ? [] : await client.modelContexts();
  const missed = new Set(ofHosts.filter(({ code }) => code === 'NOT_EXAMINED').map(({ subject }) => subject));
  return {
    examined: [GATEWAY, ...hosts.map(({ id }) => id).filter((id) => !missed.has(id))],
    findings: [
      ...judgeStatus(status, leases?.leases, Date.now()).filter(isChosen),
      ...(gateways ? judgeGateways(gateways) : []),
      ...contexts.flatMap(judgeContext),
      ...ofHosts,
    ],
  };
}

/** A token without run_command is told how many leases have failed, but not which. A scoped one is not told of the gateways. */
function withheld(thrown: unknown): undefined {
  if (thrown instanceof ClientError && thrown.httpStatus === 403) return undefined;
  throw thrown;
}

/** A refused token stays the command's error. */
function unanswered(thrown: unknown): Examination {
  const { error, exitCode } = describeFailure(thrown);
  if (!(thrown instanceof ClientError) || exitCode !== EXIT.noAnswer) throw thrown;
  // Without its database, a gateway cannot even tell whose token this is.
  if (error.code === 'STORE_UNWRITABLE')
    return { examined: [GATEWAY], findings: judgePostgres({ problem: error.message, in_clear: false }) };
  return {
    examined: [],
    findings: [notExamined(GATEWAY, error.message, error.detail ?? "Read the gateway's output.")],
  };
}

async function chooseHosts(client: Client, { agent, tag }: HostChoice): Promise<AgentSummary[]> {
  const listed = await hostsWithTags(client, tag);
  const hosts = listed.filter(({ id, state }) => state !== 'revoked' && (agent ?? id) === id);
  if (hosts.length > 0 || !(agent ?? tag)) return hosts;
  const wanted = agent ? `is named "${agent}"` : `has ${tagsText(tag ?? [])}`;
  throw new CliError('USAGE', `no host that this token can see ${wanted}`, 'See "myrmex agent list".');
}

async function examineHost(client: Client, host: AgentSummary, gateway: Offset | undefined): Promise<Diagnosis[]> {
  const { id, state, last_seen } = host;
  if (state === 'offline') {
    const message = `it is offline, and was ${last_seen ? `last seen at ${last_seen}` : 'never seen'}`;
    return [notExamined(id, message, `Start its agent, or retire it with "myrmex agent revoke ${id}".`)];
  }
  const askedMs = Date.now();
  const answer = await askForCheckup(client, id);
  if (typeof answer === 'string') return [notExamined(id, answer, ON_THE_HOST)];
  const offset = offsetOf(Date.parse(answer.time), 1, askedMs, Date.now());
  return [...judgeHost(id, answer), ...(gateway ? judgeClock(id, difference(offset, gateway), "the gateway's") : [])];
}
