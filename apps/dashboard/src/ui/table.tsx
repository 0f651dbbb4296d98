import type { ComponentChildren, JSX } from 'preact';
import { LinkButton } from './button.tsx';
import { type Option, SearchField, SelectField } from './fields.tsx';
import { urlWith, useQuery } from './router.ts';

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  /** `number` is set to the right, `tight` takes no more room than it needs, `wide` most, and `actions` has no visible title. */
  kind?: 'number' | 'tight' | 'wide' | 'actions';
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  /** Without it, a row is known by its place. */
  rowKey?(row: Row): string | number;
  /** Shown in place of a table without rows. */
  empty?: JSX.Element;
}

/** On a phone each row becomes a block, with the titles beside its values. */
export function Table<Row>({ label, columns, rows, rowKey, empty }: Props<Row>): JSX.Element {
  if (rows.length === 0 && empty) return empty;
  return (
    <table class="table" aria-label={label}>
      <thead>
        <tr>
          {columns.map(({ title, kind }) => (
            <th key={title} scope="col" class={kind}>
              <span class={kind === 'actions' ? 'unseen' : undefined}>{title}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={rowKey?.(row) ?? index}>
            {columns.map(({ title, kind, cell }) => (
              <td key={title} class={kind} data-title={title}>
                <div>{cell(row)}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

interface PagerProps {
  param: string;
  next: string | number | null;
  /** Another parameter that has moved this page away from the first. Both links drop it. */
  jump?: string | undefined;
}

/** Keeps the server's cursor in the address, as `param`, so that the browser's Back gives the page before. */
export function Pager({ param, next, jump }: PagerProps): JSX.Element | null {
  const [query] = useQuery();
  const isFirst = !query[param] && !(jump && query[jump]);
  const pageAt = (cursor?: string): string => urlWith({ ...(jump && { [jump]: undefined }), [param]: cursor });
  if (isFirst && next === null) return null;
  return (
    <div class="pager row end">
      {!isFirst && <LinkButton href={pageAt()}>First page</LinkButton>}
      {next !== null && <LinkButton href={pageAt(String(next))}>Next page</LinkButton>}
    </div>
  );
}

interface Filter {
  param: string;
  label: string;
  placeholder?: string;
  /** Without options the filter takes any text. The value '' stands for no filter. */
  options?: readonly Option[];
}

interface FiltersProps {
  filters: Filter[];
  cursor: string | string[];
  /** Fields of the page's own, which come first. */
  children?: ComponentChildren;
}

/** Filters that live in the address. A change drops `cursor`, and so goes back to the first page. */
export function Filters({ filters, cursor, children }: FiltersProps): JSX.Element {
  const [query, setQuery] = useQuery();
  const firstPage = Object.fromEntries([cursor].flat().map((param) => [param, undefined]));
  return (
    <div class="filters">
      {children}
      {filters.map(({ param, options, label, placeholder }) => {
        const onChange = (value: string): void => setQuery({ [param]: value, ...firstPage }, { replace: true });
        const field = { label, onChange, value: query[param] ?? '' };
        return options ? (
          <SelectField key={param} {...field} options={options} />
        ) : (
          <SearchField key={param} {...field} placeholder={placeholder} />
        );
      })}
    </div>
  );
}
