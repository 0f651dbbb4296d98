import { type BuiltInCall, errorInfo, LIMITS, silentEnding } from '@myrmex/protocol';
import type { AgentConfig } from '../base/config.ts';
import { failedToRead, ToolError } from '../base/tool-error.ts';
import { alreadyEnded, type CallEnding, type PreparedCall } from '../command/run-command.ts';
import { type OpenFile, openListed } from '../files/open-listed.ts';
import { ClockSettings } from '../host/pid-file.ts';
import { leaseFolderBeside } from '../leases/lease-folder.ts';
import type { ToolAnswer } from './answer.ts';
import { DiskSlots } from './disk-slots.ts';
import { listCommands } from './list-commands.ts';
import { getMetrics } from './metrics.ts';
import { openLogFile, readPage, readTail } from './read-file.ts';
import { getSystemInfo } from './system-info.ts';

/** Short of a command's limit, so that the entries are written within it too. */
const DEADLINE_SECONDS = LIMITS.command_seconds - 5;

type FileCall = Extract<BuiltInCall, { tool: 'file_read' | 'read_logs' }>;

/** A tool that holds what it needs, and has read nothing yet. `answer` closes it too. */
interface OpenTool {
  answer(): Promise<ToolAnswer>;
  close(): Promise<void>;
}

/** The tools that the agent answers itself. */
export class BuiltIns {
  readonly #diskSlots = new DiskSlots();
  readonly #clock = new ClockSettings();

  /** A path is judged as it is opened, so this may refuse the call. One deadline covers opening and reading. */
  async prepare(call: BuiltInCall, config: AgentConfig, stop: AbortSignal): Promise<PreparedCall> {
    const startedAt = performance.now();
    const timed = (finished: CallEnding): CallEnding => ({
      ...finished,
      duration_ms: Math.round(performance.now() - startedAt),
    });
    const opening = this.#open(call, config);
    // Nobody waits for this, since opening and closing may both hang.
    const closeInBackground = (): void => void opening.then((opened) => opened.close()).catch(() => undefined);
    const tool = await inTime(opening.catch(failed), startedAt, stop);
    if ('answer' in tool) {
      return {
        run: () => inTime(tool.answer().then(succeeded, failed), startedAt, stop).then(timed),
        discard: async () => closeInBackground(),
      };
    }
    // A file may still open after the call has given up on it.
    closeInBackground();
    return tool.error?.code === 'PATH_NOT_ALLOWED' ? { refused: tool.error } : alreadyEnded(timed(tool));
  }

  async #open(call: BuiltInCall, config: AgentConfig): Promise<OpenTool> {
    const { keyPath, logPath } = config.identity;
    const privateFiles = [keyPath, leaseFolderBeside(logPath), ...config.privateFiles, ...config.vaultFiles];
    if (call.tool === 'file_read') {
      const { path, offset, max_bytes } = call.arguments;
      const open = () => openListed(path, { key: 'readable_paths', paths: config.readablePaths, privateFiles });
      return this.#openFile(open, (file) => readPage(file, offset, max_bytes));
    }
    if (call.tool === 'read_logs') {
      const open = () => openLogFile(call.arguments.file, { key: 'log_files', paths: config.logFiles, privateFiles });
      return this.#openFile(open, (file) => readTail(file, call.arguments.lines));
    }
    return { answer: () => this.#describeHost(call, config), close: async () => {} };
  }

  async #describeHost(call: Exclude<BuiltInCall, FileCall>, config: AgentConfig): Promise<ToolAnswer> {
    switch (call.tool) {
      case 'get_metrics':
        return getMetrics(config.watchedProcesses, this.#diskSlots, this.#clock).catch(
          failedToRead("the host's figures"),
        );
      case 'get_system_info':
        return getSystemInfo(config, this.#diskSlots).catch(failedToRead('/proc/net'));
      case 'list_commands':
        return listCommands(config);
    }
  }

  /** The file keeps its slot until it is closed. */
  async #openFile(open: () => Promise<OpenFile>, read: (file: OpenFile) => Promise<ToolAnswer>): Promise<OpenTool> {
    const leave = await this.#diskSlots.enter();
    try {
      const file = await open();
      const close = (): Promise<void> => file.handle.close().finally(leave);
      return {
        answer: () =>
          read(file)
            .catch(failedToRead(JSON.stringify(file.path)))
            .finally(close),
        close,
      };
    } catch (error) {
      leave();
      throw error;
    }
  }
}

function succeeded({ stdout: { text, bytes, truncated, lossy }, data }: ToolAnswer): CallEnding {
  return { ...silentEnding('success'), stdout: text, stdout_bytes: bytes, truncated, lossy, data };
}

function failed(error: unknown): CallEnding {
  if (!(error instanceof ToolError)) throw error;
  return silentEnding(error.code === 'COMMAND_TIMED_OUT' ? 'timeout' : 'failure', errorInfo(error.code, error.message));
}

/** Work that is given up on goes on unheard, and closes its own files. */
function inTime<T>(work: Promise<T>, startedAt: number, stop: AbortSignal): Promise<T | CallEnding> {
  return new Promise((resolve, reject) => {
    const late = `the host gave no answer in ${DEADLINE_SECONDS} s; look for a hung mount`;
    const timer = setTimeout(
      end,
      Math.max(0, startedAt + DEADLINE_SECONDS * 1000 - performance.now()),
      silentEnding('timeout', errorInfo('COMMAND_TIMED_OUT', late)),
    );

    function onStop(): void {
      end(silentEnding('unknown', errorInfo('AGENT_STOPPED', 'the agent was stopped before it had the answer')));
    }

    function release(): void {
      clearTimeout(timer);
      stop.removeEventListener('abort', onStop);
    }

    function end(finished: CallEnding): void {
      release();
      resolve(finished);
    }

    void work.then(resolve, reject).finally(release);
    if (stop.aborted) onStop();
    else stop.addEventListener('abort', onStop);
  });
}
