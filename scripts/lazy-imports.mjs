// Plugins for esbuild. Building all of a package's schemas takes longer than the rest of a command's start, and a command
// uses few. Each plugin stands in for a module, and loads what is behind one of its names when that name is first read.
// The names are on the prototype, since esbuild copies a module's own members for each file that imports it.
import { readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { fromOwnChunk } from './in-chunks.mjs';

const RE_EXPORT = /^export ((?:type )?(?:\*|\{[^}]*\})) from '\.\/(.+)';$/gm;

/** Stands in for the indexes of these packages of our own. */
export function lazyPackages(...packages) {
  return standIn('lazy-package', packages, async (name, load) => indexOf(name, await gettersFor(name), load));
}

/** The same, with a stand-in for each importer that has only the names in its text. The bundle then leaves out the others' files. */
export function lazyNames(...packages) {
  const namespace = 'lazy-names';
  const getters = new Map(packages.map((name) => [name, gettersFor(name)]));
  return {
    name: namespace,
    setup(builder) {
      builder.onResolve({ filter: anyOf(packages) }, async ({ path: name, importer }) => {
        const words = new Set(readFileSync(importer, 'utf8').match(/\w+/g));
        const used = (await getters.get(name)).filter((getter) => words.has(getter.name));
        return {
          path: [name, ...used.map((getter) => getter.name)].join(' '),
          namespace,
          pluginData: indexOf(name, used, loaderIn(builder)),
        };
      });
      builder.onLoad({ filter: /./, namespace }, ({ pluginData }) => pluginData);
    },
  };
}

/** Stands in for these modules of Node.js. Their names differ between its versions, so they are not listed. */
export function lazyBuiltIns(...modules) {
  return standIn('lazy-built-in', modules, (name) => ({ contents: onFirstUse(required(name)) }));
}

/** Stands in for whatever fits `imported`, in the files that fit `importers`. Those modules must have no side effects. */
export function lazyImports(importers, imported) {
  const namespace = 'lazy-import';
  return {
    name: namespace,
    setup(builder) {
      const root = builder.initialOptions.absWorkingDir;
      builder.onResolve({ filter: imported, namespace: 'file' }, ({ kind, importer, path, resolveDir }) =>
        kind === 'import-statement' && importers.test(relative(root, importer))
          ? { path: fromRoot(root, resolveDir, path), namespace }
          : undefined,
      );
      builder.onLoad({ filter: /./, namespace }, ({ path }) => ({
        contents: onFirstUse(loaderIn(builder)(path)),
        resolveDir: root,
      }));
    },
  };
}

/** What a file in `folder` imports, as a file in `root` would name it. */
export function fromRoot(root, folder, path) {
  return path.startsWith('.') ? `./${relative(root, join(folder, path))}` : path;
}

function required(path) {
  return `require('${path}')`;
}

/** Gives the code that loads a file of ours. In a build in chunks, each such file is one. */
function loaderIn({ initialOptions }) {
  return initialOptions.splitting ? fromOwnChunk : required;
}

function onFirstUse(loading) {
  return `let real; module.exports = Object.create(new Proxy({}, { get: (_, key) => (real ??= ${loading})[key] }));`;
}

function standIn(namespace, names, contentsOf) {
  return {
    name: namespace,
    setup(builder) {
      builder.onResolve({ filter: anyOf(names) }, ({ path, namespace: from }) =>
        from === namespace ? { path, external: true } : { path, namespace },
      );
      builder.onLoad({ filter: /./, namespace }, ({ path }) => contentsOf(path, loaderIn(builder)));
    },
  };
}

function anyOf(names) {
  return new RegExp(`^(${names.join('|')})$`);
}

function indexOf(packageName, getters, load) {
  const texts = getters.map(
    ({ name, file }) => `get ${name}() { return (files['${file}'] ??= ${load(`./${file}`)}).${name}; }`,
  );
  return {
    contents: `const files = {}; module.exports = Object.create({ ${texts.join(',\n')} });`,
    resolveDir: dirname(fileURLToPath(import.meta.resolve(packageName))),
  };
}

async function gettersFor(packageName) {
  const index = fileURLToPath(import.meta.resolve(packageName));
  const text = readFileSync(index, 'utf8');
  if (text.replace(RE_EXPORT, '').trim() || /\bas\b/.test(text))
    throw new Error(`${index} may only hold "export … from", and rename nothing`);
  const listed = new Map([...text.matchAll(RE_EXPORT)].map(([, names, file]) => [file, names.match(/\w+/g)]));
  const options = { absWorkingDir: dirname(index), outdir: 'unused', format: 'esm', metafile: true, write: false };
  const { metafile } = await build({ ...options, entryPoints: [...listed.keys()] });
  return Object.values(metafile.outputs).flatMap(({ entryPoint: file, exports }) =>
    exports.filter((name) => listed.get(file)?.includes(name) ?? true).map((name) => ({ name, file })),
  );
}
