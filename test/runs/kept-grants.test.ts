import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, it, onTestFinished } from 'vitest';
import { bin, freePort, must, ROOT, run, scratch, start, until } from '../support/processes.ts';

const WHY = 'its approver was not shown which faults act together, for how long or under which guard';

/** Starts today's daemons in the kept folders, with every grant as far from lapsing as when it was stored. */
async function upgrade() {
  const [cwd, address] = [scratch(), `127.0.0.1:${await freePort()}`];
  cpSync(join(ROOT, 'test/fixtures/grants-v1'), cwd, { recursive: true });
  const database = new Sqlite(join(cwd, 'gw/gateway.db'));
  database.exec("update grants set expires_at = '2999-01-01T00:00:00.000Z'").close();
  const configs = { gateway: 'gw/gateway_config.json', agent: 'ag/agent_config.json' };
  const token = await must(bin('myrmex-gateway', 'admin-token', '--config', configs.gateway), { cwd });
  for (const [name, config] of Object.entries(configs)) {
    const path = join(cwd, config);
    writeFileSync(path, readFileSync(path, 'utf8').replace('127.0.0.1:17841', address));
    const daemon = start(bin(`myrmex-${name}`, '--config', config), { cwd });
    onTestFinished(() => daemon.stop('SIGKILL'));
    await until(() => /listening|connected to/.test(daemon.stderr));
  }
  const as = (MYRMEX_TOKEN) => (line) =>
    run(bin('myrmex', ...line.split(' ')), { cwd, env: { MYRMEX_URL: `http://${address}`, MYRMEX_TOKEN } });
  const admin = as(token);
  await expect.poll(async () => (await admin('agent list')).stdout).toMatch(/web-1 +online/);
  const ci = as((await admin('token create --name ci --role operator')).stdout.trim());
  const bob = as((await admin('token create --name bob --role approver')).stdout.trim());
  return { admin, bob, ci, json: async (line) => JSON.parse((await admin(`${line} -o json`)).stdout) };
}

it('the grants that release 0.1.0 stored cover no more than their approvers saw, and all else opens whole', async () => {
  const { admin, bob, ci, json } = await upgrade();
  const revoked = { state: 'revoked', reason: expect.stringContaining(WHY) };

  expect((await json('approval list --all')).approvals).toMatchObject([
    { kind: 'call', state: 'pending' },
    { kind: 'run', ...revoked },
    {
      kind: 'standing',
      state: 'approved',
      calls: [{ argv: expect.arrayContaining(['myrmex-trial']) }, {}, {}, {}, {}],
    },
    { requester: 'schedule.nightly', ...revoked },
    { requester: 'ci', uses: 1, approver: 'bob', ...revoked },
  ]);
  await expect.poll(async () => (await json('campaign list')).campaigns[0].error?.message).toContain(WHY);
  const task = await admin('schedule run nightly');
  expect({ code: task.code, output: task.stdout + task.stderr }).toEqual({
    code: 3,
    output: expect.stringContaining(WHY),
  });
  const asking = await ci('run marker.yaml --agent web-1 --no-wait');
  expect(asking).toMatchObject({ code: 5, stderr: expect.stringContaining(WHY) });
  expect((await admin('approval list --state pending')).stdout).toMatch(
    /Why it asks: +apr_\w+ was revoked by the upgrade/,
  );

  await bob('approval grant --plan marker.yaml --agent web-1 --to ci --ttl 1d');
  expect((await ci('run marker.yaml --agent web-1')).stdout).toContain('1 passed');
  const earlier = (await json('campaign list')).campaigns.at(-1);
  for (const check of [`campaign verify ${earlier.id}`, 'audit verify --gateway', 'audit verify --agent web-1'])
    expect((await admin(check)).stdout).toContain('PASSED');
  expect((await json('status')).alarms).toEqual([]);
});
