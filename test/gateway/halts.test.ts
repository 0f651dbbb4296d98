import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { afterEach, describe, expect, it, onTestFinished } from 'vitest';
import { openDatabase } from '../../apps/gateway/src/store/database.ts';
import { shareFleet, startFleet } from '../support/fleet.ts';
import { ROOT, scratch, until } from '../support/processes.ts';
import { endOf, newToy, startRun, toyEntries } from '../support/toy-service.ts';

const allowed_commands = (dir) => [
  ...toyEntries(dir),
  {
    name: 'echo',
    forms: [
      { args: ['leased'], tier: 'write', undo: ['undone'] },
      { args: ['admin'], tier: 'admin' },
    ],
  },
];
const tokens = {};
const fleet = shareFleet({ allowed_commands, tags: ['web'], issuer: true }, async ({ addAgent, issue }) => {
  await addAgent('web-2', { tags: ['web'] });
  const people = { ci: {}, oncall: {}, alice: { tags: ['web'] }, 'Ann Lee': { role: 'approver' } };
  for (const [name, rights] of Object.entries(people)) tokens[name] = (await issue({ name, ...rights })).token;
});

const halt = (who, body = {}) => fleet.api('/api/halt', { body, token: tokens[who] });
const clear = async (who, body = {}) => (await fleet.api('/api/halt/clear', { body, token: tokens[who] })).body;
const cli = (who, ...args) => fleet.cli(args, { env: { MYRMEX_TOKEN: tokens[who] } });
const haltsOf = async ({ api }) => (await api('/api/status')).body.halts;
const inForce = async () =>
  (await haltsOf(fleet)).map(({ agent_id, by, kind }) => `${by}: ${kind} on ${agent_id ?? 'fleet'}`).sort();
const onCall = (argv, more) => fleet.call(argv, { token: tokens.oncall, ...more });
const HALTED = { status: 'denied', error: { code: 'HALTED' } };

afterEach(async () => {
  for (const { agent_id, by, kind } of await haltsOf(fleet))
    await clear('admin', { agent: agent_id ?? undefined, by, kind });
});

