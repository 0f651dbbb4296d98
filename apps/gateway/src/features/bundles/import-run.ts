import { setImmediate as nextTurn } from 'node:timers/promises';
import { AuditError, type PublicKey, parsePublicKey } from '@myrmex/audit';
import { sha256 } from '@myrmex/audit/node';
import { BundleError, type JudgedRun, readBundle, type VerifiedRun, verifyBundle } from '@myrmex/evidence';
import { errorInfo, type Principal } from '@myrmex/protocol';
import { coversHosts } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import { withJudge } from '../../runs/judge-thread.ts';
import type { AgentStore } from '../../store/agents.ts';
import { BlobStore } from '../../store/blobs.ts';
import type { RunRow } from '../../store/campaigns.ts';
import type { Database } from '../../store/database.ts';
import type { Journal } from '../../store/journal.ts';
import type { RunStore } from '../../store/runs.ts';
import { hostsOf, signedColumnsOf } from './stored-run.ts';

export interface ImportParts {
  db: Database;
  agents: AgentStore;
  runStore: RunStore;
  journal: Journal;
}

interface Upload {
  /** The digests of blobs that together are one run's bundle. */
  pages: readonly string[];
  /** An OpenSSH line. */
  gateway_key: string;
}

/** Signatures are checked a slice at a time, with other requests in between. */
const SLICE_BYTES = 64 * 1024;

/** Takes in another gateway's run. Nothing is stored unless the bundle verifies and `accept` returns. */
export async function importRun(
  { db, agents, runStore, journal }: ImportParts,
  caller: Principal,
  { pages, gateway_key }: Upload,
  accept: (run: JudgedRun) => void,
): Promise<RunRow> {
  const key = keyIn(gateway_key);
  const { run, keyLines } = await verifyUpload(db, pages, key);
  if (!(await coversHosts(agents, caller, hostsOf(run))))
    throw new GatewayError('OUT_OF_SCOPE', `this caller's scope must hold the run's hosts: ${hostsOf(run).join(', ')}`);
  accept(run);

  const row = rowOf(run, caller);
  return runStore.together(async (store, trx) => {
    const known = (await store.find(row.id)) ?? (await store.find(row.run_id));
    if (known?.id === row.id && known.seal === row.seal) return known;
    if (known)
      throw new GatewayError('CONFLICT', `this gateway has another run with the id ${row.run_id} or ${row.id}`);
    await store.insert(row, run.plan);
    await copyRecords(trx, row.id, pages);
    for (const result of run.results) await store.keepResult(row.id, result);
    const import_line = await journal.before('run.imported', {
      campaign_id: row.id,
      run_id: row.run_id,
      caller: caller.name,
      token_id: caller.token_id,
      gateway_key: key,
      gateway_log: run.sealed?.entry.log,
      seal_sha256: sha256(row.seal ?? ''),
    });
    const origin = { campaign_id: row.id, gateway_key: key, key_lines_json: JSON.stringify(keyLines), import_line };
    await trx.insertInto('imported_runs').values(origin).execute();
    return row;
  });
}

function keyIn(text: string): PublicKey {
  try {
    return parsePublicKey(text);
  } catch (error) {
    throw error instanceof AuditError ? new GatewayError('BAD_REQUEST', `gateway_key: ${error.message}`) : error;
  }
}

async function verifyUpload(
  db: Database,
  pages: readonly string[],
  key: PublicKey,
): Promise<{ run: VerifiedRun; keyLines: string[] }> {
  const [missing] = await new BlobStore(db).missing(pages);
  if (missing)
    throw new GatewayError('BAD_REQUEST', `the page ${missing} of the bundle was not uploaded; import again`);
  const runs: VerifiedRun[] = [];
  const keep = (run: VerifiedRun): void => {
    runs[0] = run;
  };
  const { kind, problems, keyLines } = await withJudge((judge) =>
    verifyBundle(slicesOf(db, pages), key, keep, judge),
  ).catch((error) => {
    throw error instanceof BundleError
      ? new GatewayError('BAD_REQUEST', `the bundle cannot be read: ${error.message}`)
      : error;
  });
  const [run] = runs;
  if (kind !== 'run') throw new GatewayError('BAD_REQUEST', 'this is the bundle of a period; import that of one run');
  if (run && problems.length === 0) return { run, keyLines };
  const advice = '"myrmex campaign verify" lists every problem';
  throw new GatewayError('BAD_REQUEST', `the bundle does not verify: ${problems.slice(0, 3).join('; ')}; ${advice}`);
}

/** Its requester is whoever imported it. A name from another gateway could be anybody's here. */
function rowOf(run: VerifiedRun, caller: Principal): RunRow {
  const code = run.state === 'interrupted' ? 'CAMPAIGN_INTERRUPTED' : 'CAMPAIGN_STOPPED';
  const error = errorInfo(code, `the run was ${run.state} on the gateway that made it`);
  return {
    id: run.campaign_id,
    run_id: run.run_id,
    mode: 'imported',
    ...signedColumnsOf(run),
    requester: caller.name,
    token_id: caller.token_id,
    grant_id: null,
    planned_trials: run.plan.trials.filter(({ preflight, extra }) => !preflight && !extra).length,
    attempt: 0,
    created_at: run.planned?.entry.time ?? '',
    ended_at: run.sealed?.entry.time ?? '',
    error_json: run.state === 'finished' ? null : JSON.stringify(error),
  };
}

/** As they were signed. Parsing them first would drop what a later release has added, and break the seal. */
async function copyRecords(trx: Database, campaign_id: string, pages: readonly string[]): Promise<void> {
  let n = 0;
  for await (const line of readBundle(slicesOf(trx, pages))) {
    if (line.type !== 'record') continue;
    const { value, canonical: record_json } = line.json;
    const trial_id = typeof value.trial_id === 'string' ? value.trial_id : null;
    await trx.insertInto('evidence').values({ campaign_id, n: ++n, trial_id, record_json }).execute();
  }
}

async function* slicesOf(db: Database, pages: readonly string[]): AsyncGenerator<Uint8Array> {
  for (const page of pages) {
    const bytes = Buffer.from(await new BlobStore(db).base64(page), 'base64');
    for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
      yield bytes.subarray(at, at + SLICE_BYTES);
      await nextTurn();
    }
  }
}
