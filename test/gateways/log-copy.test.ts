import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, it } from 'vitest';
import { startGateways } from '../support/gateways.ts';
import { needsPostgres } from '../support/postgres.ts';
import { must, run, until } from '../support/processes.ts';

beforeEach(needsPostgres);

async function startOne() {
  const group = await startGateways(1);
  const [fleet] = group.gateways;
  const agent = await fleet.addAgent('web-1', { allowed_commands: [{ name: 'echo', args_regex: '.*' }] });
  const rows = () => group.database.query('select line from log_lines order by seq');
  const copy = async () => (await rows()).map(({ line }) => `${line}\n`).join('');
  const files = () => readFileSync(fleet.gateway.logPath, 'utf8');
  const alarms = async () => (await group.database.query('select message from alarms')).map(({ message }) => message);
  return { ...group, ...fleet, agent, copy, files, alarms };
}

it('copies every byte: what init and rotate-key wrote, what an outage held up, and the last lines', async () => {
  const { gateway, postgres, call, copy, files, alarms, stateOf } = await startOne();
  await call(['echo', 'größe \\ "x" {😀}']);
  expect(files()).toContain('{😀}');

  await postgres.stop();
  expect((await call(['echo', 'during'])).status).toBe('denied');
  await postgres.start();
  await until(async () => (await copy()) === files());

  await gateway.stop();
  expect(await copy()).toBe(files());
  expect(await copy()).toContain('"gateway.stopped"');

  await must(gateway.argv('rotate-key'));
  await gateway.start();
  expect(await copy()).toContain('"key.rotated"');
  await until(async () => (await stateOf('web-1')) === 'online');
  await gateway.stop();
  expect(await copy()).toBe(files());
  expect(await alarms()).toEqual([]);
});

it('sends no call whose line is not in the database, and gives hosts no head that is ahead of it', async () => {
  const { gateway, agent, database, call, copy, files } = await startOne();
  await database.query('alter table log_lines add constraint closed check (seq < 0) not valid');

  const result = await call(['echo', 'one']);

  expect(result).toMatchObject({ status: 'denied', error: { code: 'STORE_UNWRITABLE' } });
  const events = gateway.entries().filter(({ call_id }) => call_id === result.call_id);
  expect(events.map(({ event }) => event)).toEqual(['call.started', 'call.denied']);
  expect(agent.entries('call.started')).toEqual([]);
  await agent.stop();
  await agent.start();
  const kept = readFileSync(join(agent.dir, 'gateway_heads.jsonl'), 'utf8').trim().split('\n');
  const [{ seq }] = await database.query('select seq from log_ends');
  expect(Math.max(...kept.map((line) => JSON.parse(line).seq))).toBeLessThanOrEqual(Number(seq));

  await database.query('alter table log_lines drop constraint closed');
  expect((await call(['echo', 'two'])).status).toBe('success');
  await until(async () => (await copy()) === files());
});

it('does not start on files that were cut, raises the alarm, changes neither side, and recovers them from the copy', async () => {
  const { gateway, call, copy, files, alarms } = await startOne();
  const old = files();
  await call(['echo', 'one']);
  await gateway.stop();
  const whole = files();
  writeFileSync(gateway.logPath, old);

  const refusal = await run(gateway.argv());

  expect(refusal.code).toBe(2);
  expect(refusal.stderr).toContain('disagrees with its copy in the database: its files end at entry');
  expect(await alarms()).toEqual([expect.stringContaining('disagrees with its copy')]);
  expect([files(), await copy()]).toEqual([old, whole]);

  const stdout = await must(gateway.argv('recover-log'));

  expect(files()).toBe(whole);
  expect(readFileSync(join(/ are in (.*)\.$/m.exec(stdout)[1], 'audit.log'), 'utf8')).toBe(old);
  await gateway.start();
  await until(async () => (await call(['echo', 'two'])).status === 'success');
});

it('raises the alarm for a line that was changed in its files while it was stopped, and leaves the copy sound', async () => {
  const { gateway, cli, files, alarms } = await startOne();
  await gateway.stop();
  writeFileSync(gateway.logPath, files().replace('"name":"admin"', '"name":"nimda"'));

  await gateway.start();

  await expect.poll(alarms).toEqual([expect.stringMatching(/was changed at entry|no longer lead to its copy/)]);
  expect((await cli(['audit', 'verify'])).code).toBe(0);
});

it('raises the alarm when its copy loses its end, and fills it up again', async () => {
  const { database, call, copy, files, alarms } = await startOne();
  await database.query('create table earlier as select * from log_ends');
  await call(['echo', 'one']);
  await until(async () => (await copy()) === files());
  await database.query(`delete from log_lines where seq > (select seq from earlier);
    delete from log_ends; insert into log_ends select * from earlier`);

  expect((await call(['echo', 'two'])).status).toBe('success');

  await expect.poll(alarms).toEqual([expect.stringContaining('has lost entries')]);
  await until(async () => (await copy()) === files());
});
