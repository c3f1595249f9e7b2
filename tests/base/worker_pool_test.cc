#include "server/base/worker_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <set>
#include <string>
#include <thread>

#include "server/base/account.h"

namespace malkus::base {
namespace {

TEST(WorkerPoolTest, FinishesJobsThatJobsSubmit) {
  std::atomic<int> slices = 0;
  std::function<void(int)> slice;
  {
    WorkerPool pool(3, "test");
    slice = [&](int left) {
      ++slices;
      if (left > 1) pool.Submit([&, left] { slice(left - 1); });
    };
    for (int i = 0; i < 10; ++i) pool.Submit([&] { slice(100); });
  }
  EXPECT_EQ(slices, 1000);
}

TEST(WorkerPoolTest, UsesAllItsThreadsAndNoMore) {
  std::latch together(4);  // Never opens unless four jobs run at once.
  std::mutex mutex;
  std::set<std::thread::id> threads;
  {
    WorkerPool pool(4, "test");
    for (int i = 0; i < 40; ++i) {
      pool.Submit([&, i] {
        if (i < 4) together.arrive_and_wait();
        const std::lock_guard lock(mutex);
        threads.insert(std::this_thread::get_id());
      });
    }
  }
  EXPECT_EQ(threads.size(), 4);
}

TEST(WorkerPoolTest, ShortJobsGoFirstButStarveNone) {
  std::latch queued(1);
  std::string order;
  {
    WorkerPool pool(1, "test");
    pool.Submit([&] { queued.wait(); }, WorkerPool::Length::kShort);
    for (int i = 0; i < 12; ++i) pool.Submit([&] { order += 'L'; });
    for (int i = 0; i < 12; ++i) pool.Submit([&] { order += 's'; }, WorkerPool::Length::kShort);
    queued.count_down();
  }
  EXPECT_EQ(std::ranges::count(order.substr(0, 12), 's'), 9) << order;
}

TEST(CancellationTest, KeepsTheFirstReason) {
  MemoryBudget budget(0);
  Account account(budget);
  EXPECT_FALSE(account.cancelled());
  EXPECT_TRUE(account.reason().ok());
  account.Cancel(absl::UnavailableError("draining"));
  account.Cancel();
  EXPECT_TRUE(account.cancelled());
  EXPECT_EQ(account.reason(), absl::UnavailableError("draining"));
}

}  // namespace
}  // namespace malkus::base
