export {
  acceptChannel,
  CHANNEL_PATH,
  CHANNEL_PROTOCOL,
  type ChannelAnswer,
  type ChannelOffer,
  openChannel,
  UnprovedError,
} from './channel.ts';
export {
  AgentOffer,
  type Attestation,
  answerAgent,
  channelKeyOf,
  type NamedKey,
  readTokenOffer,
  tokenOffer,
} from './channel-keys.ts';
export { replaceFile, syncFolderOf } from './durable-file.ts';
export { readBootId, readProcessStat } from './process-stat.ts';
export { readUpTo } from './read-up-to.ts';
export * from './write-together.ts';
