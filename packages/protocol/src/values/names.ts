import * as z from 'zod';

/** Stands for the gateway itself where a host's id is expected. So no host or upstream server may have it. */
export const GATEWAY = 'gateway';

export const AgentId = z
  .string()
  .regex(/^[A-Za-z0-9]([A-Za-z0-9._-]{0,126}[A-Za-z0-9])?$/, {
    error: 'an agent id is 1 to 128 letters, digits, ".", "_" or "-", and starts and ends with a letter or digit',
  })
  .refine((id) => !id.includes('__'), { error: 'an agent id may not hold "__", which separates it from a tool name' })
  .refine((id) => id.toLowerCase() !== GATEWAY, { error: `the agent id "${GATEWAY}" is reserved` });

export const Tag = z.string().regex(/^[A-Za-z0-9][A-Za-z0-9._:=/-]{0,63}$/, {
  error: 'a tag is 1 to 64 letters, digits or "._:=/-", and starts with a letter or digit',
});

/** Who holds a token. Only ASCII, so that two names that look alike to an approver are alike. */
export const PersonName = z.string().regex(/^[A-Za-z0-9]([A-Za-z0-9 ._@+-]{0,62}[A-Za-z0-9])?$/, {
  error: 'a name is 1 to 64 ASCII letters, digits, spaces or "._@+-", and starts and ends with a letter or digit',
});

/** A task of the gateway's config calls under this and its own name. */
export const TASK_CALLER_PREFIX = 'schedule.';

/** Whoever held a token in a task's name could use the task's standing grants. */
export const TokenName = PersonName.refine((name) => !name.toLowerCase().startsWith(TASK_CALLER_PREFIX), {
  error: `names that start with "${TASK_CALLER_PREFIX}" are kept for scheduled tasks`,
});

export const Label = z.string().regex(/^[^\p{C}]{1,200}$/u, { error: 'expected one line of 1 to 200 characters' });

/** The id of a call, token or other record. */
export const Id = z.string().regex(/^[A-Za-z0-9_-]{1,64}$/, { error: 'an id is 1 to 64 letters, digits, "_" or "-"' });

export const GatewayId = z
  .string()
  .regex(/^[A-Za-z0-9._-]{1,64}$/, { error: 'expected 1 to 64 letters, digits, ".", "_" or "-"' });

/** A SHA-256 digest, a nonce or an Ed25519 public key. */
export const Hex32 = z.string().regex(/^[0-9a-f]{64}$/, { error: 'expected 64 lower-case hex digits' });

export const Signature = z.string().regex(/^[0-9a-f]{128}$/, { error: 'expected 128 lower-case hex digits' });

export const Timestamp = z.iso.datetime();
