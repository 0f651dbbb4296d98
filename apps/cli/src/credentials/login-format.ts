import * as z from 'zod';

/** The times are those of this machine's clock, in milliseconds. */
const ProviderLogin = z.object({
  issuer: z.url(),
  client_id: z.string(),
  subject: z.string(),
  /** Which of the provider's two tokens the gateway takes. */
  sends: z.enum(['access_token', 'id_token']),
  token: z.string(),
  renew_at_ms: z.number(),
  expires_at_ms: z.number(),
  refresh_token: z.string().optional(),
});
export type ProviderLogin = z.infer<typeof ProviderLogin>;

const CertificatePaths = z.object({ cert: z.string(), key: z.string().optional() });
export type CertificatePaths = z.infer<typeof CertificatePaths>;

/** `ca` is the PEM text itself, so that the login outlives the file it was read from. */
export const Version1 = z.object({ version: z.literal(1), url: z.url(), token: z.string(), ca: z.string().optional() });
export const Version2 = Version1.extend({
  version: z.literal(2),
  token: z.string().optional(),
  certificate: CertificatePaths.optional(),
  provider: ProviderLogin.optional(),
});
export const NewerLogin = z.object({ version: z.int().gt(2) });

export type SavedLogin = Omit<z.infer<typeof Version2>, 'version'>;
