import { once } from 'node:events';
import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { connect, createServer } from 'node:tls';
import { decodeJoinToken, encodeJoinToken } from '@myrmex/protocol';
import { beforeEach, expect, it, onTestFinished } from 'vitest';
import { loadCertificate } from '../../apps/gateway/src/api/http/tls.ts';
import { loadSetup } from '../../apps/gateway/src/config/config.ts';
import { actEntry, linesOf } from '../leases/host.ts';
import { startGateways } from '../support/gateways.ts';
import { needsPostgres } from '../support/postgres.ts';
import { bin, must, run, scratch, until } from '../support/processes.ts';

beforeEach(needsPostgres);

const TRUE = { allowed_commands: [{ name: '/bin/true' }] };

const knownTo = (agent) => JSON.parse(readFileSync(join(agent.dir, 'gateways.json'), 'utf8'));
const holds = async (at) => (await at.api('/api/gateways')).body.gateways?.find(({ id }) => id === at.id).hosts === 1;
const headsOf = (agent) => linesOf(join(agent.dir, 'gateway_heads.jsonl'));

async function restartAt(agent, { url }) {
  await agent.stop();
  agent.configure({ gateway_addr: url });
  agent.launch();
  await until(
    () => agent.process.stderr.includes(`connected to ${url}`),
    () => agent.process.stderr,
  );
}

it('moves to a gateway that joined while it was connected, past one that hangs, and keeps its lease', async () => {
  const { gateways, addGateway } = await startGateways(1, { tls: true, gateway: { gateway_timeout_seconds: 60 } });
  const [one] = gateways;
  const act = actEntry(one.dir);
  const agent = await one.addAgent('web-1', { allowed_commands: [act] });
  const [two, three] = [await addGateway(), await addGateway()];
  await until(() => knownTo(agent).addresses.length === 3);
  await agent.reload({ gateway_addrs: [two.url] });
  expect((await one.call([act.name, 'inject', 'a'])).status).toBe('success');
  const told = linesOf(join(one.dir, 'inject a.env')).find((line) => line.startsWith('MYRMEX_OTHER_GATEWAYS'));
  expect(told.match(/127\.0\.0\.1 \d+/g).sort()).toEqual([two, three].map(({ port }) => `127.0.0.1 ${port}`).sort());

  two.gateway.process.signal('SIGSTOP');
  await one.gateway.stop('SIGKILL');
  await until(() => agent.process.stderr.includes(`connected to ${three.url}`));
  two.gateway.process.signal('SIGCONT');

  // One round of dialling was enough: it did not wait for the stopped gateway's turn to run out.
  expect(agent.process.stderr).not.toContain(`no tunnel to ${two.url}`);
  await until(async () => (await three.api('/api/leases')).body.leases.length === 1);
  expect(linesOf(join(one.dir, 'trace'))).toEqual(['inject a']);
});

