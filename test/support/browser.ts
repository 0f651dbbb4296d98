import { createHmac } from 'node:crypto';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ANSWER_PROOF_HEADER, answerPreamble, NONCE_HEADER } from '@myrmex/protocol';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { afterAll, expect, onTestFinished } from 'vitest';
import { CSRF, loginCode } from './login.ts';
import { skipOrFail } from './needs.ts';

const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

export const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 390, height: 800 };

/** If a page ever made markup of this, it would hold an element that `expectSound` looks for. */
export const MARKUP = '<img src=x id=injected onerror=alert(1)>';

function findChromium() {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return ['chromium', 'chromium-browser'].flatMap((name) => folders.map((dir) => join(dir, name))).find(existsSync);
}

export function launchChromium(args = []) {
  return chromium.launch({ executablePath: findChromium(), args: [...QUIET, ...args] });
}

/**
 * A page in a profile of its own, signed in with `token` (or not at all, with null), that can reach only the gateway.
 * `page.problems` collects console errors, uncaught errors and requests for anywhere else.
 */
export async function openPage(browser, fleet, path, { token = fleet.adminToken, ...options } = {}) {
  const profile = await browser.newContext({ baseURL: fleet.url, viewport: DESKTOP, ...options });
  const page = Object.assign(await profile.newPage(), { problems: [] });
  page.on('console', (message) => message.type() === 'error' && page.problems.push(message.text()));
  page.on('pageerror', (error) => page.problems.push(String(error)));
  await profile.route(
    (url) => url.origin !== fleet.url,
    (route) => {
      page.problems.push(`a request for ${route.request().url()}`);
      return route.abort();
    },
  );
  if (token !== null) {
    const code = await loginCode(fleet, token);
    const opened = await profile.request.post('/api/session', { data: { code }, headers: CSRF });
    if (!opened.ok()) throw new Error(`cannot sign in: ${await opened.text()}`);
    const keep = (key) => localStorage.getItem('myrmex-page-key') ?? localStorage.setItem('myrmex-page-key', key);
    const { page_key, answer_key = '' } = await opened.json();
    await profile.addInitScript(keep, `${page_key} ${answer_key}`.trim());
  }
  await page.goto(path);
  return page;
}

/** One browser for a file. Gives `open(context, '/ui/fleet', options)`, whose page is closed when the test ends. */
export function shareBrowser(fleet) {
  let launching = null;
  afterAll(async () => (await launching)?.close());
  return async (context, path, options) => {
    if (!findChromium()) skipOrFail(context, 'needs chromium');
    launching ??= launchChromium();
    const page = await openPage(await launching, fleet, path, options);
    onTestFinished(() => page.context().close());
    return page;
  };
}

/** Gives the page `value` in place of the gateway's answer, with the proof that the page asks for. */
export async function answerInstead(page, pattern, value) {
  const [, answerKey] = (await page.evaluate(() => localStorage.getItem('myrmex-page-key'))).split(' ');
  const body = JSON.stringify(value);
  await page.route(pattern, (route, request) => {
    const asked = { method: request.method(), path: new URL(request.url()).pathname };
    const proof = createHmac('sha256', answerKey).update(
      answerPreamble(request.headers()[NONCE_HEADER], asked, 200) + body,
    );
    return route.fulfill({ body, headers: { [ANSWER_PROOF_HEADER]: proof.digest('hex') } });
  });
}

/** axe's serious and critical findings. Only contrast depends on the theme, so only that is run in both. */
export async function axeFindings(page) {
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source);
  return page.evaluate(async () => {
    const findings = [];
    const root = document.documentElement;
    const before = root.dataset.theme;
    for (const [theme, only] of Object.entries({ light: {}, dark: { runOnly: ['color-contrast'] } })) {
      root.dataset.theme = theme;
      const { violations } = await window.axe.run({ resultTypes: ['violations'], ...only });
      for (const { id, impact, nodes } of violations) {
        if (['serious', 'critical'].includes(impact)) findings.push(`${theme}: ${id}: ${nodes[0].html}`);
      }
    }
    if (before) root.dataset.theme = before;
    else delete root.dataset.theme;
    return findings;
  });
}

/** What every page must be: accessible in both themes, free of injected markup and errors, and no wider than a phone. */
export async function expectSound(page) {
  expect(await axeFindings(page)).toEqual([]);
  expect(await page.locator('#injected').count()).toBe(0);
  const size = page.viewportSize();
  await page.setViewportSize(PHONE);
  await expect.poll(() => page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(PHONE.width);
  await page.setViewportSize(size);
  expect(page.problems).toEqual([]);
}
