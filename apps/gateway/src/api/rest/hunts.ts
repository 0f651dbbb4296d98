import {
  Approval,
  AttemptPage,
  AttemptQuery,
  Done,
  HuntEndRequest,
  HuntGrantRequest,
  HuntProgress,
  HuntReport,
  Id,
  TriesRequest,
} from '@myrmex/protocol';
import type { FastifyRequest } from 'fastify';
import * as z from 'zod';
import type { Hunts } from '../../features/hunts/hunts.ts';
import { HuntClaim, type HuntQueue } from '../../features/hunts/queue.ts';
import type { JobBoard } from '../../runs/job-board.ts';
import { bearerOf } from '../http/credentials.ts';
import { callerOf } from '../http/permission.ts';
import { at, type Routes, route } from '../http/route-plugin.ts';

interface Parts {
  jobs: JobBoard;
  hunts: Hunts;
  huntQueue: HuntQueue;
}

export const huntRoutes: Routes<Parts> = async (app, { jobs, hunts, huntQueue }) => {
  const params = z.object({ id: Id });
  const claimOf = (request: FastifyRequest): HuntClaim => jobs.attemptOf(bearerOf(request), HuntClaim);

  app.get(
    '/api/campaigns/:id/hunt',
    at('leader_if_any', route('auditor', 'What a hunt has found and covered', { params, response: HuntReport })),
    (request) => hunts.report(callerOf(request), request.params.id),
  );

  app.get(
    '/api/campaigns/:id/attempts',
    route('auditor', "A page of a hunt's attempts", { params, querystring: AttemptQuery, response: AttemptPage }),
    (request) => hunts.attempts(callerOf(request), request.params.id, request.query),
  );

  app.post(
    '/api/approvals/grant-hunt',
    route('approve-only', "Give someone a standing grant for a hunt's bounds", {
      body: HuntGrantRequest,
      response: Approval,
    }),
    (request) => hunts.grant(callerOf(request), request.body),
  );

  app.post(
    '/api/jobs/tries',
    route('job', "Run tries within the hunt's bounds, as the requester", {
      body: TriesRequest,
      response: HuntProgress,
    }),
    (request) => huntQueue.run(claimOf(request), request.body),
  );

  app.post(
    '/api/jobs/hunt-ending',
    route('job', 'End the hunt', { body: HuntEndRequest, response: Done }),
    async (request) => {
      await huntQueue.finish(claimOf(request), request.body);
      return {};
    },
  );
};
