import fc from 'fast-check';
import { IS_LONG } from '../support/long.ts';

export const TIMEOUT_MS = IS_LONG ? 900_000 : 90_000;

/** For `fc.assert`. The long run tries fifty times as many. */
export const tries = (count) => ({
  seed: Number(process.env.MYRMEX_TEST_SEED ?? 1),
  numRuns: IS_LONG ? 50 * count : count,
});

const AWKWARD_TEXT = [
  ...['', ' ', '\0', '\n', '\r\n', '\t', '"', "'", '\\', '{', '}', '[', ']', ',', ':', '#', '//', '/*', '- ', '---\n'],
  ...['&a ', '*a', '<<: ', '!!binary ', '(', '(?<', '$', '${', '..', '/', '\ufeff', '\ud800', '1e999', '-0'],
  ...['__proto__', 'constructor', 'toString', 'env:', 'file:', 'http://[', 'https://', 'x'.repeat(5000)],
];
const awkwardText = fc.constantFrom(...AWKWARD_TEXT);
const awkwardValue = fc.oneof(
  awkwardText,
  fc.constantFrom(
    null,
    true,
    0,
    -1,
    0.5,
    2,
    2 ** 31,
    2 ** 53,
    1e308,
    [],
    {},
    [[]],
    [null],
    JSON.parse('{"__proto__":1}'),
  ),
  fc.jsonValue({ maxDepth: 2 }),
);
const place = fc.noBias(fc.nat());

/** The bytes with a stretch replaced, repeated or cut off. */
export function brokenBytes(original) {
  const filler = fc.oneof(awkwardText, fc.uint8Array({ maxLength: 4 })).map((each) => Buffer.from(each));
  const change = fc.record({ at: place, length: fc.nat(12), filler, how: fc.constantFrom('replace', 'repeat', 'cut') });
  return change.map(({ at, length, filler, how }) => {
    const bytes = Buffer.from(original);
    const start = at % bytes.length;
    const rest = { replace: [filler, bytes.subarray(start + length)], repeat: [bytes.subarray(start >> 1)], cut: [] };
    return Buffer.concat([bytes.subarray(0, start), ...rest[how]]);
  });
}

function membersOf(node) {
  if (typeof node !== 'object' || node === null) return [];
  return Object.keys(node).flatMap((key) => [{ node, key }, ...membersOf(node[key])]);
}

/** Well-formed JSON of the value, with up to three members replaced, swapped, renamed or removed. */
function brokenJson(original) {
  const how = fc.constantFrom('replace', 'replace', 'borrow', 'rename', 'remove');
  const change = fc.record({ at: place, other: place, value: awkwardValue, name: awkwardText, how });
  return fc.array(change, { minLength: 1, maxLength: 3 }).map((changes) => {
    const copy = structuredClone(original);
    for (const { at, other, value, name, how } of changes) {
      const members = membersOf(copy);
      if (members.length === 0) break;
      const [{ node, key }, lender] = [members[at % members.length], members[other % members.length]];
      const held = node[key];
      if (how === 'replace' || how === 'borrow') {
        node[key] = structuredClone(how === 'replace' ? value : lender.node[lender.key]);
      } else if (Array.isArray(node)) node.splice(Number(key), 1);
      else {
        delete node[key];
        if (how === 'rename')
          Object.defineProperty(node, name, { value: held, enumerable: true, writable: true, configurable: true });
      }
    }
    return Buffer.from(JSON.stringify(copy));
  });
}

export const broken = (value, text = JSON.stringify(value)) =>
  fc.oneof(brokenBytes(text), brokenJson(value), brokenJson(value));
