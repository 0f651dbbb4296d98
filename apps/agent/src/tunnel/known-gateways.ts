import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { followRotations, GatewayKeys, type PublicKey } from '@myrmex/audit';
import { nodeCrypto, verifyText } from '@myrmex/audit/node';
import { ConfigError } from '@myrmex/config';
import { GatewayAddress, gatewayUrlProblem, Hex32, isLoopback, tryParseJson } from '@myrmex/protocol';
import { type Attestation, replaceFile } from '@myrmex/protocol/node';
import * as z from 'zod';

const VERSION = 1;

const Stored = z.object({
  version: z.literal(VERSION),
  /** The config's key that all this was learned from. */
  pinned: Hex32,
  keys: z.array(z.object({ key: Hex32, log: z.string().optional() })),
  /** Keys that have handed over, and the keys and logs of gateways that were removed. */
  retired: z.array(z.string()),
  addresses: z.array(GatewayAddress),
  /** The last head of each chain that the agent has left for another. */
  heads: z.array(z.string()),
});
type Stored = z.infer<typeof Stored>;

export interface Signer {
  key: PublicKey;
  /** With the earlier keys of the same gateway. */
  keys: readonly PublicKey[];
  maySign(log: string): boolean;
}

/** The gateways that the pinned key has led to so far. A key that was once retired never counts again. */
export class KnownGateways {
  readonly #path: string;
  #state: Stored;
  #onDisk: string;

  constructor(folder: string, pinned: PublicKey) {
    this.#path = join(folder, 'gateways.json');
    const stored = readStored(this.#path);
    this.#state = stored?.pinned === pinned ? stored : startFrom(pinned, folder, stored);
    this.#onDisk = JSON.stringify(this.#state);
  }

  get addresses(): readonly GatewayAddress[] {
    return this.#state.addresses;
  }

  get heads(): readonly string[] {
    return this.#state.heads;
  }

  trusts(key: PublicKey): boolean {
    return this.#state.keys.some((each) => each.key === key);
  }

  /** The gateway that made the signature, if the lines lead to it and its key is in force. Nothing is learned yet. */
  signerOf({ text, signature, keyLines }: Attestation): Signer | undefined {
    const gateways = this.#follow(keyLines);
    for (const { keys, superseded, removal } of gateways.chains) {
      const key = keys.find((each) => !removal && !superseded.has(each) && verifyText(text, signature, each));
      if (key) return { key, keys, maySign: (log) => gateways.signerOf(key, log) !== undefined };
    }
    return undefined;
  }

  /** Takes what a proved gateway says. It holds from now on, even if storing it throws. */
  learn(keyLines: readonly string[], addresses: readonly GatewayAddress[], heardAt: string): void {
    const keys: Stored['keys'] = [];
    const retired = new Set(this.#state.retired);
    for (const { log, keys: all, superseded, removal } of this.#follow(keyLines).chains) {
      const key = removal ? undefined : all.find((each) => !superseded.has(each));
      if (key) keys.push({ key, log });
      if (removal && log) retired.add(log);
      for (const each of all) if (each !== key) retired.add(each);
    }
    const isNear = isOnLoopback(heardAt);
    // Another machine's loopback is not this one's.
    const usable = addresses.filter(({ url }) => !gatewayUrlProblem(url) && (isNear || !isOnLoopback(url)));
    this.#keep({ keys, retired: [...retired], addresses: usable });
  }

  keepHeads(heads: string[]): void {
    this.#keep({ heads });
  }

  #follow(keyLines: readonly string[]): GatewayKeys {
    return new GatewayKeys(this.#state.keys, keyLines, nodeCrypto, { retired: new Set(this.#state.retired) });
  }

  #keep(changes: Partial<Stored>): void {
    this.#state = { ...this.#state, ...changes };
    const text = JSON.stringify(this.#state);
    if (text !== this.#onDisk) replaceFile(this.#path, `${text}\n`, 0o600);
    this.#onDisk = text;
  }
}

function readStored(path: string): Stored | undefined {
  if (!existsSync(path)) return undefined;
  const json = tryParseJson(readFileSync(path, 'utf8'));
  const { data } = Stored.safeParse(json);
  if (data) return data;
  const tooNew = z.object({ version: z.int().gt(VERSION) }).safeParse(json).success;
  const damaged = 'is damaged; delete it, and the agent learns the gateways again from gateway_host_key';
  throw new ConfigError(`${path} ${tooNew ? 'is of a newer release; upgrade myrmex-agent' : damaged}`, { tooNew });
}

/** A new pin outranks all that an earlier one led to. Release 0.1.0 kept its one gateway's rotations in a file of their own. */
function startFrom(pinned: PublicKey, folder: string, earlier: Stored | undefined): Stored {
  const path = join(folder, 'gateway_key.rotations');
  const keys = followRotations(pinned, existsSync(path) ? readFileSync(path, 'utf8').split('\n') : [], nodeCrypto);
  const key = keys.pop() ?? pinned;
  return { version: VERSION, pinned, keys: [{ key }], retired: keys, addresses: [], heads: earlier?.heads ?? [] };
}

function isOnLoopback(url: string): boolean {
  return isLoopback(new URL(url).hostname);
}
