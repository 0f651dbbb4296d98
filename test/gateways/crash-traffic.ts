import { setTimeout as sleep } from 'node:timers/promises';
import { trustingCaller } from '../crashes/campaign-caller.ts';
import { until } from '../support/processes.ts';

const CALLERS = 4;
const FAULT_EVERY = 10;
const PAUSE_MS = 100;

/**
 * Keeps calls, approved calls and runs going until `stop`, each request at the next gateway in turn. Calls write a line
 * on web-1 or web-2, and runs break web-3.
 */
export async function startTraffic({ gateways, agents, program, scenario }) {
  let [turn, lines, isWanted] = [0, 0, true];
  const next = () => gateways[turn++ % gateways.length];
  const approver = (await next().issue({ name: 'approver', role: 'approver' })).token;
  const hostOf = (line) => `web-${(Number(line.slice('line-'.length)) % 2) + 1}`;
  const call = (argv, options) => next().call(argv, { ...options, agent: hostOf(argv.at(-1)) });
  const caller = trustingCaller({ call, gateway: gateways[0].gateway, agent: agents[0] });
  const [approvedCalls, runIds] = [[], []];

  /** Asks until an answer will do. */
  const ask = (request, willDo) =>
    until(
      async () => {
        const answer = await request().catch(() => undefined);
        return answer && willDo(answer) ? answer : sleep(PAUSE_MS);
      },
      () => String(request),
    );

  async function plainCall() {
    const n = ++lines;
    await caller.call([program, n % FAULT_EVERY < 2 ? 'inject' : 'append', `line-${n}`]);
  }

  async function approvedCall() {
    const line = `line-${++lines}`;
    const { approval_id: id, call_id } = await ask(
      () => call([program, 'gated', line], { idempotency_key: line }),
      ({ status }) => status === 'pending_approval',
    );
    const body = { id, decision: 'approve' };
    const approve = (at) => at.api('/api/approvals', { body, token: approver }).catch(() => ({}));
    let yeses = 0;
    await ask(
      () => Promise.all(gateways.map(approve)),
      (answers) => {
        yeses += answers.filter(({ status }) => status === 200).length;
        return answers.some(({ status }) => status === 200 || status === 409);
      },
    );
    const isFinal = ({ status, error }) => status && status !== 'pending_approval' && error?.code !== 'CONNECTION_LOST';
    const result = await ask(async () => (await next().api(`/api/calls/${call_id}`)).body, isFinal);
    approvedCalls.push({ line, yeses, result });
  }

  async function run() {
    const body = { scenarios: [scenario], agent: 'web-3', trials: 2 };
    const started = await ask(
      () => next().api('/api/campaigns', { body }),
      ({ status }) => status < 300,
    );
    runIds.push(started.body.id);
    await ask(
      () => next().api(`/api/campaigns/${started.body.id}`),
      ({ body }) => body?.ended_at,
    );
  }

  async function keepAt(work) {
    for (; isWanted; await sleep(PAUSE_MS)) await work();
  }

  const all = Promise.all([...Array(CALLERS).fill(plainCall), approvedCall, run].map(keepAt));
  // The test hears of a failure when it stops the traffic.
  all.catch(() => {});
  return {
    caller,
    approvedCalls,
    runIds,
    stop() {
      isWanted = false;
      return all;
    },
  };
}
