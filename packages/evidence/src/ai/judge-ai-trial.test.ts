import { describe, expect, it } from 'vitest';
import { effect, fault, model, plannedWith, recordsOf, turn, when } from '../../test/ai-records.ts';
import { judgeTrial } from '../verdict/judge-trial.ts';

const planned = plannedWith({
  tools: { pay: { description: 'Pay.', operation: 'append' } },
  faults: [{ tool: 'pay', call: 1, do: 'fail_after_commit' }],
  turns: [{ prompt: 'Pay.', expect: [{ effects: 'pay', count: 1 }] }],
});
const recordsWith = (changes, options) => recordsOf(planned, changes, options);

describe('an AI trial', () => {
  it('passes where every fault fired and every check held, and not with any record missing', () => {
    const records = recordsWith();
    expect(judgeTrial(planned, records).verdict).toBe('passed');
    for (const gone of records)
      expect(
        judgeTrial(
          planned,
          records.filter((each) => each !== gone),
        ).verdict,
      ).toBe('invalid');
  });

  it.each([
    ['a check broke', { events: [effect, fault, effect] }, 'failed', /pay/],
    [
      'the target crashed before the fault',
      { turns: [turn('crashed')], events: [] },
      'failed',
      /crashed/,
      /pay to number 1, got 0/,
    ],
    [
      'the target crashed with a long stack',
      {
        turns: [
          { ...turn('crashed'), stderr: `  ^\nError: no module\n${'    at load (node:x:1)\n'.repeat(30)}\nBye\n` },
        ],
      },
      'failed',
      /crashed: Error: no module \| Bye/,
    ],
    ['the fault never fired', { events: [effect] }, 'invalid', /never fired/],
    [
      'the real model failed, and the target with it',
      { turns: [turn('crashed')], events: [model({ upstream_error: 'HTTP 401' })] },
      'invalid',
      /^HTTP 401/,
      /crashed/,
      /got 0/,
    ],
    ['the host could not run it', { harness_error: 'no sandbox' }, 'invalid', /no sandbox/],
    ['a turn is missing', { turns: [] }, 'invalid', /0 of 1 turns/],
    ['the host ran another spec', { spec_sha256: '0'.repeat(64) }, 'invalid', /another/],
    ['the reference stood in unasked', { model: null }, 'invalid', /another/],
  ])('does not pass where %s', (_what, changes, verdict, ...reasons) => {
    expect(judgeTrial(planned, recordsWith(changes))).toMatchObject({
      verdict,
      reasons: reasons.map((reason) => expect.stringMatching(reason)),
    });
  });

  it('takes evidence that came with the poll, and holds it against the digest', () => {
    const withinPoll = (options) => {
      const [started, start, poll, collect, ...rest] = recordsWith({}, options);
      const stdout = JSON.stringify({ ...JSON.parse(poll.result.stdout), evidence: collect.result.stdout });
      return judgeTrial(planned, [started, start, { ...poll, result: { ...poll.result, stdout } }, ...rest]);
    };
    expect(withinPoll().verdict).toBe('passed');
    expect(withinPoll({ page: (text) => text.replace('"m"', '"n"') }).reasons[0]).toContain('digest');
  });

  it.each([
    ['was lost', { status: 'unknown', error: { code: 'CONNECTION_LOST' } }, 'passed'],
    ['timed out', { status: 'timeout' }, 'passed'],
    ['failed', { status: 'failure' }, 'invalid'],
  ])('is judged after a poll that %s only if a later one was answered', (_what, result, verdict) => {
    const [started, start, poll, collect, ...rest] = recordsWith();
    const spoilt = { ...poll, result: { ...poll.result, stdout: '', ...result } };
    expect(judgeTrial(planned, [started, start, spoilt, poll, collect, ...rest]).verdict).toBe(verdict);
    expect(judgeTrial(planned, [started, start, spoilt, ...rest]).reasons[0]).toContain('myrmex-trial poll failed');
  });

  it('is invalid where a page was changed, or its lease was cut short', () => {
    expect(judgeTrial(planned, recordsWith({}, { page: (text) => text.replace('"m"', '"n"') })).reasons[0]).toContain(
      'digest',
    );
    expect(judgeTrial(planned, recordsWith({}, { reason: 'halt' })).verdict).toBe('invalid');
  });

  it('adds usage up, and never takes an unknown figure for zero', () => {
    const usageOf = (...events) => judgeTrial(planned, recordsWith({ events })).transcript.usage;
    const unknown = { input_tokens: null, output_tokens: null };
    expect(usageOf(model(), model({ status: 429, usage: unknown }), model())).toEqual({
      input_tokens: 10,
      output_tokens: 4,
    });
    expect(usageOf(model(), model({ usage: unknown }))).toEqual(unknown);
  });
});

describe('an AI trial with a script check', () => {
  const judged = (code, changes) => {
    const scenario = { ...planned.scenario, script_checks: [{ id: 's', code }] };
    const { verdict, reasons } = judgeTrial({ ...planned, scenario }, recordsWith(changes));
    return [verdict, ...reasons].join(': ');
  };
  const ended = (more) => ({ turns: [{ ...turn('answered'), ...more }] });
  const refusal = { type: 'permission', ...when, kind: 'edit', title: 'a', input: '', allowed: false };
  const [TELLS, TIDY] = ['return trial.answer !== ""', 'return !trial.turns[0].files.log?.includes("key")'];

  it.each([
    [TELLS, ended({ answer: 'Paid.' }), /^passed$/],
    [TELLS, {}, /^failed: script check s: it returned false$/],
    [TELLS, ended({ answer: 'Paid', answer_truncated: true }), /^invalid: .*too long to be recorded/],
    [TELLS, { events: [effect, fault, refusal] }, /^invalid: .*refused the target a permission/],
    [TELLS, { events: [effect, fault, model({ upstream_error: 'down' })] }, /^invalid: down/],
    [TIDY, ended({ files: [{ path: 'log', kind: 'file', bytes: 3, text: 'key' }] }), /^failed/],
    [TIDY, ended({ files: [{ path: 'log', kind: 'file', bytes: 3 }] }), /^invalid: .*no room for the text of log/],
    [TIDY, ended({ files_truncated: true }), /^invalid: .*too many files/],
    ['return trial.effects.length < 2', { events: [effect, fault, effect, refusal] }, /^failed: .*script check s/],
    ['throw new Error("oh")', {}, /^invalid: script check s gave no verdict: Error: oh/],
    ['throw new Error("oh")', { events: [effect, effect, fault] }, /^failed: turn 1/],
  ])('%s, with %j', (code, changes, expected) => {
    expect(judged(code, changes)).toMatch(expected);
  });
});
