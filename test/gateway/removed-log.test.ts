import { rmSync } from 'node:fs';
import { expect, it } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { ON_POSTGRES } from '../support/long.ts';

const FAILED = { code: 1, stdout: expect.stringContaining('VERIFICATION FAILED') };

it('a log that was removed fails verification, and is not taken for an outage', async () => {
  const fleet = await startFleet();
  rmSync(fleet.agent.logPath);
  rmSync(fleet.gateway.logPath);

  expect(await fleet.cli(['audit', 'verify', '--agent', 'web-1'])).toMatchObject(FAILED);
  // On PostgreSQL the copy is what is verified, and that is whole.
  expect(await fleet.cli(['audit', 'verify', '--gateway'])).toMatchObject(ON_POSTGRES ? { code: 0 } : FAILED);
  const alarms = async () => (await fleet.api('/api/status')).body.alarms.map(({ kind }) => kind);
  await expect.poll(alarms).toContain('gateway_log_tampered');
});
