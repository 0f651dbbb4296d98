// main.ts seldom needs these. It imports them from here, so that the build need not keep all of their package.
export { messageOf, printableLines, VERSION } from '@myrmex/protocol';
