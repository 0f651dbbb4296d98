// Which source may import what. `npm run lint` checks these rules, and imports of types count too.

/** The packages that each package may import, besides protocol. */
const PACKAGES = {
  protocol: [],
  allowlist: [],
  audit: [],
  config: [],
  secrets: [],
  client: [],
  snapshot: ['secrets'],
  scenario: ['allowlist'],
  evidence: ['scenario', 'audit'],
  hunt: ['scenario', 'evidence', 'allowlist'],
  report: [],
};
const EVERY_PACKAGE = Object.keys(PACKAGES);

/** The packages that each app may import, besides protocol. */
const APPS = {
  agent: ['allowlist', 'audit', 'config'],
  gateway: EVERY_PACKAGE.filter((name) => name !== 'client'),
  orchestrator: EVERY_PACKAGE,
  proxy: ['allowlist', 'config'],
  load: ['allowlist', 'config', 'scenario'],
  trial: ['config', 'secrets', 'snapshot', 'scenario'],
  cli: EVERY_PACKAGE,
  dashboard: ['client', 'allowlist', 'audit', 'report'],
};

/** The gateway's folders, from the top down. Each may import only those after it. */
const GATEWAY_LAYERS = [
  'commands',
  'server',
  'config',
  'api',
  'features',
  'runs',
  'gate',
  'upstreams',
  'hosts',
  'access',
  'peers',
  'store',
  'base',
];

/** Source that does no I/O or runs in a browser, and protocol, which all of that imports. */
const PORTABLE = [
  '^packages/(allowlist|scenario|report)/src/',
  '^packages/(protocol|audit|client)/src/(?!node/)',
  '^apps/dashboard/src/',
];

/** A package's second entry point, such as `@myrmex/audit/node`. It builds on the files in the folder above it. */
const SECOND_ENTRY = '^packages/[^/]+/src/(node|yaml)/';

const TESTS = ['\\.test\\.[cm]?[jt]sx?$', '^(apps|packages)/[^/]+/(test|fixtures)/'];
const WORKSPACE = '^((?:apps|packages)/[^/]+)/';
const WORKSPACES = [
  ...Object.entries(PACKAGES).map(([name, allowed]) => ({ folder: `packages/${name}`, name, allowed })),
  ...Object.entries(APPS).map(([name, allowed]) => ({ folder: `apps/${name}`, name, allowed })),
];

const anyOf = (names) => `(${names.join('|')})`;
const importedByName = (names) => `(^|node_modules/)@myrmex/${anyOf(names)}(/|$)`;
const forbid = (name, comment, rule) => ({ name, comment, severity: 'error', ...rule });

const workspaceRules = [
  forbid('unknown-workspace', 'This workspace has no import rule. Add it to .dependency-cruiser.mjs.', {
    from: {},
    module: {
      path: WORKSPACE,
      pathNot: WORKSPACES.map(({ folder }) => `^${folder}/`),
      numberOfDependentsLessThan: 100,
    },
  }),
  ...WORKSPACES.map(({ folder, name, allowed }) =>
    forbid('package-not-allowed', `${folder} may import only ${[...new Set(['protocol', ...allowed])].join(', ')}.`, {
      from: { path: `^${folder}/` },
      to: { path: importedByName(EVERY_PACKAGE), pathNot: importedByName(['protocol', name, ...allowed]) },
    }),
  ),
  forbid('app-imported', 'Nothing may import an app. Move the shared code into a package.', {
    from: {},
    to: { path: importedByName(Object.keys(APPS)) },
  }),
  forbid('path-leaves-workspace', 'A path may not leave its workspace. Import @myrmex/NAME.', {
    from: { path: WORKSPACE, pathNot: '^packages/protocol/src/version\\.ts$' },
    to: { dependencyTypes: ['local'], pathNot: '^$1/' },
  }),
  forbid('path-leaves-workspace', 'Outside its workspace, this file may import only the root package.json.', {
    from: { path: '^packages/protocol/src/version\\.ts$' },
    to: { dependencyTypes: ['local'], pathNot: ['^packages/protocol/', '^package\\.json$'] },
  }),
  forbid('path-leaves-workspace', 'An absolute path leaves its workspace. Import @myrmex/NAME.', {
    from: { path: WORKSPACE },
    to: { dependencyTypesNot: ['local', 'core'], couldNotResolve: false, pathNot: ['^$1/', '(^|/)node_modules/'] },
  }),
  forbid('not-found', 'An import that cannot be found cannot be checked.', { from: {}, to: { couldNotResolve: true } }),
  forbid('test-imported', 'Source may not import tests. Move what it needs into src.', {
    from: {},
    to: { path: TESTS },
  }),
  ...[{ dependencyTypes: ['core'] }, { path: '(^packages|/@myrmex)/(protocol|audit|client)/src/node/' }].map((to) =>
    forbid('needs-node', 'This file must work without Node.js. Pass in what it needs.', {
      from: { path: PORTABLE },
      to,
    }),
  ),
];

// scripts/check-imports.mjs finds cycles between folders that lie side by side. It cannot see a folder and its own
// subfolder import each other, so these rules allow only one direction between those.
const folderRules = [
  ...[1, 2, 3, 4, 5].map((levels) =>
    forbid('enclosing-folder', 'A file may not import from a folder that encloses its own. Move what it needs.', {
      from: { path: `^(.+/)${'[^/]+/'.repeat(levels)}[^/]+$`, pathNot: SECOND_ENTRY },
      to: { path: '^$1[^/]+$' },
    }),
  ),
  forbid('second-entry', "The rest of a package may not import the package's second entry point.", {
    from: { pathNot: SECOND_ENTRY },
    to: { path: SECOND_ENTRY },
  }),
];

const gatewayRules = [
  ...GATEWAY_LAYERS.map((layer, index) =>
    forbid('gateway-layers', `The gateway's layers import only downward: ${GATEWAY_LAYERS.join(' > ')}.`, {
      from: { path: `^apps/gateway/src/${layer}/` },
      to: { path: '^apps/gateway/', pathNot: `^apps/gateway/src/${anyOf(GATEWAY_LAYERS.slice(index))}/` },
    }),
  ),
  forbid('unknown-layer', `Each folder of the gateway must be one of its layers: ${GATEWAY_LAYERS.join(', ')}.`, {
    from: {},
    module: {
      path: '^apps/gateway/src/[^/]+/',
      pathNot: `^apps/gateway/src/${anyOf(GATEWAY_LAYERS)}/`,
      numberOfDependentsLessThan: 100,
    },
  }),
];

export default {
  forbidden: [...workspaceRules, ...folderRules, ...gatewayRules],
  options: {
    doNotFollow: { path: ['node_modules', ...TESTS] },
    tsPreCompilationDeps: true,
    // A workspace imported by name then resolves under node_modules, which tells it from one imported by a path.
    preserveSymlinks: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] },
    skipAnalysisNotInRules: true,
  },
};
