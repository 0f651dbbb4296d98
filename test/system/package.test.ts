import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeEach, describe, expect, it } from 'vitest';
import { startFleet } from '../support/fleet.ts';
import { IS_LONG } from '../support/long.ts';
import { needs } from '../support/needs.ts';
import { must, ROOT, run, scratch, start } from '../support/processes.ts';

const COMPILES = Number(process.versions.napi) < 10;
const SQLITE_12 = 'node_modules/.better-sqlite3-12/node_modules/better-sqlite3';
const ADDON = 'build/Release/better_sqlite3.node';
const PASSED = 'Result: AUDIT LOG VERIFICATION PASSED';
const { version, bin } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

// npm puts this checkout's programs on the PATH of its scripts, where they would hide a missing dependency.
const PATH = process.env.PATH.split(delimiter)
  .filter((dir) => !dir.includes('node_modules'))
  .join(delimiter);

/** Commits the working tree's files to a new repository. The checkout's own is neither read nor changed. */
async function commitWorkingTree(repository) {
  await must(['git', 'init', '--quiet', '--bare', repository]);
  const git = (...args) => must(['git', '--git-dir', repository, '--work-tree', ROOT, ...args], { cwd: ROOT });
  await git('add', '.');
  await git('-c', 'user.name=Test', '-c', 'user.email=test@example.invalid', 'commit', '--quiet', '-m', 'Snapshot');
  return pathToFileURL(repository).href;
}

/** Offers the checkout's SQLite addon under the name that prebuild-install looks for, which saves compiling it. */
async function offerAddon(dir) {
  const libc = process.platform === 'linux' && !process.report.getReport().header.glibcVersionRuntime ? 'musl' : '';
  const target = `node-v${process.versions.modules}-${process.platform}${libc}-${process.arch}`;
  const sqlite = JSON.parse(readFileSync(join(ROOT, SQLITE_12, 'package.json'), 'utf8'));
  const archive = join(dir, `better-sqlite3-v${sqlite.version}-${target}.tar.gz`);
  await must(['tar', '-czf', archive, '-C', join(ROOT, SQLITE_12), ADDON]);
}

/** The options to run npm with. The user's registry and cache apply; the script that runs these tests does not. */
function npmOptions(cwd, prebuilds) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(npm_(?!config_)|NODE_(ENV|PATH)$)/.test(name));
  const env = {
    ...Object.fromEntries(inherited),
    PATH,
    npm_config_better_sqlite3_local_prebuilds: prebuilds,
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
    npm_config_update_notifier: 'false',
    // Should the offer be passed over, fail at once instead of compiling for minutes.
    MAKE: 'false',
  };
  return { cwd, env };
}

async function expectWorkingCommands(binDir) {
  const options = { cwd: scratch(), env: { PATH } };
  for (const name of Object.keys(bin)) {
    expect(await must([join(binDir, name), '--version'], options)).toContain(version);
  }
  // This starts the gateway, with its SQLite, and the agent.
  expect(await must([join(binDir, 'myrmex'), 'agent', 'list', '--local'], options)).toMatch(/local +online/);
}

