import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { script } from '../support/fleet.ts';
import { startGateways } from '../support/gateways.ts';
import { until } from '../support/processes.ts';
import { startReceiver } from '../support/receiver.ts';
import { startRun, toyEntries } from '../support/toy-service.ts';

/**
 * Gateways that page `receiver`, with `web-1` at `holder`, which is the last unless `hostAt` says otherwise. That host has
 * the toy service and a `turnstile`: a step that is counted, and waits until the test lets that many through.
 */
export async function startWorking(count, { hostAt = count - 1, ...gateway } = {}) {
  const receiver = await startReceiver();
  const group = await startGateways(count, { gateway: { alert_webhook_url: receiver.url, ...gateway } });
  const holder = group.gateways[hostAt];
  const [came, allowed] = [join(holder.dir, 'came'), join(holder.dir, 'allowed')];
  const body = `echo >>${came}; n=$(wc -l <${came}); until [ -e ${allowed}-$n ] || [ -e ${allowed} ]; do sleep 0.05; done`;
  const name = script(holder.dir, 'turnstile', body);
  const allowed_commands = (dir) => [...toyEntries(dir), { name, forms: [{ args: [], tier: 'read' }] }];
  const agent = await holder.addAgent('web-1', { allowed_commands });
  const turnstile = {
    step: { argv: [name] },
    count: () => (existsSync(came) ? readFileSync(came, 'utf8').length : 0),
    reached: (n) => until(() => turnstile.count() >= n),
    pass: (n) => writeFileSync(`${allowed}-${n}`, ''),
    open: () => writeFileSync(allowed, ''),
    close: () => rmSync(allowed),
  };
  const stateOf = async ({ id }) =>
    (await group.database.query('select state from gateways where id = $1', [id]))[0].state;
  const inState = (gateway, state) =>
    until(
      async () => (await stateOf(gateway)) === state,
      () => `${gateway.id} ${state}:\n${gateway.gateway.process.stderr}`,
    );
  const paged = () => receiver.pages.map(({ key, status }) => `${key} ${status}`);
  return { ...group, holder, agent, receiver, turnstile, stateOf, inState, paged };
}

/** Starts a run whose trial stays under a fault for a minute, and gives it once that is in force. */
export async function startUnderFault(at, toy) {
  const { faults, ...rest } = toy.frozen();
  const started = await startRun(at, { ...rest, faults: [{ ...faults[0], for: '60s' }] });
  expect(started.status, started.text).toBe(200);
  await until(async () => {
    const { body } = await at.api(`/api/campaigns/${started.body.id}`);
    expect(body.ended_at, JSON.stringify(body)).toBeNull();
    return toy.has('frozen');
  });
  return started;
}

/** Waits until a gateway has taken the work over in its present life. */
export const leads = ({ gateway }) => until(() => gateway.process.stderr.includes('this gateway leads'));
