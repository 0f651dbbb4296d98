import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { open } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { openEntry, openHead } from '@myrmex/audit';
import { logFiles, nodeCrypto, sha256 } from '@myrmex/audit/node';
import { LIMITS } from '@myrmex/protocol';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { needs } from '../../../test/support/needs.ts';
import { appendSome, joined, newHost, resign, tempFolder } from './support.ts';

const refusal = (code, text = '') => ({ code, message: expect.stringMatching(text) });
const events = (host) => host.entries().map(({ event }) => event);

async function closedHost(count, options) {
  const host = newHost(options);
  const log = await host.open();
  await appendSome(log, count);
  await log.close();
  return host;
}

async function fileHandlePrototype(path) {
  const handle = await open(path);
  await handle.close();
  onTestFinished(() => void vi.restoreAllMocks());
  return Object.getPrototypeOf(handle);
}

describe('appending', () => {
  it('keeps the order of calls, shares one sync among them, and carries on after a restart', async () => {
    const host = await closedHost(2);
    const log = await host.open();
    const prototype = await fileHandlePrototype(host.path);
    const [{ appendFile }, areSynced] = [prototype, []];
    vi.spyOn(prototype, 'appendFile').mockImplementation(function (data) {
      const [, flags] = /flags:\s+(\d+)/.exec(fs.readFileSync(`/proc/self/fdinfo/${this.fd}`, 'utf8'));
      areSynced.push((Number.parseInt(flags, 8) & fs.constants.O_DSYNC) !== 0);
      return appendFile.call(this, data);
    });
    const lines = await Promise.all(Array.from({ length: 200 }, (_, n) => log.append('note', { n })));

    expect(areSynced).toEqual([true]);
    expect(lines.map((line) => JSON.parse(line).n)).toEqual([...Array(200).keys()]);
    expect(host.lines().slice(2)).toEqual(lines);
    expect(log.seq).toBe(202);
    expect(fs.statSync(host.path).mode & 0o777).toBe(0o600);
    expect(await host.verify({ heads: [log.head()] })).toMatchObject({ outcome: 'passed', witnessed_seq: 202 });
  });

  it('writes any fields as one well-formed line', async () => {
    const host = newHost();
    const log = await host.open();
    const fields = { 0: 'a\nb', gone: undefined, cut: ['📁'.slice(0, 1)], '\udc00': '\\ud83d 📁\u2028' };
    const entry = openEntry(await log.append('note', fields), [host.key.publicKey], nodeCrypto);

    expect(entry).toMatchObject({ 0: 'a\nb', cut: ['\ufffd'], '\ufffd': '\\ud83d 📁\u2028' });
    expect(entry).not.toHaveProperty('gone');
  });

  it('refuses what could not verify, without harming its neighbours', async () => {
    const host = newHost();
    const log = await host.open();
    const results = await Promise.allSettled([
      log.append('note', { seq: 5 }),
      log.append('note', { n: 1n }),
      log.append('key.rotated', { new_key: host.key.publicKey }),
      log.append('note', { text: 'é'.repeat(LIMITS.log_line_bytes / 2) }),
      log.append('note', { text: 'x'.repeat(LIMITS.log_line_bytes - 500) }),
    ]);
    await log.close();

    const codes = results.map(({ reason }) => reason?.code);
    expect(codes).toEqual(['BAD_ENTRY', 'BAD_ENTRY', 'BAD_ENTRY', 'ENTRY_TOO_LONG', undefined]);
    await expect(log.append('note', {})).rejects.toMatchObject({ code: 'LOG_CLOSED' });
    expect((await host.open()).seq).toBe(1);
    expect(await host.verify()).toMatchObject({ outcome: 'passed', total_entries: 1 });
  });

  it('gives a head that changes only with the log', async () => {
    let time = 0;
    const host = newHost({ now: () => new Date(time++) });
    const log = await host.open();
    expect(log.head()).toBeUndefined();
    const line = await log.append('note', {});
    const head = log.head();

    expect(openHead(head, [host.key.publicKey], nodeCrypto)).toMatchObject({ seq: 1, hash: sha256(line) });
    expect(openHead(head, [newHost().key.publicKey], nodeCrypto)).toBeUndefined();
    expect(log.head()).toBe(head);
    await log.append('note', {});
    expect(JSON.parse(log.head()).seq).toBe(2);
  });
});

describe('rotating files', () => {
  it('runs the chain on through files, keys and restarts, so that only a deletion fails', async () => {
    const host = await closedHost(3, { rotateBytes: 1000 });
    const log = await host.open();
    await appendSome(log, 3);
    await log.rotateKey();
    await appendSome(log, 3);
    const files = logFiles(host.path);

    const names = ['audit.log.000000000001', 'audit.log.000000000004', 'audit.log.000000000007', 'audit.log'];
    expect(files.map((file) => basename(file))).toEqual(names);
    expect(await host.verify()).toMatchObject({ outcome: 'passed', valid_entries: 11 });
    fs.rmSync(files[1]);
    expect((await host.verify()).problems).toEqual([
      { source: names[2], line: 1, seq: 7, reason: expect.stringContaining('missing') },
    ]);
  });
});

