import {
  Done,
  EvidencePage,
  ExploreActivity,
  ExploreEnding,
  ReadCall,
  ReadCallRequest,
  RecordBatch,
  RecordPage,
  RecordQuery,
  RoundAnswer,
  RoundRequest,
  RunEvidenceQuery,
  SourcePage,
  SourcePageQuery,
  TryRequest,
} from '@myrmex/protocol';
import type { FastifyRequest } from 'fastify';
import { ExploreAttempt } from '../../features/explore/attempt.ts';
import type { ExploreQueue } from '../../features/explore/queue.ts';
import type { ExplorationStore } from '../../features/explore/store.ts';
import type { JobBoard } from '../../runs/job-board.ts';
import { bearerOf } from '../http/credentials.ts';
import { type Routes, route } from '../http/route-plugin.ts';

interface Parts {
  jobs: JobBoard;
  exploreQueue: ExploreQueue;
  explorationStore: ExplorationStore;
}

export const exploreJobRoutes: Routes<Parts> = async (app, { jobs, exploreQueue, explorationStore }) => {
  const attemptOf = (request: FastifyRequest): ExploreAttempt => jobs.attemptOf(bearerOf(request), ExploreAttempt);

  app.get(
    '/api/jobs/records',
    route('job', 'What earlier attempts saved', { querystring: RecordQuery, response: RecordPage }),
    (request) => explorationStore.page(attemptOf(request).campaign.id, request.query),
  );

  app.post(
    '/api/jobs/records',
    route('job', 'Save records, all or none', { body: RecordBatch, response: Done }),
    async (request) => {
      await attemptOf(request).save(request.body.records);
      return {};
    },
  );

  app.post(
    '/api/jobs/activity',
    route('job', 'Say what is being done', { body: ExploreActivity, response: Done }),
    async (request) => {
      const attempt = attemptOf(request);
      attempt.activity = attempt.withoutSecrets(request.body);
      return {};
    },
  );

  app.get(
    '/api/jobs/source',
    route('job', "A page of the job's source", { querystring: SourcePageQuery, response: SourcePage }),
    async (request) => ({ data: await attemptOf(request).sourcePage(request.query) }),
  );

  app.post(
    '/api/jobs/call',
    route('job', 'Run a command of the tier read, as the requester', { body: ReadCallRequest, response: ReadCall }),
    (request) => attemptOf(request).readCalls.make(request.body),
  );

  app.post(
    '/api/jobs/round',
    route('job', 'Run saved tests, as the requester', { body: RoundRequest, response: RoundAnswer }),
    (request) => exploreQueue.run(attemptOf(request), request.body),
  );

  app.post(
    '/api/jobs/try',
    route('job', 'Try one saved test once, as the requester', { body: TryRequest, response: RoundAnswer }),
    (request) => exploreQueue.run(attemptOf(request), request.body),
  );

  app.get(
    '/api/jobs/evidence',
    route('job', "A page of a round's evidence", { querystring: RunEvidenceQuery, response: EvidencePage }),
    (request) => attemptOf(request).evidence(request.query),
  );

  app.post(
    '/api/jobs/ending',
    route('job', 'End the explore campaign', { body: ExploreEnding, response: Done }),
    async (request) => {
      await exploreQueue.finish(attemptOf(request), request.body);
      return {};
    },
  );
};
