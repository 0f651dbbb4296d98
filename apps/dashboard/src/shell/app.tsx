import { type Client, ClientError, createClient } from '@myrmex/client';
import type { Session as Entry } from '@myrmex/protocol';
import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { LocationProvider } from 'preact-iso/router';
import { announce } from '../api/failures.ts';
import { fetchTransport, guestTransport } from '../api/fetch-transport.ts';
import { type Problem, problemOf, type Session, SessionContext } from '../api/session.ts';
import { keepPageKeys, keepWantedPage, onNewPageKey, pageKeys } from '../api/storage.ts';
import { Loading } from '../ui/index.ts';
import { BASE } from '../ui/router.ts';
import { Layout } from './layout.tsx';
import { firstPageOf } from './routes.ts';
import { type Arrival, HOME, type SignedOut, SignIn } from './sign-in.tsx';

type Outcome = { session: Session; isVouched: boolean } | SignedOut;

const ENDED: Problem = { message: 'Your session has ended.' };
const LINK_REFUSED = 'The login link was not accepted. A link works once, and only for a few minutes.';

export function App({ arrival }: { arrival: Arrival | undefined }): JSX.Element {
  const [signIn, setSignIn] = useState<Outcome | 'loading'>('loading');
  const [client, guest] = useMemo(() => {
    const end = (): void => setSignIn((now) => (now !== 'loading' && 'session' in now ? { problem: ENDED } : now));
    const own = { url: location.origin, token: null };
    return [
      createClient({ ...own, transport: fetchTransport(end) }),
      createClient({ ...own, transport: guestTransport }),
    ];
  }, []);

  function signedInAs({ caller, is_vouched = false }: Entry): Outcome {
    if (location.pathname === HOME) history.replaceState(null, '', firstPageOf(caller.role));
    return { session: { client, caller }, isVouched: is_vouched };
  }

  function resume(through: Client): Promise<Outcome> {
    return through.session().then(signedInAs, (error) => {
      const isRefusal = error instanceof ClientError && error.httpStatus === 401;
      return isRefusal ? { refusal: problemOf(error) } : { problem: problemOf(error) };
    });
  }

  /** The keys of a login that has ended must not keep out someone for whom a proxy or a certificate vouches. */
  async function enter(): Promise<Outcome> {
    const outcome = await resume(client);
    if ('session' in outcome || !pageKeys()) return outcome;
    const vouched = await resume(guest);
    if (!('session' in vouched)) return { ...vouched, ...(outcome.problem && outcome) };
    keepPageKeys(undefined);
    return vouched;
  }

  async function enterWith(given: Arrival): Promise<Outcome> {
    try {
      const { caller, ...keys } = await ('code' in given ? guest.startSession(given.code) : guest.finishSignIn(given));
      keepPageKeys(keys);
      return signedInAs({ caller });
    } catch (error) {
      const problem = problemOf(error);
      const earlier = pageKeys() && (await enter());
      if (!earlier || !('session' in earlier)) return { problem, afresh: 'answer' in given };
      // It may have been meant for somebody else's rights, so one who stays signed in is told whose they have.
      const detail = 'code' in given ? LINK_REFUSED : problem.message;
      announce({ message: `You are still signed in as ${earlier.session.caller.name}`, detail });
      return earlier;
    }
  }

  async function signOut(): Promise<void> {
    await client.endSession();
    keepPageKeys(undefined);
    setSignIn({ hasSignedOut: true, afresh: true });
  }

  useEffect(() => {
    void (arrival ? enterWith(arrival) : enter()).then(setSignIn);
    onNewPageKey(() => void resume(client).then(setSignIn));
  }, []);

  useLayoutEffect(() => {
    if (signIn === 'loading') return;
    const address = location.pathname + location.search;
    if ('session' in signIn || signIn.hasSignedOut) keepWantedPage(undefined);
    else if (![HOME, firstPageOf('operator')].includes(address)) keepWantedPage(address);
  }, [signIn]);

  if (signIn === 'loading') return <Loading />;
  if (!('session' in signIn)) return <SignIn guest={guest} {...signIn} />;
  return (
    <SessionContext.Provider value={signIn.session}>
      <LocationProvider scope={`${BASE}/`}>
        <Layout signOut={signIn.isVouched ? undefined : signOut} />
      </LocationProvider>
    </SessionContext.Provider>
  );
}
