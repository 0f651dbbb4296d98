import { Ask, AskEnding, AskQuery, AskRequest, AskStepAnswer, AskStepRequest, Done, Id } from '@myrmex/protocol';
import * as z from 'zod';
import { requireTool } from '../../access/rights.ts';
import type { Asks } from '../../features/asks/asks.ts';
import { LiveAsk } from '../../features/asks/live-ask.ts';
import type { JobBoard } from '../../runs/job-board.ts';
import { bearerOf } from '../http/credentials.ts';
import { callerOf } from '../http/permission.ts';
import { at, type Routes, route } from '../http/route-plugin.ts';

export const askRoutes: Routes<{ asks: Asks; jobs: JobBoard }> = async (app, { asks, jobs }) => {
  const params = z.object({ id: Id });

  app.post(
    '/api/asks',
    at('ask', route('read-only', 'Put a question to the model', { body: AskRequest, response: Ask })),
    (request) => {
      requireTool(callerOf(request), 'ask_gemma');
      return asks.start(callerOf(request), request.body, { via: request.via });
    },
  );

  app.get(
    '/api/asks/:id',
    at('leader', route('read-only', 'An ask, with its steps', { params, querystring: AskQuery, response: Ask })),
    async (request) => {
      await asks.requireVisible(callerOf(request), request.params.id);
      return asks.wait(request.params.id, request.query.wait * 1000);
    },
  );

  app.post(
    '/api/asks/:id/stop',
    at('leader', route('read-only', 'End an ask', { params, response: Ask })),
    async (request) => {
      await asks.requireVisible(callerOf(request), request.params.id);
      await asks.cancel(request.params.id, `${callerOf(request).name} stopped it`);
      return asks.wait(request.params.id);
    },
  );

  app.post(
    '/api/jobs/ask-step',
    route('job', "Take a model's step, as the asker", { body: AskStepRequest, response: AskStepAnswer }),
    async (request) => ({ step: await jobs.attemptOf(bearerOf(request), LiveAsk).step(request.body) }),
  );

  app.post(
    '/api/jobs/ask-ending',
    route('job', "Hand in the model's answer", { body: AskEnding, response: Done }),
    async (request) => {
      await jobs.attemptOf(bearerOf(request), LiveAsk).finish(request.body);
      return {};
    },
  );
};
