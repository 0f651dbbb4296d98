/** These names lead to the model proxy, which serves each provider's own paths. */
export const PROVIDER_NAMES = ['api.openai.com', 'api.anthropic.com', 'generativelanguage.googleapis.com'];

export const PLACEHOLDERS = [
  'OPENAI_BASE_URL',
  'OPENAI_API_KEY',
  'OPENAI_MODEL',
  'ANTHROPIC_BASE_URL',
  'ANTHROPIC_API_KEY',
  'GOOGLE_GEMINI_BASE_URL',
  'GEMINI_API_KEY',
  'GOOGLE_GENERATIVE_AI_API_KEY',
  'MYRMEX_MCP_URL',
  'MYRMEX_HTTP_URL',
  'MYRMEX_SESSION_ID',
  'HOME',
  'WORKSPACE',
] as const;

export type Values = Readonly<Record<(typeof PLACEHOLDERS)[number], string>>;

const PLACEHOLDER = /\{\{([A-Z][A-Z_]*)\}\}/g;

const known = (name: string): keyof Values | undefined => PLACEHOLDERS.find((each) => each === name);

export function unknownPlaceholders(value: unknown): string[] {
  const names = [...JSON.stringify(value ?? '').matchAll(PLACEHOLDER)].map(([, name = '']) => name);
  return [...new Set(names)].filter((name) => !known(name));
}

export function fillText(text: string, values: Values, quote = (value: string): string => value): string {
  return text.replace(PLACEHOLDER, (whole, written: string) => {
    const name = known(written);
    return name ? quote(values[name]) : whole;
  });
}

/** An object is written as JSON, which a reader of YAML takes too. */
export function fillFile(content: string | object, values: Values): string {
  if (typeof content === 'string') return fillText(content, values);
  return fillText(`${JSON.stringify(content, null, 2)}\n`, values, (value) => JSON.stringify(value).slice(1, -1));
}
