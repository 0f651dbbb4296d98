import { type LogVerdict, type LogVerdicts, shownVerdict } from '@myrmex/protocol';
import type { JSX } from 'preact';
import { useAction, useData } from '../../api/hooks.ts';
import { useSession } from '../../api/session.ts';
import { Button, count, ErrorNotice, Notice, Time } from '../../ui/index.ts';
import { entryUrl, whyUnreadable } from './addresses.ts';

const TONES = ['bad', 'warn', 'good'] as const;
const LOGS_IN_SIGHT = 3;

interface Props {
  agent: string | undefined;
  /** What the page itself has found wrong below. It outranks a verdict that has not caught up. */
  doubt: string | undefined;
}

/** The gateway's verdict on each whole log that the page can show a part of. */
export function Verdicts({ agent, doubt }: Props): JSX.Element {
  const { data, error, time } = useData((client) => client.logVerdicts({ agent }), [agent], {
    pollMs: 3000,
    patienceMs: 8000,
  });
  const checking = useAction((client, logs: LogVerdict[]) =>
    Promise.all(
      logs.map(({ agent_id, gateway_id }) => client.checkLog({ agent: agent_id ?? undefined, gateway: gateway_id })),
    ),
  );
  if (!data) {
    return (
      <section aria-label="Verdict">
        <Notice tone={error ? 'warn' : 'neutral'} title={error ? 'There is no verdict' : 'Asking for the verdict…'}>
          {error && `Nothing below is known to be whole: ${error.message}.`}
        </Notice>
      </section>
    );
  }

  const logs = data.logs.toSorted((a, b) => rankOf(a) - rankOf(b));
  const isChecking = checking.busy || logs.some((log) => log.checking);
  const { tone, title } = overall(data, logs, { doubt, isStale: Boolean(error), isChecking });
  const inSight = logs.filter((log, at) => at < LOGS_IN_SIGHT || log.agent_id === null);
  const others = logs.filter((log) => !inSight.includes(log));
  const unlisted = totalOf(data) - logs.length;
  const inReach = inSight.filter(({ offline, withheld }) => !offline && !withheld);
  const action = inReach.length > 0 && (
    <Button busy={checking.busy} onClick={() => checking.run(inReach)}>
      Check again
    </Button>
  );
  return (
    <section aria-label="Verdict" class="stack close">
      <Notice tone={tone} title={title} action={action}>
        <div class="log-verdicts">
          {error && time && (
            <p>
              This is what the gateway said <Time value={time} />. Since then: {error.message}.
            </p>
          )}
          {inSight.map(lineOf)}
          {others.length > 0 && (
            <details>
              <summary>{count(others.length + unlisted, 'more log')}</summary>
              <div class="log-verdicts">
                {others.map(lineOf)}
                {unlisted > 0 && <p>Choose a host to see one of the other {count(unlisted, 'log')}.</p>}
              </div>
            </details>
          )}
        </div>
      </Notice>
      <ErrorNotice error={checking.error} />
    </section>
  );
}

const rankOf = (log: LogVerdict): number => TONES.indexOf(shownVerdict(log).tone);
const totalOf = ({ log_counts }: LogVerdicts): number => Object.values(log_counts).reduce((sum, n) => sum + n, 0);

function overall(
  verdicts: LogVerdicts,
  [worst]: LogVerdict[],
  { doubt, isStale, isChecking }: { doubt: string | undefined; isStale: boolean; isChecking: boolean },
): { tone: 'bad' | 'warn' | 'neutral' | 'good'; title: string } {
  const { failed, alarmed, verified } = verdicts.log_counts;
  const total = totalOf(verdicts);
  if (failed + alarmed > 0) return { tone: 'bad', title: `${count(failed + alarmed, 'log')} cannot be trusted` };
  if (doubt) return { tone: 'bad', title: doubt };
  if (isStale) return { tone: 'warn', title: 'This verdict is out of date' };
  if (!worst || verified < total || shownVerdict(worst).tone !== 'good')
    return { tone: 'warn', title: 'Not everything could be verified' };
  if (isChecking) return { tone: 'neutral', title: 'Checking again…' };
  return {
    tone: 'good',
    title: ['The log is verified', 'Both logs are verified'][total - 1] ?? `All ${count(total, 'log')} are verified`,
  };
}

const lineOf = (log: LogVerdict): JSX.Element => <Verdict key={log.log} log={log} />;

function Verdict({ log }: { log: LogVerdict }): JSX.Element {
  const { headline, details } = shownVerdict(log);
  const isReadable = !whyUnreadable(useSession().caller, log.agent_id);
  return (
    <p>
      <strong>
        {log.problem && isReadable ? (
          <a href={entryUrl(log.agent_id, log.problem.seq, log.gateway_id)}>{headline}</a>
        ) : (
          headline
        )}
        .
      </strong>{' '}
      {details.join(' ')}
    </p>
  );
}
