import type { AlertKind, OWN_ALERT_LABELS } from '@myrmex/protocol';
import type { AlertRow } from '../../store/schema.ts';
import { agentsOfAlert, type DuePage, labelsOfAlert } from './outbox.ts';

/** Long enough that a gateway which is down for a while is not taken for a recovery. */
const ALERTMANAGER_HOLD_MS = 3_600_000;

const IN_ALERTMANAGER: Record<AlertKind, { alertname: string; severity: string }> = {
  soak: { alertname: 'MyrmexSoakFailing', severity: 'warning' },
  threshold: { alertname: 'MyrmexThresholdBreach', severity: 'warning' },
  growth: { alertname: 'MyrmexSteadyGrowth', severity: 'warning' },
  agent_lost: { alertname: 'MyrmexAgentLost', severity: 'warning' },
  gateway_lost: { alertname: 'MyrmexGatewayLost', severity: 'warning' },
  approval_pending: { alertname: 'MyrmexApprovalPending', severity: 'info' },
  undo_failed: { alertname: 'MyrmexUndoFailed', severity: 'critical' },
  audit_tampering: { alertname: 'MyrmexAuditTampering', severity: 'critical' },
  storage_unwritable: { alertname: 'MyrmexStorageUnwritable', severity: 'critical' },
};

/** A page's id is the same on every attempt. */
export function idOf({ page }: DuePage): string {
  return `${page.alert_id}.${page.status}`;
}

export function webhookBody(due: DuePage, gatewayId: string): object {
  const { page, alert } = due;
  const agents = agentsOfAlert(alert);
  return {
    version: 1,
    id: idOf(due),
    alert_id: alert.id,
    key: alert.key,
    kind: alert.kind,
    status: page.status,
    agent_id: agents.join(','),
    agent_ids: agents,
    dimension: alert.dimension,
    value: page.value,
    threshold: alert.threshold,
    timestamp: page.status === 'firing' ? alert.started_at : alert.resolved_at,
    gateway_id: alert.gateway_id ?? gatewayId,
    message: page.summary,
    labels: labelsOfAlert(alert),
    runbook: alert.runbook,
    link: alert.link,
  };
}

export function slackBody(due: DuePage, gatewayId: string): object {
  const { status, summary } = due.page;
  const { runbook, link } = due.alert;
  const labels = Object.entries(labelsOfAlert(due.alert)).map(([name, value]) => `${name}=${value}`);
  const lines = [
    `[${status.toUpperCase()}] ${summary} (gateway ${due.alert.gateway_id ?? gatewayId}, ${idOf(due)})`,
    labels.length > 0 && `Labels: ${labels.join(', ')}`,
    runbook && `Runbook: ${runbook}`,
    link && `Link: ${link}`,
  ];
  // These hold the words of hosts and callers, and Slack reads <!channel> and <url|label> in them.
  const text = lines.filter(Boolean).join('\n');
  return { text: text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;') };
}

/** Alertmanager knows an alert by its labels, so they are the same from firing to resolved. */
export function alertmanagerAlert(alert: AlertRow, gatewayId: string, firingAt?: Date): object {
  const { key, kind, dimension, summary, value, threshold, started_at } = alert;
  const heldUntil = firingAt && Math.max(firingAt.getTime(), Date.parse(started_at)) + ALERTMANAGER_HOLD_MS;
  const ownLabels: Record<(typeof OWN_ALERT_LABELS)[number], string | undefined> = {
    ...IN_ALERTMANAGER[kind],
    agent_id: agentsOfAlert(alert).join(',') || undefined,
    dimension,
    gateway_id: alert.gateway_id ?? gatewayId,
    key,
  };
  return {
    labels: { ...labelsOfAlert(alert), ...ownLabels },
    annotations: {
      summary,
      value: value?.toFixed(2),
      threshold: threshold?.toFixed(2),
      alert_id: alert.id,
      runbook_url: alert.runbook ?? undefined,
      link: alert.link ?? undefined,
    },
    startsAt: started_at,
    endsAt: heldUntil ? new Date(heldUntil).toISOString() : alert.resolved_at,
  };
}
