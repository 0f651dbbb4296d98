import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, ClientError } from '@myrmex/client';
import { EXIT, GatewayId, type GatewaySummary } from '@myrmex/protocol';
import type { CommandDefinition } from '../base/command.ts';
import { fitting } from '../base/option-values.ts';

const POLL_MS = 250;
const OUTAGE_MS = 30_000;

export const gatewayDrain: CommandDefinition = {
  name: 'gateway drain',
  summary: "Give a gateway's hosts and work to the others, and wait until that is done",
  examples: ['myrmex gateway drain gw-2'],
  configure: (command) => command.argument('<id>', "the gateway's id", fitting(GatewayId)),
  async run({ client, output }, _options, id) {
    let state: GatewaySummary['state'] = (await client().drainGateway(id)).state;
    if (state === 'draining')
      output.note(`Draining ${id}. Running trials end first, and Ctrl-C does not stop the drain.`);
    while (state === 'draining') state = await nextStateOf(client(), id);
    const why = state === 'running' ? 'it goes on running, as it does when no other gateway is left' : `it is ${state}`;
    const line =
      state === 'drained' ? `Drained ${id}. It stays unready until it is restarted.` : `${id} was not drained: ${why}.`;
    output.result({ gateway_id: id, state }, [line]);
    return state === 'drained' ? EXIT.yes : EXIT.no;
  },
};

/** Behind a balancer, any one request may meet a gateway that is just leaving. */
async function nextStateOf(client: Client, id: string): Promise<GatewaySummary['state']> {
  for (const deadline = performance.now() + OUTAGE_MS; ; ) {
    await sleep(POLL_MS);
    try {
      return (await client.listGateways()).gateways.find((each) => each.id === id)?.state ?? 'removed';
    } catch (error) {
      if (!(error instanceof ClientError) || error.fate === 'rejected' || performance.now() > deadline) throw error;
    }
  }
}
