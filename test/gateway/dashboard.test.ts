import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openEntry } from '@myrmex/audit';
import { logFiles, nodeCrypto } from '@myrmex/audit/node';
import { fastify } from 'fastify';
import { describe, expect, it } from 'vitest';
import { pageRoutes } from '../../apps/gateway/src/api/dashboard/page-routes.ts';
import { shareFleet } from '../support/fleet.ts';
import { asPage, followLink, logIn, loginCode, loginOf, METADATA_PATHS, SIGN_IN_PATHS } from '../support/login.ts';
import { bin, must, ROOT, scratch, start, until } from '../support/processes.ts';

const fleet = shareFleet({
  allowed_commands: [{ name: 'touch', args_regex: '/.+' }],
  tags: ['Front'],
  gateway: { metrics_enabled: true, allowed_origins: ['https://mcp.example'], agent_tags: { 'web-1': ['eu_west'] } },
});

const touch = (path) => ({ name: 'web-1__run_command', arguments: { name: 'touch', args: [path] } });
const startSession = (code, options) => asPage(fleet, null, '/api/session', { body: { code }, ...options });
const statusWith = async (login) => (await asPage(fleet, login, '/api/session')).status;

describe("the dashboard's files", () => {
  const built = (name) => readFileSync(join(ROOT, 'dist/dashboard', name), 'utf8');

  it.each([
    ['/', 'index.html', 'text/html'],
    ['/ui/hosts/web-1.example?tab=x', 'index.html', 'text/html'],
    ['/ui/..%2fmyrmex.cjs', 'index.html', 'text/html'],
    ['/ui/app.js', 'app.js', 'text/javascript'],
    ['/ui/app.css', 'app.css', 'text/css'],
    ['/ui/icon.svg', 'icon.svg', 'image/svg+xml'],
  ])('%s is %s, under a strict policy', async (path, name, type) => {
    const { status, headers, text } = await fleet.api(path, { token: null });

    expect({ status, type: headers['content-type'].split(';')[0], asBuilt: text === built(name) }).toEqual({
      status: 200,
      type,
      asBuilt: true,
    });
    expect(headers).toMatchObject({ 'x-content-type-options': 'nosniff', 'referrer-policy': 'no-referrer' });
    const policy = headers['content-security-policy'].split('; ');
    expect(policy).toEqual(expect.arrayContaining(["default-src 'none'", "frame-ancestors 'none'"]));
    expect(policy.filter((rule) => !/^[a-z-]+ '(self|none|script)'$/.test(rule))).toEqual([]);
  });

  it('are said to be missing, then served, then sent again only once changed', async () => {
    const folder = scratch();
    const app = fastify().register(pageRoutes, { logger: { debug() {} }, dashboardFolder: folder });
    const get = (etag = '') => app.inject({ url: '/', headers: { 'if-none-match': etag } });
    expect(await get()).toMatchObject({ statusCode: 503, body: expect.stringContaining('npm run build') });

    writeFileSync(join(folder, 'index.html'), 'old');
    const { etag, 'cache-control': caching } = (await get()).headers;
    expect({ caching, statusCode: (await get(etag)).statusCode }).toEqual({ caching: 'no-cache', statusCode: 304 });
    writeFileSync(join(folder, 'index.html'), 'newer');
    expect(await get(etag)).toMatchObject({ statusCode: 200, body: 'newer' });
  });
});

