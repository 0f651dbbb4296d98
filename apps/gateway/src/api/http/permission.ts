import type { Principal } from '@myrmex/protocol';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Source } from '../../access/people/holder.ts';
import { type NeededRole, requireRole, requireUnscoped } from '../../access/rights.ts';
import type { Strangers } from '../../access/strangers.ts';
import type { Mirrors } from '../../peers/mirrors.ts';
import type { Ownership } from '../../peers/ownership.ts';
import type { JobBoard } from '../../runs/job-board.ts';
import type { Changes } from '../../store/changes.ts';
import { bearerOf, type Credential, type CredentialParts, credentialOf } from './credentials.ts';

/**
 * Who may use a route. With `gate`, the handler hands the token to the gate, which checks and records.
 * With `job`, the token is the one that an orchestrator got with its job.
 */
export type Permission = 'public' | 'gate' | 'job' | (NeededRole & { unscoped?: true });

declare module 'fastify' {
  interface FastifyContextConfig {
    permission?: Permission;
    /** See `evenWithoutDatabase`. */
    endsFaults?: true;
  }
  interface FastifyRequest {
    caller: Principal | undefined;
    /** Set with `caller`. */
    via: Credential['via'];
  }
}

/** A route that declares no permission stops the gateway from starting. */
export function enforcePermissions(
  app: FastifyInstance,
  parts: CredentialParts & {
    strangers: Strangers;
    jobs: JobBoard;
    changes: Changes;
    mirrors: Mirrors;
    ownership: Ownership;
  },
): void {
  app.decorateRequest('caller', undefined);
  app.decorateRequest('via', 'rest');

  app.addHook('onRoute', (route) => {
    const permission = route.config?.permission;
    if (!permission) throw new Error(`the route ${route.method} ${route.url} declares no permission`);
    const security = permission === 'public' ? [] : [{ bearer: [] }];
    route.schema = { ...route.schema, security, ...{ 'x-permission': permission } };
  });

  app.addHook('onRequest', async (request) => {
    const { permission, endsFaults } = request.routeOptions.config;
    const { strangers, changes, mirrors } = parts;
    // Only the gateway that handed a job out knows its token.
    if (permission === 'job' && parts.ownership.isOwner) {
      parts.jobs.authenticate(bearerOf(request));
      strangers.trust(request.socket);
    }
    // The gate looks at the token only once the body is in, and by then a stranger could have pushed the caller out.
    if (permission === 'gate' && strangers.has(request.socket) && (await hasCredential(request, parts))) {
      strangers.trust(request.socket);
    }
    if (typeof permission !== 'object') return;
    const authenticate = async (source?: Source): Promise<Principal> => {
      if (source !== 'mirror') await changes.catchUp();
      const credential = credentialOf(request, parts);
      request.via = credential.via;
      return credential.authenticate(source);
    };
    request.caller = await (endsFaults
      ? mirrors.orLastKnown(authenticate, () => authenticate('mirror'))
      : authenticate());
    strangers.trust(request.socket);
    requireRole(request.caller, permission.role, permission.or);
    if (permission.unscoped) requireUnscoped(request.caller);
  });
}

async function hasCredential(request: FastifyRequest, parts: CredentialParts): Promise<boolean> {
  try {
    await credentialOf(request, parts).authenticate();
    return true;
  } catch {
    // The handler meets the same refusal, and records it.
    return false;
  }
}

export function callerOf(request: FastifyRequest): Principal {
  if (!request.caller) throw new Error(`${request.routeOptions.url} needs a caller, and its permission asks for none`);
  return request.caller;
}
