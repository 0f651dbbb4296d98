import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { editEntry } from '../audit/observe.ts';
import { startFleet } from '../support/fleet.ts';
import { startGateways } from '../support/gateways.ts';
import { bin, freePort, must, scratch, start, until } from '../support/processes.ts';
import { newToy, runToEnd, toyEntries } from '../support/toy-service.ts';

const RELEASE = process.env.MYRMEX_TEST_RELEASE;

const earlier = (name, ...args) => [process.execPath, join(RELEASE, `${name}.cjs`), ...args];

describe('with MYRMEX_TEST_RELEASE naming the dist folder of an earlier release', () => {
  it('its agent joins, connects, and runs a call, a leased fault and approved scenarios', async () => {
    const fleet = await startFleet({ allowed_commands: toyEntries, gateway: { require_approval_tiers: ['chaos'] } });
    await fleet.agent.stop();
    await fleet.cli(['agent', 'revoke', 'web-1']);
    const dir = join(fleet.dir, 'earlier');
    await must(earlier('myrmex-agent', 'join', await fleet.enroll('web-1'), '--dir', dir));
    fleet.agent.configPath = join(dir, 'agent_config.json');
    fleet.agent.configure({ allowed_commands: toyEntries(fleet.dir) });
    fleet.agent.argv = () => earlier('myrmex-agent', '--config', fleet.agent.configPath);
    await fleet.agent.start();
    const [toy, { token }] = [newToy(fleet), await fleet.issue({ name: 'ci' })];
    expect(await fleet.call(toy.step('ping').argv)).toMatchObject({ status: 'success', stdout: 'PONG\n' });

    const scenarios = [toy.killed(), toy.frozen({ id: 'frozen', during: { for: '300ms' } })];
    await fleet.api('/api/approvals/grant', { body: { scenarios, agent: 'web-1', to: 'ci', ttl_seconds: 600 } });
    expect((await runToEnd(fleet, scenarios, { token })).campaign.trials.passed).toBe(2);

    const held = await fleet.call(toy.step('freeze').argv, { token });
    await fleet.api('/api/approvals', { body: { id: held.approval_id, decision: 'approve' } });
    await until(() => toy.has('frozen'));
    expect((await fleet.cli(['halt'])).code).toBe(0);
    expect(toy.has('frozen')).toBe(false);
    expect((await fleet.cli(['audit', 'verify', '--agent', 'web-1'])).stdout).toContain('PASSED');
    expect((await fleet.api('/api/audit/checks', { body: { agent: 'web-1' } })).body.state).toBe('verified');
    const { call_id } = await fleet.call(toy.step('ping').argv);
    const { rows } = (await fleet.api('/api/audit/search')).body;
    expect(rows[0].call_id).toBe(call_id);
    expect(rows.filter(({ agreement }) => agreement !== 'both')).toEqual([]);
    expect((await fleet.api('/api/audit/entries?agent=web-1&around=5&limit=3')).body.lines[1]).toContain('"seq":5,');
    expect((await fleet.api('/api/status')).body.alarms).toEqual([]);

    // This agent does not watch its own files, so only the gateway's routine check can find the edit.
    editEntry({ dir }, 1, (line) => line.replace('agent.started', 'agent.stopped'));
    const alarms = async () => (await fleet.api('/api/status')).body.alarms;
    await expect.poll(alarms, { timeout: 120_000 }).toMatchObject([{ message: expect.stringContaining('entry 1:') }]);
  }, 240_000);

  it('its agent keeps its tunnel while other gateways join and leave, and takes calls through them', async () => {
    const { gateways, addGateway } = await startGateways(2, { tls: true });
    const [one] = gateways;
    const dir = scratch();
    await must(earlier('myrmex-agent', 'join', await one.enroll('web-1'), '--dir', dir));
    const agent = start(earlier('myrmex-agent', '--config', join(dir, 'agent_config.json')));
    onTestFinished(() => agent.stop('SIGKILL'));
    await until(() => agent.stderr.includes('connected to'));

    const three = await addGateway();
    expect((await three.cli(['gateway', 'remove', 'gw-2', '--force'])).code).toBe(0);
    await gateways[1].gateway.process.done;

    expect((await three.cli(['call', 'web-1__list_commands'])).code).toBe(0);
    expect(agent.stderr).not.toContain('no tunnel');
  });

  it("its gateway keeps the tunnel of today's agent that reports trouble", async () => {
    const [cwd, address] = [scratch(), `127.0.0.1:${await freePort()}`];
    const serve = async (argv) => {
      const daemon = start(argv, { cwd });
      onTestFinished(() => daemon.stop('SIGKILL'));
      await until(
        () => /listening|connected to/.test(daemon.stderr),
        () => daemon.stderr,
      );
      return daemon;
    };
    await must(earlier('myrmex-gateway', 'init', '--tls', '--http-addr', address, '--dir', 'gw'), { cwd });
    const gateway = await serve(earlier('myrmex-gateway', '--config', 'gw/gateway_config.json'));
    const env = {
      MYRMEX_URL: `https://${address}`,
      MYRMEX_CA: join(cwd, 'gw/tls_cert.pem'),
      MYRMEX_TOKEN: readFileSync(join(cwd, 'gw/admin.token'), 'utf8').trim(),
    };
    const joinToken = await must(earlier('myrmex', 'agent', 'enroll', 'web-1'), { env });
    await must(earlier('myrmex-agent', 'join', joinToken, '--dir', 'ag'), { cwd });
    const agent = await serve(bin('myrmex-agent', '--config', 'ag/agent_config.json'));

    appendFileSync(join(cwd, 'ag/host_key'), '\n');
    await until(() => agent.stderr.includes('ALARM'));
    await must(earlier('myrmex', 'call', 'web-1__list_commands'), { env });
    expect(gateway.stderr).not.toContain('agent disconnected');
  });
});
