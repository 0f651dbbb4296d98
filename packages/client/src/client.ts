import { type ClientOptions, Requests } from './http/requests.ts';
import { accessRoutes } from './routes/access.ts';
import { auditRoutes } from './routes/audit.ts';
import { benchmarkRoutes } from './routes/benchmarks.ts';
import { callRoutes } from './routes/calls.ts';
import { campaignRoutes } from './routes/campaigns.ts';
import { fleetRoutes } from './routes/fleet.ts';
import { scheduleRoutes } from './routes/schedules.ts';

export type Client = ReturnType<typeof createClient>;

/** The REST API. Each method rejects with a `ClientError`. */
export function createClient(options: ClientOptions) {
  const http = new Requests(options);
  return {
    /** The gateway's URL, with no slash at the end. */
    url: http.url,
    ...accessRoutes(http),
    ...fleetRoutes(http),
    ...callRoutes(http),
    ...campaignRoutes(http),
    ...benchmarkRoutes(http),
    ...scheduleRoutes(http),
    ...auditRoutes(http),
  };
}
