import type { Approval, ApprovalDecision } from '@myrmex/protocol';
import { USE_LABELS, unitOfUse } from '@myrmex/report';
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { useAction } from '../../api/hooks.ts';
import { useHasRole, useSession } from '../../api/session.ts';
import { Button, Card, Confirm, count, Facts, Notice, StateBadge, TextField, Time } from '../../ui/index.ts';
import { pageUrl, useQuery } from '../../ui/router.ts';
import { FollowedCall } from './call-outcome.tsx';
import { Granted, titleOf } from './granted-calls.tsx';

export interface Choice {
  approval: Approval;
  decision: ApprovalDecision['decision'];
}

interface Props {
  approval: Approval;
  choose(choice: Choice): void;
}

export function Request({ approval, choose }: Props): JSX.Element {
  const { id, kind, state, requester, approver, ended_by, reason, uses, max_uses, created_at, expires_at } = approval;
  const { call_id, outcome, is_yours } = approval;
  const title = (
    <span class="row">
      {titleOf(approval)} <StateBadge state={outcome?.status ?? state} />
    </span>
  );
  return (
    <Card title={title} actions={<Decisions approval={approval} choose={choose} />}>
      <Granted approval={approval} />
      <Obstacle approval={approval} />
      {outcome && call_id && is_yours && outcome.status !== 'running' ? (
        <FollowedCall callId={call_id} />
      ) : (
        <Outcome approval={approval} />
      )}
      <Facts
        facts={{
          [kind === 'standing' ? 'Granted to' : 'Requester']: requester,
          'Token of': approval.requester_owner,
          Made: <Time value={created_at} />,
          Lapses: (state === 'pending' || state === 'approved') && <Time value={expires_at} />,
          [USE_LABELS[unitOfUse(approval)]]: kind !== 'call' && `up to ${max_uses}, ${uses} used`,
          Approver: approver,
          'Ended by': ended_by,
          Reason: reason !== outcome?.error?.message && reason,
          Id: (
            <a class="mono" href={pageUrl(['approvals'], { id })}>
              {id}
            </a>
          ),
          Audit: useHasRole('auditor') && <AuditLink approval={approval} />,
        }}
      />
    </Card>
  );
}

function AuditLink({ approval }: { approval: Approval }): JSX.Element {
  const { requester: caller, calls, call_id, created_at } = approval;
  const [first, another] = new Set(calls.map(({ agent_id }) => agent_id));
  const agent = another === undefined ? first : undefined;
  if (call_id) return <a href={pageUrl(['audit'], { caller, agent, call_id })}>This call</a>;
  return <a href={pageUrl(['audit'], { caller, agent, since: created_at })}>Calls of {caller} since then</a>;
}

function Obstacle({ approval: { obstacle } }: { approval: Approval }): JSX.Element | null {
  if (!obstacle) return null;
  return (
    <Notice tone="warn" title="As things stand, this call would be refused">
      {obstacle.message}
    </Notice>
  );
}

/** What anyone who may see the request is told of its call. */
function Outcome({ approval }: { approval: Approval }): JSX.Element | null {
  const { kind, state, outcome, requester, is_yours } = approval;
  if (outcome?.error) {
    return (
      <Notice tone="bad" title="It was approved, but did not run">
        The answer to {requester} was: {outcome.error.message}
      </Notice>
    );
  }
  if (outcome && !is_yours) return <p class="muted">Its output goes only to the token with which {requester} asked.</p>;
  return kind === 'call' && state === 'approved' ? <p class="muted">It has not been sent yet.</p> : null;
}

function Decisions({ approval, choose }: Props): JSX.Element | null {
  const isOwn = useSession().caller.name.toLowerCase() === approval.requester.toLowerCase();
  const decide = (decision: Choice['decision']) => () => choose({ approval, decision });
  if (approval.state === 'approved') return <Button onClick={decide('revoke')}>Revoke</Button>;
  if (approval.state !== 'pending') return null;
  const isHalted = approval.obstacle?.code === 'HALTED';
  return isOwn ? (
    <>
      <span class="muted">Somebody else must approve yours.</span>
      <Button onClick={decide('revoke')}>Withdraw</Button>
    </>
  ) : (
    <>
      <Button onClick={decide('reject')}>Reject</Button>
      <Button
        kind="primary"
        refusal={isHalted ? 'Its host is halted. The request can be approved once the halt is cleared.' : undefined}
        onClick={decide('approve')}
      >
        Approve
      </Button>
    </>
  );
}

const VERBS = { approve: 'Approve', reject: 'Reject', revoke: 'Revoke' };

/** Shows the request again, and holds still: the list behind it may have moved just as it was clicked. */
export function DecisionDialog({ approval, decision, onClose }: Choice & { onClose(): void }): JSX.Element {
  const { id, kind, state, max_uses } = approval;
  const [reason, setReason] = useState('');
  const [, setQuery] = useQuery();
  const deciding = useAction(async (client) => {
    const decided = await client.decideApproval({ id, decision, reason: reason.trim() || undefined });
    // The gate has yet to judge an approved call, so the page goes on to show what became of it.
    if (decision === 'approve' && kind === 'call') setQuery({ id }, { replace: true });
    return decided;
  });
  const verb = decision === 'revoke' && state === 'pending' ? 'Withdraw' : VERBS[decision];
  return (
    <Confirm
      title={`${verb} this request?`}
      verb={verb}
      kind={decision === 'approve' ? 'primary' : 'danger'}
      action={deciding}
      onClose={onClose}
    >
      <p>
        {titleOf(approval)}
        {kind !== 'call' && `, of up to ${count(max_uses, unitOfUse(approval))}`}.
        {state === 'approved' && kind !== 'call' && ' Runs that rest on it will stop.'}
      </p>
      <Granted approval={approval} />
      {decision === 'approve' && <Obstacle approval={approval} />}
      <TextField
        label="Reason"
        hint="Optional. It is logged, and a refused requester is told it."
        value={reason}
        onChange={setReason}
      />
    </Confirm>
  );
}
