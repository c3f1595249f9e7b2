#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace malkus::base {

// A child process that answers one request at a time, for work that may crash or run away. It is
// killed with this object, and ends by itself if this process does.
class HelperProcess {
 public:
  using Answer = std::function<std::string(std::string_view request)>;

  // A copy of this process that calls `main`, which must call Serve(). That saves loading the
  // program again, but is safe only while there is one thread.
  static absl::StatusOr<std::unique_ptr<HelperProcess>> Fork(void (*main)());
  // This program once more, with one argument that must make it call Serve().
  static absl::StatusOr<std::unique_ptr<HelperProcess>> Spawn(const char* argument);
  ~HelperProcess();

  // The child's side. `name` labels it in top.
  [[noreturn]] static void Serve(const char* name, const std::function<void()>& warm_up,
                                 const Answer& answer);

  // The answer, or INTERNAL if the child dies. While it waits, it calls `supervise` every few
  // milliseconds. If that throws, the child is of no further use.
  absl::StatusOr<std::string> Ask(std::string_view request, const std::function<void()>& supervise);

  // For one that has no request.
  bool is_alive() const;
  // Its resident memory, less the files that it maps.
  std::int64_t memory_bytes() const;

 private:
  HelperProcess(pid_t pid, int socket) : pid_(pid), socket_(socket) {}
  // Returns the wait status.
  int Kill();

  pid_t pid_;
  int socket_;
};

}  // namespace malkus::base
