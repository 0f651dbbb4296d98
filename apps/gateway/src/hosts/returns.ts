import { messageOf } from '@myrmex/protocol';
import type { Logger } from 'pino';
import type { AgentStore } from '../store/agents.ts';
import type { Host } from './host.ts';

const GATHER_MS = 250;

interface Parts {
  agents: AgentStore;
  logger: Logger;
  now: () => Date;
}

/** Of a host that returns unchanged, only the time is new. So all that return within a moment share a commit. */
export class Returns {
  readonly #parts: Parts;
  readonly #gathered: Host[] = [];

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  note(host: Host): void {
    if (this.#gathered.push(host) === 1) setTimeout(() => this.#record(), GATHER_MS).unref();
  }

  #record(): void {
    const { agents, logger, now } = this.#parts;
    // The end of a tunnel is recorded by itself.
    for (const { agent } of this.#gathered.splice(0).filter(({ isOpen }) => isOpen))
      agents.recordSeen(agent, now()).catch((error) => logger.warn({ agent_id: agent.id }, messageOf(error)));
  }
}
