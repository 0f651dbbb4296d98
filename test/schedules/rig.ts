import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { initGateway } from '../../apps/gateway/src/commands/init.ts';
import { loadConfig } from '../../apps/gateway/src/config/config.ts';
import { pruneHistory } from '../../apps/gateway/src/features/schedules/retention.ts';
import { Scheduler } from '../../apps/gateway/src/features/schedules/scheduler.ts';
import { Schedules } from '../../apps/gateway/src/features/schedules/schedules.ts';
import { ScheduleStore } from '../../apps/gateway/src/features/schedules/store.ts';
import { openServices } from '../../apps/gateway/src/server/services.ts';

export const ADMIN = { token_id: 'tok_admin', name: 'admin', role: 'admin', agents: [], tags: [], tools: [] };
export const GOOD = { outcome: 'good', reason: null, latencyMs: 5 };

export const task = (keys) => ({ name: 'up', agent_id: 'web-1', argv: ['true'], ...keys });

/**
 * The gateway's config, database, log, scheduler and alerts in this process, under two clocks that the caller moves.
 * Nothing listens and nothing is sent. `rig.perform` stands in for all that a run does.
 */
export async function openRig({ dir, databaseUrl }, keys, start = '2027-01-04T00:00:00Z') {
  const { configPath } = await initGateway({ dir: join(dir, 'gw'), httpAddr: '127.0.0.1:0', databaseUrl });
  let [wallMs, monotonicMs] = [Date.parse(start), 0];
  const written = { ...JSON.parse(readFileSync(configPath, 'utf8')), ...keys };
  let [config, parts] = [null, null];
  const rig = {
    perform: async () => GOOD,
    reload(changes) {
      writeFileSync(configPath, JSON.stringify(Object.assign(written, changes)));
      config = loadConfig(configPath, {});
    },
    /** Time passes, and nothing looks at it. */
    wait(seconds) {
      wallMs += seconds * 1000;
      monotonicMs += seconds * 1000;
    },
    setClock(seconds) {
      wallMs += seconds * 1000;
    },
    async tick() {
      await rig.scheduler.tick();
      await rig.scheduler.idle();
    },
    /** Time passes, with a tick after each step. */
    async pass(seconds, step = seconds) {
      for (let left = seconds; left > 0; left -= step) {
        rig.wait(step);
        await rig.tick();
      }
    },
    async open() {
      const surroundings = {
        policy: () => config.policy,
        logger: pino({ level: 'error' }),
        now: () => new Date(wallMs),
      };
      rig.services = await openServices({ setup: config.setup, ...surroundings });
      const worker = {
        isReadyFor: async () => true,
        perform: (...args) => rig.perform(...args),
        conclude: async () => ({ outcome: 'interrupted', reason: 'the gateway stopped' }),
        cancel: async () => {},
      };
      parts = { ...rig.services, scheduleStore: new ScheduleStore(rig.services.db), monotonicMs: () => monotonicMs };
      rig.scheduler = new Scheduler({ ...parts, worker });
      rig.schedules = new Schedules({
        ...parts,
        scheduler: rig.scheduler,
        campaigns: { propose: async () => ({ draft: { calls: [], scenarios: [], refusals: [] } }) },
      });
      await rig.scheduler.recover();
      await rig.scheduler.idle();
      await rig.tick();
    },
    async close() {
      await rig.scheduler.stop();
      await rig.services.close();
    },
    /** A second scheduler on the same database. */
    twin: () => new Scheduler({ ...parts, worker: { isReadyFor: async () => true, perform: rig.perform } }),
    prune: () => pruneHistory(parts),
    show: (name = 'up') => rig.schedules.show(ADMIN, name, { limit: 1000 }),
    /** Oldest first. */
    history: async (name) => (await rig.show(name)).history.toReversed(),
    /** Each alert that has fired, oldest first. */
    async alerts() {
      const rows = await rig.services.db.selectFrom('alerts').selectAll().orderBy('n').execute();
      return rows.map(({ dimension, resolved_at }) => `${dimension} ${resolved_at ? 'resolved' : 'firing'}`);
    },
  };
  rig.reload({});
  await rig.open();
  return rig;
}
