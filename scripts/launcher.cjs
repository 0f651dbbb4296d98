#!/usr/bin/env node
// Runs the bundle of the same name in lib/, with the bytecode that was kept of it. That saves most of the compiling.
// A bundle is a table of chunks. A command that must start fastest has a part of that table in a file of its own, and the
// whole is read only if that lacks a chunk.
const { isAscii } = require('node:buffer');
const { closeSync, openSync, readFileSync, readSync } = require('node:fs');
const { basename } = require('node:path');
const { Script } = require('node:vm');

const name = basename(__filename);
const wholePath = `${__dirname}/lib/${name}`;
const partPath = /^[a-z]+$/.test(process.argv[2] ?? '') && wholePath.replace(/cjs$/, `${process.argv[2]}.cjs`);

// It is open until it has been read, so that an upgrade while a command runs cannot mix two builds.
const descriptor = openSync(wholePath, 'r');
/** The start of a bundle's first line, which holds its digest. The first line of a part starts the same. */
const build = Buffer.alloc('// '.length + 64);
readSync(descriptor, build, 0, build.length, 0);

function readIfItStarts(path, start) {
  try {
    const bytes = readFileSync(path);
    return bytes.subarray(0, start.length).equals(start) ? bytes : undefined;
  } catch {
    return undefined;
  }
}

function compile(filename, bytes) {
  // Decoding megabytes of UTF-8 takes milliseconds, and doubles their size if one character is not Latin-1.
  const source = bytes.toString(isAscii(bytes) ? 'latin1' : 'utf8');
  // V8 would take the bytecode of any source of the same length.
  const stamp = Buffer.from(
    `${source.slice(0, source.indexOf('\n'))} ${process.version} ${process.platform} ${process.arch}\n`,
  );
  const cachedData = readIfItStarts(`${filename}.bytecode`, stamp)?.subarray(stamp.length);
  const script = new Script(source, { filename, cachedData });
  return { filename, stamp, script, chunks: script.runInThisContext() };
}

const partBytes = partPath && readIfItStarts(partPath, build);
const tables = { part: partBytes ? compile(partPath, partBytes) : undefined, whole: undefined };
const loaded = new Map();

function codeOf(chunk) {
  if (tables.part?.chunks[chunk]) return tables.part.chunks[chunk];
  if (!tables.whole) {
    tables.whole = compile(wholePath, readFileSync(descriptor));
    closeSync(descriptor);
  }
  return tables.whole.chunks[chunk];
}

function load(chunk) {
  if (!loaded.has(chunk)) {
    const made = { exports: {} };
    codeOf(chunk)(made.exports, require, made, __filename, __dirname, load);
    loaded.set(chunk, made.exports);
  }
  return loaded.get(chunk);
}

// This is for keep-bytecode.cjs.
module.exports = { build, partPath, tables, loaded };
load(name);
