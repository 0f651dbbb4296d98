/** With this, a gateway that traces can show the command that sent a request, which has no tracer of its own. */
export const COMMAND_HEADER = 'x-myrmex-command';

export interface SendingCommand {
  /** Its name alone, such as `campaign start`. */
  command: string;
  /** The same in all its requests. It counts only where no `traceparent` comes with them. */
  traceId: string;
  /** The time since its process started. */
  ageMs: number;
}

export function commandHeaderOf({ command, traceId, ageMs }: SendingCommand): string {
  return `${command};${traceId};${Math.round(ageMs)}`;
}

export function readCommandHeader(header: unknown): SendingCommand | undefined {
  const form = /^([a-z][a-z -]{0,31});(?!0{32})([0-9a-f]{32});(\d{1,8})$/;
  const [, command, traceId, age] = (typeof header === 'string' && form.exec(header)) || [];
  return command && traceId ? { command, traceId, ageMs: Number(age) } : undefined;
}
