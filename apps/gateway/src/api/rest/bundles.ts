import { BundlePage, BundleQuery, Id, PeriodExport, PeriodRequest, StretchQuery } from '@myrmex/protocol';
import * as z from 'zod';
import type { Bundles } from '../../features/bundles/bundles.ts';
import { findRun, type VisibilityParts } from '../../runs/visibility.ts';
import { callerOf } from '../http/permission.ts';
import { at, type Routes, route } from '../http/route-plugin.ts';

export const bundleRoutes: Routes<VisibilityParts & { bundles: Bundles }> = async (app, parts) => {
  const { bundles } = parts;
  const fleetReader = { role: 'auditor', unscoped: true } as const;

  app.get(
    '/api/campaigns/:id/bundle',
    route('auditor', "A page of an ended run's bundle", {
      params: z.object({ id: Id }),
      querystring: BundleQuery,
      response: BundlePage,
    }),
    async (request) => bundles.runPage(await findRun(parts, callerOf(request), request.params.id), request.query),
  );

  app.post(
    '/api/audit/exports',
    at('leader', route(fleetReader, "Begin a period's bundle", { body: PeriodRequest, response: PeriodExport })),
    (request) => bundles.exportPeriod(callerOf(request), request.body),
  );

  app.get(
    '/api/audit/stretch',
    route(fleetReader, "A page of the gateway's log, as lines of a bundle", {
      querystring: StretchQuery,
      response: BundlePage,
    }),
    (request) => bundles.stretchPage(request.query),
  );
};
