// There is no engine or cluster here. The entry point runs as a plain process, with what the chart gives a container.

import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { AgentConfigFile } from '../../apps/agent/src/base/config.ts';
import { GatewayConfigFile } from '../../apps/gateway/src/config/keys.ts';
import { readConfig } from '../../packages/config/src/index.ts';
import { bin, freePort, must, ROOT, run } from '../support/processes.ts';
import { checker, deployed } from './checkers.ts';
import { CHART, node, render } from './pods.ts';

const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

it('helm finds no fault in the chart, whose version is that of the package', async (context) => {
  expect(await must([checker(context, 'helm'), 'lint', '--strict', CHART])).toContain('0 chart(s) failed');
  expect(parse(readFileSync(join(CHART, 'Chart.yaml'), 'utf8')).appVersion).toBe(manifest.version);
  const { gateway, agent } = parse(readFileSync(join(CHART, 'values.yaml'), 'utf8'));
  for (const { image } of [gateway, agent]) expect(image.split(':')[1]).toBe(manifest.version);
});

it.for([
  [{ agent: { config: { agent_id: 'shared' } } }, 'each node has its own'],
  [{ gateway: { replicas: 2 } }, 'need PostgreSQL'],
  [{ gateway: { config: { database_url: 'postgres://x/y' } } }, 'put it into a Secret'],
  [{ gateway: { databaseSecret: 'db', config: { gateway_id: 'same' } } }, 'each pod has its own'],
  [{ gateway: { databaseSecret: 'db', networkPolicy: { enabled: true } } }, 'say where PostgreSQL is'],
  [{ agent: { hostAcess: true } }, 'hostAcess'],
])('the chart refuses %j', ([values, words], context) => expect(render(context, values)).rejects.toThrow(words));

it('the chart keeps tokens from the agent, and gives it the node only when asked', async (context) => {
  const plain = await render(context, { gateway: { enabled: false } });
  expect(plain.gateway.pod).toBeUndefined();
  expect(plain.agent.pod.hostPID ?? plain.agent.pod.hostNetwork).toBeUndefined();
  expect(plain.agent.pod.securityContext.runAsUser).toBe(1000);
  expect(plain.agent.pod.containers[0].securityContext.capabilities).toEqual({ drop: ['ALL'], add: [] });
  expect(plain.agent.pod.containers[0].volumeMounts.map(({ name }) => name)).not.toContain('join');

  const { gateway, agent } = await render(context, {
    gateway: {
      tlsSecret: 'tls',
      envSecret: 'env',
      storageClass: 'fast',
      config: { audit_rotate_bytes: 2 ** 30, metrics_enabled: false },
    },
    agent: { hostAccess: true, envSecret: 'env' },
  });
  expect(agent.pod).toMatchObject({ hostPID: true, hostNetwork: true, securityContext: { runAsUser: 0 } });
  expect(agent.pod.containers[0].volumeMounts).toContainEqual({ name: 'faults', mountPath: '/run/myrmex-chaos' });
  expect(GatewayConfigFile.parse(JSON.parse(gateway.settings))).toMatchObject({
    public_url: 'https://chaos-gateway.lab.svc:8443',
    tls_key_path: '/etc/myrmex-tls/tls.key',
    audit_rotate_bytes: 2 ** 30,
    metrics_enabled: false,
  });
});

it('each node joins as itself, once, and keeps that identity in its next pod', async (context) => {
  const address = `127.0.0.1:${await freePort()}`;
  const allowed_commands = [{ name: 'echo', forms: [{ args: [{ int: [1, 9] }] }] }];
  const chart = await render(context, {
    gateway: { publicUrl: `https://${address}`, config: { start_orchestrator: false } },
    agent: { config: { allowed_commands } },
  });
  const gateway = node('control', chart.gateway);
  await gateway.serve('gateway', '"listening"', { MYRMEX_HTTP_ADDR: address });
  const env = {
    MYRMEX_URL: `https://${address}`,
    MYRMEX_TOKEN: readFileSync(join(gateway.state, 'admin.token'), 'utf8'),
    MYRMEX_CA: join(gateway.state, 'tls_cert.pem'),
  };
  const myrmex = (...args) => must(bin('myrmex', ...args), { env });
  const [a, b] = await Promise.all(['node-a', 'node-b'].map((id) => myrmex('agent', 'enroll', id)));
  const tokens = { 'node-a': a, 'mixed-up': b };
  const nodes = ['node-a', 'mixed-up', 'new'].map((name) => node(name, chart.agent, tokens));

  expect(await Promise.all(nodes.map(({ launch }) => launch('join').done))).toMatchObject([
    { code: 0 },
    { code: 2, stderr: expect.stringContaining('identity of node-b, but this is mixed-up') },
    { code: 2, stderr: expect.stringContaining('there is no join token') },
  ]);

  const [{ root, launch, serve }] = nodes;
  expect(await launch('join').done).toMatchObject({ code: 0, stderr: expect.stringContaining('joined already') });
  const agent = await serve('agent', 'connected to');
  await expect.poll(() => myrmex('exec', 'node-a', '--', 'echo', '7')).toContain('7');
  expect((await agent.stop()).code).toBe(0);

  writeFileSync(join(root, 'etc/myrmex/settings.json'), '{');
  expect(await launch('agent').done).toMatchObject({ code: 2, stderr: expect.stringContaining('plain JSON') });
});

