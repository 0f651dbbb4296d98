import { realpathSync, writeSync } from 'node:fs';
import { parseArgs } from 'node:util';
import type { Invocation } from './host/invocation.ts';

const USAGE = `Usage: myrmex-trial VERB [--config FILE]

Runs trials of AI agents on this host. An agent calls it through its allowlist.

  allowlist-entry           print the entry for the agent's allowed_commands
  doctor [RUNTIME]          try the runtimes, and say what is wrong; --source DIR tries one on a source tree
  preset NAME               print a preset as a runtime, to paste into the config and edit
  describe                  list the runtimes
  stage DIGEST              say whether a snapshot is here
  stage DIGEST PAGE PAGES   take a page of a snapshot, in base64 on stdin
  start RUNTIME TRIAL_ID    start a trial, with its spec on stdin
  record RUNTIME ID HOSTS   the same for a recording that calls these real hosts, with commas between them
  poll TRIAL_ID             wait up to 20 s for a trial's end, and say how far it is
  collect TRIAL_ID PAGE     print a page of its evidence, in base64
  stop                      end and remove the trial of MYRMEX_LEASE_ID

The config is --config FILE, or else MYRMEX_TRIAL_CONFIG.`;

type Verb = (invocation: Invocation) => Promise<string | undefined>;

// Each trial starts this program several times, so a verb loads only what it needs. scripts/trial-program.mjs names
// those that start fastest, which must not import a schema.
const VERBS: Record<string, { argumentCounts: number[]; load(): Promise<Verb> }> = {
  'allowlist-entry': { argumentCounts: [0], load: async () => (await import('./verbs/allowlist-entry.ts')).printEntry },
  doctor: { argumentCounts: [0, 1], load: async () => (await import('./doctor/doctor.ts')).doctor },
  preset: { argumentCounts: [0, 1], load: async () => (await import('./verbs/preset.ts')).printPreset },
  describe: { argumentCounts: [0], load: async () => (await import('./verbs/describe.ts')).describe },
  stage: { argumentCounts: [1, 3], load: async () => (await import('./verbs/stage.ts')).stage },
  start: { argumentCounts: [2], load: async () => (await import('./verbs/start.ts')).start },
  record: { argumentCounts: [3], load: async () => (await import('./verbs/start.ts')).start },
  poll: { argumentCounts: [1], load: async () => (await import('./verbs/poll-and-collect.ts')).poll },
  collect: { argumentCounts: [2], load: async () => (await import('./verbs/poll-and-collect.ts')).collect },
  stop: { argumentCounts: [0], load: async () => (await import('./verbs/stop.ts')).stop },
  // Only this program starts these. The allowlist has no form for them.
  supervise: { argumentCounts: [1], load: async () => (await import('./verbs/supervise.ts')).supervise },
  relay: { argumentCounts: [0], load: async () => (await import('./sandbox/relay.ts')).relay },
  'mcp-stdio': { argumentCounts: [1], load: async () => (await import('./verbs/mcp-stdio.ts')).mcpStdio },
};

async function main(): Promise<string | undefined> {
  const { values, positionals } = parseArgs({
    options: {
      config: { type: 'string' },
      source: { type: 'string' },
      help: { type: 'boolean', short: 'h' },
      version: { type: 'boolean' },
    },
    allowPositionals: true,
  });
  if (values.help) return USAGE;
  if (values.version) return (await import('./base/for-main.ts')).VERSION;
  const [name = '', ...args] = positionals;
  const verb = Object.hasOwn(VERBS, name) ? VERBS[name] : undefined;
  if (!verb?.argumentCounts.includes(args.length)) {
    process.stderr.write(`myrmex-trial: ${verb ? `wrong arguments for ${name}` : `no verb "${name}"`}\n\n${USAGE}\n`);
    process.exit(2);
  }
  // The target's user must be able to reach what is made for it. Folders with modes of their own keep others out.
  process.umask(0o022);
  return (await verb.load())({
    args,
    configPath: values.config,
    source: values.source,
    env: process.env,
    program: realpathSync(process.argv[1] ?? ''),
    stdin: () => process.stdin,
    print: (line) => process.stdout.write(`${line}\n`),
  });
}

/** A trial's end waits for this, and `process.stdout` is slow to load. It gets only what a direct write leaves. */
function writeResult(bytes: Buffer): void {
  let written = 0;
  try {
    written = writeSync(1, bytes);
  } catch {
    // The stream waits for a full pipe, and reports any other trouble.
  }
  if (written < bytes.length) process.stdout.write(bytes.subarray(written));
}

main().then(
  (output) => output === undefined || writeResult(Buffer.from(`${output}\n`)),
  async (error: unknown) => {
    const { messageOf, printableLines } = await import('./base/for-main.ts');
    process.stderr.write(`myrmex-trial: ${printableLines(messageOf(error))}\n`);
    process.exit(1);
  },
);
