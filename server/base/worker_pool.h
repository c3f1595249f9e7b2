#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>

namespace malkus::base {

// Runs a bounded number of jobs at once, first come, first served. Thread-safe.
//
// Long work shares the pool in one of two ways. It does one slice and submits itself again, so that
// it goes behind whatever arrived meanwhile. Or, if it cannot be put down, it calls Poll(). Its
// thread then sleeps in the queue, and the pool starts another for the jobs that wait.
class WorkerPool {
 public:
  // Short jobs go ahead of the others, but leave them a share of the turns.
  enum class Length : std::uint8_t { kShort, kLong };

  // While this exists, the calling job's place is free for others. It surrounds a wait for another
  // thread or process, and must outlive any lock. Outside a pool it does nothing.
  class Waiting {
   public:
    Waiting();
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;
    ~Waiting();

   private:
    WorkerPool* pool_;
  };

  // Threads start when they are first needed. `name` labels them in top and in debuggers.
  WorkerPool(int workers, std::string name);
  // Finishes the jobs, including those that they submit.
  ~WorkerPool();

  void Submit(std::function<void()> job, Length length = Length::kLong);

  // If the calling job has had its slice and others wait, goes on after them. Poll() calls it.
  static void GiveWay();

  int workers() const { return workers_; }
  int busy() const { return busy_.load(std::memory_order_relaxed); }
  std::size_t queued() const { return queued_.load(std::memory_order_relaxed); }

 private:
  // A job that has begun, and waits for a place again.
  struct Sleeper {
    std::condition_variable wake;
    bool placed = false;
  };
  // Has one or the other.
  struct Turn {
    std::function<void()> job;
    Sleeper* sleeper = nullptr;
  };

  void Work();
  // These need the lock.
  void Enqueue(Turn turn, Length length);
  void FillPlaces(bool caller_takes_one = false);
  void StartThread();
  void AwaitPlace(std::unique_lock<std::mutex>& lock, Length length);

  const int workers_;
  const std::string name_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable threads_gone_;
  std::deque<Turn> short_turns_;
  std::deque<Turn> long_turns_;
  std::deque<std::function<void()>> placed_;  // Jobs that have a place, and no thread yet.
  std::atomic<std::size_t> queued_ = 0;
  std::atomic<int> busy_ = 0;  // Places taken.
  std::size_t turn_ = 0;
  int threads_ = 0;
  std::size_t free_threads_ = 0;
  bool stopping_ = false;
};

}  // namespace malkus::base
