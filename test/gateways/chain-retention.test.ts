import { rmSync } from 'node:fs';
import { beforeEach, expect, it } from 'vitest';
import { loadConfig } from '../../apps/gateway/src/config/config.ts';
import { openRetention } from '../../apps/gateway/src/features/retention/retention.ts';
import { openServices } from '../../apps/gateway/src/server/services.ts';
import { startGateways } from '../support/gateways.ts';
import { needsPostgres } from '../support/postgres.ts';
import { until } from '../support/processes.ts';

beforeEach(needsPostgres);

/** One pass of a stopped gateway's retention, as its leader would make it 500 days from now. */
async function passLater({ gateway }) {
  const { setup, policy } = loadConfig(gateway.configPath, {});
  const fail = (message) => expect.soft(message).toBeUndefined();
  const now = () => new Date(Date.now() + 500 * 86_400_000);
  const services = await openServices({ setup, policy: () => policy, logger: { warn: fail, error: fail }, now });
  const { logCopy, logChecks, chains } = services;
  try {
    await logCopy.follow();
    await until(async () => {
      await logChecks.catchUp([]);
      return chains.all.every((chain) => logChecks.verdict(chain).state === 'verified');
    });
    await openRetention({ ...services, membership: { isLeading: true } }, () => 0).pass();
  } finally {
    await services.close();
  }
  // It holds heads that are younger than the lines which are now said to have expired.
  for (const end of ['', '-wal']) rmSync(`${gateway.logPath}.index${end}`, { force: true });
}

it('prunes its own copy with its files, and that of a gateway that is gone, and still notices a missing one', async () => {
  const { gateways, database } = await startGateways(2, { gateway: { audit_rotate_bytes: 4096 } });
  const [gone, kept] = gateways;
  for (let n = 0; n < 20; n++) for (const each of gateways) await each.issue({ name: `t${n}` });
  for (const { gateway } of gateways) await gateway.stop();
  const verify = async () => JSON.parse((await kept.cli(['audit', 'verify', '-o', 'json'])).stdout);

  await passLater(kept);

  await kept.gateway.start();
  const { outcome, logs } = await verify();
  expect(outcome).toBe('passed');
  expect(logs).toMatchObject([
    { total_entries: 1, pruned: { signed_by: `gateway/${kept.id}`, retention_days: 400 } },
    { pruned: { through_seq: expect.any(Number) } },
  ]);
  const verdicts = async () => (await kept.api('/api/audit/verdicts')).body.logs;
  await expect.poll(verdicts).toMatchObject(Array(2).fill({ state: 'verified', pruned: {}, unread: false }));
  expect(await database.query(`select from log_lines where line like '%"event":"gateway.introduced"%'`)).toEqual([]);

  await database.query('update log_ends set pruned_by = null');
  expect((await verify()).logs[0].problems).toMatchObject([{ reason: expect.stringContaining('earlier lines') }]);

  await database.query(`delete from key_lines; delete from gateways where id = '${gone.id}';
    delete from log_lines where gateway_id = '${gone.id}'; delete from log_ends where gateway_id = '${gone.id}'`);
  expect((await verify()).logs).toContainEqual(
    expect.objectContaining({ log: `gateway/${gone.id}`, outcome: 'failed' }),
  );
});

it('holds to a pruning after the gateway that signed it is removed', async () => {
  const { gateways, addGateway } = await startGateways(2);
  const [, signer] = gateways;
  for (const { gateway } of gateways) await gateway.stop();
  await passLater(signer);
  await signer.gateway.start();
  const third = await addGateway();

  expect((await third.cli(['gateway', 'remove', signer.id, '--force'])).code).toBe(0);

  const { outcome, logs } = JSON.parse((await third.cli(['audit', 'verify', '-o', 'json'])).stdout);
  expect([outcome, logs[0].pruned?.signed_by]).toEqual(['passed', `gateway/${signer.id}`]);
});
