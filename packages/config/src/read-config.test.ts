import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { AllowedCommands, LIMITS } from '@myrmex/protocol';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import * as z from 'zod';
import { ConfigError, readConfig } from './index.ts';

const Schema = z.strictObject({
  version: z.literal(1).default(1),
  auth_token: z.string().optional(),
  port: z.int().min(1).optional(),
  tokens: z.record(z.string().min(8), z.enum(['admin', 'operator'])).optional(),
  runtime: z
    .discriminatedUnion('kind', [
      z.strictObject({ kind: z.literal('command'), argv: z.array(z.string()) }),
      z.strictObject({ kind: z.literal('acp'), address: z.url({ error: 'give the address of the server' }) }),
    ])
    .optional(),
  data: z.unknown().optional(),
  allowed_commands: AllowedCommands.default([]),
});

let folder = '';
let path = '';
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'myrmex-config-'));
  path = join(folder, 'c.json');
});
afterEach(() => rmSync(folder, { recursive: true }));

function load(contents, options) {
  writeFileSync(path, typeof contents === 'string' || Buffer.isBuffer(contents) ? contents : JSON.stringify(contents));
  return readConfig(path, Schema, options);
}

function failure(action) {
  try {
    action();
  } catch (error) {
    expect(error).toBeInstanceOf(ConfigError);
    return { message: error.message.replaceAll(`${folder}/`, ''), tooNew: error.tooNew };
  }
  throw new Error('expected a ConfigError');
}

const refusal = (contents, options) => failure(() => load(contents, options)).message;
const withEntry = (entry) => ({ allowed_commands: [{ name: 'x', ...entry }] });
const withSlot = (slot) => withEntry({ forms: [{ args: [slot] }] });

describe('a file as people save it', () => {
  it('loads with a BOM, CRLF, comments and trailing commas, and keeps strings that look like comments', () => {
    const text = '\ufeff// top\r\n{ /* a */ "data": ["http://x", "**/*.key", "**/secrets/**",],\r\n}\r\n';
    expect(load(text).value.data).toEqual(['http://x', '**/*.key', '**/secrets/**']);
  });

  it.each([
    ['UTF-16', Buffer.from('\ufeff{}', 'utf16le'), 'c.json: the text is UTF-16'],
    ['big-endian UTF-16', Buffer.from('\ufeff{}', 'utf16le').swap16(), 'UTF-16'],
    ['UTF-16 with no mark', Buffer.from('{}', 'utf16le'), 'UTF-16'],
    ['Latin-1', Buffer.from('{\n "data": "caf\u00e9"}', 'latin1'), 'c.json:2:14: the text is not valid UTF-8'],
    ['nothing', '', 'c.json:1:1: the text is empty'],
    ['only a comment', '// soon\n', 'the text is empty'],
    ['curly quotes', '{\u201cport\u201d: 1}', 'c.json:1:2: curly quotes'],
    ['a curly closing quote', '{"port\u201d: 1}', 'curly quotes'],
    ['a no-break space', '{\n\u00a0"port": 1}', 'c.json:2:1: there is a no-break space'],
    ['a zero-width space', '{\u200b"port": 1}', 'U+200B'],
    ['single quotes', "{'port': 1}", 'c.json:1:2: single quotes'],
    ['a # comment', '{ # port\n}', 'a comment starts with //'],
    ['a Markdown fence', '```json\n{}\n```', 'Markdown code fence'],
    ['NaN', '{"port": NaN}', 'no NaN or Infinity'],
    ['a single backslash', '{"data": "\\d+"}', 'double each backslash'],
    ['a leading zero', '{"port": 080}', 'no leading zero'],
    ['a missing comma', '{"port": 1\r\n "data": 2}', 'c.json:2:2: expected a comma'],
    ['a second value', '{} {}', 'more follows the end'],
    ['an open comment', '{} /* ', 'this comment never ends'],
    ['a duplicate key', '{"port": 1,\n"p\\u006frt": 2}', 'c.json:2:1: port: duplicate key, first used on line 1'],
  ])('names the cause when it holds %s', (_, contents, expected) => {
    expect(refusal(contents)).toContain(expected);
  });

  it('is refused when half saved, wherever it was cut', () => {
    const text = '{ "port": 10, /* c */ "allowed_commands": [{ "name": "a", "args_regex": "b" },] }';
    for (let end = 0; end < text.length; end++) expect(refusal(text.slice(0, end))).toMatch(/^c\.json:1:\d+: /);
  });
});

