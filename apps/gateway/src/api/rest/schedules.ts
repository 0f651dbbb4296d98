import {
  Approval,
  PauseRequest,
  Schedule,
  ScheduleDetail,
  ScheduledRun,
  ScheduleGrantRequest,
  ScheduleList,
  ScheduleQuery,
  ScheduleRequest,
  TaskName,
} from '@myrmex/protocol';
import * as z from 'zod';
import { ANY_PERSON } from '../../access/rights.ts';
import type { Schedules } from '../../features/schedules/schedules.ts';
import { callerOf } from '../http/permission.ts';
import { at, type Routes, route } from '../http/route-plugin.ts';

export const scheduleRoutes: Routes<{ schedules: Schedules }> = async (app, { schedules }) => {
  const params = z.object({ name: TaskName.describe("The task's name, or its id.") });
  const response = Schedule;

  app.get(
    '/api/schedules',
    at('leader', route(ANY_PERSON, 'List scheduled tasks', { response: ScheduleList })),
    (request) => schedules.list(callerOf(request)),
  );

  app.get(
    '/api/schedules/:name',
    at(
      'leader',
      route(ANY_PERSON, 'A task, with its availability, its latency and a page of its history', {
        params,
        querystring: ScheduleQuery,
        response: ScheduleDetail,
      }),
    ),
    (request) => schedules.show(callerOf(request), request.params.name, request.query),
  );

  app.post(
    '/api/schedules',
    at('leader', route('operator', 'Add a soak that runs with this token', { body: ScheduleRequest, response })),
    (request) => schedules.add(callerOf(request), request.body),
  );

  app.post(
    '/api/schedules/:name/run',
    at('leader', route('operator', 'Start a run out of turn', { params, response: ScheduledRun })),
    (request) => schedules.run(callerOf(request), request.params.name),
  );

  app.post(
    '/api/schedules/:name/pause',
    at('leader', route('operator', 'Start no more runs', { params, body: PauseRequest.nullish(), response })),
    (request) => schedules.pause(callerOf(request), request.params.name, request.body ?? {}),
  );

  app.post(
    '/api/schedules/:name/resume',
    at('leader', route('operator', 'End a pause', { params, response })),
    (request) => schedules.resume(callerOf(request), request.params.name),
  );

  app.post(
    '/api/schedules/:name/remove',
    at('leader', route('operator', 'Remove an added task, and stop its run', { params, response })),
    (request) => schedules.remove(callerOf(request), request.params.name),
  );

  app.post(
    '/api/schedules/:name/grant',
    at(
      'leader',
      route('approve-only', 'Give a task a standing grant', { params, body: ScheduleGrantRequest, response: Approval }),
    ),
    (request) => schedules.grant(callerOf(request), request.params.name, request.body),
  );
};
