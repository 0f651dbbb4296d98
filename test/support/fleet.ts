import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { request as requestHttp } from 'node:http';
import { request as requestHttps } from 'node:https';
import { join } from 'node:path';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { ON_POSTGRES } from './long.ts';
import { bin, freePort, must, run, scratch, start, until } from './processes.ts';

/** A second admin token, in the config. Unlike a token that `admin` makes, one that it makes is not `admin` to an approval. */
const ISSUER = 'the-issuer-of-tokens-for-other-people';

/** A gateway or an agent: its folder, and the process that runs from it. */
class Daemon {
  constructor(name, dir, { ready, wrap = [], env, defer }) {
    Object.assign(this, { name, dir, ready, wrap, env });
    this.configPath = join(dir, `${name}_config.json`);
    this.logPath = join(dir, 'audit.log');
    this.keyPath = join(dir, 'host_key.pub');
    defer(() => this.process?.stop('SIGKILL'));
  }

  configure(changes) {
    const config = { ...JSON.parse(readFileSync(this.configPath, 'utf8')), ...changes };
    writeFileSync(this.configPath, JSON.stringify(config, null, 2));
  }

  argv(...args) {
    return [...this.wrap, ...bin(`myrmex-${this.name}`, ...args, '--config', this.configPath)];
  }

  launch() {
    this.process = start(this.argv(), { env: this.env });
  }

  async start() {
    this.launch();
    let exit = null;
    this.process.done.then((done) => {
      exit = done;
    });
    await until(
      () => exit ?? this.ready(this),
      () => `the ${this.name}:\n${this.process.stderr}`,
    );
    if (exit) throw new Error(`the ${this.name} exited:\n${exit.stderr}`);
  }

  stop(signal) {
    return this.process.stop(signal);
  }

  /** Sends SIGHUP, and gives what the daemon said to it. */
  async reload(changes) {
    if (changes) this.configure(changes);
    const before = this.process.stderr.length;
    this.process.signal('SIGHUP');
    await until(() => /reloaded the policy|kept the last good/.test(this.process.stderr.slice(before)));
    return this.process.stderr.slice(before);
  }

  /** The entries of the live log file, or only those of one event. */
  entries(event) {
    const lines = readFileSync(this.logPath, 'utf8').split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line)).filter((entry) => !event || entry.event === event);
  }
}

/**
 * Sets a real gateway and one agent, `web-1`, up as a user would, and stops them when the test ends.
 * `allowed_commands` may be a function of the scratch folder. With `agent: false` no agent is added.
 * `gatewayHost` and `agentHost` take hosts from network.ts; `cli` then runs beside the gateway.
 * With `sqlite: true` the test is about SQLite's file, and keeps that store under `npm run test:postgres` too.
 * With `issuer: true`, `issue` makes tokens that are second people to `admin`. That is the default where the config starts with
 * `require_approval_tiers`.
 */
