import { setTimeout as sleep } from 'node:timers/promises';
import type { Topic } from '../peers/frames.ts';
import type { PeerServer } from '../peers/peer-server.ts';
import type { Peers } from '../peers/peers.ts';
import type { AgentStore } from '../store/agents.ts';
import type { Changes } from '../store/changes.ts';
import type { Fleet } from './fleet.ts';

const EXPEL: Topic<string> = { name: 'expel' };
const ANSWER_MS = 2000;
const IDS_PER_QUERY = 1000;

interface Parts {
  agents: AgentStore;
  changes: Changes;
  fleet: Fleet;
  peers: Peers;
  peerServer: PeerServer;
}

/** Cuts the tunnel of a revoked host, at whichever gateway it ends. */
export class Expulsions {
  readonly #parts: Parts;
  #isSweepDue = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.peerServer.answer(EXPEL, (id) => void this.#expelOwn(id));
    // Calls wait for a mirror's reload, and must not wait for the sweep.
    parts.changes.follow('agents', async () => {
      this.#isSweepDue = true;
    });
  }

  async expel(id: string): Promise<void> {
    this.#expelOwn(id);
    const answers = this.#parts.peers.all().map((peer) => peer.ask(EXPEL, id));
    await Promise.race([Promise.allSettled(answers), sleep(ANSWER_MS, undefined, { ref: false })]);
  }

  /** Finds in the database what no gateway could tell this one. */
  async sweep(): Promise<void> {
    if (!this.#isSweepDue) return;
    this.#isSweepDue = false;
    const { agents, fleet } = this.#parts;
    try {
      for (const left = fleet.allOwn(); left.length > 0; ) {
        const held = new Map(left.splice(0, IDS_PER_QUERY).map((connection) => [connection.agent.id, connection]));
        for (const { id, first_key, revoked_at } of await agents.findAll([...held.keys()])) {
          const connection = held.get(id);
          const isOut = revoked_at !== null || first_key !== connection?.agent.first_key;
          if (isOut && connection === fleet.own(id)) this.#expelOwn(id);
        }
      }
    } catch (error) {
      this.#isSweepDue = true;
      throw error;
    }
  }

  #expelOwn(id: string): void {
    this.#parts.fleet.expel(id, `agent "${id}" was revoked`);
  }
}
