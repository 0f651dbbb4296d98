/** Myrmex Hive's daemons take their flags with one dash too, and its units and images are written so. */
export function withTwoDashes(argv: readonly string[]): string[] {
  return argv.map((text) => text.replace(/^-(?=(config|version|help)(=|$))/, '--'));
}
