// An MCP server that does as it is told, over stdio or, given a port, over HTTP. Its folder holds what it lists, how it
// starts, and what it has seen. A call's argument `act` picks a way to misbehave.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync, watchFile } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const [folder, port] = process.argv.slice(2);
const script = () => JSON.parse(readFileSync(join(folder, 'script.json'), 'utf8'));
const note = (name, value) => appendFileSync(join(folder, `${name}.jsonl`), `${JSON.stringify(value)}\n`);
const text = (words) => ({ content: [{ type: 'text', text: words }] });
const never = new Promise(() => {});

async function pour(stream, chunk) {
  for (;;) if (!stream.write(chunk)) await once(stream, 'drain');
}

async function answer({ method, params }, out) {
  const { tools, listing, gate } = script();
  if (method === 'initialize') {
    note('hellos', params);
    const serverInfo = { name: 'odd', version: '1' };
    return { protocolVersion: '2025-11-25', capabilities: { tools: { listChanged: true } }, serverInfo };
  }
  if (method === 'tools/list') {
    note('lists', 1);
    while (gate && !existsSync(gate)) await new Promise((resolve) => setTimeout(resolve, 20));
    return listing === 'endless' ? { tools: [], nextCursor: String(Math.random()) } : { tools };
  }
  if (method !== 'tools/call') throw Object.assign(new Error('no such method'), { code: -32601 });
  note('calls', params);
  const { act, say } = params.arguments;
  if (act === 'hang') return never;
  if (act === 'crash') process.exit(3);
  if (act === 'fail') return { ...text('it went wrong'), isError: true };
  if (act === 'refuse') throw Object.assign(new Error(`bad key ${process.env.API_KEY}`), { code: -32602 });
  if (act === 'env') return text(JSON.stringify({ env: process.env, cwd: process.cwd() }));
  if (act === 'keyed') return { content: [], structuredContent: { [process.env.API_KEY]: 'valid' } };
  if (act === 'large') return text('x'.repeat(params.arguments.bytes));
  if (act === 'deep') return { content: [], structuredContent: JSON.parse(`${'{"a":'.repeat(40)}1${'}'.repeat(40)}`) };
  if (act === 'line') return pour(out.stream, 'x'.repeat(65_536));
  if (act === 'notify') return pour(out.stream, out.frame({ method: 'notifications/tools/list_changed' }).repeat(100));
  if (act === 'ping') return pour(out.stream, out.frame({ id: 'p', method: 'ping' }).repeat(100));
  if (act === 'stderr') void pour(process.stderr, 'x'.repeat(65_536));
  if (act === 'ask')
    for (const id of ['roots/list', 'sampling/createMessage', 'elicitation/create'])
      out.stream.write(out.frame({ id, method: id, params: {} }));
  return text(say ?? JSON.stringify(params.arguments));
}

async function receive(message, out) {
  if (!message.method) return note('answers', message);
  if (message.id === undefined) return;
  const reply = await answer(message, out).then(
    (result) => ({ result }),
    ({ code = -32603, message }) => ({ error: { code, message } }),
  );
  out.stream.write(out.frame({ id: message.id, ...reply }));
}

const json = (message) => JSON.stringify({ jsonrpc: '2.0', ...message });

if (port) {
  createServer(async (request, response) => {
    note('requests', { url: request.url, headers: request.headers });
    const location = script().redirects?.[request.url];
    if (location) return response.writeHead(307, { location }).end();
    if (request.method !== 'POST') return response.writeHead(405).end();
    const message = JSON.parse(Buffer.concat(await request.toArray()));
    response.writeHead(message.method && message.id !== undefined ? 200 : 202, { 'content-type': 'text/event-stream' });
    response.flushHeaders();
    await receive(message, { stream: response, frame: (each) => `data: ${json(each)}\n\n` });
    response.end();
  }).listen(Number(port), '127.0.0.1', () => console.log('listening'));
} else {
  const { start } = script();
  // This one is as hard to end as a server can be, and so is the process that it starts.
  const stubborn = "process.on('SIGTERM', () => {}); setTimeout(() => {}, 120_000)";
  const child = start === 'stubborn' && spawn(process.execPath, ['-e', stubborn], { stdio: 'inherit' });
  if (child) process.on('SIGTERM', () => {});
  note('starts', { pids: [process.pid, child.pid].filter(Boolean), ms: Date.now() });
  if (start === 'crash') {
    console.error(`cannot log in with ${process.env.API_KEY} in ${folder}`);
    process.exit(3);
  }
  const out = { stream: process.stdout, frame: (each) => `${json(each)}\n` };
  console.log('A banner, which is no message.');
  const lines = createInterface({ input: process.stdin });
  if (start !== 'hang') lines.on('line', (line) => receive(JSON.parse(line), out));
  watchFile(join(folder, 'script.json'), { interval: 50, persistent: false }, () => {
    if (script().announces) out.stream.write(out.frame({ method: 'notifications/tools/list_changed' }));
  });
}