describe('a path that is no config file', () => {
  it('is refused when missing or a directory', () => {
    expect(failure(() => readConfig(path, Schema)).message).toContain('c.json: cannot be read: no such file');
    expect(failure(() => readConfig(folder, Schema)).message).toContain('is a directory');
  });

  it('is refused without waiting when it is a FIFO', () => {
    execFileSync('mkfifo', [path]);
    expect(failure(() => readConfig(path, Schema)).message).toContain('is a pipe');
  });

  it('loads at the size limit, and is refused beyond it without being read whole', () => {
    expect(load('{"port":1}'.padEnd(LIMITS.config_bytes)).value.port).toBe(1);
    for (const size of [LIMITS.config_bytes + 1, 2 ** 33]) {
      truncateSync(path, size);
      expect(failure(() => readConfig(path, Schema)).message).toContain('larger than the limit');
    }
  });
});

describe('keys', () => {
  it('that start with "_" are comments in objects, but not in maps or free-form data', () => {
    const env = { _comment: 'c', _JAVA_OPTIONS: '-Xmx1g' };
    const forms = [{ _why: 1, args: [{ _why: [], int: [1, 2] }], env }];
    expect(load({ _a: {}, data: { _id: 1 }, ...withEntry({ _b: 'x', forms }) }).value).toEqual({
      version: 1,
      data: { _id: 1 },
      ...withEntry({ forms: [{ args: [{ int: [1, 2] }], env: { _JAVA_OPTIONS: '-Xmx1g' } }] }),
    });
  });

  it('named __proto__ smuggle nothing in', () => {
    const { value } = load('{"__proto__": {"port": 1}, "data": {"__proto__": {"admin": true}}}');
    expect(value.port).toBeUndefined();
    expect(Object.assign({}, value.data).admin).toBeUndefined();
    expect(value.data.admin).toBeUndefined();
  });

  it('that are misspelt give one line each, in the order of the file', () => {
    expect(refusal('{\n  "prot": 1,\n  "allowed_commands": [\n    { "nmae": "x" }]}').split('\n')).toEqual([
      'c.json:2:3: prot: unknown key; did you mean "port"?',
      'c.json:4:7: allowed_commands[0].nmae: unknown key; did you mean "name"?',
    ]);
  });

  it.each([
    [withSlot({ regexp: 'a' }), 'args[0].regexp: unknown key; did you mean "regex"?'],
    [withSlot({ regex: 'a', allowDash: true }), 'args[0].allowDash: unknown key; did you mean "allow_dash"?'],
    [withSlot({ int: [1, 2], allow_dash: true }), 'args[0].allow_dash: does not go with the other keys'],
    [{ runtime: { kind: 'command', args: [] } }, 'runtime.args: unknown key; did you mean "argv"?'],
    [{ constructor: 1 }, 'constructor: unknown key (the nearest known key is "'],
    [{ 'port\u001b\n': 1 }, '["port\\u001b\\n"]: unknown key'],
  ])('that are unknown are explained: %j', (contents, expected) => {
    const message = refusal(contents);
    expect(message).toContain(expected);
    expect(message).not.toContain('\n');
  });

  it('that are unsupported get their explanation, at the top level only', () => {
    const options = { unsupported: { oidc: 'use tokens' } };
    expect(refusal({ oidc: {} }, options)).toBe('c.json:1:2: oidc: use tokens');
    expect(refusal(withEntry({ oidc: {} }), options)).toContain('oidc: unknown key');
  });

  it('do not flood the terminal', () => {
    const lines = refusal(Object.fromEntries(Array.from({ length: 500 }, (_, n) => [`k${n}`, 1]))).split('\n');
    expect(lines.slice(50)).toEqual(['c.json: and 450 more']);
  });
});

