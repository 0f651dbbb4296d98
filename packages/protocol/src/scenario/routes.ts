import type { World } from './ai-world.ts';

export interface Route {
  method: string;
  path: string;
  /** Where the route was written as a full URL. */
  site?: Site;
}

export interface Site {
  name: string;
  port: number;
  isTls: boolean;
}

export const DEFAULT_PORTS = { http: 80, https: 443 };

/** The ports that a sandbox keeps for itself. It has a loopback of its own, so they are always free. */
export const SANDBOX_PORTS = { resolver: 53, model: 18_401, services: 18_402 };

const ROUTE = /^(GET|POST|PUT|PATCH|DELETE) (?:(https?):\/\/([^/:]+)(?::([1-9]\d{0,4}))?)?(\/.*)?$/;
/** Two arguments never touch, and a segment of dots alone would be resolved away by clients. */
const SEGMENT = /^(?!\.+$)(?:[\w.~:@$=,+-]|\{[\w-]+\}(?!\{))+$/;
const LABEL = /^[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9])?$/;

/** Such as `POST /orders/{id}/ship` or `GET https://api.shop.example/orders/{id}`, where `{id}` is an argument. */
export function parseRoute(text: string): Route | undefined {
  const [, method, scheme, host, port, written = ''] = ROUTE.exec(text) ?? [];
  const segments = written.replace(/\/$/, '').split('/').slice(1);
  if (!method || !segments.every((segment) => SEGMENT.test(segment))) return undefined;
  const path = `/${segments.join('/')}`;
  if (host === undefined) return segments.length > 0 ? { method, path } : undefined;

  const isTls = scheme === 'https';
  const site = { name: host.toLowerCase(), port: Number(port ?? DEFAULT_PORTS[isTls ? 'https' : 'http']), isTls };
  const isName = site.name.length <= 253 && site.name.split('.').every((label) => LABEL.test(label));
  return isName && site.port <= 65_535 ? { method, path, site } : undefined;
}

/** As in a Host header. Ports 80 and 443 are left out, since a name is served on both. */
export function hostOfSite({ name, port }: Pick<Site, 'name' | 'port'>): string {
  return Object.values(DEFAULT_PORTS).includes(port) ? name : `${name}:${port}`;
}

/** Where a tool with `mcp` is served. */
export function mcpRouteOf(url: string | undefined): Route | undefined {
  return url === undefined ? undefined : parseRoute(`POST ${url}`);
}

/** One for each tool that has a full URL. */
export function sitesOf({ tools = {} }: World): Site[] {
  return Object.values(tools).flatMap(({ http = '', mcp }) => (mcpRouteOf(mcp) ?? parseRoute(http))?.site ?? []);
}
