import type { IncomingMessage } from 'node:http';
import type { ConfigFile } from '@myrmex/config';
import * as z from 'zod';
import { GatewayError } from '../../base/errors.ts';
import type { Identity } from './identity.ts';
import {
  GivenRights,
  GivenRoleMap,
  mappedAmong,
  type Rights,
  type RoleMap,
  rightsFrom,
  roleMapFrom,
} from './role-map.ts';

const SHORTEST_SECRET = 16;

const Header = z
  .string()
  .regex(/^[A-Za-z0-9_-]+$/, { error: 'expected the name of a header, such as X-Forwarded-User' })
  .refine((name) => !/^(authorization|cookie|host|origin)$/i.test(name), { error: 'this header has another use here' });

export const ProxyKeys = z.strictObject({
  trusted_proxy_secret: z.string().optional(),
  trusted_proxy_secret_header: Header.optional(),
  trusted_proxy_identity_header: Header.optional(),
  trusted_proxy_groups_header: Header.optional(),
  trusted_proxy_role: GivenRights.optional(),
  trusted_proxy_role_map: GivenRoleMap.optional(),
});

/** The names of headers are in lower case. */
export interface ProxySettings {
  secret: string;
  secretHeader: string;
  identityHeader: string;
  groupsHeader: string | undefined;
  byGroup: RoleMap;
  others: Rights | undefined;
}

export function proxySettingsOf(file: ConfigFile<z.infer<typeof ProxyKeys>>): ProxySettings | undefined {
  const { value } = file;
  const given = ProxyKeys.keyof().options.find((key) => value[key] !== undefined);
  if (!given) return undefined;
  const refuse = (message: string, key = given): Error => file.error([{ path: [key], message }]);
  const { trusted_proxy_secret: reference, trusted_proxy_role: role, trusted_proxy_role_map: map } = value;
  const secretHeader = value.trusted_proxy_secret_header?.toLowerCase();
  const identityHeader = value.trusted_proxy_identity_header?.toLowerCase();
  const groupsHeader = value.trusted_proxy_groups_header?.toLowerCase();

  if (reference === undefined || !secretHeader || !identityHeader)
    throw refuse('set all of trusted_proxy_secret, trusted_proxy_secret_header and trusted_proxy_identity_header');
  if (new Set([secretHeader, identityHeader, groupsHeader]).size < 3)
    throw refuse('the secret, the identity and the groups each need a header of their own');
  if (!groupsHeader !== !map)
    throw refuse('set both trusted_proxy_groups_header and trusted_proxy_role_map, or neither');
  if (!role && !map)
    throw refuse('set trusted_proxy_role for all who come through the proxy, or trusted_proxy_role_map for groups');
  const secret = file.resolveSecret(reference, ['trusted_proxy_secret']);
  if (secret.length < SHORTEST_SECRET || !/^[!-~]+$/.test(secret)) {
    const message = `expected at least ${SHORTEST_SECRET} random ASCII characters, since whoever has it can be anyone`;
    throw refuse(message, 'trusted_proxy_secret');
  }
  const rights = { byGroup: roleMapFrom(map), others: role && rightsFrom(role) };
  return { secret, secretHeader, identityHeader, groupsHeader, ...rights };
}

/** Where a proxy adds its header to the client's instead of replacing it, there are two, and neither is believed. */
export function identityFromProxy(
  { headersDistinct: headers }: IncomingMessage,
  { secret, secretHeader, identityHeader, groupsHeader, byGroup }: ProxySettings,
  tokenKey: { digest(secret: string): string },
): Identity {
  const only = (header: string): string => {
    const [value = '', second] = headers[header] ?? [];
    if (second === undefined) return Buffer.from(value, 'latin1').toString();
    throw new GatewayError(
      'TOKEN_INVALID',
      `${header} came twice; the proxy must replace the header that a client sends`,
    );
  };
  // Digests are compared, so that the time taken tells nothing of the secret.
  if (tokenKey.digest(only(secretHeader)) !== tokenKey.digest(secret))
    throw new GatewayError('TOKEN_INVALID', "the proxy's secret is not that of the gateway's config");
  const name = only(identityHeader);
  if (!name)
    throw new GatewayError('TOKEN_INVALID', `the proxy named nobody in ${identityHeader}, and no token was sent`);
  if (name.includes(',') || name.length > 256)
    throw new GatewayError(
      'TOKEN_INVALID',
      `${identityHeader} must hold one name, of up to 256 characters and with no comma`,
    );
  const groups = groupsHeader ? only(groupsHeader).split(',') : [];
  const facts = {
    groups: mappedAmong(
      groups.map((group) => group.trim()),
      byGroup,
    ),
  };
  return { way: 'proxy', issuer: '', subject: name, name, aliases: [], facts };
}
