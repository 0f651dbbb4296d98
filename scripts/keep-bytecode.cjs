// Starts a launched command, and keeps its bytecode as it exits: by then V8 has compiled all that a start calls.
// It starts from the bytecode that is there, so several runs add up.
// Usage: node dist/lib/keep-bytecode.cjs NAME.cjs ARGUMENT...
const { renameSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');

const [name, ...args] = process.argv.slice(2);
const launcher = join(__dirname, '..', name);

process.argv = [process.execPath, launcher, ...args];
process.on('exit', () => {
  const { path, bytecode } = require(launcher);
  writeFileSync(`${path}.${process.pid}`, bytecode());
  renameSync(`${path}.${process.pid}`, path);
});
require(launcher);
