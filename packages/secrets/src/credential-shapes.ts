interface Shape {
  kind: string;
  /** The group `secret`, if there is one, ends the match and is all that needs hiding. */
  pattern: RegExp;
  isReal?(secret: string, following: string): boolean;
}

export interface Found {
  kind: string;
  start: number;
  end: number;
}

/** A credential does not start inside a word, though it may follow an escape such as the `\n` of JSON. */
const START = String.raw`(?:(?<![\w-])|(?<=\\[nrt]))`;
const PLACEHOLDER = /example|placeholder|your[_-]|dummy|redacted|x{6}|0{8}|\*{3}|\.{3}/i;
const STOCK_PASSWORD = /^(?:my|your|db|the|some)?[_-]?(?:pass(?:w(?:or)?d)?|pwd?|secret|token|test|changeme)\d{0,4}$/i;
const STOCK_HOST = /^@(?:localhost|127\.0\.0\.1|\[::1\]|(?:[\w-]+\.)*example(?:\.(?:com|org|net))?)(?![\w.-])/;

function token(kind: string, prefix: RegExp, rest: RegExp, isReal: (secret: string) => boolean = () => true): Shape {
  const literal = `(?:${prefix.source})`;
  return {
    kind,
    // Looking behind only once the prefix has matched lets the engine skip through ordinary text.
    pattern: new RegExp(`${literal}(?<=${START}${literal})${rest.source}`, 'g'),
    isReal: (secret) => !PLACEHOLDER.test(secret) && isReal(secret),
  };
}

function looksRandom(text: string): boolean {
  return /\d/.test(text) && /[A-Za-z0-9]{16}/.test(text);
}

function isRealPassword(password: string, following: string): boolean {
  if (PLACEHOLDER.test(password) || STOCK_PASSWORD.test(password) || STOCK_HOST.test(following)) return false;
  return !/^(?:[$%].*|[a-z_-]+|[A-Z_]+)$/.test(password);
}

// The text may be hostile. Every pattern begins with a literal, and whatever can still fail after it is bounded.
const SHAPES: readonly Shape[] = [
  {
    kind: 'private key',
    pattern:
      /-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:(?!-----)[\s\S]){0,160}?[A-Za-z0-9+/]{40}(?:[A-Za-z0-9+/=\s\\]*-----END [A-Z0-9 ]{0,40}-----|(?:[A-Za-z0-9+/=\r\n]|\\[rn]){0,16384})/g,
  },
  token('AWS access key', /AKIA|ASIA/, /[A-Z2-7]{16}(?![A-Za-z0-9+/])/),
  token(
    'AWS secret key',
    /aws_secret_access_key|AWS_SECRET_ACCESS_KEY|SecretAccessKey/,
    /[\\"' :=]{1,8}(?<secret>[A-Za-z0-9+/]{40})/,
  ),
  token('Azure storage key', /AccountKey=/, /(?<secret>[A-Za-z0-9+/]{86}==)/),
  token('Google credential', /AIza/, /[\w-]{35}(?![\w-])/),
  token('Google credential', /GOCSPX-|ya29\./, /[\w-]{28,2048}/),
  token('model API key', /sk-/, /[\w-]{32,512}/, looksRandom),
  token('model API key', /gsk_|xai-|pplx-|hf_|r8_/, /[A-Za-z0-9]{34,128}/, (text) => /[A-Z]/.test(text)),
  token('Stripe key', /[sr]k_live_/, /[A-Za-z0-9]{20,256}/),
  token('GitHub token', /gh[pousr]_/, /[A-Za-z0-9]{36,255}/),
  token('GitHub token', /github_pat_/, /\w{60,255}/),
  token('GitLab token', /glpat-/, /[\w-]{20,255}/),
  token('Vault token', /hv[sbr]\./, /[\w-]{24,1024}/, (text) => /\d/.test(text) && /[A-Z]/.test(text)),
  token('Slack token', /xox[abeprs]-|xapp-/, /\d[A-Za-z0-9-]{20,255}/),
  token('Slack webhook', /hooks\.slack\.com\/services\//, /(?<secret>T\w{8,12}\/B\w{8,12}\/\w{24})/),
  token('npm token', /npm_/, /[A-Za-z0-9]{36}(?!\w)/),
  token('npm token', /(?:_authToken|_auth|_password)=/, /"?(?<secret>[A-Za-z0-9+/=-]{12,2048})/, (text) =>
    /\d|=$/.test(text),
  ),
  token('PyPI token', /pypi-AgE/, /[\w-]{50,1024}/),
  token('JSON web token', /eyJ/, /[\w-]{10,2048}\.eyJ[\w-]{10,8192}\.[\w-]{20,2048}/),
  token('Myrmex join token', /myrmex-(?:join|gateway)-v1\.eyJ/, /[\w-]{100,4096}/),
  {
    kind: 'password in a URL',
    pattern: /:\/\/[^\s:/@"'`]{0,128}:(?<secret>[^\s/@"'`<>{}()[\]\\]{6,256})(?=@[\w[])/g,
    isReal: isRealPassword,
  },
];

/** Shape by shape, so the finds are not in order and may overlap. */
export function* credentialsIn(text: string): Generator<Found> {
  for (const { kind, pattern, isReal } of SHAPES) {
    for (const match of text.matchAll(pattern)) {
      const secret = match.groups?.secret ?? match[0];
      const end = match.index + match[0].length;
      if (isReal?.(secret, text.slice(end, end + 100)) ?? true) yield { kind, start: end - secret.length, end };
    }
  }
}

/** The kind of a credential that these bytes hold, if they hold one. */
export function findCredential(bytes: Uint8Array): string | undefined {
  const [found] = credentialsIn(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString('latin1'));
  return found?.kind;
}
