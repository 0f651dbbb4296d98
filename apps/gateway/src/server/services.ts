import { AuditLog } from '@myrmex/audit/node';
import type { Principal } from '@myrmex/protocol';
import type { Logger } from 'pino';
import { Callers } from '../access/callers.ts';
import { OidcLogin } from '../access/oidc-login.ts';
import { Identities } from '../access/outside/identities.ts';
import { OidcTokens } from '../access/outside/oidc-tokens.ts';
import { Providers } from '../access/outside/providers.ts';
import { Blocks } from '../access/people/blocks.ts';
import { SecondPerson } from '../access/second-person.ts';
import { SessionCookie } from '../access/session-cookie.ts';
import { Sessions } from '../access/sessions.ts';
import { Strangers, strangerLimits } from '../access/strangers.ts';
import { TokenKey } from '../access/token-key.ts';
import { Tokens } from '../access/tokens.ts';
import { Counters } from '../base/counters.ts';
import type { Setup } from '../base/settings.ts';
import type { GatewayConfig } from '../config/config.ts';
import { Alerts } from '../features/alerts/alerts.ts';
import { TrialWatch } from '../features/alerts/trial-watch.ts';
import { Asks } from '../features/asks/asks.ts';
import type { LiveAskParts } from '../features/asks/live-ask.ts';
import { AskStore } from '../features/asks/store.ts';
import { CallIndex } from '../features/audit/call-index.ts';
import { Chains } from '../features/audit/chains.ts';
import { IndexFile } from '../features/audit/index-file.ts';
import { LogChecks } from '../features/audit/log-checks.ts';
import { AuditSearch } from '../features/audit/search.ts';
import { Benchmarks } from '../features/benchmarks/benchmarks.ts';
import { BaselineStore } from '../features/benchmarks/store.ts';
import { Bundles } from '../features/bundles/bundles.ts';
import { Blocking } from '../features/callers/blocking.ts';
import { KnownCallers } from '../features/callers/known-callers.ts';
import { Campaigns } from '../features/campaigns/campaigns.ts';
import { Explorations } from '../features/explore/explorations.ts';
import { ExploreQueue } from '../features/explore/queue.ts';
import { Sources } from '../features/explore/sources.ts';
import { ExplorationStore } from '../features/explore/store.ts';
import { Extracts } from '../features/extracts/extracts.ts';
import { Invitations } from '../features/gateways/invitations.ts';
import { Removals } from '../features/gateways/removals.ts';
import { Hunts } from '../features/hunts/hunts.ts';
import { HuntQueue } from '../features/hunts/queue.ts';
import { HuntStore } from '../features/hunts/store.ts';
import { History } from '../features/metrics/history.ts';
import { principalOf } from '../features/schedules/task.ts';
import { CallLookup } from '../gate/call-lookup.ts';
import { Halts } from '../gate/checks/halts.ts';
import { RateLimiter } from '../gate/checks/rate-limiter.ts';
import { SharedRates } from '../gate/checks/shared-rates.ts';
import { Dispatcher } from '../gate/dispatch/dispatcher.ts';
import { Forwarder } from '../gate/dispatch/forwarder.ts';
import { Results } from '../gate/dispatch/results.ts';
import { Settler } from '../gate/dispatch/settler.ts';
import { FaultControls } from '../gate/fault-controls.ts';
import { Gate } from '../gate/gate.ts';
import { Approvals } from '../gate/grants/approvals.ts';
import { FaultTurns } from '../gate/grants/fault-turns.ts';
import { Grants } from '../gate/grants/grants.ts';
import { PlanGrants } from '../gate/grants/plan-grants.ts';
import { HaltDelivery } from '../gate/halt-delivery.ts';
import { HaltOrders } from '../gate/halt-orders.ts';
import { HeldCalls } from '../gate/held-calls.ts';
import { Alarms } from '../hosts/alarms.ts';
import { Enrollments } from '../hosts/enrollments.ts';
import { Expulsions } from '../hosts/expulsions.ts';
import { Fleet } from '../hosts/fleet.ts';
import { LeaseBook } from '../hosts/lease-book.ts';
import { Policies } from '../hosts/policies.ts';
import { Roster } from '../hosts/roster.ts';
import { Membership } from '../peers/membership.ts';
import { Mirrors } from '../peers/mirrors.ts';
import { Ownership } from '../peers/ownership.ts';
import { PeerChannels } from '../peers/peer-channel.ts';
import { PeerServer } from '../peers/peer-server.ts';
import { Peers } from '../peers/peers.ts';
import { JobBoard } from '../runs/job-board.ts';
import type { RunParts } from '../runs/run.ts';
import { Runs } from '../runs/runs.ts';
import { StartKeys } from '../runs/start-keys.ts';
import type { TrialParts } from '../runs/trial.ts';
import { AgentStore } from '../store/agents.ts';
import { BlobStore } from '../store/blobs.ts';
import { CallStore } from '../store/calls.ts';
import { CampaignStore } from '../store/campaigns.ts';
import { Changes } from '../store/changes.ts';
import { type Database, databaseOn, IN_MEMORY, openDatabase, openStore } from '../store/database.ts';
import { GrantStore } from '../store/grants.ts';
import { commitWaiting } from '../store/group-commit.ts';
import { HeadStore } from '../store/heads.ts';
import { Journal } from '../store/journal.ts';
import { KeyLines } from '../store/key-lines.ts';
import { LogCopy } from '../store/log-copy.ts';
import { requireCurrentStore } from '../store/moved.ts';
import { RunStore } from '../store/runs.ts';
import { StorageWatch } from '../store/storage-watch.ts';
import { UnstoredHalts } from '../store/unstored-halts.ts';
import { Pins } from '../upstreams/pins.ts';
import { Upstreams } from '../upstreams/upstreams.ts';

