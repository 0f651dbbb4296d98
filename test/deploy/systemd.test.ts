import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { runInNewContext } from 'node:vm';
import { describe, expect, it, onTestFinished } from 'vitest';
import { script, shareFleet } from '../support/fleet.ts';
import { needs } from '../support/needs.ts';
import { isAlive, must, ROOT, run, scratch, start, until } from '../support/processes.ts';
import { deployed } from './checkers.ts';

const AGENT = 'myrmex-agent.service';
const fleet = shareFleet({ agent: false, gateway: { start_orchestrator: false } });

const install = (root, input, ...args) => run([deployed('install-agent.sh'), '--root', root, ...args], { input });
const like = (pattern) => expect.stringMatching(pattern);
const settingOf = (text, key) => [...text.matchAll(/^(\w+)=(.*)$/gm)].findLast(([, name]) => name === key)?.[2];

it.for([
  ['myrmex-gateway.service', undefined, 20],
  ['myrmex-proxy.service', undefined, 20],
  [AGENT, undefined, 30],
  [AGENT, 'network-faults.conf', 35],
  [AGENT, 'ai-trials.conf', 50],
])(
  'systemd accepts %s with %s, and rates its exposure at most %i in 100',
  async ([unit, dropIn, exposure], context) => {
    needs(context, { programs: ['systemd-analyze'] });
    const path = join(scratch(), unit);
    cpSync(deployed('systemd', unit), path);
    if (dropIn) cpSync(deployed('systemd', dropIn), join(`${path}.d`, dropIn));
    // An unknown key or a bad value is only a warning.
    expect(await run(['systemd-analyze', 'verify', '--recursive-errors=no', path])).toMatchObject({
      code: 0,
      stderr: '',
    });
    const rating = await must(['systemd-analyze', 'security', '--offline=true', `--threshold=${exposure}`, path]);
    expect(rating).toContain('Service may create writable executable memory mappings');
  },
);

it("the agent's unit takes nothing with it when it stops", () => {
  const unit = readFileSync(deployed('systemd', AGENT), 'utf8');
  const wanted = { KillMode: 'process', PrivateTmp: 'no', RemoveIPC: 'no', RuntimeDirectoryPreserve: 'yes' };
  for (const [key, value] of Object.entries(wanted)) expect(settingOf(unit, key), key).toBe(value);
});

it('the scripts are clean under shellcheck', async (context) => {
  needs(context, { programs: ['shellcheck'] });
  const result = await run([
    'shellcheck',
    deployed('install-agent.sh'),
    deployed('docker/start.sh'),
    join(ROOT, 'test/vm/base-image.sh'),
  ]);
  expect(result).toMatchObject({ code: 0, stdout: '' });
});

