import type { BlockChange, BlockRequest, KnownCaller, Principal } from '@myrmex/protocol';
import type { Callers } from '../../access/callers.ts';
import type { Block, Blocks } from '../../access/people/blocks.ts';
import { isSameName, isSubjectKey, personNamed } from '../../access/people/person.ts';
import { GatewayError } from '../../base/errors.ts';
import type { Approvals } from '../../gate/grants/approvals.ts';
import { type GrantRow, type GrantStore, OPEN_STATES } from '../../store/grants.ts';
import { type KnownCallers, shownBlock } from './known-callers.ts';

interface Parts {
  blocks: Blocks;
  callers: Callers;
  knownCallers: KnownCallers;
  grantStore: GrantStore;
  approvals: Approvals;
}

/** Shuts a person out, and lets them in again. Their work stops by itself, since each of its steps asks for their rights. */
export class Blocking {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async block(admin: Principal, { name, reason }: BlockRequest): Promise<BlockChange> {
    const { blocks, callers, knownCallers } = this.#parts;
    const [byId] = await knownCallers.where(({ caller }) => caller.token_id === name && !isSameName(caller.name, name));
    if (byId) throw new GatewayError('BAD_REQUEST', `a block takes a name, and ${name} is an id of "${byId.name}"`);
    const drafted = blocks.draft(name, await knownCallers.namesOf(name), admin.name, reason);
    const self = await callers.personOf(admin);
    // People choose their own aliases, and one that is the admin's name must not save them from a block.
    const isKept = (each: string): boolean =>
      each === drafted.name || isSubjectKey(each) || !blocks.covers({ ...drafted, names: [each] }, self);
    const block = { ...drafted, names: drafted.names.filter(isKept) };
    if (blocks.covers(block, self)) {
      const message = `nobody blocks themselves, and a block of ${block.name} would cover ${admin.name}`;
      throw new GatewayError('CONFLICT', `${message}; ask another admin, or use the gateway's own admin token`);
    }
    await blocks.add(block);
    const revoked_approvals = await this.#revokeGrants(admin, block);
    const remaining = await knownCallers.tokensLeftTo(block.names);
    return { block: shownBlock(block), callers: await this.#coveredBy(block), revoked_approvals, remaining };
  }

  async unblock(admin: Principal, name: string): Promise<BlockChange> {
    const { blocks } = this.#parts;
    const block = await blocks.remove(name, admin.name);
    if (block)
      return { block: shownBlock(block), callers: await this.#coveredBy(block), revoked_approvals: [], remaining: [] };
    const other = blocks.of(personNamed(name));
    const advice = other ? `the block of "${other.name}" covers it, so unblock that name` : 'see "myrmex caller list"';
    throw new GatewayError('NOT_FOUND', `no block has the name "${name}"; ${advice}`);
  }

  #coveredBy(block: Block): Promise<KnownCaller[]> {
    const { blocks, knownCallers } = this.#parts;
    return knownCallers.where(
      ({ caller, person }) => ['active', 'blocked'].includes(caller.state) && blocks.covers(block, person),
    );
  }

  /** The gate would refuse them while the block lasts. They are ended so that lifting it brings none of them back. */
  async #revokeGrants(admin: Principal, block: Block): Promise<string[]> {
    const { grantStore, approvals } = this.#parts;
    const revoked: string[] = [];
    for await (const grant of grantStore.newestFirst(OPEN_STATES))
      if ((await this.#isTheirs(grant, block)) && (await approvals.revoke(admin, grant, `${block.name} was blocked`)))
        revoked.push(grant.id);
    return revoked;
  }

  async #isTheirs({ requester, token_id, approver, approver_token_id }: GrantRow, block: Block): Promise<boolean> {
    const { blocks, callers } = this.#parts;
    const isCovered = async (name: string | null, id: string | null): Promise<boolean> =>
      name !== null && id !== null && blocks.covers(block, await callers.personOf({ name, token_id: id }));
    return (await isCovered(approver, approver_token_id)) || isCovered(requester, token_id);
  }
}
