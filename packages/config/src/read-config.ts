import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { ConfigError } from './config-error.ts';
import {
  type ConfigProblem,
  childValue,
  type Document,
  describeProblem,
  documentError,
  isObject,
  type KeyPath,
} from './document.ts';
import { explainIssues, type Wording } from './explain-issues.ts';
import { startsAtHome } from './home-paths.ts';
import { parseJsonDocument } from './json-document.ts';
import { parseInput } from './parse-input.ts';
import { readTextFile } from './read-text-file.ts';
import { alternatives, childSchemas, intended, knownKeys, literalValues, type Schema } from './schema-walk.ts';
import { resolveSecretReference, type SecretSources } from './secret-reference.ts';

export type ReadConfigOptions = Wording & SecretSources;

export interface ConfigFile<T> {
  readonly value: T;
  /** Makes a path absolute, starting from the file's folder. */
  resolvePath(path: string): string;
  /** Resolves a reference such as `env:NAME`, or returns a literal as it is. `at` is where an error will point. */
  resolveSecret(text: string, at: KeyPath): string;
  /** The located line for a warning. */
  describe(at: KeyPath, message: string): string;
  /** A located error for problems that the schema could not see. */
  error(problems: readonly ConfigProblem[]): ConfigError;
}

export function readConfig<T>(path: string, schema: z.ZodType<T>, options: ReadConfigOptions = {}): ConfigFile<T> {
  return parseConfig(readTextFile(path, path), path, schema, options);
}

/** Reads `text` as if it were the file at `path`. */
export function parseConfig<T>(
  text: string,
  path: string,
  schema: z.ZodType<T>,
  options: ReadConfigOptions = {},
): ConfigFile<T> {
  return toConfigFile(parseJsonDocument(text, path), schema, options);
}

/** The document's name is the path of its file. */
export function toConfigFile<T>(document: Document, schema: z.ZodType<T>, options: ReadConfigOptions): ConfigFile<T> {
  const folder = dirname(resolve(document.name));
  return {
    value: validateDocument(document, schema, options),
    resolvePath: (path) => {
      if (!startsAtHome(path)) return resolve(folder, path);
      throw new ConfigError(
        `${document.name}: ${JSON.stringify(path)}: a file cannot use ~ for a home folder; give the path in full`,
      );
    },
    resolveSecret: (text, at) => {
      try {
        return resolveSecretReference(text, folder, options);
      } catch (error) {
        throw error instanceof ConfigError ? documentError(document, [{ path: at, message: error.message }]) : error;
      }
    },
    describe: (at, message) => describeProblem(document, { path: at, message }),
    error: (problems) => documentError(document, problems),
  };
}

function validateDocument<T>(document: Document, schema: z.ZodType<T>, wording: Wording): T {
  refuseNewerVersion(document, schema);
  const value = dropComments(document.value, [schema]);
  const result = parseInput(schema, value);
  if (result.success) return result.data;
  throw documentError(document, explainIssues(result.error.issues, { ...wording, schema, value }));
}

/** Comes first, since the other keys of a newer file would be reported as mistakes. */
function refuseNewerVersion(document: Document, schema: Schema): void {
  const version = childValue(document.value, 'version');
  const known = literalValues(childSchemas(alternatives(schema), 'version')).filter(
    (value) => typeof value === 'number',
  );
  const newest = Math.max(...known);
  if (known.length === 0 || typeof version !== 'number' || !Number.isInteger(version) || version <= newest) return;
  const message = `this file is from a newer release (version ${version}; this one reads up to ${newest}); upgrade Myrmex`;
  throw new ConfigError(describeProblem(document, { path: ['version'], message }), { tooNew: true });
}

/**
 * Copies a value without its comment keys. Where the schema fixes the keys, any that starts with "_" is a comment.
 * In a map only `_comment` is, since `_JAVA_OPTIONS` is a real variable. Free-form data is left as it is.
 */
function dropComments(value: unknown, schemas: readonly Schema[]): unknown {
  if (typeof value !== 'object' || value === null) return value;
  const shapes = intended(schemas, value);
  if (Array.isArray(value)) return value.map((item, index) => dropComments(item, childSchemas(shapes, index)));
  if (!isObject(value) || !shapes.some(hasKeys)) return value;

  const known = knownKeys(shapes);
  const fixed = shapes.every(hasFixedKeys);
  const isComment = (key: string): boolean =>
    !known.includes(key) && (fixed ? key.startsWith('_') : key === '_comment');
  return Object.fromEntries(
    Object.entries(value)
      .filter(([key]) => !isComment(key))
      .map(([key, child]) => [key, dropComments(child, childSchemas(shapes, key))]),
  );
}

function hasKeys(schema: Schema): boolean {
  return schema instanceof z.ZodObject || schema instanceof z.ZodRecord;
}

function hasFixedKeys(schema: Schema): boolean {
  if (schema instanceof z.ZodRecord) return schema.keyType instanceof z.ZodEnum;
  return schema instanceof z.ZodObject && (!schema.def.catchall || schema.def.catchall instanceof z.ZodNever);
}
