import * as z from 'zod';

export const SignInOptions = z.object({
  oidc: z
    .object({
      issuer: z.string(),
      client_id: z
        .string()
        .nullable()
        .describe('The public client of the CLI. Null while the only client has a secret; set oidc_cli_client_id.'),
      scopes: z.array(z.string()).describe('Add offline_access for a refresh token.'),
      audiences: z
        .array(z.string())
        .describe('A JWT counts if it is for one of these, as an ID token of client_id is.'),
    })
    .nullable(),
  dashboard: z
    .object({
      origin: z.string().optional().describe('The only one at which it can, if the gateway has a public_url.'),
    })
    .optional()
    .describe('There if the dashboard can log people in at the provider.'),
  is_vouched: z
    .boolean()
    .optional()
    .describe('True if this request came through the trusted proxy, or with a certificate.'),
});
export type SignInOptions = z.infer<typeof SignInOptions>;

/** The provider sends a browser back to this page of the dashboard. */
export const SIGN_IN_RETURN_PATH = '/ui/callback';

export const SignInRequest = z.strictObject({
  afresh: z.boolean().default(false).describe('Has the provider ask who it is, even if someone is logged in there.'),
});

export const BegunSignIn = z.object({
  url: z.string().describe('Where the browser goes next.'),
  ticket: z.string().describe('A secret that the tab keeps until it is back.'),
});
export type BegunSignIn = z.infer<typeof BegunSignIn>;

export const SignInAnswer = z.strictObject({
  ticket: z.string().max(200),
  answer: z.string().max(16_384).describe('The query or the fragment with which the provider sent the browser back.'),
});
export type SignInAnswer = z.infer<typeof SignInAnswer>;
