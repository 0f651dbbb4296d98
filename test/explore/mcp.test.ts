import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, it } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { commit, startGitServer } from '../support/git-server.ts';
import { callOverHttp } from '../support/mcp.ts';
import { needs } from '../support/needs.ts';
import { until } from '../support/processes.ts';
import { newToy, runToEnd, toyEntries } from '../support/toy-service.ts';
import { shareExploring } from './exploring.ts';

const CODE = { 'toy.js': 'export const durable = false; // Writes are kept in memory only.\n' };

let server = {};
const fleet = shareFleet({ allowed_commands: toyEntries, issuer: true });
const exploring = shareExploring(fleet, async (defer) => {
  mkdirSync(join(fleet.dir, 'code/team'), { recursive: true });
  server = await startGitServer(join(fleet.dir, 'code'), defer);
  return { source_roots: ['../code/team', `${server.url}/team`] };
});

let [chat, toy] = [];
beforeEach(async (context) => {
  needs(context, { programs: ['git'] });
  chat = await fleet.issue({ name: `chat-${context.task.id.slice(-4).replace(/\W|_/g, '0')}`, tools: ['run_command'] });
  toy = newToy(fleet);
  exploring.write(toy.killed());
});

const call = async (tool, args) => (await callOverHttp(fleet, chat.token, `reliability_${tool}`, args)).result;
const start = (args) => call('start', { agent: 'web-1', workloads: 'off', rounds: 1, tests: 1, trials: 1, ...args });
const decide = (id, more, token) => fleet.api('/api/approvals', { token, body: { id, decision: 'approve', ...more } });
const ended = ({ campaign_id }) =>
  until(async () => {
    const status = await call('status', { campaign_id, wait_seconds: 30 });
    return status.campaign.ended_at && status;
  });

it('a chat explores, reads, freezes, runs a regression and compares, with a grant for each execution', async () => {
  const source = join(fleet.dir, 'code/team/one');
  commit(source, CODE);
  const asked = await start({ source, execute: true });
  expect(asked).toMatchObject({ status: 'pending_approval', error: { code: 'APPROVAL_PENDING' } });
  expect(
    (await decide(asked.approval_id, {}, (await fleet.issue({ name: chat.name, role: 'approver' })).token)).text,
  ).toContain('SELF_APPROVAL');
  expect({ asked: exploring.asked, history: toy.history() }).toEqual({ asked: [], history: [] });

  await decide(asked.approval_id);
  const { campaign_id } = asked;
  const { results } = await ended(asked);
  expect(results).toMatchObject({ tests: [{ review: 'accepted' }], runs: [{ scenarios: [{ passed: 1 }] }] });

  const paths = (await call('evidence', { campaign_id })).text.split('\n');
  const path = paths.find((each) => each.endsWith('/records'));
  const pages = [await call('evidence', { campaign_id, path, offset: 0 })];
  while (pages.at(-1).more) pages.push(await call('evidence', { campaign_id, path, offset: pages.at(-1).next_offset }));
  const records = pages
    .map(({ text }) => text)
    .join('')
    .trim()
    .split('\n')
    .map(JSON.parse);
  expect(records[0].type).toBe('trial_started');
  expect(records.at(-1).type).toBe('trial_ended');
  expect((await call('evidence', { campaign_id, path, offset: 7 })).text.slice(0, 50)).toBe(pages[0].text.slice(7, 57));

  const { benchmark_id, baseline_run_id } = await call('freeze', { campaign_id });
  const frozen = { benchmark_id, baseline_run_id };
  expect((await call('freeze', { campaign_id, round_number: 2 })).error.message).toContain(
    'no finished run in round 2',
  );
  expect(await call('memory', frozen)).toMatchObject({
    saved_to_memory: false,
    note: expect.stringContaining(benchmark_id),
  });
  expect((await call('history', {})).benchmarks).toMatchObject([{ id: benchmark_id }]);

  const regress = (which = frozen) => call('start', { mode: 'regression', execute: true, trials: 1, ...which });
  const again = await regress();
  expect(again).toMatchObject({ status: 'pending_approval', approval: { scenarios: [{ during: null }] } });
  await decide(again.approval_id, { stand_seconds: 600 });
  const { campaign, results: second } = await ended(again);
  expect(second.comparison.status).toBe('comparable');
  expect((await call('compare', { baseline_run_id, current_run_id: campaign.run_id })).comparison).toEqual(
    second.comparison,
  );
  for (const outside of [`runs/${campaign.run_id}/report`, '../gateway.db']) {
    expect((await call('evidence', { campaign_id, path: outside })).error.code).toBe('NOT_FOUND');
  }
  const standing = await regress();
  expect(standing.status).toBe('success');
  await ended(standing);

  const { campaign: longer } = await runToEnd(fleet, toy.killed({ during: { for: '50ms' } }));
  const other = await call('freeze', { campaign_id: longer.id });
  const unseen = await regress({ benchmark_id: other.benchmark_id, baseline_run_id: other.baseline_run_id });
  expect(unseen.status).toBe('pending_approval');
  await decide(unseen.approval_id, { decision: 'reject' });
});

