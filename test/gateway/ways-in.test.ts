import { DASHBOARD, FLEET, fleetAs, testEveryWay } from '../access/every-way.ts';
import { shareFleet } from '../support/fleet.ts';
import { logIn } from '../support/login.ts';
import { until } from '../support/processes.ts';

const fleet = shareFleet(FLEET);

const revoke = ({ token_id }) => fleet.api('/api/tokens/revoke', { body: { token: token_id } });
const outlast = ({ expires_at }) => until(() => Date.now() > Date.parse(expires_at));

testEveryWay(fleet, {
  prefix: 'tok',
  async make(name, rights, way) {
    // A browser logs in while its token is still good.
    const longer = way === DASHBOARD && rights.ttl_seconds && { ttl_seconds: 3 };
    const issued = await fleet.issue({ name, ...rights, ...longer });
    const cookie = way === DASHBOARD ? await logIn(fleet, issued.token) : undefined;
    return { ...issued, cookie, as: fleetAs(fleet, issued) };
  },
  refusals: [
    { what: 'a revoked token', code: 'TOKEN_REVOKED', prepare: revoke },
    { what: 'an expired token', code: 'TOKEN_EXPIRED', rights: { ttl_seconds: 1 }, prepare: outlast },
  ],
});
