import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { AuditLog, logFiles } from '@myrmex/audit/node';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { bin, must, scratch, start, until } from '../support/processes.ts';
import { alarmsOf, untilState } from './observe.ts';

const allowed_commands = [{ name: 'true' }];
const SOURCES = { agent: ['--agent', 'web-1'], gateway: ['--gateway'] };
const verify = (fleet, side, ...more) => fleet.cli(['audit', 'verify', ...SOURCES[side], ...more]);

async function work(fleet, calls = 2) {
  await untilState(fleet, 'web-1', 'online');
  for (let done = 0; done < calls; done++) expect(await fleet.call(['true'])).toMatchObject({ status: 'success' });
}

it('raises no alarm over restarts, kills, and rotations of files and keys', async () => {
  const small = { audit_rotate_bytes: 4096 };
  const fleet = await startFleet({ allowed_commands, config: small, gateway: small });
  const firstKeys = scratch();
  for (const side of ['agent', 'gateway']) {
    const daemon = fleet[side];
    cpSync(daemon.keyPath, join(firstKeys, side));
    await work(fleet, 3);
    await daemon.stop('SIGKILL');
    await daemon.start();
    await work(fleet);
    await daemon.stop();
    await must(daemon.argv('rotate-key'));
    await must(daemon.argv('rotate-key'));
    await daemon.start();
  }
  await work(fleet);

  for (const side of ['agent', 'gateway']) {
    expect(logFiles(fleet[side].logPath).length).toBeGreaterThan(2);
    const { code, stdout } = await verify(fleet, side, '--host-key', join(firstKeys, side), '-o', 'json');
    expect(code, stdout).toBe(0);
    expect(JSON.parse(stdout).witnessed_seq).toBeGreaterThan(10);
  }
  expect(await alarmsOf(fleet, 'web-1')).toEqual([]);
});

describe.each(['agent', 'gateway'])('the %s', (side) => {
  // With PostgreSQL, a gateway does not start on a log that is behind its copy there.
  const sqlite = side === 'gateway';

  it('is refused under its old key once the other side has seen the new one', async () => {
    const fleet = await startFleet({ allowed_commands, sqlite });
    const [daemon, copy] = [fleet[side], scratch()];
    await daemon.stop();
    cpSync(daemon.dir, copy, { recursive: true });
    await must(daemon.argv('rotate-key'));
    await daemon.start();
    await work(fleet, 1);
    await daemon.stop();
    // A restart shows that the agent has the gateway's new key on disk.
    if (side === 'gateway') await fleet.agent.stop();

    const thief = start(bin(`myrmex-${side}`, '--config', join(copy, basename(daemon.configPath))));
    onTestFinished(() => thief.stop('SIGKILL'));
    if (side === 'gateway') {
      await until(() => thief.stderr.includes('"listening"'));
      fleet.agent.launch();
    }

    const dialler = side === 'agent' ? thief : fleet.agent.process;
    await expect.poll(() => dialler.stderr).toMatch(side === 'agent' ? /is enrolled with this key/ : /not our gateway/);
    expect(await fleet.stateOf('web-1')).toBe('offline');
  });

  it.each([
    ['cut', 0],
    ['cut and grown past its old end', 30],
  ])('raises an alarm and fails verification with a log that was %s', async (_, growth) => {
    const fleet = await startFleet({ allowed_commands, sqlite });
    const daemon = fleet[side];
    const early = readFileSync(daemon.logPath);
    await work(fleet, 4);
    await daemon.stop();
    const [{ log: name }] = daemon.entries();
    writeFileSync(daemon.logPath, early);
    const keyPath = join(daemon.dir, 'host_key');
    const log = await AuditLog.open({ path: daemon.logPath, name, keyPath, rotateBytes: 2 ** 26 });
    await Promise.all(Array.from({ length: growth }, () => log.append('filler', {})));
    await log.close();
    await daemon.start();

    await expect.poll(() => alarmsOf(fleet, 'web-1')).toEqual([`${side}_log_tampered`]);
    expect(await verify(fleet, side)).toMatchObject({ code: 1 });
    expect(await verify(fleet, side === 'agent' ? 'gateway' : 'agent')).toMatchObject({ code: 0 });
  });
});
