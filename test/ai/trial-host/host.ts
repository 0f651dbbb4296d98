import { createHash, randomBytes } from 'node:crypto';
import { chownSync, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pagesFor, TrialEvidence } from '@myrmex/protocol';
import { packSnapshot } from '@myrmex/snapshot';
import { expect } from 'vitest';
import { processesWith } from '../../support/ai-fleet.ts';
import { needs } from '../../support/needs.ts';
import { bin, isAlive, must, run, scratch } from '../../support/processes.ts';

export const NOBODY = 65_534;
const ORDINARY = { uid: 54_321, gid: 54_321 };

export const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
export const SHELL = { kind: 'command', argv: ['/bin/sh'] };

/** A spec for a runtime that runs its prompts as scripts. A turn is a script, or has one as its `prompt`. */
export function specOf(turns, world = {}) {
  const settings = [turns].flat().map((turn) => (typeof turn === 'string' ? { prompt: turn } : turn));
  const reference = [{ answer: 'done' }];
  return { version: 1, reference: true, turns: settings.map((turn) => ({ ...turn, reference })), ...world };
}

export function writeTree(dir, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
  return dir;
}

/**
 * A host whose verbs are called directly. Its runtime `shell` has the sandbox, and `open` has none.
 * `as` is "root" or "an ordinary user"; by default it is whoever runs the tests. `config` may be a function of its folder.
 */
export function trialHost(context, { as, config = {}, node = process.execPath } = {}) {
  needs(context, { root: as === 'root', programs: ['bwrap', 'curl'] });
  const dir = scratch(context.onTestFinished);
  const account = as === 'an ordinary user' && process.getuid() === 0 ? ORDINARY : {};
  if (account.uid) chownSync(dir, account.uid, account.gid);
  // The checkout may be closed to other users.
  const program = join(dir, 'myrmex-trial.cjs');
  copyFileSync(bin('myrmex-trial')[1], program);
  const { runtimes, ...settings } = typeof config === 'function' ? config(dir) : config;
  const configPath = join(dir, 'trial_config.json');
  const all = { shell: SHELL, open: { ...SHELL, sandbox: 'none' }, ...runtimes };
  writeFileSync(configPath, JSON.stringify({ ...settings, runtimes: all }));

  const stateDir = join(dir, 'trials');
  const env = { MYRMEX_TRIAL_CONFIG: configPath, MYRMEX_TRIAL_STATE_DIR: stateDir, MYRMEX_CALL_SLOTS: '16' };
  const call =
    (runner) =>
    (args, { lease = '', input, parent = [] } = {}) =>
      runner([...parent, node, program, ...args], {
        ...account,
        cwd: '/',
        input,
        env: { ...env, MYRMEX_LEASE_ID: lease },
      });
  const host = { dir, stateDir, configPath, account, verb: call(run), must: call(must) };

  host.start = async (runtime, spec, options) => {
    const id = `t${randomBytes(6).toString('hex')}`;
    const lease = `lease-${id}`;
    await host.must(['start', runtime, id], { lease, input: JSON.stringify(spec), ...options });
    const supervisor = processesWith(`supervise ${lease}`)[0]?.pid;
    const trial = {
      id,
      supervisor: Number(supervisor),
      at: (...names) => join(stateDir, 'leases', lease, ...names),
      poll: async () => JSON.parse(await host.must(['poll', id])),
      stop: () => host.must(['stop'], { lease }),
      async evidence() {
        // The trial's own limits end it, and the test's time-out ends a hang.
        while (isAlive(supervisor)) await sleep(25);
        const progress = await trial.poll();
        const page = async (_, index) => Buffer.from(await host.must(['collect', id, `${index + 1}`]), 'base64');
        const bytes = Buffer.concat(await Promise.all(Array.from({ length: pagesFor(progress.bytes) }, page)));
        const evidence = pagesFor(bytes.length) === 1 ? bytes.toString('base64') : undefined;
        expect(progress).toEqual({ state: 'done', sha256: sha256(bytes), bytes: bytes.length, evidence });
        return TrialEvidence.parse(JSON.parse(bytes));
      },
    };
    context.onTestFinished(trial.stop);
    return trial;
  };

  /** The evidence of a trial that the host itself got through. */
  host.play = async (...args) => {
    const evidence = await (await host.start(...args)).evidence();
    expect(evidence.harness_error).toBeUndefined();
    return evidence;
  };

  host.send = (bytes, digest = sha256(bytes)) =>
    host.verb(['stage', digest, '1', '1'], { input: bytes.toString('base64') });

  /** Stages these files, and gives the snapshot's digest. */
  host.stage = async (files) => {
    const { bytes, digest } = await packSnapshot(writeTree(scratch(), files), { home: '/nonexistent', refuse: [] });
    expect(await host.send(bytes)).toMatchObject({ code: 0, stdout: '{"complete":true}\n' });
    return digest;
  };
  return host;
}
