// The floor under one `myrmex call`: Node.js making the same request to the pinned gateway, and nothing else.
// Usage: node bare-call.cjs BODY, with MYRMEX_URL, MYRMEX_TOKEN and MYRMEX_CA
const { readFileSync } = require('node:fs');
const { request } = require('node:https');

const { MYRMEX_URL, MYRMEX_TOKEN, MYRMEX_CA } = process.env;
const pin = Buffer.from(readFileSync(MYRMEX_CA, 'utf8').replace(/-----.*-----/g, ''), 'base64');
const headers = { authorization: `Bearer ${MYRMEX_TOKEN}`, 'content-type': 'application/json' };

const outgoing = request(`${MYRMEX_URL}/api/call`, { method: 'POST', headers, ca: [], rejectUnauthorized: false });
outgoing.on('socket', (socket) =>
  socket.on('secureConnect', () => {
    if (!socket.getPeerCertificate().raw.equals(pin)) throw new Error('that is not the gateway');
    outgoing.end(process.argv[2]);
  }),
);
outgoing.on('response', (incoming) => {
  const chunks = [];
  incoming.on('data', (chunk) => chunks.push(chunk));
  incoming.on('end', () => process.stdout.write(JSON.parse(Buffer.concat(chunks)).stdout));
});
