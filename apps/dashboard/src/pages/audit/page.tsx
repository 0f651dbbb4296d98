import './audit.css';
import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { useData } from '../../api/hooks.ts';
import { useSession } from '../../api/session.ts';
import { Page, Tabs, useTab } from '../../ui/index.ts';
import { useQuery } from '../../ui/router.ts';
import { whyUnreadable } from './addresses.ts';
import { Calls } from './calls.tsx';
import { RawLog } from './raw-log.tsx';
import { WholeLogButton } from './save-log.tsx';
import { Verdicts } from './verdicts.tsx';
import { Gateways } from './view.ts';

const TABS = [
  { id: 'calls', label: 'Calls' },
  { id: 'entries', label: 'Signed entries' },
] as const;

export function AuditPage(): JSX.Element {
  const [query, setQuery] = useQuery();
  const agent = query.agent || undefined;
  const isReadable = !whyUnreadable(useSession().caller, undefined);
  const { data: chains } = useData(async (client) => (isReadable && (await client.logIdentity({})).chains) || [], []);
  const gateways = chains && chains.length > 1 ? chains.map(({ gateway_id }) => gateway_id) : [];
  const gateway = agent ? undefined : query.gateway || gateways[0];
  const [doubt, setDoubt] = useState<string>();
  // Only a log's entries have these filters, so an address with one means that tab.
  const meansEntries = !query.tab && Boolean(query.event || query.before || query.around);
  useEffect(() => {
    if (meansEntries) setQuery({ tab: 'entries' }, { replace: true });
  }, [meansEntries]);
  const View = useTab(TABS).id === 'calls' ? Calls : RawLog;
  return (
    <Page
      title="Audit"
      summary="Who did what on which host, from the signed logs of the gateway and of each host."
      actions={<WholeLogButton agent={agent} gateway={gateway} />}
    >
      <Verdicts agent={agent} doubt={doubt} />
      <Tabs label="Audit" tabs={TABS} keep={{ agent }} />
      <Gateways.Provider value={gateways}>
        <View agent={agent} gateway={gateway} onDoubt={setDoubt} />
      </Gateways.Provider>
    </Page>
  );
}
