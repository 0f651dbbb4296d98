import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { resultOf, shareAiFleet, shellTurn } from '../support/ai-fleet.ts';
import { until } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';
import { specOf, trialHost } from './trial-host/host.ts';

const GATED = 'touch begun; until [ -e go ]; do sleep 0.05; done; echo done';

const namesIn = (path) => (existsSync(path) ? readdirSync(path) : []);
const waitingIn = (stateDir) => namesIn(join(stateDir, 'slots/polls')).length;

describe('a poll on the host', () => {
  it('says that its trial was stopped, and not that it died', async (context) => {
    const host = trialHost(context);
    const trial = await host.start('shell', specOf(GATED));
    const poll = host.verb(['poll', trial.id]);
    await until(() => waitingIn(host.stateDir) === 1);

    await trial.stop();

    expect((await poll).stderr).toContain('it was stopped, or never started');
  });

  it("leaves half of the agent's slots free, and all of them if it is not told their number", async (context) => {
    const host = trialHost(context);
    const trial = await host.start('shell', specOf(GATED));
    await until(() => existsSync(trial.at('workspace', 'begun')));
    const poll = (...setting) => host.verb(['poll', trial.id], { parent: ['env', ...setting] });
    const running = { code: 0, stdout: expect.stringContaining('"running"') };

    expect(await poll('MYRMEX_CALL_SLOTS=1')).toMatchObject(running);
    expect(await poll('-u', 'MYRMEX_CALL_SLOTS')).toMatchObject(running);
    expect(existsSync(join(host.stateDir, 'slots/polls'))).toBe(false);

    const first = poll('MYRMEX_CALL_SLOTS=3');
    await until(() => waitingIn(host.stateDir) === 1);
    expect(await poll('MYRMEX_CALL_SLOTS=3')).toMatchObject(running);
    writeFileSync(trial.at('workspace', 'go'), '');
    expect(JSON.parse((await first).stdout).state).toBe('done');
  });

  it('answers where it cannot write', async (context) => {
    const host = trialHost(context);
    const trial = await host.start('shell', specOf(GATED));
    await until(() => existsSync(trial.at('workspace', 'begun')));
    writeFileSync(join(host.stateDir, 'slots/polls'), '');

    expect(await trial.poll()).toEqual({ state: 'running', turn: 1 });
  });
});

describe('a trial that outlasts its start', () => {
  const fleet = shareAiFleet();
  const stateDir = () => join(fleet.dir, 'trials');
  const workspaces = () =>
    namesIn(join(stateDir(), 'leases')).map((lease) => join(stateDir(), 'leases', lease, 'workspace'));

  /** Gives a function that lets the target answer, and gives the verb and status of each of the trial's calls. */
  async function begin() {
    const running = fleet.startRun('shell', fleet.write('gated', { turns: [shellTurn(GATED)] }));
    await until(() => waitingIn(stateDir()) === 1 && existsSync(join(workspaces()[0], 'begun')));
    return async () => {
      writeFileSync(join(workspaces()[0], 'go'), '');
      const { code, why, campaign_id } = await resultOf(running);
      expect(code, why).toBe(0);
      const records = (await fleet.cli(['campaign', 'evidence', campaign_id])).stdout
        .trim()
        .split('\n')
        .map(JSON.parse);
      return records.filter(({ type }) => type === 'step').map(({ phase, result }) => `${phase} ${result.status}`);
    };
  }

  async function restartAgent(changes) {
    await fleet.agent.stop();
    fleet.agent.configure(changes);
    await fleet.agent.start();
  }

  it('takes two calls', async () => {
    const finish = await begin();
    expect(await finish()).toEqual(['start success', 'poll success']);
  });

  it('passes though its tunnel drops for a moment', async () => {
    const relay = await startRelay(fleet.port);
    await restartAgent({ gateway_addr: `http://127.0.0.1:${relay.port}` });
    const finish = await begin();

    relay.cut();

    expect(await finish()).toEqual(expect.arrayContaining(['poll unknown', 'poll success']));
  });

  it("passes though the allowlist's time limit is shorter than a poll's wait", async () => {
    const [entry] = JSON.parse(readFileSync(fleet.agent.configPath, 'utf8')).allowed_commands;
    entry.forms.find(({ args }) => args[0] === 'poll').timeout_seconds = 2;
    await restartAgent({ gateway_addr: `http://127.0.0.1:${fleet.port}`, allowed_commands: [entry] });
    const finish = await begin();

    await until(() => fleet.agent.entries('call.finished').some(({ status }) => status === 'timeout'));

    expect(await finish()).toEqual(expect.arrayContaining(['poll timeout', 'poll success']));
  });
});
