// Plays a trial with the built myrmex-trial, so that the kept bytecode holds its whole path. No sandbox or target is started.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const TRIAL_ID = 't000000000000';
const SPEC = { version: 1, reference: true, turns: [{ prompt: 'Go.', reference: [{ answer: 'Done.' }] }] };

/** It is loaded ahead of the program, and saves the bytecode as one verb's process exits. */
const KEEPER = `
  const [fs, vm] = [require('node:fs'), require('node:vm')];
  if (process.argv[2] === process.env.KEPT_VERB) {
    vm.Script = class extends vm.Script {
      constructor(...given) {
        super(...given);
        process.on('exit', () => {
          fs.writeFileSync(__dirname + '/draft', this.createCachedData());
          fs.renameSync(__dirname + '/draft', __dirname + '/bytecode');
        });
      }
    };
  }
`;

const FILES = {
  'config.json': JSON.stringify({ runtimes: { shell: { kind: 'command', argv: ['sh'] } } }),
  'keeper.cjs': KEEPER,
  // This speaks for bubblewrap and the relay.
  bwrap: "#!/bin/sh\nexec 4>&-\nread -r order <&3\nprintf 'started\\nended 0\\n' >&3\nread -r leave <&3\n",
};

/** `program` is the text of myrmex-trial. Gives the bytecode of its large part, as the process of `verb` left it. */
export async function rehearseTrial(program, verb) {
  const folder = mkdtempSync(join(tmpdir(), 'myrmex-build-'));
  const env = {
    PATH: folder,
    NODE_OPTIONS: `--require ${JSON.stringify(join(folder, 'keeper.cjs'))}`,
    KEPT_VERB: verb,
    MYRMEX_TRIAL_CONFIG: join(folder, 'config.json'),
    MYRMEX_LEASE_ID: 'rehearsal',
    MYRMEX_CALL_SLOTS: '16',
  };
  const run = (args, input) =>
    execFileSync(process.execPath, [join(folder, 'trial.cjs'), ...args], { env, input, stdio: 'pipe' });
  try {
    for (const [name, text] of Object.entries({ ...FILES, 'trial.cjs': program })) {
      writeFileSync(join(folder, name), text, { mode: 0o700 });
    }
    run(['start', 'shell', TRIAL_ID], JSON.stringify(SPEC));
    try {
      const { harness_error } = JSON.parse(atob(JSON.parse(run(['poll', TRIAL_ID])).evidence));
      if (harness_error) throw new Error(harness_error);
      // The supervisor publishes the evidence before it exits.
      for (let tries = 0; tries < 500 && !existsSync(join(folder, 'bytecode')); tries++) await sleep(20);
    } finally {
      run(['stop']);
    }
    return readFileSync(join(folder, 'bytecode'));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
