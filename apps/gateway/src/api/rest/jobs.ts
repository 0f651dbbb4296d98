import {
  Claim,
  ClaimRequest,
  Done,
  StepAnswer,
  StepRequest,
  TrialEnd,
  TrialRef,
  TrialStart,
  UndoRequest,
} from '@myrmex/protocol';
import type { FastifyRequest } from 'fastify';
import { GatewayError } from '../../base/errors.ts';
import type { JobBoard } from '../../runs/job-board.ts';
import { Run } from '../../runs/run.ts';
import type { Runs } from '../../runs/runs.ts';
import { bearerOf } from '../http/credentials.ts';
import { callerOf } from '../http/permission.ts';
import { at, type Routes, route } from '../http/route-plugin.ts';

const CLAIM_WAIT_MS = 25_000;

export const jobRoutes: Routes<{ jobs: JobBoard; runs: Runs }> = async (app, { jobs, runs }) => {
  const runOf = (request: FastifyRequest): Run => jobs.attemptOf(bearerOf(request), Run);

  app.post(
    '/api/jobs/claim',
    at(
      'leader',
      route({ role: 'orchestrator', unscoped: true }, 'Wait for a job of one kind', {
        body: ClaimRequest,
        response: Claim,
      }),
    ),
    async (request) => {
      const { role, token_id } = callerOf(request);
      if (role !== 'orchestrator')
        throw new GatewayError('ROLE_FORBIDS', 'only a token with the role orchestrator claims jobs');
      return { job: await jobs.claim(request.body.kind, token_id, CLAIM_WAIT_MS, () => request.socket.destroyed) };
    },
  );

  app.post('/api/jobs/heartbeat', route('job', 'Keep the job', { response: Done }), async (request) => {
    jobs.authenticate(bearerOf(request));
    return {};
  });

  app.post(
    '/api/jobs/start-trial',
    route('job', 'Start the next trial', { body: TrialRef, response: TrialStart }),
    (request) => runs.startTrial(runOf(request), request.body.trial_id),
  );

  app.post(
    '/api/jobs/step',
    route('job', 'Take a step, through the gate', { body: StepRequest, response: StepAnswer }),
    (request) => runOf(request).step(request.body),
  );

  app.post(
    '/api/jobs/undo',
    route('job', "Release the trial's faults", { body: UndoRequest, response: StepAnswer }),
    (request) => runOf(request).undo(request.body),
  );

  app.post(
    '/api/jobs/end-trial',
    route('job', 'End the trial; after the last, the run is sealed', { body: TrialEnd, response: Done }),
    async (request) => {
      await runs.endTrial(runOf(request), request.body);
      return {};
    },
  );
};
