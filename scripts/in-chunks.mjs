// A bundle has one scope, so V8 sets up each of its functions at every start, whichever command is run. Here the code is
// split wherever it is imported with import() or lazily. launcher.cjs runs each chunk when it is first asked for.
import { basename } from 'node:path';
import { build, transform } from 'esbuild';

/** esbuild splits only at an import(). This one is replaced below, and gives the module at once. */
export function fromOwnChunk(path) {
  return `atOnce(import('${path}'))`;
}

/** Works like esbuild's `build`, for one entry point. Gives the code of each chunk by its name, as CommonJS. */
export async function buildInChunks(options) {
  const { supported, target, lineLimit } = options;
  const splitting = { format: 'esm', splitting: true, supported: {}, lineLimit: 0, chunkNames: '[hash]' };
  const { outputFiles, metafile } = await build({ ...options, ...splitting });
  const names = outputFiles.map(({ path }) => basename(path));
  const chunks = outputFiles.map(async ({ path, text }) => {
    const direct = text.replace(/\batOnce\(import\(("[^"]+")\)\)/g, 'require($1)');
    const { code } = await transform(direct, { format: 'cjs', supported, target, minifyWhitespace: true });
    const linked = code.replace(/\brequire\("\.\/([\w-]+\.cjs)"\)/g, (found, name) =>
      names.includes(name) ? `__chunk("${name}")` : found,
    );
    // Lines are broken last, since a break may fall within a name.
    const broken = await transform(linked, { target, minifyWhitespace: true, lineLimit });
    return [basename(path), `"use strict";${broken.code}`];
  });
  return { chunks: Object.fromEntries(await Promise.all(chunks)), metafile };
}
