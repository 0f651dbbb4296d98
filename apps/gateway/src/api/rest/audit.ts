import { AuditError, openHead, peekHead } from '@myrmex/audit';
import { nodeCrypto, offsetAfter, type ReadNewest } from '@myrmex/audit/node';
import {
  HeadPage,
  HeadPageQuery,
  LIMITS,
  LogEntries,
  LogEntriesQuery,
  LogIdentity,
  LogLines,
  LogPage,
  LogPageQuery,
  LogQuery,
  type Principal,
} from '@myrmex/protocol';
import { findInScope, requireUnscoped } from '../../access/rights.ts';
import { GatewayError } from '../../base/errors.ts';
import { gatewayOfCursor } from '../../features/audit/chain-reader.ts';
import type { Chain, Chains } from '../../features/audit/chains.ts';
import type { Fleet } from '../../hosts/fleet.ts';
import type { AgentRecord, AgentStore } from '../../store/agents.ts';
import type { HeadStore } from '../../store/heads.ts';
import { callerOf } from '../http/permission.ts';
import { type Routes, route } from '../http/route-plugin.ts';

const PAGE_BYTES = 1024 * 1024;

interface Parts {
  agents: AgentStore;
  fleet: Fleet;
  heads: HeadStore;
  chains: Chains;
}

export const auditRoutes: Routes<Parts> = async (app, { agents, fleet, heads, chains }) => {
  /** The agent whose log is meant, or undefined for a gateway's. A log verifies only whole, so none is filtered. */
  async function ownerOfLog(
    caller: Principal,
    { agent: agentId, gateway }: LogQuery,
  ): Promise<AgentRecord | undefined> {
    if (agentId !== undefined && gateway !== undefined)
      throw new GatewayError('BAD_REQUEST', 'name either an agent or a gateway');
    if (agentId === undefined) {
      requireUnscoped(caller);
      return undefined;
    }
    if (caller.tools.length > 0) {
      throw new GatewayError('OUT_OF_SCOPE', 'a log shows the use of every tool, and this caller is limited to some');
    }
    return findInScope(agents, caller, agentId);
  }

  /** A reading that starts gets all that has been written so far. */
  async function chainOf(id: string | undefined, isStart: boolean): Promise<Chain> {
    await (isStart ? chains.catchUp() : chains.list());
    return chains.require(id);
  }

  /** Without `gateway`, those of every gateway's log. */
  async function headsKeptBy(
    witness: AgentRecord,
    gateway: string | undefined,
    cursor: string | undefined,
  ): Promise<HeadPage> {
    const page = await fleet.ask(witness, { method: 'read_heads', cursor }, HeadPage);
    await chains.list();
    const { keys } = gateway === undefined ? chains : chains.require(gateway);
    // A host must not be able to make a gateway's log look tampered with by handing in junk.
    const isGenuine = (line: string): boolean => openHead(line, keys, nodeCrypto) !== undefined;
    return { ...page, heads: page.heads.slice(0, 2 * LIMITS.page_lines).filter(isGenuine) };
  }

  async function identityOf(gateway: string | undefined): Promise<LogIdentity> {
    const { id, log, keys, head = null, copy } = await chainOf(gateway, true);
    const public_key = keys.at(-1) ?? peekHead(head ?? '')?.key;
    if (!public_key) return gone(`gateway ${id}`);
    if (!copy && chains.all.length === 1) return { log, public_key, head };
    const all = chains.all.map((each) => ({
      gateway_id: each.id,
      public_key: peekHead(each.head ?? '')?.key ?? each.keys.at(-1) ?? null,
      head: each.head ?? null,
    }));
    return { log, public_key, head, chains: all, ties: [...chains.ties] };
  }

  app.get(
    '/api/audit/identity',
    route('auditor', "A log's name, key and newest head", { querystring: LogQuery, response: LogIdentity }),
    async (request) => {
      const agent = await ownerOfLog(callerOf(request), request.query);
      if (!agent) return identityOf(request.query.gateway);
      return { log: `agent/${agent.id}`, public_key: agent.key, head: (await heads.highest(agent)) ?? null };
    },
  );

  app.get(
    '/api/audit/log',
    route('auditor', "A page of a log's bytes", { querystring: LogPageQuery, response: LogPage }),
    async (request) => {
      const { cursor } = request.query;
      const agent = await ownerOfLog(callerOf(request), request.query);
      if (agent) return (await fleet.ask(agent, { method: 'read_log', cursor }, LogPage.nullable())) ?? gone(agent.id);
      const chain = await chainOf(request.query.gateway ?? gatewayOfCursor(cursor), cursor === undefined);
      const page = (await chain.reader.page(cursor, PAGE_BYTES).catch(blameCursor)) ?? gone(nameOf(chain));
      return { ...page, data: page.data.toString('base64') };
    },
  );

  app.get(
    '/api/audit/entries',
    route('auditor', "Search a log's signed lines, newest first", {
      querystring: LogEntriesQuery,
      response: LogEntries,
    }),
    async (request) => {
      const { agent: _agent, gateway, around, ...wanted } = request.query;
      const agent = await ownerOfLog(callerOf(request), request.query);
      const isCentred = around !== undefined && wanted.before === undefined;
      // If the log starts after that entry, it is the log's first page.
      const half = Math.floor(wanted.limit / 2);
      if (agent) {
        const read: ReadNewest = (search) => fleet.ask(agent, { method: 'read_log', search }, LogLines.nullable());
        const page = await read(
          isCentred ? { ...wanted, before: String(await offsetAfter(read, around, half)) } : wanted,
        );
        return { ...(page ?? gone(agent.id)), log: `agent/${agent.id}`, keys: agent.keys };
      }
      const chain = await chainOf(gateway, wanted.before === undefined);
      const search = isCentred ? { ...wanted, before: await chain.reader.placeAfter(around, half) } : wanted;
      const page = await chain.reader.newest(search).catch(blameCursor);
      return { ...(page ?? gone(nameOf(chain))), log: chain.log, keys: [...chain.keys] };
    },
  );

  app.get(
    '/api/audit/heads',
    route('auditor', 'A page of the heads that the other side kept', {
      querystring: HeadPageQuery,
      response: HeadPage,
    }),
    async (request) => {
      const { cursor, witness, gateway } = request.query;
      const agent = await ownerOfLog(callerOf(request), request.query);
      if (cursor !== undefined && !/^\d{1,15}$/.test(cursor)) {
        throw new GatewayError('BAD_REQUEST', 'cursor: pass the "next" of the page before');
      }
      if (agent) return heads.page(agent, Number(cursor ?? 0));
      if (!witness) throw new GatewayError('BAD_REQUEST', 'name either an agent, or a witness of the gateway');
      return headsKeptBy(await findInScope(agents, callerOf(request), witness), gateway, cursor);
    },
  );
};

function blameCursor(error: unknown): never {
  const isBadCursor = error instanceof AuditError && error.code === 'BAD_CURSOR';
  throw isBadCursor ? new GatewayError('BAD_REQUEST', error.message) : error;
}

function nameOf({ id, copy }: Chain): string {
  return copy ? `gateway ${id}` : 'the gateway';
}

function gone(owner: string): never {
  throw new GatewayError('NOT_FOUND', `the audit log of ${owner} has been removed`);
}
