import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ROOT } from '../support/processes.ts';

const PAGE = readFileSync(join(ROOT, 'docs/reference/hive.md'), 'utf8');

/** Each name in the first column of a section's table. `refusal` is what a program must say of it, unless it works. */
export function rowsOf(heading) {
  const section = PAGE.split(/^## /m).find((text) => text.startsWith(`${heading}\n`));
  return [...section.matchAll(/^\| (.+?) \| (.+) \|$/gm)].slice(1).flatMap(([, names, here]) =>
    [...names.matchAll(/`([^`]+)`/g)].map(([, name]) => ({
      name,
      works: here.startsWith('Works'),
      refusal: /^Refused: (.*)/.exec(here)?.[1],
    })),
  );
}

export const working = (heading) => rowsOf(heading).flatMap(({ name, works }) => (works ? name : []));
export const refused = (heading) => rowsOf(heading).filter(({ refusal }) => refusal);

/** The page has code spans where a message has quotes, or nothing. */
export function expectRefusal(said, refusal) {
  const bare = (text) => text.replace(/[`"\\]/g, '');
  expect(bare(said)).toContain(bare(refusal));
}
