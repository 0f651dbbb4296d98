// Many real agents in one process, since a process each would not fit in memory. Each has its own key, config, log and
// tunnel, and runs commands. They share an event loop and one launcher.
// Usage, once bundled: node many-agents.cjs FIRST COUNT, with MYRMEX_URL, MYRMEX_TOKEN and MYRMEX_CA.
import { readFileSync, writeFileSync } from 'node:fs';
import { loadConfig } from '../../apps/agent/src/base/config.ts';
import { startLauncher } from '../../apps/agent/src/command/launcher.ts';
import { startDaemon } from '../../apps/agent/src/daemon.ts';
import { joinGateway } from '../../apps/agent/src/join.ts';
import { apiOf } from './api.mjs';

const JOINING_AT_ONCE = 4;
const allowed_commands = [{ name: '/bin/echo', args_regex: 'hi' }];
const logger = { debug() {}, info() {}, warn() {}, error: console.error };

async function startAll(first, count) {
  const api = apiOf(process.env);
  startLauncher({ keepIn: process.cwd(), isApart: false });
  let next = first;
  async function work() {
    while (next < first + count) {
      const agent_id = `host-${String(next++).padStart(5, '0')}`;
      const { join_token } = await api('/api/enroll/token', { agent_id });
      const { configPath } = await joinGateway(join_token, `hosts/${agent_id}`);
      writeFileSync(configPath, JSON.stringify({ ...JSON.parse(readFileSync(configPath, 'utf8')), allowed_commands }));
      await startDaemon(configPath, () => loadConfig(configPath, {}), logger);
    }
  }
  await Promise.all(Array.from({ length: JOINING_AT_ONCE }, work));
  console.error('all have joined');
}

void startAll(Number(process.argv[2]), Number(process.argv[3]));
