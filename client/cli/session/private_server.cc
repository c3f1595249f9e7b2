#include "client/cli/session/private_server.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace malkus::cli {
namespace {

std::string ServerProgram() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("malkus-server");
}

absl::Status CannotStart(const std::string& program) {
  return absl::UnavailableError(absl::StrCat("cannot start ", program, ": ", std::strerror(errno)));
}

}  // namespace

absl::StatusOr<int> PrivateServer::Start() {
  const std::string program = ServerProgram();
  std::array<int, 2> sockets{};
  if (access(program.c_str(), X_OK) != 0 ||
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, sockets.data()) != 0) {
    return CannotStart(program);
  }
  const auto [ours, theirs] = sockets;
  const std::string descriptor = std::to_string(theirs);
  const pid_t parent = getpid();

  // So that Stop() can wait for the server's helpers too.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  pid_ = fork();
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(EXIT_FAILURE);  // It ended before the line above.
    // Ctrl-C at the terminal is for this program alone, which then cancels its call.
    setpgid(0, 0);
    std::signal(SIGTTOU, SIG_IGN);
    // A pipeline must see its end of file when this program closes its output.
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    fcntl(theirs, F_SETFD, 0);
    execl(program.c_str(), program.c_str(), "--connection-fd", descriptor.c_str(), "--log-level",
          "off", nullptr);
    _exit(EXIT_FAILURE);
  }
  if (pid_ < 0) return CannotStart(program);
  close(theirs);
  return ours;
}

int PrivateServer::Stop() {
  int status = 0;
  if (pid_ > 0) {
    const pid_t server = std::exchange(pid_, -1);
    kill(server, SIGKILL);
    kill(-server, SIGKILL);
    waitpid(server, &status, 0);
    while (waitpid(-server, nullptr, 0) > 0) {
    }
  }
  return status;
}

absl::Status PrivateServer::ExplainLoss(const absl::Status& error) {
  if (pid_ < 0) return error;
  // Its socket closes as it exits, so its status is settled, and a further signal changes nothing.
  const int status = Stop();
  if (WIFSIGNALED(status)) {
    return absl::UnavailableError(
        absl::StrCat("the private server has died: ", strsignal(WTERMSIG(status))));
  }
  // It has said which of the MALKUS_ variables it refuses.
  constexpr int kRefusedFlags = 2;
  if (WEXITSTATUS(status) == kRefusedFlags) {
    return absl::InvalidArgumentError("the private server refuses its environment");
  }
  return absl::UnavailableError(absl::StrCat("the private server has stopped: ", error.message()));
}

absl::Status BecomeServer(std::span<char*> arguments) {
  std::string program = ServerProgram();
  std::vector<char*> command = {program.data()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.push_back(nullptr);
  execv(program.c_str(), command.data());
  return CannotStart(program);
}

}  // namespace malkus::cli
