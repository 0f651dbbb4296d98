/** `npm run test:long` also runs the tests that CI has no time for. */
export const IS_LONG = process.env.MYRMEX_TEST_LONG === '1';

/** `npm run test:postgres` gives every gateway and rig a PostgreSQL database, on one server that global-setup.ts starts. */
export const ON_POSTGRES = process.env.MYRMEX_TEST_STORE === 'postgres';