it('compose accepts its file, whose settings the daemons accept and whose images copy only what is shipped', async (context) => {
  const argv = [
    checker(context, 'docker-compose'),
    '-f',
    deployed('docker/compose.yaml'),
    'config',
    '--format',
    'json',
  ];
  const { code, stdout, stderr } = await run(argv);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const schemas = {
    gateway: GatewayConfigFile,
    agent: AgentConfigFile.omit({ agent_id: true, gateway_host_key: true }),
  };
  for (const [name, schema] of Object.entries(schemas)) {
    const { build, volumes, environment } = JSON.parse(stdout).services[name];
    const { source } = volumes.find(({ target }) => target === environment.MYRMEX_SETTINGS);
    expect(readConfig(source, schema).value).toMatchObject(JSON.parse(readFileSync(source, 'utf8')));

    const copies = readFileSync(join(build.context, build.dockerfile), 'utf8').match(/^COPY (?!--from).*/gm);
    for (const path of copies.flatMap((line) => line.split(' ').slice(1, -1))) {
      expect(existsSync(join(build.context, path)), path).toBe(true);
      const shipped = [...manifest.files, ...manifest.bundleDependencies.map((name) => `node_modules/${name}`)];
      expect(
        shipped.some((entry) => `${path}/`.startsWith(`${entry}/`)),
        path,
      ).toBe(true);
    }
  }
});

it('with hostAccess, the chart lets faults reach the node and compete with its pods', async (context) => {
  const agentOf = async (agent, version = '1.31.0') => {
    const { template } = (await render(context, { agent }, '--kube-version', version)).agent;
    const [{ securityContext, resources }] = template.spec.containers;
    const annotation = template.metadata.annotations['container.apparmor.security.beta.kubernetes.io/agent'];
    return [securityContext.appArmorProfile?.type, annotation, resources.requests.cpu];
  };

  expect(await agentOf({})).toEqual([undefined, undefined, '10m']);
  expect(await agentOf({ hostAccess: true })).toEqual(['Unconfined', undefined, '500m']);
  expect(await agentOf({ hostAccess: true }, '1.29.4-gke.1')).toEqual([undefined, 'unconfined', '500m']);
  expect(await agentOf({ hostAccess: true, resources: { requests: { cpu: 2 } } })).toContain(2);
  expect(await agentOf({ hostAccess: true, resources: { limits: { cpu: '200m' } } })).toContain('200m');
});

it('with hostAccess, the agent is exempt from the OOM killer, or says that it lacks the right', async (context) => {
  const { agent } = await render(context, { agent: { hostAccess: true } });
  expect(agent.pod.containers[0].securityContext.capabilities.add).toContain('SYS_RESOURCE');
  const { root, state, launch } = node('node-a', agent);
  mkdirSync(state);
  writeFileSync(join(state, 'agent_config.json'), '{}');
  rmSync(join(root, 'bin/myrmex-agent'));
  writeFileSync(join(root, 'bin/myrmex-agent'), '#!/bin/sh\ncat /proc/self/oom_score_adj\n', { mode: 0o755 });
  const hasRight = (await run(['sh', '-c', 'echo -1000 >/proc/self/oom_score_adj'])).code === 0;

  expect(await launch('agent').done).toMatchObject(
    hasRight ? { code: 0, stdout: '-1000\n' } : { code: 0, stderr: expect.stringContaining('CAP_SYS_RESOURCE') },
  );
});

it('the chart gives several gateways time to drain, a disruption budget and a network policy', async (context) => {
  const lone = await render(context, {});
  expect(lone.objects.map(({ kind }) => kind).filter((kind) => /Budget|Policy/.test(kind))).toEqual([]);

  const database = [{ ipBlock: { cidr: '10.0.0.5/32' } }];
  const { objects, gateway } = await render(context, {
    gateway: {
      replicas: 3,
      databaseSecret: 'db',
      config: { drain_seconds: 90.5 },
      networkPolicy: { enabled: true, database },
    },
  });
  const specOf = (kind) => objects.find((each) => each.kind === kind).spec;
  const { replicas, selector } = specOf('StatefulSet');
  const ofPeers = { ports: [{ port: 8443 }], to: [{ podSelector: selector }] };

  expect([replicas, gateway.pod.terminationGracePeriodSeconds]).toEqual([3, 121]);
  expect(specOf('Service').publishNotReadyAddresses).toBe(false);
  expect(specOf('PodDisruptionBudget')).toEqual({ maxUnavailable: 1, selector });
  expect(specOf('NetworkPolicy')).toMatchObject({
    podSelector: selector,
    egress: [ofPeers, { ports: [{ port: 53 }, { port: 53 }] }, { to: database, ports: [{ port: 5432 }] }],
  });
});

it('the chart, the compose file and the unit all wait for longer than a gateway drains by default', async (context) => {
  const { gateway } = await render(context, { gateway: { databaseSecret: 'db' } });
  const waits = [
    gateway.pod.terminationGracePeriodSeconds,
    /stop_grace_period: (\d+)s/.exec(readFileSync(deployed('docker/compose.several.yaml'), 'utf8'))[1],
    /TimeoutStopSec=(\d+)/.exec(readFileSync(deployed('systemd/myrmex-gateway.service'), 'utf8'))[1],
  ];

  expect(waits.map(Number)).toEqual(waits.map(() => GatewayConfigFile.parse({}).drain_seconds + 30));
});