describe('wrong values', () => {
  it.each([
    [[], 'c.json:1:1: expected an object {...}, but found a list'],
    [{ port: '80' }, 'port: expected a number, but found text; remove the quotes'],
    [{ port: 1.5 }, 'port: expected a whole number, but found a number with a fraction'],
    [{ port: null }, 'port: expected a number, but found null; give a value, or leave it out'],
    [{ port: 0 }, 'port: must be at least 1'],
    [{ allowed_commands: [{}] }, 'c.json:1:22: allowed_commands[0].name: is missing; add it as text'],
    [withEntry({ name: '' }), 'name: must not be empty'],
    [withEntry({ tier: 'root' }), 'tier: must be "read", "write", "chaos" or "admin"'],
    [withEntry({ timeout_seconds: 31 }), 'timeout_seconds: must be at most 30'],
    [withEntry({ env: { 'A-B': '' } }), 'env.A-B: this key is not allowed: must match the pattern'],
    [withSlot(5), 'args[0]: expected text, {"int": ...}, {"one_of": ...} or {"regex": ...}, but'],
    [withSlot({}), 'args[0]: must be exactly one of these'],
    [withSlot({ int: [1, 2], regex: 'a' }), 'args[0]: must be exactly one of these'],
    [withSlot({ int: [1] }), 'args[0].int: must have at least 2 items'],
    [withSlot({ int: [1, 'x'] }), 'args[0].int[1]: expected a number, but found text'],
    [withSlot({ one_of: 'a' }), 'args[0].one_of: expected a list'],
    [{ runtime: { kind: 'x' } }, 'runtime.kind: must be "command" or "acp"'],
    [{ runtime: { kind: 'acp', address: 'x' } }, 'runtime.address: give the address of the server'],
  ])('are put in plain words: %j', (contents, expected) => {
    expect(refusal(contents)).toContain(expected);
  });

  it('are told apart from a file of a newer release', () => {
    expect(failure(() => load({ version: 2, novelty: true }))).toEqual({
      tooNew: true,
      message: expect.stringMatching(/^c\.json:1:2: version: this file is from a newer release.*Myrmex$/),
    });
    for (const version of [0, 1.5, '2']) expect(failure(() => load({ version })).tooNew).toBe(false);
  });

  it.each([
    '{"port": "hunter2"}',
    '{"auth_token": hunter2}',
    '{"auth_token": "hunter2',
    '{"runtime": {"kind": "hunter2"}}',
    '{"tokens": {"hunter2": "admin"}}',
    '{"tokens": {"admin-role": "hunter2"}}',
    '{"tokens": {"hunter2-long": "root"}}',
    '{"tokens": {"hunter2-long": "admin", "hunter2-long": "admin"}}',
  ])('never show a secret: %s', (text) => {
    expect(refusal(text)).not.toContain('hunter2');
  });
});

describe('a loaded file', () => {
  it('resolves paths from its own folder', () => {
    load({});
    const file = readConfig(relative(process.cwd(), path), Schema);
    expect(file.resolvePath('keys/a')).toEqual(join(folder, 'keys/a'));
    expect(file.resolvePath('/etc/a')).toBe('/etc/a');
  });

  it('locates later warnings and errors', () => {
    const file = load('{"tokens": {\n  "hunter2-long": "admin"}}');
    expect(file.describe(['tokens', 'hunter2-long'], 'weak')).toBe(`${path}:2:3: tokens.<hidden>: weak`);
    expect(file.error([{ path: ['port'], message: 'needed' }]).message).toBe(`${path}:1:1: port: needed`);
  });

  it('resolves secrets from the given environment and from files beside it', () => {
    writeFileSync(join(folder, 'key'), '\ufefffrom-file\r\n');
    const file = load({}, { env: { KEY: 'from-env\n' } });
    const resolved = ['env:KEY', `\${KEY}`, 'file:key', 'a env:KEY', ''].map((text) => file.resolveSecret(text, []));
    expect(resolved).toEqual(['from-env', 'from-env', 'from-file', 'a env:KEY', '']);
  });

  it.each([
    ['env:hunter2', 'is not set'],
    ['env:PATH', 'is not set'],
    ['env:constructor', 'is not set'],
    ['env:BLANK', 'is empty'],
    ['file:hunter2', 'no such file'],
    ['file:blank', 'is empty'],
    ['file:', 'must be followed by a path'],
    [`\${hunter2}`, 'is not set'],
    [`\${KEY:-hunter2}`, 'only the name of one environment variable'],
    ['vault:hunter2#key', 'the agent has not passed this secret on'],
    ['agenix:hunter2', 'cannot be read'],
    ['agenix:../hunter2', 'the name of a file in /run/agenix'],
    ['agenix:..', 'the name of a file in /run/agenix'],
  ])('refuses the secret %s, and says where', (text, expected) => {
    writeFileSync(join(folder, 'blank'), '\n');
    const file = load({ auth_token: text }, { env: { BLANK: ' ' } });
    const { message } = failure(() => file.resolveSecret(text, ['auth_token']));
    expect(message).toMatch(/^c\.json:1:2: auth_token: /);
    expect(message).toContain(expected);
    expect(message).not.toContain('hunter2');
  });
});
