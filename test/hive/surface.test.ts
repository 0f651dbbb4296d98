// Tries each row of docs/reference/hive.md on a gateway and an agent that are set up with all of Hive's keys that work.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { done, hostResults, startAskModel, step } from '../ask/scripted.ts';
import { checker } from '../deploy/checkers.ts';
import { shareVault } from '../secrets/vault.ts';
import { shareFleet } from '../support/fleet.ts';
import { post } from '../support/mcp.ts';
import { needs } from '../support/needs.ts';
import { bin, freePort, must, ROOT, run, scratch, start } from '../support/processes.ts';
import { startReceiver } from '../support/receiver.ts';
import { oddServer } from '../upstreams/servers.ts';
import { expectRefusal, refused, rowsOf, working } from './page.ts';

const ENDLESS = 'Look for ever.';
const model = await startAskModel(
  (prompt, messages) =>
    prompt === ENDLESS || (prompt && hostResults(messages).length === 0) ? step('get_system_info') : done('ok'),
  afterAll,
);
const receiver = await startReceiver(afterAll);
const nobody = `127.0.0.1:${await freePort()}`;
const secret = (name) => name.padEnd(32, '-');

/** Of what `init` writes, only `gateway_id` is here. */
const GATEWAY_KEYS = {
  tls_cert_path: 'tls_cert.pem',
  tls_key_path: 'tls_key.pem',
  gateway_id: 'from-hive',
  allowed_origins: ['https://tools.invalid'],
  auth_token: secret('admin'),
  tokens: { [secret('reader')]: 'read-only' },
  scoped_tokens: [{ token: secret('ci'), role: 'operator', agents: ['web-1'], tags: ['web'], tools: ['run_command'] }],
  agent_tags: { 'web-1': ['web'] },
  client_ca_cert_path: 'tls_cert.pem',
  mtls_role: 'operator',
  mtls_cn_roles: { ann: 'admin' },
  trusted_proxy_secret: secret('proxy'),
  trusted_proxy_secret_header: 'X-Proxy-Secret',
  trusted_proxy_identity_header: 'X-User',
  trusted_proxy_role: 'operator',
  oidc_issuer: `https://${nobody}`,
  oidc_audience: 'myrmex',
  oidc_role_claim: 'groups',
  oidc_role_map: { sre: 'operator' },
  risk_tiers: { k8s_get: 'write' },
  require_approval_tiers: ['admin'],
  rate_limit_per_minute: 1000,
  enrollment_token_ttl_seconds: 600,
  ...model.config,
  llm_provider: 'openai',
  llm_api_key: secret('model'),
  max_orchestration_steps: 3,
  scheduled_tasks: [{ name: 'daily', agent_id: 'web-1', prompt: 'Is all well?', interval_seconds: 86_400 }],
  upstream_servers: [{ name: 'old', url: `http://${nobody}/sse` }],
  external_mcp_servers: [{ ...oddServer('odd', {}, afterAll).entry, env: { A: 'b' } }],
  metrics_enabled: true,
  metrics_poll_seconds: 1,
  metrics_history_size: 10,
  alert_thresholds: { cpu_percent: 100, mem_percent: 100, disk_percent: 100 },
  alert_webhook_url: receiver.url,
  alert_webhook_headers: { Authorization: 'a' },
  alertmanager_url: receiver.url,
  alertmanager_headers: { Authorization: 'a' },
  tracing_enabled: true,
  otlp_endpoint: nobody,
  otlp_insecure: true,
  otlp_headers: { Authorization: 'a' },
  trace_sample_ratio: 0.5,
  trace_service_name: 'hive',
};

const note = join(scratch(afterAll), 'note');
writeFileSync(note, 'a line\n');
const fleet = shareFleet({
  tls: true,
  makeGateway: (dir, address) =>
    must(bin('myrmex-gateway', 'init', '--dir', dir, '--http-addr', address, '--tls', '--gateway-id', 'from-hive')),
  gateway: GATEWAY_KEYS,
  allowed_commands: [
    { name: 'true', args_regex: '^$' },
    { name: 'echo', args_regex: 'held', tier: 'admin' },
  ],
  config: { gateway_addrs: [], readable_paths: [note], log_files: [note] },
});
const configOf = (daemon) => JSON.parse(readFileSync(daemon.configPath, 'utf8'));

