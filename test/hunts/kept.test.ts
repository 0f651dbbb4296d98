import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { restore } from '../../apps/gateway/src/commands/restore.ts';
import { whileStopped } from '../../apps/gateway/src/commands/while-stopped.ts';
import { loadConfig } from '../../apps/gateway/src/config/config.ts';
import { bin, must, ROOT, scratch } from '../support/processes.ts';

function keptHunt() {
  const dir = scratch();
  cpSync(join(ROOT, 'test/fixtures/hunt-v1'), dir, { recursive: true });
  const id = readFileSync(join(dir, 'campaign_id'), 'utf8').trim();
  return { dir, id, configPath: join(dir, 'gw/gateway_config.json') };
}

const open = (configPath, work) => whileStopped(loadConfig(configPath, {}), work);

it('a hunt that was stored in format 1 still opens, and one of a later format says to upgrade', async () => {
  const { id, configPath } = keptHunt();
  await open(configPath, async ({ hunts, db }) => {
    expect(await hunts.reportOf(id)).toMatchObject({
      ending: 'exhausted',
      bounds: { seed: 1, menu: [{ kind: 'own' }, { kind: 'own' }] },
      findings: [{ faults: [expect.stringContaining('kill')], reproduced: { failed: 4, of: 4 } }],
    });

    await db.updateTable('hunts').set({ version: 2 }).execute();
    await expect(hunts.reportOf(id)).rejects.toThrow('upgrade myrmex-gateway');
  });
});

it('a restore interrupts a hunt that was open, and keeps its findings', async () => {
  const { dir, id, configPath } = keptHunt();
  const { findings } = await open(configPath, async ({ hunts, huntStore }) => {
    await huntStore.move(id, ['finished'], { state: 'running', ended_at: null });
    return hunts.reportOf(id);
  });
  await must(bin('myrmex-gateway', 'backup', '--out', join(dir, 'backup'), '--config', configPath));

  const restored = await restore(join(dir, 'backup'), join(dir, 'restored'));

  await open(restored.configPath, async ({ hunts, huntStore }) => {
    expect((await huntStore.find(id)).state).toBe('interrupted');
    expect((await hunts.reportOf(id)).findings).toEqual(findings);
  });
  expect(findings).toHaveLength(1);
});
