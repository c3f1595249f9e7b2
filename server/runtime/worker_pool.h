#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace malkus::runtime {

// A bounded number of threads that take jobs first come, first served. Long work does one slice
// and submits itself again, so that it goes behind whatever arrived meanwhile. Thread-safe.
class WorkerPool {
 public:
  // Short jobs go ahead of the others, but leave them a share of the turns.
  enum class Length : std::uint8_t { kShort, kLong };

  // Threads start when they are first needed. `name` labels them in top and in debuggers.
  WorkerPool(int workers, std::string name);
  // Finishes the jobs, including those that they submit.
  ~WorkerPool();

  void Submit(std::function<void()> job, Length length = Length::kLong);

  int workers() const { return workers_; }
  std::size_t queued() const;

 private:
  void Work();
  std::function<void()> TakeJob();
  std::size_t JobCount() const { return short_jobs_.size() + long_jobs_.size(); }

  const int workers_;
  const std::string name_;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> short_jobs_;
  std::deque<std::function<void()>> long_jobs_;
  std::size_t turn_ = 0;
  std::size_t idle_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they are joined before the rest goes.
};

// The CPUs that this process may use, by its affinity mask and its cgroup's quota. At least 1.
int AvailableCpus();

}  // namespace malkus::runtime
