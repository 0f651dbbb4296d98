import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { shareFleet } from '../support/fleet.ts';
import { startProvider } from '../support/oidc.ts';
import { ROOT } from '../support/processes.ts';

// The entries are those of the manual. The claims are as each platform documents them, signed by a provider on loopback.
const manual = readFileSync(join(ROOT, 'docs/reference/oidc.md'), 'utf8');
const ENTRIES = JSON.parse(/```json\n(\{\s+"oidc_jobs"[^`]+)```/.exec(manual)[1]).oidc_jobs;
const aud = ENTRIES[0].audience;

const GITHUB = {
  ...{ aud, sub: 'repo:acme/shop:ref:refs/heads/main', repository: 'acme/shop', repository_id: '456789' },
  ...{ ref: 'refs/heads/main', event_name: 'push', runner_environment: 'github-hosted' },
};
const GITLAB = {
  ...{ aud, sub: 'project_path:acme/shop:ref_type:branch:ref:main', project_id: '20', ref_path: 'refs/heads/main' },
  ...{ ref_protected: 'true', pipeline_source: 'push', runner_environment: 'self-hosted' },
};
const KUBERNETES = {
  ...{ aud: [aud], sub: 'system:serviceaccount:chaos:runner' },
  'kubernetes.io': { namespace: 'chaos', serviceaccount: { name: 'runner' } },
};

const provider = await startProvider({ defer: afterAll });
const config = (entries = ENTRIES) => ({
  ...provider.config,
  oidc_jobs: entries.map((entry) => ({ ...entry, issuer: provider.issuer })),
});
const fleet = shareFleet({
  agent: false,
  gateway: config(),
});

const whoIs = async (claims) => (await fleet.api('/api/session', { token: await provider.sign(claims) })).body;

function withClaims(claims) {
  onTestFinished(() => fleet.gateway.reload(config()));
  return fleet.gateway.reload(config([{ ...ENTRIES[0], claims }]));
}

it.each([
  ['GitHub', GITHUB, 0],
  ['a release on GitHub', { ...GITHUB, ref: 'refs/tags/v1.2.3' }, 0],
  ['GitLab', GITLAB, 1],
  ['Kubernetes', KUBERNETES, 2],
])('lets a job of %s in, with the name and the scope of its entry', async (_platform, claims, index) => {
  const { name, role, tags } = ENTRIES[index];

  expect((await whoIs(claims)).caller).toMatchObject({ name, role, tags, token_id: expect.stringMatching(/^job_/) });
});

it.each([
  ['a fork, or a new repository of the same name', { ...GITHUB, repository_id: '4567890' }, /fits "[^"]+"$/],
  ['another branch', { ...GITHUB, ref: 'refs/heads/main2' }, /with ref "refs\/heads\/main2"$/],
  ['a branch that looks like a tag', { ...GITHUB, ref: 'refs/heads/refs/tags/v1' }, /with ref /],
  ['a pull request that runs as the main branch', { ...GITHUB, event_name: 'pull_request_target' }, /with event_name /],
  ['an edit of the wiki', { ...GITHUB, event_name: 'gollum' }, /with event_name /],
  ['a merge request', { ...GITLAB, pipeline_source: 'merge_request_event' }, /with pipeline_source /],
  ['an unprotected branch', { ...GITLAB, ref_protected: 'false' }, /with ref_protected "false"$/],
  ['another service account', { ...KUBERNETES, sub: 'system:serviceaccount:default:runner' }, /no entry of oidc_jobs/],
  ['a token for another service', { ...GITHUB, aud: 'sts.amazonaws.com' }, /not for this gateway/],
  [
    "a job with its starter's groups, for the audience of people",
    { ...GITLAB, aud: 'myrmex', groups: ['admins'] },
    /no entry/,
  ],
])('refuses %s', async (_what, claims, why) => {
  expect((await whoIs(claims)).error).toMatchObject({ code: 'TOKEN_INVALID', message: expect.stringMatching(why) });
});

it('takes a pull request where the entry names that event', async () => {
  await withClaims({ repository_id: 456789, event_name: ['push', 'pull_request'] });

  expect((await whoIs({ ...GITHUB, event_name: 'pull_request' })).caller.name).toBe(ENTRIES[0].name);
  expect((await whoIs({ ...GITHUB, event_name: 'pull_request_target' })).error.code).toBe('TOKEN_INVALID');
});

it('logs no browser in for a job', async () => {
  expect((await fleet.api('/api/login-codes', { token: await provider.sign(GITHUB), body: {} })).status).toBe(403);
});

it.each([
  [{}, 'only your jobs have'],
  [{ ref: 'refs/heads/main', environment: 'production', actor: 'alice' }, 'only your jobs have'],
  [{ job_workflow_ref: 'acme/shared/.github/workflows/chaos.yml@refs/heads/main' }, 'only your jobs have'],
  [{ project_visibility: 'private', runner_id: 12_270_837, ref_protected: true }, 'only your jobs have'],
  [{ pipeline_slug: 'deploy', build_branch: 'main' }, 'only your jobs have'],
  [{ repository: 'acme*' }, 'could fit the jobs of others'],
  [{ repository_id: 1, ref: 'refs/*/main' }, 'may only end a value'],
])('does not load an entry with the claims %j', async (claims, why) => {
  expect(await withClaims(claims)).toContain(why);
});
