import type { Client } from '@myrmex/client';
import { evidencePageIn, exactJson, parseExactJson, shorten, tryParseJson } from '@myrmex/protocol';
import { type TurnEvent, timeText } from '@myrmex/report';
import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import * as z from 'zod';
import { useData } from '../../api/hooks.ts';
import { Button, Card, download, Loaded, Visible } from '../../ui/index.ts';
import { useQuery } from '../../ui/router.ts';
import { trialUrl } from '../runs/addresses.ts';
import { Captioned, Fold } from '../runs/parts.tsx';

const CHARACTERS_SHOWN = 20_000;

/** Only what every version of a host's record has. The rest is shown as it is. */
const Event = z.looseObject({ type: z.string(), turn: z.number(), at_ms: z.number() });
const Recorded = z.looseObject({ events: z.array(Event), turns: z.array(z.unknown()) });

const TYPES_OF_LINES: Record<TurnEvent['kind'], string[]> = {
  said: ['model'],
  asked: ['model', 'permission'],
  ran: ['tool'],
  effect: ['effect'],
  fault: ['fault', 'tool'],
  blocked: ['blocked'],
  question: ['user'],
  reply: ['user'],
};

const EVENT_NAMES: Record<string, string> = {
  model: 'Request to the model',
  tool: 'Call of a service',
  effect: 'Committed effect',
  fault: 'Fault',
  permission: 'Request for permission',
  blocked: 'Blocked connection',
  user: 'Question to the user',
};

/** The address of the record behind a line of a transcript. Without a line, it is that of the turn's end. */
export function recordUrl(runId: string, trialId: string, turn: number, line?: TurnEvent): string {
  const place = line ? `${turn}_${line.kind}_${line.at_ms}` : String(turn);
  return `${trialUrl(runId, trialId)}?tab=evidence&record=${place}`;
}

function isAt(place: string, { type, turn, at_ms }: z.infer<typeof Event>): boolean {
  return Object.entries(TYPES_OF_LINES).some(
    ([kind, types]) => types.includes(type) && place === `${turn}_${kind}_${at_ms}`,
  );
}

/** The host hands its record over in pages of base64, which is what it signs. */
async function readText(client: Client, runId: string, trial: string): Promise<string> {
  const pages = new Map<number, string>();
  for await (const record of client.campaignEvidence(runId, { trial })) {
    const brought = record.type === 'step' && evidencePageIn(record);
    if (brought) pages.set(brought.page, brought.base64);
  }
  const binary = [...pages]
    .sort(([a], [b]) => a - b)
    .map(([, page]) => atob(page))
    .join('');
  return new TextDecoder().decode(Uint8Array.from(binary, (character) => character.charCodeAt(0)));
}

export function HostRecord({ runId, trialId }: { runId: string; trialId: string }): JSX.Element {
  const [{ record: wanted = '' }] = useQuery();
  const loaded = useData(
    async (client) => {
      const text = await readText(client, runId, trialId);
      return { text, ...Recorded.parse(tryParseJson(text, parseExactJson)) };
    },
    [runId, trialId],
  );
  const save = loaded.data && (
    <Button icon="download" onClick={() => download(`${trialId}.json`, [loaded.data?.text ?? ''])}>
      Save it whole
    </Button>
  );
  return (
    <Card title="What the host recorded" actions={save} flush>
      <Loaded from={loaded}>
        {({ text: _text, events, turns, ...setting }) => (
          <>
            <Row name="Runtime, model and limits" value={setting} />
            {Array.from({ length: Math.max(turns.length, events.at(-1)?.turn ?? 0) }, (_, at) => [
              ...events
                .filter(({ turn }) => turn === at + 1)
                .map((event, place) => (
                  <Row
                    key={`${at} ${place}`}
                    name={EVENT_NAMES[event.type] ?? event.type}
                    about={[event.tool, event.do, event.receipt].filter((each) => typeof each === 'string').join(' ')}
                    when={`turn ${event.turn}, at ${timeText(event.at_ms)}`}
                    value={event}
                    isWanted={isAt(wanted, event)}
                  />
                )),
              at < turns.length && (
                <Row
                  key={at}
                  name={`End of turn ${at + 1}`}
                  about="answer, state and files"
                  value={turns[at]}
                  isWanted={wanted === String(at + 1)}
                />
              ),
            ])}
          </>
        )}
      </Loaded>
    </Card>
  );
}

interface RowProps {
  name: string;
  about?: string;
  when?: string;
  value: unknown;
  isWanted?: boolean;
}

function Row({ name, about = '', when, value, isWanted = false }: RowProps): JSX.Element {
  const row = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (isWanted) row.current?.scrollIntoView({ block: 'center' });
  }, [isWanted]);
  const summary = (
    <>
      <strong>{name}</strong> <Visible>{shorten(about, 200)}</Visible> <small>{when}</small>
    </>
  );
  return (
    <div ref={row} class={`entry slim ${isWanted ? 'cited' : ''}`}>
      <Fold summary={summary} startsOpen={isWanted}>
        {() => {
          const json = exactJson(value, 2);
          const label = json.length > CHARACTERS_SHOWN ? 'The start of the record' : 'The record';
          return <Captioned label={label}>{json.slice(0, CHARACTERS_SHOWN)}</Captioned>;
        }}
      </Fold>
    </div>
  );
}
