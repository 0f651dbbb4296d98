import {
  type CallResult,
  type ExploreConfig,
  hostsOfRequest,
  type KeyedRecord,
  type ReadCall,
  type ReadCallRequest,
  shorten,
} from '@myrmex/protocol';
import { Redactor, withoutLiveSecrets } from '@myrmex/secrets';
import type { Callers } from '../../access/callers.ts';
import { GatewayError } from '../../base/errors.ts';
import { newId } from '../../base/id.ts';
import { OneAtATime } from '../../base/one-at-a-time.ts';
import { spanOf } from '../../base/tracer.ts';
import type { JobLimits } from '../../gate/checks/refusal.ts';
import type { Grants } from '../../gate/grants/grants.ts';
import type { ExplorationRow } from '../../store/campaigns.ts';
import type { AdmissionParts } from './admission.ts';
import { cappedAt, requireExecutionEnabled } from './bounds.ts';
import type { ExplorationStore } from './store.ts';
import { OWN_KEYS } from './tests.ts';

const OUTPUT_CHARACTERS = 3000;
const ASKED = `${OWN_KEYS}asked/`;

interface Parts extends AdmissionParts {
  explorationStore: ExplorationStore;
  grants: Grants;
  callers: Callers;
  now: () => Date;
}

type Ending = Pick<ReadCall, 'call_id' | 'exit_code' | 'error' | 'output'>;

/** The commands with which a campaign's planner looks at its hosts. Nothing here relies on the orchestrator. */
export class ReadCalls {
  readonly #parts: Parts;
  readonly #campaign: ExplorationRow;
  readonly #config: ExploreConfig;
  readonly #redactor: Redactor;
  readonly #requireOpen: () => void;
  readonly #turns = new OneAtATime();

  constructor(
    parts: Parts,
    campaign: ExplorationRow,
    config: ExploreConfig,
    secrets: string[],
    requireOpen: () => void,
  ) {
    this.#parts = parts;
    this.#campaign = campaign;
    this.#config = config;
    this.#redactor = new Redactor({ secrets });
    this.#requireOpen = requireOpen;
  }

  /** A refusal is a result, so that the planner can go on without the call. */
  make(request: ReadCallRequest): Promise<ReadCall> {
    if (!this.#config.execute) throw new GatewayError('ROLE_FORBIDS', 'this campaign only designs, and runs nothing');
    if (this.#config.runtime !== undefined)
      throw new GatewayError('ROLE_FORBIDS', 'a campaign on an AI agent runs only its trials');
    return this.#turns.run(this.#campaign.id, () => this.#makeOnce(request));
  }

  async #makeOnce(request: ReadCallRequest): Promise<ReadCall> {
    const { explorationStore } = this.#parts;
    const [{ id }, { calls }] = [this.#campaign, this.#config.budgets];
    const key = `${OWN_KEYS}call/${request.key}`;
    const saved = (await explorationStore.record(id, key))?.record;
    if (saved?.type === 'call') return saved;

    const about = { type: 'call', agent_id: request.agent_id, argv: this.#redactor.value(request.argv) } as const;
    const used = (await explorationStore.keys(id)).filter((each) => each.key.startsWith(ASKED)).length;
    if (used >= calls) return { ...about, ...refusal(`the budget of ${calls} calls is used up`) };
    // This line is what counts against the budget, so a call whose result was lost has been paid for too.
    const command = shorten(JSON.stringify(about.argv), 300);
    const message = `The planner asks for ${command} on ${about.agent_id}. Its output goes to the model's provider.`;
    await this.#keep({ key: `${ASKED}${newId('log')}`, record: { type: 'log', stage: 'generate', message } });
    const record = { ...about, ...(await this.#send(request).catch(refusalOf)) };
    await this.#keep({ key, record });
    return record;
  }

  async #send({ agent_id, argv: [name, ...args] }: ReadCallRequest): Promise<Ending> {
    const { gate, callers, grants, policy } = this.#parts;
    const { token_id, grant_id } = this.#campaign;
    requireExecutionEnabled(policy());
    if (grant_id) await grants.requireOpen(grant_id);
    const result = await gate.call(async () => cappedAt(await callers.holderOf(token_id), 'read'), {
      origin: { via: 'explore', address: undefined },
      body: { name: `${agent_id}__run_command`, arguments: { name, args } },
      job: this.#limits(),
      parentSpan: spanOf(this.#campaign),
    });
    const { call_id, exit_code, error } = result;
    const why = error && this.#redactor.text(shorten(error.message, 500));
    return { call_id, exit_code, ...(why && { error: why }), output: this.#outputOf(result) };
  }

  #limits(): JobLimits {
    const hosts = hostsOfRequest(this.#config);
    return {
      isUnattended: true,
      mayOpenNoLease: true,
      requireHost(agentId) {
        if (hosts.includes(agentId)) return;
        throw new GatewayError('OUT_OF_SCOPE', `this campaign has only ${hosts.join(', ')}, and not "${agentId}"`);
      },
      requireNotEnded: this.#requireOpen,
      requireMayRequest(tier) {
        throw new GatewayError('GRANT_NEEDED', `tier ${tier} needs approval, and a planner may not request any`);
      },
    };
  }

  /** It is cut only after it has been redacted, since half a credential would not be recognised. */
  #outputOf({ stdout, stderr }: CallResult): string {
    const text = [stdout, stderr && `[stderr] ${stderr}`].filter(Boolean).join('\n');
    return shorten(withoutLiveSecrets(this.#redactor.text(text)), OUTPUT_CHARACTERS).toWellFormed();
  }

  #keep(record: KeyedRecord): Promise<void> {
    return this.#parts.explorationStore.together((store) => {
      // The records of a campaign that has ended meanwhile are signed already.
      this.#requireOpen();
      return store.append(this.#campaign.id, [record], this.#parts.now());
    });
  }
}

function refusal(error: string): Ending {
  return { exit_code: null, error, output: '' };
}

function refusalOf(error: unknown): Ending {
  if (error instanceof GatewayError) return refusal(shorten(error.message, 500));
  throw error;
}
