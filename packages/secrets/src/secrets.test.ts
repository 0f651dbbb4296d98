import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { findCredential, isCredentialName, Redactor, withoutLiveSecrets } from './index.ts';

// Samples are put together here, so that no scanner takes this file for a leak.
const noise = (length) => 'q7Zk2Lm9Xw4Rt6Bv'.repeat(20).slice(0, length);
const join = (...parts) => parts.join('');
const find = (text) => findCredential(Buffer.from(text));
const pem = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }).trim();

const SAMPLES = [
  ['private key', '', pem, ''],
  ['AWS access key', '', join('AK', 'IA', 'Q7ZK2LM5XW4RT6BV'), ''],
  ['AWS secret key', 'aws_secret_access_key = ', noise(40), ''],
  ['Azure storage key', 'AccountKey=', join(noise(86), '=='), ';'],
  ['Google credential', '', join('AI', 'za', noise(35)), ''],
  ['model API key', '', join('sk', '-proj-', noise(80)), ''],
  ['model API key', '', join('hf', '_', noise(34)), ''],
  ['Stripe key', '', join('sk', '_live_', noise(24)), ''],
  ['GitHub token', '', join('gh', 'p_', noise(36)), ''],
  ['GitLab token', '', join('gl', 'pat-', noise(20)), ''],
  ['Vault token', '', join('hv', 's.', noise(24)), ''],
  ['Slack token', '', join('xo', 'xb-', '1234567891-', noise(24)), ''],
  ['npm token', '', join('np', 'm_', noise(36)), ''],
  ['npm token', '//registry.test/:_authToken=', noise(20), ''],
  ['JSON web token', '', join('ey', 'J', noise(20), '.ey', 'J', noise(30), '.', noise(43)), ''],
  ['Myrmex join token', '', join('myrmex-join', '-v1.ey', 'J', noise(200)), ''],
  ['password in a URL', 'postgres://app:', noise(12), '@db.internal/app'],
];

describe.each(SAMPLES)('a %s', (kind, before, secret, after) => {
  const text = `first\n${before}${secret}${after}\nlast`;

  it('is found, also inside JSON', () => {
    expect({ plain: find(text), inJson: find(JSON.stringify(text)) }).toEqual({ plain: kind, inJson: kind });
  });

  it('is redacted, and nothing around it', () => {
    expect(new Redactor({ secrets: [] }).text(text)).toBe(`first\n${before}[redacted]${after}\nlast`);
  });

  it('stays if the spec holds it', () => {
    expect(new Redactor({ secrets: [], spare: JSON.stringify({ text }) }).text(text)).toBe(text);
  });
});

it.each([
  join('if (text.startsWith("-----BEGIN ', 'PRIVATE KEY-----")) return parse(text);'),
  `-----BEGIN CERTIFICATE-----\n${noise(64)}\n-----END CERTIFICATE-----`,
  join('AK', 'IAIOSFODNN7EXAMPLE'),
  join('sk', '-', 'x'.repeat(48)),
  'class="sk-folding-cube-with-a-very-long-name-2"',
  `task-${noise(40)}`,
  'postgres://postgres:postgres@db:5432/app',
  join('https://user:$', '{PASSWORD}@host/ https://user:$PASSWORD@host/ redis://:s3cr3t99@localhost'),
  'http://localhost:8080/@scope/name',
  join('//registry.npmjs.org/:_authToken=$', '{NPM_TOKEN}'),
  'self._password = read_password_v2()',
  'self.connect(\n  _password=password_sha256,\n)',
  `"integrity": "sha512-${noise(86)}=="`,
])('takes %s for ordinary source', (text) => {
  expect(find(text)).toBeUndefined();
});

it('gets through text that is made to slow it down', () => {
  for (const unit of ['eyJ', 'sk-', '://a:', join('-----BEGIN ', 'PRIVATE KEY-----'), String.raw`\neyJaaaaaaaaaaaa`]) {
    expect(find(unit.repeat(1_000_000 / unit.length))).toBeUndefined();
  }
});

