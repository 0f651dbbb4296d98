import { expect, it } from 'vitest';
import { judgePostgres } from '../../apps/cli/src/doctor/judge-gateway.ts';
import { judgeGateways } from '../../apps/cli/src/doctor/judge-gateways.ts';
import { startGateways } from '../support/gateways.ts';
import { needsPostgres } from '../support/postgres.ts';
import { freePort } from '../support/processes.ts';

it('names a gateway of another release, one that is out of reach, one that is lost and one that is stopped', async (context) => {
  needsPostgres(context);
  const { gateways, database } = await startGateways(2, { gateway: { gateway_timeout_seconds: 3 } });
  const [first, second] = gateways;
  const examine = async (env) => JSON.parse((await first.cli(['doctor', '-o', 'json'], { env })).stdout).findings;
  const finding = (code, severity) => ({ code, severity, message: expect.stringContaining(second.id) });
  await expect.poll(examine).toEqual([]);

  await database.query("update gateways set version = '0.0.1' where id = $1", [second.id]);
  expect(await examine()).toMatchObject([finding('GATEWAY_VERSIONS', 'warning')]);
  const { token } = await first.issue({ tags: ['web'] });
  expect(await examine({ MYRMEX_TOKEN: token })).toEqual([]);

  await second.gateway.stop();
  await expect.poll(examine).toMatchObject([finding('GATEWAY_IDLE', 'warning')]);

  second.gateway.configure({ peer_url: `http://127.0.0.1:${await freePort()}` });
  await second.gateway.start();
  await expect.poll(examine).toMatchObject([finding('GATEWAY_UNLINKED', 'error')]);

  await second.gateway.stop('SIGKILL');
  await expect.poll(examine).toMatchObject([finding('GATEWAY_LOST', 'error')]);
});

it('says when no gateway leads, and when the database is reached in the clear', () => {
  const drained = { id: 'gw-1', state: 'drained', leads: false, version: '1.0.0', linked: true };
  const removed = { ...drained, id: 'gw-2', state: 'removed', version: '0.1.0', linked: false };

  const findings = judgeGateways({ answered_by: 'gw-1', gateways: [drained, removed] });

  expect(findings.map(({ code }) => code)).toEqual(['GATEWAY_IDLE', 'NO_LEADER']);
  expect(judgePostgres({ in_clear: true })).toMatchObject([{ code: 'DATABASE_IN_CLEAR', severity: 'warning' }]);
});
