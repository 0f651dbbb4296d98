// Builds myrmex-trial. It has to be one file, and each trial starts it five times, mostly for verbs that need little of it.
// So the file begins with a small script for those verbs. The rest follows in comments, which V8 skips far faster than it
// skims code, with its bytecode. It is compiled only when the first part imports something of it.
import { build } from 'esbuild';
import { fromRoot, lazyImports, lazyPackages } from './lazy-imports.mjs';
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
  const plugins = [lazyPackages('@myrmex/protocol'), ON_FIRST_USE];
  const rest = await build({ ...options, stdin: { contents, resolveDir: root }, plugins });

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

function packed(code, bytecode) {
  if (/[\r\u2028\u2029]/.test(code)) throw new Error('myrmex-trial holds a character that would end a comment');
  const source = `(function (module, require) {${code}})`;
  const kept = bytecode && `${process.version} ${process.platform} ${process.arch} ${bytecode.toString('base64')}`;
  return [
    loadRest,
    `function restSource() {\n//${source.replaceAll('\n', '\n//')}\n}`,
    `function restBytecode() {\n//${kept ?? ''}\n}\n`,
  ].join('\n');
}

/** This runs in the built program, which gets its text. */
function loadRest() {
  if (loadRest.modules) return loadRest.modules;
  const commentIn = (holder) => String(holder).slice(`function ${holder.name}() {\n//`.length, -'\n}'.length);
  const [kept, stamp] = [commentIn(restBytecode), `${process.version} ${process.platform} ${process.arch} `];
  const script = new (require('node:vm').Script)(commentIn(restSource).replaceAll('\n//', '\n'), {
    filename: `${__filename}, in restSource`,
    cachedData: kept.startsWith(stamp) ? Buffer.from(kept.slice(stamp.length), 'base64') : undefined,
  });
  const module = {};
  script.runInThisContext()(module, require);
  loadRest.modules = module.exports;
  return loadRest.modules;
}
