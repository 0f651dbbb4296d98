import type { StartedSession } from '@myrmex/protocol';

/** Storage may be switched off. What is kept then lasts until the page is left. */
export function tryStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

// Unlike a cookie, local storage belongs to one origin, port included. All tabs share it, as they share the cookie.
const KEY = 'myrmex-page-key';

type PageKeys = Pick<StartedSession, 'page_key' | 'answer_key'>;

let ofThisTab: string | undefined;

export function pageKeys(): PageKeys | undefined {
  const [page_key, answer_key] = (tryStorage((storage) => storage.getItem(KEY)) ?? ofThisTab)?.split(' ') ?? [];
  return page_key ? { page_key, answer_key } : undefined;
}

/** They are one item, so that another tab never reads halves of two logins. */
export function keepPageKeys(keys: PageKeys | undefined): void {
  const item = keys && `${keys.page_key} ${keys.answer_key ?? ''}`.trim();
  ofThisTab = item;
  tryStorage((storage) => (item === undefined ? storage.removeItem(KEY) : storage.setItem(KEY, item)));
}

/** Calls back when another tab has signed in. */
export function onNewPageKey(listener: () => void): void {
  addEventListener('storage', ({ key, newValue }) => key === KEY && newValue !== null && listener());
}

const WANTED_KEY = 'myrmex-wanted-page';
const WANTED_MS = 3_600_000;

/** A login link often opens in another tab, which should go to the page that asked for the login. */
export function keepWantedPage(address: string | undefined): void {
  tryStorage((storage) =>
    address ? storage.setItem(WANTED_KEY, `${Date.now()} ${address}`) : storage.removeItem(WANTED_KEY),
  );
}

export function wantedPage(): string | undefined {
  const [since, address] = tryStorage((storage) => storage.getItem(WANTED_KEY))?.split(' ') ?? [];
  return Date.now() - Number(since) < WANTED_MS && address?.startsWith('/ui/') ? address : undefined;
}

// Session storage belongs to one tab of one origin, so a sign-in ends only where it began.
const TICKET_KEY = 'myrmex-sign-in';

/** Says whether it could be kept. */
export function keepTicket(ticket: string): boolean {
  tryStorage(() => sessionStorage.setItem(TICKET_KEY, ticket));
  return tryStorage(() => sessionStorage.getItem(TICKET_KEY)) === ticket;
}

export function takeTicket(): string {
  const ticket = tryStorage(() => sessionStorage.getItem(TICKET_KEY));
  tryStorage(() => sessionStorage.removeItem(TICKET_KEY));
  return ticket ?? '';
}
