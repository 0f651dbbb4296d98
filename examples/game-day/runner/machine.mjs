// Turns the new namespaces into a small data centre. Nothing here is seen by the rest of the machine.
import { cpSync, mkdirSync, readdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { must, startDaemon } from './commands.mjs';
import { GATEWAY } from './plan.mjs';
import { Problem } from './problem.mjs';

const ROOT = realpathSync(fileURLToPath(new URL('../../..', import.meta.url)));
const FIRST_ON_PATH = '/usr/local/sbin';
export const DIST = join(ROOT, 'dist');
export const OPT = '/opt/game-day';

/** What a host sees as /run. */
export const homeOf = (name) => join(OPT, 'hosts', name);

/** Put before an argv to run it on that host. */
export const on = (name) => [join(OPT, 'on'), name];

export const MYRMEX = [...on(GATEWAY.name), 'myrmex'];

const ON = `#!/bin/sh
host=${OPT}/hosts/$1
[ $# -gt 1 ] && [ -f "$host/host.pid" ] || { echo "usage: on HOST COMMAND..., where HOST is one of:" $(ls ${OPT}/hosts) >&2; exit 2; }
if [ "$1" = ${GATEWAY.name} ]; then
  export MYRMEX_URL=https://${GATEWAY.address}:${GATEWAY.port} MYRMEX_CA="$host/myrmex/tls_cert.pem"
  export MYRMEX_TOKEN="$(cat "$host/myrmex/admin.token" 2>/dev/null)"
fi
shift
exec nsenter --target "$(cat "$host/host.pid")" --net --uts --mount sh -c 'cd "$0" 2>/dev/null; exec "$@"' "$PWD" "$@"
`;

/** Puts Myrmex where its installer would, the folder under /opt/game-day, and the programs on every agent's PATH. */
export async function install({ name, folder, hosts }, programs, out) {
  const paths = { ...programs, node: process.execPath };
  for (const [program, path] of Object.entries(paths)) paths[program] = realpathSync(path);
  refuseHidden([ROOT, folder, realpathSync(out), ...Object.values(paths)]);
  await must(programs.mount, '-t', 'tmpfs', '-o', 'mode=755', 'game-day', '/run');
  await makeWritable('/opt', programs.mount);
  await makeWritable(FIRST_ON_PATH, programs.mount);
  for (const [program, path] of Object.entries(paths)) {
    if (path !== join(realpathSync(FIRST_ON_PATH), program)) link(path, join(FIRST_ON_PATH, program));
  }

  for (const own of ['/opt/myrmex', OPT]) {
    rmSync(own, { force: true });
    mkdirSync(own);
  }
  for (const bundle of readdirSync(DIST).filter((file) => /^myrmex.*\.cjs$/.test(file))) {
    link(join(DIST, bundle), join('/opt/myrmex', bundle));
    link(join(DIST, bundle), join(FIRST_ON_PATH, basename(bundle, '.cjs')));
  }
  cpSync(join(ROOT, 'examples/service-test-harness/chaos.sh'), '/opt/myrmex/chaos.sh');
  cpSync(join(ROOT, 'deploy/haproxy/haproxy.cfg'), '/opt/myrmex/haproxy.cfg');
  cpSync(folder, join(OPT, name), { recursive: true });
  await must('chmod', '-R', 'u=rwX,go=rX', '/opt/myrmex', OPT);
  writeFileSync(join(OPT, 'on'), ON, { mode: 0o755 });

  const names = [{ address: '127.0.0.1', name: 'localhost' }, GATEWAY, ...hosts];
  writeFileSync('/run/hosts', names.map((host) => `${host.address} ${host.name}\n`).join(''));
  await must('mount', '--bind', '/run/hosts', '/etc/hosts');
}

function refuseHidden(paths) {
  for (const replaced of ['/run', '/opt/myrmex', OPT]) {
    const hidden = paths.find((path) => `${path}/`.startsWith(`${replaced}/`));
    if (hidden)
      throw new Problem(`the cluster has its own ${replaced}, and so cannot use ${hidden}. Use another place.`);
  }
}

/** Covers a folder with one in memory. What it held stays within reach, since that may be Node.js or Myrmex itself. */
async function makeWritable(folder, mount) {
  const cover = join('/run', basename(folder));
  mkdirSync(join(cover, '.covered'), { recursive: true });
  for (const name of readdirSync(folder)) symlinkSync(join('.covered', name), join(cover, name));
  await must(mount, '--rbind', folder, join(cover, '.covered'));
  await must(mount, '--rbind', cover, folder);
}

function link(target, path) {
  rmSync(path, { force: true });
  symlinkSync(target, path);
}

/** The bridge is in the gateway's network namespace, which has no other link. So no host has a way out. */
export async function startNetwork(hosts) {
  await must('ip', 'link', 'add', 'br0', 'type', 'bridge');
  await bringUp(GATEWAY, 'br0', []);
  await addHost(GATEWAY, []);
  for (const [index, host] of hosts.entries()) {
    const pid = await addHost(host, ['--net']);
    await must('ip', 'link', 'add', `port${index}`, 'type', 'veth', 'peer', 'name', 'eth0', 'netns', String(pid));
    await must('ip', 'link', 'set', `port${index}`, 'master', 'br0', 'up');
    await bringUp(host, 'eth0', on(host.name));
  }
}

/** A sleeping process holds the host's namespaces. Gives its pid. */
async function addHost({ name }, more) {
  const home = homeOf(name);
  mkdirSync(home, { recursive: true });
  const script = 'hostname "$1" && mount --bind "$2" /run && echo booted && exec sleep infinity';
  const argv = ['unshare', '--uts', '--mount', ...more, 'sh', '-c', script, 'sh', name, home];
  const pid = await startDaemon(argv, join(home, 'boot.log'), 'booted');
  writeFileSync(join(home, 'host.pid'), String(pid));
  return pid;
}

function bringUp({ address }, link, wrap) {
  const script = 'ip address add "$1/24" dev "$2" && ip link set "$2" up && ip link set lo up';
  return must(...wrap, 'sh', '-c', script, 'sh', address, link);
}
