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
  job_audiences: z.array(z.string()).describe('What a CI job may ask its platform for.'),
});
export type SignInOptions = z.infer<typeof SignInOptions>;