/** What the gateway's parts take from the process around them. */
export interface ProcessContext {
  setup: Setup;
  policy: () => GatewayConfig['policy'];
  /** That of the gateway's own file, where `policy` may be a shared one. */
  ownPolicy?: () => GatewayConfig['policy'];
  logger: Logger;
  now: () => Date;
  /** Holds the alert that the database cannot be written. Give one where it must outlast a life of the gateway. */
  spareDb?: Database;
  tracing?: GatewayConfig['tracing'];
}

/** The gateway's parts, wired together and not yet listening. No lower layer sees them all. */
export type Services = Awaited<ReturnType<typeof openServices>>;

/** Builds the parts layer by layer, from the store upwards. Each is given only what it names. */
export async function openServices({
  setup,
  policy,
  ownPolicy = policy,
  logger,
  now,
  spareDb: lasting,
  tracing,
}: ProcessContext) {
  requireCurrentStore(setup);
  const tokenKey = new TokenKey(setup.tokenKeyPath);
  const counters = new Counters();
  const tracer =
    tracing &&
    new (await import('../features/tracing/otlp-tracer.ts')).OtlpTracer(tracing, setup.id, { counters, logger });

  // The store. The log comes first: its lock keeps a second gateway away from the database too.
  const { logPath: path, hostKeyPath: keyPath, rotateBytes } = setup;
  const log = await AuditLog.open({ path, name: `gateway/${setup.id}`, keyPath, rotateBytes });
  const { db, postgres } = await openStore(setup).catch(async (error) => {
    await log.close();
    throw error;
  });
  const changes = new Changes(db, postgres !== undefined);
  const spareDb = lasting ?? (await openDatabase(IN_MEMORY));
  const copyDb = postgres && databaseOn(postgres.apart());
  const logCopy = copyDb && new LogCopy(log, copyDb);
  const journal = new Journal(log, logger, logCopy);
  const storage = new StorageWatch({ db, postgres, log, journal, setup, logger, now });
  const keyLines = new KeyLines({ log, db });
  const agents = new AgentStore(db, policy);
  const calls = new CallStore(db);
  const heads = new HeadStore(db);
  const blobs = new BlobStore(db);
  const grantStore = new GrantStore(db);
  const campaignStore = new CampaignStore(db);
  const runStore = new RunStore(db);
  const baselines = new BaselineStore(db);
  const explorationStore = new ExplorationStore(db);
  const huntStore = new HuntStore(db);
  const askStore = new AskStore(db);

  // The other gateways.
  const membership = new Membership({ postgres, setup, log, journal, logger, now });
  const peerChannels = new PeerChannels({ membership, tokenKey, setup });
  const peers = new Peers({ membership, peerChannels, logger });
  const peerServer = new PeerServer({ membership, setup, logger });
  const mirrors = new Mirrors({ db, changes, membership, peers, peerServer });
  const ownership = new Ownership(membership.isShared);

  // Access.
  function taskRights(id: string): Promise<Principal> | undefined {
    const task = policy().schedules.tasks.get(id);
    return task && principalOf({ baselines, agents }, task);
  }
  const blocks = new Blocks({ db, mirrors, journal, policy, now });
  const tokens = new Tokens({ db, mirrors, tokenKey, blocks, journal, taskRights, policy, now });
  const identities = new Identities({ db, mirrors, journal, policy, now });
  const providers = new Providers();
  const oidcTokens = new OidcTokens({ setup, providers, policy, now });
  const callers = new Callers({ tokens, identities, oidcTokens, blocks });
  const secondPerson = new SecondPerson({ callers, tokens, identities, policy });
  const sessions = new Sessions({ db, mirrors, callers, journal, now });
  const sessionCookie = new SessionCookie(setup, tokenKey);
  const oidcLogin = new OidcLogin({ providers, oidcTokens, sessionCookie, policy });
  const strangers = new Strangers(strangerLimits());

  // Hosts.
  const fleet = new Fleet();
  const policies = new Policies(agents, fleet);
  const enrollments = new Enrollments({ db, changes, journal, policy, now });
  const expulsions = new Expulsions({ agents, changes, fleet, peers, peerServer });
  const roster = new Roster({ db, log, journal, keyLines, changes, membership, fleet });
  const alarms = new Alarms({ db, agents, journal, logger, now });
  const leaseBook = new LeaseBook({ db, fleet, membership, alarms, journal, logger, now });

  // Upstream MCP servers.
  const pins = new Pins({ db, changes, journal, policy });
  const upstreams = new Upstreams({ pins, agents, policy, ownPolicy, logger });

  // The gate.
  const unstoredHalts = new UnstoredHalts(log.path);
  const halts = new Halts({ db, agents, changes, unstoredHalts, journal });
  const haltDelivery = new HaltDelivery({ db, changes, halts, fleet, leaseBook, membership, logger });
  const sharedRates = postgres && new SharedRates(db);
  const rates = sharedRates ?? new RateLimiter(() => performance.now());
  const faultTurns = new FaultTurns({ leaseBook, grantStore, fleet, policy });
  const grants = new Grants({ db, tracer, membership, grantStore, faultTurns, callers, agents, journal, policy, now });
  const planGrants = new PlanGrants({ grantStore, grants, secondPerson, journal, policy, now });
  const results = new Results({ calls, journal, alarms, counters, membership, logger });
  const settler = new Settler({ log, calls, results, fleet, membership, logger });
  const dispatcher = new Dispatcher({ tracer, calls, results, settler, journal, membership, now });
  const forPeers = { changes, membership, peers, peerServer };
  const forwarder = new Forwarder({ ...forPeers, tracer, fleet, dispatcher, results, calls, halts, counters, now });
  const callLookup = new CallLookup({ calls, grantStore, results, agents, membership });
  const checks = { callers, agents, fleet, policies, upstreams, halts, rates, grants, tracer, policy };
  const gate = new Gate({ ...checks, callLookup, forwarder, dispatcher, changes, peers, journal, counters, logger });
  const forForesight = { gate, leaseBook, storage };
  const heldCalls = new HeldCalls({
    ...forForesight,
    ...forPeers,
    callLookup,
    callers,
    grantStore,
    faultTurns,
    fleet,
    upstreams,
    journal,
    logger,
    now,
  });
  const approvals = new Approvals({ db, tracer, grantStore, agents, secondPerson, heldCalls, journal, now });

  // Runs.
  const jobs = new JobBoard();
  const trialWatch = new TrialWatch({ leaseBook, policy, now });
  const forTrials: TrialParts = { gate, leaseBook, trialListener: trialWatch, runStore, blobs };
  const forRuns: RunParts = {
    ...forTrials,
    tracer,
    membership,
    fleet,
    callers,
    grants,
    grantStore,
    faultTurns,
    journal,
    counters,
    now,
  };
  const runs = new Runs({ ...forRuns, halts, jobs, logger });
  const startKeys = new StartKeys({ db, campaignStore, agents });
  const planning = { gate, policies, policy };
  const launching = { runStore, grantStore, tracer, blobs, planGrants, gate, runs, journal, now };

  // Features.
  const knownCallers = new KnownCallers({ tokens, identities, blocks, policy });
  const blocking = new Blocking({ blocks, callers, knownCallers, grantStore, approvals });
  const alerts = new Alerts({ db, setup, policy, now });
  const invitations = new Invitations({ db, log, journal, membership, roster, tokenKey, setup, policy, now });
  const removals = new Removals({ db, journal, membership, peers, peerServer, roster });
  const history = new History(policy);
  const indexFile = new IndexFile({ logPath: log.path, tokenKey, storage, logger });
  const callIndex = new CallIndex(indexFile);
  const chains = new Chains({ db, log, logCopy, peers, peerServer });
  const forLogs = { db, log, chains, peers, fleet, heads, calls, alarms };
  const logChecks = new LogChecks({ ...forLogs, indexFile, callIndex, logger, now });
  const auditSearch = new AuditSearch({ agents, upstreams, chains, logChecks, indexFile, callIndex, now });
  const extracts = new Extracts({ auditSearch, keyLines, log, journal });
  const bundles = new Bundles({ db, chains, logChecks, peers, peerServer, journal, runStore, keyLines });
  const sources = new Sources({ blobs, setup, policy, now });
  const stores = { agents, campaignStore, runStore, explorationStore, huntStore };
  const exploring = { ...planning, ...launching, ...stores, jobs };
  const explorations = new Explorations({ ...exploring, sources });
  const exploreQueue = new ExploreQueue({ ...exploring, grants, callers, halts, logger });
  const huntQueue = new HuntQueue({ ...exploring, grants, callers, halts, leaseBook, logger });
  const hunts = new Hunts({ ...exploring, huntQueue, grants });
  const benchmarks = new Benchmarks({ ...stores, baselines, db, keyLines, journal, now });
  const parents = { explorations, exploreQueue, hunts, huntQueue };
  const campaigns = new Campaigns({
    ...exploring,
    ...parents,
    baselines,
    benchmarks,
    db,
    keyLines,
    leaseBook,
  });
  const forLiveAsks: LiveAskParts = { askStore, tracer, gate, callLookup, approvals, journal, logger, policy, now };
  const asks = new Asks({ ...forLiveAsks, agents, policies, grantStore, jobs });

  // These two serve the layers above them, which they know only by an interface.
  const queues = [runs, exploreQueue, huntQueue];
  const forHalts = { halts, haltDelivery, unstoredHalts, fleet, journal };
  const haltOrders = new HaltOrders({ ...forHalts, ...forPeers, queues, logger });
  const faultControls = new FaultControls({ ...forHalts, haltOrders, agents, leaseBook, mirrors, policy, now });
  jobs.add('run', runs);
  jobs.add('explore', exploreQueue);
  jobs.add('hunt', huntQueue);
  jobs.add('ask', asks);

  async function close(): Promise<void> {
    await logChecks.stop();
    indexFile.close();
    await journal.flush();
    await log.close();
    await logCopy?.stop();
    await copyDb?.destroy();
    await commitWaiting(db);
    await db.destroy();
    if (!lasting) await spareDb.destroy();
    await membership.leave();
    await tracer?.close();
  }
  await Promise.all([leaseBook.load(), halts.load(), blocks.load()]).catch(async (error) => {
    await close();
    throw error;
  });
  return {
    ...{ setup, policy, logger, now, counters, tracer, close },
    ...{ log, logCopy, db, spareDb, journal, storage, keyLines, agents, calls, heads, blobs, grantStore },
    ...{ ...forPeers, postgres, peerChannels, ownership },
    ...{ tokens, sessions, sessionCookie, strangers, fleet, policies, enrollments, alarms, leaseBook },
    ...{ callers, identities, providers, oidcLogin, blocks },
    ...{ knownCallers, blocking },
    ...{ mirrors, tokenKey, haltDelivery, haltOrders, sharedRates },
    ...{ halts, faultControls, faultTurns, planGrants, heldCalls, approvals },
    ...{ expulsions, roster, invitations, removals },
    ...{ pins, upstreams },
    ...{ gate, results, settler, callLookup },
    ...{ campaignStore, runStore, jobs, runs, startKeys, trialWatch },
    ...{ alerts, history, chains, logChecks, auditSearch, extracts, bundles, baselines, benchmarks, campaigns },
    ...{ sources, explorationStore, huntStore, ...parents, askStore, asks },
  };
}
