import { chmodSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LIMITS } from '@myrmex/protocol';
import { expect, it } from 'vitest';
import { script } from '../support/fleet.ts';
import { linesOf, startHost, trialOf } from './host.ts';

it('stores the lease before the command starts, and reports it ahead of the answer', async () => {
  const copy = (dir) => script(dir, 'copy', 'cp -p "agent/leases/$MYRMEX_LEASE_ID.json" seen.json');
  const host = await startHost({ entries: (dir) => [{ name: copy(dir), cwd: dir, args_regex: 'a', undo: ['back'] }] });
  const [program, context] = [join(host.dir, 'copy'), trialOf('one')];

  const { status, first, leases } = await host.call('a', { program, recover: ['x'], context });

  const lease = { lease_id: 'lease_a', context, argv: [program, 'a'], undo: [program, 'back'] };
  expect(status).toBe('success');
  expect(first).toMatchObject({ event: 'call.started', ...lease });
  expect(leases).toMatchObject([{ ...lease, state: 'open', caller: 'alice', on_abort: [[host.act, 'recover', 'x']] }]);
  expect(leases[0].remaining_ms).toBeGreaterThan(200_000);
  expect(leases[0].remaining_ms).toBeLessThanOrEqual(300_000);
  const seen = join(host.dir, 'seen.json');
  expect(statSync(seen).mode & 0o777).toBe(0o600);
  expect(JSON.parse(readFileSync(seen, 'utf8'))).toMatchObject({
    version: 1,
    undo: { command: { program, args: ['back'], cwd: host.dir } },
  });
});

it("tells each command its lease, the fault the tunnel's far end, and each call the agent's slots", async () => {
  const host = await startHost({ config: { max_concurrent_calls: 5 } });
  await host.call('inject a', { recover: ['x'] });
  await host.call('probe p', { within_lease: 'lease_a' });
  await host.end('a', 'aborted');

  const told = (line) => linesOf(join(host.dir, `${line}.env`)).filter((each) => each.startsWith('MYRMEX_'));
  expect(told('inject a').sort()).toEqual([
    'MYRMEX_CALL_SLOTS=5',
    `MYRMEX_GATEWAY=127.0.0.1 ${host.port}`,
    'MYRMEX_LEASE_ID=lease_a',
  ]);
  expect(told('undo a')).toEqual(['MYRMEX_LEASE_ID=lease_a']);
  expect(told('recover x')).toEqual(['MYRMEX_LEASE_ID=lease_a']);
  expect(told('probe p')).toEqual(['MYRMEX_CALL_SLOTS=5']);
});

it('opens one for on_abort alone and for a guard, and none for a dry run or a plain call', async () => {
  const host = await startHost();
  for (const result of [await host.call('inject a', { dry_run: true, recover: ['x'] }), await host.call('probe p')]) {
    expect(result).toMatchObject({ status: 'success', leases: [] });
    expect(result.first).not.toHaveProperty('lease_id');
  }
  await host.call('recover b', { recover: ['x'] });
  const { status, leases } = await host.guard('g', []);

  expect(status).toBe('success');
  expect(leases.map(({ lease_id, undo }) => ({ lease_id, undo }))).toEqual([
    { lease_id: 'lease_g', undo: undefined },
    { lease_id: 'lease_b', undo: undefined },
  ]);
  expect(leases[0].remaining_ms).toBeGreaterThan((LIMITS.lease_seconds - 100) * 1000);
  expect(host.trace()).toEqual(['probe p', 'recover b']);
});

it('runs nothing and leaves no lease where it could not keep the promise', async () => {
  const host = await startHost({ entries: () => [{ name: '/nonexistent/restart' }] });
  async function expectRefusal(terms, code, text) {
    const { first, error, leases } = await host.call('inject a', terms);
    expect({ event: first?.event ?? 'call.denied', code: error.code, leases }).toEqual({
      event: 'call.denied',
      code,
      leases: [],
    });
    expect(error.message).toContain(text);
    expect(host.trace()).toEqual([]);
  }

  await expectRefusal({ on_abort: [['whoami']] }, 'COMMAND_NOT_ALLOWED', 'whoami');
  await expectRefusal({ on_abort: [[host.act, 'rebuild', 'x']] }, 'POLICY_CHANGED', 'nothing ran');
  await expectRefusal({ on_abort: [['/nonexistent/restart']] }, 'LEASE_REFUSED', '/nonexistent/restart');
  await expectRefusal({ within_lease: 'lease_unknown' }, 'LEASE_ENDED', 'lease_unknown');
  chmodSync(host.logPath, 0o400);
  await expectRefusal({}, 'AUDIT_LOG_UNWRITABLE', 'nothing ran');
  chmodSync(host.logPath, 0o600);
  expect(host.files()).toEqual([]);
});

it('refuses a lease that it cannot write', async () => {
  const host = await startHost();
  writeFileSync(host.folder, '');
  const { error, leases } = await host.call('inject a');
  expect(error).toMatchObject({ code: 'LEASE_REFUSED', message: expect.stringContaining('cannot be written') });
  expect({ leases, trace: host.trace() }).toEqual({ leases: [], trace: [] });
});

it('holds no more than the limit, also when the calls come at once', async () => {
  const host = await startHost();
  const results = await Promise.all(Array.from({ length: LIMITS.leases_per_host + 3 }, (_, n) => host.guard(n, [])));
  expect(results.flatMap(({ error }) => error?.code ?? [])).toEqual(Array(3).fill('LEASE_REFUSED'));
  expect(host.files()).toHaveLength(LIMITS.leases_per_host);
  expect((await host.end('all', 'halt')).ended).toHaveLength(LIMITS.leases_per_host);
  expect((await host.guard('more', [])).status).toBe('success');
});
