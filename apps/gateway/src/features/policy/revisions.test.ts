import { expect, it } from 'vitest';
import { publishedOf, revised, withEdits } from './revisions.ts';

const entriesOf = (keys) => Object.fromEntries(Object.entries(keys).map(([name, value]) => [name, { value }]));

/** Gateways `a` and `b` start with the first file. Each step is a gateway that publishes its file. */
function inForceAfter(first, steps) {
  let inForce = revised(undefined, entriesOf(first), 'a', 1);
  const last = { a: publishedOf(entriesOf(first), 1), b: publishedOf(entriesOf(first), 1) };
  for (const [id, keys] of steps) {
    inForce = revised(inForce, withEdits(inForce, last[id], entriesOf(keys)), id, inForce.revision + 1);
    last[id] = publishedOf(entriesOf(keys), inForce.revision);
  }
  return inForce.entries;
}

it.each([
  [
    'an unchanged file changes nothing',
    { n: 1 },
    [
      ['a', { n: 2 }],
      ['b', { n: 1 }],
    ],
    { n: 2 },
  ],
  [
    'edits of different keys add up',
    { n: 1 },
    [
      ['a', { n: 2 }],
      ['b', { n: 1, m: 1 }],
    ],
    { n: 2, m: 1 },
  ],
  [
    'the later edit of a key counts',
    { n: 1 },
    [
      ['a', { n: 2 }],
      ['b', { n: 3 }],
    ],
    { n: 3 },
  ],
  [
    'a rollout can be rolled back',
    { n: 1 },
    [
      ['a', { n: 2 }],
      ['b', { n: 2 }],
      ['b', { n: 1 }],
    ],
    { n: 1 },
  ],
  [
    'an edit that arrives late is left out',
    {},
    [
      ['a', { 'token t': 1 }],
      ['a', {}],
      ['b', { 'token t': 1 }],
    ],
    {},
  ],
  [
    'a file may add its own token again',
    { 'token t': 1 },
    [
      ['a', {}],
      ['a', { 'token t': 1 }],
    ],
    { 'token t': 1 },
  ],
  [
    'new rights bring no removed token back',
    { 'token t': 1 },
    [
      ['a', {}],
      ['b', { 'token t': 2 }],
    ],
    {},
  ],
  [
    'a removed token goes, whatever its rights',
    { 'token t': 1 },
    [
      ['a', { 'token t': 2 }],
      ['b', {}],
    ],
    {},
  ],
  ['a removed key goes', { n: 1 }, [['b', {}]], {}],
  [
    "a removed key leaves another's value",
    { n: 1 },
    [
      ['a', { n: 2 }],
      ['b', {}],
    ],
    { n: 2 },
  ],
])('%s', (_name, first, steps, expected) => {
  expect(inForceAfter(first, steps)).toEqual(entriesOf(expected));
});