describe("a pipeline's halt", () => {
  it('ends faults and runs, and leaves on-call free to restart', async () => {
    const [toy, inRun] = [newToy(fleet), newToy(fleet)];
    const started = await startRun(fleet, inRun.killed({ during: { for: '4m', every: '100ms' } }));
    await until(() => inRun.has('down'));
    expect(await fleet.call(toy.step('freeze').argv)).toMatchObject({ status: 'success' });

    expect(await cli('ci', 'halt')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Halted: faults on the whole fleet, by ci.*Repairs of tier write still run/s),
    });

    expect({ frozen: toy.has('frozen'), down: inRun.has('down') }).toEqual({ frozen: false, down: false });
    expect((await endOf(fleet, started)).campaign).toMatchObject({ state: 'stopped', error: { code: 'HALTED' } });
    expect(await onCall(toy.step('restart').argv)).toMatchObject({ status: 'success' });
    expect(fleet.gateway.entries('halt.imposed').at(-1)).toMatchObject({ caller: 'ci', kind: 'faults' });
  });

  it('takes nothing for a repair that has an undo, an on_abort or a higher tier', async () => {
    const restart = newToy(fleet).step('restart').argv;
    await halt('ci');
    expect(await onCall(['echo', 'leased'])).toMatchObject(HALTED);
    expect(await onCall(restart, { on_abort: [restart] })).toMatchObject(HALTED);
    expect(await onCall(['echo', 'admin'])).toMatchObject(HALTED);
  });

  it('lets nobody approve a fault that was asked for before it, but such a repair', async () => {
    const toy = newToy(fleet);
    await fleet.gateway.reload({ require_approval_tiers: ['write'] });
    onTestFinished(() => fleet.gateway.reload({ require_approval_tiers: [] }));
    const held = [await onCall(toy.step('kill').argv), await onCall(toy.step('restart').argv)];
    await halt('ci');

    const decide = async ({ approval_id: id }, decision) =>
      (await fleet.api('/api/approvals', { body: { id, decision } })).body;
    expect(await decide(held[0], 'approve')).toMatchObject({ error: { code: 'HALTED' } });
    await decide(held[1], 'approve');

    expect(await decide(held[0], 'reject')).toMatchObject({ state: 'rejected' });
    await expect.poll(toy.history).toEqual(['restart']);
  });

  it('refuses a fault that was approved before it, and had not been sent', async () => {
    const [first, second] = [newToy(fleet), newToy(fleet)];
    await fleet.gateway.reload({ require_approval_tiers: ['chaos'] });
    onTestFinished(() => fleet.gateway.reload({ require_approval_tiers: [] }));
    const held = [
      await onCall(first.step('freeze').argv),
      await fleet.call(second.step('kill').argv, { token: tokens.ci }),
    ];
    const approve = ({ approval_id: id }) => fleet.api('/api/approvals', { body: { id, decision: 'approve' } });
    await approve(held[0]);
    await until(() => first.has('frozen'));
    // It has to wait for its turn, until the halt ends the first.
    await approve(held[1]);

    await halt('ci');

    const refusal = await until(() => fleet.gateway.entries('call.denied').find(({ via }) => via === 'approval'));
    expect(refusal).toMatchObject({ call_id: held[1].call_id, error: { code: 'HALTED' } });
    expect(second.history()).toEqual([]);
  });

  it('cannot be of all calls', async () => {
    expect(await cli('ci', 'halt', '--kind', 'all')).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('nothing was halted'),
    });
    expect(await inForce()).toEqual([]);
  });

  it("neither hides nor weakens an approver's, also after a restart", async () => {
    const restart = newToy(fleet).step('restart').argv;
    await halt('ci');
    await halt('Ann Lee', { agent: 'web-1' });
    await halt('ci', { agent: 'web-1' });
    await fleet.gateway.stop('SIGKILL');
    await fleet.gateway.start();
    await until(async () => (await fleet.api('/api/status')).body.agents.online === 2);

    expect(await onCall(restart)).toMatchObject({
      error: { code: 'HALTED', message: expect.stringMatching(/^Ann Lee/) },
    });
    await clear('Ann Lee', { agent: 'web-1' });
    expect(await inForce()).toEqual(['ci: faults on fleet', 'ci: faults on web-1']);
    expect(await onCall(restart)).toMatchObject({ status: 'success' });
  });
});

