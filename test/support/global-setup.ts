import { startPostgres } from './postgres.ts';

/** Starts the server that all tests of `npm run test:postgres` share. None of them stops it, so it need not sync. */
export default async function setUp() {
  const cleanUps = [];
  const { port } = await startPostgres((cleanUp) => cleanUps.unshift(cleanUp), ['fsync=off']);
  process.env.MYRMEX_TEST_POSTGRES_PORT = String(port);
  return async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  };
}
