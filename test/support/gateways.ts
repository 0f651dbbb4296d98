import { readFileSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import { startFleet } from './fleet.ts';
import { startPostgres } from './postgres.ts';
import { bin, isAlive, must, until } from './processes.ts';
import { startRelay } from './relay.ts';

/**
 * Starts real gateways on one real PostgreSQL, with no agents. Each of `gateways` is what `startFleet` gives, with its
 * `id` and with `toDatabase`, the relay through which it reaches the database. The first one leads.
 * `options.gateway` goes into every config. Give `gateway_timeout_seconds` there if a test waits for a gateway's loss.
 * An agent starts at the gateway at which it was added, unless its config has `gateway_addr_first: false`.
 */
export async function startGateways(count, options = {}) {
  const { defer = onTestFinished } = options;
  const postgres = options.postgres ?? (await startPostgres(defer));
  const database = await postgres.createDatabase();
  const gateways = [];

  async function addGateway(id = `gw-${gateways.length + 1}`, inviter = gateways.find(isUp)) {
    const toDatabase = await startRelay(postgres.port, defer);
    const databaseUrl = database.urlAt(toDatabase.port);
    const makeGateway = async (dir, address) => {
      const token = (await inviter.api('/api/gateways/enroll', { body: { gateway_id: id } })).body.join_token;
      await must(
        bin('myrmex-gateway', 'join', token, '--dir', dir, '--http-addr', address, '--database-url', databaseUrl),
      );
    };
    const fleet = await startFleet({
      ...options,
      agent: false,
      databaseUrl,
      gateway: { ...options.gateway, database_url: databaseUrl },
      ...(inviter && { adminToken: inviter.adminToken, makeGateway }),
    });
    const own = JSON.parse(readFileSync(fleet.gateway.configPath, 'utf8')).gateway_id;
    for (const { gateway } of gateways.filter(isUp))
      await until(() => gateway.process.stderr.includes(`linked to gateway ${own}`));
    const addAgent = (name, more) =>
      fleet.addAgent(name, { ...more, config: { gateway_addr_first: true, ...more?.config } });
    gateways.push({ ...fleet, addAgent, id: own, toDatabase });
    return gateways.at(-1);
  }

  /** The gateway that owns the work, once one does. */
  async function leader() {
    const live = "select id from gateways where leads = 1 and state in ('running', 'draining')";
    const { id } = await until(async () => (await database.query(live))[0]);
    return gateways.find((each) => each.id === id);
  }

  while (gateways.length < count) await addGateway();
  return { postgres, database, gateways, addGateway, leader };
}

function isUp({ gateway }) {
  return isAlive(gateway.process.pid);
}
