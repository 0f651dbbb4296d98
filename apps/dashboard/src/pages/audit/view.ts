import { createContext } from 'preact';
import { useLayoutEffect } from 'preact/hooks';

/** What each tab is given. */
export interface ViewProps {
  agent: string | undefined;
  /** Whose log is meant where no host is. It is set only if there are several gateways. */
  gateway: string | undefined;
  onDoubt(doubt: string | undefined): void;
}

/** The ids of the gateways, if there are several. */
export const Gateways = createContext<readonly string[]>([]);

export const PAGE_ROWS = 50;
/** One request searches a bounded part of a log, and may find nothing there. */
export const REQUESTS_PER_PAGE = 10;

/** Tells the verdict above what is wrong here, for as long as it is shown. */
export function useDoubt(doubt: string | undefined, onDoubt: ViewProps['onDoubt']): void {
  useLayoutEffect(() => {
    onDoubt(doubt);
    return () => onDoubt(undefined);
  }, [doubt]);
}
