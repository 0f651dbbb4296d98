import { type AuditRow, type LogVerdict, printable, shownRow, shownVerdict } from '@myrmex/protocol';

/** One record of RFC 4180, in which no cell can run as a formula. */
export function csvLine(cells: readonly unknown[]): string {
  return `${cells.map(csvCell).join(',')}\r\n`;
}

function csvCell(value: unknown): string {
  if (value === undefined || value === null) return '';
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  // A spreadsheet runs such a cell as a formula, quoted or not, and some trim spaces first.
  const inert = printable(/^ *[=+\-@\t\r]/.test(text) ? `'${text}` : text);
  // Where the list separator is a semicolon, an unquoted one would start a new cell.
  return /[",;]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

const CALL_COLUMNS = [
  ...['time', 'caller', 'host', 'command', 'tier', 'outcome', 'reason', 'approver', 'via', 'campaign', 'note'],
  ...['status', 'exit_code', 'duration_ms', 'call_id', 'token_id', 'approval_id', 'log_verdicts'],
];

/** A spreadsheet has no place above its rows, so each row carries the verdicts of the logs that it comes from. */
export function callsCsv(rows: readonly AuditRow[], logs: readonly LogVerdict[]): string {
  const headlines = new Map<string | null, string[]>();
  for (const log of logs)
    headlines.set(log.agent_id, [...(headlines.get(log.agent_id) ?? []), shownVerdict(log).headline]);
  const records = rows.map((row) => {
    const log_verdicts = [...new Set([null, row.agent_id])].flatMap((id) => headlines.get(id) ?? []).join('. ');
    const cells: Record<string, unknown> = { ...row, ...shownRow(row), time: row.time, log_verdicts };
    return CALL_COLUMNS.map((name) => cells[name]);
  });
  // Without the byte-order mark, Excel reads the file in the machine's own code page.
  return `\ufeff${[CALL_COLUMNS, ...records].map(csvLine).join('')}`;
}
