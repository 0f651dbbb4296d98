import { existsSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { needs } from '../support/needs.ts';
import { isAlive, until } from '../support/processes.ts';
import { awaitFile, hasStarted, mark, pidOf, release, stub } from './stubs.ts';

const SECRET = 'correct-horse-battery-staple';

const fleet = shareFleet({
  agentEnv: { http_proxy: 'http://127.0.0.1:1', AGENT_ONLY: 'private' },
  allowed_commands(dir) {
    writeFileSync(join(dir, 'secret'), `${SECRET}\n`);
    writeFileSync(join(dir, 'crlf'), '#!/bin/sh\r\ntrue\r\n', { mode: 0o755 });
    const background = `${awaitFile('later.go')}; head -c 1000000 /dev/zero && echo late >&2 && echo $$ >wrote.pid`;
    return [
      mark(dir),
      stub(dir, 'background', `( ${background} ) & echo $! >background.pid; echo started`, { timeout_seconds: 1 }),
      stub(dir, 'seven', 'echo out; echo err >&2; exit 7'),
      stub(dir, 'crash', 'kill -KILL $$'),
      stub(dir, 'secretive', 'echo "$KEY" | tr a-z A-Z', { env: { KEY: 'file:../secret' } }),
      stub(dir, 'slow', 'sleep 1.5'),
      { name: 'cat', stdin_max_bytes: 8 },
      { name: 'true', stdin_max_bytes: 1024 * 1024 },
      { name: 'env', env: { COLOUR: 'red' } },
      { name: 'pwd', forms: [{ args: [] }, { args: ['-P'], cwd: '..' }, { args: ['-L'], cwd: 'absent' }] },
      {
        name: 'id',
        forms: [
          { args: [], user: 'nobody' },
          { args: ['-u'], user: 'no-such-user' },
        ],
      },
      { name: 'printf', forms: [{ args: ['[%s]', { regex: '.*' }, { regex: '.*' }] }] },
      { name: 'echo', args_regex: 'a b|status|restart' },
      { name: 'myrmex-no-such-program' },
      { name: '../crlf' },
    ];
  },
});

const callInText = (name, args = []) =>
  fleet.cli(['call', 'web-1__run_command', '--arguments', JSON.stringify({ name, args })]);
const recordsOf = ({ call_id }) => fleet.agent.entries().filter((entry) => entry.call_id === call_id);

describe('a command', () => {
  it('may leave a child that holds the pipe, outlives the time limit and writes later', async () => {
    expect(await fleet.call(['../background'])).toMatchObject({ status: 'success', stdout: 'started\n' });
    await fleet.call(['../slow']);
    expect(isAlive(await pidOf(fleet, 'background'))).toBe(true);
    release(fleet, 'later');
    await pidOf(fleet, 'wrote');
  });

  it('gets its arguments untouched by any shell', async () => {
    const { stdout } = await fleet.call(['printf', '[%s]', '$(echo a); echo "b" *', '$HOME']);
    expect(stdout).toBe('[$(echo a); echo "b" *][$HOME]');
  });

  it('gets stdin up to its limit, or an empty one, and need not read it', async () => {
    expect(await fleet.call(['cat'], { stdin: '📁📁' })).toMatchObject({ status: 'success', stdout: '📁📁' });
    expect(await fleet.call(['cat'], { stdin: '📁📁a' })).toMatchObject({ status: 'denied' });
    expect(await fleet.call(['env'], { stdin: 'a' })).toMatchObject({ status: 'denied' });
    expect(await fleet.call(['cat'])).toMatchObject({ status: 'success', stdout: '' });
    expect(await fleet.call(['true'], { stdin: 'a'.repeat(1024 * 1024) })).toMatchObject({ status: 'success' });
  });

  it("gets its entry's variables and none of the agent's", async () => {
    const lines = (await fleet.call(['env'])).stdout.trim().split('\n');
    const names = lines.map((line) => line.split('=')[0]).filter((name) => name !== 'USER');
    expect(names.sort()).toEqual(['COLOUR', 'HOME', 'LANG', 'MYRMEX_CALL_SLOTS', 'PATH']);
    expect(lines).toContain('COLOUR=red');
    expect(lines).toContain('PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin');
  });

  it('gets a secret that neither side writes anywhere', async () => {
    expect((await fleet.call(['../secretive'])).stdout.trim()).toBe(SECRET.toUpperCase());
    for (const { dir, process } of [fleet.gateway, fleet.agent]) {
      const files = readdirSync(dir, { recursive: true }).filter((name) => statSync(join(dir, name)).isFile());
      expect(files).toContain('audit.log');
      expect(files.filter((name) => readFileSync(join(dir, name)).includes(SECRET))).toEqual([]);
      expect(process.stderr).not.toContain(SECRET);
    }
  });

  it("runs in / or in its entry's cwd, counted from the config file", async () => {
    expect((await fleet.call(['pwd'])).stdout).toBe('/\n');
    expect((await fleet.call(['pwd', '-P'])).stdout).toBe(`${realpathSync(fleet.dir)}\n`);
  });

  it("runs as its entry's user, without root's groups", async (context) => {
    needs(context, { root: true });
    const { stdout } = await fleet.call(['id']);
    expect(stdout).toMatch(/^uid=\d+\(nobody\)/);
    expect(stdout).not.toContain('root');
  });

  it.each([
    [['myrmex-no-such-program'], 'PROGRAM_NOT_FOUND', 'no such executable'],
    [['../crlf'], 'START_FAILED', 'CRLF'],
    [['pwd', '-L'], 'START_FAILED', 'is not a folder'],
    [['id', '-u'], 'START_FAILED', 'no-such-user'],
    [['../crash'], 'COMMAND_FAILED', 'killed by SIGKILL'],
  ])('fails, and is not denied, for %j', async (argv, code, words) => {
    const error = { code, message: expect.stringContaining(words) };
    expect(await fleet.call(argv)).toMatchObject({ status: 'failure', exit_code: null, error });
  });

  it('does not run in a dry run', async () => {
    const result = await fleet.call(['../mark', 'dry'], { dry_run: true });
    expect(result.status).toBe('success');
    expect(recordsOf(result)[0]).toMatchObject({ dry_run: true });
    expect(hasStarted(fleet, 'dry')).toBe(false);
    expect((await fleet.call(['whoami'], { dry_run: true })).status).toBe('denied');
    await fleet.call(['../mark', 'dry']);
    expect(hasStarted(fleet, 'dry')).toBe(true);
  });
});

describe('a refusal', () => {
  it.each([
    [['whoami'], 'COMMAND_NOT_ALLOWED'],
    [['/bin/echo', 'status'], 'COMMAND_NOT_ALLOWED'],
    [['echo', 'a b'], 'ARGS_NOT_ALLOWED'],
    [['echo', 'status', '--now'], 'ARGS_NOT_ALLOWED'],
  ])('of %j is recorded by the host', async (argv, code) => {
    const result = await fleet.call(argv);
    expect(result).toMatchObject({ status: 'denied', error: { code } });
    expect(recordsOf(result)).toMatchObject([{ event: 'call.denied', argv, error: { code } }]);
  });
});

it.each([
  ['Command failed: exit status 7', '../seven', [], 1],
  ['arguments do not match the approved pattern', 'echo', ['other'], 3],
  ['command "bash" is not in the approved allowlist', 'bash', [], 3],
])('says word for word: %s', async (message, name, args, code) => {
  expect(await callInText(name, args)).toMatchObject({ code, stderr: expect.stringContaining(message) });
});

it("listens on no TCP or UDP port, even after the signal that starts Node's debugger", async () => {
  const { process: agent } = fleet.agent;
  agent.signal('SIGUSR1');
  await until(() => /SIGUSR1|[Dd]ebugger|inspector/.test(agent.stderr));

  const proc = `/proc/${agent.pid}`;
  const held = readdirSync(`${proc}/fd`).flatMap((fd) => {
    try {
      return readlinkSync(`${proc}/fd/${fd}`);
    } catch {
      return [];
    }
  });
  const sockets = ['tcp', 'tcp6', 'udp', 'udp6']
    .filter((table) => existsSync(`${proc}/net/${table}`))
    .flatMap((table) =>
      readFileSync(`${proc}/net/${table}`, 'utf8')
        .split('\n')
        .map((line) => line.trim().split(/\s+/))
        .filter((fields) => held.includes(`socket:[${fields[9]}]`))
        .map((fields) => `${table} ${fields[3] === '01' ? 'established' : 'open'}`),
    );
  expect([...new Set(sockets)]).toEqual(['tcp established']);
});
