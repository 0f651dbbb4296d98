import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { commandsPage, helpPages } from '../../scripts/docs/commands.mjs';
import { myrmex, ROOT } from './myrmex.ts';

it('gives every command a help page with an example, and has each page in the manual as it is now', async () => {
  const manual = readFileSync(join(ROOT, 'docs/reference/commands.md'), 'utf8');
  const pages = await helpPages();
  expect(manual, 'the page is stale: run npm run docs').toBe(commandsPage(pages));

  const ofTheCli = pages.filter(({ words }) => words[0] === 'myrmex');
  const names = ofTheCli.map(({ words }) => words.join(' '));
  expect(names).toEqual(expect.arrayContaining(['myrmex call', 'myrmex audit verify']));
  for (const { words, stdout } of ofTheCli) {
    expect(stdout, words.join(' ')).toMatch(/^Examples:\n {2}myrmex /m);
    for (const word of [words.join(' '), ...stdout.match(/(?<=^ {2}(-\w, )?)--[a-z-]+/gm)])
      expect(manual).toContain(word);
  }
});

it('prints the version of the package', async () => {
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  expect(await myrmex(['--version'])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
});

it.each([
  [[], 'myrmex --help'],
  [['audit'], 'myrmex audit --help'],
  [['stauts'], 'Did you mean status?'],
  [['--url', 'call', 'stauts'], 'Did you mean status?'],
  [['--url', 'call', 'agent', 'list', '--nope'], 'myrmex agent list --help'],
  [['constructor'], 'unknown command'],
  [['status', 'extra'], 'too many arguments'],
  [['agent', 'list', '--nope'], 'myrmex agent list --help'],
  [['status'], 'myrmex login'],
])('exits 2 on %j, with the error as JSON and advice on stderr', async (args, advice) => {
  const { code, stdout, stderr } = await myrmex([...args, '-o', 'json']);
  expect(code).toBe(2);
  expect(JSON.parse(stdout)).toMatchObject({ error: { code: 'USAGE' } });
  expect(stderr).toContain(advice);
});
