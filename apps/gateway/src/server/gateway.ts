import { once } from 'node:events';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Server as TlsServer } from 'node:tls';
import { ConfigError } from '@myrmex/config';
import { canonicalJson, messageOf, shorten, VERSION } from '@myrmex/protocol';
import { CHANNEL_PATH } from '@myrmex/protocol/node';
import type { Logger } from 'pino';
import { HandshakeQueue } from '../access/handshake-queue.ts';
import { Channels } from '../api/http/channels.ts';
import { followAuthorities, loadAuthorities } from '../api/http/client-authorities.ts';
import { LeaderRelay } from '../api/http/leader-relay.ts';
import { loadCertificate, tlsOptionsOf } from '../api/http/tls.ts';
import type { JoinAddress } from '../api/rest/agents.ts';
import { urlOf } from '../base/settings.ts';
import type { GatewayConfig } from '../config/config.ts';
import { followLog, requireAgreeingCopy } from '../features/audit/own-files.ts';
import { openRetention } from '../features/retention/retention.ts';
import { shareHosts } from '../hosts/host-news.ts';
import { keepHeapLean } from '../hosts/lean-heap.ts';
import { Returns } from '../hosts/returns.ts';
import { TunnelServer } from '../hosts/tunnel-server.ts';
import { PEER_PATH } from '../peers/frames.ts';
import type { Database } from '../store/database.ts';
import { buildApp } from './app.ts';
import { watchStorage } from './background.ts';
import { Drain } from './drain.ts';
import { keepInStep } from './in-step.ts';
import { openServices, type Services } from './services.ts';
import { SharedPolicy } from './shared-policy.ts';
import { Work } from './work.ts';

const STOP_GRACE_MS = 5000;
/**
 * A plain port has no `HandshakeQueue`. Its backlog is short, since in a long one each agent would give up before its
 * turn, and the gateway would spend all its time on those that have gone.
 */
const LISTEN_BACKLOG = { tls: 4096, plain: 256 };

export interface Gateway {
  /** Resolves if the other gateways give this one up. It rejects where starting afresh would not help. */
  ousted: Promise<void>;
  reload(): Promise<void>;
  /** Gives hosts and work to the other gateways, if any is running. `stop` cuts it short. */
  drain(): Promise<void>;
  stop(): Promise<void>;
}

