// Builds myrmex-trial. It has to be one file, and each trial starts it five times, mostly for verbs that need little of it.
// So the file begins with a small script for those verbs. The rest follows in comments, with its bytecode, and is compiled only
// when the first part imports something of it. Both are compressed, since every start reads the whole file.
import { isAscii } from 'node:buffer';
import { deflateSync } from 'node:zlib';
import { build } from 'esbuild';
import { fromRoot, lazyImports, lazyNames } from './lazy-imports.mjs';
import { rehearseTrial } from './rehearse-trial.mjs';

/** Every other `import()` of the first part leads into the rest. */
const IN_FIRST_PART = /^node:|\/(verbs\/(start|poll-and-collect|stop)|sandbox\/relay)\.ts$/;
/** Most of these are of no use to any one process, or only once the sandbox is on its way. */
const ON_FIRST_USE = lazyImports(
  /^(apps\/trial|packages\/scenario)\//,
  /\.ts$|^node:(child_process|crypto|https?|net|readline|tls|zlib)$|^(re2js|dns-packet|@cfworker\/json-schema)$/,
);

/** Takes esbuild's options, and gives what its `build` would. */
export async function buildTrialProgram(options) {
  const root = options.absWorkingDir;
  const imported = new Set();
  const first = await build({
    ...options,
    entryPoints: { 'myrmex-trial': 'apps/trial/src/main.ts' },
    plugins: [importsFromRest(root, imported), ON_FIRST_USE],
  });
  const loaders = [...imported].sort().map((path) => `'${path}': () => require('${path}')`);
  // Most schemas are used once, which does not repay the code that zod would generate for each.
  const contents = `globalThis.__zod_globalConfig = { jitless: true }; module.exports = { ${loaders.join(',\n')} };`;
  const plugins = [lazyNames('@myrmex/protocol', '@myrmex/scenario', '@myrmex/config'), ON_FIRST_USE];
  const rest = await build({ ...options, minifyIdentifiers: true, stdin: { contents, resolveDir: root }, plugins });

  const [{ path, text }] = first.outputFiles;
  const programWith = (bytecode) => `${text}\n${packed(rest.outputFiles[0].text, bytecode)}`;
  // The bytecode of both processes adds up, since the second starts from that of the first.
  let program = programWith(undefined);
  try {
    for (const verb of ['start', 'supervise']) program = programWith(await rehearseTrial(program, verb));
  } catch ({ message }) {
    console.error(`Trials will start more slowly, since one could not be rehearsed: ${message}`);
  }
  return {
    outputFiles: [{ path, text: program }],
    metafile: { inputs: { ...first.metafile.inputs, ...rest.metafile.inputs } },
  };
}

function importsFromRest(root, imported) {
  return {
    name: 'imports-from-rest',
    setup(builder) {
      builder.onResolve({ filter: /./ }, ({ kind, path, resolveDir }) => {
        if (kind !== 'dynamic-import' || IN_FIRST_PART.test(path)) return undefined;
        const name = fromRoot(root, resolveDir, path);
        imported.add(name);
        return { path: name, namespace: 'rest' };
      });
      builder.onLoad({ filter: /./, namespace: 'rest' }, ({ path }) => ({
        contents: `module.exports = loadRest()['${path}']();`,
        loader: 'js',
      }));
    },
  };
}

/** Gives the text of a function that holds these bytes in a comment. */
function holderOf(name, label, bytes) {
  return `function ${name}() {\n// ${label} ${bytes.length} ${deflateSync(bytes, { level: 9 }).toString('base64')}\n}`;
}

function packed(code, bytecode = Buffer.of()) {
  if (!isAscii(Buffer.from(code)))
    throw new Error('myrmex-trial holds a character beyond ASCII; write it as an escape');
  return [
    loadRest,
    holderOf('restSource', 'source', Buffer.from(`(function (module, require) {${code}})`)),
    holderOf('restBytecode', `${process.version}-${process.platform}-${process.arch}`, bytecode),
    '',
  ].join('\n');
}

/** This runs in the built program, which gets its text. */
function loadRest() {
  if (loadRest.modules) return loadRest.modules;
  const bytesIn = (holder, label) => {
    const [, , , found, size, base64] = String(holder).split(' ');
    if (found !== label || size === '0') return undefined;
    return require('node:zlib').inflateSync(Buffer.from(base64.slice(0, -2), 'base64'), {
      chunkSize: Number(size) + 1,
    });
  };
  const script = new (require('node:vm').Script)(bytesIn(restSource, 'source').toString('latin1'), {
    filename: `${__filename}, in restSource`,
    cachedData: bytesIn(restBytecode, `${process.version}-${process.platform}-${process.arch}`),
  });
  const module = {};
  script.runInThisContext()(module, require);
  loadRest.modules = module.exports;
  return loadRest.modules;
}
