import { mkdirSync, renameSync, rmSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { LogVerifier, peekHead, whyEndIsWrong } from '@myrmex/audit';
import { logFiles, nodeCrypto, syncFolderOf } from '@myrmex/audit/node';
import { ConfigError } from '@myrmex/config';
import type { GatewayConfig } from '../config/config.ts';
import type { Chain } from '../features/audit/chains.ts';
import { whileStopped } from './while-stopped.ts';

/** Makes a gateway's log anew from its copy in the database. The files that were there are kept, as evidence. */
export function recoverLog(config: Pick<GatewayConfig, 'setup' | 'policy'>): Promise<string> {
  return whileStopped(config, async ({ log, logCopy, chains, now }) => {
    if (!logCopy) throw new ConfigError('this gateway has no database_url, so its log has no copy; restore a backup');
    await chains.list();
    const chain = chains.require(undefined);
    if (!chain.head) throw new ConfigError(`the database holds no copy of ${log.name}`);
    if (peekHead(chain.head)?.key !== log.key.publicKey)
      throw new ConfigError(
        `the copy of ${log.name} goes on under another host key; remove this gateway, and join anew`,
      );
    const [fresh, aside] = [
      `${log.path}.recovering`,
      `${log.path}.set-aside-${now().toISOString().replaceAll(':', '')}`,
    ];
    await writeVerified(chain, fresh);
    mkdirSync(aside, { mode: 0o700 });
    for (const path of logFiles(log.path)) renameSync(path, join(aside, basename(path)));
    renameSync(fresh, log.path);
    syncFolderOf(log.path);
    return `Wrote ${log.name} up to seq ${chain.latestSeq} from the database. The files that were there are in ${aside}.`;
  });
}

async function writeVerified({ log, keys, head, reader, copy }: Chain, path: string): Promise<void> {
  const options = { heads: [], acceptedRestores: 'any', prunings: copy?.prunings, crypto: nodeCrypto } as const;
  const verifier = new LogVerifier({ key: keys.at(-1) ?? '', ...options });
  const file = await open(path, 'w', 0o600);
  try {
    for (let page = await reader.page(undefined, 0); page; page = page.end ? null : await reader.page(page.next, 0)) {
      verifier.push(page.data);
      await file.appendFile(page.data);
    }
    await file.sync();
    const { problems, last } = verifier.finish();
    const problem = problems[0]?.reason ?? whyEndIsWrong({ log, keys, head }, last, nodeCrypto);
    if (problem) throw new ConfigError(`the copy of ${log} does not verify, so nothing was changed: ${problem}`);
  } catch (error) {
    rmSync(path);
    throw error;
  } finally {
    await file.close();
  }
}
