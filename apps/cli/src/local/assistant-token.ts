import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { appendToJson, parseJsonText } from '@myrmex/config';
import { replaceFile } from '@myrmex/protocol/node';
import * as z from 'zod';

const FILE = 'assistant.token';
const ENTRY = JSON.stringify({ token: `file:${FILE}`, name: 'local-assistant', role: 'operator' });

/** Puts a token for an assistant into this gateway's config. One that the admin issued would be the admin's own to an approval. */
export function addAssistantToken(home: string): void {
  const [tokenPath, configPath] = [join(home, FILE), join(home, 'gateway_config.json')];
  if (!existsSync(tokenPath)) replaceFile(tokenPath, `${randomBytes(32).toString('hex')}\n`, 0o600);
  const text = readFileSync(configPath, 'utf8');
  if (text.includes(`file:${FILE}`)) return;
  const hasList = z.object({ scoped_tokens: z.array(z.unknown()) }).safeParse(parseJsonText(text, configPath)).success;
  const added = hasList
    ? appendToJson(text, ['scoped_tokens'], [ENTRY])
    : appendToJson(text, [], [`"scoped_tokens": [${ENTRY}]`]);
  replaceFile(configPath, added, 0o600);
}

export function readAssistantToken(home: string): string {
  return readFileSync(join(home, FILE), 'utf8').trim();
}
