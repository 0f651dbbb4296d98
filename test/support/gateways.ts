import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createHostKey } from '@myrmex/audit/node';
import { onTestFinished } from 'vitest';
import { startFleet } from './fleet.ts';
import { startPostgres } from './postgres.ts';
import { until } from './processes.ts';
import { startRelay } from './relay.ts';

/**
 * Starts real gateways on one real PostgreSQL, with no agents. Each of `gateways` is what `startFleet` gives, with its
 * `id` and with `toDatabase`, the relay through which it reaches the database. The first one leads.
 * `options.gateway` goes into every config. Give `gateway_timeout_seconds` there if a test waits for a gateway's loss.
 */
export async function startGateways(count, options = {}) {
  const { defer = onTestFinished } = options;
  const postgres = options.postgres ?? (await startPostgres(defer));
  const database = await postgres.createDatabase();
  const gateways = [];

  async function addGateway(id = `gw-${gateways.length + 1}`) {
    const toDatabase = await startRelay(postgres.port, defer);
    const databaseUrl = database.urlAt(toDatabase.port);
    const [first] = gateways;
    const fleet = await startFleet({
      ...options,
      agent: false,
      databaseUrl,
      gateway: { ...options.gateway, database_url: databaseUrl },
      ...(first && { adminToken: first.adminToken, makeGateway: (dir, address) => joinTo(first, id, dir, address) }),
    });
    const own = JSON.parse(readFileSync(fleet.gateway.configPath, 'utf8')).gateway_id;
    for (const { gateway } of gateways) await until(() => gateway.process.stderr.includes(`linked to gateway ${own}`));
    gateways.push({ ...fleet, id: own, toDatabase });
    return gateways.at(-1);
  }

  async function joinTo(first, id, dir, address) {
    mkdirSync(dir, { mode: 0o700 });
    const { publicKey } = createHostKey(join(dir, 'host_key'));
    copyFileSync(join(first.gateway.dir, 'token_key'), join(dir, 'token_key'));
    const config = { gateway_id: id, http_addr: address, tls: options.tls };
    writeFileSync(join(dir, 'gateway_config.json'), JSON.stringify(config));
    const row = [id, publicKey, new Date().toISOString()];
    await database.query("insert into gateways values ($1, $2, $3, 'stopped', 0, 0, 0, 0, '')", row);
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
