import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { firstSeqOf } from '@myrmex/audit/node';
import { verifyBundle } from '@myrmex/evidence';
import { describe, expect, it, onTestFinished } from 'vitest';
import { CallLog } from '../../apps/agent/src/calls/call-log.ts';
import { loadConfig } from '../../apps/gateway/src/config/config.ts';
import { importRun } from '../../apps/gateway/src/features/bundles/import-run.ts';
import { verifyStoredRun } from '../../apps/gateway/src/features/bundles/proofs.ts';
import { CAMPAIGNS_PER_PASS, openRetention } from '../../apps/gateway/src/features/retention/retention.ts';
import { openServices } from '../../apps/gateway/src/server/services.ts';
import { verifyLogFile } from '../../packages/audit/test/verify-log-file.ts';
import { ADMIN } from '../schedules/rig.ts';
import { ROOT, scratch } from '../support/processes.ts';

const DAY = 86_400_000;
/** Just after the fixtures were made. */
const MADE = Date.parse('2026-12-25T11:00:00Z');

/** A kept gateway's folder, opened in this process so many days after it was made. */
async function aged(fixture, days, { rotateBytes = 1e9 } = {}) {
  const dir = scratch();
  cpSync(join(ROOT, 'test/fixtures', fixture, 'gw'), dir, { recursive: true });
  const { setup, policy } = loadConfig(join(dir, 'gateway_config.json'), {});
  const fail = (message) => expect.soft(message).toBeUndefined();
  const now = () => new Date(MADE + days * DAY);
  const services = await openServices({
    setup: { ...setup, rotateBytes },
    policy: () => policy,
    logger: { warn: fail, error: fail },
    now,
  });
  onTestFinished(() => services.close());
  const rows = (table) => services.db.selectFrom(table).selectAll().execute();
  const run = (await rows('campaigns')).find(({ mode }) => mode === 'written');
  const retention = openRetention(services, () => 0);
  const freeze = () => {
    const json = { scenario_ids_json: '[]', baseline_json: '{}' };
    const row = { run_id: run.run_id, campaign_id: run.id, benchmark_id: 'b', frozen_at: run.ended_at, ...json };
    return services.db.insertInto('baselines').values(row).execute();
  };
  const change = (changes) => services.db.updateTable('campaigns').set(changes).where('id', '=', run.id).execute();
  return { ...services, rows, run, freeze, change, pass: () => retention.pass() };
}

