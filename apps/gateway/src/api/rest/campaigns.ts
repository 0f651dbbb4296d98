import {
  Campaign,
  CampaignPage,
  CampaignQuery,
  CampaignRequest,
  EvidencePage,
  EvidenceQuery,
  Exploration,
  Id,
  RecordPage,
  RecordQuery,
  RunReport,
  ScenarioList,
  StepNumber,
  Trace,
  TraceQuery,
  TraceStep,
} from '@myrmex/protocol';
import * as z from 'zod';
import type { Campaigns } from '../../features/campaigns/campaigns.ts';
import { callerOf } from '../http/permission.ts';
import { at, type Routes, route } from '../http/route-plugin.ts';

export const campaignRoutes: Routes<{ campaigns: Campaigns }> = async (app, { campaigns }) => {
  const params = z.object({ id: Id.describe("The campaign's id, or its run's, or the start of either.") });
  const ofTrial = params.extend({ trial: Id });
  const ofExploration = z.object({ id: Id });

  // A read-only token may start a plan whose calls are all of tier read.
  app.post(
    '/api/campaigns',
    at('leader', route('read-only', 'Start a campaign', { body: CampaignRequest, response: Campaign })),
    (request) => campaigns.start(callerOf(request), request.body, request.via),
  );

  app.get(
    '/api/campaigns',
    at('leader_if_any', route('auditor', 'List campaigns', { querystring: CampaignQuery, response: CampaignPage })),
    (request) => campaigns.list(callerOf(request), request.query),
  );

  app.get(
    '/api/campaigns/:id',
    at('leader_if_any', route('auditor', "A campaign's state and progress", { params, response: Campaign })),
    (request) => campaigns.get(callerOf(request), request.params.id),
  );

  app.get(
    '/api/campaigns/:id/report',
    route('auditor', 'The verdicts so far', { params, response: RunReport }),
    (request) => campaigns.report(callerOf(request), request.params.id),
  );

  app.get(
    '/api/campaigns/:id/evidence',
    route('auditor', 'A page of evidence', { params, querystring: EvidenceQuery, response: EvidencePage }),
    (request) => campaigns.evidence(callerOf(request), request.params.id, request.query),
  );

  app.get(
    '/api/campaigns/:id/trials/:trial/trace',
    route('auditor', 'An AI trial, step by step', { params: ofTrial, querystring: TraceQuery, response: Trace }),
    (request) => campaigns.trace(callerOf(request), request.params.id, request.params.trial, request.query),
  );

  app.get(
    '/api/campaigns/:id/trials/:trial/trace/:step',
    route('auditor', 'One step of a trace, uncut', {
      params: ofTrial.extend({ step: StepNumber }),
      response: TraceStep,
    }),
    (request) => campaigns.traceStep(callerOf(request), request.params.id, request.params.trial, request.params.step),
  );

  app.post(
    '/api/campaigns/:id/stop',
    at('leader', route('read-only', 'Stop a campaign, and have its hosts clean up', { params, response: Campaign })),
    (request) => campaigns.stop(callerOf(request), request.params.id),
  );

  app.get(
    '/api/campaigns/:id/exploration',
    at(
      'leader_if_any',
      route('auditor', 'What an explore campaign has come to', { params: ofExploration, response: Exploration }),
    ),
    (request) => campaigns.exploration(callerOf(request), request.params.id),
  );

  app.get(
    '/api/campaigns/:id/records',
    route('auditor', "A page of an explore campaign's records", {
      params: ofExploration,
      querystring: RecordQuery,
      response: RecordPage,
    }),
    (request) => campaigns.records(callerOf(request), request.params.id, request.query),
  );

  app.get(
    '/api/campaigns/:id/scenarios',
    route('auditor', "A campaign's scenarios", { params, response: ScenarioList }),
    async (request) => ({ scenarios: await campaigns.scenarios(callerOf(request), request.params.id) }),
  );

  app.post(
    '/api/campaigns/:id/resume',
    at('leader', route('read-only', 'Go on with a stopped or interrupted campaign', { params, response: Campaign })),
    (request) => campaigns.resume(callerOf(request), request.params.id),
  );

  app.post(
    '/api/campaigns/:id/rerun',
    at('leader', route('read-only', 'Run an ended campaign again, as a new one', { params, response: Campaign })),
    (request) => campaigns.rerun(callerOf(request), request.params.id, request.via),
  );
};
