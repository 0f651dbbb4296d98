import type { Client } from '@myrmex/client';
import { SIGN_IN_RETURN_PATH, type SignInAnswer, type SignInOptions } from '@myrmex/protocol';
import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { type Problem, problemOf } from '../api/session.ts';
import { keepTicket, takeTicket, wantedPage } from '../api/storage.ts';
import { Button, CodeBlock, ErrorNotice, LinkButton } from '../ui/index.ts';

/** It stands for the first page of whoever signs in. */
export const HOME = '/ui/';

/** What a browser brings to sign in with: a login link's code, or the provider's answer. */
export type Arrival = { code: string } | SignInAnswer;

export interface SignedOut {
  problem?: Problem | undefined;
  /** Why the gateway took this browser for nobody. It is news only where a proxy or a certificate vouched. */
  refusal?: Problem;
  hasSignedOut?: true;
  /** The provider would otherwise sign the same person in again, unasked. */
  afresh?: boolean;
}

const NO_STORAGE = 'This browser keeps no site data, which single sign-on needs. Allow it, or use a login link.';

export function SignIn({ guest, problem, refusal, afresh = false }: SignedOut & { guest: Client }): JSX.Element {
  const [options, setOptions] = useState<SignInOptions>();
  const [attempt, setAttempt] = useState<Problem | 'busy'>();
  // The login link needs none of it.
  useEffect(() => void guest.signInOptions().then(setOptions, () => {}), [guest]);

  async function goToProvider(): Promise<void> {
    setAttempt('busy');
    try {
      const { url, ticket } = await guest.beginSignIn(afresh);
      if (!keepTicket(ticket)) throw new Error(NO_STORAGE);
      // The Back button may show this page again as it was left.
      setAttempt(undefined);
      location.assign(url);
    } catch (error) {
      setAttempt(problemOf(error));
    }
  }

  const shown = attempt === 'busy' ? undefined : (attempt ?? problem ?? (options?.is_vouched ? refusal : undefined));
  const origin = options?.dashboard && (options.dashboard.origin ?? location.origin);
  return (
    <main class="sign-in card stack">
      <img src="/ui/icon.svg" alt="" width={40} height={40} />
      <h1>Sign in to Myrmex</h1>
      <ErrorNotice error={shown} action={<Button onClick={() => location.reload()}>Reload</Button>} />
      {origin === location.origin && (
        <Button kind="primary" busy={attempt === 'busy'} onClick={goToProvider}>
          Use single sign-on
        </Button>
      )}
      {origin && origin !== location.origin && (
        <LinkButton kind="primary" href={origin + location.pathname + location.search}>
          Single sign-on is at {new URL(origin).host}
        </LinkButton>
      )}
      <p>{origin ? 'Or run' : 'Run'} this where you use the command line, and open the link that it prints.</p>
      <CodeBlock label="Command">myrmex dashboard</CodeBlock>
      <p class="muted">A link works once, and gives this browser the rights of your token.</p>
    </main>
  );
}

/** Gives what the address holds to sign in with, and takes it out of the address and the history. */
export function takeArrival(): Arrival | undefined {
  const { pathname, search, hash } = location;
  if (!['/', '/ui', HOME, '/ui/login', SIGN_IN_RETURN_PATH].includes(pathname)) return undefined;
  let arrival: Arrival | undefined;
  if (pathname === '/ui/login' && hash) arrival = { code: hash.slice(1) };
  if (pathname === SIGN_IN_RETURN_PATH) arrival = { ticket: takeTicket(), answer: (search || hash).slice(1) };
  history.replaceState(null, '', (arrival && wantedPage()) || HOME);
  return arrival;
}
