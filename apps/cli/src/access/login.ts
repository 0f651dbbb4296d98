import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { ClientError } from '@myrmex/client';
import { TLS_ADVICE } from '@myrmex/client/node';
import { EXIT, type Principal } from '@myrmex/protocol';
import { Option } from 'commander';
import { CliError, tryFile } from '../base/cli-error.ts';
import type { CommandDefinition, Context } from '../base/command.ts';
import { readFlagFile, readStdin } from '../base/files.ts';
import { countUpTo, duration } from '../base/option-values.ts';
import type { CertificatePaths, SavedLogin } from '../credentials/login-format.ts';
import { withLoginLock } from '../credentials/login-lock.ts';
import { normalUrl, readLoginFor, saveLogin } from '../credentials/saved-login.ts';
import type { Offer, SignInChoices } from '../credentials/sign-in.ts';
import { MAX_TOKEN_BYTES, readTokenFile } from '../credentials/token-file.ts';
import { type Address, connect, isPlain, resolveAddress } from '../gateway/connection.ts';
import type { Output } from '../terminal/output.ts';

type Options = SignInChoices & { tokenFile?: string; sso?: true };
type Credential = Pick<SavedLogin, 'token' | 'provider'>;

export const login: CommandDefinition<Options> = {
  name: 'login',
  summary: "Log in at the gateway's provider, or with a token or a certificate, and save that for later commands",
  examples: [
    'myrmex login --url https://gateway.example:8080    # at its provider, or else asks for a token',
    'myrmex login --url http://127.0.0.1:8080 --token-file gw/admin.token',
    'myrmex login --url https://gateway.example:8080 --ca tls_cert.pem --cert alice.pem --key alice.key',
  ],
  configure: (command) =>
    command
      .option('--token-file <file>', 'read the token from this file, or with - from stdin or a hidden prompt')
      .option('--sso', 'log in at the provider, whatever MYRMEX_TOKEN, stdin or --cert hold')
      .option('--browser', 'the same, with a browser on this machine (default: on a desktop)')
      .addOption(
        new Option('--device', 'the same, with a code for a browser anywhere').conflicts(['browser', 'redirectPort']),
      )
      .option('--no-open', 'only print the address of the login page')
      .option('--no-offline', 'do not ask for offline_access, for a provider that denies you that scope')
      .option('--redirect-port <port>', 'where on 127.0.0.1 the browser comes back (default: any)', countUpTo(65_535))
      .option('--timeout <duration>', 'how long to wait for you at the provider (default: 5m)', duration('1s', '1h')),
  async run(context, options) {
    const { flags, environment, output } = context;
    const given = resolveAddress(flags, environment);
    const [url, path] = [normalUrl(given.url), environment.loginPath()];
    const address = { ...given, url, certificate: lastingPaths(given.certificate) ?? proxyCertificate(url, context) };
    const { credential, caller } = await firstAccepted(address, await obtainCredentials(address, options, context));
    await withLoginLock(path, () => saveLogin(path, { ...address, ...credential }));
    output.result({ url, caller, path }, [`Logged in to ${url} as ${caller.name} (${caller.role}). Saved in ${path}.`]);
    if (credential.provider && credential.provider.refresh_token === undefined) {
      const end = new Date(credential.provider.expires_at_ms).toISOString();
      output.note(`The provider gave no refresh token, so this login ends at ${end}.`);
    }
    if (credential.provider && (environment.variables.token ?? environment.variables.tokenFile) !== undefined)
      output.note('MYRMEX_TOKEN or MYRMEX_TOKEN_FILE is set, and outranks this login until you unset it.');
    return EXIT.yes;
  },
};

/** The files are named and not copied, so that a renewed certificate is used, and the key stays in one place. */
function lastingPaths(paths: CertificatePaths | undefined): CertificatePaths | undefined {
  const lasting = (path: string): string => {
    if (tryFile(`read ${path}`, () => statSync(path)).isFile()) return resolve(path);
    throw new CliError('BAD_FILE', `${path} is not a file, and a login saves only the paths of --cert and --key`);
  };
  return paths && { cert: lasting(paths.cert), key: paths.key === undefined ? undefined : lasting(paths.key) };
}

/** A certificate that was saved beside a token is for a proxy, which will want it for the next token too. */
function proxyCertificate(url: string, { environment }: Context): CertificatePaths | undefined {
  try {
    const saved = readLoginFor(url, environment.loginPath());
    return (saved?.token ?? saved?.provider) ? lastingPaths(saved?.certificate) : undefined;
  } catch {
    // A new login is the cure for one that is damaged, or whose files are gone.
    return undefined;
  }
}

