#include "server/base/worker_pool.h"

#include <pthread.h>

#include <system_error>
#include <thread>
#include <utility>

#include "server/base/account.h"

namespace malkus::base {
namespace {

// A change of threads costs some ten microseconds, which this makes small.
constexpr std::chrono::milliseconds kPoolSlice(2);
constexpr std::chrono::seconds kSpareThreadLife(1);
// A sleeper may hold a lock that it does not know of, such as that of a static's initialiser, and
// that the running jobs wait for. So after this long it runs without a place.
constexpr std::chrono::seconds kLongestSleep(5);

// Of the job that runs on this thread.
constinit thread_local WorkerPool* current_pool = nullptr;
constinit thread_local std::chrono::steady_clock::time_point slice_end;

void BeginSlice() { slice_end = std::chrono::steady_clock::now() + kPoolSlice; }

}  // namespace

WorkerPool::Waiting::Waiting() : pool_(std::exchange(current_pool, nullptr)) {
  if (pool_ == nullptr) return;
  const WorkingFor the_server(nullptr);
  const std::lock_guard lock(pool_->mutex_);
  --pool_->busy_;
  pool_->FillPlaces();
}

WorkerPool::Waiting::~Waiting() {
  if (pool_ == nullptr) return;
  current_pool = pool_;
  const WorkingFor the_server(nullptr);
  std::unique_lock lock(pool_->mutex_);
  pool_->AwaitPlace(lock, Length::kShort);
}

WorkerPool::WorkerPool(int workers, std::string name) : workers_(workers), name_(std::move(name)) {}

WorkerPool::~WorkerPool() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  wake_.notify_all();
  threads_gone_.wait(lock, [this] { return threads_ == 0; });
}

void WorkerPool::Submit(std::function<void()> job, Length length) {
  const WorkingFor the_server(nullptr);
  // All under the lock, since the job may be the last thing that keeps this pool alive.
  const std::lock_guard lock(mutex_);
  Enqueue({.job = std::move(job)}, length);
}

void WorkerPool::GiveWay() {
  WorkerPool* const pool = current_pool;
  if (pool == nullptr || pool->queued() == 0 || std::chrono::steady_clock::now() < slice_end)
    return;
  const WorkingFor the_server(nullptr);
  std::unique_lock lock(pool->mutex_);
  --pool->busy_;
  pool->AwaitPlace(lock, Length::kLong);
}

void WorkerPool::AwaitPlace(std::unique_lock<std::mutex>& lock, Length length) {
  Sleeper sleeper;
  Enqueue({.sleeper = &sleeper}, length);
  if (!sleeper.wake.wait_for(lock, kLongestSleep, [&] { return sleeper.placed; })) {
    std::erase_if(length == Length::kShort ? short_turns_ : long_turns_,
                  [&](const Turn& turn) { return turn.sleeper == &sleeper; });
    --queued_;
    ++busy_;
  }
  BeginSlice();
}

void WorkerPool::Enqueue(Turn turn, Length length) {
  (length == Length::kShort ? short_turns_ : long_turns_).push_back(std::move(turn));
  ++queued_;
  FillPlaces();
}

void WorkerPool::FillPlaces(bool caller_takes_one) {
  while (busy_ < workers_ && queued_ > 0) {
    // One turn in four keeps long jobs moving under a flood of short ones.
    const bool long_turn = ++turn_ % 4 == 0 && !long_turns_.empty();
    std::deque<Turn>& turns = long_turn || short_turns_.empty() ? long_turns_ : short_turns_;
    Turn turn = std::move(turns.front());
    turns.pop_front();
    --queued_;
    ++busy_;
    if (turn.sleeper != nullptr) {
      turn.sleeper->placed = true;
      turn.sleeper->wake.notify_one();
      continue;
    }
    placed_.push_back(std::move(turn.job));
    if (placed_.size() > free_threads_) {
      StartThread();
    } else if (!std::exchange(caller_takes_one, false)) {
      wake_.notify_one();
    }
  }
}

void WorkerPool::StartThread() {
  try {
    std::thread([this] { Work(); }).detach();
    ++threads_;
    ++free_threads_;
  } catch (const std::system_error&) {
    // The system allows no more, so the job waits for one of those that exist.
    if (threads_ == 0) throw;
  }
}

void WorkerPool::Work() {
  constexpr std::size_t kLongestThreadName = 15;
  pthread_setname_np(pthread_self(), name_.substr(0, kLongestThreadName).c_str());
  current_pool = this;
  const auto is_wanted = [this] { return stopping_ || !placed_.empty(); };
  std::unique_lock lock(mutex_);
  while (true) {
    if (!wake_.wait_for(lock, kSpareThreadLife, is_wanted)) {
      if (std::cmp_greater(free_threads_, workers_)) break;
      wake_.wait(lock, is_wanted);
    }
    if (placed_.empty()) break;
    std::function<void()> job = std::move(placed_.front());
    placed_.pop_front();
    --free_threads_;
    lock.unlock();
    BeginSlice();
    std::exchange(job, nullptr)();
    lock.lock();
    ++free_threads_;
    --busy_;
    FillPlaces(/*caller_takes_one=*/true);
  }
  --free_threads_;
  if (--threads_ == 0) threads_gone_.notify_all();
}

}  // namespace malkus::base
