import { shorten } from '@myrmex/protocol';
import { decodeJwt, errors, type JWTPayload, jwtVerify } from 'jose';
import { GatewayError } from '../../base/errors.ts';
import { resourceOf, type Setup } from '../../base/settings.ts';
import type { Identity } from './identity.ts';
import { valuesOf } from './oidc-claims.ts';
import { nearestMisfits, ruleFor } from './oidc-jobs.ts';
import type { LoginSettings, OidcSettings } from './oidc-settings.ts';
import { type Providers, providerTrouble } from './providers.ts';
import { mappedAmong } from './role-map.ts';

/** With a shared secret for a key, whoever could check a token could also make one. */
const ALGORITHMS = [
  ...['RS', 'PS', 'ES'].flatMap((kind) => [256, 384, 512].map((bits) => kind + bits)),
  'EdDSA',
  'Ed25519',
];
/** A token that was issued just now must count although the gateway's clock is behind. */
const SKEW_SECONDS = 60;
const ALIAS_CLAIMS = ['email', 'preferred_username', 'upn'];

interface Parts {
  setup: Setup;
  providers: Providers;
  policy: () => { outside: { oidc: OidcSettings } };
  now: () => Date;
}

/** Checks tokens of the providers that the config names: those of people, and those that CI platforms give their jobs. */
export class OidcTokens {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** An MCP client asks for a token by the address that it was given. */
  get #resources(): string[] {
    const own = resourceOf(this.#parts.setup);
    return ['', '/', '/mcp', '/mcp/'].map((path) => own + path);
  }

  /** Undefined if it is no such token at all. */
  async verify(bearer: string): Promise<Identity | undefined> {
    const { login, jobs } = this.#parts.policy().outside.oidc;
    const issuer = login || jobs.length > 0 ? issuerIn(bearer) : undefined;
    if (issuer === undefined) return undefined;
    const people = login?.issuer === issuer ? login : undefined;
    const rules = jobs.filter((rule) => rule.issuer === issuer);
    if (!people && rules.length === 0) throw invalid(`its issuer ${quoted(issuer)} is not in the gateway's config`);

    const claims = await this.claimsOf(bearer, issuer);
    const given = (claim: string): string[] => valuesOf(claims, claim);
    const [subject, audiences] = [String(claims.sub), given('aud')];
    const rule = ruleFor(issuer, given, rules);
    if (rule) {
      const bound = ['aud', ...rule.claims.keys()].map((claim) => [claim, given(claim)]);
      return { way: 'job', issuer, subject, name: rule.name, aliases: [], facts: Object.fromEntries(bound) };
    }
    const isForPeople = people && [...people.audiences, ...this.#resources].some((each) => audiences.includes(each));
    // On GitLab any project's job can ask for any audience, and its token has the groups of whoever set it off.
    if (isForPeople && !('runner_environment' in claims)) return personIn(claims, people);
    const addressed = rules.filter(({ audience }) => audiences.includes(audience));
    if (!isForPeople && addressed.length === 0)
      throw invalid(`it is for the audience ${quoted(audiences.join(' '))}, and not for this gateway`);
    const misfits = nearestMisfits(addressed, given).map(
      (claim) => `, with ${claim} ${quoted(given(claim).join(' '))}`,
    );
    throw invalid(`no entry of oidc_jobs fits ${quoted(subject)}${misfits.join('')}`);
  }

  /** Checks who signed it, and that it is in date. It does not check whom it is for. */
  async claimsOf(bearer: string, issuer: string): Promise<JWTPayload> {
    const { providers, now } = this.#parts;
    const { keys } = await providers.get(issuer);
    const terms = { issuer, algorithms: ALGORITHMS, requiredClaims: ['exp', 'sub'], clockTolerance: SKEW_SECONDS };
    const { payload } = await jwtVerify(bearer, keys, { ...terms, currentDate: now() }).catch((error) => {
      if (error instanceof errors.JWTExpired) throw expired(error.payload, now());
      // The library's plain error, and those that are not its own, come of fetching the keys.
      const isAboutToken =
        error instanceof errors.JOSEError && !/^ERR_JOSE_GENERIC|JWKS_(TIMEOUT|INVALID)/.test(error.code);
      throw isAboutToken ? invalid(shorten(error.message, 200)) : providerTrouble(issuer, error);
    });
    if (Number(payload.exp) * 1000 <= now().getTime()) throw expired(payload, now());
    if ('events' in payload) throw invalid('it tells of an event, such as a logout');
    if ('cnf' in payload) throw invalid("it is bound to its holder's key, and the gateway takes only bearer tokens");
    return payload;
  }
}

/** For the claims of a token that has been checked. */
export function personIn(claims: JWTPayload, { issuer, nameClaim, roleClaim, byGroup }: LoginSettings): Identity {
  const subject = String(claims.sub);
  // Grants and halts go by name, and anyone can type an address that is not theirs.
  const isDoubted = nameClaim === 'email' && valuesOf(claims, 'email_verified').includes('false');
  const [name = subject] = isDoubted ? [] : valuesOf(claims, nameClaim);
  const aliases = ALIAS_CLAIMS.flatMap((claim) => valuesOf(claims, claim).slice(0, 1));
  const facts = { [roleClaim]: mappedAmong(valuesOf(claims, roleClaim), byGroup) };
  return { way: 'oidc', issuer, subject, name, aliases, facts };
}

function issuerIn(bearer: string): string | undefined {
  try {
    const { iss } = decodeJwt(bearer);
    return typeof iss === 'string' ? iss : undefined;
  } catch {
    return undefined;
  }
}

function expired({ exp = 0 }: JWTPayload, now: Date): GatewayError {
  const when = `at ${new Date(exp * 1000).toJSON()}, and the gateway's clock reads ${now.toISOString()}`;
  return new GatewayError('TOKEN_EXPIRED', `the token expired ${when}; log in again`);
}

function invalid(why: string): GatewayError {
  return new GatewayError('TOKEN_INVALID', `the token is refused: ${why}`);
}

function quoted(text: string): string {
  return JSON.stringify(shorten(text, 200));
}
