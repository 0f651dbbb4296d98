export const CSRF = { 'x-myrmex-csrf': '1' };

/** Public routes, for those who have no credential yet. */
export const SIGN_IN_PATHS = ['/api/sign-in', '/api/sign-in/finish'];
export const METADATA_PATHS = ['', '/mcp'].map((path) => `/.well-known/oauth-protected-resource${path}`);

/** The two headers that a page sends after this answer to a login. */
export const loginOf = ({ headers, body }) => ({
  cookie: headers['set-cookie'][0].split(';')[0],
  'x-myrmex-page-key': body.page_key,
});

/** A request as the dashboard's page makes it: with the login, if there is one, and no token. */
export function asPage(fleet, login, path, { headers, ...options } = {}) {
  const own = { ...CSRF, origin: fleet.url, 'sec-fetch-site': 'same-origin', ...login };
  const sent = Object.entries({ ...own, ...headers }).filter(([, value]) => value !== undefined);
  return fleet.api(path, { token: null, ...options, headers: Object.fromEntries(sent) });
}

export async function loginCode(fleet, token) {
  return (await fleet.api('/api/login-codes', { token, body: {} })).body.code;
}

/** Gives the headers of the login. */
export async function logIn(fleet, token) {
  const answer = await asPage(fleet, null, '/api/session', {
    body: { code: await loginCode(fleet, token) },
  });
  if (!answer.headers['set-cookie']) throw new Error(`the login failed: ${answer.text}`);
  return loginOf(answer);
}

/** Logs in with a printed link, and gives a function that reads the API with the cookie. */
export async function followLink(link) {
  const { origin, hash } = new URL(link);
  const body = JSON.stringify({ code: hash.slice(1) });
  const login = await fetch(`${origin}/api/session`, { method: 'POST', headers: CSRF, body });
  if (!login.ok) throw new Error(`the login failed: ${await login.text()}`);
  const answer = { headers: { 'set-cookie': login.headers.getSetCookie() }, body: await login.json() };
  const headers = { ...CSRF, ...loginOf(answer) };
  return async (path) => (await fetch(origin + path, { headers })).json();
}
