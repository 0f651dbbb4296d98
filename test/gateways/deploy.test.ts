// There is no engine or cluster here. Each container's entry point runs as a plain process, on a real PostgreSQL.
import { copyFileSync, existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { decodeGatewayToken, encodeGatewayToken } from '../../apps/gateway/src/features/gateways/join-protocol.ts';
import { selfInvitation } from '../../apps/gateway/src/features/gateways/self-invitation.ts';
import { checker, deployed } from '../deploy/checkers.ts';
import { node, render } from '../deploy/pods.ts';
import { script } from '../support/fleet.ts';
import { findProgram, needs } from '../support/needs.ts';
import { startPostgres } from '../support/postgres.ts';
import { bin, freePort, must, run, scratch, start, until } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';

const JOIN_SECRET = 'a-join-secret-of-32-characters-or-more';
const QUICK = { start_orchestrator: false, gateway_timeout_seconds: 4 };

const newAddress = async () => `127.0.0.1:${await freePort()}`;
const serve = (pod, more) => pod.serve('gateway', '"listening"', { MYRMEX_HTTP_ADDR: pod.address, ...more });

function clientOf({ state }, address) {
  const env = {
    MYRMEX_URL: `https://${address}`,
    MYRMEX_TOKEN: readFileSync(join(state, 'admin.token'), 'utf8').trim(),
    MYRMEX_CA: join(scratch(), 'ca.pem'),
  };
  copyFileSync(join(state, 'tls_cert.pem'), env.MYRMEX_CA);
  const myrmex = (...args) => must(bin('myrmex', ...args), { env });
  const states = async () =>
    JSON.parse(await myrmex('gateway', 'list', '-o', 'json')).gateways.map(({ state }) => state);
  /** Gives the status and the body. */
  async function curl(url, ...more) {
    const auth = ['--cacert', env.MYRMEX_CA, '-H', `Authorization: Bearer ${env.MYRMEX_TOKEN}`];
    const { stdout } = await run(['curl', '-s', '-w', '%{http_code}', ...auth, ...more, url]);
    return { status: Number(stdout.slice(-3)), text: stdout.slice(0, -3) };
  }
  return { myrmex, states, curl };
}

it("the chart's pods move from SQLite, join by themselves, and get over a lost volume", async (context) => {
  needs(context, { programs: ['curl'] });
  const postgres = await startPostgres();
  const [database, relay, address] = [
    await postgres.createDatabase(),
    await startRelay(postgres.port),
    await newAddress(),
  ];
  const values = { publicUrl: `https://${address}`, config: QUICK };
  const lone = (await render(context, { gateway: values })).gateway;
  const several = (await render(context, { gateway: { ...values, replicas: 3, databaseSecret: 'db' } })).gateway;
  const podOf = async (n, secret) => ({
    ...node(`chaos-gateway-${n}`, several, { url: database.url, join_secret: JOIN_SECRET, ...secret }),
    address: n === 0 ? address : await newAddress(),
  });
  const pods = [await podOf(0), await podOf(1), await podOf(2, { url: database.urlAt(relay.port) })];

  const before = { ...node('chaos-gateway-0', lone), address };
  const onSqlite = await serve(before);
  const { myrmex, curl } = clientOf(before, address);
  await myrmex('token', 'create', '--name', 'from-before', '--role', 'read-only');
  await onSqlite.stop();
  await must(['cp', '-a', before.state, pods[0].state]);
  const { states } = clientOf(before, pods[1].address);
  const running = await Promise.all(pods.map((pod) => serve(pod)));

  expect(await states()).toEqual(['running', 'running', 'running']);
  expect(await myrmex('token', 'list')).toContain('from-before');
  expect(new Set(pods.map(({ state }) => readFileSync(join(state, 'host_key.pub'), 'utf8'))).size).toBe(3);
  expect((await database.query('select peer_url from gateways')).map(({ peer_url }) => peer_url).sort()).toEqual(
    pods.map((pod) => `https://${pod.address}`).sort(),
  );
  for (const { state } of pods)
    expect(readFileSync(join(state, 'effective_config.json'), 'utf8')).not.toMatch(/database-password|a-join-secret/);

  const stranger = await podOf(3, { join_secret: `not-${JOIN_SECRET}` });
  const trying = stranger.launch('gateway', { MYRMEX_HTTP_ADDR: stranger.address });
  await until(() => trying.stderr.includes('cannot join'));
  await trying.stop();
  expect(existsSync(join(`${stranger.state}.joining`, 'token_key'))).toBe(false);

  // The secret alone opens a channel, but finds no invitation: not even one that an admin has made.
  const admins = decodeGatewayToken(await myrmex('gateway', 'enroll', 'thief'));
  const secret = selfInvitation(admins.name, JOIN_SECRET).key.toString('hex');
  const forged = encodeGatewayToken({ ...admins, secret, is_self: true });
  expect(await run(bin('myrmex-gateway', 'join', forged, '--dir', scratch()))).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('unknown join token'),
  });

  await running[0].stop('SIGKILL');
  rmSync(pods[0].state, { recursive: true });
  await serve(pods[0]);
  await expect.poll(states).toEqual(['lost', 'running', 'running', 'running']);
  expect(await myrmex('audit', 'verify', '--gateway')).toContain('gateway/chaos-gateway-0-');

  const { path } = several.pod.containers[0].readinessProbe.httpGet;
  const probes = (at) => Promise.all(pods.map(async (pod) => (await curl(`https://${pod.address}${at}`)).status));
  relay.freeze();
  await expect.poll(() => probes(path)).toEqual([200, 200, 503]);
  await postgres.stop();
  await expect.poll(() => probes('/readyz')).toEqual([503, 503, 503]);
  expect(await probes(path)).toEqual([200, 200, 200]);
}, 180_000);

