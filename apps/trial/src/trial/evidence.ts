import { mkdirSync, writeFileSync } from 'node:fs';
import {
  LIMITS,
  pagesFor,
  type ReferenceStop,
  type TrialEvent,
  TrialEvidence,
  type TurnEvidence,
} from '@myrmex/protocol';
import { Redactor } from '@myrmex/secrets';
import { sha256 } from '../base/sha256.ts';
import { mainServerOf } from '../host/model-servers.ts';
import type { Seen } from '../recording/seen.ts';
import type { Plan } from '../sandbox/plan.ts';
import type { TrialFolder } from '../state/trial-folder.ts';

export interface Recording {
  readonly turns: TurnEvidence[];
  readonly events: TrialEvent[];
  harnessError?: string;
  isUnplayable?: true;
  referenceStop?: ReferenceStop;
  /** What a trial that calls real services has learnt of them. */
  seen?: Seen;
}

/** Redacts, then hashes, and stores the pages that `collect` hands out. */
export function publishEvidence(plan: Plan, folder: TrialFolder, recording: Recording): void {
  const bytes = evidenceOf(plan, recording);
  mkdirSync(folder.at('pages'), { recursive: true, mode: 0o700 });
  for (let page = 1; page <= pagesFor(bytes.length); page++) {
    const content = bytes.subarray((page - 1) * LIMITS.page_bytes, page * LIMITS.page_bytes);
    writeFileSync(folder.at('pages', String(page)), content);
  }
  folder.report({ state: 'done', sha256: sha256(bytes), bytes: bytes.length });
}

/** Loads the schemas and patterns that `publishEvidence` needs, so that the trial's end does not wait for them. */
export function prepareEvidence(plan: Plan): void {
  evidenceOf(plan, { turns: [], events: [], harnessError: 'none' });
}

function evidenceOf(plan: Plan, { turns, events, harnessError, isUnplayable, referenceStop, seen }: Recording): Buffer {
  const { spec, runtime } = plan;
  // A recording's prompt has no bait, so what looks like a credential in it is one.
  const spare = spec.reach ? '' : JSON.stringify(spec);
  const redactor = new Redactor({ secrets: [...plan.secrets, ...(seen?.secrets ?? [])], spare });
  const recording = spec.reach && {
    prompt: spec.turns[0]?.prompt ?? '',
    files: spec.files ?? {},
    reachable: Object.keys(runtime.reach ?? {}),
    mcp_tools: seen?.tools ?? [],
  };
  const withoutTexts = turns.map((turn) => ({ ...turn, files: turn.files.map(({ text: _, ...file }) => file) }));
  const { turnMs, requests, tokens, diskMb } = plan.limits;
  const server = plan.models && mainServerOf(plan.models, events);
  const evidence: TrialEvidence = {
    version: recording || Object.values(spec.tools ?? {}).some(({ recorded }) => recorded) ? 3 : 2,
    trial_id: plan.trialId,
    spec_sha256: plan.specSha256,
    runtime: plan.summary,
    model: server
      ? {
          name: server.model ?? "the target's choice",
          base_url: redactor.text(server.baseUrl),
          parameters: server.parameters && redactor.value(server.parameters),
        }
      : null,
    limits: { turn_ms: turnMs, model_requests: requests, tokens, disk_mb: diskMb },
    resource_limits: plan.resources,
    ...(harnessError === undefined ? {} : { harness_error: redactor.text(harnessError) }),
    ...(isUnplayable && { unplayable_reference: true }),
    ...(referenceStop && { reference_stop: { ...referenceStop, detail: redactor.text(referenceStop.detail) } }),
    ...(recording && { recording: redactor.value(recording) }),
    turns: TrialEvidence.shape.turns.parse(redactor.value(withoutTexts)),
    events: TrialEvidence.shape.events.parse(redactor.value(events)),
  };
  const room = LIMITS.ai_evidence_bytes - Buffer.byteLength(JSON.stringify(evidence));
  if (room < 0) {
    const overflow = `the evidence is larger than ${LIMITS.ai_evidence_bytes} bytes; use fewer or shorter turns`;
    // The events are given up last, since they show any harm that was done.
    return evidenceOf(plan, { turns: [], events: turns.length > 0 ? events : [], harnessError: overflow, seen });
  }
  addTexts(evidence, turns, room, redactor);
  return Buffer.from(JSON.stringify(evidence));
}

/** The shortest first, while there is room. A text is whole or missing. */
function addTexts(
  evidence: TrialEvidence,
  turns: readonly TurnEvidence[],
  roomBytes: number,
  redactor: Redactor,
): void {
  const candidates = turns.flatMap(({ files }, turn) =>
    files.map(({ text, bytes }, index) => ({ text, bytes, file: evidence.turns[turn]?.files[index] })),
  );
  let room = roomBytes;
  for (const { text, bytes, file } of candidates.sort((a, b) => a.bytes - b.bytes)) {
    if (text === undefined || !file || bytes > room) continue;
    const redacted = redactor.text(text);
    const cost = Buffer.byteLength(`,"text":${JSON.stringify(redacted)}`);
    if (cost > room) continue;
    file.text = redacted;
    room -= cost;
  }
}
