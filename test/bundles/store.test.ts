import { readFileSync, rmSync } from 'node:fs';
import { formatPublicKey } from '@myrmex/audit';
import { benchmarkIdOf } from '@myrmex/evidence';
import { describe, expect, it } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { ON_POSTGRES } from '../support/long.ts';
import { inStore } from '../support/store.ts';
import { newToy, runToEnd, toyEntries } from '../support/toy-service.ts';
import { keyIn, redoHashes, signer, textOf, verify } from './forgery.ts';

const maker = shareFleet({ allowed_commands: toyEntries });
const taker = shareFleet({ agent: false });

const bundleOf = async (fleet, id) => (await fleet.api(`/api/campaigns/${id}/bundle`)).body.lines.map(JSON.parse);

/** Freezing verifies a run first. Gives what it objects to. */
const objection = async (fleet, { run_id }) =>
  (await fleet.api('/api/benchmarks', { body: { run_id } })).body.error?.message;

async function tamper(fleet, statement, id) {
  const { changes } = await inStore(fleet, statement, id);
  expect(changes).toBeGreaterThan(0);
}

async function newRun() {
  const scenarios = [newToy(maker).probe(), newToy(maker, 'down').probe()];
  const { campaign } = await runToEnd(maker, scenarios);
  return { ...campaign, benchmark_id: benchmarkIdOf(scenarios), lines: await bundleOf(maker, campaign.id) };
}

async function take({ lines, benchmark_id }, { key = keyIn(maker.gateway.keyPath), token, into = taker } = {}) {
  const bytes = Buffer.from(textOf(lines));
  const pages = [];
  for (const page of [bytes.subarray(0, 3000), bytes.subarray(3000)])
    pages.push((await into.api('/api/blobs', { body: { data: page.toString('base64') } })).body.sha256);
  return into.api('/api/benchmarks/import', {
    body: { benchmark_id, gateway_key: formatPublicKey(key), pages },
    token,
  });
}

describe("when the gateway's database is changed", () => {
  const evidence = (change, where) => `update evidence set record_json = ${change} where ${where} and campaign_id = ?`;
  it.each([
    [evidence("replace(record_json, 'PONG', 'PANG')", 'n = 3'), /record 3, .*step steady.*its stdout is not what/],
    [evidence("'{'", 'n = 3'), /record 3: it is not valid JSON/],
    [evidence("x'00ff'", 'n = 4'), /record 4: it is not valid JSON/],
    [evidence("replace(record_json, 'ping', 'status')", 'n = 1'), /scenario toy-\d+ is not the one that was planned/],
    [evidence("'[]'", 'n = 1'), /the stored plan of run \w+ is damaged/],
    ['delete from evidence where n between 5 and 7 and campaign_id = ?', /sealed 7 records, and there are 4/],
    ["update trials set verdict = 'passed' where campaign_id = ?", /given as passed, and its evidence gives failed/],
    [
      `update trials set result_json = replace(result_json, '"failed"', '"passed"') where campaign_id = ?`,
      /stored result/,
    ],
    ["update trials set result_json = 'x' where campaign_id = ?", /stored result is unreadable/],
    ["delete from trials where verdict = 'failed' and campaign_id = ?", /its verdict is missing/],
    ["update campaigns set requester = 'carol' where id = ?", /its requester is not what the gateway signed/],
    ["update campaigns set mode = 'imported' where id = ?", /has not signed that it took in/],
  ])('reports: %s', async (statement, problem) => {
    const run = await newRun();
    await tamper(maker, statement, run.id);
    expect(await objection(maker, run)).toMatch(problem);
  });
});

describe('importing a run', () => {
  it("keeps its ids and evidence, marks it as another gateway's, and logs who vouched for the key", async () => {
    const run = await newRun();
    const [first, again] = await Promise.all([take(run), take(run)]);

    expect(first.status, first.text).toBe(200);
    expect(again.body, first.text).toEqual(first.body);
    expect((await taker.api(`/api/campaigns/${run.run_id}`)).body).toMatchObject({
      ...{ id: run.id, mode: 'imported', state: 'finished' },
      trials: { planned: 2, passed: 1, failed: 1 },
    });
    expect(taker.gateway.entries('run.imported').filter(({ run_id }) => run_id === run.run_id)).toMatchObject([
      { caller: 'admin', gateway_key: keyIn(maker.gateway.keyPath) },
    ]);
    expect(await bundleOf(taker, run.id)).toEqual(run.lines);
    expect((await verify(run.lines, keyIn(taker.gateway.keyPath))).problems).not.toEqual([]);
    expect(await taker.cli(['campaign', 'verify', run.id])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('was imported'),
    });
  });

  it('leaves a run of its own as it is', async () => {
    const run = await newRun();
    expect((await take(run, { into: maker })).status).toBe(200);
    expect((await maker.api(`/api/campaigns/${run.id}`)).body.mode).toBe('written');
  });

  it('stores nothing of an edited bundle, under a wrong key, out of scope, or of another benchmark', async () => {
    const run = await newRun();
    const edited = run.lines.map((line) => (line.verdict ? { ...line, verdict: 'passed' } : line));
    const answers = [
      await take({ ...run, lines: edited }),
      await take(run, { key: keyIn(taker.gateway.keyPath) }),
      await take(run, await taker.issue({ agents: ['db-1'] })),
      await take({ ...run, benchmark_id: '0'.repeat(64) }),
    ];
    expect(answers.map(({ body }) => body.error.message)).toEqual([
      expect.stringContaining('given as passed'),
      expect.stringContaining('nothing leads there'),
      expect.stringContaining("must hold the run's hosts: web-1"),
      expect.stringContaining('of another benchmark'),
    ]);
    expect((await taker.api(`/api/campaigns/${run.id}`)).status).toBe(404);
  });

  it('refuses the same id with another seal', async () => {
    const [run, stranger] = [await newRun(), signer()];
    await take(run);
    for (const line of run.lines.filter(({ line }) => line)) line.line = stranger.resign(line.line);
    run.lines[0].gateway_key = stranger.key;
    const { body } = await take({ ...run, lines: redoHashes(run.lines, stranger.resign) }, { key: stranger.key });
    expect(body.error.code).toBe('CONFLICT');
  });

  it.each([
    ["update campaigns set mode = 'written' where id = ?", /not signed by the gateway's key/],
    [
      `update imported_runs set gateway_key = '${'0'.repeat(64)}' where campaign_id = ?`,
      /has not signed that it took in/,
    ],
  ])('no longer verifies after: %s', async (statement, problem) => {
    const run = await newRun();
    await take(run);
    await tamper(taker, statement, run.id);
    expect(await objection(taker, run)).toMatch(problem);
  });
});

// With PostgreSQL, a gateway does not start on a log that is behind its copy there.
it.skipIf(ON_POSTGRES)("still reaches its hosts' keys after its log was moved away", async () => {
  const run = await newRun();
  await maker.gateway.stop();
  rmSync(maker.gateway.logPath);
  await maker.gateway.start();
  expect(readFileSync(maker.gateway.logPath, 'utf8')).not.toContain('agent.enrolled');
  expect(await objection(maker, run)).toBeUndefined();
});
