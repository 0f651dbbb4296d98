import { type EvidenceRecord, evidencePageIn, type StepRecord, type TrialResult } from '@myrmex/protocol';
import { timeText } from '@myrmex/report';
import type { JSX } from 'preact';
import { useData } from '../../api/hooks.ts';
import { Argv, Badge, Card, EmptyCard, ErrorNotice, Loaded, Pager } from '../../ui/index.ts';
import { useQuery } from '../../ui/router.ts';
import { Captioned, Fold, JsonFold, words } from '../runs/parts.tsx';
import { HostRecord } from './host-record.tsx';

const CHARACTERS_SHOWN = 20_000;

export function Evidence({ runId, trial }: { runId: string; trial: TrialResult }): JSX.Element {
  if (trial.started_at === null) return <EmptyCard title="No evidence">This trial never ran.</EmptyCard>;
  return (
    <>
      {trial.transcript && <HostRecord runId={runId} trialId={trial.trial_id} />}
      <Records runId={runId} trialId={trial.trial_id} />
    </>
  );
}

function Records({ runId, trialId }: { runId: string; trialId: string }): JSX.Element {
  const [{ cursor }] = useQuery();
  const page = useData((client) => client.evidencePage(runId, { trial: trialId, cursor }), [runId, trialId, cursor]);
  return (
    <Card title="Calls and their receipts" flush>
      <Loaded from={page}>
        {({ records, next, end }) => (
          <>
            {records.map((record, at) => (
              <div key={at} class="entry slim">
                {record.type === 'step' ? (
                  <Step record={record} />
                ) : (
                  <JsonFold label={labelOf(record)} value={record} />
                )}
              </div>
            ))}
            <Pager param="cursor" next={end ? null : next} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

function labelOf(record: EvidenceRecord): string {
  return 'agent_id' in record ? `${record.type} on ${record.agent_id}` : words(record.type);
}

/** It shows how the command ended. Whether that was wanted is for the checks to say. */
function Step({ record }: { record: StepRecord }): JSX.Element {
  const { phase, argv, agent_id, start_ms, end_ms, result } = record;
  const page = evidencePageIn(record)?.page;
  const summary = (
    <>
      <strong>{words(phase)}</strong> <Argv argv={argv} />{' '}
      <Badge>{result.exit_code === null ? result.status : `exit ${result.exit_code}`}</Badge>{' '}
      <small>
        {agent_id}, at {timeText(start_ms)}, for {timeText(end_ms - start_ms)}
      </small>
    </>
  );
  return (
    <Fold summary={summary}>
      {() => (
        <>
          {result.exit_code === null && <ErrorNotice error={result.error} />}
          {page && <p>Its output holds page {page} of what the host recorded.</p>}
          {(page ? (['stderr'] as const) : (['stdout', 'stderr'] as const)).map((name) => (
            <Captioned key={name} label={result[name].length > CHARACTERS_SHOWN ? `The start of ${name}` : name}>
              {result[name].slice(0, CHARACTERS_SHOWN)}
            </Captioned>
          ))}
          <JsonFold label="The whole record, with the host's receipts" value={record} />
        </>
      )}
    </Fold>
  );
}
