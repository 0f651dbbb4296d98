export { type Client, createClient } from './client.ts';
export { refusalIn, unreadable } from './http/answer.ts';
export { ClientError, fromTransportError, NO_CALL_ID } from './http/client-error.ts';
export type { ClientOptions } from './http/requests.ts';
export { bearerHeaders, type TokenSource, withTokens } from './http/token-source.ts';
export { type HttpRequest, type HttpResponse, proxyFailure, type Transport, TransportError } from './http/transport.ts';
export { JobClient } from './job-client.ts';
