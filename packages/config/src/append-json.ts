import { createScanner, findNodeAtLocation, parseTree } from 'jsonc-parser';
import type { KeyPath } from './document.ts';

/**
 * Adds lines at the end of the list or object at `path`, in JSON that may have comments. Nothing that was there moves:
 * jsonc-parser's own `modify` would part the last item from the comment behind it.
 */
export function appendToJson(text: string, path: KeyPath, lines: readonly string[]): string {
  const root = parseTree(text, [], { allowTrailingComma: true });
  const node = root && findNodeAtLocation(root, [...path]);
  if (!node?.children) throw new RangeError(`there is no list or object at ${path.join('.')}`);
  const closeAt = node.offset + node.length - 1;
  const last = node.children.at(-1);
  const lastEnd = last ? last.offset + last.length : node.offset + 1;
  const comma = last && nextToken(text, lastEnd) !== ',' ? ',' : '';
  const lineEnd = text.includes('\r\n') ? '\r\n' : '\n';
  const indent = /^[ \t]*/.exec(text.slice(text.lastIndexOf('\n', node.offset) + 1))?.[0] ?? '';
  const head = text.slice(0, lastEnd) + comma + text.slice(lastEnd, closeAt).trimEnd();
  return [head, ...lines.map((line) => `${indent}  ${line}`), indent + text.slice(closeAt)].join(lineEnd);
}

function nextToken(text: string, from: number): string | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(from);
  scanner.scan();
  return text[scanner.getTokenOffset()];
}

/** Puts another value in place of the one at `path`, if there is one. Comments and layout stay. */
export function replaceInJson(text: string, path: KeyPath, value: unknown): string {
  const root = parseTree(text, [], { allowTrailingComma: true });
  const node = root && findNodeAtLocation(root, [...path]);
  return node ? text.slice(0, node.offset) + JSON.stringify(value) + text.slice(node.offset + node.length) : text;
}
