import { peekEntry } from '@myrmex/audit';
import type { Client } from '@myrmex/client';
import { LIMITS, type LogEntriesQuery, type LogQuery } from '@myrmex/protocol';
import type { JSX } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { useAction, useData } from '../../api/hooks.ts';
import { useSession } from '../../api/session.ts';
import { Button, bytes, Confirm, count, download, Loaded, Notice } from '../../ui/index.ts';
import { ownerOf, whyUnreadable } from './addresses.ts';

export type EntryFilter = Pick<LogEntriesQuery, 'agent' | 'gateway' | 'event' | 'text'>;

/** Aborted once the dialog has closed, so that a long log is not read on for nobody. */
function useClosing(): AbortSignal {
  const closing = useMemo(() => new AbortController(), []);
  useEffect(() => () => closing.abort(), []);
  return closing.signal;
}

export function WholeLogButton({ agent, gateway }: LogQuery): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button icon="download" refusal={whyUnreadable(useSession().caller, agent)} onClick={() => setOpen(true)}>
        Save the whole log
      </Button>
      {isOpen && <WholeLogDialog agent={agent} gateway={gateway} onClose={() => setOpen(false)} />}
    </>
  );
}

function WholeLogDialog({ agent, gateway, onClose }: LogQuery & { onClose(): void }): JSX.Element {
  const [size, setSize] = useState(0);
  const closing = useClosing();
  const saving = useAction(async (client) => {
    // Each part is a Blob, which a browser may keep on disk. So a long log need not fit in the page's memory.
    const parts: Blob[] = [];
    setSize(0);
    for await (const chunk of client.logChunks({ agent, gateway })) {
      if (closing.aborted) return undefined;
      parts.push(new Blob([new Uint8Array(chunk)]));
      setSize((before) => before + chunk.length);
    }
    if (parts.every((part) => part.size === 0)) throw new Error('this log is empty, so nothing was saved');
    download(`${agent ?? gateway ?? 'gateway'}-audit.log`, parts);
    return true;
  });
  return (
    <Confirm
      title={`Save the whole log of ${ownerOf(agent, gateway)}`}
      verb="Download"
      action={saving}
      onClose={onClose}
    >
      <p>
        This is the log as it is now, byte for byte, with every caller's arguments. No filter applies. Anyone can check
        it offline, with <code>myrmex audit verify --log FILE --host-key KEY.pub</code>.
      </p>
      {saving.busy && <p role="status">Read {bytes(size)} so far.</p>}
    </Confirm>
  );
}

/** Oldest first, and without those that follow the entry `through`. */
async function matchingLines(
  client: Client,
  filter: EntryFilter,
  through: number,
  signal: AbortSignal,
): Promise<string[]> {
  const found: string[] = [];
  let before: string | undefined;
  do {
    const { lines, next } = await client.logEntries({ ...filter, before, limit: LIMITS.page_lines }, { signal });
    found.push(...lines);
    before = next ?? undefined;
  } while (before !== undefined);
  const newest = found.findIndex((line) => (peekEntry(line)?.seq ?? 0) <= through);
  return newest < 0 ? [] : found.slice(newest).reverse();
}

export function MatchesDialog(props: { filter: EntryFilter; through: number; onClose(): void }): JSX.Element {
  const { filter, through, onClose } = props;
  const closing = useClosing();
  const found = useData(
    (client) => matchingLines(client, filter, through, closing),
    [...Object.values(filter), through],
  );
  const saving = useAction(async () => {
    if (!found.data) throw new Error('the entries have not been read yet');
    download(
      `${filter.agent ?? filter.gateway ?? 'gateway'}-audit.jsonl`,
      found.data.map((line) => `${line}\n`),
    );
    return true;
  });
  const refusal = found.data?.length === 0 ? 'No entry matches, so there is nothing to save.' : undefined;
  return (
    <Confirm title="Save the matching entries" verb="Download" action={saving} refusal={refusal} onClose={onClose}>
      <Loaded from={found}>
        {({ length }) =>
          length > 0 && (
            <Notice title={`It holds ${count(length, 'entry', 'entries')}`}>
              Those on every page of this search, and none that was written since.
            </Notice>
          )
        }
      </Loaded>
      <p>Each line keeps its signature, but a selection cannot show that nothing was left out.</p>
    </Confirm>
  );
}
