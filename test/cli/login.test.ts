import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { findProgram, needs } from '../support/needs.ts';
import { BUNDLE, myrmex, scratch, start } from './myrmex.ts';
import { refusal, stubGateway } from './stub-gateway.ts';

function configHome(savedText) {
  const env = { XDG_CONFIG_HOME: scratch() };
  const path = join(env.XDG_CONFIG_HOME, 'myrmex', 'login.json');
  if (savedText !== undefined) {
    mkdirSync(dirname(path));
    writeFileSync(path, savedText);
  }
  return { env, path };
}

function savedFor(url) {
  const fixture = readFileSync(new URL('fixtures/login-v1.json', import.meta.url), 'utf8');
  return configHome(fixture.replace('PORT', new URL(url).port));
}

describe('myrmex login', () => {
  it('saves a token from stdin for its owner alone, under ~/.config by default', async () => {
    const { url, requests } = await stubGateway({}, ['piped']);
    const env = { HOME: scratch(), XDG_CONFIG_HOME: '' };
    expect(await myrmex(['login', '--url', url], { env, input: 'piped\r\n' })).toMatchObject({ code: 0 });
    expect(statSync(join(env.HOME, '.config/myrmex/login.json')).mode & 0o777).toBe(0o600);
    expect(await myrmex(['status'], { env })).toMatchObject({ code: 0, stdout: expect.stringContaining('alice') });
    expect(requests.map(({ token }) => token)).toEqual(['piped', 'piped']);
  });

  it('prefers --token-file to MYRMEX_TOKEN, and does not print the token', async () => {
    const gateway = await stubGateway({}, ['secret', 'from-a-file']);
    const { env, path } = configHome();
    const file = join(scratch(), 'token');
    writeFileSync(file, 'from-a-file\n');
    const { stdout } = await myrmex(['login', '--token-file', file, '-o', 'json'], { env: { ...env, ...gateway.env } });
    expect(JSON.parse(readFileSync(path, 'utf8'))).toEqual({ version: 1, url: gateway.url, token: 'from-a-file' });
    expect(stdout).not.toContain('from-a-file');
  });

  it('asks on a terminal, and does not show what is typed', async (context) => {
    needs(context, { programs: ['script'] });
    const { url, requests } = await stubGateway({}, ['typed-secret']);
    const env = { NODE: process.execPath, BUNDLE, MYRMEX_URL: url };
    const command = [findProgram('script'), '-qec', '"$NODE" "$BUNDLE" login', '/dev/null'];
    const { child, printed, finished } = start([], { command, env, input: null });
    await expect.poll(() => printed.stdout).toContain('Token: ');
    child.stdin.write('typed-secret\r');
    expect(await finished).toMatchObject({ code: 0, stdout: expect.not.stringContaining('typed-secret') });
    expect(requests[0].token).toBe('typed-secret');
  });

  it('saves nothing when the gateway refuses the token', async () => {
    const { url } = await stubGateway({ '/api/status': refusal(401, 'TOKEN_INVALID') }, ['bad']);
    const { env, path } = configHome();
    expect(await myrmex(['login', '--url', url, '--token', 'bad'], { env })).toMatchObject({ code: 3 });
    expect(existsSync(path)).toBe(false);
  });
});

describe('a saved login', () => {
  it('of version 1 is read, and yields to variables, which yield to flags', async () => {
    const saved = 'token-from-version-1';
    const { url, requests } = await stubGateway({}, [saved, 'variable', 'flag']);
    const { env } = savedFor(url);
    await myrmex(['status'], { env });
    await myrmex(['status', '--url', `${url}/`], { env });
    await myrmex(['status'], { env: { ...env, MYRMEX_TOKEN: 'variable' } });
    await myrmex(['--token', 'flag', 'status'], { env: { ...env, MYRMEX_TOKEN: 'variable' } });
    expect(requests.map(({ token }) => token)).toEqual([saved, saved, 'variable', 'flag']);
  });

  it('lends its token neither to another URL nor to an empty --token', async () => {
    const [own, other] = [await stubGateway(), await stubGateway()];
    const { env } = savedFor(own.url);
    expect((await myrmex(['status', '--url', other.url], { env })).code).toBe(2);
    expect((await myrmex(['status'], { env: { ...env, MYRMEX_URL: other.url } })).code).toBe(2);
    expect((await myrmex(['status', '--token', ''], { env })).code).toBe(2);
    expect([...own.requests, ...other.requests]).toEqual([]);
  });

  it.each([
    ['{"version":3}', 4, 'newer release'],
    ['{"version":1,"token":hunter2}', 2, 'damaged'],
  ])('that reads %s exits %i, and is not quoted', async (text, exitCode, message) => {
    const { code, stderr } = await myrmex(['status'], configHome(text));
    expect({ code, stderr }).toEqual({ code: exitCode, stderr: expect.stringContaining(message) });
    expect(stderr).not.toContain('hunter2');
  });
});

it('refuses plain HTTP off loopback, and ignores proxy variables on it', async () => {
  const [{ url, env, requests }, proxy] = [await stubGateway(), await stubGateway()];
  const refused = await myrmex(['status', '--url', url.replace('127.0.0.1', '0.0.0.0')], { env });
  expect({ code: refused.code, stderr: refused.stderr, requests }).toEqual({
    code: 2,
    stderr: expect.stringContaining('https://'),
    requests: [],
  });
  await myrmex(['status'], { env: { ...env, http_proxy: proxy.url, HTTP_PROXY: proxy.url } });
  expect({ direct: requests.length, proxied: proxy.requests.length }).toEqual({ direct: 1, proxied: 0 });
});
