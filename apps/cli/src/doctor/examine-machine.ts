import { X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { readConfig } from '@myrmex/config';
import { EXIT, GATEWAY, GatewayCheckup, HostCheckup } from '@myrmex/protocol';
import * as z from 'zod';
import { CliError } from '../base/cli-error.ts';
import type { Environment } from '../base/command.ts';
import type { Examination } from '../checkup/diagnosis.ts';
import { judgeFile, judgeHost } from '../checkup/judge-host.ts';
import { findBundles } from '../local/daemons.ts';
import { Processes } from '../local/processes.ts';
import { judgeCertificate, judgeContext, judgePostgres } from './judge-gateway.ts';

/** An agent's config must have one of these, and a gateway's can have none. */
const Whose = z.object({ agent_id: z.string().optional(), gateway_host_key: z.unknown().optional() });

export async function examineMachine(path: string, environment: Environment): Promise<Examination> {
  const { agent_id, gateway_host_key } = readConfig(path, Whose).value;
  if (agent_id !== undefined || gateway_host_key !== undefined) {
    const checkup = HostCheckup.parse(await askDaemon('myrmex-agent', path, environment));
    const subject = agent_id ?? path;
    return { examined: [subject], findings: judgeHost(subject, checkup) };
  }
  const { files, certificate, public_url, postgres, contexts } = GatewayCheckup.parse(
    await askDaemon('myrmex-gateway', path, environment),
  );
  const ofCertificate = certificate ? judgeCertificate(new X509Certificate(certificate), public_url, Date.now()) : [];
  return {
    examined: [GATEWAY],
    findings: [
      ...files.map((file) => judgeFile(GATEWAY, file)),
      ...ofCertificate,
      ...judgePostgres(postgres),
      ...contexts.flatMap(judgeContext),
    ],
  };
}

/** The daemon's own program reads the config, so that the doctor accepts exactly what it would. */
async function askDaemon(name: string, path: string, environment: Environment): Promise<unknown> {
  const script = join(findBundles(environment.scriptPath), `${name}.cjs`);
  const processes = new Processes(environment.nodePath, '.');
  const { finished } = processes.start(script, ['checkup', `--config=${path}`], environment.allVariables);
  const { exit_code, stdout, stderr } = await finished;
  if (exit_code === EXIT.yes) return JSON.parse(stdout);
  const code = exit_code === EXIT.usage ? 'BAD_FILE' : exit_code === EXIT.noAnswer ? 'FORMAT_TOO_NEW' : 'INTERNAL';
  throw new CliError(code, `${name} would not start with ${path}`, stderr);
}
