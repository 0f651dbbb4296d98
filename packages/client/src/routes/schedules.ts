import * as api from '@myrmex/protocol';
import { type Requests, route } from '../http/requests.ts';
import { VERIFYING } from './patience.ts';

/** Scheduled tasks. */
export function scheduleRoutes(http: Requests) {
  return {
    listSchedules(): Promise<api.ScheduleList> {
      return http.get('/api/schedules', {}, api.ScheduleList);
    },

    /** Here and below, a task's id does as well as its name. */
    schedule(name: string, query: Partial<api.ScheduleQuery> = {}): Promise<api.ScheduleDetail> {
      return http.get(route`/api/schedules/${name}`, query, api.ScheduleDetail);
    },

    addSchedule(request: api.ScheduleRequest): Promise<api.Schedule> {
      return http.post('/api/schedules', request, api.Schedule);
    },

    runSchedule(name: string): Promise<api.ScheduledRun> {
      return http.post(route`/api/schedules/${name}/run`, {}, api.ScheduledRun, VERIFYING);
    },

    changeSchedule(
      name: string,
      change: 'pause' | 'resume' | 'remove',
      request: api.PauseRequest = {},
    ): Promise<api.Schedule> {
      return http.post(route`/api/schedules/${name}/${change}`, request, api.Schedule, VERIFYING);
    },

    grantSchedule(name: string, request: api.ScheduleGrantRequest): Promise<api.Approval> {
      return http.post(route`/api/schedules/${name}/grant`, request, api.Approval, VERIFYING);
    },
  };
}
