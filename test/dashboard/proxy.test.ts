import { createHash, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { addAbsentHosts } from '../support/absent-hosts.ts';
import { expectSound, launchChromium, openPage } from '../support/browser.ts';
import { makeServerCertificate } from '../support/certificates.ts';
import { startFleet } from '../support/fleet.ts';
import { needs } from '../support/needs.ts';
import { shippedSite, startNginx } from '../support/nginx.ts';
import { freePort, scratch, until } from '../support/processes.ts';

// The gateway trusts loopback names more than others, so the proxy has a name of its own. No resolver is asked for it:
// the browser and our programs are each told that it is loopback.
const NAME = 'gateway.example';
const LOOKUP = `import dns from 'node:dns'; const { lookup } = dns;
  dns.lookup = (name, ...rest) => lookup(name.endsWith('.example') ? '127.0.0.1' : name, ...rest);`;
const SECOND_NAME = 'alias.example';

const button = (within, name) => within.getByRole('button', { name, exact: true });
const see = (within, text) => within.getByText(text).first().waitFor();
const go = (page, name) => page.getByRole('navigation', { name: 'Main' }).getByRole('link', { name }).click();

async function setUp(context, { hasProxy, hasOwnTls }) {
  needs(context, { programs: ['nginx', 'chromium'] });
  const [dir, port] = [scratch(), await freePort()];
  const certificate = await makeServerCertificate(dir, NAME, SECOND_NAME);
  const proxyUrl = `https://${NAME}:${port}`;
  const named = hasOwnTls ? { allowed_hosts: [NAME] } : { public_url: proxyUrl, allowed_hosts: [SECOND_NAME] };
  const fleet = await startFleet({
    agent: false,
    tls: hasOwnTls,
    gateway: { require_approval_tiers: ['admin'], ...(hasProxy && named) },
  });
  if (hasProxy) await startNginx(dir, port, shippedSite('myrmex.conf', { port, ...certificate, fleet }));

  const [url, ca] = hasProxy ? [proxyUrl, certificate.certPath] : [fleet.url, fleet.env.MYRMEX_CA];
  const NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(LOOKUP)}`;
  const agent = await fleet.addAgent('web-1', {
    allowed_commands: [
      { name: 'echo', forms: [{ args: [{ regex: '.+' }], tier: 'admin' }] },
      { name: 'wc', forms: [{ args: ['-c'], tier: 'read' }], stdin_max_bytes: 1_048_576 },
    ],
    agentHost: { wrap: ['env', `NODE_OPTIONS=${NODE_OPTIONS}`, `NODE_EXTRA_CA_CERTS=${certificate.certPath}`] },
  });
  const cli = (args, { env, ...rest } = {}) =>
    fleet.cli(args, { ...rest, env: { MYRMEX_URL: url, MYRMEX_CA: ca, NODE_OPTIONS, ...env } });

  const key = new X509Certificate(readFileSync(ca)).publicKey.export({ type: 'spki', format: 'der' });
  const browser = await launchChromium([
    '--host-resolver-rules=MAP *.example 127.0.0.1',
    `--ignore-certificate-errors-spki-list=${createHash('sha256').update(key).digest('base64')}`,
  ]);
  onTestFinished(() => browser.close());
  async function signIn(at = url) {
    const link = (await cli(['dashboard'], { env: { MYRMEX_URL: at } })).stdout.trim();
    expect(link).toContain(`${at}/ui/login#`);
    const page = await openPage(browser, { url: at }, link, { token: null });
    await page.getByRole('table', { name: 'Hosts' }).waitFor();
    return page;
  }
  return { fleet, agent, cli, signIn, url };
}

