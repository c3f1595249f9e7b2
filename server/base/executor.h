#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace malkus::base {

class WorkerPool;

// Lends the server's pools to an analysis that blocks its own thread, and passes on its progress.
// Where there is no pool, the jobs run on the caller's thread. They work for the caller's request,
// so Poll() stops them with it, and what a job throws is thrown again in the caller.
class Executor {
 public:
  using Reporter = std::function<void(std::string_view stage, double fraction)>;

  Executor() = default;
  Executor(WorkerPool* workers, WorkerPool* compilers, Reporter reporter = nullptr)
      : workers_(workers), compilers_(compilers), reporter_(std::move(reporter)) {}

  // Runs job(0) to job(count - 1) in any order, and waits for them.
  void ForEach(int count, const std::function<void(int)>& job) const;

  // Runs a job that generates machine code, and waits for it.
  void Compile(const std::function<void()>& job) const;

  // Says how far a stage has come, from 0 to 1. A new stage is passed on at once, and otherwise ten
  // reports a second are.
  void Report(std::string_view stage, double fraction);

 private:
  WorkerPool* workers_ = nullptr;
  WorkerPool* compilers_ = nullptr;
  Reporter reporter_;
  std::string stage_;
  std::chrono::steady_clock::time_point next_report_;
};

}  // namespace malkus::base
