// Bundles each command under dist/, and the dashboard into dist/dashboard/, and Hermes's plugin into dist/hermes/.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { staleFiles } from './chaos/generate.mjs';
import { hermesFiles } from './hermes-plugin.mjs';
import { buildInChunks } from './in-chunks.mjs';
import { lazyBuiltIns, lazyImports, lazyPackages } from './lazy-imports.mjs';
import { withSharedShapes } from './shared-shapes.mjs';
import { buildTrialProgram } from './trial-program.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));

// These files are committed. A build that wrote them would hide from CI that the committed ones are stale.
const stale = staleFiles();
if (stale.length > 0) throw new Error(`Out of date: ${stale.join(', ')}. Run "npm run build:chaos".`);

/** These start through launcher.cjs, as myrmex does. The others are copied to hosts as single files. */
const LAUNCHED = ['myrmex-gateway.cjs', 'myrmex-orchestrator.cjs'];

const FOR_NODE = {
  absWorkingDir: root,
  outdir: 'dist',
  outExtension: { '.js': '.cjs' },
  bundle: true,
  platform: 'node',
  format: 'cjs',
  target: 'node20.19',
  // A script that is compiled from kept bytecode cannot import().
  supported: { 'dynamic-import': false },
  // The `main` of jsonc-parser is a UMD file whose imports a bundler cannot follow.
  alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
  external: ['better-sqlite3'],
  // Without these, ws looks for optional addons in folders such as ~/.node_modules, where a command could plant one.
  define: { 'process.env.WS_NO_BUFFER_UTIL': 'true', 'process.env.WS_NO_UTF_8_VALIDATE': 'true' },
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: 'none',
  metafile: true,
  write: false,
};

const daemons = await build({
  ...FOR_NODE,
  entryPoints: {
    'myrmex-agent': 'apps/agent/src/main.ts',
    'myrmex-gateway': 'apps/gateway/src/main.ts',
    'script-engine': 'packages/evidence/src/script/engine-thread.ts',
  },
});

daemons.outputFiles = daemons.outputFiles.map(({ path, text }) => ({ path, text: withSharedShapes(text) }));

const commands = await build({
  ...FOR_NODE,
  entryPoints: {
    'myrmex-load': 'apps/load/src/main.ts',
    'myrmex-orchestrator': 'apps/orchestrator/src/main.ts',
    'myrmex-proxy': 'apps/proxy/src/main.ts',
  },
  plugins: [lazyPackages('@myrmex/protocol')],
});

/** A call imports these, and seldom uses them. Each would load zod before the call is sent. */
const SELDOM_USED = /\/(option-values|job-token|login-format|background-record|claims)\.ts$/;

const cli = await buildInChunks({
  ...FOR_NODE,
  entryPoints: { myrmex: 'apps/cli/src/main.ts' },
  plugins: [
    lazyPackages('@myrmex/protocol', '@myrmex/protocol/node', '@myrmex/config', '@myrmex/audit'),
    lazyImports(/^(apps\/cli|packages\/client)\//, SELDOM_USED),
    lazyBuiltIns('node:child_process', 'node:fs/promises'),
  ],
});

const trial = await buildTrialProgram(FOR_NODE);

const rehearsal = await build({ ...FOR_NODE, entryPoints: ['scripts/rehearse.mjs'] });

const dashboard = await build({
  absWorkingDir: root,
  entryPoints: { app: 'apps/dashboard/src/main.tsx' },
  outdir: 'dist/dashboard',
  bundle: true,
  format: 'esm',
  target: ['chrome123', 'firefox124', 'safari17.5'],
  minify: true,
  lineLimit: 200,
  legalComments: 'none',
  metafile: true,
  write: false,
});

/** Renamed into place, so that a command that starts meanwhile never reads half a file. */
function publish(name, contents, mode) {
  const path = join(root, 'dist', name);
  writeFileSync(`${path}.${process.pid}`, contents, { mode });
  renameSync(`${path}.${process.pid}`, path);
}

function publishLaunched(name, chunks) {
  const rows = Object.entries(chunks).map(([chunk, code]) => {
    const text = `function (exports, require, module, __filename, __dirname, __chunk) {${code}\n}`;
    // V8 compiles a function in parentheses at once. Any other it reads twice.
    return `"${chunk}": ${chunk === name ? `(${text})` : text}`;
  });
  const table = `({${rows.join(',\n')}})`;
  publish(`lib/${name}`, `// ${createHash('sha256').update(table).digest('hex')}\n${table}`, 0o644);
  publish(name, readFileSync(join(root, 'scripts/launcher.cjs')), 0o755);
}

function keepBytecode() {
  publish('lib/rehearse.cjs', rehearsal.outputFiles[0].text, 0o644);
  publish('lib/keep-bytecode.cjs', readFileSync(join(root, 'scripts/keep-bytecode.cjs')), 0o644);
  execFileSync(process.execPath, [join(root, 'dist/lib/rehearse.cjs')], { stdio: 'inherit' });
}

function licencesOfBundledPackages() {
  const folders = [daemons, commands, cli, trial, rehearsal, dashboard]
    .flatMap(({ metafile }) => Object.keys(metafile.inputs))
    .flatMap((input) => input.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
  return [...new Set(folders)].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8'));
    const texts = readdirSync(join(root, folder))
      .filter((file) => /^(licen[sc]e|notice)/i.test(file))
      .map((file) => readFileSync(join(root, folder, file), 'utf8'));
    return [`== ${name} ${version} (${license})`, ...texts].join('\n\n');
  });
}

for (const folder of ['dist/dashboard', 'dist/lib']) mkdirSync(join(root, folder), { recursive: true });
for (const { path, text } of [daemons, commands, trial].flatMap(({ outputFiles }) => outputFiles)) {
  const name = basename(path);
  if (LAUNCHED.includes(name)) publishLaunched(name, { [name]: text });
  else publish(name, `#!/usr/bin/env node\n${text}`, 0o755);
}
publishLaunched('myrmex.cjs', cli.chunks);
keepBytecode();
for (const file of dashboard.outputFiles) publish(`dashboard/${basename(file.path)}`, file.contents, 0o644);
for (const name of ['index.html', 'icon.svg']) {
  publish(`dashboard/${name}`, readFileSync(join(root, 'apps/dashboard/public', name)), 0o644);
}
for (const [name, contents] of await hermesFiles()) {
  mkdirSync(dirname(join(root, 'dist/hermes', name)), { recursive: true });
  publish(`hermes/${name}`, contents, 0o644);
}
publish('third-party-licences.txt', licencesOfBundledPackages().join('\n\n'), 0o644);
