import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { bin, must } from '../support/processes.ts';
import { newToy, runToEnd, toyEntries } from '../support/toy-service.ts';

it.each([
  ['a host was enrolled', undefined],
  ['a host changed its key', 'agent'],
  ['the gateway changed its key', 'gateway'],
])("a run verifies if the gateway's log is moved away just after %s", async (_what, rotated) => {
  // With PostgreSQL, a gateway does not start on a log that is behind its copy there.
  const fleet = await startFleet({ allowed_commands: toyEntries, sqlite: true });
  if (rotated) {
    await fleet.agent.stop();
    if (rotated === 'gateway') await fleet.gateway.stop();
    await must(fleet[rotated].argv('rotate-key'));
    if (rotated === 'gateway') await fleet.gateway.start();
    await fleet.agent.start();
  }
  const { campaign } = await runToEnd(fleet, newToy(fleet).probe());
  await fleet.agent.stop();
  await fleet.gateway.stop();
  rmSync(fleet.gateway.logPath);
  await fleet.gateway.start();

  const bundle = join(fleet.dir, 'run.bundle');
  await must(bin('myrmex', 'campaign', 'export', campaign.id, '--out', bundle), { env: fleet.env });

  const stdout = await must(
    bin('myrmex', 'campaign', 'verify', bundle, '--gateway-key', fleet.gateway.keyPath, '-o', 'json'),
  );
  expect(JSON.parse(stdout).outcome).toBe('verified');
});