it('shows nothing of its tunnel to what ends TLS at an address that only the database names', async () => {
  const { gateways, database } = await startGateways(2, { tls: true });
  const [one, two] = gateways;
  const agent = await one.addAgent('web-1', TRUE);
  const certificate = await loadCertificate({ ...loadSetup(two.gateway.configPath), folder: scratch() });
  let seen = '';
  const between = createServer(certificate, (near) => {
    const far = connect({ host: '127.0.0.1', port: two.port, rejectUnauthorized: false });
    for (const side of [near, far]) side.on('error', () => {}).on('data', (chunk) => (seen += chunk));
    near.pipe(far).pipe(near);
  });
  onTestFinished(() => void between.close());
  await once(between.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${between.address().port}`;
  await database.query("update gateways set url = $1 where id = 'gw-2'", [url]);
  await until(() => knownTo(agent).addresses.some((each) => each.url === url));

  await one.gateway.stop('SIGKILL');

  await until(() => agent.process.stderr.includes(`connected to ${url}`));
  await until(async () => (await two.call(['/bin/true'])).status === 'success');
  expect(['101 Switching', '/bin/true'].map((text) => seen.includes(text))).toEqual([true, false]);
});

it('leaves a drained gateway at once, and raises no alarm over the many chains that it sees', async () => {
  const { gateways } = await startGateways(2);
  const [one, two] = gateways;
  const agent = await one.addAgent('web-1', TRUE);
  for (let n = 0; n < 10; n++) await one.call(['/bin/true']);

  await one.api('/api/gateways/drain', { body: { gateway_id: one.id } });
  await until(() => holds(two));
  expect(agent.process.stderr).toContain('being drained; trying again in 0.0 s');
  await two.call(['/bin/true']);
  await one.gateway.stop();
  await one.gateway.start();
  await until(() => knownTo(agent).addresses.every(({ is_open }) => is_open));
  await restartAt(agent, one);
  expect((await one.call(['/bin/true'])).status).toBe('success');

  expect(agent.entries('alarm.raised')).toEqual([]);
  expect(new Set(headsOf(agent).map((line) => JSON.parse(line).log)).size).toBe(2);
  expect((await two.api('/api/status')).body.alarms).toEqual([]);
});

it('notices, after a restart elsewhere, that the chain to which it returns was cut', async () => {
  const { gateways, database } = await startGateways(2);
  const [one, two] = gateways;
  const agent = await two.addAgent('web-1', TRUE);
  await two.gateway.stop('SIGKILL');
  const before = scratch();
  cpSync(two.gateway.dir, before, { recursive: true, filter: (path) => !path.endsWith('.lock') });
  await two.gateway.start();
  await until(() => knownTo(agent).addresses.every(({ is_open }) => is_open));
  await restartAt(agent, two);
  await two.call(['/bin/true']);
  await two.gateway.stop('SIGKILL');
  await until(() => JSON.parse(headsOf(agent).at(-1)).log === `gateway/${one.id}`);

  rmSync(two.gateway.dir, { recursive: true });
  cpSync(before, two.gateway.dir, { recursive: true });
  for (const table of ['log_lines', 'log_ends']) await database.query(`delete from ${table} where gateway_id = 'gw-2'`);
  await two.gateway.start();
  await until(() => knownTo(agent).addresses.every(({ is_open }) => is_open));
  expect(agent.entries('alarm.raised')).toEqual([]);
  await restartAt(agent, two);

  const [alarm] = await until(() => agent.entries('alarm.raised').length > 0 && agent.entries('alarm.raised'));
  expect(alarm).toMatchObject({ kind: 'gateway_log_tampered', witnessed_log: 'gateway/gw-2' });
});

it('finds its way back after all that it knew was replaced, and then refuses the removed key', async () => {
  const { gateways, addGateway, database } = await startGateways(1);
  const [one] = gateways;
  const agent = await one.addAgent('web-1', TRUE);
  await agent.stop();
  const two = await addGateway();
  await two.gateway.stop('SIGKILL');
  await must(two.gateway.argv('rotate-key'));
  await two.gateway.start();
  const three = await addGateway('gw-3', two);
  for (const { id } of [one, two]) expect((await three.cli(['gateway', 'remove', id, '--force'])).code).toBe(0);
  await Promise.all([one, two].map(({ gateway }) => gateway.process.done));

  await restartAt(agent, three);
  await until(async () => (await three.call(['/bin/true'])).status === 'success');
  expect(knownTo(agent).keys).toMatchObject([{ log: 'gateway/gw-3' }]);

  // The removed gateway's folder runs again, on a database of its own, and says nothing of its removal.
  one.gateway.configure({ database_url: undefined });
  await one.gateway.start();
  await three.gateway.stop('SIGKILL');
  await agent.stop();
  agent.configure({ gateway_addr: one.url });
  agent.launch();
  await until(() => agent.process.stderr.includes('it is not our gateway'));
  expect(one.gateway.entries('agent.refused')).toEqual([]);
  expect(await database.query("select id from gateways where state <> 'removed'")).toEqual([{ id: 'gw-3' }]);
});

it('joins at any gateway with a token of any other, also after that one has rotated its key', async () => {
  const { gateways } = await startGateways(2);
  const [one, two] = gateways;
  await one.gateway.stop('SIGKILL');
  await must(one.gateway.argv('rotate-key'));
  await one.gateway.start();

  for (const [id, from, to] of [
    ['web-1', one, two],
    ['web-2', two, one],
  ]) {
    const token = encodeJoinToken({ ...decodeJoinToken(await from.enroll(id)), url: to.url });
    await until(async () => (await run(bin('myrmex-agent', 'join', token, '--dir', join(one.dir, id)))).code === 0);
    const { keys } = knownTo({ dir: join(one.dir, id) });
    const inForce = (await one.api('/api/gateways')).body.gateways.map(({ public_key }) => public_key);
    expect(keys.map(({ key }) => key).sort()).toEqual(inForce.sort());
  }
});
