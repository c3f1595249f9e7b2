#include "client/cli/results/fmu_binary.h"

#include <spawn.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/cli/io/files.h"
#include "server/io/archive/archive.h"

namespace malkus::cli {
namespace {

std::vector<std::string> WordsOfVariable(const char* name) {
  const char* value = std::getenv(name);
  return absl::StrSplit(value == nullptr ? "" : value, ' ', absl::SkipEmpty());
}

// Its messages go to standard error.
absl::Status RunCompiler(std::vector<std::string> words) {
  std::vector<char*> command;
  for (std::string& word : words) command.push_back(word.data());
  command.push_back(nullptr);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);  // So that Ctrl-C reaches it.
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, command[0], nullptr, &attributes, command.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    return absl::NotFoundError(
        absl::StrCat("there is no C compiler (", words[0], ": ", std::strerror(error), ")"));
  }
  int status = 0;
  waitpid(pid, &status, 0);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) return absl::CancelledError("interrupted");
  if (status == 0) return absl::OkStatus();
  return absl::UnknownError(absl::StrCat("the C compiler (", words[0], ") failed"));
}

}  // namespace

absl::StatusOr<std::string> WithBinary(const v1::File& fmu, int fmi_version) {
  const std::string name = std::filesystem::path(fmu.name()).stem();
  MALKUS_TRY_ASSIGN(std::vector<archive::Entry> entries, archive::Unpack(fmu.content()));
  const auto source = std::ranges::find(entries, "sources/" + name + ".c", &archive::Entry::name);
  if (source == entries.end()) return absl::InternalError("the server has named them otherwise");
  std::error_code error;
  std::string folder = std::filesystem::temp_directory_path(error) / "malkus-fmu-XXXXXX";
  if (error || mkdtemp(folder.data()) == nullptr)
    return absl::UnavailableError("there is no temporary folder to compile it in");
  const absl::Cleanup remove = [&] { std::filesystem::remove_all(folder, error); };
  const std::string c = folder + "/fmu.c";
  const std::string library = folder + "/fmu.so";
  MALKUS_TRY(WriteResult(c, Format::kC, source->content));

  std::vector<std::string> command = WordsOfVariable("CC");
  if (command.empty()) command = {"cc"};
  command.insert(command.end(), {"-std=c99", "-O2", "-ffp-contract=off", "-fPIC", "-shared"});
  for (std::string& word : WordsOfVariable("CFLAGS")) command.push_back(std::move(word));
  command.insert(command.end(), {c, "-o", library, "-lm"});
  MALKUS_TRY(RunCompiler(std::move(command)));

  utsname machine{};
  uname(&machine);
  const std::string platform =
      fmi_version == 3 ? absl::StrCat(machine.machine, "-linux") : "linux64";
  entries.push_back({.name = absl::StrCat("binaries/", platform, "/", name, ".so")});
  MALKUS_TRY_ASSIGN(entries.back().content, ReadFile(library));
  return archive::Pack(entries);
}

}  // namespace malkus::cli
