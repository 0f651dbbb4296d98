// Builds myrmex-trial. It has to be one file, and each trial starts it five times, mostly for verbs that need little of it.
// So the file begins with a small script for those verbs. The rest follows in comments, which V8 skips far faster than it
// skims code, with its bytecode. It is compiled only when the first part imports something of it.
import { createRequire } from 'node:module';
import { join, relative } from 'node:path';
import { Script } from 'node:vm';
import { build } from 'esbuild';

/** Every other `import()` of the first part leads into the rest. */
const IN_FIRST_PART = /^node:|\/(verbs\/(start|poll-and-collect|stop)|sandbox\/relay)\.ts$/;
/** The bytecode holds what loading these has called. */
const OF_EVERY_TRIAL = /\/(start-trial|supervise)\.ts$/;

/** `options` are esbuild's, and `plugins` are for the rest. Gives what `build` would. */
export async function buildTrialProgram(options, plugins) {
  const root = options.absWorkingDir;
  const imported = new Set();
  const first = await build({
    ...options,
    entryPoints: { 'myrmex-trial': 'apps/trial/src/main.ts' },
    plugins: [importsFromRest(root, imported)],
  });
  const loaders = [...imported].sort().map((path) => `'${path}': () => require('${path}')`);
  const stdin = { contents: `module.exports = { ${loaders.join(',\n')} };`, resolveDir: root };
  const rest = await build({ ...options, stdin, plugins });

  const [{ path, text }] = first.outputFiles;
  return {
    outputFiles: [{ path, text: `${text}\n${packed(rest.outputFiles[0].text)}` }],
    metafile: { inputs: { ...first.metafile.inputs, ...rest.metafile.inputs } },
  };
}

function importsFromRest(root, imported) {
  return {
    name: 'imports-from-rest',
    setup(builder) {
      builder.onResolve({ filter: /./ }, ({ kind, path, resolveDir }) => {
        if (kind !== 'dynamic-import' || IN_FIRST_PART.test(path)) return undefined;
        const fromRoot = path.startsWith('.') ? `./${relative(root, join(resolveDir, path))}` : path;
        imported.add(fromRoot);
        return { path: fromRoot, namespace: 'rest' };
      });
      builder.onLoad({ filter: /./, namespace: 'rest' }, ({ path }) => ({
        contents: `module.exports = loadRest()['${path}']();`,
        loader: 'js',
      }));
    },
  };
}

function packed(code) {
  if (/[\r\u2028\u2029]/.test(code)) throw new Error('myrmex-trial holds a character that would end a comment');
  const source = `(function (module, require) {${code}})`;
  return [
    loadRest,
    `function restSource() {\n//${source.replaceAll('\n', '\n//')}\n}`,
    `function restBytecode() {\n//${process.version} ${process.platform} ${process.arch} ${bytecodeOf(source)}\n}\n`,
  ].join('\n');
}

function bytecodeOf(source) {
  const [script, module] = [new Script(source), {}];
  script.runInThisContext()(module, createRequire(import.meta.url));
  for (const [path, load] of Object.entries(module.exports)) if (OF_EVERY_TRIAL.test(path)) load();
  return script.createCachedData().toString('base64');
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
