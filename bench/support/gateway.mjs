// A real gateway with TLS on loopback, and real agents, set up as a user would.
import { readFileSync } from 'node:fs';
import { apiOf } from './api.mjs';
import { bundleSource } from './source.mjs';
import { freePort, until } from './workbench.mjs';

export const ECHO = ['/bin/echo', 'hi'];

const AGENTS_PER_PROCESS = 250;

/**
 * `gateway.process` is the running daemon. After its `stop()`, `gateway.start()` starts another.
 * `flags` go to `init`, or to `join` if it `joins` another gateway.
 */
export async function startGateway(bench, settings = {}, folder = 'gw', { flags = [], joins } = {}) {
  const address = `127.0.0.1:${await freePort()}`;
  const config = `${folder}/gateway_config.json`;
  const begin = joins ? ['join', joins.cli('gateway', 'enroll', folder)] : ['init', '--tls'];
  bench.run(bench.bin('myrmex-gateway', ...begin, '--dir', folder, '--http-addr', address, ...flags));
  bench.configure(config, settings);
  const env = {
    MYRMEX_URL: `https://${address}`,
    MYRMEX_TOKEN: joins?.env.MYRMEX_TOKEN ?? readFileSync(bench.path(folder, 'admin.token'), 'utf8').trim(),
    MYRMEX_CA: bench.path(folder, 'tls_cert.pem'),
  };

  const gateway = {
    env,
    folder,
    address,
    async start() {
      gateway.process = await bench.serve(bench.bin('myrmex-gateway', '--config', config), /"listening"/);
    },

    cli: (...args) => bench.run(bench.bin('myrmex', ...args), env),

    api: apiOf(env),

    /** Runs `ECHO` on a host. Rejects unless its output came back. */
    async echo(id) {
      const call = { name: `${id}__run_command`, arguments: { name: ECHO[0], args: ECHO.slice(1) } };
      const result = await gateway.api('/api/call', call);
      if (result.stdout !== 'hi\n') throw new Error(`the call failed: ${JSON.stringify(result)}`);
    },

    /** Allows `ECHO`, unless the settings name other commands. It has `process` and `start()` as the gateway does. */
    async addAgent(id, agentSettings = {}) {
      const home = `${folder}-${id}`;
      const { join_token } = await gateway.api('/api/enroll/token', { agent_id: id });
      bench.run(bench.bin('myrmex-agent', 'join', join_token, '--dir', home));
      const allowed_commands = [{ name: ECHO[0], args_regex: ECHO[1] }];
      bench.configure(`${home}/agent_config.json`, { allowed_commands, ...agentSettings });
      const argv = bench.bin('myrmex-agent', '--config', `${home}/agent_config.json`);
      const agent = {
        folder: home,
        async start() {
          agent.process = await bench.serve(argv, /connected to/);
        },
      };
      await agent.start();
      const list = `/api/agents?q=${id}`;
      await until(async () => (await gateway.api(list)).agents.some((one) => one.id === id && one.state === 'online'));
      return agent;
    },

    /** Enrols and connects light agents, `host-00001` and so on. Gives their one process. */
    async addStandIns(count) {
      const argv = [process.execPath, await bundleSource('bench/support/stand-ins.mjs'), String(count)];
      return bench.serve(argv, /all have joined/, env);
    },

    /** Enrols and connects real agents that share a few processes, `host-00001` and so on. Gives their ids. */
    async addManyAgents(count) {
      const script = await bundleSource('bench/support/many-agents.mjs');
      for (let done = 0; done < count; done += AGENTS_PER_PROCESS) {
        const range = [done + 1, Math.min(AGENTS_PER_PROCESS, count - done)].map(String);
        await bench.serve([process.execPath, script, ...range], /all have joined/, env);
      }
      return Array.from({ length: count }, (_, n) => `host-${String(n + 1).padStart(5, '0')}`);
    },

    /** Asks seldom, so that the asking is no part of the load. */
    untilOnline: (count, seconds) =>
      until(async () => (await gateway.api('/api/status')).agents.online === count, seconds, 500),

    untilEnded: (id) => until(async () => (await gateway.api(`/api/campaigns/${id}`)).ended_at),
  };
  await gateway.start();
  return gateway;
}