describe('clearing', () => {
  it("the fleet's halt leaves each host's, and says how to clear those", async () => {
    await halt('Ann Lee', { agent: 'web-1' });
    await halt('alice');
    await halt('Ann Lee');
    const left = ['Ann Lee: all on web-1', 'alice: faults on web-1', 'alice: faults on web-2'];

    const { code, stderr } = await cli('Ann Lee', 'halt', '--clear');

    expect(code).toBe(3);
    expect(stderr).toContain("myrmex halt --clear --agent web-1 --by 'Ann Lee' --kind all");
    expect(await inForce()).toEqual(left);
    expect(await clear('admin')).toMatchObject({ cleared: [] });
  });

  it("one's own halt leaves another person's of the same hosts, whichever came first", async () => {
    for (const who of ['ci', 'oncall', 'Ann Lee']) await halt(who);
    await clear('ci');
    await clear('Ann Lee');
    expect(await clear('ci', { by: 'oncall' })).toMatchObject({ cleared: [] });
    expect(await inForce()).toEqual(['oncall: faults on fleet']);
    expect(await onCall(newToy(fleet).step('kill').argv)).toMatchObject(HALTED);
  });

  it('by the printed command can be repeated, and then clears nothing else', async () => {
    for (const request of [{ agent: 'web-1' }, {}]) await halt('ci', request);
    for (const _ of [1, 2]) await clear('ci', { by: 'ci', kind: 'faults' });
    expect(await inForce()).toEqual(['ci: faults on web-1']);
  });

  it('does not guess among several, and takes the one that is named', async () => {
    await halt('ci');
    for (const kind of ['faults', 'all']) await halt('Ann Lee', { kind });
    for (const who of ['admin', 'Ann Lee']) expect(await clear(who)).toMatchObject({ cleared: [] });

    await cli('Ann Lee', 'halt', '--clear', '--kind', 'all');
    await cli('Ann Lee', 'halt', '--clear', '--by', 'CI');

    expect(await inForce()).toEqual(['Ann Lee: faults on fleet']);
    expect(fleet.gateway.entries('halt.cleared').at(-1)).toMatchObject({ caller: 'Ann Lee', halted_by: 'ci' });
  });

  it.each([
    ['alice', {}],
    ['admin', { by: 'alice' }],
  ])("a scope's halt, by %s, leaves a host that was halted by name, and the fleet", async (who, request) => {
    await halt('alice', { agent: 'web-1', reason: 'bad disk' });
    await halt('alice');
    await halt('ci');
    expect(await clear(who, request)).toMatchObject({ cleared: [{ agent_id: 'web-2' }] });
    expect(await inForce()).toEqual(['alice: faults on web-1', 'ci: faults on fleet']);
  });

  it.each([{}, { agent: 'web-1' }])('once is enough for the halt %j, given twice', async (request) => {
    for (const reason of ['first', 'second']) await halt('ci', { ...request, reason });
    expect(await clear('ci')).toMatchObject({ cleared: [{ reason: 'second' }], remaining: [] });
  });
});

describe('halts that were stored in format 1', () => {
  const KEPT = join(ROOT, 'test/fixtures/halts-v1/gateway.db');

  it('still refuse all but reads, and are cleared by their owners, one by one', async () => {
    const old = await startFleet({ agent: false, sqlite: true });
    await old.gateway.stop();
    const path = join(old.gateway.dir, 'gateway.db');
    const db = new Database(path);
    const ownTokens = db.prepare('select * from tokens').raw().all();
    db.close();
    copyFileSync(KEPT, path);
    const kept = new Database(path);
    for (const row of ownTokens) kept.prepare('insert into tokens values (?, ?, ?, ?, ?, ?, ?)').run(row.slice(0, 7));
    kept.close();
    await old.gateway.start();
    await old.addAgent('new-1', { allowed_commands: toyEntries });
    const clearAs = async (rights) =>
      (await old.api('/api/halt/clear', { body: {}, token: (await old.issue(rights)).token })).body;
    const restart = () => old.call(newToy(old).step('restart').argv, { agent: 'new-1' });

    expect(await haltsOf(old)).toMatchObject([
      { agent_id: 'db-1', kind: 'all', by: 'bob', reason: 'bad disk' },
      { agent_id: 'web-1', kind: 'all', by: 'alice', reason: null },
      { agent_id: 'web-2', kind: 'all', by: 'alice', reason: null },
      { agent_id: null, kind: 'all', by: 'ci', reason: 'release freeze' },
    ]);
    expect(await restart()).toMatchObject(HALTED);
    expect(await clearAs({ name: 'ci' })).toMatchObject({ cleared: [{ agent_id: null }] });
    expect(await restart()).toMatchObject({ status: 'success' });
    await clearAs({ name: 'alice', tags: ['web'] });
    expect(await haltsOf(old)).toMatchObject([{ agent_id: 'db-1' }]);
  });

  it('come through a migration that a crash made run twice', async () => {
    const path = join(scratch(), 'gateway.db');
    copyFileSync(KEPT, path);
    await (await openDatabase(path)).destroy();
    new Database(path).exec("delete from kysely_migration where name >= '0013-halt-kinds'").close();

    const db = await openDatabase(path);
    onTestFinished(() => db.destroy());

    expect(await db.selectFrom('halts_in_force').selectAll().execute()).toHaveLength(4);
    expect(await db.selectFrom('owed_halts').selectAll().execute()).toHaveLength(3);
  });
});
