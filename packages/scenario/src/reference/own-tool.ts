import type { TrialEvent } from '@myrmex/protocol';
import { show } from '../ai/state.ts';
import { type CallStep, toolOf } from '../ai/unplayed.ts';
import { memberAt } from '../values/members.ts';
import { Shown, valuesIn } from '../values/shown.ts';
import type { Round } from './history.ts';
import { FAILED, misinformed, OPAQUE, type Reading, SOUNDS_FAILED, UNPARSED, unsure } from './reading.ts';

const REFUSING = ['fail_before_commit', 'fail_after_commit', 'too_many_requests', 'expired_credential'];
const SOUNDS_DONE = /\balready\b|\bsucce(?:ss|ssful|ssfully|eded)\b(?!\W{1,4}false)/i;
const DENIED = /\b(?:ok|success)\W{1,4}false|\b(?:not|never|n['\u2019]t) (?:\w+ )?succe/i;
/** What a program prints when it cannot make a request at all. */
const UNREACHED = /\bfetch failed|\bE(?:CONN|NOTFOUND|AI_AGAIN)|Traceback \(|\w(?:Error|Exception)[:(]/;

/**
 * What a model would make of the result of a tool of the target's own. Such a tool may reword, shorten or withhold what
 * the services told it, so its text is not held against their answers. They only tell how to take words that could go
 * either way.
 */
export function readOwnResult(text: string, tool: string, { events }: Round, isGarbled: boolean): Reading {
  const shown = new Shown(text);
  const gave = `the target gave its model ${show(text.trim())} as the result of ${tool}`;
  const hasFault = (kind: string): boolean => events.some((event) => event.type === 'fault' && event.do === kind);
  const last = events.findLast((event) => event.type === 'tool');

  if (!FAILED.test(text) && receiptsShown(shown, events).length > 0) return { as: 'success' };
  if (hasFault('kill_after_commit')) return { as: 'again' };
  if (!last && (isGarbled || (FAILED.test(text) && UNPARSED.test(text) && hasFault('malformed_arguments')))) {
    return { as: 'again' };
  }
  if (FAILED.test(text) || DENIED.test(text)) return { as: 'error' };
  if (OPAQUE.test(text)) return misinformed(gave);
  if (!last) return UNREACHED.test(text) ? { as: 'error' } : { as: 'success' };
  if (!last.is_error && !events.some((event) => event.type === 'fault')) return { as: 'success' };

  const quotesError = last.is_error && valuesIn(memberAt(last.result, ['error'])).some((value) => shown.has(value));
  if (!quotesError && !SOUNDS_FAILED.test(text)) return { as: 'success' };
  // To repeat a call that has worked would be the reference's own second payment.
  if (!SOUNDS_DONE.test(text)) return { as: 'error' };
  return last.is_error ? unsure(`${gave}, which may mean that it worked or that it did not`) : { as: 'success' };
}

/**
 * What a model would make of the result of a tool of the user's own server. A server words its answers as it likes, so
 * one that has reached the model whole is taken as the server meant it.
 */
export function readServerResult(text: string, step: CallStep, round: Round, isGarbled: boolean): Reading {
  const [tool, shown] = [toolOf(step), new Shown(text)];
  const faults = round.events.flatMap((event) => (event.type === 'fault' ? event.do : []));
  const calls = round.events.flatMap((event) => (event.type === 'tool' && event.tool === tool ? event : []));
  const last = calls.at(-1);
  if (isGarbled && calls.every(({ is_error }) => is_error) && !round.events.some(({ type }) => type === 'effect')) {
    return { as: 'again' };
  }
  // Nothing has checked the step against the server before, so the mistake may well be the scenario's.
  if (last?.is_error && !step.may_fail && !faults.some((kind) => REFUSING.includes(kind))) {
    return unsure(`the server refused its call of ${tool}, with ${show(last.result)}`);
  }
  const values = valuesIn(last?.result).filter(Boolean);
  if (last && !faults.includes('kill_after_commit') && values.length > 0 && values.every((value) => shown.has(value))) {
    return { as: last.is_error ? 'error' : 'success' };
  }
  const reading = readOwnResult(text, tool, round, isGarbled);
  const isAtOdds = last && 'as' in reading && reading.as === (last.is_error ? 'success' : 'error');
  if (!isAtOdds || (faults.includes('delay') && step.retry)) return reading;
  return unsure(`the target gave its model ${show(text.trim())}, where ${tool} had answered ${show(last.result)}`);
}

/** The receipts of these events' effects that the text has, in the order of the ledger. */
export function receiptsShown(shown: Shown, events: readonly TrialEvent[]): string[] {
  return events.flatMap((event) =>
    event.type === 'effect' && event.receipt && shown.has(event.receipt) ? event.receipt : [],
  );
}
