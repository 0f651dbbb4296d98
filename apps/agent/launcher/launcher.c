// The launcher starts every command of an agent. It reads requests on descriptor 0, forks a supervisor for each
// command, and writes reports on descriptor 1. It is small, so a fork costs little and never holds up the agent.
#include "linux.h"
#include "supervisor.h"
#include "wire.h"

enum { MOST_JOBS = 1024 };

static struct running {
  int supervisor_pid;
  bool ends_with_agent;
  struct job *job;
} running[MOST_JOBS];
static int running_count, signals;

static bool read_all(void *buffer, size_t size) {
  for (char *at = buffer; size > 0;) {
    long length = sys(read, 0, at, size);
    if (length == -EINTR) continue;
    if (length <= 0) return false;
    at += length;
    size -= (size_t)length;
  }
  return true;
}

// A write fails only when the agent is gone, and then nobody wants the report.
static void write_all(struct iovec *parts, int count) {
  while (count > 0) {
    long written = sys(writev, 1, parts, count);
    if (written == -EINTR) continue;
    if (written < 0) return;
    for (; count > 0 && (size_t)written >= parts->length; parts++, count--) written -= (long)parts->length;
    if (count > 0) *parts = (struct iovec){parts->base + written, parts->length - (size_t)written};
  }
}

static void tell(enum report_kind kind, int id, long value) {
  struct report report = {.kind = (int32_t)kind, .id = id, .value = (int32_t)value};
  write_all(&(struct iovec){(char *)&report, sizeof report}, 1);
}

static void tell_ending(const struct job *job) {
  struct iovec parts[7];
  int count = 0;
  parts[count++] = (struct iovec){(const char *)&job->report, sizeof job->report};
  for (int stream = 0; stream < 2; stream++) {
    uint64_t total = job->report.total_bytes[stream], half = job->request.output_bytes / 2;
    const char *head = job->output[stream], *ring = head + half;
    if (total <= 2 * half) {
      parts[count++] = (struct iovec){head, total};
    } else {
      parts[count++] = (struct iovec){head, half};
      parts[count++] = (struct iovec){ring + total % half, half - total % half};
      parts[count++] = (struct iovec){ring, total % half};
    }
  }
  write_all(parts, count);
}

static bool skip(size_t size) {
  char bytes[256];
  for (size_t step; size > 0; size -= step) {
    step = size < sizeof bytes ? size : sizeof bytes;
    if (!read_all(bytes, step)) return false;
  }
  return true;
}

// Gives false if the request was cut short, and then starts nothing.
static bool run(const struct request *request) {
  size_t pointer_count = (size_t)request->argument_count + request->variable_count + 3;
  size_t body_bytes = (size_t)request->text_bytes + request->stdin_bytes;
  size_t size = sizeof(struct job) + pointer_count * sizeof(char *) + body_bytes + 2 * (size_t)request->output_bytes;
  long address = running_count < MOST_JOBS ? sys(mmap, 0, size, PROT_READ_WRITE, MAP_SHARED_ANONYMOUS, -1) : -EAGAIN;
  if (address < 0) {
    tell(NOT_STARTED, request->id, -address);
    return skip(body_bytes);
  }
  struct job *job = (struct job *)address;
  job->request = *request;
  job->report.kind = LOST;
  job->report.id = request->id;
  job->size = size;
  job->text = (char *)(job->pointers + pointer_count);
  job->input = job->text + request->text_bytes;
  job->output[0] = job->input + request->stdin_bytes;
  job->output[1] = job->output[0] + request->output_bytes;
  if (!read_all(job->text, body_bytes)) return false;

  long launcher_pid = sys(getpid), pid = fork_process();
  if (pid == 0) supervise(job, signals, launcher_pid);
  if (pid < 0) {
    sys(munmap, job, size);
    tell(NOT_STARTED, request->id, -pid);
    return true;
  }
  // Later supervisors must not keep this command's secrets and output in memory.
  sys(madvise, job, size, MADV_DONTFORK);
  running[running_count++] = (struct running){(int)pid, request->ends_with_agent != 0, job};
  if (request->ends_with_agent) tell(SUPERVISED, request->id, pid);
  return true;
}

static void end(const struct running *each) {
  sys(kill, each->supervisor_pid, SIGALRM);
  sys(kill, each->supervisor_pid, SIGCONT);
}

// Gives false once the agent is gone.
static bool take_request(void) {
  struct request request;
  if (!read_all(&request, sizeof request)) return false;
  if (request.kind == RUN) return run(&request);
  if (request.kind == SIGNAL) sys(kill, request.id, request.limit_ms);
  for (struct running *each = running; each < running + running_count; each++) {
    if (each->job->request.id != request.id) continue;
    if (request.kind == END) end(each);
    if (request.kind == OUTLIVE) each->ends_with_agent = false;
  }
  return true;
}

static void finish(struct running *each) {
  struct job *job = each->job;
  if (job->report.kind == LOST && job->command_pid > 1) sys(kill, -job->command_pid, SIGKILL);
  if (job->start_errno) tell(NOT_STARTED, job->request.id, job->start_errno);
  else tell_ending(job);
  sys(munmap, job, job->size);
  *each = running[--running_count];
}

static void reap_supervisors(void) {
  struct signalfd_siginfo received;
  sys(read, signals, &received, sizeof received);
  for (long pid; (pid = sys(wait4, -1, 0, WNOHANG)) > 0;) {
    for (struct running *each = running; each < running + running_count; each++) {
      if (each->supervisor_pid == pid) finish(each);
    }
  }
}

// The agent needed these two to leave this account. A command that had them could follow it there.
static void give_up_changing_accounts(void) {
  uint32_t header[2] = {CAPABILITY_VERSION_3, 0}, others = ~(1u << CAP_SETUID | 1u << CAP_SETGID);
  struct capabilities own[2] = {0};
  if (sys(capget, header, own)) quit(1);
  own[0].effective &= others;
  own[0].permitted &= others;
  own[0].inheritable &= others;
  if (sys(capset, header, own)) quit(1);
}

// The stack begins with the number of arguments. The only one is --no-setuid.
__attribute__((used)) static _Noreturn void enter(const long *stack) {
  // Commands share this account, and must not read each other's secrets here or forge a report.
  sys(prctl, PR_SET_DUMPABLE, 0);
  if (stack[0] > 1) give_up_changing_accounts();
  // Whoever started the agent may have left descriptors open. Linux before 5.9 lacks this call, and passes them on.
  sys(close_range, 3, ~0u);
  // A service manager may signal every process at once, and the stopping agent still has undos to run.
  block_signals(~(uint64_t)0);
  uint64_t awaited = 1 << (SIGCHLD - 1) | 1 << (SIGALRM - 1);
  signals = (int)sys(signalfd4, -1, &awaited, sizeof awaited, O_CLOEXEC | O_NONBLOCK);
  if (signals < 0) quit(1);

  struct pollfd sources[2] = {{.fd = 0, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
  while (sources[0].fd == 0 || running_count > 0) {
    if (sys(ppoll, sources, 2) <= 0) continue;
    if (sources[1].revents) reap_supervisors();
    if (!sources[0].revents || take_request()) continue;
    sources[0].fd = -1;
    for (struct running *each = running; each < running + running_count; each++) {
      if (each->ends_with_agent) end(each);
    }
  }
  quit(0);
}
