import { appendFileSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { restore, restoreLines } from '../../apps/gateway/src/commands/restore.ts';
import { whileStopped } from '../../apps/gateway/src/commands/while-stopped.ts';
import { loadConfig, loadSetup } from '../../apps/gateway/src/config/config.ts';
import { backUp } from '../../apps/gateway/src/features/backup/backup.ts';
import { verifyStoredRun } from '../../apps/gateway/src/features/bundles/proofs.ts';
import { newGrant } from '../../apps/gateway/src/store/grants.ts';
import { ROOT, scratch } from '../support/processes.ts';

function copyOf(fixture) {
  const dir = scratch();
  cpSync(join(ROOT, 'test/fixtures', fixture), join(dir, 'from'), { recursive: true });
  return { dir, from: join(dir, 'from'), to: join(dir, 'to'), config: join(dir, 'from/gateway_config.json') };
}

const edit = (path, change) => writeFileSync(path, JSON.stringify(change(JSON.parse(readFileSync(path, 'utf8')))));
const editManifest = (change) => (from) => edit(join(from, 'manifest.json'), change);
const modeOf = (path) => statSync(path).mode & 0o777;

describe('restoring', () => {
  it('opens the kept backup of version 1, whose run still verifies', async () => {
    const { from, to } = copyOf('backup-v1');
    const { configPath } = await restore(from, to);

    const run = await whileStopped(loadConfig(configPath, {}), async (parts) =>
      verifyStoredRun(parts, (await parts.campaignStore.olderThan(undefined))[0]),
    );
    expect(run).toMatchObject({ state: 'finished', problems: [] });
  });

  it.each([
    [
      'a changed file',
      (from) => appendFileSync(join(from, 'gateway.db'), 'x'),
      /gateway.db is not what the manifest says/,
    ],
    ['a missing file', (from) => rmSync(join(from, 'token_key')), /cannot copy .*token_key/],
    ['no manifest', (from) => rmSync(join(from, 'manifest.json')), /manifest.json/],
    ['a newer manifest', editManifest((all) => ({ ...all, version: 2 })), /version/],
    [
      'a list without the database',
      editManifest((all) => ({ ...all, files: all.files.filter(({ name }) => name !== 'gateway.db') })),
      /does not list gateway.db/,
    ],
    [
      'a list without the log',
      editManifest((all) => ({ ...all, files: all.files.filter(({ name }) => name !== 'audit.log') })),
      /audit.log is not what/,
    ],
    [
      'a name that leaves the folder',
      editManifest((all) => ({ ...all, files: [...all.files, { ...all.files[0], name: '../x' }] })),
      /not a file of a backup/,
    ],
  ])('refuses %s, and leaves nothing behind', async (_, damage, message) => {
    const { from, to } = copyOf('backup-v1');
    damage(from);
    mkdirSync(to);

    await expect(async () => restore(from, to)).rejects.toThrow(message);
    expect(readdirSync(to)).toEqual([]);
  });

  it('revokes standing grants, and sends no call that was approved', async () => {
    const { dir, to, config } = copyOf('local-v1/gw');
    const call = { agent_id: 'web-1', tool: 'run_command', arguments: {}, argv: ['true'], tier: 'chaos' };
    const grant = (terms) =>
      newGrant({ requester: 'ci', state: 'approved', max_uses: 1, ...terms }, { calls: [call] }, new Date(), 1e9);
    const grants = [grant({ kind: 'plan' }), grant({ kind: 'call', call_id: 'call_1', token_id: 'tok_1' })];
    await whileStopped(loadConfig(config, {}), ({ db }) => db.insertInto('grants').values(grants).execute());
    await backUp(config, loadSetup(config), join(dir, 'backup'), new Date());

    const { configPath } = await restore(join(dir, 'backup'), to);

    await whileStopped(loadConfig(configPath, {}), async ({ grantStore }) => {
      const [standing, held] = await Promise.all(grants.map(({ id }) => grantStore.find('id', id)));
      expect(standing.state).toBe('revoked');
      expect(held.state).toBe('revoked');
      expect(JSON.parse(held.refusal_json).status).toBe('unknown');
      expect(await grantStore.unsent()).toEqual([]);
    });
  });

  it('ends a queued explore campaign, and drops unsent pages', async () => {
    const { dir, to, config } = copyOf('explore-v1/gw');
    const page = { alert_id: 'alr_1', target: 'webhook', status: 'firing', key: 'k', place: 1, summary: 'down' };
    await whileStopped(loadConfig(config, {}), async ({ db }) => {
      await db
        .updateTable('campaigns')
        .set({ state: 'queued', ended_at: null })
        .where('mode', '=', 'explore')
        .execute();
      await db
        .insertInto('alert_pages')
        .values({ ...page, state: 'pending', attempts: 0, next_at: '2001' })
        .execute();
    });
    await backUp(config, loadSetup(config), join(dir, 'backup'), new Date());

    const { configPath } = await restore(join(dir, 'backup'), to);

    await whileStopped(loadConfig(configPath, {}), async ({ db, explorationStore }) => {
      expect(await explorationStore.oldestFirst(['interrupted'])).toHaveLength(1);
      expect(await db.selectFrom('alert_pages').select('state').execute()).toEqual([{ state: 'dropped' }]);
    });
  });
});

describe('backing up', () => {
  it('closes every file, leaves a torn line out, and needs no secret of the config', async () => {
    const { dir, from, to, config } = copyOf('local-v1/gw');
    const whole = readFileSync(join(from, 'audit.log'), 'utf8');
    appendFileSync(join(from, 'audit.log'), '{"v":1,"seq":');
    edit(config, (keys) => ({ ...keys, audit_log_path: join(from, 'audit.log'), alert_webhook_url: 'env:HOOK' }));

    await backUp(config, loadSetup(config), to, new Date());
    const restored = await restore(to, join(dir, 'again'));

    expect(readFileSync(join(to, 'audit.log'), 'utf8')).toBe(whole);
    expect(modeOf(to)).toBe(0o700);
    expect([...new Set(readdirSync(to).map((name) => modeOf(join(to, name))))]).toEqual([0o600]);
    expect(loadSetup(restored.configPath).logPath).toBe(join(dir, 'again/audit.log'));
    expect((await restoreLines(restored, {})).join('\n')).toMatch(/does not load here yet: .*alert_webhook_url/);
  });

  it('never overwrites, and neither does a restore', async () => {
    const { from, config } = copyOf('local-v1/gw');
    const before = readdirSync(from);

    await expect(backUp(config, loadSetup(config), from, new Date())).rejects.toThrow(/is not empty/);
    await expect(restore(join(ROOT, 'test/fixtures/backup-v1'), from)).rejects.toThrow(/is not empty/);
    expect(readdirSync(from)).toEqual(before);
  });
});
