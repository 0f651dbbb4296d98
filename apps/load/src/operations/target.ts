import { LIMITS, type LoadOperation, type LoadOutcome, messageOf, OUTCOME } from '@myrmex/protocol';
import {
  capturedNameOf,
  captureFrom,
  fill,
  type HostedSettings,
  hostedSettingsOf,
  type Variables,
} from '@myrmex/scenario';
import { StallWatch } from '../base/clock.ts';
import type { Plan } from '../host/plan.ts';
import type { Write } from '../state/journal.ts';
import { breach, isSuccess, type Patience, type Reply, type Send } from './answer.ts';
import { CommandRunner } from './command.ts';
import { HttpSender } from './http.ts';
import { requestMaker } from './request.ts';

export interface Ending {
  outcome: LoadOutcome;
  why?: string | undefined;
  captured?: string | undefined;
}

const WITHOUT_REPLY = { unsent: OUTCOME.noConnection, silent: OUTCOME.unknown, ours: OUTCOME.skipped };

const LONGEST_CAPTURE = 1024;

/** The service under load, as far as the host's config lets this process reach it. */
export class Target {
  readonly plan: Plan;
  readonly settings: HostedSettings;
  readonly watch = new StallWatch();
  readonly patience: Patience;
  readonly #commands: CommandRunner;
  readonly #capturedName: string | undefined;
  readonly #sendWrite: Send;

  constructor(plan: Plan, folder: string) {
    const { load, timeout_ms } = plan.spec;
    this.plan = plan;
    this.settings = { ...hostedSettingsOf(load), timeoutMs: timeout_ms };
    this.patience = { timeoutMs: timeout_ms, maxBytes: LIMITS.output_bytes };
    this.#commands = new CommandRunner(plan, folder, this.watch);
    this.#capturedName = capturedNameOf(load);
    this.#sendWrite = this.senderOf(load);
  }

  senderOf({ http, argv = [] }: LoadOperation): Send {
    const [make, sender] = [http && requestMaker(http, this.plan), new HttpSender(this.watch, this.plan.longSecrets)];
    return (variables, patience) => {
      try {
        if (make) return sender.send(make(variables), patience);
        const filled = argv.map((text) => fill(text, variables));
        return this.#commands.run(filled, patience);
      } catch (error) {
        return Promise.resolve({ kind: 'ours', why: messageOf(error) });
      }
    };
  }

  variablesOf({ seq, captured }: Omit<Write, 'isAcked'>): Variables {
    const variables: Record<string, string> = { ...this.plan.spec.variables, seq: String(seq) };
    if (this.#capturedName && captured !== undefined) variables[this.#capturedName] = captured;
    return variables;
  }

  async write(seq: number): Promise<Ending> {
    const { ack, refused, capture } = this.plan.spec.load;
    const variables = this.variablesOf({ seq });
    const answer = await this.#sendWrite(variables, this.patience);
    if (answer.kind !== 'reply') return { outcome: WITHOUT_REPLY[answer.kind], why: answer.why };
    const why = breach(ack, answer, variables, isSuccess(answer));
    if (why) {
      const isRefused = refused ? !breach(refused, answer, variables, true) : isClientError(answer);
      return { outcome: isRefused ? OUTCOME.refused : OUTCOME.unknown, why };
    }
    if (!capture) return { outcome: OUTCOME.ok };
    const taken = captureFrom(capture, answer, variables);
    if (taken.outcome !== 'held') return { outcome: OUTCOME.unknown, why: taken.why };
    const [captured = ''] = Object.values(taken.captured ?? {});
    if (captured.length <= LONGEST_CAPTURE) return { outcome: OUTCOME.ok, captured };
    return { outcome: OUTCOME.unknown, why: `what it captured is longer than ${LONGEST_CAPTURE} characters` };
  }
}

/** 408 and 499 are time-outs, often of a proxy that has passed the request on. */
function isClientError({ status = 0 }: Reply): boolean {
  return status >= 400 && status < 499 && status !== 408;
}