export async function startFleet(options = {}) {
  const { defer = onTestFinished, gatewayHost, host = gatewayHost?.address ?? '127.0.0.1' } = options;
  const besideGateway = gatewayHost?.wrap ?? [];
  const dir = scratch(defer);
  const port = await freePort();
  const gatewayDir = options.gatewayDir ?? join(dir, 'gw');
  const init = ['init', '--dir', gatewayDir, '--http-addr', `${host}:${port}`, ...(options.tls ? ['--tls'] : [])];
  const usesServer = ON_POSTGRES && !(options.sqlite || options.makeGateway || gatewayHost);
  const databaseUrl = options.databaseUrl ?? (usesServer && (await (await import('./store.ts')).newDatabaseUrl(defer)));
  if (databaseUrl) init.push('--database-url', databaseUrl);
  await (options.makeGateway?.(gatewayDir, `${host}:${port}`) ?? must(bin('myrmex-gateway', ...init)));
  const gateway = new Daemon('gateway', gatewayDir, {
    ready: (self) => self.process.stderr.includes('"listening"'),
    wrap: [...besideGateway, ...(options.wrap ?? [])],
    env: options.gatewayEnv,
    defer,
  });
  const { issuer = options.gateway?.require_approval_tiers !== undefined } = options;
  gateway.configure({
    ...options.gateway,
    ...(issuer && { tokens: { ...options.gateway?.tokens, [ISSUER]: 'admin' } }),
  });
  await gateway.start();
  const caPath = join(gatewayDir, 'tls_cert.pem');
  const ca = existsSync(caPath) ? readFileSync(caPath) : undefined;
  const url = `${ca ? 'https' : 'http'}://${host}:${port}`;
  const adminToken = options.adminToken ?? readFileSync(join(gatewayDir, 'admin.token'), 'utf8').trim();
  const env = { MYRMEX_URL: url, MYRMEX_TOKEN: adminToken, ...(ca && { MYRMEX_CA: caPath }) };
  const socketPath = await gatewayHost?.forward(port);

  /** One REST request: a POST if there is a body. A string or a buffer is sent as it is. `tls` may hold a client's `cert` and `key`. */
  function api(path, { body, token = adminToken, method = body === undefined ? 'GET' : 'POST', headers, tls } = {}) {
    return new Promise((resolve, reject) => {
      const all = {
        'content-type': 'application/json',
        ...(token && { authorization: `Bearer ${token}` }),
        ...headers,
      };
      const request = (ca ? requestHttps : requestHttp)(url + path, {
        method,
        headers: all,
        ca,
        socketPath,
        agent: false,
        ...tls,
      });
      request.on('error', reject).on('response', async (response) => {
        const text = Buffer.concat(await response.toArray().catch(() => [])).toString();
        const isJson = text && response.headers['content-type']?.includes('json');
        resolve({
          status: response.statusCode,
          headers: response.headers,
          text,
          body: isJson ? JSON.parse(text) : undefined,
        });
      });
      request.end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
    });
  }

  const stateOf = async (id) => (await api('/api/agents')).body.agents.find((agent) => agent.id === id)?.state;
  const enroll = async (id, tags = []) =>
    (await api('/api/enroll/token', { body: { agent_id: id, tags } })).body.join_token;

  async function addAgent(
    id,
    { allowed_commands = [], tags, config, agentDir = join(dir, id), agentEnv, agentHost = gatewayHost } = {},
  ) {
    const wrap = agentHost?.wrap ?? [];
    await must([...wrap, ...bin('myrmex-agent', 'join', await enroll(id, tags), '--dir', agentDir)]);
    const ready = async (self) => self.process.stderr.includes('connected to') && (await stateOf(id)) === 'online';
    const agent = new Daemon('agent', agentDir, { ready, wrap, env: agentEnv, defer });
    const commands = typeof allowed_commands === 'function' ? await allowed_commands(dir) : allowed_commands;
    agent.configure({ allowed_commands: commands, ...config });
    await agent.start();
    return agent;
  }

  return {
    dir,
    url,
    port,
    env,
    adminToken,
    gateway,
    agent: options.agent === false ? undefined : await addAgent('web-1', options),
    api,
    enroll,
    addAgent,
    stateOf,
    cli: (args, { env: more, ...rest } = {}) =>
      run([...besideGateway, ...bin('myrmex', ...args)], { ...rest, env: { ...env, ...more } }),
    async issue(request) {
      const body = { name: 'tester', role: 'operator', ...request };
      return (await api('/api/tokens', { body, token: issuer ? ISSUER : adminToken })).body;
    },
    /** `run_command` over REST. Gives the result. */
    async call([name, ...args], { agent = 'web-1', token, idempotency_key, ...more } = {}) {
      const body = { name: `${agent}__run_command`, arguments: { name, args, ...more }, idempotency_key };
      return (await api('/api/call', { body, token })).body;
    },
  };
}

/** One fleet for all the tests of a file or suite. The object is filled in before the first of them. */
export function shareFleet(options, prepare = () => {}) {
  const cleanUps = [];
  const fleet = {};
  beforeAll(async () => {
    Object.assign(fleet, await startFleet({ ...options, defer: (cleanUp) => cleanUps.unshift(cleanUp) }));
    await prepare(fleet);
  });
  afterAll(async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  });
  return fleet;
}

/** Writes a stub program, and gives its path. */
export function script(dir, name, body) {
  writeFileSync(join(dir, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return join(dir, name);
}