it("the compose file's gateways start at once, and serve through its balancer while one dies", async (context) => {
  needs(context, { programs: ['curl', 'haproxy'] });
  const [postgres, dir, address] = [await startPostgres(), scratch(), await newAddress()];
  const database = await postgres.createDatabase();
  const argv = [checker(context, 'docker-compose'), '-f', deployed('docker/compose.several.yaml'), 'config'];
  expect(await run(argv)).toMatchObject({ stderr: expect.stringContaining('set it in .env') });
  const env = {
    MYRMEX_DATABASE_PASSWORD: 'p',
    MYRMEX_JOIN_SECRET: JOIN_SECRET,
    MYRMEX_PUBLIC_URL: `https://${address}`,
  };
  const { services } = JSON.parse(await must([...argv, '--format', 'json'], { env }));
  for (const { source } of Object.values(services).flatMap(({ volumes }) =>
    volumes.filter(({ type }) => type === 'bind'),
  ))
    expect(existsSync(source), source).toBe(true);

  // The containers' names and paths stand for ports and files of this machine.
  const MYRMEX_PEM = join(dir, 'myrmex.pem');
  const gateways = [];
  for (const name of ['gw-1', 'gw-2', 'gw-3']) {
    const given = Object.entries(services[name].environment).map(([name, value]) => ({ name, value }));
    const pod = { containers: [{ name: 'gateway', args: ['gateway'], env: given }] };
    gateways.push({ ...node(name, { pod, settings: JSON.stringify(QUICK) }), address: await newAddress() });
  }
  const more = { MYRMEX_DATABASE_URL: database.url, MYRMEX_PEM };
  const running = await Promise.all(gateways.map((each) => serve(each, more)));
  expect(statSync(MYRMEX_PEM).mode & 0o777).toBe(0o600);
  const config = services.balancer.volumes[0].source;
  const haproxy = findProgram('haproxy');
  await must([haproxy, '-c', '-f', config], { env: { ...services.balancer.environment, MYRMEX_PEM } });
  const addresses = Object.fromEntries(gateways.map((each, n) => [`MYRMEX_GATEWAY_${n + 1}`, each.address]));
  const balancer = start([haproxy, '-f', config], { env: { ...addresses, MYRMEX_PEM, MYRMEX_LISTEN: address } });
  onTestFinished(() => balancer.stop());
  const { myrmex, states, curl } = clientOf(gateways[0], address);
  await expect.poll(states).toEqual(['running', 'running', 'running']);

  const slow = script(dir, 'slow', `echo ran >> ${dir}/ran; until [ -e ${dir}/go ]; do sleep 0.05; done`);
  const box = node(
    'box-1',
    {
      pod: { containers: ['join', 'agent'].map((name) => ({ name, args: [name], env: [] })) },
      settings: JSON.stringify({ allowed_commands: [{ name: slow }] }),
    },
    { token: await myrmex('agent', 'enroll', 'box-1') },
  );
  await box.launch('join', { MYRMEX_JOIN_TOKEN_FILE: join(box.root, 'etc/myrmex-join/token') }).done;
  await box.serve('agent', 'connected to', { MYRMEX_SETTINGS: join(box.root, 'etc/myrmex/settings.json') });
  await expect.poll(() => myrmex('agent', 'list')).toContain('online');

  const body = JSON.stringify({ name: 'box-1__run_command', arguments: { name: slow } });
  const calling = curl(`https://${address}/api/call`, '-d', body);
  await until(() => existsSync(join(dir, 'ran')));
  const sender = gateways.findIndex(({ state }) =>
    readFileSync(join(state, 'audit.log'), 'utf8').includes('"call.started"'),
  );
  await running[sender].stop('SIGKILL');
  script(dir, 'go', '');
  const { status, text } = await calling;
  expect(status, text).toBe(200);
  const result = async () => JSON.parse((await curl(`https://${address}/api/calls/${JSON.parse(text).call_id}`)).text);
  await expect.poll(result).toMatchObject({ status: 'success' });
  expect(readFileSync(join(dir, 'ran'), 'utf8')).toBe('ran\n');

  await serve(gateways[sender], more);
  expect((await running[(sender + 1) % 3].stop()).code).toBe(0);
  await expect.poll(() => myrmex('exec', 'box-1', '--', slow).then(() => true)).toBe(true);

  await postgres.stop();
  await until(() => balancer.stdout.includes('ready has no server available'));
  expect(await curl(`https://${address}/api/halt`, '-d', '{}')).toMatchObject({ status: 200 });
}, 180_000);
