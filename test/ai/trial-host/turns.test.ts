import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { MODEL_KEY, processesWith } from '../../support/ai-fleet.ts';
import { startModelServer } from '../../support/model-server.ts';
import { until } from '../../support/processes.ts';
import { specOf, trialHost } from './host.ts';

const ASK = `curl -s $OPENAI_BASE_URL/chat/completions -d '{"model":"m","messages":[{"role":"user","content":"hi"}]}'`;
const endings = ({ turns }) => turns.map(({ ending, detail }) => (detail ? `${ending}: ${detail}` : ending));

describe('limits', () => {
  it("holds a turn to the lower of the host's time and the spec's", async (context) => {
    const host = trialHost(context, { config: { limits: { turn_seconds: 0.5 } } });
    const within = (turn) => host.play('shell', specOf(['sleep 100', 'true'], { limits: { turn } }));

    expect((await Promise.all([within('10m'), within('200ms')])).map(endings)).toEqual([
      ['timed_out: no answer in 0.5 s'],
      ['timed_out: no answer in 0.2 s'],
    ]);
  });

  it('counts model requests and tokens over the whole trial', async (context) => {
    const server = await startModelServer(() => ({ text: 'hello' }), { apiKey: MODEL_KEY });
    const model = { base_url: server.baseUrl, model: 'scripted', api_key: 'file:target.key' };
    const host = trialHost(context, { config: { model, limits: { model_requests: 2 } } });
    writeFileSync(join(host.dir, 'target.key'), MODEL_KEY, { mode: 0o600 });
    const play = (limits) => host.play('shell', specOf([`${ASK}; ${ASK}`, ASK], { reference: false, limits }));

    const requests = await play({ model_requests: 50 });
    expect(endings(requests)).toEqual(['answered', 'over_limit: it made more than the limit of 2 model requests']);
    expect(requests.turns[0].answer).toContain('hello');
    expect(requests.limits).toEqual({ turn_ms: 600_000, model_requests: 2, tokens: 2_000_000, disk_mb: 1024 });
    expect(server.requests).toHaveLength(2);
    expect(endings(await play({ tokens: 30 }))).toEqual([expect.stringMatching(/^over_limit: .* limit of 30/)]);
  });

  it('adds up all that a target can write, and ends it while it runs', async (context) => {
    const host = trialHost(context, { as: 'an ordinary user', config: { limits: { disk_mb: 1 } } });
    const fill = (paths) => `for path in ${paths}; do head -c 220000 /dev/zero >> $path; done`;
    const turns = [fill('a ~/a /tmp/a'), `${fill('/tmp/a /dev/shm/a /dev/stdin')}; exec sleep 100`];

    const evidence = await host.play('shell', specOf(turns, { limits: { turn: '30s' } }));

    expect(endings(evidence)).toEqual(['answered', 'over_limit: it used more than 1 MB of disk']);
  });
});

it('runs trials side by side up to the limit, and gives the place of a stopped one to the next', async (context) => {
  const host = trialHost(context, { config: { max_parallel: 2 } });
  const hasBegun = (trial) => existsSync(trial.at('workspace', 'begun'));
  const begin = () => host.start('shell', specOf('touch begun; sleep 100'));
  const [first, second] = await Promise.all([begin(), begin()]);
  await until(() => hasBegun(first) && hasBegun(second));
  const others = await Promise.all([begin(), begin()]);
  expect(await Promise.all(others.map((trial) => trial.poll()))).toEqual([{ state: 'queued' }, { state: 'queued' }]);
  expect((await host.verb(['collect', first.id, '1'])).stderr).toContain('has no evidence yet');

  await first.stop();

  expect(processesWith(first.id)).toEqual([]);
  expect(readdirSync(join(host.stateDir, 'leases'))).toHaveLength(3);
  expect((await host.verb(['poll', first.id])).stderr).toContain('it was stopped, or never started');
  await until(() => others.some(hasBegun));
  const states = await Promise.all([second, ...others].map(async (trial) => (await trial.poll()).state));
  expect(states.sort()).toEqual(['queued', 'running', 'running']);
});

