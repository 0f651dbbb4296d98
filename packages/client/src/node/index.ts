export { providerClaimsOf, TLS_ADVICE } from './claims.ts';
export { NodeTransport, type NodeTransportOptions } from './node-transport.ts';
export { type ClientCertificate, parseCertificates } from './trust.ts';
