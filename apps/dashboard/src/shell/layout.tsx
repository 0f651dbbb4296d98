import type { JSX } from 'preact';
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks';
import { Route, Router, useLocation } from 'preact-iso/router';
import { useAction, useData } from '../api/hooks.ts';
import { problemOf, SessionContext, useSession } from '../api/session.ts';
import { HaltButton } from '../pages/fleet/halt.tsx';
import { HaltBanners } from '../pages/fleet/halts-in-force.tsx';
import { Announcements, Badge, Button, Empty, ErrorNotice, Icon, Notice, Page, Stale } from '../ui/index.ts';
import { BASE, pageUrl } from '../ui/router.ts';
import { firstPageOf, PAGES, SECTIONS, sectionsFor } from './routes.ts';
import { switchTheme } from './theme.ts';

/** Someone whom a proxy or a certificate lets in has nothing to sign out of. */
export function Layout({ signOut }: { signOut: (() => Promise<void>) | undefined }): JSX.Element {
  const session = useSession();
  const status = useData((client) => client.status(), [], { pollMs: 3000, patienceMs: 10_000 });
  // Another tab may have signed in as somebody else, and all tabs share the cookie.
  const caller = status.data?.caller ?? session.caller;
  const signingOut = useAction(async () => signOut?.());
  const { path } = useLocation();
  const section = `/${path.split('/')[2]}`;
  const isClosed = SECTIONS.some((each) => each.path === section && !sectionsFor(caller.role).includes(each));

  const main = useRef<HTMLElement>(null);

  const shownPath = useRef(path);
  useEffect(() => {
    if (shownPath.current === path) return;
    shownPath.current = path;
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [path]);

  return (
    <SessionContext.Provider value={{ ...session, caller, status: status.data }}>
      <div class="shell">
        <header class="topbar">
          <a class="skip" href="#main">
            Skip to the content
          </a>
          <a class="brand" href={firstPageOf(caller.role)}>
            <img src="/ui/icon.svg" alt="" width={24} height={24} />
            Myrmex
          </a>
          <span class="who">
            <strong>{caller.name}</strong> <Badge>{caller.role}</Badge>
          </span>
          <Button kind="quiet" icon="theme" label="Switch between light and dark" onClick={switchTheme} />
          {signOut && <Button kind="quiet" icon="sign-out" label="Sign out" onClick={() => signingOut.run()} />}
          <HaltButton />
        </header>
        <Navigation section={section} />
        <main id="main" class="stack" tabIndex={-1} ref={main}>
          {status.error && (
            <Notice tone="warn" title="The gateway does not answer">
              {status.time && <Stale time={status.time} />}
              This page keeps trying.
            </Notice>
          )}
          {status.data?.unwritable?.map(({ message, advice }) => (
            <ErrorNotice
              key={message}
              error={{ message, detail: `Calls are refused until that is mended. ${advice}` }}
            />
          ))}
          <HaltBanners />
          <Contained key={path}>
            <Router>
              {Object.entries(PAGES).map(([pattern, page]) => (
                <Route key={pattern} path={BASE + pattern} component={isClosed ? ClosedPage : page} />
              ))}
              <Route default component={NoSuchPage} />
            </Router>
          </Contained>
        </main>
        <Announcements />
      </div>
    </SessionContext.Provider>
  );
}

function Navigation({ section }: { section: string }): JSX.Element {
  const { caller, status } = useSession();
  const counts: Record<string, number | undefined> = {
    '/approvals': status?.pending_approvals,
    '/schedules': status?.alerts?.firing,
  };
  return (
    <nav class="sidebar" aria-label="Main">
      {sectionsFor(caller.role).map(({ path, label, icon }) => (
        <a key={path} href={pageUrl([path.slice(1)])} aria-current={path === section ? 'page' : undefined}>
          <Icon name={icon} />
          {label}
          {Boolean(counts[path]) && <span class="count">{counts[path]}</span>}
        </a>
      ))}
      {status && <span class="version muted">Gateway {status.gateway.version}</span>}
    </nav>
  );
}

/** A page that throws must not take Halt down with it. */
function Contained({ children }: { children: JSX.Element }): JSX.Element {
  const [error] = useErrorBoundary((thrown) => console.error(thrown));
  if (!error) return children;
  return (
    <Page title="This page could not be shown">
      <ErrorNotice error={problemOf(error)} />
    </Page>
  );
}

function NoSuchPage(): JSX.Element {
  return (
    <Page title="No such page">
      <Empty title="Nothing lives at this address">
        Check the link, or go to the <a href={pageUrl(['fleet'])}>fleet</a>.
      </Empty>
    </Page>
  );
}

function ClosedPage(): JSX.Element {
  const { role } = useSession().caller;
  return (
    <Page title="Not for this role">
      <Empty title={`The role ${role} cannot open this page`}>
        Sign in with another token, or go to <a href={firstPageOf(role)}>your first page</a>.
      </Empty>
    </Page>
  );
}