describe('retention of evidence', () => {
  it("deletes an expired run, and the period's bundle still verifies", async () => {
    const { pass, rows, run, bundles, log } = await aged('local-v1', 401);

    await pass();

    for (const table of ['campaigns', 'evidence', 'trials']) expect(await rows(table)).toEqual([]);
    const { lines, first_seq, last_seq } = await bundles.exportPeriod(ADMIN, { since: '2001-01-01T00:00:00Z' });
    const stretch = await bundles.stretchPage({ first_seq, last_seq });
    const bytes = Buffer.from(`${[...lines, ...stretch.lines].join('\n')}\n`);
    expect(await verifyBundle([bytes], log.key.publicKey, () => {})).toMatchObject({
      problems: [],
      period: { pruned: [{ run_id: run.run_id }] },
    });
  });

  it.each([
    ['is not old enough', 399, () => {}],
    ['is old only by the word of the store', 399, ({ change }) => change({ created_at: '2001', ended_at: '2001' })],
    ['is open', 401, ({ change }) => change({ state: 'running', ended_at: null, seal: null })],
    ['is a baseline', 401, ({ freeze }) => freeze()],
    [
      'may be in an export that is under way',
      401,
      ({ bundles }) => bundles.exportPeriod(ADMIN, { since: '2001-01-01T00:00:00Z' }),
    ],
  ])('keeps a run that %s', async (_, days, prepare) => {
    const gateway = await aged('local-v1', days);
    await prepare(gateway);
    const before = await gateway.rows('evidence');

    await gateway.pass();

    expect({ hadEvidence: before.length > 0, evidence: await gateway.rows('evidence') }).toEqual({
      hadEvidence: true,
      evidence: before,
    });
  });

  it('deletes an explore campaign with its run, records and source', async () => {
    const { pass, rows, blobs, now } = await aged('explore-v1', 401);

    await pass();
    await blobs.forgetUnclaimed(now());

    for (const table of ['campaigns', 'evidence', 'explorations', 'explore_records', 'explore_runs', 'blobs'])
      expect(await rows(table)).toEqual([]);
  });

  it('keeps the whole of an explore campaign one of whose runs is a baseline', async () => {
    const { pass, rows, blobs, now, benchmarks, run } = await aged('explore-v1', 401);
    await benchmarks.freeze(ADMIN, run.id);
    const all = () => Promise.all(['campaigns', 'evidence', 'explore_records', 'blob_uses'].map(rows));
    const before = await all();

    await pass();
    await blobs.forgetUnclaimed(now());

    expect(await all()).toEqual(before);
    expect(await rows('blobs')).not.toEqual([]);
  });

  it('deletes a hunt with its runs and attempts, and none of its runs while it is open', async () => {
    const { pass, rows, db } = await aged('hunt-v1', 420);
    const change = (changes) => db.updateTable('campaigns').set(changes).where('mode', '=', 'hunt').execute();
    const { state, ended_at } = (await rows('campaigns')).find(({ mode }) => mode === 'hunt');
    const evidence = await rows('evidence');

    await change({ state: 'running', ended_at: null });
    await pass();
    expect(await rows('evidence')).toEqual(evidence);

    await change({ state, ended_at });
    await pass();
    for (const table of ['campaigns', 'evidence', 'hunts', 'hunt_runs', 'hunt_attempts'])
      expect(await rows(table)).toEqual([]);
  });

  it('deletes a bounded number in a pass', async () => {
    const { pass, rows, db, run } = await aged('local-v1', 401);
    const empty = (n) => ({ ...run, id: `cmp_${n}`, run_id: `cmp_${n}`, mode: 'explore', seal: null });
    await db
      .insertInto('campaigns')
      .values(Array.from({ length: CAMPAIGNS_PER_PASS + 1 }, (_, n) => empty(n)))
      .execute();

    await pass();

    expect(await rows('campaigns')).toHaveLength(2);
  });
});

describe("once the start of the gateway's log is pruned", () => {
  it('still verifies the log, a baseline and an imported run, and refuses a period that is gone', async () => {
    const gateway = await aged('local-v1', 401, { rotateBytes: 4096 });
    const { log, blobs, bundles, now } = gateway;
    const kept = (name) => readFileSync(join(ROOT, 'test/fixtures/bundle-v1', name));
    const upload = {
      pages: [await blobs.put(kept('run.bundle'), now())],
      gateway_key: kept('host_key.pub').toString(),
    };
    await importRun(gateway, ADMIN, upload, () => {});
    await gateway.freeze();

    await gateway.pass();

    expect(await firstSeqOf(log.path)).toBe(43);
    expect((await verifyLogFile({ path: log.path, key: log.key.publicKey, heads: [] })).outcome).toBe('passed');
    const runs = await Promise.all(
      (await gateway.rows('campaigns')).map((campaign) => verifyStoredRun(gateway, campaign)),
    );
    expect(runs.map(({ problems }) => problems)).toEqual([[], []]);
    await expect(bundles.exportPeriod(ADMIN, { since: '2001-01-01T00:00:00Z' })).rejects.toThrow(/log now begins at/);
  });
});

it('does not let a host say that a call never started, if the lines that would tell are pruned', async () => {
  const { log, pass } = await aged('local-v1', 401, { rotateBytes: 4096 });
  await pass();

  await expect(new CallLog(log).settle('call_1', 42)).rejects.toThrow(/pruned/);
  expect((await new CallLog(log).settle('call_1', 43))[0]).toContain('CALL_DROPPED');
});
