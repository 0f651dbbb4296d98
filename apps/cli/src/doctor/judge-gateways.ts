import { GATEWAY, type GatewayList, type GatewaySummary } from '@myrmex/protocol';
import type { Diagnosis } from '../checkup/diagnosis.ts';

type Finding = Omit<Diagnosis, 'subject'>;

const LIVE: readonly GatewaySummary['state'][] = ['running', 'draining', 'drained'];

/** Judges the gateways that share a database, as the one that answered sees them. */
export function judgeGateways({ answered_by, gateways }: GatewayList): Diagnosis[] {
  const live = gateways.filter(({ state }) => LIVE.includes(state));
  return [
    ...gateways.flatMap(outOfService),
    ...(live.some(({ leads }) => leads) ? [] : [NO_LEADER]),
    ...live.filter(({ linked }) => !linked).map(({ id }) => unlinked(answered_by, id)),
    ...mixedVersions(live),
  ].map((finding) => ({ ...finding, subject: GATEWAY }));
}

const NO_LEADER: Finding = {
  severity: 'error',
  code: 'NO_LEADER',
  message: 'no gateway leads, so runs, schedules and alerts wait',
  advice: 'A running gateway takes over within seconds. If all are drained, restart one; otherwise read their output.',
};

function outOfService({ id, state, version }: GatewaySummary): Finding[] {
  const advice = `Start it again, or retire it with "myrmex gateway remove ${id}".`;
  if (state === 'running' || state === 'removed') return [];
  if (state === 'lost') {
    const message = `gateway ${id} fell silent, and the others have given it up`;
    return [{ severity: 'error', code: 'GATEWAY_LOST', message, advice }];
  }
  const message = `gateway ${id} ${version === null ? 'has never started' : `is ${state}`}, so it cannot stand in for another`;
  return [{ severity: 'warning', code: 'GATEWAY_IDLE', message, advice }];
}

function unlinked(from: string, to: string): Finding {
  const message = `gateway ${from} cannot reach gateway ${to}, and so cannot call the hosts that are connected there`;
  const advice = `Check that ${to} is running, that its peer_url is right, and the network between them.`;
  return { severity: 'error', code: 'GATEWAY_UNLINKED', message, advice };
}

function mixedVersions(live: readonly GatewaySummary[]): Finding[] {
  if (new Set(live.map(({ version }) => version)).size < 2) return [];
  const message = `the gateways run different releases: ${live.map(({ id, version }) => `${id} ${version}`).join(', ')}`;
  return [
    { severity: 'warning', code: 'GATEWAY_VERSIONS', message, advice: 'Finish the upgrade, a gateway at a time.' },
  ];
}
