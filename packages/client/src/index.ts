export { refusalIn, unreadable } from './answer.ts';
export { Client } from './client.ts';
export { ClientError, fromTransportError, NO_CALL_ID } from './client-error.ts';
export { JobClient } from './job-client.ts';
export type { ClientOptions } from './requests.ts';
export { bearerHeaders, type TokenSource, withTokens } from './token-source.ts';
export { type HttpRequest, type HttpResponse, proxyFailure, type Transport, TransportError } from './transport.ts';
