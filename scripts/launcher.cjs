#!/usr/bin/env node
// Runs the bundle of the same name in lib/, with the bytecode that was kept of it. That saves most of the compiling.
const { isAscii } = require('node:buffer');
const { readFileSync } = require('node:fs');
const { basename, join } = require('node:path');
const { Script } = require('node:vm');

const filename = join(__dirname, 'lib', basename(__filename));
const bytes = readFileSync(filename);
// Decoding megabytes of UTF-8 takes milliseconds, and doubles their size if one character is not Latin-1.
const source = bytes.toString(isAscii(bytes) ? 'latin1' : 'utf8');
// V8 would take the bytecode of any source of the same length. The first line of a bundle holds its digest.
const stamp = Buffer.from(
  `${source.slice(0, source.indexOf('\n'))} ${process.version} ${process.platform} ${process.arch}\n`,
);

// A command that must start fastest has bytecode of its own, which holds no other command's.
const paths = [`${filename}.bytecode`];
if (/^[a-z]+$/.test(process.argv[2] ?? '')) paths.unshift(`${filename}.${process.argv[2]}.bytecode`);

function keptBytecode(path) {
  try {
    const kept = readFileSync(path);
    return kept.subarray(0, stamp.length).equals(stamp) ? kept.subarray(stamp.length) : undefined;
  } catch {
    return undefined;
  }
}

const cachedData = paths.reduce((found, path) => found ?? keptBytecode(path), undefined);
const script = new Script(source, { filename, cachedData });
module.exports = { path: paths[0], bytecode: () => Buffer.concat([stamp, script.createCachedData()]) };
script.runInThisContext()({}, require, {}, __filename, __dirname);
