import { GATEWAY, KeptSource, ScenarioFiles, ScenarioList, SourceChoice } from '@myrmex/protocol';
import { requireTool } from '../../access/rights.ts';
import type { Sources } from '../../features/explore/sources.ts';
import type { Gate } from '../../gate/gate.ts';
import { readScenarioText } from '../../runs/scenario-text.ts';
import { callerOf } from '../http/permission.ts';
import { type Routes, route } from '../http/route-plugin.ts';

export const draftRoutes: Routes<{ sources: Sources; gate: Gate }> = async (app, { sources, gate }) => {
  app.addHook('preHandler', async (request) => {
    requireTool(callerOf(request), 'run_command');
    await gate.takeRate(callerOf(request), GATEWAY, 'run_command');
  });

  app.post(
    '/api/scenarios/parse',
    route('operator', 'Read the texts of scenario files', { body: ScenarioFiles, response: ScenarioList }),
    async (request) => ({ scenarios: request.body.files.map((file) => readScenarioText(file)) }),
  );

  app.post(
    '/api/sources',
    route('operator', 'Make a snapshot of a source', { body: SourceChoice, response: KeptSource }),
    (request) => sources.resolve(request.body),
  );
};
