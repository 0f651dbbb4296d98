// Starts a launched command, and keeps its bytecode as it exits: by then V8 has compiled all that a start calls.
// It starts from the bytecode that is there, so several runs add up. Usage: node keep-bytecode.cjs NAME.cjs ARGUMENT...
const { renameSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');

const [name, ...args] = process.argv.slice(2);
const launcher = join(__dirname, '../dist', name);
const path = join(__dirname, '../dist/lib', `${name}.bytecode`);

process.argv = [process.execPath, launcher, ...args];
process.on('exit', () => {
  writeFileSync(`${path}.${process.pid}`, require(launcher).bytecode());
  renameSync(`${path}.${process.pid}`, path);
});
require(launcher);
