import { fileURLToPath } from 'node:url';
import { configDefaults, defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { IS_LONG, ON_POSTGRES } from './test/support/long.ts';

/** Left to `npm run test:long`, so that CI ends in time. */
const LONG = [
  'access/cli-flows',
  'access/oidc-{changes,keycloak,pages}',
  'access/kept-people',
  'ai/{conversations,examples,inspect,own-tools-example,preflight,sizes,trace}',
  'ai/images/{agents,sandbox,sources}',
  'ai/runtimes/{acp,doctor,opencode,presets,score}',
  'ai/servers/{http-mock,mcp-server}',
  'ai/trial-host/{limits,names,turns}',
  'audit/{cli-search,sound-logs,tampering}',
  'benchmarks/{ai,endings,service}',
  'cli/{hunt-fleet,library,saved-results}',
  'compare/{error-rates,slower-failover,timing-error-rates}',
  'crashes/mid-fault',
  'dashboard/{ai-trial,audit,audit-history,campaign-life,campaigns,first-verdict,fleet}',
  'dashboard/{hunt,keyboard,pages,proxy,roles,schedules,trace}',
  'explore/{agent,crashes,learning,local,promotion,service,tries}',
  'extracts/extract',
  'gateways/{gate,halts,policy}',
  'gateways/{draining,requests,takeover}',
  'gateways/{database,database-outages,doctor}',
  'gateways/{agents,joining}',
  'gateways/{chain-retention,chains,log-copy}',
  'gateways/crash-campaign',
  'gateways/{backup,deploy,move}',
  'hermes/background',
  'hunts/{ai,benchmark,campaign,crashes}',
  'load/{slow-reader,trials}',
  'mcp/official',
  'proxy/{endings,game-day}',
  'record/{example,real-agents,services}',
  'schedules/soak',
  'upstreams/{bad-servers,dashboard,gateways,real-servers}',
  'secrets/{gateways,host-programs}',
  'tracing/{gateways,otelcol,work}',
  'verdicts/benchmark',
]
  .map((name) => `test/${name}.test.ts`)
  .concat('packages/hunt/src/library.test.ts');

/** This needs a built copy of an earlier release, and so is run only when one is named. */
const NEEDS_RELEASE = process.env.MYRMEX_TEST_RELEASE ? [] : ['test/system/earlier-release.test.ts'];

const SLOWEST = /\/test\/(system|benchmarks|explore|dashboard|crashes|ai)\/|\/cli\/demo\./;

/** The slow files go first and the unit tests last, so that no core idles at the end. */
class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number =>
      SLOWEST.test(moduleId) ? 0 : moduleId.includes('/test/') ? 1 : 2;
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    // Tests that look into a database get the same SQLite as the gateway. The other may crash this Node.js.
    alias: { 'better-sqlite3': fileURLToPath(new URL('test/support/sqlite.ts', import.meta.url)) },
    include: ['{packages,apps,test}/**/*.test.ts'],
    exclude: [...configDefaults.exclude, ...NEEDS_RELEASE, ...(IS_LONG ? [] : LONG)],
    // These only end a test that hangs. No test measures speed.
    testTimeout: 90_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 30_000, interval: 50 } },
    // Most tests wait on other processes, so more files than cores may run at once.
    maxWorkers: 4,
    ...(!IS_LONG && { silent: 'passed-only', retry: 1, setupFiles: ['test/support/second-try.ts'] }),
    ...(ON_POSTGRES && { globalSetup: 'test/support/global-setup.ts' }),
    sequence: { sequencer: SlowFirst },
  },
});
