import { inStore } from './store.ts';

/** Enrols `count` hosts that never connect. Their ids are the prefix and a number of so many digits, as in `db-0001`. */
export async function addAbsentHosts(fleet, prefix, digits, count) {
  const rows = Array.from({ length: count }, (_, index) => {
    const key = (index + 1).toString(16).padStart(64, '0');
    return `('${prefix}${String(index + 1).padStart(digits, '0')}', '${key}', '["${key}"]', '2026-01-01T00:00:00.000Z')`;
  });
  await inStore(fleet, `insert into agents (id, first_key, keys_json, enrolled_at) values ${rows.join()}`);
}
