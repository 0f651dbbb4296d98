// A server of the official SDK that speaks only revision 2026-07-28, over stdio.
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

function build() {
  const server = new McpServer({ name: 'modern', version: '1' });
  server.registerTool('greet', { description: 'Greets.' }, () => ({ content: [{ type: 'text', text: 'hello' }] }));
  return server;
}

serveStdio(build, { legacy: 'reject' });
