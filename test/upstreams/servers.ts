import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { freePort, ROOT, scratch, start, until } from '../support/processes.ts';

const ODD_SERVER = join(ROOT, 'test/upstreams/odd-server.mjs');

export const tool = (name, more) => ({ name, description: `Does ${name}.`, inputSchema: { type: 'object' }, ...more });

/** A script for odd-server.mjs. `entry` goes into `external_mcp_servers`, and `seen` gives what the server has noted. */
export function oddServer(name, first = {}, defer = onTestFinished) {
  const folder = scratch(defer);
  let script = { tools: [tool('act')] };
  function set(changes) {
    script = { ...script, ...changes };
    writeFileSync(join(folder, 'next.json'), JSON.stringify(script));
    renameSync(join(folder, 'next.json'), join(folder, 'script.json'));
  }
  function seen(what) {
    const path = join(folder, `${what}.jsonl`);
    const lines = existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line));
  }
  set(first);
  return {
    folder,
    set,
    seen,
    entry: { name, transport: 'stdio', command: process.execPath, args: [ODD_SERVER, folder] },
  };
}

export async function oddHttpServer(name, first) {
  const [server, port] = [oddServer(name, first), await freePort()];
  const running = start([process.execPath, ODD_SERVER, server.folder, String(port)]);
  onTestFinished(() => running.stop('SIGKILL'));
  await until(() => running.stdout.includes('listening'));
  return { ...server, entry: { name, url: `http://127.0.0.1:${port}/mcp` } };
}

export async function stateOf(fleet, name, token) {
  return (await fleet.api('/api/status', { token })).body.upstreams.find((each) => each.name === name);
}

export async function connected(fleet, ...names) {
  const isUp = async (name) => (await stateOf(fleet, name))?.status === 'connected';
  for (const name of names)
    await until(
      () => isUp(name),
      () => `${name} to connect:\n${fleet.gateway.process.stderr}`,
    );
}

export async function call(fleet, name, given = {}, { token, ...more } = {}) {
  return (await fleet.api('/api/call', { body: { name, arguments: given, ...more }, token })).body;
}

export async function listed(fleet, token) {
  const { tools } = (await fleet.api('/api/tools', { token })).body;
  return tools.map(({ name }) => name).filter((name) => name.includes('__') && !name.startsWith('gateway'));
}

export async function acceptAll(fleet, name) {
  const { digest } = (await fleet.api(`/api/upstreams/${name}/held`)).body;
  return (await fleet.api(`/api/upstreams/${name}/accept`, { body: { digest } })).body;
}

/** Approves as the admin, and gives what the requester then gets. */
export async function approve(fleet, { approval_id: id, call_id }, token) {
  await fleet.api('/api/approvals', { body: { id, decision: 'approve' } });
  return (await fleet.api(`/api/calls/${call_id}?wait=30`, { token })).body;
}

export const refused = (code, status = 'denied') => ({ status, error: { code } });
