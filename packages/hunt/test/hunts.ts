import { Allowlist } from '@myrmex/allowlist';
import { HuntAttempt, HuntRequest } from '@myrmex/protocol';
import { bindHosts, undoProblems } from '@myrmex/scenario';
import { expect } from 'vitest';
import { nextTries, plannedFor, resultsOf, spaceOf, whyNotAllowed } from '../src/index.ts';

const timed = { tier: 'chaos', undo: ['revert'], undo_after_seconds: 310 };
const withProof = (args, settings = timed) => [
  { args, ...settings },
  { args: ['landed', ...args], tier: 'read' },
];
const SECONDS = { int: [1, 300] };

const ENTRIES = [
  { name: 'probe', args_regex: '.*' },
  { name: 'systemctl', args_regex: '.*' },
  {
    name: '/opt/chaos.sh',
    forms: [
      ...withProof(['kill', { one_of: ['KILL', 'HUP'] }, { one_of: ['/run/shop.pid', '/run/mail.pid'] }], {
        tier: 'chaos',
      }),
      ...withProof(['pause', SECONDS, '/run/shop.pid']),
      ...withProof(['mem', { int: [1, 5] }, { int: [1, 32] }]),
      ...withProof(['corrupt', SECONDS, '/var/data', { int: [0, 99] }, { int: [1, 9] }]),
      ...withProof(['partition', SECONDS, 'both', { regex: '10\\.0\\.0\\.[0-9]+' }]),
    ],
  },
  { name: 'myrmex-proxy', forms: withProof(['reset', SECONDS, { regex: 'db|api(/[a-z]+)*' }]) },
];

export const SHOP = {
  version: 1,
  kind: 'service',
  id: 'shop',
  steady: [{ argv: ['probe'] }],
  recover: { steps: [{ argv: ['systemctl', 'restart', 'shop.service'] }] },
};

export function spaceFor(scenario, options = {}, choice = { agent: 'web-1', hosts: {} }) {
  const request = HuntRequest.parse({ mode: 'hunt', scenario, seed: 1, ...options });
  const policy = { entries: ENTRIES, allowlist: new Allowlist(ENTRIES) };
  return spaceOf(request, bindHosts(scenario, choice).hosts, () => policy);
}

/** Runs a hunt to its end, with `run` in the place of its trials. The gateway would allow every one of them. */
export function hunt(space, run, attempts = []) {
  for (;;) {
    const tries = nextTries(space, attempts, space.budget_ms);
    if (typeof tries === 'string') return { ending: tries, attempts, ...resultsOf(space, attempts) };
    expect(whyNotAllowed(space, attempts, tries)).toBeUndefined();
    expect(tries.flatMap((tried) => undoProblems(plannedFor(space, attempts, tried, 1).scenario))).toEqual([]);
    for (const tried of tries) attempts.push(attemptOf(tried, run(tried, attempts), attempts.length + 1));
  }
}

export function attemptOf(tried, outcome, number) {
  const harmless = {
    harms: [],
    reasons: [],
    behaviour: '',
    moments: [],
    missed: [],
    gave_up: false,
    left_unwell: false,
  };
  const verdict = outcome.harms?.length ? 'failed' : 'passed';
  const ids = { number, campaign_id: 'cmp_1', trial_id: `t${number}` };
  return HuntAttempt.parse({ ...tried, ...ids, outcome: { ...harmless, verdict, duration_ms: 1, ...outcome } });
}
