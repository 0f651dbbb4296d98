// A bundle has one scope, so V8 sets up each of its functions at every start, whichever command is run. Here the code is
// split wherever it is imported with import(), and joined again with each chunk in a function of its own.
import { basename } from 'node:path';
import { build, transform } from 'esbuild';

/** Works like esbuild's `build`, for one entry point. */
export async function buildInChunks(options) {
  const { supported, target } = options;
  const split = await build({ ...options, format: 'esm', splitting: true, supported: {}, chunkNames: '[hash]' });
  const chunks = new Map(split.outputFiles.map(({ path, text }) => [basename(path), text]));
  const fromChunks = {
    name: 'chunks',
    setup(builder) {
      builder.onResolve({ filter: /\.cjs$/ }, ({ path }) => ({ path: basename(path), namespace: 'chunk' }));
      builder.onLoad({ filter: /./, namespace: 'chunk' }, async ({ path }) => ({
        // As CommonJS, a chunk keeps its own scope.
        contents: (await transform(chunks.get(path), { format: 'cjs', supported, target, banner: '"use strict";' }))
          .code,
      }));
    },
  };
  const [name] = Object.keys(options.entryPoints);
  const { outputFiles } = await build({ ...options, entryPoints: { [name]: `${name}.cjs` }, plugins: [fromChunks] });
  return { outputFiles, metafile: split.metafile };
}