it.for([
  ["with the gateway's own TLS", { hasProxy: false, hasOwnTls: true }],
  ["through nginx, to the gateway's own TLS", { hasProxy: true, hasOwnTls: true }],
  ['through nginx, which ends TLS', { hasProxy: true, hasOwnTls: false }],
])('signs in, polls, approves, downloads and pages %s', { timeout: 240_000 }, async ([, way], context) => {
  const { fleet, agent, cli, signIn, url } = await setUp(context, way);
  const dialled = JSON.parse(readFileSync(agent.configPath, 'utf8')).gateway_addr;
  expect(new URL(dialled).host).toBe(new URL(way.hasOwnTls ? fleet.url : url).host);

  const page = await signIn();
  expect(await page.context().cookies()).toMatchObject([
    { name: expect.stringMatching(/^__Host-/), secure: true, httpOnly: true, sameSite: 'Strict' },
  ]);
  for (const section of ['Campaigns', 'History', 'Schedules', 'Audit', 'Approvals']) {
    await go(page, section);
    await page.getByRole('heading', { name: section, level: 1 }).waitFor();
    await page.reload();
    await page.getByRole('heading', { name: section, level: 1 }).waitFor();
    await expect.poll(() => page.getByText('Loading…').count()).toBe(0);
    expect(await page.getByRole('alert').allTextContents()).toEqual([]);
  }

  // Only a poll can bring this request to the open page.
  const word = 'a/b %2F ü&+';
  await fleet.call(['echo', word], { token: (await fleet.issue({ name: 'alice' })).token });
  await button(page, 'Approve').click();
  await button(page.getByRole('dialog'), 'Approve').click();
  await until(() => agent.entries('call.finished').length > 0);
  expect(agent.entries('call.started')).toMatchObject([{ caller: 'alice', approver: 'admin' }]);

  await page.goto(`/ui/audit?${new URLSearchParams({ text: word, agent: 'web-1' })}`);
  await see(page.getByRole('table', { name: 'Calls' }), 'alice');
  await expectSound(page);
  await button(page, 'Save the whole log').click();
  const saving = page.waitForEvent('download');
  await button(page.getByRole('dialog'), 'Download').click();
  expect(readFileSync(await (await saving).path(), 'utf8')).toBe(readFileSync(agent.logPath, 'utf8'));

  // This is more than nginx takes by default.
  const call = { name: 'wc', args: ['-c'], stdin: 'x'.repeat(1_048_576) };
  const login = await page.evaluate(() => localStorage.getItem('myrmex-page-key').split(' ')[0]);
  const counted = await page.evaluate(
    ([body, key]) =>
      fetch('/api/call', { method: 'POST', body, headers: { 'x-myrmex-csrf': '1', 'x-myrmex-page-key': key } }).then(
        (answer) => answer.json(),
      ),
    [JSON.stringify({ name: 'web-1__run_command', arguments: call }), login],
  );
  expect(counted.stdout).toBe('1048576\n');
  expect(await cli(['audit', 'verify', '--agent', 'web-1'])).toMatchObject({ code: 0 });

  await addAbsentHosts(fleet, 'db-', 3, 110);
  await go(page, 'Fleet');
  const seen = [];
  for (const first of ['db-001', 'db-051', 'db-101']) {
    if (seen.length > 0) await page.getByRole('link', { name: 'Next page' }).click();
    await page.getByRole('link', { name: first }).waitFor();
    seen.push(...(await page.getByRole('table', { name: 'Hosts' }).getByRole('link').allTextContents()));
  }
  expect([seen.length, new Set(seen).size, seen.at(-1)]).toEqual([111, 111, 'web-1']);
  expect(await page.getByRole('link', { name: 'Next page' }).count()).toBe(0);
  expect(page.problems).toEqual([]);

  if (!way.hasOwnTls) {
    const elsewhere = await signIn(url.replace(NAME, SECOND_NAME));
    await button(elsewhere, 'Sign out').click();
    await see(elsewhere, 'Sign in to Myrmex');
  }

  await fleet.gateway.stop();
  await see(page, 'The gateway does not answer');
  await see(page, way.hasProxy ? 'a proxy in front of it answered 502' : 'the connection failed');
  if (way.hasProxy) expect(await cli(['status'])).toMatchObject({ code: 4, stderr: expect.stringContaining('502') });
  await fleet.gateway.start();
  await until(async () => (await fleet.stateOf('web-1')) === 'online');
  if (way.hasOwnTls) await page.getByText('The gateway does not answer').waitFor({ state: 'detached' });
  else await see(page, 'Your session has ended.');
});