describe.each([
  ['Gateway keys', 'gateway', 58],
  ['Agent keys', 'agent', 7],
])('%s', (heading, name, count) => {
  it('are all on the page, and the running daemon has each that works', () => {
    expect(new Set([...working(heading), ...refused(heading).map((row) => row.name)]).size).toBe(count);
    expect(Object.keys(configOf(fleet[name]))).toEqual(expect.arrayContaining(working(heading)));
  });

  it('are refused with what to use', async () => {
    const path = join(scratch(), 'config.json');
    const keys = Object.fromEntries(refused(heading).map((row) => [row.name, 'x']));
    writeFileSync(path, JSON.stringify({ ...configOf(fleet[name]), ...keys }));

    const { code, stderr } = await run(bin(`myrmex-${name}`, '--config', path));

    expect(code).toBe(2);
    for (const { name: key, refusal } of refused(heading))
      expectRefusal(stderr.split('\n').find((line) => line.includes(` ${key}: `)) ?? key, refusal);
  });
});

it("tells an agent with Hive's config to join", async () => {
  const path = join(scratch(), 'config.json');
  writeFileSync(path, JSON.stringify({ agent_id: 'a', gateway_addr: nobody, private_key_path: 'id_ed25519' }));
  expect((await run(bin('myrmex-agent', '--config', path))).stderr).toMatch(
    /gateway_host_key: is missing.*myrmex-agent join/,
  );
});

it("keeps Hive's gateway_id in the log and the metrics, and makes nothing for one that is not valid", async () => {
  const dir = join(scratch(), 'gw');
  const refusal = await run(bin('myrmex-gateway', 'init', '--dir', dir, '--gateway-id', ':2222'));

  expect(refusal).toMatchObject({ code: 2, stderr: expect.stringContaining('--gateway-id: expected 1 to 64') });
  expect(existsSync(dir)).toBe(false);
  expect(fleet.gateway.entries()[0].log).toBe('gateway/from-hive');
  expect((await fleet.api('/metrics')).text).toContain('gateway_id="from-hive"');
});

it('holds an ask to max_orchestration_steps', async () => {
  const { stdout } = await fleet.cli(['ask', ENDLESS, '--all', '-o', 'json']);
  expect(JSON.parse(stdout).steps).toHaveLength(3);
});

describe('secrets', () => {
  const vault = shareVault();

  it.for(working('Secrets'))('%s', async (form, context) => {
    const dir = scratch();
    const [config, path] = [join(dir, 'config.json'), join(dir, 'name')];
    writeFileSync(path, 'short');
    await vault.put('secret/data/myrmex/hive', { token: 'short' });
    const reference = form.replace('/path', path).replace('/myrmex#', '/myrmex/hive#');
    writeFileSync(config, JSON.stringify({ gateway_join_secret: reference.padEnd(40) }));
    const hasAgenix = form.startsWith('agenix:');
    if (hasAgenix) needs(context, { root: true, programs: ['unshare'] });
    const mounts = `mount -t tmpfs none /run && ln -s ${dir} /run/agenix && exec "$@"`;
    const wrap = hasAgenix ? ['unshare', '--mount', 'sh', '-c', mounts, 'sh'] : [];

    const env = { ...vault.env, NAME: 'short' };
    const { stderr } = await run([...wrap, ...bin('myrmex-gateway', 'checkup', '--config', config)], { env });

    // As written, the reference is long enough. Only what it leads to is not.
    expect(stderr).toContain('gateway_join_secret: expected at least 32 random characters');
  });
});

it.each(working('Daemons'))('%s', async (line) => {
  const [program, ...args] = line.split(' ');
  if (line.endsWith('version'))
    return expect(await run(bin(program, ...args))).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^\d+\.\d+/),
    });
  const daemon = fleet[program.replace('myrmex-', '')];
  // The file is not in the working folder, so only a flag that counts can lead to it.
  const { code, stdout } = await run(bin(program, 'checkup', args[0], join(daemon.dir, args[1])));
  expect({ code, checkup: JSON.parse(stdout) }).toMatchObject({ code: 0, checkup: { files: expect.any(Array) } });
});

it.each(rowsOf('Commands'))('$name', async ({ name, refusal }) => {
  const cwd = fleet.gateway.dir;
  const line = { timestamp: '2026-01-02T03:04:05Z', token_id: 'none', action: 'api_call', signature: 'ab'.repeat(64) };
  writeFileSync(join(cwd, 'hive.log'), `${JSON.stringify(line)}\n`);
  const given = { URL: fleet.url, TOKEN: fleet.adminToken };
  const command = start(bin(...name.split(' ').map((word) => given[word] ?? word)), { cwd, env: fleet.env });
  onTestFinished(() => command.stop('SIGKILL'));
  if (name.includes('watch')) return expect.poll(() => command.stdout).toContain('OK');

  const { code, stderr } = await command.done;

  if (!refusal) return expect(code, stderr).toBe(0);
  expectRefusal(stderr, refusal);
  expect(code).toBe(name.includes('hive.log') ? 1 : 2);
});

