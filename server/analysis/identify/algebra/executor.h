#pragma once

#include <functional>
#include <string_view>

namespace malkus::identify {

// What a long computation needs from its host. This one works on the caller's thread, and is
// never cancelled.
class Executor {
 public:
  virtual ~Executor() = default;

  // Called every few milliseconds at most, from any thread. It may throw base::Interrupted.
  virtual void Poll() {}

  // Runs job(0) to job(count - 1) in any order, on any threads, and waits for them.
  virtual void ForEach(int count, const std::function<void(int)>& job) {
    for (int i = 0; i < count; ++i) job(i);
  }

  // Runs a job that generates machine code, and waits for it.
  virtual void Compile(const std::function<void()>& job) { job(); }

  // Says how far a stage has come, from 0 to 1.
  virtual void Report(std::string_view /*stage*/, double /*fraction*/) {}
};

}  // namespace malkus::identify