describe('a login', () => {
  it('goes from a printed link to a logged call and a logout, and no secret is stored', async () => {
    const { token, token_id } = await fleet.issue({ name: 'browsing' });
    const { stdout } = await fleet.cli(['dashboard'], { env: { MYRMEX_TOKEN: token } });
    const [address, code] = stdout.trim().split('#');
    expect(address).toBe(`${fleet.url}/ui/login`);

    const started = await startSession(code);
    const [setCookie] = started.headers['set-cookie'];
    expect(setCookie).toMatch(/^myrmex_\w+=[\w-]{43}; Max-Age=43200; HttpOnly; SameSite=Strict; Path=\/api$/);
    const login = loginOf(started);
    expect(await asPage(fleet, login, '/api/session')).toMatchObject({
      headers: { 'cache-control': 'no-store' },
      body: { caller: { name: 'browsing', role: 'operator' } },
    });
    const call = await asPage(fleet, login, '/api/call', { body: touch(join(fleet.dir, 'by-cookie')) });
    expect(call.body.status).toBe('success');

    const stored = readdirSync(fleet.gateway.dir, { withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ name }) => readFileSync(join(fleet.gateway.dir, name), 'latin1'))
      .join();
    expect([code, login.cookie.split('=')[1], token_id].map((text) => stored.includes(text))).toEqual([
      false,
      false,
      true,
    ]);

    const logout = await asPage(fleet, login, '/api/session/end', { body: {} });
    expect(logout.body).toEqual({ ended: true });
    expect(logout.headers['set-cookie'][0]).toMatch(/=; Max-Age=0/);
    expect(await statusWith(login)).toBe(401);
    const logged = fleet.gateway
      .entries()
      .filter((entry) => entry.token_id === token_id && entry.event !== 'call.finished');
    expect(logged).toMatchObject([
      { event: 'login_code.created' },
      { event: 'session.started', caller: 'browsing', address: '127.0.0.1' },
      { event: 'call.started', via: 'dashboard' },
      { event: 'session.ended', caller: 'browsing' },
    ]);
  });

  it('is named as the way in of a campaign that it starts', async () => {
    const body = { mode: 'explore', agent: 'web-1', probe: ['touch', join(fleet.dir, 'probe')], workloads: 'off' };
    const started = await asPage(fleet, await logIn(fleet), '/api/campaigns', { body });

    expect(fleet.gateway.entries('explore.started'), started.text).toMatchObject([{ via: 'dashboard' }]);
    await fleet.api(`/api/campaigns/${started.body.id}/stop`, { body: {} });
  });

  it('goes to one of those who bring the same code, and the others are logged', async () => {
    const code = await loginCode(fleet);
    const answers = await Promise.all([1, 2, 3].map(() => startSession(code)));

    expect(answers.map(({ status }) => status).sort()).toEqual([200, 401, 401]);
    expect(fleet.gateway.entries('request.denied').at(-1)).toMatchObject({ route: 'POST /api/session' });
  });

  it('ends with its token, and so does an unused code', async () => {
    const { token, token_id } = await fleet.issue({});
    const [login, code] = [await logIn(fleet, token), await loginCode(fleet, token)];
    await fleet.api('/api/tokens/revoke', { body: { token: token_id } });

    expect((await asPage(fleet, login, '/api/status')).body.error.code).toBe('TOKEN_REVOKED');
    expect((await startSession(code)).body.error.code).toBe('TOKEN_REVOKED');
  });

  it('follows its token through a change of the config', async () => {
    const secret = 'a-token-in-the-config-0123456789abcdef';
    await fleet.gateway.reload({ tokens: { [secret]: 'operator' } });
    const login = await logIn(fleet, secret);

    await fleet.gateway.reload({ tokens: { [secret]: 'read-only' } });
    expect((await asPage(fleet, login, '/api/halt', { body: {} })).body.error.code).toBe('ROLE_FORBIDS');
    await fleet.gateway.reload({ tokens: {} });
    expect(await statusWith(login)).toBe(401);
  });

  it('ends the one that it replaces in the browser', async () => {
    const first = await logIn(fleet);
    const second = await startSession(await loginCode(fleet), { headers: first });

    expect(await statusWith(first)).toBe(401);
    expect(await statusWith(loginOf(second))).toBe(200);
  });

  it("is not for an orchestrator's token", async () => {
    const { token } = await fleet.issue({ role: 'orchestrator' });

    expect((await fleet.api('/api/login-codes', { token, body: {} })).body.error.code).toBe('ROLE_FORBIDS');
  });

  it('with --local is served until Ctrl-C', async () => {
    const local = start(bin('myrmex', 'dashboard', '--local'), { cwd: scratch() });
    try {
      await until(() => local.stdout.endsWith('\n') || local.stderr.includes('myrmex:'));
      const get = await followLink(local.stdout.trim());
      expect((await get('/api/agents')).agents).toMatchObject([{ id: 'local', state: 'online' }]);
    } finally {
      expect((await local.stop('SIGINT')).code).toBe(0);
    }
    await expect(fetch(local.stdout.trim())).rejects.toThrow();
  });
});

