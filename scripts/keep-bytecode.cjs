// Starts a launched command, and keeps its bytecode as it exits: by then V8 has compiled all that a start calls.
// If the first argument is a word, and that command's part lacked a chunk, it writes the part instead.
// It starts from what is there, so several runs add up. Usage: node dist/lib/keep-bytecode.cjs NAME.cjs ARGUMENT...
const { createHash } = require('node:crypto');
const { renameSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');

const [name, ...args] = process.argv.slice(2);
const launcher = join(__dirname, '..', name);

/** Every user runs what this writes, so no umask may let another of them change it. */
function publish(path, contents) {
  writeFileSync(`${path}.${process.pid}`, contents, { mode: 0o644 });
  renameSync(`${path}.${process.pid}`, path);
}

function keepPart({ build, partPath, tables: { part, whole }, loaded }) {
  const chunks = new Set([...Object.keys(part?.chunks ?? {}), ...loaded.keys()]);
  const table = `({${[...chunks].map((chunk) => `"${chunk}": (${whole.chunks[chunk]})`).join(',\n')}})`;
  publish(partPath, `${build} ${createHash('sha256').update(table).digest('hex')}\n${table}`);
}

function keepBytecode({ filename, stamp, script }) {
  publish(`${filename}.bytecode`, Buffer.concat([stamp, script.createCachedData()]));
}

process.argv = [process.execPath, launcher, ...args];
process.on('exit', () => {
  const started = require(launcher);
  const { part, whole } = started.tables;
  if (started.partPath && whole) keepPart(started);
  else keepBytecode(part ?? whole);
});
require(launcher);
