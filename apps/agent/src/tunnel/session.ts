import { Witness } from '@myrmex/audit';
import { type AuditLog, nodeCrypto, readLogPage, readNewest } from '@myrmex/audit/node';
import { type GatewayNews, messageOf, type Question, shorten } from '@myrmex/protocol';
import type { Logger } from 'pino';
import type { Executor } from '../calls/executor.ts';
import type { FarEnds } from '../calls/pending-call.ts';
import type { Leases } from '../leases/leases.ts';
import type { SelfWatch } from '../watch/self-watch.ts';
import type { GatewayLink } from './dial.ts';
import type { GatewayMemory } from './gateway-memory.ts';
import type { Welcome } from './handshake.ts';

const BEATS_BETWEEN_CHECKS = 30;

export interface SessionParts {
  log: AuditLog;
  executor: Executor;
  leases: Leases;
  memory: GatewayMemory;
  watch: SelfWatch;
  logger: Logger;
}

export const SENT_AWAY = 'the gateway is being drained';

interface Session {
  link: GatewayLink;
  welcome: Welcome;
  farEnds(): FarEnds;
  onNews(news: GatewayNews): void;
  onCheck(): void;
}

/** Answers a gateway that has proved its key, until the link ends. Gives the reason. */
export function serve({ link, welcome, farEnds, onNews, onCheck }: Session, parts: SessionParts): Promise<string> {
  const witness = witnessFor(link, welcome, parts);
  let beats = 0;

  async function respond(id: number, question: Question): Promise<void> {
    try {
      const result = await answer(question, farEnds, parts);
      // Ahead of the answer, so that the gateway has witnessed whatever it tells a caller.
      witness.offerHead();
      link.send({ type: 'answer', id, result });
    } catch (error) {
      parts.logger.warn(`could not answer "${question.method}": ${messageOf(error)}`);
      link.send({ type: 'answer', id, error: shorten(messageOf(error), 1000) });
    }
  }

  void witness.check();
  witness.offerHead();
  link.listen(
    welcome.heartbeatMs,
    (frame) => {
      if (frame.type === 'question') void respond(frame.id, frame.question);
      else if (frame.type === 'refused') link.close(`the gateway refused: ${JSON.stringify(frame.reason)}`);
      else if (frame.type === 'move') link.close(SENT_AWAY);
      else if (frame.type === 'heartbeat' && frame.gateways) onNews(frame.gateways);
      else if (frame.type === 'challenge' || frame.type === 'welcome') link.cut('the gateway repeated its handshake');
      else witness.receive(frame);
    },
    () => {
      witness.offerHead();
      if (++beats % BEATS_BETWEEN_CHECKS !== 0) return;
      void witness.check();
      onCheck();
    },
  );
  return link.closed;
}

function answer(
  question: Question,
  farEnds: () => FarEnds,
  { executor, leases, log, memory }: SessionParts,
): Promise<unknown> {
  switch (question.method) {
    case 'call':
      return executor.call(question.call, farEnds());
    case 'settle':
      return executor.settle(question.call_id, question.from_seq);
    case 'end_leases': {
      const { target, ...cause } = question.request;
      if (cause.reason !== 'forgotten') executor.dropUnstarted(target, cause);
      return leases.end(question.request);
    }
    case 'read_log':
      return question.search ? readNewest(log.path, question.search) : readLogPage(log.path, question.cursor);
    case 'read_heads':
      return memory.readHeads(question.cursor);
  }
}

function witnessFor(link: GatewayLink, welcome: Welcome, { log, memory, logger }: SessionParts): Witness {
  let alarmedSeq: number | undefined;

  function raise(seq: number, message: string, restored: boolean): void {
    const kind = restored ? 'gateway_log_restored' : 'gateway_log_tampered';
    logger.error(`ALARM: ${message}`);
    void log.appendEventually('alarm.raised', { kind, witnessed_log: welcome.log, witnessed_seq: seq, message });
    link.send({ type: 'alarm', seq, message, restored });
  }

  return new Witness({
    own: log,
    peer: { log: welcome.log, key: welcome.signer.key, highest: memory.highestOf(welcome.log, welcome.signer.keys) },
    crypto: nodeCrypto,
    send: (frame) => link.send(frame),
    keep: (line, head) => {
      try {
        memory.keepHead(line, head);
      } catch (error) {
        logger.warn(`could not keep the gateway's head: ${messageOf(error)}`);
      }
    },
    alarm: (seq, message) => {
      if (seq === alarmedSeq) return;
      alarmedSeq = seq;
      raise(seq, message, false);
    },
    restored: (seq, message) => raise(seq, message, true),
    warn: (message) => logger.warn(message),
  });
}
