// OpenSSH, Ansible and NRPE on loopback, each set up to run `ECHO`. They run as whoever runs the benchmark, or drop from root.
import { chmodSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { ECHO } from './gateway.mjs';
import { freePort } from './workbench.mjs';

const FOLDERS = [...process.env.PATH.split(':'), '/usr/sbin', '/usr/lib/nagios/plugins'];

function programOf(name, debianPackage) {
  const path = FOLDERS.map((folder) => join(folder, name)).find(existsSync);
  if (!path) throw new Error(`${name} was not found; Debian has it in ${debianPackage}`);
  return path;
}

/** Gives the options with which `ssh` gets in. */
async function startSshd(bench) {
  const port = await freePort();
  for (const name of ['ssh_host', 'ssh_user']) bench.run(['ssh-keygen', '-q', '-t', 'ed25519', '-N', '', '-f', name]);
  writeLines(bench.path('known_hosts'), [`[127.0.0.1]:${port} ${readFileSync(bench.path('ssh_host.pub'), 'utf8')}`]);
  writeLines(bench.path('sshd_config'), [
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${bench.path('ssh_host')}`,
    `AuthorizedKeysFile ${bench.path('ssh_user.pub')}`,
    'AuthenticationMethods publickey',
    // Without PAM or a shell's start-up files, which would only slow the peer down.
    'UsePAM no',
    `SetEnv HOME=${bench.dir}`,
    'StrictModes no',
    'PidFile none',
    'MaxSessions 64',
    'MaxStartups 256',
  ]);
  // As root, sshd wants the folder that its service would have made.
  if (process.getuid() === 0) mkdirSync('/run/sshd', { recursive: true });
  await bench.serve(
    [programOf('sshd', 'openssh-server'), '-D', '-e', '-f', bench.path('sshd_config')],
    /Server listening/,
  );

  const files = ['-i', bench.path('ssh_user'), `-oUserKnownHostsFile=${bench.path('known_hosts')}`];
  const login = ['-p', String(port), '-l', userInfo().username, '-oIdentitiesOnly=yes', '-oBatchMode=yes'];
  return ['-F', 'none', ...files, ...login];
}

/** Gives two argvs that run `ECHO`: over a new connection, and over a ControlMaster that is already open. */
export async function startSsh(bench) {
  const ssh = ['ssh', '-n', ...(await startSshd(bench))];
  const socket = bench.path('master');
  await bench.serve([...ssh, '-S', socket, '-M', '-N', '127.0.0.1'], () => existsSync(socket));
  return { fresh: [...ssh, '127.0.0.1', ...ECHO], multiplexed: [...ssh, '-S', socket, '127.0.0.1', ...ECHO] };
}

/**
 * Gives a function from a module's name to the argv that runs `ECHO` on every host. Ansible is tuned as its manual advises:
 * pipelining, an open ControlMaster for each host, no search for Python, and a fork for as many hosts as we call at once.
 */
export async function startAnsible(bench, hosts, forks) {
  const ansible = programOf('ansible', 'ansible-core');
  const options = await startSshd(bench);
  for (const host of hosts) {
    const socket = bench.path(`${host}.ssh`);
    await bench.serve(['ssh', ...options, '-S', socket, '-M', '-N', '127.0.0.1'], () => existsSync(socket));
  }
  const lineOf = (host) => `${host} ansible_host=127.0.0.1 ansible_control_path=${bench.path(`${host}.ssh`)}`;
  writeLines(bench.path('inventory'), hosts.map(lineOf));
  writeLines(bench.path('ansible.cfg'), [
    '[defaults]',
    'inventory=inventory',
    'interpreter_python=/usr/bin/python3',
    `forks=${forks}`,
    '[ssh_connection]',
    'pipelining=True',
    // Ansible passes a host's control path on only where it sees this option.
    `ssh_args=${options.join(' ')} -oControlPersist=60s`,
  ]);
  return (module) => [ansible, 'all', '--one-line', '-m', module, '-a', ECHO.join(' ')];
}

/** Gives the argv that runs `ECHO` through NRPE, with its default TLS. */
export async function startNrpe(bench) {
  const port = await freePort();
  mkdirSync(bench.path('nrpe'));
  chmodSync(bench.path('nrpe'), 0o777);
  const user = process.getuid() === 0 ? 'nagios' : userInfo().username;
  writeLines(bench.path('nrpe.cfg'), [
    `command[hi]=${ECHO.join(' ')}`,
    `nrpe_user=${user}`,
    `nrpe_group=${user}`,
    'server_address=127.0.0.1',
    `server_port=${port}`,
    'allowed_hosts=127.0.0.1',
    'listen_queue_size=64',
    `log_file=${bench.path('nrpe', 'log')}`,
    `pid_file=${bench.path('nrpe', 'pid')}`,
  ]);
  await bench.serve([programOf('nrpe', 'nagios-nrpe-server'), '-f', '-c', bench.path('nrpe.cfg')], () =>
    isListening(port),
  );
  return [programOf('check_nrpe', 'nagios-nrpe-plugin'), '-H', '127.0.0.1', '-p', String(port), '-c', 'hi'];
}

function writeLines(path, lines) {
  writeFileSync(path, `${lines.join('\n')}\n`);
}

function isListening(port) {
  return new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1');
    socket.on('error', () => resolve(false));
    socket.on('connect', () => resolve(Boolean(socket.destroy())));
  });
}
