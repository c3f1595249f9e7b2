#include "server/base/executor.h"

#include <condition_variable>
#include <exception>
#include <mutex>

#include "server/base/account.h"
#include "server/base/poll.h"
#include "server/base/worker_pool.h"

namespace malkus::base {
namespace {

// No more jobs wait in the pool than it has threads, so other requests take turns with them.
void RunOn(WorkerPool* pool, int count, const std::function<void(int)>& job) {
  if (pool == nullptr) {
    for (int index = 0; index < count; ++index) job(index);
    return;
  }
  std::mutex mutex;
  std::condition_variable finished;
  std::exception_ptr failure;
  int running = 0;
  Account* const account = WorkingFor::Current();
  const auto run = [&](int index) {
    std::exception_ptr thrown;
    try {
      const WorkingFor working(account);
      Poll();
      job(index);
    } catch (...) {
      thrown = std::current_exception();
    }
    const std::lock_guard lock(mutex);
    if (thrown) failure = std::move(thrown);
    --running;
    finished.notify_one();
  };
  const WorkerPool::Waiting waiting;
  std::unique_lock lock(mutex);
  for (int index = 0; index < count && !failure; ++index) {
    ++running;
    pool->Submit([&run, index] { run(index); });
    finished.wait(lock, [&] { return running < pool->workers(); });
  }
  finished.wait(lock, [&] { return running == 0; });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void Executor::ForEach(int count, const std::function<void(int)>& job) const {
  RunOn(workers_, count, job);
}

void Executor::Compile(const std::function<void()>& job) const {
  RunOn(compilers_, 1, [&job](int) { job(); });
}

void Executor::Report(std::string_view stage, double fraction) {
  const auto now = std::chrono::steady_clock::now();
  if (!reporter_ || (stage == stage_ && now < next_report_)) return;
  stage_ = stage;
  next_report_ = now + std::chrono::milliseconds(100);
  reporter_(stage, fraction);
}

}  // namespace malkus::base
