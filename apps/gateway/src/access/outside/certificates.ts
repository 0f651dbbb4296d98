import type { Socket } from 'node:net';
import { type PeerCertificate, TLSSocket } from 'node:tls';
import type { ConfigFile } from '@myrmex/config';
import * as z from 'zod';
import { GatewayError } from '../../base/errors.ts';
import type { Identity } from './identity.ts';
import { GivenRights, GivenRoleMap, type Rights, type RoleMap, rightsFrom, roleMapFrom } from './role-map.ts';

export const CertificateKeys = z.strictObject({
  mtls_role: GivenRights.optional(),
  mtls_cn_roles: GivenRoleMap.optional(),
});

export interface CertificateSettings {
  byName: RoleMap;
  others: Rights | undefined;
}

export function certificateSettingsOf({ value }: ConfigFile<z.infer<typeof CertificateKeys>>): CertificateSettings {
  return { byName: roleMapFrom(value.mtls_cn_roles), others: value.mtls_role && rightsFrom(value.mtls_role) };
}

const shownOn = new WeakMap<Socket, PeerCertificate>();

/** Node.js calls a resumed connection authorized even if it has no certificate, so that alone says nothing. */
export function certificateOn(socket: Socket): PeerCertificate | undefined {
  if (!(socket instanceof TLSSocket)) return undefined;
  const shown = shownOn.get(socket) ?? socket.getPeerCertificate();
  if (shown) shownOn.set(socket, shown);
  return shown?.raw ? shown : undefined;
}

export function identityOfCertificate(socket: Socket, now: Date): Identity {
  const shown = certificateOn(socket);
  const problem = socket instanceof TLSSocket && !socket.authorized ? String(socket.authorizationError) : undefined;
  // A connection, and a session that is resumed, can outlast the certificate that it began with.
  if (shown && new Date(shown.valid_to) <= now) {
    const message = `the client certificate expired at ${new Date(shown.valid_to).toISOString()}; get a new one`;
    throw new GatewayError('TOKEN_EXPIRED', message);
  }
  if (!shown || problem) {
    const advice = 'it must be for client authentication, and come from an authority in client_ca_cert_path';
    throw new GatewayError('TOKEN_INVALID', `the client certificate is refused (${problem}); ${advice}`);
  }
  const { CN: names = [], emailAddress = [] }: Partial<Record<string, string | string[]>> = { ...shown.subject };
  const [name, second] = [names].flat();
  if (!name || second !== undefined)
    throw new GatewayError('TOKEN_INVALID', 'the client certificate must have one common name, which names its holder');
  const addresses = [...(shown.subjectaltname ?? '').matchAll(/(?:^|, )email:([^,]+)/g)].flatMap(
    ([, each]) => each ?? [],
  );
  return { way: 'cert', issuer: '', subject: name, name, aliases: [emailAddress, addresses].flat(), facts: {} };
}
