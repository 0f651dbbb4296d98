import { ErrorBody, ROLES, type Role } from '@myrmex/protocol';
import type { FastifyPluginAsyncZod } from 'fastify-type-provider-zod';
import type * as z from 'zod';
import type { Place } from '../../peers/ownership.ts';
import type { Permission } from './permission.ts';

/** A group of routes, which names the parts of the gateway that it needs. */
export type Routes<Parts extends object> = FastifyPluginAsyncZod<Parts>;

interface Schemas {
  params?: z.ZodType;
  querystring?: z.ZodType;
  body?: z.ZodType;
  response: z.ZodType;
}

interface RouteOptions<Given extends Schemas> {
  config: { permission: Permission };
  schema: Omit<Given, 'response'> & {
    summary: string;
    response: { 200: Given['response']; '4xx': typeof ErrorBody; '5xx': typeof ErrorBody };
  };
}

/** Says who may use a route, what it does, and what it takes and gives. A role stands for all that include it. */
export function route<Given extends Schemas>(
  who: Role | Permission,
  summary: string,
  { response, ...request }: Given,
): RouteOptions<Given> {
  const schema = { summary, ...request, response: { 200: response, '4xx': ErrorBody, '5xx': ErrorBody } };
  return { config: { permission: isRole(who) ? { role: who } : who }, schema };
}

/** For a route that people need to end faults. If the database is out of reach, the rights last read from it count. */
export function evenWithoutDatabase<Options extends { config: object }>(options: Options): Options {
  return { ...options, config: { ...options.config, endsFaults: true } };
}

/** Says which of several gateways serves a route. Without it, that is the leader for a job's token, and otherwise any. */
export function at<Options extends { config: object }>(place: Exclude<Place, 'here'>, options: Options): Options {
  return { ...options, config: { ...options.config, place } };
}

function isRole(who: Role | Permission): who is Role {
  return ROLES.some((role) => role === who);
}
