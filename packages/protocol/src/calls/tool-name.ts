/** Splits `<agent>__<tool>`. An agent id holds no `__` and does not end in `_`, so only one split exists. */
export function splitToolName(name: string): { agentId: string; tool: string } | undefined {
  const at = name.indexOf('__');
  return at > 0 ? { agentId: name.slice(0, at), tool: name.slice(at + 2) } : undefined;
}
