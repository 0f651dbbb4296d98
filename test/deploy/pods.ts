import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { bin, must, scratch, start, until } from '../support/processes.ts';
import { checker, deployed } from './checkers.ts';

export const CHART = deployed('helm/myrmex');

export async function render(context, values, ...flags) {
  const argv = [checker(context, 'helm'), 'template', 'chaos', CHART, '--namespace', 'lab', '--values', '-', ...flags];
  const objects = parseAllDocuments(await must(argv, { input: JSON.stringify(values) })).map((each) => each.toJS());
  const templateOf = (kind) => objects.find((each) => each.kind === kind)?.spec.template;
  const podOf = (kind) => templateOf(kind)?.spec;
  const settingsOf = (name) => objects.find((each) => each.data && each.metadata.name === name)?.data['settings.json'];
  return {
    objects,
    gateway: { pod: podOf('StatefulSet'), settings: settingsOf('chaos-gateway') },
    agent: { template: templateOf('DaemonSet'), pod: podOf('DaemonSet'), settings: settingsOf('chaos-agent') },
  };
}

/** A folder that stands for a node's file system, and a way to start a container of the pod in it. `secret` is the pod's Secret. */
export function node(name, { pod, settings }, secret = {}) {
  const root = scratch();
  for (const folder of ['bin', 'etc/myrmex', 'etc/myrmex-join']) mkdirSync(join(root, folder), { recursive: true });
  for (const name of ['myrmex-agent', 'myrmex-gateway']) symlinkSync(bin(name)[1], join(root, 'bin', name));
  for (const [key, value] of Object.entries(secret)) writeFileSync(join(root, 'etc/myrmex-join', key), value);
  writeFileSync(join(root, 'etc/myrmex/settings.json'), `\ufeff${settings}`);
  const state = join(root, 'state');
  const resolved = ({ fieldRef, secretKeyRef }) =>
    secretKeyRef ? secret[secretKeyRef.key] : fieldRef.fieldPath === 'status.podIP' ? '127.0.0.1' : name;
  function launch(container, more) {
    const { args, env } = [...(pod.initContainers ?? []), ...pod.containers].find((each) => each.name === container);
    const within = (value) => (value.startsWith('/') ? root + value.replace('$(MYRMEX_AGENT_ID)', name) : value);
    const variables = Object.fromEntries(
      env.map((each) => [each.name, each.valueFrom ? resolved(each.valueFrom) : within(each.value)]),
    );
    const started = start([deployed('docker/start.sh'), ...args], {
      env: { ...variables, ...more, MYRMEX_STATE: state, PATH: `${root}/bin:${process.env.PATH}` },
    });
    onTestFinished(() => started.stop('SIGKILL'));
    return started;
  }
  async function serve(container, words, more) {
    const started = launch(container, more);
    await until(
      () => started.stderr.includes(words),
      () => started.stderr,
    );
    return started;
  }
  return { root, state, launch, serve };
}