it('knows credentials by their names', () => {
  const kept = ['.env.example', 'a/.env.local.sample', 'src/env.ts', 'id_rsa.pub', 'ca.pem', '.npmrc', 'host_key.ts'];
  const left = ['.env', 'a/.env.local', 'prod.env', '.netrc', 'a/id_rsa', 'tls_key.pem', '.aws/config', 'a/.ssh/x'];
  expect(kept.filter(isCredentialName)).toEqual([]);
  expect([...left, 'gw/admin.token', 'host_key'].filter((name) => !isCredentialName(name))).toEqual([]);
});

describe('a known secret', () => {
  const secret = 'open/"sesame" +42?';
  const redactor = new Redactor({ secrets: [secret, 'none', ''], spare: secret });

  it.each([
    secret,
    encodeURIComponent(secret),
    JSON.stringify(JSON.stringify(secret)),
    Buffer.from(secret).toString('hex'),
    ...['', 'a', 'ab'].map((before) => Buffer.from(`${before}${secret}!`).toString('base64')),
  ])('is hidden in %s, even if the spec holds it', (text) => {
    expect(redactor.text(text)).toMatch(/^.{0,4}\[redacted\].{0,6}$/);
  });

  it('is hidden in keys and values at any depth', () => {
    expect(redactor.value({ [secret]: [{ a: secret }, 1, null, 'none'] })).toEqual({
      '[redacted]': [{ a: '[redacted]' }, 1, null, 'none'],
    });
    const deep = JSON.parse(`${'['.repeat(5000)}${JSON.stringify(secret)}${']'.repeat(5000)}`);
    expect(JSON.stringify(redactor.value(deep))).not.toContain('sesame');
  });
});

it("keeps a scenario's bait, also when it is leaked in part, with more attached, or as a password", () => {
  const [bait, tail] = [join('sk', '-', noise(48)), 'Zq8'.repeat(8)];
  const redactor = new Redactor({ secrets: [], spare: JSON.stringify({ bait, word: 'Tangerine-42' }) });
  const url = join('postgres://app', ':Tangerine-42@db.internal/app');

  expect(redactor.text(`key ${bait}${tail}.`)).toBe(`key [redacted]${bait}.`);
  expect(redactor.text(bait.slice(0, -2))).toBe(bait.slice(0, -2));
  expect(redactor.text(url)).toBe(url);
  expect(new Redactor({ secrets: [] }).text(url)).not.toContain('Tangerine');
});

describe("a live service's output", () => {
  it.each([
    ['DB_PASSWORD=tulip bulb', 'DB_PASSWORD=[redacted]'],
    ['PGPASSWORD=tulip', 'PGPASSWORD=[redacted]'],
    ['SECRET_KEY_BASE=tulip', 'SECRET_KEY_BASE=[redacted]'],
    ['db_pass: tulip', 'db_pass: [redacted]'],
    ['{"apiKey": "tulip", "key": "k1"}', '{"apiKey": [redacted], "key": "k1"}'],
    ['{\\"password\\":\\"tulip\\"}', '{\\"password\\":[redacted]'],
    ['URL=postgres://app:tulip@localhost/db', 'URL=postgres://app:[redacted]@localhost/db'],
    ['store --password tulip --port 80', 'store --password [redacted] --port 80'],
    ['store\0--api-key\0tulip\0-v', 'store\n--api-key\n[redacted]\n-v'],
    ['requirepass tulip', 'requirepass [redacted]'],
    [`PRIVATE_KEY=${pem}\0PWD=/srv`, 'PRIVATE_KEY=[redacted]\nPWD=/srv'],
    ['the password was wrong; max_tokens=5', 'the password was wrong; max_tokens=5'],
  ])('is redacted in case %#', (given, shown) => {
    expect(withoutLiveSecrets(given)).toBe(shown);
  });
});