const BODIES = {
  '/api/call': () => ({ name: 'web-1__get_metrics', arguments: {} }),
  '/api/approvals': async () => ({
    id: (await fleet.call(['echo', 'held'], { token: secret('ci') })).approval_id,
    decision: 'reject',
  }),
  '/api/enroll/token': () => ({ agent_id: 'web-3' }),
  '/api/agents/revoke': async () => {
    await run(bin('myrmex-agent', 'join', await fleet.enroll('web-4'), '--dir', scratch()));
    return { agent_id: 'web-4' };
  },
};

it.each(rowsOf('Routes'))('$name', async ({ name, refusal }) => {
  const [method, path] = name.split(' ');

  const { status, text } = await fleet.api(path, {
    body: method === 'POST' ? ((await BODIES[path]?.()) ?? {}) : undefined,
  });

  expect(status, text).toBe(refusal ? 404 : 200);
  if (refusal) expectRefusal(text, refusal);
  if (refusal) expect(text).not.toContain('TOKEN');
});

const request = (method, params) => ({ jsonrpc: '2.0', id: 1, method, params });
const PARAMS = {
  initialize: { protocolVersion: '2024-11-05', capabilities: {}, clientInfo: { name: 'old', version: '1' } },
  'tools/call': { name: 'web-1__get_metrics', arguments: {} },
};

it.each(working('MCP'))('%s over MCP', async (method) => {
  const { body } = await post(fleet, request(method, PARAMS[method]));
  const expected = { initialize: { protocolVersion: '2024-11-05' }, 'tools/call': { isError: false } };
  expect(body.result).toMatchObject(expected[method] ?? { tools: expect.any(Array) });
});

it.each(refused('MCP'))('MCP over $name', async ({ refusal }) => {
  const dir = scratch();
  await run(bin('myrmex-gateway', 'init', '--dir', dir, '--http-addr', '127.0.0.1:0'));
  const [node, ...args] = bin('myrmex-gateway');
  const gateway = spawn(node, args, { cwd: dir, stdio: ['pipe', 'pipe', 'ignore'] });
  onTestFinished(() => void gateway.kill('SIGKILL'));

  gateway.stdin.write(`${JSON.stringify(request('initialize', PARAMS.initialize))}\n`);
  const answer = JSON.parse(await once(gateway.stdout, 'data'));
  gateway.kill();

  expect(answer.id).toBe(1);
  expectRefusal(answer.error.message, refusal);
  expect(await once(gateway, 'exit')).toEqual([0, null]);
});

/** With a second member, the allowlist must refuse that argv: no test may drive this machine's services. */
const TOOLS = {
  run_command: [{ name: 'true', args: [], dry_run: false }],
  package_query: [{ manager: 'dpkg', name: 'curl' }, 'dpkg'],
  service_control: [{ action: 'status', service: 'nginx' }, 'systemctl'],
  container_ps: [{ all: true }, 'docker'],
  k8s_get: [{ resource: 'pods', namespace: 'default' }, 'kubectl'],
  file_read: [{ path: note }],
  read_logs: [{ lines: 5 }],
  gateway__ask_gemma: [{ prompt: 'Is all well?', all_agents: true, agent_ids: [], agent_id: 'web-1', plan: false }],
  gateway__humanize_syslog: [{ agent_id: 'web-1', log_line: 'disk full' }],
};

it.each(working('Tools'))('the tool %s', async (tool) => {
  const [given = {}, program] = TOOLS[tool] ?? [];
  const name = tool.includes('__') ? tool : `web-1__${tool}`;

  const { body } = await fleet.api('/api/call', { body: { name, arguments: given } });

  const unlisted = { code: 'COMMAND_NOT_ALLOWED', message: expect.stringContaining(program ?? '') };
  expect(body).toMatchObject(program ? { error: unlisted } : { status: 'success' });
});

it.each(working('Metrics'))('the metric %s', async (name) => {
  await expect.poll(async () => (await fleet.api('/metrics')).text).toContain(`# TYPE ${name} `);
});

it.for(refused('Installing'))('helm $name', async ({ name, refusal }, context) => {
  const chart = join(ROOT, 'deploy/helm/myrmex');
  expectRefusal((await run([checker(context, 'helm'), 'template', chart, ...name.split(' ')])).stderr, refusal);
});

it('has no row that is left untried', () => {
  const headings = ['Secrets', 'Daemons', 'Commands', 'Routes', 'MCP', 'Tools', 'Metrics'];
  expect(headings.flatMap(rowsOf).filter(({ works, refusal }) => !works && !refusal)).toEqual([]);
  expect(['Secrets', 'Daemons', 'Tools', 'Metrics'].flatMap(refused)).toEqual([]);
  expect(['Secrets', 'Tools', 'Metrics'].map((heading) => working(heading).length)).toEqual([5, 12, 12]);
});
