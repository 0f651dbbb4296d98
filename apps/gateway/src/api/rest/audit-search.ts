import {
  AuditSearchPage,
  AuditSearchQuery,
  LogQuery,
  LogVerdict,
  LogVerdicts,
  LogVerdictsQuery,
} from '@myrmex/protocol';
import type { AuditSearch } from '../../features/audit/search.ts';
import { callerOf } from '../http/permission.ts';
import { at, type Routes, route } from '../http/route-plugin.ts';

export const auditSearchRoutes: Routes<{ auditSearch: AuditSearch }> = async (app, { auditSearch }) => {
  app.get(
    '/api/audit/search',
    at(
      'leader',
      route('auditor', 'Search the calls in all logs, newest first', {
        querystring: AuditSearchQuery,
        response: AuditSearchPage,
      }),
    ),
    (request) => auditSearch.page(callerOf(request), request.query),
  );

  app.get(
    '/api/audit/verdicts',
    at(
      'leader',
      route('auditor', 'The verdict on each whole log', { querystring: LogVerdictsQuery, response: LogVerdicts }),
    ),
    (request) => auditSearch.verdicts(callerOf(request), request.query.agent),
  );

  app.post(
    '/api/audit/checks',
    at('leader', route('auditor', 'Check a whole log again now', { body: LogQuery, response: LogVerdict })),
    (request) => auditSearch.checkAgain(callerOf(request), request.body.agent, request.body.gateway),
  );
};
