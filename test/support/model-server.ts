import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

const USAGE = { prompt_tokens: 11, completion_tokens: 7, total_tokens: 18 };

/**
 * A scripted Chat Completions server on loopback. `reply(body, response)` may be async, and gives `{text}`,
 * `{toolCall: {name, arguments}}` (either with `usage: null` to report none) or `{status, body, headers?}`.
 * If it gives nothing, the response is its own to write. `requests` are the bodies, and `headers` their headers.
 * With `ollama: {context, isOld}` it has Ollama's own routes too, for the model `small`.
 */
export async function startModelServer(reply, { apiKey, ollama, defer = onTestFinished } = {}) {
  const requests = [];
  const headers = [];
  const ownRoutes = ollama && ollamaRoutes(ollama);
  const server = createServer(async (request, response) => {
    if (ownRoutes && request.url.startsWith('/api/')) return send(response, await ownRoutes(request));
    if (request.url !== '/v1/chat/completions') return send(response, failure(404, 'No such route.'));
    const body = await json(request).catch(() => undefined);
    if (!body) return send(response, failure(400, 'The body is not JSON.'));
    const number = requests.push(body);
    headers.push(request.headers);
    if (apiKey && request.headers.authorization !== `Bearer ${apiKey}`) {
      return send(response, failure(401, 'Incorrect API key provided.'));
    }
    const answer = await reply(body, response);
    if (!answer) return;
    if (answer.status) return send(response, answer);
    (body.stream ? stream : complete)(response, body, completionOf(answer, body, number));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  defer(() => {
    server.close();
    server.closeAllConnections();
  });
  return { baseUrl: `http://127.0.0.1:${server.address().port}/v1`, requests, headers };
}

/** As Ollama 0.24 answers, at four bytes a token. An old one ignores `truncate`, and does not list its context. */
function ollamaRoutes({ context, isOld }) {
  const models = [];
  return async (request) => {
    if (request.url === '/api/ps') return { status: 200, body: { models } };
    const { messages, truncate } = await json(request);
    models[0] = { name: 'small:latest', context_length: isOld ? undefined : context };
    const isRefused =
      !isOld && truncate === false && messages.map(({ content }) => content).join('').length > 4 * context;
    return isRefused
      ? { status: 400, body: { error: 'the input length exceeds the context length' } }
      : { status: 200, body: { done: true } };
  };
}

const failure = (status, message) => ({ status, body: { error: { message } } });

function send(response, { status, body = '', headers }) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(typeof body === 'string' ? body : JSON.stringify(body));
}

function completionOf({ text = null, toolCall, usage = USAGE }, { model }, number) {
  const given = toolCall?.arguments ?? {};
  const call = toolCall && {
    id: `call_${number}`,
    type: 'function',
    function: { name: toolCall.name, arguments: typeof given === 'string' ? given : JSON.stringify(given) },
  };
  const head = { id: `chatcmpl-${number}`, created: 1, model };
  return { head, text, call, usage, finish_reason: call ? 'tool_calls' : 'stop' };
}

function complete(response, _request, { head, text, call, usage, finish_reason }) {
  const message = { role: 'assistant', content: text, tool_calls: call && [call] };
  const choices = [{ index: 0, message, finish_reason }];
  send(response, { status: 200, body: { ...head, object: 'chat.completion', choices, usage: usage ?? undefined } });
}

const halves = (text) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

function stream(response, request, { head, text, call, usage, finish_reason }) {
  const chunk = (rest) =>
    response.write(`data: ${JSON.stringify({ ...head, object: 'chat.completion.chunk', ...rest })}\n\n`);
  const delta = (delta, finish_reason = null) => chunk({ choices: [{ index: 0, delta, finish_reason }] });
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  delta({ role: 'assistant' });
  if (text) for (const content of halves(text)) delta({ content });
  if (call) {
    delta({ tool_calls: [{ index: 0, ...call, function: { name: call.function.name, arguments: '' } }] });
    for (const part of halves(call.function.arguments)) {
      delta({ tool_calls: [{ index: 0, function: { arguments: part } }] });
    }
  }
  delta({}, finish_reason);
  if (usage && request.stream_options?.include_usage) chunk({ choices: [], usage });
  response.end('data: [DONE]\n\n');
}