describe('opening', () => {
  it.each([
    ['part of a line', (line) => line.slice(0, 100)],
    ['a line without its newline', (line) => line],
    ['zeros from a power cut', (line) => `${line.slice(0, 100)}\0\0\0\0`],
  ])('cuts off %s and records that', async (_, tear) => {
    const host = await closedHost(3);
    const lines = host.lines();
    const torn = tear(lines.pop());
    fs.writeFileSync(host.path, joined(lines) + torn);
    await host.open();

    expect(host.entries()[2]).toMatchObject({ event: 'log.recovered', bytes: torn.length, sha256: sha256(torn) });
    expect(await host.verify()).toMatchObject({ outcome: 'passed', total_entries: 3, torn_tail: false });
  });

  it.each([
    ['LOG_DAMAGED', 'signature', (text) => text.replace('"n":2', '"n":3')],
    ['LOG_DAMAGED', 'no newline', (text) => `${text.trim()}\0`],
    ['LOG_DAMAGED', 'blank', (text) => `${text}\n`],
    ['LOG_DAMAGED', 'longer than', (text) => `${text}${'x'.repeat(3 * LIMITS.log_line_bytes)}\n`],
    ['LOG_DAMAGED', '"agent/db"', (text, key) => `${resign(text.split('\n')[0], key, { log: 'agent/db' })}\n`],
    ['FORMAT_TOO_NEW', 'upgrade', (text, key) => `${resign(text.split('\n')[0], key, { v: 2 })}\n`],
    ['BAD_KEY', 'restore', (text) => `${resign(text.split('\n')[0], newHost().key)}\n`],
  ])('refuses with %s (%s), changing nothing and keeping no lock', async (code, text, damage) => {
    const host = await closedHost(2);
    const good = host.bytes().toString();
    const bad = damage(good, host.key);
    fs.writeFileSync(host.path, bad);

    await expect(host.open()).rejects.toMatchObject(refusal(code, text));
    expect(host.bytes().toString()).toBe(bad);
    fs.writeFileSync(host.path, good);
    expect((await host.open()).seq).toBe(2);
  });

  it('reads only the end of a huge log', async () => {
    const host = await closedHost(1);
    const line = host.bytes();
    fs.truncateSync(host.path, 2 ** 36);
    fs.appendFileSync(host.path, `\n${line}`);
    expect((await host.open()).seq).toBe(1);
  });
});

describe('when something else touches the file', () => {
  it.each([
    ['removed', () => undefined],
    ['replaced', (path) => fs.copyFileSync(`${path}.away`, path)],
  ])('rejects while it is %s', async (how, meddle) => {
    const host = await closedHost(2);
    const log = await host.open();
    fs.renameSync(host.path, `${host.path}.away`);
    meddle(host.path);

    await expect(log.append('lost', {})).rejects.toMatchObject(refusal('LOG_UNWRITABLE', how));
    fs.renameSync(`${host.path}.away`, host.path);
    await log.append('note', {});
    expect(await host.verify()).toMatchObject({ outcome: 'passed', total_entries: 3 });
  });

  it.each([
    ['removed', (path) => fs.renameSync(path, `${path}.away`)],
    ['replaced', (path) => [fs.copyFileSync(path, `${path}.copy`), fs.renameSync(`${path}.copy`, path)]],
    ['truncated', (path) => fs.truncateSync(path, 10)],
    ['written to', (path) => fs.appendFileSync(path, 'x')],
    ['chmod 600|permission', (path) => fs.chmodSync(path, 0o400)],
  ])('rejects, even while the last write still has the file open (%s)', async (how, meddle) => {
    const host = await closedHost(2);
    const log = await host.open();
    const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
    onTestFinished(() => clock.mockRestore());
    await log.append('note', {});
    meddle(host.path);

    await expect(log.append('lost', {})).rejects.toMatchObject(refusal('LOG_UNWRITABLE', how));
    expect(log.seq).toBe(3);
  });

  it.each([
    ['truncated', (path) => fs.truncateSync(path, 10)],
    ['written to', (path) => fs.appendFileSync(path, 'x')],
    ['chmod 600|permission', (path) => fs.chmodSync(path, 0o400)],
  ])('rejects, even when a rotation is due (%s)', async (how, meddle) => {
    const host = await closedHost(2);
    const log = await host.open({ rotateBytes: 1 });
    meddle(host.path);
    const before = host.bytes();

    await expect(log.append('lost', {})).rejects.toMatchObject(refusal('LOG_UNWRITABLE', how));
    await expect(log.rotateKey()).rejects.toMatchObject({ code: 'LOG_UNWRITABLE' });
    expect(host.bytes()).toEqual(before);
    expect({ seq: log.seq, published: host.pub() }).toEqual({ seq: 2, published: host.key.publicKey });
  });
});

