import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { freePort, must, start } from './processes.ts';

const VERSION = '26.7.3';
const SHA256 = '27a6535553c3cdcd083872ba40629efafb3475e3b758e0c6f691395561dd0f1f';
const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'myrmex');
const HOME = process.env.MYRMEX_TEST_KEYCLOAK ?? join(CACHE, `keycloak-${VERSION}`);

export const PASSWORD = 'password-for-tests';
/** What must be on the machine, for `needs`. */
export const KEYCLOAK_NEEDS = { programs: existsSync(HOME) ? ['java'] : ['java', 'mvn', 'unzip'] };

async function install() {
  mkdirSync(CACHE, { recursive: true });
  const dir = mkdtempSync(join(CACHE, 'keycloak-download-'));
  try {
    const artifact = `-Dartifact=org.keycloak:keycloak-quarkus-dist:${VERSION}:zip`;
    await must(['mvn', '-q', '-B', 'dependency:copy', artifact, `-DoutputDirectory=${dir}`], {
      cwd: dir,
      env: process.env,
    });
    const zip = join(dir, `keycloak-quarkus-dist-${VERSION}.zip`);
    const found = createHash('sha256').update(readFileSync(zip)).digest('hex');
    if (found !== SHA256) throw new Error(`Keycloak ${VERSION} has the SHA-256 ${found}, and not ${SHA256}`);
    await must(['unzip', '-q', zip, '-d', dir]);
    renameSync(join(dir, `keycloak-${VERSION}`), HOME);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

/**
 * Starts a real Keycloak on loopback with its database in memory, and makes one realm. It is fetched on first use,
 * unless MYRMEX_TEST_KEYCLOAK names an unpacked one. `admin(path, body, method)` asks that realm's admin API.
 */
export async function startKeycloak(realm, defer) {
  if (!process.env.MYRMEX_TEST_KEYCLOAK && !existsSync(HOME)) await install();
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const flags = ['--http-host=127.0.0.1', `--http-port=${port}`, '--db=dev-mem', '--cache=local'];
  const env = {
    ...{ KC_BOOTSTRAP_ADMIN_USERNAME: 'admin', KC_BOOTSTRAP_ADMIN_PASSWORD: PASSWORD },
    // It starts sooner without the optimising compiler.
    JAVA_OPTS_APPEND: '-XX:TieredStopAtLevel=1',
  };
  const server = start([join(HOME, 'bin/kc.sh'), 'start-dev', ...flags], { env });
  defer(() => server.stop());
  const isReady = () =>
    fetch(`${url}/realms/master`).then(
      ({ ok }) => ok,
      () => false,
    );
  while (!(await isReady())) {
    const exit = await Promise.race([server.done, new Promise((resolve) => setTimeout(resolve, 250))]);
    if (exit) throw new Error(`Keycloak exited:\n${exit.stdout}${exit.stderr}`);
  }

  async function request(address, options) {
    const answer = await fetch(url + address, options);
    const text = await answer.text();
    if (!answer.ok) throw new Error(`Keycloak answered ${answer.status} at ${address}: ${text}`);
    return text && JSON.parse(text);
  }
  function logIn(where, client_id, username) {
    const body = new URLSearchParams({
      grant_type: 'password',
      client_id,
      username,
      password: PASSWORD,
      scope: 'openid',
    });
    return request(`/realms/${where}/protocol/openid-connect/token`, { method: 'POST', body });
  }
  async function asAdmin(path, body, method = body ? 'POST' : 'GET') {
    const { access_token } = await logIn('master', 'admin-cli', 'admin');
    const headers = { authorization: `Bearer ${access_token}`, 'content-type': 'application/json' };
    return request(`/admin/realms${path}`, { method, headers, body: JSON.stringify(body) });
  }

  await asAdmin('', realm);
  return {
    issuer: `${url}/realms/${realm.realm}`,
    admin: (path, ...rest) => asAdmin(`/${realm.realm}${path}`, ...rest),
    tokensOf: (username, clientId) => logIn(realm.realm, clientId, username),
  };
}
