#include "server/runtime/worker_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <utility>

namespace malkus::runtime {

WorkerPool::WorkerPool(int workers, std::string name) : workers_(workers), name_(std::move(name)) {}

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
}

void WorkerPool::Submit(std::function<void()> job, Length length) {
  const std::lock_guard lock(mutex_);
  (length == Length::kShort ? short_jobs_ : long_jobs_).push_back(std::move(job));
  if (JobCount() > idle_ && std::cmp_less(threads_.size(), workers_) && !stopping_) {
    threads_.emplace_back([this] { Work(); });
  }
  // Under the lock, since the job may be the last thing that keeps this pool alive.
  wake_.notify_one();
}

std::size_t WorkerPool::queued() const {
  const std::lock_guard lock(mutex_);
  return JobCount();
}

void WorkerPool::Work() {
  constexpr std::size_t kLongestThreadName = 15;
  pthread_setname_np(pthread_self(), name_.substr(0, kLongestThreadName).c_str());
  while (const std::function<void()> job = TakeJob()) job();
}

std::function<void()> WorkerPool::TakeJob() {
  std::unique_lock lock(mutex_);
  ++idle_;
  wake_.wait(lock, [this] { return stopping_ || JobCount() > 0; });
  --idle_;
  if (JobCount() == 0) return nullptr;

  // One turn in four keeps long jobs moving under a flood of short ones.
  const bool long_turn = ++turn_ % 4 == 0 && !long_jobs_.empty();
  auto& jobs = long_turn || short_jobs_.empty() ? long_jobs_ : short_jobs_;
  std::function<void()> job = std::move(jobs.front());
  jobs.pop_front();
  return job;
}

int AvailableCpus() {
  int cpus = static_cast<int>(std::thread::hardware_concurrency());
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);

  // Without a quota, version 2 of cgroups says "max" and version 1 says -1.
  double quota = 0;
  double period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) cpus = std::min(cpus, static_cast<int>(std::ceil(quota / period)));
  return std::max(cpus, 1);
}

}  // namespace malkus::runtime
