import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { scratch, start } from '../cli/myrmex.ts';
import { until } from '../support/processes.ts';

/** Someone at a shell of their own, with no token in it. */
export function person(fleet, variables = {}) {
  const env = { XDG_CONFIG_HOME: scratch(), ...variables };
  const path = join(env.XDG_CONFIG_HOME, 'myrmex', 'login.json');
  const address = ['--url', fleet.url, ...(fleet.env.MYRMEX_CA ? ['--ca', fleet.env.MYRMEX_CA] : [])];
  const self = {
    path,
    address,
    start: (args, options = {}) => start(args, { ...options, env: { ...env, ...options.env } }),
    run: (args, options) => self.start(args, options).finished,
    saved: () => (existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : undefined),
    async name(args = [], options = {}) {
      const { code, stdout, stderr } = await self.run(['status', '-o', 'json', ...args], options);
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout).caller.name;
    },

    /** Starts `myrmex login`, and gives the address that it prints. */
    async beginLogin(args = ['--browser'], options = {}) {
      const started = self.start(['login', ...address, ...args], options);
      const printed = () => Object.values(started.printed).join('');
      const link = () => /^ {2}(http\S+)\r?\n/m.exec(printed())?.[1];
      await until(() => link() ?? started.child.exitCode !== null);
      return { ...started, link: link() ?? expect.fail(printed()) };
    },
    async logIn(provider, account, { args, cancel } = {}) {
      const { link, finished } = await self.beginLogin(args);
      await fetch(await provider.visit(link, account, { cancel }));
      return finished;
    },
    /** Moves the saved login's times, in place of waiting for them. */
    age(times = { renew_at_ms: 0, expires_at_ms: 0 }) {
      const saved = self.saved();
      writeFileSync(path, JSON.stringify({ ...saved, provider: { ...saved.provider, ...times } }));
    },
  };
  return self;
}

export const ended = (code, stderr) => ({ code, stderr: expect.stringMatching(stderr) });
