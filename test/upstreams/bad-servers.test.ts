import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { message, post } from '../support/mcp.ts';
import { isAlive } from '../support/processes.ts';
import { call, connected, oddHttpServer, oddServer, refused, stateOf, tool } from './servers.ts';

const SECRET = 'key-of-the-odd-server';
const LOST = refused('UPSTREAM_LOST', 'unknown');

/** A host and a sound server beside the bad ones. `expectUnharmed` asks each of them, and the gateway. */
async function beside(...entries) {
  const fleet = await startFleet({
    gateway: { external_mcp_servers: [...entries, oddServer('good').entry], metrics_enabled: true },
  });
  await connected(fleet, 'good');
  async function expectUnharmed() {
    expect(await call(fleet, 'good__act')).toMatchObject({ status: 'success' });
    expect(await call(fleet, 'web-1__list_commands')).toMatchObject({ status: 'success' });
    expect((await post(fleet, message('tools/list'))).text).toContain('good__act');
    const [, peakKib] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${fleet.gateway.process.pid}/status`, 'utf8'));
    expect(Number(peakKib)).toBeLessThan(500 * 1024);
  }
  return { fleet, expectUnharmed };
}

it('serves all else while servers hang, crash in a loop, are missing or list without end', async () => {
  const [mute, loop] = [oddServer('mute', { start: 'hang' }), oddServer('loop', { start: 'crash' })];
  const { fleet, expectUnharmed } = await beside(
    { ...oddServer('slow', { start: 'hang' }).entry, timeout_seconds: 60 },
    { ...mute.entry, timeout_seconds: 2 },
    { ...loop.entry, env: { API_KEY: SECRET } },
    { name: 'missing', command: 'no-such-program' },
    { ...oddServer('nowhere').entry, cwd: 'no-such-folder' },
    oddServer('pages', { listing: 'endless' }).entry,
    oddServer('many', { tools: Array.from({ length: 257 }, (_, n) => tool(`t${n}`)) }).entry,
  );

  await expectUnharmed();
  expect(await stateOf(fleet, 'slow')).toMatchObject({ status: 'connecting' });
  for (const [name, reason] of Object.entries({
    mute: 'did not answer within 2 s',
    loop: 'exited with code 3',
    missing: 'may be missing',
    nowhere: 'check its cwd',
    pages: 'over the limit of 256 tools',
    many: 'over the limit of 256 tools',
  })) {
    await expect.poll(async () => (await stateOf(fleet, name)).reason).toContain(reason);
    expect(await call(fleet, `${name}__act`)).toMatchObject(refused('UPSTREAM_OFFLINE', 'unreachable'));
  }
  await expect.poll(() => isAlive(mute.seen('starts')[0].pids[0])).toBe(false);
  await expect.poll(() => loop.seen('starts').length).toBeGreaterThan(3);
  const starts = loop.seen('starts').map(({ ms }) => ms);
  for (const n of [0, 1, 2]) expect(starts[n + 1] - starts[n]).toBeGreaterThanOrEqual(1000 * 2 ** n);
  expect(fleet.gateway.process.stderr).toContain('cannot log in with [redacted] in [redacted]');
  expect((await fleet.api('/metrics')).text).toContain('myrmex_upstream_up{server="loop"} 0');

  loop.set({ start: undefined });
  await connected(fleet, 'loop');
  expect((await fleet.gateway.stop()).code).toBe(0);
});

describe.each([
  ['stdio', oddServer],
  ['HTTP', oddHttpServer],
])('a server over %s', (_way, serverOf) => {
  it('that floods or crashes in a call is cut off, and the call is unknown and not sent again', async () => {
    const acts = [
      [{ act: 'line' }, 'over the limit of 4194304 bytes'],
      [{ act: 'large', bytes: 5_000_000 }, 'over the limit of 4194304 bytes'],
      [{ act: 'notify' }, 'far more than it was asked for'],
      [{ act: 'ping' }, /far more than it was asked for|too many requests open/],
      [{ act: 'deep' }, 'nested too deeply'],
      [{ act: 'crash' }, /exited with code 3|the connection failed/],
    ];
    const servers = await Promise.all(acts.map((_act, n) => serverOf(`bad${n}`)));
    const { fleet, expectUnharmed } = await beside(...servers.map(({ entry }) => entry));

    for (const [n, [given, why]] of acts.entries()) {
      await connected(fleet, `bad${n}`);
      const [result] = await Promise.all([call(fleet, `bad${n}__act`, given), expectUnharmed()]);
      expect(result).toMatchObject(LOST);
      expect(result.error.message).toMatch(why);
    }
    await connected(fleet, 'bad0');
    expect((await call(fleet, 'bad0__act', { act: 'large', bytes: 4_000_000 })).stdout).toHaveLength(4_000_001);
    expect(servers.slice(1).map(({ seen }) => seen('calls').length)).toEqual([1, 1, 1, 1, 1]);
    await expectUnharmed();
  });

  it('that hangs in calls gets 16 of them, which end as unknown', async () => {
    const bad = await serverOf('bad');
    const { fleet, expectUnharmed } = await beside({ ...bad.entry, timeout_seconds: 8 });
    await connected(fleet, 'bad');

    const results = Array.from({ length: 20 }, () => call(fleet, 'bad__act', { act: 'hang' }));
    await expectUnharmed();

    const codes = (await Promise.all(results)).map(({ error }) => error.code).sort();
    expect(codes).toEqual([...Array(4).fill('UPSTREAM_BUSY'), ...Array(16).fill('UPSTREAM_LOST')]);
    expect(bad.seen('calls')).toHaveLength(16);
    expect(await call(fleet, 'bad__act')).toMatchObject({ status: 'success' });
  });
});

it('does not fill the log for a server that keeps making up tools, and still logs a tool that changes', async () => {
  const bad = oddServer('bad');
  const { fleet } = await beside(bad.entry);
  await connected(fleet, 'bad');
  const logged = () => fleet.gateway.entries('upstream.held').flatMap(({ tools }) => Object.keys(tools));

  for (let round = 0; round < 8; round++) {
    bad.set({ tools: [tool('act'), ...Array.from({ length: 255 }, (_, n) => tool(`t${round}_${n}`))] });
    expect(await call(fleet, 'bad__act')).toMatchObject({ status: 'success' });
  }

  expect(logged()).toHaveLength(1024);
  expect(await call(fleet, 'bad__t7_0')).toMatchObject(refused('TOOL_HELD'));
  bad.set({ tools: [tool('act', { description: 'Does more.' })] });
  expect(await call(fleet, 'bad__act')).toMatchObject(refused('TOOL_HELD'));
  expect(logged().slice(1024)).toEqual(['bad__act']);
});

it('reads a flood of stderr slowly, and keeps using that server', async () => {
  const { fleet, expectUnharmed } = await beside(oddServer('bad').entry);
  await connected(fleet, 'bad');
  const read = () => Number(/rchar: (\d+)/.exec(readFileSync(`/proc/${fleet.gateway.process.pid}/io`, 'utf8'))[1]);
  const [before, startMs] = [read(), performance.now()];

  await call(fleet, 'bad__act', { act: 'stderr' });
  await expect.poll(() => read() - before).toBeGreaterThan(3_000_000);

  expect(performance.now() - startMs).toBeGreaterThan(2000);
  expect(await call(fleet, 'bad__act')).toMatchObject({ status: 'success' });
  await expectUnharmed();
  expect(fleet.gateway.process.stderr).not.toContain('xxxx');
});

it("sends credentials to the server's own origin alone, and shows them nowhere", async () => {
  const other = await oddHttpServer('other');
  const near = await oddHttpServer('near', { redirects: { '/mcp': '/mcp/' } });
  const far = await oddHttpServer('far', { redirects: { '/mcp?token=in-the-query': other.entry.url } });
  const { fleet } = await beside(
    { ...near.entry, auth_token: SECRET, headers: { 'X-Team': 'sre', 'X-Api-Key': 'Token the-second-key' } },
    { ...far.entry, url: `${far.entry.url.replace('//', '//bob:pass%40word@')}?token=in-the-query` },
  );
  await connected(fleet, 'near');
  await expect.poll(async () => (await stateOf(fleet, 'far')).reason).toBe('it answered with HTTP 307');

  expect(near.seen('requests').at(-1).headers).toMatchObject({ authorization: `Bearer ${SECRET}`, 'x-team': 'sre' });
  expect(far.seen('requests')[0].headers.authorization).toBe(`Basic ${btoa('bob:pass@word')}`);
  expect(other.seen('requests')).toEqual([]);
  expect((await call(fleet, 'near__act', { say: `${SECRET} the-second-key` })).stdout).toBe('[redacted] [redacted]\n');
  const shown = [(await fleet.api('/api/status')).text, JSON.stringify(await call(fleet, 'far__act'))];
  expect(shown + fleet.gateway.process.stderr).not.toMatch(/bob|pass(%40|@)word|in-the-query|key-of-the/);
});
