import { setTimeout as sleep } from 'node:timers/promises';
import { EXIT, GatewayId } from '@myrmex/protocol';
import type { CommandDefinition } from '../base/command.ts';
import { fitting } from '../base/option-values.ts';
import { table } from '../terminal/text.ts';
import { gatewayDrain } from './drain.ts';

const POLL_MS = 250;

const gatewayList: CommandDefinition = {
  name: 'gateway list',
  summary: 'List the gateways that share the database',
  examples: ['myrmex gateway list'],
  async run({ client, output }) {
    const list = await client().listGateways();
    const rows = list.gateways.map(({ id, state, leads, version, url, peer_url, hosts, linked }) => {
      const link = id === list.answered_by ? 'self' : linked ? 'yes' : 'no';
      // Behind a balancer, all have the same `url`.
      return [id, state, leads ? 'yes' : 'no', version, peer_url ?? url, hosts?.toString() ?? null, link];
    });
    output.result(list, table([['ID', 'STATE', 'LEADS', 'VERSION', 'ADDRESS', 'HOSTS', 'LINKED'], ...rows]));
    return EXIT.yes;
  },
};

const gatewayEnroll: CommandDefinition = {
  name: 'gateway enroll',
  summary: 'Print the single-use token with which another gateway joins',
  examples: ['myrmex gateway enroll gw-2'],
  configure: (command) => command.argument('<id>', "the new gateway's id", fitting(GatewayId)),
  async run({ client, output }, _options, id) {
    const enrollment = await client().enrollGateway(id);
    output.result(enrollment, [enrollment.join_token]);
    output.hint(
      `This token lets ${id} join once, until ${enrollment.expires_at}, and gives it all that a gateway knows. On its machine, run:`,
      '  myrmex-gateway join - --dir gw    # paste the token, then press Enter and Ctrl-D',
    );
    return EXIT.yes;
  },
};

const gatewayRemove: CommandDefinition<{ force?: true }> = {
  name: 'gateway remove',
  summary: 'Drain a gateway, and stop trusting it for good',
  examples: ['myrmex gateway remove gw-2'],
  configure: (command) =>
    command
      .argument('<id>', "the gateway's id", fitting(GatewayId))
      .option('--force', 'do not drain it first, which cuts its calls and its work short'),
  async run({ client, output }, { force }, id) {
    const ask = () => client().removeGateway({ gateway_id: id, force });
    let removal = await ask();
    if (removal.state === 'draining') output.note(`Draining ${id}. It is removed once its hosts and work have left.`);
    while (removal.state === 'draining') removal = await sleep(POLL_MS).then(ask);
    output.result(removal, [`Removed ${id}.`]);
    output.hint("Delete its folder, which holds the token key and the database's password.");
    return EXIT.yes;
  },
};

export const GATEWAY_COMMANDS: CommandDefinition[] = [gatewayList, gatewayEnroll, gatewayDrain, gatewayRemove];
