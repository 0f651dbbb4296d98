import type { HaltReport } from '@myrmex/protocol';
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { useAction, useRoleRefusal } from '../../api/hooks.ts';
import { useHasRole, useMayCall } from '../../api/session.ts';
import { Button, Checkbox, Confirm, count, Dialog, Notice, TextField } from '../../ui/index.ts';
import { Captioned } from '../runs/parts.tsx';

/** Without `agent`, the button halts every host in the caller's scope. */
export function HaltButton({ agent }: { agent?: string }): JSX.Element | null {
  const [isOpen, setOpen] = useState(false);
  const refusal = useRoleRefusal('operator');
  if (!useMayCall()) return null;
  return (
    <>
      <Button kind={agent ? 'plain' : 'danger'} icon="halt" refusal={refusal} onClick={() => setOpen(true)}>
        {agent ? 'Halt this host' : 'Halt'}
      </Button>
      {isOpen && <HaltDialog agent={agent} onClose={() => setOpen(false)} />}
    </>
  );
}

function HaltDialog({ agent, onClose }: { agent: string | undefined; onClose(): void }): JSX.Element {
  const [reason, setReason] = useState('');
  const mayHaltAll = useHasRole('approver');
  const [allowsRepairs, setAllowsRepairs] = useState(false);
  const kind = mayHaltAll && !allowsRepairs ? 'all' : 'faults';
  const halting = useAction((client) => client.halt({ agent, kind, reason: reason.trim() || undefined }));
  if (halting.result) {
    return (
      <Dialog title={titleOf(halting.result)} onClose={onClose}>
        <HaltOutcome report={halting.result} />
        <div class="row end">
          <Button onClick={onClose}>Close</Button>
        </div>
      </Dialog>
    );
  }
  return (
    <Confirm
      title={`Halt ${agent ?? 'the fleet'}?`}
      verb="Halt now"
      kind="danger"
      action={halting}
      staysOpen
      onClose={onClose}
    >
      <p>
        On {agent ?? 'every host in your scope'}, this stops campaigns, undoes active faults, and refuses{' '}
        {kind === 'all' ? 'all but reads' : 'all but reads and repairs'} until the halt is cleared.
      </p>
      <TextField label="Reason" hint="Optional. It goes in the audit log." value={reason} onChange={setReason} />
      {mayHaltAll && (
        <Checkbox
          label="Halt faults alone"
          hint="People can still make calls of tier write, such as a restart."
          value={allowsRepairs}
          onChange={setAllowsRepairs}
        />
      )}
    </Confirm>
  );
}

function titleOf({ halts, ended }: HaltReport): string {
  if (halts.length === 0) return 'Nothing was halted: no host is in your scope';
  return ended.every(({ ok }) => ok) ? 'Halted' : 'Halted, but not every fault was undone';
}

function HaltOutcome({ report }: { report: HaltReport }): JSX.Element {
  const { ended, stopped_campaigns, unreached, unstored } = report;
  const failed = ended.filter(({ ok }) => !ok);
  return (
    <>
      <p>
        Stopped {count(stopped_campaigns.length, 'campaign')} and ended {count(ended.length - failed.length, 'lease')}.
      </p>
      {failed.map(({ lease_id, agent_id, error, stderr = '' }) => (
        <Notice key={lease_id} tone="bad" title={`An undo failed on ${agent_id}`}>
          The fault may still be in force. {error}
          <Captioned label="stderr">{stderr}</Captioned>
        </Notice>
      ))}
      {unstored && (
        <Notice tone="warn" title="The database is out of reach">
          The halt is stored as soon as it is back.
          {unstored.unaware_gateways.map((id) => ` Gateway ${id} did not confirm it, and may still run calls.`)}
        </Notice>
      )}
      {unreached.length > 0 && (
        <Notice tone="warn" title={`${count(unreached.length, 'host')} did not answer`}>
          Each gets the halt when it returns, and ends its own leases meanwhile:{' '}
          {unreached
            .slice(0, 20)
            .map(({ agent_id, leases }) => `${agent_id} (${count(leases, 'lease')})`)
            .join(', ')}
          {unreached.length > 20 && ' and more'}.
        </Notice>
      )}
    </>
  );
}
