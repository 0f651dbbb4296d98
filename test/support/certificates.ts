import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generate } from 'selfsigned';

const AUTHORITY = [
  { name: 'basicConstraints', cA: true, critical: true },
  { name: 'keyUsage', keyCertSign: true, critical: true },
];

async function make(dir, names, { above, ...options }) {
  const subject = [names].flat().map((value) => ({ name: 'commonName', value }));
  const ca = above && { cert: above.own, key: above.key };
  const notBeforeDate = new Date(Date.now() - 86_400_000);
  const made = await generate(subject, { keyType: 'ec', algorithm: 'sha256', notBeforeDate, ca, ...options });
  const [own, key] = [`${made.cert.trim()}\n`, `${made.private.trim()}\n`];
  // As people get it: followed by the authorities between it and the root.
  const cert = own + (above?.above ? above.cert : '');
  const [certPath, keyPath] = ['pem', 'key'].map((ending) => join(dir, `${randomUUID()}.${ending}`));
  writeFileSync(certPath, cert);
  writeFileSync(keyPath, key, { mode: 0o600 });
  return { own, cert, key, certPath, keyPath, above };
}

/** `issue('alice')` gives a client's `{ cert, key, certPath, keyPath }`. With `above`, this authority is an intermediate. */
export async function makeAuthority(dir, name = 'Example Root', above = undefined, { isAuthority = true } = {}) {
  const authority = await make(dir, name, {
    above,
    extensions: isAuthority ? AUTHORITY : [{ name: 'basicConstraints', cA: false }],
  });
  authority.issue = (names, { email, use = 'clientAuth', ...options } = {}) => {
    const extensions = [{ name: 'extKeyUsage', [use]: true }];
    if (email) extensions.push({ name: 'subjectAltName', altNames: [{ type: 1, value: email }] });
    return make(dir, names, { above: authority, extensions, ...options });
  };
  return authority;
}

/** A server's own certificate for these names, or for 127.0.0.1. */
export function makeServerCertificate(dir, ...names) {
  const altNames = names.length > 0 ? names.map((value) => ({ type: 2, value })) : [{ type: 7, ip: '127.0.0.1' }];
  return make(dir, names[0] ?? '127.0.0.1', { extensions: [{ name: 'subjectAltName', altNames }] });
}
