export { providerClaimsOf, TLS_ADVICE } from './claims.ts';
export { parseCertificates } from './exchange.ts';
export { type ClientCertificate, NodeTransport, type NodeTransportOptions } from './node-transport.ts';
