import { AuditError, openHead } from '@myrmex/audit';
import { type AuditLog, nodeCrypto, offsetAfter, type ReadNewest, readLogPage, readNewest } from '@myrmex/audit/node';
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
import type { Fleet } from '../../hosts/fleet.ts';
import type { AgentRecord, AgentStore } from '../../store/agents.ts';
import type { HeadStore } from '../../store/heads.ts';
import { callerOf } from '../http/permission.ts';
import { type Routes, route } from '../http/route-plugin.ts';

interface Parts {
  agents: AgentStore;
  fleet: Fleet;
  heads: HeadStore;
  log: AuditLog;
}

export const auditRoutes: Routes<Parts> = async (app, { agents, fleet, heads, log }) => {
  /** The agent whose log is meant, or undefined for the gateway's. A log verifies only whole, so none is filtered. */
  async function ownerOfLog(caller: Principal, agentId: string | undefined): Promise<AgentRecord | undefined> {
    if (agentId === undefined) {
      requireUnscoped(caller);
      return undefined;
    }
    if (caller.tools.length > 0) {
      throw new GatewayError('OUT_OF_SCOPE', 'a log shows the use of every tool, and this token is limited to some');
    }
    return findInScope(agents, caller, agentId);
  }

  async function headsKeptBy(witness: AgentRecord, cursor: string | undefined): Promise<HeadPage> {
    const page = await fleet.ask(witness, { method: 'read_heads', cursor }, HeadPage);
    const keys = log.keys;
    // A host must not be able to make the gateway's log look tampered with by handing in junk.
    const genuine = page.heads.slice(0, 2 * LIMITS.page_lines).filter((line) => openHead(line, keys, nodeCrypto));
    return { ...page, heads: genuine };
  }

  app.get(
    '/api/audit/identity',
    route('auditor', "A log's name, key and newest head", { querystring: LogQuery, response: LogIdentity }),
    async (request) => {
      const agent = await ownerOfLog(callerOf(request), request.query.agent);
      if (!agent) return { log: log.name, public_key: log.key.publicKey, head: log.head() ?? null };
      return { log: `agent/${agent.id}`, public_key: agent.key, head: (await heads.highest(agent)) ?? null };
    },
  );

  app.get(
    '/api/audit/log',
    route('auditor', "A page of a log's bytes", { querystring: LogPageQuery, response: LogPage }),
    async (request) => {
      const { cursor } = request.query;
      const agent = await ownerOfLog(callerOf(request), request.query.agent);
      const page = await (agent
        ? fleet.ask(agent, { method: 'read_log', cursor }, LogPage.nullable())
        : readLogPage(log.path, cursor).catch(blameCursor));
      if (!page) throw removed(agent);
      return page;
    },
  );

  app.get(
    '/api/audit/entries',
    route('auditor', "Search a log's signed lines, newest first", {
      querystring: LogEntriesQuery,
      response: LogEntries,
    }),
    async (request) => {
      const { agent: agentId, around, ...wanted } = request.query;
      const agent = await ownerOfLog(callerOf(request), agentId);
      const read: ReadNewest = (search) =>
        agent
          ? fleet.ask(agent, { method: 'read_log', search }, LogLines.nullable())
          : readNewest(log.path, search).catch(blameCursor);
      const isCentred = around !== undefined && wanted.before === undefined;
      const page = await read(isCentred ? { ...wanted, before: await endOfPage(read, around, wanted.limit) } : wanted);
      if (!page) throw removed(agent);
      return { ...page, log: agent ? `agent/${agent.id}` : log.name, keys: agent?.keys ?? log.keys };
    },
  );

  app.get(
    '/api/audit/heads',
    route('auditor', 'A page of the heads that the other side kept', {
      querystring: HeadPageQuery,
      response: HeadPage,
    }),
    async (request) => {
      const { cursor, witness } = request.query;
      const agent = await ownerOfLog(callerOf(request), request.query.agent);
      if (cursor !== undefined && !/^\d{1,15}$/.test(cursor)) {
        throw new GatewayError('BAD_REQUEST', 'cursor: pass the "next" of the page before');
      }
      if (agent) return heads.page(agent, Number(cursor ?? 0));
      if (!witness) throw new GatewayError('BAD_REQUEST', 'name either an agent, or a witness of the gateway');
      return headsKeptBy(await findInScope(agents, callerOf(request), witness), cursor);
    },
  );
};

/** Where a page ends that has the entry `seq` in its middle. If the log starts after that, it is the log's first page. */
async function endOfPage(read: ReadNewest, seq: number, lines: number): Promise<string> {
  return String(await offsetAfter(read, seq, Math.floor(lines / 2)));
}

function blameCursor(error: unknown): never {
  const isBadCursor = error instanceof AuditError && error.code === 'BAD_CURSOR';
  throw isBadCursor ? new GatewayError('BAD_REQUEST', error.message) : error;
}

function removed(agent: AgentRecord | undefined): GatewayError {
  return new GatewayError('NOT_FOUND', `the audit log of ${agent?.id ?? 'the gateway'} has been removed`);
}