describe("an admin's cookie", () => {
  it('is no way in to MCP, metrics, jobs or another login, and needs its header on every other route', async () => {
    const login = await logIn(fleet);
    const { paths } = (await fleet.api('/api/openapi.json')).body;
    const byStatus = { 200: new Set(), 401: new Set(), 403: new Set(), 404: new Set() };
    for (const [path, methods] of Object.entries(paths)) {
      for (const method of Object.keys(methods)) {
        const request = { method, body: method === 'post' ? {} : undefined, token: null, headers: login };
        const { status } = await fleet.api(path.replace(/\{\w+\}/g, 'x'), request);
        byStatus[status].add(path);
        if (status !== 401) continue;
        expect((await asPage(fleet, login, path, { method, body: request.body })).status, path).toBe(401);
      }
    }

    const jobs = Object.keys(paths).filter((path) => path.startsWith('/api/jobs/'));
    expect(byStatus[200]).toEqual(new Set(['/healthz', '/readyz', '/api/openapi.json', '/api/sign-in']));
    expect(byStatus[404]).toEqual(new Set(METADATA_PATHS));
    expect(byStatus[401]).toEqual(new Set(['/mcp', '/metrics', '/api/login-codes', ...jobs]));
  });

  it.each([
    ['without the header', () => ({ 'x-myrmex-csrf': undefined, 'content-type': 'text/plain' })],
    ['from another site', () => ({ origin: 'https://other.example', 'sec-fetch-site': undefined })],
    ['from another port', () => ({ origin: `http://127.0.0.1:${fleet.port + 1}` })],
    ['from another name of loopback', () => ({ origin: `http://localhost:${fleet.port}` })],
    ['from a page that may use MCP', () => ({ origin: 'https://mcp.example' })],
    ['from a sandboxed frame', () => ({ origin: 'null', 'sec-fetch-site': undefined })],
    ['that the browser calls same-site', () => ({ origin: undefined, 'sec-fetch-site': 'same-site' })],
    ['under a name that was rebound', () => ({ host: 'other.example', origin: 'http://other.example' })],
  ])('does nothing in a request %s, and neither does a code', async (_what, changes) => {
    const [login, code, marker] = [await logIn(fleet), await loginCode(fleet), join(fleet.dir, 'forged')];
    const headers = changes();

    const answers = [
      await asPage(fleet, login, '/api/call', { body: touch(marker), headers }),
      await asPage(fleet, login, '/api/status', { headers }),
      await asPage(fleet, login, '/api/session/end', { body: {}, headers }),
      await startSession(code, { headers }),
    ];

    expect(answers.map(({ body }) => body.error?.code)).toEqual(Array(4).fill('ORIGIN_NOT_ALLOWED'));
    expect(existsSync(marker)).toBe(false);
    expect(await statusWith(login)).toBe(200);
    expect((await startSession(code)).status).toBe(200);
  });

  it("opens no route without its page key, or with another login's, and cannot end its session", async () => {
    const [own, other] = [await logIn(fleet), await logIn(fleet)];
    const { paths } = (await fleet.api('/api/openapi.json')).body;
    const routes = Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => ({ path, method })),
    );

    for (const half of [{ cookie: own.cookie }, { ...other, cookie: own.cookie }, { ...own, cookie: undefined }]) {
      const opened = [];
      for (const { path, method } of routes) {
        const body = method === 'post' ? { code: 'none' } : undefined;
        const { status } = await asPage(fleet, half, path.replace(/\{\w+\}/g, 'x'), { method, body });
        if (status !== 401) opened.push(path);
      }
      expect(new Set(opened)).toEqual(
        new Set(['/healthz', '/readyz', '/api/openapi.json', '/api/session/end', ...METADATA_PATHS, ...SIGN_IN_PATHS]),
      );
    }

    expect(await statusWith(own)).toBe(200);
    expect((await asPage(fleet, { cookie: own.cookie }, '/api/status')).body.error.message).toContain('sign in again');
  });

  it('is outranked by a token, and no other origin is granted its header', async () => {
    const login = await logIn(fleet);
    const preflight = { origin: 'https://mcp.example', 'access-control-request-headers': 'x-myrmex-csrf' };
    const { headers } = await fleet.api('/api/call', { method: 'OPTIONS', token: null, headers: preflight });

    expect(Object.keys(headers).filter((name) => name.startsWith('access-control'))).toEqual([]);
    expect((await asPage(fleet, login, '/api/status', { token: 'wrong' })).status).toBe(401);
  });
});

