import { randomBytes } from 'node:crypto';
import { lookup } from 'node:dns/promises';
import type { IncomingHttpHeaders } from 'node:http';
import { networkInterfaces } from 'node:os';
import type { TLSSocket } from 'node:tls';
import { type AuditLog, verifyText } from '@myrmex/audit/node';
import { Hex32, isLoopback } from '@myrmex/protocol';
import type { TokenKey } from '../../access/token-key.ts';
import { GatewayError } from '../../base/errors.ts';
import type { GatewayPolicy, Setup } from '../../base/settings.ts';
import { requireUsable, useUp } from '../../hosts/join-tokens.ts';
import type { Roster } from '../../hosts/roster.ts';
import type { Membership } from '../../peers/membership.ts';
import type { Database } from '../../store/database.ts';
import { holdName } from '../../store/dialect.ts';
import { GatewayStore, newGateway } from '../../store/gateways.ts';
import type { Journal } from '../../store/journal.ts';
import {
  INVITATION_HEADER,
  type JoinAnswer,
  type JoinRequest,
  joinProofText,
  SELF_INVITATION_HEADER,
} from './join-protocol.ts';
import { selfInvitation } from './self-invitation.ts';

interface Parts {
  db: Database;
  log: AuditLog;
  journal: Journal;
  membership: Membership;
  roster: Roster;
  tokenKey: TokenKey;
  setup: Setup;
  policy: () => GatewayPolicy;
  now: () => Date;
}

/** Held by each transaction that adds a gateway, or begins to take one away. */
export const MEMBERS = 'gateways';

const ASK_AGAIN = 'ask for a new one with "myrmex gateway enroll"';

/** How a gateway gets in. Its invitation lies among those of hosts, under the name of its log, which no host can have. */
export class Invitations {
  readonly #parts: Parts;
  readonly #names = new WeakMap<TLSSocket, string>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async invite(id: string, by: string): Promise<{ name: string; secret: string; expires_at: string }> {
    const { db, journal, membership, policy, now } = this.#parts;
    if (!membership.isShared) {
      const advice = 'stop it, and run "myrmex-gateway move --database-url URL"';
      throw new GatewayError('CONFLICT', `this gateway is on SQLite, and others can share only PostgreSQL; ${advice}`);
    }
    await requireNewId(db, id);
    const name = randomBytes(32).toString('hex');
    const expires_at = new Date(now().getTime() + policy().enrollmentTtlMs).toISOString();
    await journal.before('gateway.invited', { caller: by, gateway_id: id, expires_at });
    const row = { secret_sha256: name, agent_id: `gateway/${id}`, tags_json: '[]', created_by: by, expires_at };
    await db
      .insertInto('enrollments')
      .values({ ...row, used_by_key: null })
      .execute();
    return { name, secret: this.#secretOf(name), expires_at };
  }

  /** The key for a newcomer's offer, if this is one. Call `opened` once the other end has shown that it holds it. */
  admit(headers: IncomingHttpHeaders): { key: Buffer; opened(channel: TLSSocket): void } | undefined {
    const offer = this.#offerIn(headers);
    return offer && { key: offer.key, opened: (channel) => void this.#names.set(channel, offer.name) };
  }

  #offerIn(headers: IncomingHttpHeaders): { name: string; key: Buffer } | undefined {
    const [name, own] = [INVITATION_HEADER, SELF_INVITATION_HEADER].map((each) =>
      Hex32.optional().parse(headers[each]),
    );
    if (name) return { name, key: Buffer.from(this.#secretOf(name), 'hex') };
    if (!own) return undefined;
    const { joinSecret } = this.#parts.policy();
    if (joinSecret) return selfInvitation(own, joinSecret);
    throw new GatewayError('TOKEN_INVALID', `these gateways have no gateway_join_secret; ${ASK_AGAIN}`);
  }

  /** The same newcomer may repeat this until its first start, in case the answer was lost. */
  async redeem(channel: TLSSocket | undefined, request: JoinRequest): Promise<Omit<JoinAnswer, 'certificate'>> {
    const { log, roster, tokenKey, setup } = this.#parts;
    const { gateway_id, public_key, proof } = request;
    const name = channel && this.#names.get(channel);
    if (!channel || !name || !verifyText(joinProofText(channel), proof, public_key))
      throw new GatewayError('TOKEN_INVALID', 'only "myrmex-gateway join" can redeem a join token');
    // The line comes second: nothing can take it back, and a newcomer that lost a race must not be vouched for.
    const caller = await this.#claim(name, request);
    const isVouchedFor = (await roster.keyring()).chains.some(({ keys }) => keys.includes(public_key));
    if (!isVouchedFor) await roster.sign('gateway.joined', { gateway_id, public_key, caller });
    return {
      inviter: { gateway_id: setup.id, public_key: log.key.publicKey },
      token_key: tokenKey.pem,
      database_url: request.needs_database_url ? (setup.databaseUrlInVault ?? setup.databaseUrl) : undefined,
      tls: typeof setup.tls === 'string' ? setup.tls : 'own',
      address: setup.address,
      gateway_timeout_seconds: setup.gatewayTimeoutMs / 1000,
      drain_seconds: setup.drainMs / 1000,
      balancer_url: (await leadsHere(setup)) ? undefined : setup.publicUrl,
    };
  }

  /** Gives the name of whoever invited it. */
  #claim(name: string, { gateway_id: id, public_key: key }: JoinRequest): Promise<string> {
    const { db, journal, now } = this.#parts;
    journal.requireAnswering();
    return db.transaction().execute(async (trx) => {
      await holdName(trx, MEMBERS);
      const named = trx.selectFrom('enrollments').selectAll().where('secret_sha256', '=', name);
      const invitation = await named.where('agent_id', '=', `gateway/${id}`).executeTakeFirst();
      if (!invitation) throw new GatewayError('TOKEN_INVALID', `unknown join token; ${ASK_AGAIN}`);
      const gateways = new GatewayStore(trx);
      const holder = (await gateways.all()).find((row) => row.public_key === key);
      if (invitation.used_by_key === key && holder?.state === 'stopped' && holder.epoch === 0)
        return invitation.created_by;
      requireUsable(invitation, now().toISOString(), ASK_AGAIN);
      await requireNewId(trx, id);
      await useUp(trx, name, key, holder !== undefined);
      await gateways.insert(newGateway(id, key, now()));
      return invitation.created_by;
    });
  }

  #secretOf(name: string): string {
    return this.#parts.tokenKey.digest(`gateway invitation ${name}`);
  }
}

async function requireNewId(db: Database, id: string): Promise<void> {
  const taken = (await new GatewayStore(db).all()).find((row) => row.id === id);
  if (!taken) return;
  const what = taken.state === 'removed' ? 'was removed, and its log keeps that name' : 'has joined already';
  throw new GatewayError('CONFLICT', `a gateway "${id}" ${what}; choose another id`);
}

/** Whether `public_url` names this very machine and port, so that it can lead to no other gateway. */
async function leadsHere({ publicUrl, address }: Setup): Promise<boolean> {
  if (!publicUrl) return true;
  const { protocol, hostname, port } = new URL(publicUrl);
  if (Number(port || (protocol === 'https:' ? 443 : 80)) !== address.port) return false;
  const own = Object.values(networkInterfaces()).flatMap((each = []) => each.map((one) => one.address));
  const found = await lookup(hostname.replace(/^\[|\]$/g, ''), { all: true }).catch(() => []);
  return found.some((each) => isLoopback(each.address) || own.includes(each.address));
}
