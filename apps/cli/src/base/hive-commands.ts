const JOIN = 'run "myrmex agent enroll ID", and give its token to "myrmex-agent join" on the host';

/** Myrmex Hive's commands that there are not, by their words. docs/reference/hive.md lists them. */
const COMMANDS: Readonly<Record<string, string>> = {
  config: 'the gateway serves no config; read its file, or on PostgreSQL run "myrmex-gateway policy show"',
  enroll: `a host proves its own key; ${JOIN}`,
  bootstrap: `a host makes its own key and config; ${JOIN}`,
  rotate: 'a key never leaves its host; stop the agent, and run "myrmex-agent rotate-key" there',
  'agents revoke': 'run "myrmex agent revoke ID"',
};

const INSECURE = 'the certificate is always checked; pass the gateway\'s tls_cert.pem with "--ca", or set MYRMEX_CA';

/** What to use here, if a usage error came from one of Hive's commands or flags. */
export function adviceForHive(words: readonly string[], usageError: string): string | undefined {
  if (/unknown option '--insecure[=']/.test(usageError)) return `there is no --insecure: ${INSECURE}`;
  const name = [words.slice(0, 2).join(' '), words[0] ?? ''].find((each) => Object.hasOwn(COMMANDS, each));
  return name && `there is no "myrmex ${name}": ${COMMANDS[name]}`;
}

export function withHiveSpellings(args: readonly string[]): readonly string[] {
  return args[0] === 'version' || args[0] === '-v' ? ['--version'] : args;
}
