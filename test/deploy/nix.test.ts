// Nix itself is not run here. These are the facts about the rest of the checkout on which deploy/nix/package.nix rests.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT } from '../support/processes.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');

it('finds each text that the Nix package replaces', () => {
  const commands = read('deploy/nix/package.nix')
    .replaceAll('\\\n', '')
    .match(/substitute.*/g);
  const replacements = commands.flatMap((command) => {
    const paths = command.replace('$home/dist/$name', 'dist/myrmex').match(/(?<= )(apps|packages|deploy|dist)\/\S+/g);
    const texts = [...command.matchAll(/--replace-fail (["'])(.+?)\1/g)].map((match) => match[2]);
    return paths.flatMap((path) => texts.map((text) => ({ path, text })));
  });

  expect(replacements).toHaveLength(8);
  expect(replacements.filter(({ path, text }) => !read(path).includes(text))).toEqual([]);
});

it('locks each dependency with a hash and no address, which is all that the Nix package can fetch', () => {
  const fetched = Object.entries(JSON.parse(read('package-lock.json')).packages).filter(
    ([path, { link }]) => path.includes('node_modules/') && !link,
  );

  expect(fetched.length).toBeGreaterThan(100);
  expect(fetched.filter(([, { integrity, resolved }]) => resolved || !integrity?.startsWith('sha512-'))).toEqual([]);
});
