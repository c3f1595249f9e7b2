// malkus-server: reads its flags, serves, and drains on SIGTERM or SIGINT.

#include <poll.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "server/base/allocator.h"
#include "server/engine/codegen/llvm/compiler.h"
#include "server/io/sbml/helper.h"
#include "server/service/operations/server.h"
#include "server/service/operations/settings.h"
#include "server/service/rpc/log.h"

namespace malkus::service {
namespace {

constexpr int kRefusedFlags = 2;

int Refuse(absl::string_view why) {
  std::fprintf(stderr, "malkus-server: %s\n", std::string(why).c_str());
  return kRefusedFlags;
}

void SetProcessLimits() {
  // Each connection is a file, and the usual soft limit is 1,024.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // The limits on nesting are set for stacks of this size. By default it follows `ulimit -s`, and
  // is 2 MiB if that is unlimited.
  constexpr std::size_t kStackBytes = std::size_t{8} << 20;
  pthread_attr_t threads;
  pthread_attr_init(&threads);
  pthread_attr_setstacksize(&threads, kStackBytes);
  pthread_setattr_default_np(&threads);
  pthread_attr_destroy(&threads);
}

// The parent holds the other end of that pipe, which the kernel closes however the parent ends.
// PR_SET_PDEATHSIG would instead tie the server to the one thread that started it.
void EndWithStandardInput() {
  std::thread([] {
    for (pollfd input{.fd = STDIN_FILENO}; poll(&input, 1, -1) <= 0;) {
    }
    std::_Exit(EXIT_SUCCESS);
  }).detach();
}

int Serve(const Settings& settings) {
  // Blocked before any thread starts, so that only sigwait() sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  // These would kill the server on a write that should fail with an error.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  SetProcessLimits();

  codegen::CompilerOptions compilers{.processes = settings.server.workers,
                                     .most_seconds = settings.compile_seconds};
  if (!settings.cache_folder.empty())
    compilers.disk.emplace(settings.cache_folder, settings.cache_folder_bytes);
  codegen::UseCompilerProcesses(compilers);
  sbml::UseHelperProcesses(settings.server.workers);
  base::ReturnFreedMemoryInBackground();
  if (settings.end_with_stdin) EndWithStandardInput();
  ConfigureLog(settings.log_level, settings.log_format == "json");
  if (gateway::HasExpired(settings.server.tls.certificate)) {
    LogError("--tls-cert: the certificate has expired, so clients will refuse this server");
  }
  if (compilers.disk && settings.log_level != "off") {
    if (const absl::Status usable = compilers.disk->Check(); !usable.ok())
      LogError(absl::StrCat("--cache-dir: no code is kept on disk: ", usable.message()));
  }
  const auto server = Server::Start(settings.server);
  if (!server.ok()) return Refuse(server.status().message());
  if (const std::string& url = (*server)->admin_url(); !url.empty()) {
    LogInfo("healthz and metrics are under " + url);
  }
  if (const std::string& url = (*server)->http_url(); !url.empty()) {
    LogInfo("the dashboard is at " + url);
  }
  LogInfo(absl::StrCat("listening on ", (*server)->address(), " with ", settings.server.workers,
                       settings.server.workers == 1 ? " worker" : " workers"));

  int received = 0;
  sigwait(&stop_signals, &received);
  // This thread stays free for a second signal, which ends the server at once.
  std::thread([&] {
    (*server)->Drain(std::chrono::duration<double>(settings.drain_seconds));
    LogInfo("stopped");
    std::_Exit(EXIT_SUCCESS);
  }).detach();
  sigwait(&stop_signals, &received);
  std::_Exit(128 + received);
}

}  // namespace
}  // namespace malkus::service

int main(int argc, char** argv) try {
  namespace service = malkus::service;
  if (argc == 2 && argv[1] == malkus::codegen::kCompilerArgument) {
    malkus::codegen::RunCompilerProcess();
  }
  if (argc == 2 && argv[1] == malkus::sbml::kHelperArgument) malkus::sbml::RunHelperProcess();
  const auto settings = service::ReadSettings(argc, argv, MALKUS_VERSION);
  if (!settings.ok()) return service::Refuse(settings.status().message());
  return settings->has_value() ? service::Serve(**settings) : EXIT_SUCCESS;
} catch (const std::exception& error) {
  return malkus::service::Refuse(error.what());
}
