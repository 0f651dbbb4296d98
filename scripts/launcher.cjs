#!/usr/bin/env node
// Runs the bundle of the same name in lib/, with the bytecode that the build kept of it. That saves most of the compiling.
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

function keptBytecode() {
  try {
    const kept = readFileSync(`${filename}.bytecode`);
    return kept.subarray(0, stamp.length).equals(stamp) ? kept.subarray(stamp.length) : undefined;
  } catch {
    return undefined;
  }
}

const script = new Script(source, { filename, cachedData: keptBytecode() });
module.exports = { bytecode: () => Buffer.concat([stamp, script.createCachedData()]) };
script.runInThisContext()({}, require, {}, __filename, __dirname);
