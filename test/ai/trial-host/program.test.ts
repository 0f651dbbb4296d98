import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { specOf, trialHost } from './host.ts';

function editProgram(host, from, to) {
  const path = join(host.dir, 'myrmex-trial.cjs');
  const text = readFileSync(path, 'utf8');
  expect(text.split(from)).toHaveLength(2);
  writeFileSync(path, text.replace(from, to));
}

it('holds the bytecode of a rehearsed trial', (context) => {
  const text = readFileSync(join(trialHost(context).dir, 'myrmex-trial.cjs'), 'utf8');

  expect(Number(/function restBytecode\(\) \{\n\/\/ \S+ (\d+) /.exec(text)[1])).toBeGreaterThan(100_000);
});

it('plays a trial with bytecode of another Node.js', async (context) => {
  const host = trialHost(context);
  editProgram(host, `// ${process.version}-${process.platform}-${process.arch} `, '// v0.0.0-other-other 1 broken');

  expect((await host.play('shell', specOf('echo done'))).turns[0].answer).toBe('done\n');
});

it('polls, collects and stops without the large part of its file', async (context) => {
  const host = trialHost(context);
  const trial = await host.start('shell', specOf('echo done'));
  await trial.evidence();
  editProgram(host, 'function restSource()', 'function noSource()');

  expect((await host.verb(['describe'])).code).toBe(1);
  expect((await trial.evidence()).turns[0].answer).toBe('done\n');
  await trial.stop();
  const program = readFileSync(join(host.dir, 'myrmex-trial.cjs'), 'utf8');
  expect(program.indexOf('function noSource()')).toBeLessThan(100_000);
});