/** Some providers put a person's groups into only one of their two tokens. */
async function firstAccepted(
  address: Address,
  [credential = {}, ...others]: Credential[],
): Promise<{ credential: Credential; caller: Principal }> {
  const { client } = connect({ ...address, token: credential.provider?.token ?? credential.token ?? null });
  try {
    return { credential, caller: (await client.status()).caller };
  } catch (error) {
    if (!(error instanceof ClientError) || error.httpStatus !== 401) throw error;
    if (others.length > 0) return firstAccepted(address, others);
    if (!credential.provider) throw error;
    const detail =
      error.info.detail ?? 'The provider knows you, but the gateway does not let you in. Nothing was saved.';
    throw new ClientError(error.fate, { ...error.info, detail }, error.httpStatus);
  }
}

async function obtainCredentials(address: Address, options: Options, context: Context): Promise<Credential[]> {
  const { tokenFile, sso, browser, device } = options;
  if ([context.flags.token, tokenFile, sso ?? browser ?? device].filter((each) => each !== undefined).length > 1)
    throw new CliError('USAGE', "pass only one of --token, --token-file and a flag for the provider's login");
  const atProvider = async (offer: Offer): Promise<Credential[]> => {
    const { signIn } = await import('../credentials/sign-in.ts');
    return (await signIn(offer, options, context)).map((provider) => ({ provider }));
  };
  if (sso ?? browser ?? device) return atProvider(await offerOf(address));
  const named = await namedToken(context, tokenFile);
  if (named !== undefined) return [withToken(named)];
  if (address.certificate && (context.flags.cert ?? context.environment.variables.cert)) return [{}];

  const { isTTY } = context.environment.stdin();
  const piped = isTTY ? '' : await tokenFromStdin(context);
  if (piped.trim()) return [withToken(piped)];
  if (context.environment.allVariables.ACTIONS_ID_TOKEN_REQUEST_URL) {
    const advice = 'Set MYRMEX_URL, and each command asks the runner for a token by itself.';
    throw new CliError('USAGE', 'no token was given, and a job on GitHub Actions needs no login', advice);
  }
  const offer = await offerOf(address).catch(unlessUnreached);
  if (offer) return atProvider(offer);
  return [withToken(isTTY ? await tokenFromStdin(context) : piped)];
}

async function offerOf(address: Address): Promise<Offer> {
  const { url } = address;
  if (isPlain(url))
    throw new CliError('USAGE', `a provider's token cannot be used on a plain port, such as ${url}`, TLS_ADVICE);
  const { oidc } = await connect({ ...address, token: null }).client.signInOptions();
  if (oidc?.client_id) return { ...oidc, client_id: oidc.client_id };
  const [lacks, key] = oidc ? ['public client at its provider', 'oidc_cli_client_id'] : ['provider', 'oidc_issuer'];
  throw new CliError('USAGE', `the gateway at ${url} has no ${lacks}`, `Use a token, or have its admin set ${key}.`);
}

/** An older gateway, or a proxy in front of it, refuses the question. A token may still get in there. */
function unlessUnreached(error: unknown): undefined {
  const wasAnswered = error instanceof ClientError && error.httpStatus !== undefined;
  if (!wasAnswered && !(error instanceof CliError)) throw error;
}

function withToken(text: string): Credential {
  const token = text.trim();
  if (token) return { token };
  throw new CliError('USAGE', 'the token is empty; pass --token-file FILE, or pipe the token to stdin');
}

async function namedToken(context: Context, file: string | undefined): Promise<string | undefined> {
  if (file === '-') return tokenFromStdin(context);
  if (file !== undefined) return readFlagFile('--token-file', file, MAX_TOKEN_BYTES).toString();
  const { token, tokenFile } = context.environment.variables;
  return context.flags.token ?? token ?? (tokenFile && readTokenFile(tokenFile));
}

async function tokenFromStdin({ environment, output }: Context): Promise<string> {
  const stdin = environment.stdin();
  return stdin.isTTY ? hiddenPrompt('Token: ', stdin, output) : (await readStdin(stdin, MAX_TOKEN_BYTES)).toString();
}

/** Reads one line from a terminal without showing it. Ctrl-C and Ctrl-D give an empty one. */
function hiddenPrompt(question: string, input: NodeJS.ReadStream, output: Output): Promise<string> {
  // In terminal mode readline turns the echo off, and with no output it has nowhere to echo to itself.
  const reader = createInterface({ input, terminal: true });
  output.writeError(question);
  return new Promise<string>((done) => {
    reader.once('line', done).once('close', () => done(''));
  }).finally(() => {
    reader.close();
    output.writeError('\n');
  });
}
