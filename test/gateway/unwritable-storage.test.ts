import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, it, onTestFinished } from 'vitest';
import { smallDisk } from '../crashes/small-disk.ts';
import { startFleet } from '../support/fleet.ts';
import { ROOT, scratch } from '../support/processes.ts';
import { startReceiver } from '../support/receiver.ts';

/** test/gateways/database-outages.test.ts does the same for PostgreSQL. */
async function watchedFleet({ gateway, ...options }) {
  const receiver = await startReceiver();
  const fleet = await startFleet({
    ...options,
    sqlite: true,
    gateway: { alert_webhook_url: receiver.url, ...gateway },
  });
  const readiness = () => fleet.api('/readyz', { token: null });
  return { fleet, receiver, readiness, pages: () => receiver.pages };
}

const DATABASE = { kind: 'storage_unwritable', dimension: 'database' };

it('a full disk shows in readiness, status, the doctor and a page, and so does its end', async (context) => {
  const disk = await smallDisk(context);
  const { fleet, receiver, readiness, pages } = await watchedFleet({
    allowed_commands: [{ name: 'true' }],
    gatewayDir: join(disk.dir, 'gw'),
    gateway: { metrics_enabled: true },
  });
  expect(await readiness()).toMatchObject({ status: 200 });
  receiver.answer = () => (receiver.requests.length === 0 ? 500 : 200);

  await disk.fill(() => fleet.call(['true']));

  const message = expect.stringContaining('database cannot be written: its disk is full');
  await expect.poll(pages).toMatchObject([{ ...DATABASE, status: 'firing', message }]);
  expect(await readiness()).toMatchObject({ status: 503, body: { error: { code: 'STORE_UNWRITABLE', message } } });
  expect(await fleet.api('/healthz')).toMatchObject({ status: 200 });
  expect((await fleet.cli(['status'])).stdout).toMatch(/UNWRITABLE: .* its disk is full.*Alerts: +1 firing/s);
  expect(await fleet.cli(['doctor'])).toMatchObject({ code: 1, stdout: message });
  expect((await fleet.api('/metrics')).text).toContain('myrmex_alerts_firing{kind="storage_unwritable"} 1');
  const { alerts, next } = (await fleet.api('/api/alerts?limit=1')).body;
  expect(alerts).toMatchObject([DATABASE]);
  expect((await fleet.api(`/api/alerts?before=${next}`)).body).toEqual({ alerts: [], next: null });

  disk.free();

  await expect.poll(readiness).toMatchObject({ status: 200 });
  await expect.poll(pages).toMatchObject([{ status: 'firing' }, { ...DATABASE, status: 'resolved' }]);
  expect((await fleet.api('/api/status')).body).toMatchObject({ unwritable: [], alerts: { firing: 0 } });
  const stored = new Sqlite(join(fleet.gateway.dir, 'gateway.db'), { readonly: true });
  onTestFinished(() => void stored.close());
  await expect.poll(() => stored.prepare('select id from alerts').all()).toEqual([{ id: pages()[0].alert_id }]);
});

it('receivers hear of the end though the gateway was killed while its disk was full', async (context) => {
  const disk = await smallDisk(context);
  const { fleet, pages } = await watchedFleet({
    allowed_commands: [{ name: 'true' }],
    gatewayDir: join(disk.dir, 'gw'),
  });
  await disk.fill(() => fleet.call(['true']));
  await expect.poll(pages).toMatchObject([{ status: 'firing' }]);

  await fleet.gateway.stop('SIGKILL');
  disk.free();
  await fleet.gateway.start();

  await expect.poll(() => pages().at(-1)).toMatchObject({ key: pages()[0].key, status: 'resolved' });
});

it('a read-only log is found with no call to show it, and its path is told to no stranger', async () => {
  const { fleet, readiness, pages } = await watchedFleet({ agent: false });

  chmodSync(fleet.gateway.logPath, 0o400);

  await expect.poll(pages).toMatchObject([{ key: 'storage_unwritable:audit_log', status: 'firing' }]);
  const refusal = await readiness();
  expect(refusal).toMatchObject({ status: 503, body: { error: { code: 'AUDIT_LOG_UNWRITABLE' } } });
  expect(refusal.text).not.toContain(fleet.gateway.dir);

  chmodSync(fleet.gateway.logPath, 0o600);

  await expect.poll(pages).toMatchObject([{ status: 'firing' }, { status: 'resolved' }]);
  expect(await readiness()).toMatchObject({ status: 200 });
  expect(fleet.gateway.entries('storage.failed')).toMatchObject([{ part: 'audit_log' }]);
});

it("an agent's disk that hangs fires a page, and so does its end", async () => {
  const TEST_HANG = join(scratch(), 'hang');
  const { fleet, pages } = await watchedFleet({
    allowed_commands: [{ name: 'true' }],
    agentEnv: { TEST_HANG, NODE_OPTIONS: `--require ${join(ROOT, 'test/gateway/hanging-disk.cjs')}` },
  });

  writeFileSync(TEST_HANG, '');
  const call = fleet.call(['true']);

  const message = expect.stringContaining('disk does not answer');
  await expect
    .poll(pages, { timeout: 30_000 })
    .toMatchObject([{ kind: 'storage_unwritable', status: 'firing', message }]);

  rmSync(TEST_HANG);

  await call;
  await expect.poll(pages).toMatchObject([{ status: 'firing' }, { status: 'resolved' }]);
});

it('a disk that hangs shows in readiness and a page, and callers are refused and not kept waiting', async () => {
  const TEST_HANG = join(scratch(), 'hang');
  const { fleet, readiness, pages } = await watchedFleet({
    allowed_commands: [{ name: 'true' }],
    gatewayEnv: { TEST_HANG, NODE_OPTIONS: `--require ${join(ROOT, 'test/gateway/hanging-disk.cjs')}` },
  });

  writeFileSync(TEST_HANG, '');

  // The entry about this refusal is the write that hangs.
  expect(await fleet.api('/api/status', { token: 'wrong' })).toMatchObject({ status: 401 });
  const message = expect.stringContaining('disk does not answer');
  expect(await readiness()).toMatchObject({ status: 503, body: { error: { message } } });
  await expect.poll(pages).toMatchObject([{ kind: 'storage_unwritable', status: 'firing', message }]);
  expect(await fleet.call(['true'])).toMatchObject({ status: 'denied', error: { message } });

  rmSync(TEST_HANG);

  await expect.poll(readiness).toMatchObject({ status: 200 });
  expect(await fleet.call(['true'])).toMatchObject({ status: 'success' });
  expect(fleet.gateway.entries('call.denied')).toHaveLength(1);
});
