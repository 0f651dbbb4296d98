import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Counters } from '../../apps/gateway/src/base/counters.ts';
import { loadConfig } from '../../apps/gateway/src/config/config.ts';
import { Alerts } from '../../apps/gateway/src/features/alerts/alerts.ts';
import { AgentStore } from '../../apps/gateway/src/store/agents.ts';
import { IN_MEMORY, openDatabase } from '../../apps/gateway/src/store/database.ts';
import { scratch } from '../support/processes.ts';
import { openTestStore } from '../support/store.ts';

export function configOf(keys, env = {}, dir = scratch()) {
  const path = join(dir, 'gateway_config.json');
  writeFileSync(path, JSON.stringify(keys));
  return loadConfig(path, env);
}

/** The alert path on a real database and config, with a clock that the test moves. */
export async function openParts(keys = {}, keptDatabase = undefined) {
  const dir = scratch();
  if (keptDatabase) copyFileSync(keptDatabase, join(dir, 'gateway.db'));
  const db = await (keptDatabase ? openDatabase : openTestStore)(join(dir, 'gateway.db'));
  const spareDb = await openDatabase(IN_MEMORY);
  onTestFinished(() => db.destroy());
  onTestFinished(() => spareDb.destroy());
  let config = configOf(keys, {}, dir);
  const clock = { ms: Date.parse('2026-01-01T00:00:00Z') };
  const said = [];
  const base = {
    db,
    spareDb,
    clock,
    said,
    setup: config.setup,
    policy: () => config.policy,
    now: () => new Date(clock.ms),
    logger: { warn: (...words) => said.push(JSON.stringify(words)) },
    counters: new Counters(),
    reload(next) {
      config = configOf(next, {}, dir);
    },
    rows: () => db.selectFrom('alerts').selectAll().orderBy('n').execute(),
  };
  return { ...base, alerts: new Alerts(base), agents: new AgentStore(db, base.policy) };
}

export const soak = (name, more) => ({
  key: `soak:${name}`,
  kind: 'soak',
  agent_ids: ['web-1'],
  dimension: `scheduled:${name}`,
  summary: `${name} fails`,
  ...more,
});
