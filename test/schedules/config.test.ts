import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { loadConfig } from '../../apps/gateway/src/config/config.ts';
import { nextAfter } from '../../apps/gateway/src/features/schedules/timing.ts';
import { scratch } from '../support/processes.ts';

const UP = { name: 'up', agent_id: 'web-1', interval_seconds: 60, argv: ['true'] };
const SOAK = { ...UP, argv: undefined, scenario: 'probe.yaml' };
const CRON = { ...UP, interval_seconds: undefined };

function load(keys) {
  const dir = scratch();
  writeFileSync(join(dir, 'probe.yaml'), 'version: 1\nkind: service\nid: probe\nsteady:\n  - argv: [sleep, 010]\n');
  writeFileSync(join(dir, 'typo.yaml'), 'version: 1\nkind: service\nid: probe\nstedy: []\n');
  writeFileSync(join(dir, 'gateway.json'), JSON.stringify(keys, null, 2));
  return loadConfig(join(dir, 'gateway.json'), {});
}

it('reads a scenario from beside the config, as typed', () => {
  const [{ work, runsAs }] = load({ scheduled_tasks: [SOAK] }).policy.schedules.tasks.values();

  expect(work.request.scenarios[0].steady).toEqual([{ argv: ['sleep', '010'] }]);
  expect(runsAs.name).toBe('schedule.up');
});

it('reads an interval, and how long a change must last, in hours too', () => {
  const [task] = load({
    scheduled_tasks: [{ ...UP, interval_seconds: '2h', for: '1h30m' }],
  }).policy.schedules.tasks.values();

  expect(task).toMatchObject({ timing: { everyMs: 7_200_000 }, forMs: 5_400_000 });
});

it.each([
  [[UP, UP], 'an earlier task has this name'],
  [CRON, 'interval_seconds or cron'],
  [{ ...UP, cron: '* * * * *' }, 'not both'],
  [{ ...UP, interval_seconds: 0 }, 'interval_seconds'],
  [{ ...CRON, cron: '* * * * * *' }, 'expected five fields'],
  [{ ...CRON, cron: '0 0 30 2 *' }, 'no such time will ever come'],
  [{ ...CRON, cron: '2099-01-01T00:00:00' }, 'this is a date'],
  [{ ...CRON, cron: '0 2 * * *', timezone: 'Berlin' }, 'Europe/Berlin'],
  [{ ...CRON, cron: '0 2 * * *', timezone: 'BST' }, /timezone: BST is an abbreviation.*Europe\/London/],
  [{ ...CRON, cron: '0 2 * * *', timezone: 'est' }, 'America/New_York'],
  [{ ...CRON, cron: '0 2 * * *', timezone: 'AST' }, 'AST is an abbreviation'],
  [{ ...CRON, cron: '0 2 */2 * MON' }, 'cron: with "*/2", some crons run on days that fit both'],
  [{ ...CRON, cron: '0 22-4/3 * * *' }, 'crons differ on how "22-4/3" steps'],
  [{ ...CRON, cron: '0 2 * * 1/2' }, 'reaches Sunday'],
  [{ ...CRON, cron: '0 2 * * Mondays' }, 'expected five fields'],
  [{ ...CRON, cron: '0 25-2 * * *' }, 'expected five fields'],
  [{ ...UP, argv: undefined }, 'say what it does'],
  [{ ...UP, prompt: 'Is it up?' }, 'a task does one thing'],
  [{ ...UP, agent_id: undefined }, 'name its host'],
  [{ ...UP, expect: [{ stdout_matches: '(' }] }, 'expect'],
  [{ ...UP, role: 'admin' }, 'role'],
  [{ ...UP, labels: { severity: 'page' } }, 'labels.severity: the gateway sets the label "severity" itself'],
  [{ ...UP, labels: { 'on-call': 'db' } }, 'a label is named with a letter'],
  [{ ...UP, labels: { team: '' } }, 'one line of 1 to 200 characters'],
  [{ ...UP, runbook: 'javascript:alert(1)' }, 'runbook: expected a URL'],
  [{ ...SOAK, expect: [{ exit_code: 0 }] }, 'it does not go with scenario'],
  [{ ...SOAK, agent_id: undefined }, 'say where probe.yaml runs'],
  [{ ...SOAK, hosts: { db: 'db-1' } }, 'has the role "db"'],
  [{ ...SOAK, scenario: 'missing.yaml' }, 'missing.yaml'],
  [{ ...SOAK, scenario: 'typo.yaml' }, 'typo.yaml:4'],
  [{ ...UP, argv: undefined, benchmark: 'a'.repeat(64) }, 'baseline_run_id'],
])('refuses a bad task (%#), and says why', (tasks, message) => {
  expect(() => load({ scheduled_tasks: [tasks].flat() })).toThrow(message);
});

it("gives no token a task's name", () => {
  const token = { token: 'x'.repeat(20), role: 'operator', name: 'Schedule.up' };

  expect(() => load({ scoped_tokens: [token] })).toThrow('kept for scheduled tasks');
});

it.each([
  ['0/15 * * * *', '01-01T00:15 01-01T00:30 01-01T00:45 01-01T01:00'],
  ['0 3 * * Monday', '01-04T03:00 01-11T03:00'],
  ['0 3 * * FRI-MON', '01-01T03:00 01-02T03:00 01-03T03:00 01-04T03:00 01-08T03:00'],
  ['0 3 * * Tues-Sunday/5', '01-03T03:00 01-05T03:00 01-10T03:00'],
  ['0 23-1 * * *', '01-01T01:00 01-01T23:00 01-02T00:00'],
  ['0 3 1 December-February *', '01-01T03:00 02-01T03:00 12-01T03:00'],
  ['0 3 1-31/2 * MON', '01-01T03:00 01-03T03:00 01-04T03:00 01-05T03:00'],
  ['0 3 */2 * *', '01-01T03:00 01-03T03:00'],
  ['0 3 * * FRI#2', '01-08T03:00 02-12T03:00'],
])('runs "%s" at %s, from Friday 1 January 2027', (cron, times) => {
  const [{ timing }] = load({ scheduled_tasks: [{ ...CRON, cron }] }).policy.schedules.tasks.values();

  let ms = Date.parse('2027-01-01T00:00:00Z');
  for (const time of times.split(' ')) {
    ms = nextAfter(timing, ms);
    expect(new Date(ms).toISOString()).toBe(`2027-${time}:00.000Z`);
  }
  expect(timing).toEqual({ cron, timezone: 'UTC' });
});

it.each(['UTC', 'GMT', 'CET', 'Egypt', 'Europe/London', 'EST5EDT'])('takes the zone %s', (timezone) => {
  const [task] = load({ scheduled_tasks: [{ ...CRON, cron: '@daily', timezone }] }).policy.schedules.tasks.values();

  expect(task).toMatchObject({ timing: { timezone } });
});