describe('install-agent.sh', () => {
  it.each([
    [['hush-hush'], 'goes on stdin'],
    [['--with', 'ai-trials', '--with', 'network-faults'], 'cannot have both'],
    [['--with', 'all'], 'network-faults or ai-trials'],
    [['--agent'], 'needs a value'],
    [['--unit', 'redis*'], 'no pattern'],
    [['--unit', 'reboot.target'], 'not a service'],
  ])('refuses %j and writes nothing', async (args, words) => {
    const root = scratch();
    const { code, stderr } = await install(root, '', ...args);
    expect({ code, stderr, files: readdirSync(root) }).toEqual({
      code: 2,
      stderr: expect.stringContaining(words),
      files: [],
    });
    expect(stderr).not.toContain('hush-hush');
  });

  it('installs an agent that keeps commands from its key or allowlist, and whose stop ends a fault but no service', async (context) => {
    needs(context, { root: true, programs: ['systemd-sysusers', 'systemctl', 'setpriv', 'unshare'] });
    const root = scratch();
    const [config, unit] = [join(root, 'etc/myrmex/agent_config.json'), join(root, 'etc/systemd/system', AGENT)];
    expect(await install(root, 'cut-short')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('not a join token'),
    });
    expect(existsSync(unit)).toBe(false);

    expect(await install(root, await fleet.enroll('web-1'), '--with', 'ai-trials')).toMatchObject({ code: 0 });
    expect(readdirSync(join(root, 'etc/systemd/system/multi-user.target.wants'))).toEqual([AGENT]);
    expect(await must([join(root, 'opt/myrmex/myrmex-proxy.cjs'), '--help'])).toContain('Usage: myrmex-proxy');
    expect(await must([join(root, 'opt/myrmex/myrmex-load.cjs'), '--help'])).toContain('Usage: myrmex-load');
    expect(readlinkSync(join(root, 'usr/local/bin/myrmex-proxy'))).toBe('/opt/myrmex/myrmex-proxy.cjs');
    const key = join(root, 'var/lib/myrmex-agent/host_key');
    const { uid, gid } = statSync(join(root, 'var/lib/myrmex-agent/home'));
    expect(new Set([0, uid, statSync(key).uid]).size).toBe(3);
    expect(statSync(config)).toMatchObject({ uid: 0, gid: statSync(key).gid, mode: 0o100640 });

    const records = join(root, 'var/lib/myrmex-agent/home/faults');
    const chaos = join(root, 'opt/myrmex/chaos.sh');
    const service = script(root, 'service.sh', 'sleep 300 >/dev/null 2>&1 & echo $! | tee "$HOME/pid"');
    const pidFile = join(root, 'var/lib/myrmex-agent/home/pid');
    const allowed_commands = [
      { name: service, env: { HOME: dirname(pidFile) } },
      {
        name: chaos,
        env: { CHAOS_STATE_DIR: records },
        forms: [{ args: ['pause', '120', pidFile], undo: ['revert'] }],
      },
      { name: 'truncate', forms: [{ args: ['-s0', config] }] },
      { name: 'cat', forms: [{ args: [key] }] },
    ];
    const edited = JSON.stringify({ ...JSON.parse(readFileSync(config, 'utf8')), allowed_commands });
    writeFileSync(config, edited);
    expect((await install(root, '')).stdout).toContain('up to date');
    expect((await install(root, '', '--with', 'network-faults')).stdout).toContain('Installed');
    expect(readdirSync(`${unit}.d`)).toEqual(['network-faults.conf']);

    const words = settingOf(readFileSync(unit, 'utf8'), 'ExecStart').split(' ');
    const argv = words.map((word) => (word.includes('/myrmex') ? join(root, word) : word));
    const withAccounts = ['unshare', '-m', 'sh', '-c', 'mount --bind "$0/etc/passwd" /etc/passwd && exec "$@"', root];
    const asUnit = `setpriv --reuid=${uid} --regid=${gid} --groups=${gid} --no-new-privs --inh-caps=+setuid,+setgid --ambient-caps=+setuid,+setgid`;
    const agent = start([...withAccounts, ...asUnit.split(' '), ...argv]);
    onTestFinished(() => agent.stop());
    await until(
      async () => (await fleet.stateOf('web-1')) === 'online',
      () => agent.stderr,
    );
    expect((await fleet.call(['truncate', '-s0', config])).stderr).toContain('Permission denied');
    expect(readFileSync(config, 'utf8')).toBe(edited);
    expect((await fleet.call(['cat', key])).stderr).toContain('Permission denied');
    const pid = Number((await fleet.call([service])).stdout);
    expect(pid).toBeGreaterThan(1);
    onTestFinished(() => void process.kill(pid, 'SIGKILL'));
    const isPaused = () => readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') T ');
    expect(await fleet.call([chaos, 'pause', '120', pidFile])).toMatchObject({ status: 'success' });
    expect(isPaused()).toBe(true);

    // As KillMode=process does: SIGTERM to the agent alone.
    expect((await agent.stop()).code).toBe(0);

    expect({ alive: isAlive(pid), paused: isPaused() }).toEqual({ alive: true, paused: false });
  });

  it('gives polkit a rule for the named units and no others, and takes it back', async (context) => {
    needs(context, { root: true, programs: ['systemd-sysusers', 'systemctl', 'setpriv'] });
    const root = scratch();
    const rule = join(root, 'etc/polkit-1/rules.d/50-myrmex-agent.rules');
    const allows = (unit, verb = 'restart', user = 'myrmex-agent') => {
      const action = { id: 'org.freedesktop.systemd1.manage-units', lookup: (key) => ({ unit, verb })[key] };
      const polkit = { Result: { YES: true }, addRule: (judge) => judge(action, { user }) };
      return runInNewContext(readFileSync(rule, 'utf8'), { polkit }) ?? false;
    };
    expect(await install(root, '', '--unit', 'nginx')).toMatchObject({ code: 2, stderr: like(/needs polkit/) });
    cpSync('/dev/null', join(root, 'usr/share/dbus-1/system-services/org.freedesktop.PolicyKit1.service'));
    expect(await install(root, '', '--unit', 'myrmex-agent')).toMatchObject({
      code: 2,
      stderr: like(/cannot be their/),
    });

    const ready = ['--allowlist', join(ROOT, 'examples/real-services/systemd/allowlist.json')];
    writeFileSync(join(root, 'bad.json'), '{"allowed_commands": [{"name": "a", "teir": "read"}]}');
    expect(await install(root, await fleet.enroll('web-2'), '--allowlist', join(root, 'bad.json'))).toMatchObject({
      code: 2,
      stderr: like(/teir.*would not start/s),
    });
    expect(await install(root, '', '--unit', 'nginx', ...ready)).toMatchObject({ code: 0 });
    expect(await install(root, '', '--unit', 'redis-server.service', ...ready)).toMatchObject({ code: 0 });
    expect(allows('nginx.service')).toBe(true);
    expect(allows('redis-server.service', 'kill')).toBe(true);
    const others = [['ssh.service'], [undefined], ['nginx.service', 'set-property'], ['nginx.service', 'kill', 'eve']];
    expect(others.filter((asked) => allows(...asked))).toEqual([]);
    const another = ['--allowlist', join(ROOT, 'examples/real-services/redis/allowlist.json')];
    expect(await install(root, '', ...another)).toMatchObject({ code: 2, stderr: like(/has an allowlist already/) });

    await install(root, '', '--remove-unit', 'nginx');
    expect(allows('nginx.service')).toBe(false);
    expect(allows('redis-server.service')).toBe(true);
    await install(root, '', '--remove-unit', 'redis-server');
    expect(existsSync(rule)).toBe(false);
    expect(readFileSync(join(root, 'etc/myrmex/units'), 'utf8')).toBe('');
  });

  it.for([
    ['in-vault', 'vault:secret/myrmex#key'],
    ['in-braces', `$\{KEY}`],
  ])('takes an allowlist whose secret is %s, where only the service can get it', async ([id, KEY], context) => {
    needs(context, { root: true, programs: ['systemd-sysusers', 'systemctl'] });
    const root = scratch();
    const allowlist = join(root, 'allowlist.json');
    writeFileSync(allowlist, JSON.stringify({ allowed_commands: [{ name: 'true', env: { KEY } }] }));

    const { code, stderr } = await install(root, await fleet.enroll(id), '--allowlist', allowlist);

    expect(code, stderr).toBe(0);
    expect(readFileSync(join(root, 'etc/myrmex/agent_config.json'), 'utf8')).toContain(KEY);
  });

  it('upgrades the layout of 0.1.0 once its secrets can be read, and leaves commands their files', async (context) => {
    needs(context, { root: true, programs: ['systemd-sysusers', 'systemctl', 'setpriv', 'usermod'] });
    const root = scratch();
    const [state, etc] = [join(root, 'var/lib/myrmex-agent'), join(root, 'etc/myrmex')];
    cpSync(join(ROOT, 'test/fixtures/fleet-v1/ag'), state, { recursive: true });
    for (const folder of [etc, join(state, 'leases'), join(state, 'mine')]) mkdirSync(folder, { recursive: true });
    for (const path of [join(state, '.pgpass'), join(etc, 'secret')]) writeFileSync(path, 'hush', { mode: 0o600 });
    writeFileSync(join(etc, 'agent_config.json'), '{"allowed_commands": [{"name": "a", "env": {"A": "file:secret"}}]}');
    await must(['systemd-sysusers', `--root=${root}`, '--inline', 'u myrmex-agent 61001 - /var/lib/myrmex-agent']);
    await must(['chown', '-R', '61001:61001', state, join(etc, 'secret')]);
    const ownerOf = (name) => statSync(join(state, name)).uid;

    expect(await install(root, '')).toMatchObject({ code: 2, stderr: like(/etc\/myrmex\/secret: chown/) });
    expect(ownerOf('host_key')).toBe(61_001);
    const keeper = /^myrmex-keeper:x:(\d+)/m.exec(readFileSync(join(root, 'etc/passwd'), 'utf8'))[1];
    await must(['chown', keeper, join(etc, 'secret')]);
    expect(await install(root, '')).toMatchObject({ code: 0 });

    for (const name of ['.', 'host_key', 'audit.log', 'gateway_heads.jsonl', 'leases']) {
      expect({ owner: ownerOf(name), looseBits: statSync(join(state, name)).mode & 0o067 }, name).toEqual({
        owner: Number(keeper),
        looseBits: 0,
      });
    }
    for (const name of ['mine', 'trials', 'home/.pgpass', '.pgpass']) expect(ownerOf(name), name).toBe(61_001);
    expect(readFileSync(join(root, 'etc/passwd'), 'utf8')).toContain(':/var/lib/myrmex-agent/home:');
  });

  it('does not join over the state of an earlier install', async (context) => {
    needs(context, { root: true, programs: ['systemd-sysusers'] });
    const root = scratch();
    mkdirSync(join(root, 'var/lib/myrmex-agent'), { recursive: true });
    await must(['chown', '999', join(root, 'var/lib/myrmex-agent')]);
    expect(await install(root, '')).toMatchObject({ code: 2, stderr: expect.stringContaining('earlier install') });
  });
});
