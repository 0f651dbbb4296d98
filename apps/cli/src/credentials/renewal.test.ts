import { UnsecuredJWT } from 'jose';
import { expect, it, onTestFinished, vi } from 'vitest';
import { dated } from './renewal.ts';

const NOW = 1_800_000_000;

it.for([
  ['is dated five minutes back, as by Entra ID', -300, 3600, 3540],
  ['comes from a clock that is a day ahead', 86_400, 90_000, 3539],
  ['comes from a clock that is a day behind', -86_400, -82_800, 3539],
])('renews a token a minute before its hour is over if it %s', ([, iat, exp, due]) => {
  const clock = vi.spyOn(Date, 'now').mockReturnValue(NOW * 1000);
  onTestFinished(() => clock.mockRestore());
  const token = `${new UnsecuredJWT({ iss: 'provider', iat: NOW + iat, exp: NOW + exp }).encode()}signature`;

  expect(dated(token).renew_at_ms / 1000 - NOW).toBe(due);
});
