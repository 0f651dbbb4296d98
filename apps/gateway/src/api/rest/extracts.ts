import { Extract, ExtractRequest } from '@myrmex/protocol';
import type { Extracts } from '../../features/extracts/extracts.ts';
import { callerOf } from '../http/permission.ts';
import { at, type Routes, route } from '../http/route-plugin.ts';

export const extractRoutes: Routes<{ extracts: Extracts }> = async (app, { extracts }) => {
  app.post(
    '/api/audit/extracts',
    at(
      'leader',
      route('auditor', 'The calls of a search, as a signed file or as CSV', {
        body: ExtractRequest,
        response: Extract,
      }),
    ),
    (request) => extracts.make(callerOf(request), request.body),
  );
};