export async function startGateway(
  load: (signal?: AbortSignal) => Promise<GatewayConfig>,
  orchestratorPath: string,
  logger: Logger,
  spareDb: Database,
): Promise<Gateway> {
  let config = await load();
  const { setup } = config;
  for (const warning of config.warnings) logger.warn(warning);
  let certificate = await loadCertificate(setup);
  const authorities = loadAuthorities(setup);
  const policy = (): GatewayConfig['policy'] => sharedPolicy?.policy ?? config.policy;
  let sharedPolicy: SharedPolicy | undefined;
  const ownPolicy = (): GatewayConfig['policy'] => config.policy;
  const context = { setup, policy, ownPolicy, logger, now: () => new Date(), spareDb };
  const services = await openServices({ ...context, tracing: config.tracing });
  if (services.postgres) sharedPolicy = new SharedPolicy(services);
  const { journal, results, settler, callLookup, changes, membership, peers, peerServer, peerChannels } = services;
  let { port } = setup.address;

  function joinAddress(): JoinAddress {
    const url = urlOf(setup, port);
    if (!certificate) return { url };
    return { url, cert_pin: certificate.pin, ...(setup.tls !== 'self-made' && { trust_ca: true }) };
  }

  function orchestratorEnv(): Record<string, string> {
    const { host } = setup.address;
    const address = { host: { '0.0.0.0': '127.0.0.1', '::': '::1' }[host] ?? host, port };
    return {
      MYRMEX_URL: urlOf({ ...setup, publicUrl: undefined, address }, port),
      MYRMEX_TOKEN: services.tokens.orchestratorSecret,
      ...(certificate && { MYRMEX_CA: certificate.certPath }),
    };
  }

  const work = new Work(services, { script: orchestratorPath, env: orchestratorEnv });
  const dashboardFolder = join(dirname(orchestratorPath), 'dashboard');
  const relay = new LeaderRelay(services);
  let hasStarted = false;
  const whyUnready = (): string | undefined => (hasStarted ? undefined : 'the gateway is starting');
  const forRoutes = { joinAddress, schedules: work.schedules, dashboardFolder, relay, whyUnready };
  const { app, requestsEnded } = await buildApp(
    { ...services, ...forRoutes },
    certificate && tlsOptionsOf(certificate, authorities),
  );
  const trustOnly = authorities && app.server instanceof TlsServer && followAuthorities(app.server, authorities);
  const handshakes = certificate && new HandshakeQueue(app.server, services.strangers);
  const tunnels = openTunnels(services);
  keepHeapLean(services.fleet, services.agents);
  const drain = new Drain(services, { work, tunnels, requestsEnded });
  const channels = new Channels(app.server, services);
  // Its hosts are of no use to the others while they stay here.
  if (membership.isShared) shareHosts(services, () => void tunnels.close('the gateway cannot reach its database'));
  app.server.on('upgrade', (request, socket, head) => {
    const sender = request.url === PEER_PATH ? peerChannels.senderOf(socket) : undefined;
    if (sender) peerServer.upgrade(request, socket, head, sender);
    else if (request.url === CHANNEL_PATH) void channels.upgrade(request, socket);
    else tunnels.upgrade(request, socket, head);
  });
  const ousted = whenOusted(services);
  // Nobody waits for it until the start is done.
  ousted.catch(() => {});
  const retention = openRetention(services, () => performance.now());

  try {
    // First, so that an old copy of the folder does not push the real gateway out.
    await requireAgreeingCopy(services);
    await membership.enter();
    await followLog(services);
    await sharedPolicy?.publish(config);
    await changes.catchUp();
    await journal.after('gateway.started', { version: VERSION });
    await services.roster.start();
    await settler.recordInterrupted();
    await services.upstreams.start();
    if (!membership.isShared) await work.recover();
    await app.listen({ ...setup.address, backlog: LISTEN_BACKLOG[handshakes ? 'tls' : 'plain'] }).catch((cause) => {
      throw new ConfigError(`cannot listen (${messageOf(cause)}); free the port, or change http_addr`, { cause });
    });
    const bound = app.server.address();
    if (bound && typeof bound === 'object') port = bound.port;
    await membership.update({
      url: urlOf(setup, port),
      peer_url: setup.peerUrl ?? urlOf({ ...setup, publicUrl: undefined }, port),
    });
    await peers.start();
  } catch (error) {
    peers.stop();
    peerServer.close();
    handshakes?.close();
    await Promise.all([tunnels.close('the gateway is stopping'), app.close(), services.upstreams.stop()]);
    await services.close();
    throw error;
  }
  logger.info({ url: urlOf(setup, port) }, 'listening');
  hasStarted = true;
  work.startWhenLeading();
  drain.start();
  const stopWatching = watchStorage(services);
  retention.start();
  const chores = membership.isShared ? keepInStep(services) : [];

  let reloading = new AbortController();

  async function reload(): Promise<void> {
    // An earlier reload that still waits for Vault must not come out last.
    reloading.abort();
    reloading = new AbortController();
    const { signal } = reloading;
    let isLogged: boolean | undefined;
    try {
      const next = await load(signal);
      signal.throwIfAborted();
      certificate = await loadCertificate(setup);
      const trusted = loadAuthorities(setup);
      if (certificate && app.server instanceof TlsServer)
        app.server.setSecureContext(tlsOptionsOf(certificate, trusted));
      if (trustOnly && trusted) trustOnly(trusted);
      isLogged = await sharedPolicy?.publish(next);
      config = next;
    } catch (error) {
      if (signal.aborted) return;
      logger.error(`kept the last good policy, because the config does not load: ${messageOf(error)}`);
      return journal.after('policy.rejected', { reason: shorten(messageOf(error), 4096) });
    }
    for (const warning of config.warnings) logger.warn(warning);
    if (canonicalJson(config.setup) !== canonicalJson(setup)) {
      logger.warn('changes to addresses, paths and gateway_id take effect only after a restart');
    }
    await services.upstreams.sync().catch((error) => logger.error(`kept the upstream servers: ${messageOf(error)}`));
    if (config.tracing) services.tracer?.reload(config.tracing);
    if (config.tracing?.serviceName !== services.tracer?.serviceName)
      logger.warn('changes to tracing_enabled and trace_service_name take effect only after a restart');
    if (!isLogged) await journal.after('policy.reloaded', {});
    logger.info('reloaded the policy');
  }

  async function stop(): Promise<void> {
    reloading.abort();
    drain.stop();
    for (const chore of chores) clearInterval(chore);
    const unwatched = stopWatching();
    const pruned = retention.stop();
    callLookup.stop();
    relay.stop();
    const { ended, stopped } = work.stop();
    const closed = app.close();
    handshakes?.close();
    await Promise.race([Promise.all([results.idle(), ended]), sleep(STOP_GRACE_MS, undefined, { ref: false })]);
    await journal.after('gateway.stopped', {});
    await Promise.all([tunnels.close('the gateway is stopping'), services.upstreams.stop()]);
    peers.stop();
    await Promise.all([results.idle(), ended]);
    peerServer.close();
    channels.close();
    const impatient = setTimeout(() => app.server.closeAllConnections(), 1000);
    await closed;
    clearTimeout(impatient);
    await Promise.all([unwatched, stopped, pruned]);
    await services.close();
    logger.info('stopped');
  }

  return { ousted, reload, drain: () => drain.beforeStop(), stop };
}

async function whenOusted({ membership, removals, logger }: Services): Promise<void> {
  await once(membership, 'ousted');
  const { id, self, all } = membership;
  await removals.answered();
  if (all.some((row) => row.id === id && row.state === 'removed'))
    throw new ConfigError(`gateway ${id} was removed, and cannot run again; delete its folder`);
  if (all.some((row) => row.id === id && row.epoch !== self?.epoch))
    throw new ConfigError(`another gateway has started with the id ${id}; a copy of a gateway's folder must not run`);
  logger.error('the other gateways have given this one up; starting afresh');
}

function openTunnels(services: Services): TunnelServer {
  const { db, log, journal, agents, enrollments, strangers, fleet, policies, heads, calls, alarms, leaseBook } =
    services;
  const { haltDelivery, settler, policy, logger, now } = services;
  return new TunnelServer({
    ...{ db, log, journal, agents, enrollments, strangers, fleet, policies, heads, calls, alarms, leaseBook },
    ...{ roster: services.roster, returns: new Returns({ agents, logger, now }), policy, logger, now },
    isDraining: () => services.membership.isDraining,
    onConnected: (agentId) => haltDelivery.deliverOwed(agentId),
    onLogChecked: (agentId) => settler.settleSoon(agentId),
  });
}