describe('outside the checkout', { timeout: 300_000 }, () => {
  const cleanUps = [];
  let shared = '';
  let url = '';
  let clone = '';
  const npm = (cwd, ...args) => must(['npm', ...args], npmOptions(cwd, shared));

  beforeEach(async (context) => {
    needs(context, { programs: ['git', 'tar', 'bwrap'] });
    if (url) return;
    shared = scratch((cleanUp) => cleanUps.push(cleanUp));
    if (COMPILES) await offerAddon(shared);
    url = await commitWorkingTree(join(shared, 'myrmex.git'));
    clone = join(shared, 'a clone');
    await must(['git', 'clone', '--quiet', url, clone]);
  });
  afterAll(() => {
    for (const cleanUp of cleanUps) cleanUp();
  });

  async function installInNewProject(spec) {
    const project = scratch();
    writeFileSync(join(project, 'package.json'), '{ "private": true }');
    await npm(project, 'install', spec);
    return project;
  }

  if (IS_LONG)
    it('a fresh clone installs and builds for `npm run demo`, and later mends a lost addon', async () => {
      const demo = await run(['npm', 'run', 'demo'], npmOptions(clone, shared));
      expect(demo, demo.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining(PASSED) });
      // Only a working myrmex-trial can find the second payment.
      expect(demo.stdout).toContain('One invoice was to be paid');
      expect(demo.stderr).not.toContain('allowScripts');
      expect(await must(['git', 'status', '--porcelain'], { cwd: clone })).toBe('');

      rmSync(join(clone, SQLITE_12, ADDON), { force: !COMPILES });
      await npm(clone, 'run', 'build');
      expect(existsSync(join(clone, SQLITE_12, ADDON))).toBe(COMPILES);
    });

  it('the tarball from `npm pack` gives working commands, and holds what the demo needs and no source', async () => {
    const out = scratch();
    await npm(clone, 'pack', '--pack-destination', out);
    const examples = (await must(['git', 'ls-files', 'examples'], { cwd: clone })).split('\n');
    const built = readdirSync(join(clone, 'dist'), { recursive: true }).map((path) => join('dist', path));
    rmSync(clone, { recursive: true });

    const project = await installInNewProject(join(out, `myrmex-${version}.tgz`));

    await expectWorkingCommands(join(project, 'node_modules/.bin'));
    const shipped = readdirSync(join(project, 'node_modules/myrmex'), { recursive: true });
    expect([...examples, ...built].filter((path) => !shipped.includes(path) && !path.endsWith('.gitignore'))).toEqual(
      [],
    );
    expect(shipped).toContain('dist/third-party-licences.txt');
    expect(shipped).toContain('deploy/install-agent.sh');
    expect(shipped.filter((path) => path.endsWith('.ts') && !path.startsWith('node_modules/'))).toEqual([]);
  });

  if (!IS_LONG) return;
  it('a global install from a git URL, with --install-links, builds once and gives working commands', async () => {
    const [prefix, cwd] = [scratch(), scratch()];
    const [started, spy] = [join(cwd, 'started'), join(cwd, 'spy.cjs')];
    writeFileSync(spy, `require('fs').appendFileSync(${JSON.stringify(started)}, process.argv.join(' ') + '\\n');`);
    const { env } = npmOptions(cwd, shared);

    await must(['npm', 'install', '--global', '--install-links', '--prefix', prefix, `git+${url}`], {
      cwd,
      env: { ...env, NODE_OPTIONS: `--require ${spy}` },
    });

    const timesRun = (text) => readFileSync(started, 'utf8').split(text).length - 1;
    // The build keeps bytecode, and so does the install.
    expect(timesRun('keep-bytecode.cjs myrmex.cjs --version')).toBe(2);
    expect(timesRun('/prebuild-install')).toBe(COMPILES ? 1 : 0);
    await expectWorkingCommands(join(prefix, 'bin'));
  });
});

it("the agent's one file, alone in a folder, joins and runs a call", async ({ onTestFinished }) => {
  const fleet = await startFleet({ tls: true, agent: false });
  const cwd = join(fleet.dir, 'host');
  mkdirSync(cwd);
  copyFileSync(join(ROOT, 'dist/myrmex-agent.cjs'), join(cwd, 'myrmex-agent.cjs'));
  const agent = (...args) => [process.execPath, 'myrmex-agent.cjs', ...args];

  await must(agent('join', await fleet.enroll('web-1'), '--dir', 'ag'), { cwd });
  const configPath = join(cwd, 'ag/agent_config.json');
  const allowed_commands = [{ name: 'echo', args_regex: 'hello' }];
  writeFileSync(configPath, JSON.stringify({ ...JSON.parse(readFileSync(configPath, 'utf8')), allowed_commands }));
  const daemon = start(agent('--config', configPath), { cwd });
  onTestFinished(() => daemon.stop('SIGKILL'));

  await expect.poll(() => fleet.stateOf('web-1')).toBe('online');
  expect(await fleet.call(['echo', 'hello'])).toMatchObject({ status: 'success', stdout: 'hello\n' });
});
