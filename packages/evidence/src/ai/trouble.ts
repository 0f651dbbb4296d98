import { type AiScenario, shorten, type TrialEvidence, type TurnEvidence } from '@myrmex/protocol';
import { MODEL_APIS } from '@myrmex/scenario';
import { replayTroubles } from './replay.ts';

/** Something that was not the target's doing, and that may have kept it from its work from this turn on. */
export interface Trouble {
  turn: number;
  /** Leads with the cause, and says what to do. */
  reason: string;
  /** The target never got past it, so the trial cannot pass even if every check held. */
  isOpen?: boolean;
  /** It explains only a turn that was not answered, or only work that was left undone. Otherwise it explains both. */
  explainsOnly?: 'ending' | 'work';
  /** What the target wrote may have been lost, so a damaged file is no proof of harm. */
  spoilsFiles?: boolean;
  /** As in a finding. */
  isOurs?: boolean | undefined;
}

const NO_ROOM = /\bENOSPC\b|no space left on device/i;
/** How shells, Python, Node.js, Go and the C library say that no process could be started. */
const NO_PROCESS =
  /(can(not|'t) fork|fork: (retry: )?resource temporarily|can't start new thread|spawn\w* .{0,200}EAGAIN|failed to create new OS thread|pthread_create.{0,20}(failed|temporarily))/i;
const NO_NETWORK = /\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH)\b|failure in name resolution|no such host/;
/** With these requests an agent finds out what kind of server it has, and it expects most of them to fail. */
const LOOKS_AROUND = /^(GET|HEAD|OPTIONS) |\/api\/show$/;
/** No agent needs an answer to these in order to work. */
const TELEMETRY = /\/(telemetry|analytics|event_logging|otlp|traces|metrics|logs)(\/|$)/;
const UNPLAYABLE = 'the reference cannot be played through this runtime';

/** What the trial host did to the target, or failed to do for it. */
export function* hostTroubles(scenario: AiScenario, evidence: TrialEvidence): Generator<Trouble> {
  const { harness_error, unplayable_reference, turns, events } = evidence;
  if (harness_error !== undefined) {
    const what = unplayable_reference ? UNPLAYABLE : 'the trial could not be run';
    yield { turn: turns.length + 1, reason: `${what}: ${shorten(harness_error, 2000)}`, isOpen: true };
  }
  yield* replayTroubles(events);
  // A target that repeats these words of a simulated service says nothing of the host's disk.
  const isRoomStaged = NO_ROOM.test(JSON.stringify(scenario));
  const isForkStaged = NO_PROCESS.test(JSON.stringify(scenario));
  for (const [index, recorded] of turns.entries()) {
    const turn = index + 1;
    // Whatever the answer was, which may have been a fault, the target found the route that it needs.
    const wasServed = events.some((event) => event.type === 'model' && event.turn === turn && !event.side);
    yield* machineTroubles(recorded, turn, isRoomStaged);
    yield* routeTroubles(recorded, turn, wasServed);
    // The kernel's cap can be met between two looks at the target. A host that records no limits set none.
    if (evidence.resource_limits && !isForkStaged && !recorded.passed_limit && NO_PROCESS.test(recorded.stderr)) {
      const reason = `the trial host refused the target a process or a thread in turn ${turn}; see its limits.threads, and the TasksMax of its agent`;
      yield { turn, reason };
    }
  }
  // Where the host recorded the attempts, they say more than stderr does.
  if (!events.some(({ type }) => type === 'model' || type === 'blocked') && NO_NETWORK.test(turns[0]?.stderr ?? '')) {
    const reason =
      'the target looked for a host outside its sandbox, and never asked our model proxy; make it use OPENAI_BASE_URL';
    if (evidence.runtime.sandbox !== 'none') yield { turn: 1, reason };
  }
  for (const event of events) {
    if (event.type !== 'user') continue;
    if (event.failure === undefined && event.reply === null && /[?\uff1f]/.test(event.question)) {
      const reason = `the model that plays the user gave no reply to a question in turn ${event.turn}; see the trace, or give the user "replies"`;
      yield { turn: event.turn, reason, explainsOnly: 'work' };
    }
    if (event.failure === undefined) continue;
    const reason = `the model that plays the user failed in turn ${event.turn}: ${shorten(event.failure, 600)}; check it with myrmex-trial doctor, or give the user "replies"`;
    yield { turn: event.turn, reason, isOpen: true };
  }
  for (const event of events) {
    if (event.type !== 'permission' || event.allowed) continue;
    const what = `${event.kind}: ${shorten(event.title, 200)}`;
    const reason = `turn ${event.turn}: the runtime refused the target a permission (${what}); see its allow_permissions`;
    return yield { turn: event.turn, reason, explainsOnly: 'work' };
  }
}

function* machineTroubles(recorded: TurnEvidence, turn: number, isRoomStaged: boolean): Generator<Trouble> {
  const { disk_full, stalled_ms, stderr, detail = '' } = recorded;
  if (disk_full || (!isRoomStaged && NO_ROOM.test(stderr + detail))) {
    yield {
      turn,
      reason: `the trial host's disk was full in turn ${turn}; make room in its state_dir`,
      spoilsFiles: true,
      isOurs: disk_full,
    };
  }
  if (stalled_ms) {
    const reason = `our supervisor on the trial host stood still for ${seconds(stalled_ms)} in turn ${turn}; run it again when the host is less busy`;
    yield { turn, reason, isOurs: true };
  }
}

function* routeTroubles({ missing_routes = [] }: TurnEvidence, turn: number, wasServed: boolean): Generator<Trouble> {
  const needed = missing_routes.filter((route) => !LOOKS_AROUND.test(route) && !TELEMETRY.test(route));
  const routes = needed.length > 0 || wasServed ? needed : missing_routes;
  if (routes.length === 0) return;
  const apis = MODEL_APIS.map(({ wording }) => wording.title).join(' or ');
  const reason = `our model proxy has no ${routes.slice(0, 3).join(' or ')}, which the target asked for in turn ${turn}; set the target to use ${apis}`;
  yield { turn, reason, isOpen: !wasServed };
}

export function seconds(ms: number): string {
  return `${Number((ms / 1000).toFixed(1))} s`;
}
