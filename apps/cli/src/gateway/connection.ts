import { type Client, type ClientOptions, createClient, type TokenSource, withTokens } from '@myrmex/client';
import { type ClientCertificate, NodeTransport, parseCertificates, TLS_ADVICE } from '@myrmex/client/node';
import { gatewayUrlProblem, LIMITS } from '@myrmex/protocol';
import { CliError } from '../base/cli-error.ts';
import type { Environment, GatewaySettings } from '../base/command.ts';
import { readFlagFile } from '../base/files.ts';
import { certificateSource } from '../credentials/client-certificate.ts';
import type { CertificatePaths } from '../credentials/login-format.ts';
import { readLogin, readLoginFor } from '../credentials/saved-login.ts';
import { findToken } from '../credentials/token-choice.ts';
import type { Output } from '../terminal/output.ts';
import { findBackground, outdatedNote } from './background-record.ts';

export interface Address {
  url: string;
  /** PEM text. */
  ca?: string | undefined;
  certificate?: CertificatePaths | undefined;
}

export interface Login extends Address {
  token: string | TokenSource | null;
}

export interface Connection {
  client: Client;
  /** For a request that `client` has no method for. */
  options: ClientOptions;
  certificate: (() => ClientCertificate) | undefined;
  close(): void;
}

export function connect(
  { url, token: given, ca, certificate: paths }: Login,
  traceHeaders?: ClientOptions['traceHeaders'],
): Connection {
  const token = typeof given === 'string' ? given : null;
  const certificate = paths && certificateSource(paths);
  const direct = new NodeTransport({ token, ca: parseCertificates(ca ?? ''), certificate });
  const transport = typeof given === 'function' ? withTokens(direct, given) : direct;
  const client = createClient({ url, token, transport, traceHeaders });
  return { client, options: { url: client.url, token, transport }, certificate, close: () => direct.close() };
}

/** Half a login counts too, so that it is reported, and never taken for a wish to use the background gateway. */
export function isGatewayNamed(flags: GatewaySettings, { variables, loginPath }: Environment): boolean {
  const given = [flags, variables].some(
    ({ url, token, tokenFile, ca, cert, key }) => (url ?? token ?? tokenFile ?? ca ?? cert ?? key) !== undefined,
  );
  return given || readLogin(loginPath()) !== undefined;
}

/**
 * The admin of the gateway of "local start", if that runs and no other is named. A plugin may have started it, and a
 * halt in a shell that has lost its variables must not pass for one of the real fleet. So this is never silent.
 */
export function backgroundLogin(flags: GatewaySettings, environment: Environment, output: Output): Login | undefined {
  const record = isGatewayNamed(flags, environment) ? undefined : findBackground(environment);
  if (!record) return undefined;
  output.note(`myrmex: no gateway is named, so this goes to your local one, at ${record.url}.`);
  const outdated = outdatedNote(record);
  if (outdated) output.note(`myrmex: ${outdated}`);
  return { url: record.url, token: record.token };
}

/** Flags outrank variables, which outrank the saved login. */
export function resolveLogin(flags: GatewaySettings, environment: Environment): Login {
  const address = resolveAddress(flags, environment);
  const { url } = address;
  const certificate = address.certificate ?? (isPlain(url) ? undefined : savedCertificate(url, flags, environment));
  return { ...address, certificate, token: findToken({ url, certificate }, flags, environment) };
}

/** The certificate is only one that a flag or a variable names. */
export function resolveAddress(flags: GatewaySettings, environment: Environment): Address {
  const { variables, loginPath } = environment;
  const url = flags.url ?? variables.url ?? readLogin(loginPath())?.url;
  if (url === undefined) {
    const advice = 'Pass --url, set MYRMEX_URL, or run "myrmex login --url URL". To try Myrmex out, run "myrmex demo".';
    throw new CliError('USAGE', 'no gateway is named', advice);
  }
  const problem = gatewayUrlProblem(url);
  if (problem) throw new CliError('USAGE', `bad gateway URL (--url or MYRMEX_URL): ${problem}`);
  if (isPlain(url)) {
    if ((flags.cert ?? flags.key) === undefined) return { url };
    throw new CliError('USAGE', `a client certificate needs TLS, and ${url} has none`, TLS_ADVICE);
  }
  const caPath = flags.ca ?? variables.ca;
  const ca = caPath === undefined ? readLoginFor(url, loginPath())?.ca : readCertificates(caPath);
  return { url, ca, certificate: givenCertificate(flags, variables) };
}

export function isPlain(url: string): boolean {
  return new URL(url).protocol === 'http:';
}

/** MYRMEX_KEY is the key of MYRMEX_CERT where that is set, and so not of a certificate that a flag names. */
function givenCertificate(flags: GatewaySettings, variables: GatewaySettings): CertificatePaths | undefined {
  const cert = flags.cert ?? variables.cert;
  const key = flags.key ?? ((variables.cert ?? cert) === cert ? variables.key : undefined);
  if (cert !== undefined) return { cert, key };
  if (key === undefined) return undefined;
  throw new CliError('USAGE', '--key or MYRMEX_KEY names a key, but neither --cert nor MYRMEX_CERT its certificate');
}

/** A saved login or certificate that cannot be read does not stop someone who brings a token. */
function savedCertificate(url: string, flags: GatewaySettings, environment: Environment): CertificatePaths | undefined {
  const { token, tokenFile } = environment.variables;
  const read = (): CertificatePaths | undefined => readLoginFor(url, environment.loginPath())?.certificate;
  if ((flags.token ?? token ?? tokenFile) === undefined) return read();
  try {
    const paths = read();
    if (paths) certificateSource(paths);
    return paths;
  } catch {
    return undefined;
  }
}

function readCertificates(path: string): string {
  const certificates = parseCertificates(readFlagFile('--ca', path, LIMITS.config_bytes).toString());
  if (certificates.length > 0) return certificates.join('');
  const advice =
    "Name the tls_cert.pem beside the gateway's config, or the certificate of the authority that signed it.";
  throw new CliError('BAD_FILE', `--ca ${path} holds no sound PEM certificate`, advice);
}
