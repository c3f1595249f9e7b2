#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace malkus::runtime {

// A fixed number of threads that take jobs first come, first served. Long work does one slice
// and submits itself again, so that it goes behind whatever arrived meanwhile. Thread-safe.
class WorkerPool {
 public:
  // `name` labels the threads in top and in debuggers.
  WorkerPool(int workers, const std::string& name);
  // Finishes the jobs, including those that they submit.
  ~WorkerPool();

  void Submit(std::function<void()> job);

  int workers() const { return static_cast<int>(threads_.size()); }
  std::size_t queued() const;

 private:
  void Work();

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> jobs_;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they are joined before the rest goes.
};

// The CPUs that this process may use, by its affinity mask and its cgroup's quota. At least 1.
int AvailableCpus();

}  // namespace malkus::runtime
