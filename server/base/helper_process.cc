#include "server/base/helper_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace malkus::base {
namespace {

constexpr int kChildSocket = STDIN_FILENO;

// Messages over a socket, each after its length. Without `supervise` it simply blocks.
class MessageSocket {
 public:
  explicit MessageSocket(int socket, std::function<void()> supervise = nullptr)
      : socket_(socket), supervise_(std::move(supervise)) {}

  bool Send(std::string_view message) const {
    const std::size_t size = message.size();
    return Move(&send, reinterpret_cast<const char*>(&size), sizeof size, POLLOUT) &&
           Move(&send, message.data(), size, POLLOUT);
  }

  std::optional<std::string> Receive() const {
    std::size_t size = 0;
    if (!Move(&recv, reinterpret_cast<char*>(&size), sizeof size, POLLIN)) return std::nullopt;
    std::string message(size, '\0');
    if (!Move(&recv, message.data(), size, POLLIN)) return std::nullopt;
    return message;
  }

 private:
  bool Move(auto transfer, auto* bytes, std::size_t size, std::int16_t ready) const {
    constexpr int kSuperviseMilliseconds = 20;
    for (std::size_t done = 0; done < size;) {
      const ssize_t count =
          transfer(socket_, bytes + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
      if (count > 0) {
        done += count;
        continue;
      }
      if (count == 0 || (errno != EAGAIN && errno != EINTR)) return false;
      pollfd wanted{.fd = socket_, .events = ready};
      poll(&wanted, 1, supervise_ ? kSuperviseMilliseconds : -1);
      if (supervise_) supervise_();
    }
    return true;
  }

  int socket_;
  std::function<void()> supervise_;
};

absl::Status CannotStartHelper(int error) {
  return absl::ResourceExhaustedError(
      absl::StrCat("the server cannot start a helper process: ", std::strerror(error)));
}

bool HasHungUp(int socket, int milliseconds) {
  pollfd end{.fd = socket, .events = POLLRDHUP};
  return poll(&end, 1, milliseconds) > 0;
}

// Leaves the child nothing of the server's but the socket.
void Detach() {
  // Its output would land among the log's lines, and keep the server's pipes open.
  const int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
  dup2(nothing, STDOUT_FILENO);
  dup2(nothing, STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  // A signal to the whole group starts a drain, during which requests still need helpers.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_IGN);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  // If the machine runs out of memory, the kernel takes a helper and not the server.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
}

}  // namespace

absl::StatusOr<std::unique_ptr<HelperProcess>> HelperProcess::Fork(void (*main)()) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return CannotStartHelper(errno);
  }
  const pid_t pid = fork();
  if (pid == 0) {
    dup2(ends[1], kChildSocket);
    main();
    std::_Exit(EXIT_FAILURE);
  }
  const int error = errno;
  close(ends[1]);
  std::unique_ptr<HelperProcess> helper(new HelperProcess(pid, ends[0]));
  if (pid < 0) return CannotStartHelper(error);
  return helper;
}

absl::StatusOr<std::unique_ptr<HelperProcess>> HelperProcess::Spawn(const char* argument) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return CannotStartHelper(errno);
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], kChildSocket);
  const std::array<char*, 3> command = {program_invocation_name, const_cast<char*>(argument)};
  pid_t pid = -1;
  // This link leads to the running program even after an upgrade has replaced its file.
  const int error = posix_spawn(&pid, "/proc/self/exe", &actions, nullptr, command.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::unique_ptr<HelperProcess> helper(new HelperProcess(error == 0 ? pid : -1, ends[0]));
  if (error != 0) return CannotStartHelper(error);
  return helper;
}

HelperProcess::~HelperProcess() {
  Kill();
  close(socket_);
}

int HelperProcess::Kill() {
  int status = 0;
  if (pid_ > 0) {
    kill(pid_, SIGKILL);
    waitpid(std::exchange(pid_, -1), &status, 0);
  }
  return status;
}

void HelperProcess::Serve(const char* name, const std::function<void()>& warm_up,
                          const Answer& answer) {
  prctl(PR_SET_NAME, name);
  Detach();
  std::thread([] {
    while (!HasHungUp(kChildSocket, -1)) {
    }
    std::_Exit(EXIT_SUCCESS);
  }).detach();
  warm_up();
  const MessageSocket parent(kChildSocket);
  while (const std::optional<std::string> request = parent.Receive()) parent.Send(answer(*request));
  std::_Exit(EXIT_SUCCESS);
}

absl::StatusOr<std::string> HelperProcess::Ask(std::string_view request,
                                               const std::function<void()>& supervise) {
  const MessageSocket child(socket_, supervise);
  if (child.Send(request)) {
    if (std::optional<std::string> answer = child.Receive()) return *std::move(answer);
  }
  // Its socket closed as it exited, so its status is settled.
  const int status = Kill();
  return absl::InternalError(WIFSIGNALED(status)
                                 ? strsignal(WTERMSIG(status))
                                 : absl::StrCat("exit status ", WEXITSTATUS(status)));
}

bool HelperProcess::is_alive() const { return !HasHungUp(socket_, 0); }

std::int64_t HelperProcess::memory_bytes() const {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::int64_t of_files = 0;
  std::ifstream(absl::StrCat("/proc/", pid_, "/statm")) >> mapped >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

}  // namespace malkus::base