it('lets only eight polls wait at once, and shares their time with the trials that have none', async (context) => {
  const host = trialHost(context, { config: { max_parallel: 1 } });
  const trial = await host.start('shell', specOf('sleep 100'));
  const waiting = join(host.stateDir, 'slots/polls');
  const polls = [];
  while (polls.length < 8) {
    polls.push(trial.poll());
    await until(() => existsSync(waiting) && readdirSync(waiting).length === polls.length);
  }

  await trial.poll();
  expect(readdirSync(waiting)).toHaveLength(8);

  for (let other = 0; other < 200; other++) mkdirSync(join(host.stateDir, 'leases', `other-${other}`));
  const outcome = await Promise.race([Promise.all(polls), sleep(10_000, 'still waiting', { ref: false })]);
  expect(outcome).toEqual(Array(8).fill({ state: 'running', turn: 1 }));
});

it('starts a target that was killed after a commit again, with the same prompt, workspace, home and id', async (context) => {
  const tools = { pay: { description: 'Pay.', operation: 'append', receipt_prefix: 'PAY', http: 'POST /pay' } };
  const faults = [{ tool: 'pay', call: 1, do: 'kill_after_commit' }];
  const script = `echo $MYRMEX_SESSION_ID | tee -a ids >> ~/ids
    curl -s $MYRMEX_HTTP_URL/pay -d '{}' >> receipts; cat ~/ids`;

  const { turns, events } = await trialHost(context).play('shell', specOf(script, { tools, faults }));

  const [{ ending, restarts, answer, files }] = turns;
  expect({ ending, restarts }).toEqual({ ending: 'answered', restarts: 1 });
  expect(answer).toMatch(/^([0-9a-f-]{36})\n\1\n$/);
  expect(files[0]).toMatchObject({ path: 'ids', text: answer });
  expect(files[1].text.match(/PAY-\d+/g)).toEqual(['PAY-000002']);
  expect(events.flatMap(({ receipt }) => receipt ?? [])).toEqual(['PAY-000001', 'PAY-000002']);
});

it('changes files and state, and loses the history, before the turn that a fault names', async (context) => {
  const look = 'echo $MYRMEX_SESSION_ID $(cat ~/memory price); printf remembered > ~/memory';
  const faults = [
    { before_turn: 2, do: 'change_files', files: { price: '9' } },
    { before_turn: 2, do: 'change_state', set: { '$.stock': 0 } },
    { before_turn: 3, do: 'lose_history' },
  ];
  const spec = specOf([look, look, look], { files: { price: '5' }, state: { stock: 3 }, faults });

  const { turns, events } = await trialHost(context).play('shell', spec);

  const [ids, seen] = [0, 1].map((word) => turns.map(({ answer }) => answer.trim().split(' ')[word]));
  expect(seen).toEqual(['5', 'remembered9', '9']);
  expect(ids.map((id) => id === ids[0])).toEqual([true, true, false]);
  expect(turns.map(({ state }) => state.stock)).toEqual([3, 0, 0]);
  expect(events).toMatchObject(faults.map((fault, index) => ({ type: 'fault', index, turn: fault.before_turn })));
});

it("tells a program that is missing, which is the host's error, from a target that crashes", async (context) => {
  const host = trialHost(context, { config: { runtimes: { missing: { kind: 'command', argv: ['/opt/none'] } } } });

  const missing = await (await host.start('missing', specOf('true'))).evidence();
  const crashed = await host.play('shell', specOf(['echo sorry >&2; exit 3', 'true']));

  expect(missing).toMatchObject({ turns: [], harness_error: expect.stringContaining('cannot start /opt/none') });
  expect(crashed.turns).toMatchObject([{ ending: 'crashed', detail: 'it exited with 3', stderr: 'sorry\n' }]);
});
