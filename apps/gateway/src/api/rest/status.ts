import { GatewayCheckup, isFaultOver, Status, VERSION } from '@myrmex/protocol';
import * as z from 'zod';
import { ANY_PERSON, coversHosts } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import { within } from '../../base/in-time.ts';
import type { Setup } from '../../base/settings.ts';
import { type AlertListParts, alertOverview } from '../../features/alerts/alert-list.ts';
import { contextsOf } from '../../features/explore/contexts.ts';
import type { ExplorePolicy } from '../../features/explore/settings.ts';
import { type FaultControls, mayClear } from '../../gate/fault-controls.ts';
import type { Approvals } from '../../gate/grants/approvals.ts';
import { countAgents } from '../../hosts/agent-list.ts';
import type { Alarms } from '../../hosts/alarms.ts';
import type { Fleet } from '../../hosts/fleet.ts';
import type { Topic } from '../../peers/frames.ts';
import type { Membership } from '../../peers/membership.ts';
import type { PeerServer } from '../../peers/peer-server.ts';
import type { Peers } from '../../peers/peers.ts';
import type { Changes } from '../../store/changes.ts';
import type { StorageWatch } from '../../store/storage-watch.ts';
import type { Upstreams } from '../../upstreams/upstreams.ts';
import { callerOf } from '../http/permission.ts';
import { type Routes, route } from '../http/route-plugin.ts';

const REQUIRE_READY: Topic<undefined> = { name: 'require_ready', endsFaults: true };
const PEER_MS = 1000;

interface Parts extends AlertListParts {
  peers: Peers;
  peerServer: PeerServer;
  setup: Setup;
  membership: Membership;
  whyUnready: () => string | undefined;
  storage: StorageWatch;
  changes: Changes;
  postgres: { isInClear: boolean } | undefined;
  fleet: Fleet;
  upstreams: Upstreams;
  alarms: Alarms;
  approvals: Approvals;
  faultControls: FaultControls;
}

export const statusRoutes: Routes<Parts & { policy: () => ExplorePolicy }> = async (app, parts) => {
  const { setup, db, storage, agents, fleet, alarms, approvals, faultControls } = parts;
  const response = z.object({ status: z.string() });

  app.get('/healthz', route('public', 'Whether the process answers', { response }), async () => ({
    status: 'ok',
  }));

  async function requireReady(): Promise<undefined> {
    const why = parts.whyUnready();
    if (why) throw new GatewayError('NOT_READY', why);
    if (parts.membership.isDraining) throw new GatewayError('NOT_READY', 'the gateway is draining, or is drained');
    if (!parts.membership.isInTouch)
      throw new GatewayError('STORE_UNWRITABLE', 'the gateway cannot reach its database');
    const [outage] = storage.unwritable;
    if (outage) {
      throw new GatewayError(outage.part === 'database' ? 'STORE_UNWRITABLE' : 'AUDIT_LOG_UNWRITABLE', outage.message);
    }
    await db.selectFrom('agents').select('id').limit(1).execute();
    // This fails while the policy in force does not load.
    await parts.changes.catchUp();
  }
  parts.peerServer.answer(REQUIRE_READY, requireReady);

  const querystring = z.object({ or_last: z.stringbool().optional() });
  app.get('/readyz', route('public', 'Whether it can serve requests', { querystring, response }), async (request) => {
    try {
      await requireReady();
      return { status: 'ready' };
    } catch (error) {
      // A balancer that chose no gateway at all would keep halts from them.
      if (!request.query.or_last || (await isAnyReady(parts.peers))) throw error;
      return { status: 'no gateway is ready' };
    }
  });

  app.get('/api/openapi.json', { config: { permission: 'public' }, schema: { summary: 'This document' } }, async () =>
    app.swagger(),
  );

  // Callers share one question, so that they cannot flood the model's server.
  let asking: Promise<GatewayCheckup['contexts']> | undefined;
  app.get(
    '/api/model-contexts',
    route('read-only', "The context that Ollama gives each of the gateway's models", {
      response: GatewayCheckup.pick({ contexts: true }),
    }),
    async () => {
      asking ??= contextsOf(parts.policy().explore).finally(() => {
        asking = undefined;
      });
      return { contexts: await asking };
    },
  );

  app.get(
    '/api/status',
    route(ANY_PERSON, 'The gateway, the caller, and the agents and alarms in scope', { response: Status }),
    async (request) => {
      const caller = callerOf(request);
      const leases = await faultControls.leases(caller);
      const failed = leases.filter(({ state }) => state === 'failed');
      const unwritable = [...storage.unwritable];
      for (const outage of fleet.unwritable())
        if (await coversHosts(agents, caller, [outage.agent_id ?? ''])) unwritable.push(outage);
      return {
        gateway: { id: setup.id, version: VERSION },
        postgres: parts.postgres && { in_clear: parts.postgres.isInClear },
        caller,
        agents: await countAgents({ agents, fleet }, caller),
        upstreams: parts.upstreams.summariesFor(caller),
        pending_approvals: await approvals.countPending(caller),
        halts: (await faultControls.halts(caller)).map((halt) => ({ ...halt, may_clear: mayClear(caller, halt) })),
        leases: { open: leases.length - failed.length, failed: failed.length, over: leases.filter(isFaultOver).length },
        alarms: await alarms.newest(caller, failed),
        alerts: await alertOverview(parts, caller),
        unwritable,
      };
    },
  );
};

async function isAnyReady(peers: Peers): Promise<boolean> {
  const first = Promise.any(peers.all().map((peer) => peer.ask(REQUIRE_READY, undefined).then(() => true)));
  return (await within(PEER_MS, first).catch(() => false)) === true;
}
