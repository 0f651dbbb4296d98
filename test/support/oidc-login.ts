import { asPage, loginOf } from './login.ts';

/** What the page does up to its return from the provider. Gives the body that finishes the login. */
export async function signInAtProvider(fleet, provider, name, how) {
  const { url, ticket } = (await asPage(fleet, null, '/api/sign-in', { body: {} })).body;
  const { search, hash } = new URL(await provider.visit(url, name, how));
  return { ticket, answer: (search || hash).slice(1) };
}

export const finishSignIn = (fleet, body, options) => asPage(fleet, null, '/api/sign-in/finish', { body, ...options });

/** Gives the headers of the login. */
export async function logInAs(fleet, provider, name) {
  return loginOf(await finishSignIn(fleet, await signInAtProvider(fleet, provider, name)));
}

/** Lets a page of `shareBrowser` reach the provider, and presses the button that leads there. */
export async function goToProvider(page, { issuer }) {
  const { origin } = new URL(issuer);
  await page.route(
    (url) => url.origin === origin,
    (route) => route.continue(),
  );
  await page.getByRole('button', { name: 'Use single sign-on' }).click();
}

export async function signInWithBrowser(page, provider, name) {
  await goToProvider(page, provider);
  await page.getByLabel('Account').fill(name);
  await page.getByRole('button', { name: 'Sign in', exact: true }).click();
}
