import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LIMITS } from '@myrmex/protocol';
import { expect, it } from 'vitest';
import { SessionCookie } from '../../apps/gateway/src/access/session-cookie.ts';
import { Sessions } from '../../apps/gateway/src/access/sessions.ts';
import { createTokenKey, TokenKey } from '../../apps/gateway/src/access/token-key.ts';
import { openParts } from '../alerts/parts.ts';
import { ROOT, scratch } from '../support/processes.ts';

const HERE = '127.0.0.1';
const person = (token_id) => ({ token_id, name: 'tester' });

/** On a real database, with a clock that the test moves. */
async function open(journal = { before: async () => '' }) {
  const { db, clock } = await openParts();
  const callers = { holderOf: async (id) => person(id) };
  const mirrors = { isShared: false, follow() {}, change: (_topic, write) => write(db) };
  const sessions = new Sessions({ db, mirrors, callers, journal, now: () => new Date(clock.ms) });
  const invite = async (id = 'tok_a') => (await sessions.invite(person(id), HERE)).code;
  const logIn = async (id) => (await sessions.start(await invite(id), HERE)).secret;
  return { db, clock, sessions, invite, logIn };
}

it('a code, and then its session, last to their limits and no longer', async () => {
  const { clock, sessions, invite } = await open();
  const [early, late] = [await invite(), await invite()];

  clock.ms += LIMITS.login_code_seconds * 1000 - 1;
  const { secret } = await sessions.start(early, HERE);
  clock.ms += 1;
  await expect(sessions.start(late, HERE)).rejects.toMatchObject({ code: 'TOKEN_INVALID' });

  clock.ms += LIMITS.session_seconds * 1000 - 2;
  expect(await sessions.authenticate(secret)).toEqual(person('tok_a'));
  clock.ms += 1;
  await expect(sessions.authenticate(secret)).rejects.toMatchObject({ code: 'TOKEN_EXPIRED' });
});

it('wrong codes keep no right one out, though they come from its address', async () => {
  const { sessions, invite } = await open();
  const good = await invite();
  for (let n = 0; n < 1000; n++) {
    await expect(sessions.start(`guess-${n}`, HERE)).rejects.toMatchObject({ code: 'TOKEN_INVALID' });
  }

  expect((await sessions.start(good, HERE)).caller).toEqual(person('tok_a'));
});

it("a token's oldest code and oldest session make way, and no other token's", async () => {
  const { db, clock, sessions, invite, logIn } = await open();
  const [otherCode, otherSecret] = [await invite('tok_b'), await logIn('tok_b')];
  const codes = [];
  for (let n = 0; n <= LIMITS.logins_per_token; n++) codes.push(await invite());
  await expect(sessions.start(codes.shift(), HERE)).rejects.toMatchObject({ code: 'TOKEN_INVALID' });
  const secrets = [];
  for (const code of codes) {
    secrets.push((await sessions.start(code, HERE)).secret);
    clock.ms += 1;
  }
  await logIn();

  await expect(sessions.authenticate(secrets[0])).rejects.toMatchObject({ code: 'TOKEN_INVALID' });
  expect(await sessions.authenticate(secrets[1])).toEqual(person('tok_a'));
  expect(await sessions.authenticate(otherSecret)).toEqual(person('tok_b'));
  expect((await sessions.start(otherCode, HERE)).caller).toEqual(person('tok_b'));

  clock.ms += LIMITS.session_seconds * 1000;
  await logIn();
  expect(await db.selectFrom('sessions').selectAll().execute()).toHaveLength(1);
});

it('a login that cannot be logged does not happen', async () => {
  const before = async (event) => (event === 'session.started' ? Promise.reject(new Error('disk full')) : '');
  const { db, logIn } = await open({ before });

  await expect(logIn()).rejects.toThrow('disk full');
  expect(await db.selectFrom('sessions').selectAll().execute()).toEqual([]);
});

it('a kept session still opens', async () => {
  const { secret, row } = JSON.parse(readFileSync(join(ROOT, 'test/fixtures/sessions-v1/session.json'), 'utf8'));
  const { db, sessions } = await open();
  await db.insertInto('sessions').values(row).execute();

  expect(await sessions.authenticate(secret)).toEqual(person(row.token_id));
});

function newKey() {
  const path = join(scratch(), 'key');
  createTokenKey(path);
  return new TokenKey(path);
}

it.each([{ tls: 'self-made' }, { tls: 'off', publicUrl: 'https://gateway.example' }])(
  'the cookie is bound to TLS and to its host with %j',
  (setup) => {
    const set = new SessionCookie({ address: { port: 8080 }, ...setup }, newKey()).set('secret');

    expect(set).toMatch(/^__Host-myrmex_\w+=secret; Max-Age=43200; HttpOnly; SameSite=Strict; Secure; Path=\/$/);
  },
);

it.each([
  ['self-made', true],
  ['off', false],
])('with tls %s, whether a page key outlasts a restart is %s', (tls, outlasts) => {
  const key = newKey();
  const [before, after] = [1, 2].map(() => new SessionCookie({ tls, address: { port: 8080 } }, key));

  expect(after.hasPageKey('secret', { 'x-myrmex-page-key': before.pageKeyOf('secret') })).toBe(outlasts);
});

it('gateways on one host each find their own cookie, and none that is there twice', () => {
  const key = newKey();
  const gateways = [
    [0, key],
    [0, newKey()],
    [8080, key],
  ].map(([port, own]) => new SessionCookie({ tls: 'off', address: { port } }, own));
  const pairs = gateways.map((gateway, n) => gateway.set(`secret-${n}`).split(';')[0]);

  expect(gateways.map((gateway) => gateway.secretIn(pairs.join('; ')))).toEqual(['secret-0', 'secret-1', 'secret-2']);
  expect(gateways[0].secretIn(`${pairs[0]}-planted; ${pairs[0]}`)).toBeUndefined();
});
