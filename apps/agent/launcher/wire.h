// What the agent and the launcher say to each other, in little-endian numbers. src/command/launcher-wire.ts is the other side.
#pragma once
#include <stdint.h>

enum request_kind {
  RUN = 1,      // A body follows: the folder, each argument and each variable, all ending in NUL, and then stdin.
  END = 2,      // Kills the command with all its descendants.
  OUTLIVE = 3,  // Clears `ends_with_agent`.
  SIGNAL = 4,   // Sends signal `limit_ms` to the process or group `id`.
};

enum { SAME_ACCOUNT = -1 };

struct request {
  int32_t kind, id, limit_ms, ends_with_agent, uid, gid;
  uint32_t argument_count, variable_count, text_bytes, stdin_bytes;
  uint32_t output_bytes;  // How much of each stream to keep: half from its start, and half from its end.
};

enum report_kind {
  SUPERVISED = 1,   // Only with `ends_with_agent`. `value` is the supervisor's pid. One of the other kinds follows later.
  NOT_STARTED = 2,  // `value` is an errno.
  EXITED = 3,       // Here and in the next two, `value` is a wait status, or STILL_RUNNING.
  TIMED_OUT = 4,
  ENDED = 5,
  LOST = 6,  // Somebody killed the supervisor.
};

enum { STILL_RUNNING = -1 };

// What was kept of stdout follows, and then what was kept of stderr.
struct report {
  int32_t kind, id, value, has_survivors;
  uint64_t total_bytes[2];
  int64_t drain_ms;  // How long the supervisor waited for the last output, after the command's end.
};