describe("a log's entries", () => {
  async function allPages(query) {
    const pages = [];
    do {
      const before = pages.length > 0 ? `&before=${pages.at(-1).next}` : '';
      pages.push((await fleet.api(`/api/audit/entries?limit=7&${query}${before}`)).body);
    } while (pages.at(-1).next);
    return { ...pages[0], lines: pages.flatMap(({ lines }) => lines) };
  }

  it('come newest first, as on disk, with keys that cover rotations; and a login on a plain port ends with the restart', async () => {
    const login = await logIn(fleet);
    for (const daemon of [fleet.agent, fleet.gateway]) {
      await daemon.stop();
      await must(daemon.argv('rotate-key'));
    }
    fleet.agent.configure({ audit_rotate_bytes: 4096 });
    await fleet.gateway.start();
    await fleet.agent.start();
    for (const n of [1, 2, 3, 4]) await fleet.call(['touch', join(fleet.dir, `entry-${n}`)]);
    expect({ status: await statusWith(login), rotated: logFiles(fleet.agent.logPath).length > 1 }).toEqual({
      status: 401,
      rotated: true,
    });

    for (const [daemon, query] of [
      [fleet.agent, 'agent=web-1'],
      [fleet.gateway, ''],
    ]) {
      const { lines, keys, log } = await allPages(query);
      const onDisk = logFiles(daemon.logPath).flatMap((path) => readFileSync(path, 'utf8').split('\n').slice(0, -1));
      expect(lines.toReversed()).toEqual(onDisk.slice(0, lines.length));
      expect(lines.join()).toContain('entry-4');
      const entries = lines.toReversed().map((line) => openEntry(line, keys, nodeCrypto));
      expect(entries.every((entry) => entry?.log === log)).toBe(true);
      expect(keys.length).toBe(2);
      expect([...new Set(entries.map(({ key }) => key))]).toEqual(keys);

      const found = await allPages(`${query}&event=call.started&text=ENTRY-3`);
      expect(found.lines.map((line) => JSON.parse(line).argv)).toEqual([['touch', join(fleet.dir, 'entry-3')]]);
    }
  });

  it.each([
    [{ agents: ['web-1'] }, '', 403],
    [{ agents: ['web-1'] }, 'agent=web-1', 200],
    [{ agents: ['db-1'] }, 'agent=web-1', 403],
    [{ tools: ['run_command'] }, 'agent=web-1', 403],
    [{}, 'agent=nowhere', 404],
  ])('answer a token scoped to %j, for "%s", as the bytes do', async (scope, query, status) => {
    const { token } = await fleet.issue({ role: 'read-only', ...scope });

    for (const route of ['entries', 'log']) {
      expect((await fleet.api(`/api/audit/${route}?${query}`, { token })).status).toBe(status);
    }
  });

  it.each([
    ['before=../x', 'before'],
    ['before=999999999999', 'past the end'],
    ['agent=web-1&before=999999999999', 'past the end'],
    ['limit=1001', 'limit'],
    ['cursor=1', 'cursor'],
  ])('refuse %s', async (query, cause) => {
    expect((await fleet.api(`/api/audit/entries?${query}`)).body.error.message).toContain(cause);
  });
});

it('hosts are found by text and state, a page at a time, within the scope', async () => {
  for (const id of ['db-1', 'db-2', 'db-3']) {
    await must(bin('myrmex-agent', 'join', await fleet.enroll(id, ['storage']), '--dir', join(fleet.dir, id)));
  }
  await fleet.api('/api/agents/revoke', { body: { agent_id: 'db-2' } });
  await until(async () => (await fleet.api('/api/status')).body.agents.online === 1);
  const page = async (query, token) => {
    const { agents, next } = (await fleet.api(`/api/agents?${query}`, { token })).body;
    return [agents.map(({ id }) => id).join(), next];
  };

  expect(await page('state=online&limit=1')).toEqual(['web-1', null]);
  expect(await page('state=offline&limit=1')).toEqual(['db-1', 'db-1']);
  expect(await page('state=offline&limit=1&after=db-1')).toEqual(['db-3', null]);
  expect(await page('state=revoked')).toEqual(['db-2', null]);
  expect(await page('q=DB-&state=offline')).toEqual(['db-1,db-3', null]);
  for (const q of ['fRONT', 'eu_w']) expect(await page(`q=${q}`)).toEqual(['web-1', null]);
  for (const q of ['db_1', 'd%251', '!']) expect(await page(`q=${q}`)).toEqual(['', null]);
  const { token } = await fleet.issue({ agents: ['db-3'] });
  expect(await page('q=storage', token)).toEqual(['db-3', null]);
});
