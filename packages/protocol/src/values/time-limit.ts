/**
 * Aborts when `signal` does, or after this time. `AbortSignal.timeout` will not do inside `AbortSignal.any`, since
 * Node.js 20 may collect it before it fires.
 */
export function withTimeLimit(signal: AbortSignal, ms: number): AbortSignal {
  const limit = AbortSignal.timeout(ms);
  // A timeout that has a listener is kept until it fires.
  limit.addEventListener('abort', () => {});
  return AbortSignal.any([signal, limit]);
}