describe('when a write fails', () => {
  it('takes the lines back even if they could not be cut off at first', async () => {
    const host = await closedHost(1);
    const log = await host.open();
    const prototype = await fileHandlePrototype(host.path);
    const { appendFile } = prototype;
    vi.spyOn(prototype, 'appendFile').mockImplementationOnce(async function (data) {
      await appendFile.call(this, data);
      throw new Error('EIO');
    });
    vi.spyOn(prototype, 'truncate').mockRejectedValueOnce(new Error('EIO'));

    await expect(log.append('lost', {})).rejects.toMatchObject(refusal('LOG_UNWRITABLE', 'EIO'));
    await log.append('kept', {});
    expect(events(host)).toEqual(['note', 'kept']);
    expect((await host.verify()).outcome).toBe('passed');
  });

  it('keeps past facts, writes them first, and counts those it had no room for', async () => {
    const host = newHost();
    const log = await host.open();
    expect(JSON.parse(await log.appendEventually('prompt', {}))).not.toHaveProperty('happened_at');
    fs.chmodSync(host.path, 0o400);
    const text = 'x'.repeat(1_000_000);
    const results = await Promise.all(Array.from({ length: 18 }, (_, n) => log.appendEventually('late', { n, text })));
    results.push(await log.appendEventually('unfit', { sig: 'x' }));
    await expect(log.append('lost', {})).rejects.toThrow();
    fs.chmodSync(host.path, 0o600);
    await log.append('next', {});

    expect(results).toEqual(Array(19).fill(undefined));
    expect(events(host)).toEqual(['prompt', ...Array(16).fill('late'), 'log.dropped', 'next']);
    expect(host.entries().slice(16, 18)).toMatchObject([{ n: 15, happened_at: expect.any(String) }, { count: 3 }]);
  });

  it.each([
    ['by itself', () => undefined],
    ['on closing', (log) => log.close()],
  ])('writes a kept fact %s', async (_, then) => {
    const host = newHost();
    const log = await host.open();
    fs.chmodSync(host.path, 0o400);
    await log.appendEventually('late', {});
    fs.chmodSync(host.path, 0o600);
    await then(log);
    await expect.poll(() => events(host)).toEqual(['late']);
  });
});

describe('on a file system of its own', () => {
  function smallDisk(context) {
    needs(context, { root: true, programs: ['mount', 'umount'] });
    const folder = tempFolder();
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=256k,nr_inodes=64', 'tmpfs', folder]);
    onTestFinished(() => void execFileSync('umount', ['--lazy', folder]));
    return folder;
  }

  /** Uses up the blocks and the inodes, and gives the way to free them. */
  function fill(folder) {
    const filler = join(folder, 'filler');
    fs.mkdirSync(filler);
    expect(() => fs.writeFileSync(join(filler, 'big'), Buffer.alloc(1 << 20))).toThrow('ENOSPC');
    expect(() => {
      for (let n = 0; n < 100; n++) fs.writeFileSync(join(filler, String(n)), '');
    }).toThrow('ENOSPC');
    return () => fs.rmSync(filler, { recursive: true });
  }

  it('rejects on a full disk, leaves no part of the line, and works again with space', async (context) => {
    const host = await closedHost(2, { folder: smallDisk(context) });
    const log = await host.open();
    const before = host.bytes();
    const free = fill(host.folder);

    await expect(log.append('lost', { text: 'x'.repeat(1e5) })).rejects.toMatchObject(
      refusal('LOG_UNWRITABLE', 'space'),
    );
    await expect(log.rotateKey()).rejects.toMatchObject({ code: 'LOG_UNWRITABLE' });
    expect(host.bytes()).toEqual(before);
    free();
    await log.rotateKey();
    expect(await host.verify()).toMatchObject({ outcome: 'passed', total_entries: 4 });
  });

  it('opens on a full disk, and keeps a torn tail until it can be recorded', async (context) => {
    const host = await closedHost(1, { folder: smallDisk(context) });
    const [line] = host.lines();
    const room = fs.statfsSync(host.folder).bsize - 20 - resign(line, host.key, { pad: '' }).length;
    const before = `${resign(line, host.key, { pad: 'x'.repeat(room) })}\n{"v":1,"s`;
    fs.writeFileSync(host.path, before);
    const free = fill(host.folder);

    const log = await host.open();
    await expect(host.open()).rejects.toMatchObject({ code: 'LOG_LOCKED' });
    expect(await log.appendEventually('undone', {})).toBeUndefined();
    expect(host.bytes().toString()).toBe(before);
    free();
    await expect.poll(() => events(host)).toEqual(['note', 'log.recovered', 'undone']);
    expect((await host.verify()).outcome).toBe('passed');
  });

  it('rejects while the mount is read-only', async (context) => {
    const host = await closedHost(1, { folder: smallDisk(context) });
    const log = await host.open();
    execFileSync('mount', ['-o', 'remount,ro', host.folder]);
    await expect(log.append('lost', {})).rejects.toMatchObject(refusal('LOG_UNWRITABLE', 'EROFS'));
    execFileSync('mount', ['-o', 'remount,rw', host.folder]);
    await log.append('kept', {});
    expect(events(host)).toEqual(['note', 'kept']);
  });
});
