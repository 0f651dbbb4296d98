import { existsSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { skipOrFail } from '../support/needs.ts';
import { must } from '../support/processes.ts';

const VERSION = 'v0.165.0';
const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'myrmex');

const onPath = (name) =>
  process.env.PATH.split(delimiter)
    .map((folder) => join(folder, name))
    .find(existsSync);

/** The path of a real OpenTelemetry Collector. Unless MYRMEX_TEST_OTELCOL names one, its own builder makes it on first use. */
export async function findOtelcol(context) {
  const folder = join(CACHE, `otelcol-${VERSION}`);
  const path = process.env.MYRMEX_TEST_OTELCOL ?? join(folder, 'otelcol');
  if (process.env.MYRMEX_TEST_OTELCOL || existsSync(path)) return path;

  const go = onPath('go') ?? (await installGo(context));
  const manifest = {
    dist: { name: 'otelcol', output_path: join(folder, 'build') },
    receivers: [{ gomod: `go.opentelemetry.io/collector/receiver/otlpreceiver ${VERSION}` }],
    exporters: [
      { gomod: `github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter ${VERSION}` },
    ],
  };
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'builder.yaml'), JSON.stringify(manifest));
  const env = { ...process.env, CGO_ENABLED: '0', PATH: `${dirname(go)}${delimiter}${process.env.PATH}` };
  const builder = `go.opentelemetry.io/collector/cmd/builder@${VERSION}`;
  await must([go, 'run', builder, '--config', 'builder.yaml'], { cwd: folder, env });
  renameSync(join(folder, 'build', 'otelcol'), path);
  return path;
}

async function installGo(context) {
  const [prefix, micromamba] = [join(CACHE, 'go'), onPath('micromamba')];
  const go = join(prefix, 'bin', 'go');
  if (existsSync(go)) return go;
  if (!micromamba) skipOrFail(context, 'needs go or micromamba, or a collector in MYRMEX_TEST_OTELCOL');
  await must([micromamba, 'create', '-q', '-y', '-p', prefix, '-c', 'conda-forge', 'go-nocgo'], { env: process.env });
  return go;
}
