const MCP = 'MCP is served over Streamable HTTP; point the client at /mcp, or have it start "myrmex mcp"';
const PEERS = 'gateways share a PostgreSQL database; add each with "myrmex gateway enroll"';

/** Myrmex Hive's routes that there are not, each with what to use here. docs/reference/hive.md lists them. */
export const HIVE_ROUTES: ReadonlyMap<string, string> = new Map([
  ['/api/fleet', 'use GET /api/agents, and GET /api/agents/ID/metrics for a history'],
  ['/api/chat', "use POST /api/asks, where each of the model's steps passes the gate"],
  ['/api/config', "no token can read or change the config; edit the gateway's file, and send it SIGHUP"],
  ['/api/keys', 'use GET /api/agents, POST /api/enroll/token and POST /api/agents/revoke'],
  ['/api/enroll', 'a host proves its own key; give the token to "myrmex-agent join" there'],
  ['/api/audit', 'use GET /api/audit/search for calls, and GET /api/audit/verdicts for whether the logs verify'],
  ['/sse', MCP],
  ['/message', MCP],
  ['/internal/agents', PEERS],
  ['/internal/call', PEERS],
]);
