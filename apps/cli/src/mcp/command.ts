import { EXIT } from '@myrmex/protocol';
import type { CommandDefinition } from '../base/command.ts';
import { connect, resolveLogin } from '../gateway/connection.ts';

export const mcp: CommandDefinition = {
  name: 'mcp',
  summary: "Serve the gateway's tools to an MCP client over stdin and stdout",
  examples: ['myrmex mcp', 'myrmex mcp --url https://gateway.example:8080 --ca tls_cert.pem'],
  async run({ environment, flags, output }) {
    // An error printed as JSON would reach the client as a broken message.
    output.json = false;
    // An assistant gets only a login that was chosen for it, and never the admin of the background gateway.
    const { options, close } = connect(resolveLogin(flags, environment));
    const { bridge } = await import('./bridge.ts');
    try {
      await bridge(environment.stdin(), output, options);
    } finally {
      close();
    }
    return EXIT.yes;
  },
};
