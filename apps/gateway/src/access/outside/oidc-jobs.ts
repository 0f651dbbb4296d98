import type { ConfigFile } from '@myrmex/config';
import { Role, Scope, TokenName } from '@myrmex/protocol';
import * as z from 'zod';
import type { Identity } from './identity.ts';
import { Issuer } from './oidc-claims.ts';
import type { Rights } from './role-map.ts';

/**
 * The claims that say whose a job is. In any other, a stranger's job on the same platform may have your value: it can
 * name a branch, call a shared workflow, or be set off by one of your people. So those can only narrow an entry.
 */
const BINDING_CLAIM =
  /^(sub|repository(_owner)?(_id)?|workflow_ref|enterprise(_id)?|(job_)?(project|namespace)_(id|path)|kubernetes\.io\.(namespace|serviceaccount\.(name|uid)))$/;

/** Events that someone outside can set off in your own project, often with code of theirs. */
const OUTSIDE_EVENTS = {
  event_name: /^(pull_request.*|issue_comment|issues|discussion.*|workflow_run|fork|watch|gollum)$/,
  pipeline_source: /_request_event$/,
};

// Platforms give ids and flags as text, and people write them as they read them.
const Value = z.union([z.string().min(1), z.int(), z.boolean()]);

export const GivenJob = z.strictObject({
  name: TokenName,
  issuer: Issuer,
  audience: z.string().min(1),
  claims: z.record(z.string().min(1), z.union([Value, z.array(Value).min(1)])),
  role: Role,
  ...Scope.shape,
});

/** A kind of CI job. Its token must have one of the listed values in each of `claims`. */
export interface JobRule {
  name: string;
  issuer: string;
  audience: string;
  claims: Map<string, string[]>;
  rights: Rights;
}

type ValuesOf = (claim: string) => string[];

export function jobRulesOf(file: ConfigFile<{ oidc_jobs: z.infer<typeof GivenJob>[] }>): JobRule[] {
  return file.value.oidc_jobs.map(({ name, issuer, audience, claims: given, ...rights }, index) => {
    const refuse = (message: string, ...at: string[]): Error =>
      file.error([{ path: ['oidc_jobs', index, 'claims', ...at], message }]);
    const claims = new Map(Object.entries(given).map(([claim, values]) => [claim, [values].flat().map(String)]));
    if (![...claims.keys()].some(isBinding))
      throw refuse(
        "name a claim that only your jobs have, such as repository_id, project_id or sub, or a stranger's job gets in",
      );
    for (const [claim, values] of claims) {
      if (isBinding(claim) && values.some((value) => value.includes('*')))
        throw refuse(
          'a "*" here could fit the jobs of others; list whole values, and narrow by a claim such as ref',
          claim,
        );
      if (values.some((value) => value.slice(0, -1).includes('*')))
        throw refuse('a "*" may only end a value, as in refs/tags/v*', claim);
    }
    return { name, issuer, audience, claims, rights };
  });
}

function isBinding(claim: string): boolean {
  return BINDING_CLAIM.test(claim);
}

/** The claims that keep a token from fitting. An outside event does so unless the entry names such events. */
function misfitsOf({ claims }: JobRule, valuesOf: ValuesOf): string[] {
  const fits = (value: string, wanted: string): boolean =>
    wanted.endsWith('*') ? value.startsWith(wanted.slice(0, -1)) : value === wanted;
  const differing = [...claims].filter(
    ([claim, wanted]) => !valuesOf(claim).some((value) => wanted.some((each) => fits(value, each))),
  );
  const unasked = Object.entries(OUTSIDE_EVENTS).filter(
    ([claim, events]) => !claims.has(claim) && valuesOf(claim).some((value) => events.test(value)),
  );
  return [...differing, ...unasked].map(([claim]) => claim);
}

/** The first rule that fits is the job's. */
export function ruleFor(issuer: string, valuesOf: ValuesOf, rules: JobRule[]): JobRule | undefined {
  return rules.find(
    (rule) =>
      rule.issuer === issuer && valuesOf('aud').includes(rule.audience) && misfitsOf(rule, valuesOf).length === 0,
  );
}

/** The claims in which one of your own jobs differs from its nearest entry. A stranger's job is told of none. */
export function nearestMisfits(rules: JobRule[], valuesOf: ValuesOf): string[] {
  const own = rules.map((rule) => misfitsOf(rule, valuesOf)).filter((misfits) => !misfits.some(isBinding));
  return own.sort((a, b) => a.length - b.length)[0] ?? [];
}

export function rightsOfJob({ issuer, name, facts }: Identity, rules: JobRule[]): Rights | undefined {
  const named = rules.filter((rule) => rule.name === name);
  return ruleFor(issuer, (claim) => facts[claim] ?? [], named)?.rights;
}
