import { peekEntry } from '@myrmex/audit';
import type { Client } from '@myrmex/client';
import type { LogEntriesQuery } from '@myrmex/protocol';
import type { JSX } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { useData } from '../../api/hooks.ts';
import { useSession } from '../../api/session.ts';
import { Button, Card, Empty, Filters, Loaded, Notice, Pager, SelectField } from '../../ui/index.ts';
import { useQuery } from '../../ui/router.ts';
import { whyUnreadable } from './addresses.ts';
import type { Stretch } from './check-line.ts';
import { Entries } from './entries.tsx';
import { HostChoice } from './host-choice.tsx';
import { MatchesDialog } from './save-log.tsx';
import { Gateways, PAGE_ROWS, REQUESTS_PER_PAGE, type ViewProps } from './view.ts';

type Search = Omit<LogEntriesQuery, 'limit'>;
/** `newest` is the number of the log's last entry when this was read. */
type Found = Stretch & { next: string | null; newest: number };

const FILTERS = [
  { param: 'event', label: 'Event starts with', placeholder: 'call.denied' },
  { param: 'text', label: 'Signed line contains', placeholder: 'An id, or one argument' },
];
const NEWEST = { before: undefined, around: undefined };

const highestOf = (lines: readonly string[]): number => Math.max(0, ...lines.map((line) => peekEntry(line)?.seq ?? 0));

async function readStretch(client: Client, search: Search): Promise<Found> {
  const end = await client.logEntries({ agent: search.agent, gateway: search.gateway, limit: 2 });
  let page = await client.logEntries({ ...search, limit: PAGE_ROWS });
  const olderThan = (before: string): Search => ({ ...search, around: undefined, before });
  for (let sent = 1; sent < REQUESTS_PER_PAGE && page.lines.length === 0 && page.next !== null; sent++) {
    page = await client.logEntries({ ...olderThan(page.next), limit: PAGE_ROWS });
  }
  const found = { ...page, isWhole: !search.event && !search.text, newest: highestOf([...end.lines, ...page.lines]) };
  if (!found.isWhole || page.next === null) return found;
  const [older] = (await client.logEntries({ ...olderThan(page.next), limit: 1 })).lines;
  return { ...found, older };
}

/** One log's lines as they are on disk, whatever they are about. */
export function RawLog({ agent, gateway, onDoubt }: ViewProps): JSX.Element {
  const [query, setQuery] = useQuery();
  const refusal = whyUnreadable(useSession().caller, agent);
  const gateways = useContext(Gateways);
  const filter = { agent, gateway, event: query.event?.trim() || undefined, text: query.text || undefined };
  const search = { ...filter, before: query.before, around: Number(query.around) || undefined };
  const stretch = useData(async (client) => (refusal ? null : readStretch(client, search)), Object.values(search));
  const [isSaving, setSaving] = useState(false);
  const choose = (id: string | undefined): void => setQuery({ ...NEWEST, agent: id }, { replace: true });
  return (
    <Card flush>
      <Filters filters={FILTERS} cursor={Object.keys(NEWEST)}>
        <HostChoice
          label="Log of"
          none={gateways.length > 0 ? 'A gateway' : 'The gateway'}
          value={agent}
          onChange={choose}
        />
        {gateway && gateways.length > 0 && (
          <SelectField
            label="Gateway"
            value={gateway}
            options={gateways}
            onChange={(id) => setQuery({ ...NEWEST, gateway: id }, { replace: true })}
          />
        )}
      </Filters>
      <div class="selection row">
        <p class="muted">The log as it is on disk, newest first.</p>
        <div class="row">
          <Button refusal={refusal} onClick={stretch.reload}>
            Refresh
          </Button>
          {(filter.event || filter.text) && (
            <Button icon="download" refusal={refusal ?? stretch.error?.message} onClick={() => setSaving(true)}>
              Save the matches
            </Button>
          )}
        </div>
      </div>
      <Loaded from={stretch}>
        {(found) =>
          found ? (
            <>
              <Lines found={found} sought={search.around} onDoubt={onDoubt} />
              <Pager param="before" jump="around" next={found.next} />
              {isSaving && <MatchesDialog filter={filter} through={found.newest} onClose={() => setSaving(false)} />}
            </>
          ) : (
            <Empty title="You cannot read this log">{refusal}</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

function Lines({
  found,
  sought,
  onDoubt,
}: { found: Found; sought: number | undefined } & Pick<ViewProps, 'onDoubt'>): JSX.Element {
  const isMissing = sought && found.isWhole && !found.lines.some((line) => peekEntry(line)?.seq === sought);
  return (
    <>
      {isMissing && (
        <Notice tone="bad" title={`Entry ${sought} is not in this log`}>
          {found.lines.length > 0 && 'These are the entries nearest to its place.'}
        </Notice>
      )}
      {found.lines.length > 0 ? (
        <Entries stretch={found} sought={sought} onDoubt={onDoubt} />
      ) : found.next !== null ? (
        <Empty title="No match in this part of the log">The next page searches further back.</Empty>
      ) : (
        <Empty title="No entry matches">This looks in the signed JSON. Calls finds what a row shows.</Empty>
      )}
    </>
  );
}
