import { appendFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { myrmex, scratch, start } from './myrmex.ts';
import { logRoutes, signedLog } from './signed-log.ts';
import { refusal, stubGateway } from './stub-gateway.ts';

const EXPORT = ['audit', 'export'];

describe('myrmex audit export', () => {
  it('copies the exact bytes, and never over a file', async () => {
    const log = await signedLog();
    const { env } = await stubGateway(logRoutes(log));
    const out = join(scratch(), 'copy');
    expect((await myrmex([...EXPORT, '--agent', 'web-1', '--out', out], { env })).code).toBe(0);
    const again = await myrmex([...EXPORT, '--log', log.path, '--format', 'csv', '--out', out]);
    expect(again).toMatchObject({ code: 2, stderr: expect.stringContaining('never overwritten') });
    expect(readFileSync(out)).toEqual(readFileSync(log.path));
  });

  it('gives a JSON array, with characters intact across pages and a torn tail left out', async () => {
    const log = await signedLog();
    await log.append({ argv: ['📁'.repeat(1000)] });
    const entries = log.lines().map((line) => JSON.parse(line));
    appendFileSync(log.path, '{"v":1,');
    const { env } = await stubGateway(logRoutes(log));
    const { stdout, stderr } = await myrmex([...EXPORT, '--agent', 'web-1', '-o', 'json'], { env });
    expect({ entries: JSON.parse(stdout), stderr }).toEqual({ entries, stderr: expect.stringContaining('torn tail') });
  });

  it('gives CSV that keeps the chain, and that neither a spreadsheet nor a terminal obeys', async () => {
    const log = await signedLog(1);
    await log.append(...['=1+1', '+1', '-1', '@a', '\tx', '\rx', 'a,"b"\n\x1b\u202e'].map((caller) => ({ caller })));
    const rows = (await myrmex([...EXPORT, '--log', log.path, '--format', 'csv'])).stdout.split('\r\n');
    const table = rows.slice(0, -1).map((row) => row.match(/(?<=^|,)("([^"]|"")*"|[^,"]*)(?=,|$)/g));
    const column = (name) => table.slice(1).map((cells) => cells[table[0].indexOf(name)]);
    expect(column('caller').slice(1, -1)).toEqual(["'=1+1", "'+1", "'-1", "'@a", "'\\tx", "'\\rx"]);
    expect(rows.at(-2)).toContain(',"a,""b""\\n\\u001b\\u202e",');
    const { seq, prev, sig } = JSON.parse(log.lines()[0]);
    const first = ['seq', 'prev', 'sig', 'argv'].map((name) => column(name)[0]);
    expect(first).toEqual([`${seq}`, prev, sig, '"[""echo"",""n1""]"']);
  });

  it('does not pass over a damaged line', async () => {
    const log = await signedLog();
    appendFileSync(log.path, 'junk\n');
    const result = await myrmex([...EXPORT, '--log', log.path, '--format', 'csv']);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('line 6') });
  });

  it.each(['stdout', 'a file'])('starts again if the log is pruned halfway to %s', async (place) => {
    const log = await signedLog();
    const page = logRoutes(log)['/api/audit/log'];
    const [kept, out] = [log.lines().slice(1).join(''), join(scratch(), 'copy')];
    const { env } = await stubGateway({
      ...logRoutes(log),
      '/api/audit/log': (request) => {
        if (!request.query.cursor || log.lines().length < 5) return page(request);
        writeFileSync(log.path, kept);
        return refusal(400, 'BAD_REQUEST');
      },
    });
    const { code, stdout } = await myrmex([...EXPORT, '--gateway', ...(place === 'stdout' ? [] : ['--out', out])], {
      env,
    });
    expect([code, place === 'stdout' ? stdout : readFileSync(out, 'utf8')]).toEqual([0, kept]);
  });

  it.each(['a failure', 'SIGINT'])('leaves no file after %s halfway', async (ending) => {
    const routes = logRoutes(await signedLog());
    const page = routes['/api/audit/log'];
    const dir = scratch();
    const halfway = () => {
      if (ending === 'a failure') return refusal(503, 'AGENT_OFFLINE');
      child.kill(ending);
      return new Promise(() => {});
    };
    const { env } = await stubGateway({
      ...routes,
      '/api/audit/log': (request) => (request.query.cursor ? halfway : page)(request),
    });
    const { child, finished } = start([...EXPORT, '--gateway', '--out', join(dir, 'copy')], { env });
    expect({ code: (await finished).code, files: readdirSync(dir) }).toEqual({ code: 4, files: [] });
  });
});