it('a standing grant holds for one person and content, until it is revoked, and does not stand in for a tier', async (context) => {
  const repo = join(fleet.dir, 'code/team/two');
  const first = commit(repo, CODE);
  const execute = (revision = 'main') => start({ source: `${server.url}/team/two`, revision, execute: true });
  const asked = await execute();
  await call('stop', { campaign_id: asked.campaign_id });
  expect((await decide(asked.approval_id)).status).toBe(409);
  const resumed = (await fleet.api(`/api/campaigns/${asked.campaign_id}/resume`, { token: chat.token, body: {} })).body;
  expect(resumed.state).toBe('pending_approval');
  const approved = await fleet.cli(['approval', 'approve', resumed.approval_id, '--stand', '1h']);
  expect(approved.stdout).toContain(`"revision":"${asked.campaign.revision}"`);
  await ended(asked);

  commit(repo, { 'new.js': 'A later commit.' });
  const later = await execute();
  expect(later.status).toBe('pending_approval');
  await decide(later.approval_id, { decision: 'reject' });
  expect((await ended(later)).campaign.state).toBe('refused');

  await exploring.configure(context, { require_approval_tiers: ['chaos'] }, { require_approval_tiers: [] });
  const covered = await execute(first);
  expect(covered.status).toBe('success');
  await until(async () => (await exploring.report(covered.campaign_id)).tries[0]?.run.state === 'pending_approval');
  const [holder, stranger] = [chat, await fleet.issue({ name: 'stranger' })];
  chat = stranger;
  expect((await execute(first)).status).toBe('pending_approval');
  chat = holder;

  await decide(covered.campaign.approval_id, { decision: 'revoke' });
  expect(await ended(covered)).toMatchObject({ campaign: { error: { code: 'APPROVAL_REVOKED' } } });
  expect((await execute(first)).status).toBe('pending_approval');
});

it('starts one campaign for one idempotency key', async () => {
  const [first, second] = await Promise.all([1, 2].map(() => start({ execute: true, idempotency_key: 'k' })));
  expect(second.campaign_id).toEqual(first.campaign_id);
  expect(second.approval_id).toEqual(first.approval_id);
  expect((await start({ idempotency_key: 'k' })).error.code).toBe('IDEMPOTENCY_KEY_REUSED');
});

it('designs without a grant, and reads only what lies under source_roots', async () => {
  commit(join(fleet.dir, 'code/team-b/app'), CODE);
  commit(join(fleet.dir, 'code/team/three'), CODE);
  symlinkSync('../team-b', join(fleet.dir, 'code/team/link'));
  server.paths.length = 0;
  for (const base of [join(fleet.dir, 'code'), server.url]) {
    for (const path of ['team-b/app', 'team/../team-b/app']) {
      expect((await start({ source: `${base}/${path}` })).error.code).toBe('PATH_NOT_ALLOWED');
    }
  }
  expect((await start({ source: join(fleet.dir, 'code/team/link/app') })).error.code).toBe('PATH_NOT_ALLOWED');
  expect((await start({ source: join(fleet.dir, 'code/team/none') })).error.message).toContain('cannot read');
  expect(server.paths).toEqual([]);

  const { results } = await ended(await start({ source: join(fleet.dir, 'code/team/three'), revision: 'HEAD' }));
  expect(results).toMatchObject({ ending: { reason: 'designed' }, tests: { length: 1 }, runs: [] });
  expect(exploring.asked[0].text).toContain('kept in memory only');
  expect(toy.history()).toEqual([]);
});
