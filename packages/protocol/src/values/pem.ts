/** The blocks of a PEM text that are certificates, and nothing else that it may hold, such as a key. */
export function certificateBlocksIn(pem: string): string[] {
  return pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}
