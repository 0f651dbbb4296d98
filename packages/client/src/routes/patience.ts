/** Longer than the gateway waits for a host, so that its own verdict on a lost call arrives first. */
export const CALL_DEADLINE_MS = 95_000;
export const WAITING_FOR_HOSTS = { deadlineMs: CALL_DEADLINE_MS };
export const UPLOADING = { deadlineMs: 95_000 };
/** For requests that have the gateway go through all the evidence of a run. */
export const VERIFYING = { deadlineMs: 600_000 };
export const READING = { onlyReads: true } as const;
