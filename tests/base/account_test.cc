#include "server/base/account.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "server/base/lru_cache.h"
#include "server/base/machine.h"
#include "server/base/poll.h"
#include "server/base/worker_pool.h"

namespace malkus::base {
namespace {

constexpr std::int64_t kMiB = 1 << 20;

absl::Status StatusOf(Account& account, const std::function<void()>& work) {
  const WorkingFor working(&account);
  try {
    work();
    return absl::OkStatus();
  } catch (const std::exception&) {
    return StatusOfCurrentException();
  }
}

TEST(AccountTest, TellsBusyFromTooLargeAndKeepsRoomForSmallRequests) {
  MemoryBudget budget(80 * kMiB);
  {
    Account hog(budget);
    ASSERT_TRUE(hog.Charge(70 * kMiB).ok());
    Account large(budget);
    EXPECT_TRUE(absl::IsResourceExhausted(large.Charge(5 * kMiB)));
    EXPECT_TRUE(large.cancelled());
    Account small(budget);
    EXPECT_TRUE(small.Open().ok() && small.Charge(4 * kMiB).ok());
    const absl::Status never = hog.Charge(kMiB);
    EXPECT_TRUE(absl::IsInvalidArgument(never));
    EXPECT_THAT(never.message(), ::testing::HasSubstr("--max-memory-bytes"));
  }
  EXPECT_EQ(budget.used(), 0);
}

TEST(AccountTest, MeasuresWhatItsThreadAllocates) {
#ifdef MALKUS_SANITIZED
  GTEST_SKIP() << "a sanitizer's allocator has no counters";
#endif
  MemoryBudget budget(80 * kMiB);
  Account account(budget);
  std::vector<std::string> blocks;
  const absl::Status status = StatusOf(account, [&] {
    for (int i = 0; i < 1000; ++i) {
      std::string(kMiB, 'x').clear();  // What is freed again costs nothing.
      blocks.emplace_back(kMiB - 1, 'x');
      Poll();
    }
  });
  EXPECT_TRUE(absl::IsInvalidArgument(status));
  EXPECT_NEAR(blocks.size(), 70, 2);
}

TEST(AccountTest, RefusesALargeAllocationBeforeItIsMade) {
  MemoryBudget budget(80 * kMiB);
  for (const std::size_t bytes : {std::size_t{100} << 20, SIZE_MAX}) {
    Account account(budget);
    EXPECT_TRUE(absl::IsInvalidArgument(StatusOf(account, [&] { NeedMemory(bytes); })));
  }
}

TEST(PollTest, LongJobsTakeTurnsAndNeverExceedThePlaces) {
  MemoryBudget budget(80 * kMiB);
  Account account(budget);
  constexpr int kJobs = 6;
  std::atomic<int> begun = 0;
  std::atomic<int> running = 0;
  WorkerPool pool(2, "test");
  for (int i = 0; i < kJobs; ++i) {
    pool.Submit([&] {
      // None ends before all have begun.
      const absl::Status status = StatusOf(account, [&] {
        if (++begun == kJobs) account.Cancel();
        while (true) {
          EXPECT_LE(++running, 2);
          std::this_thread::sleep_for(std::chrono::microseconds(200));  // Or none would overlap.
          --running;
          Poll();
        }
      });
      EXPECT_TRUE(absl::IsCancelled(status));
    });
  }
}

TEST(PollTest, AWaitingJobHoldsNoPlace) {
  std::latch opened(1);
  WorkerPool pool(1, "test");
  pool.Submit([&] {
    const WorkerPool::Waiting waiting;
    opened.wait();
  });
  pool.Submit([&] {
    EXPECT_EQ(pool.busy(), 1);
    opened.count_down();
  });
  opened.wait();
}

TEST(PollTest, SharedWorkOutlivesItsRequestWhileItIsNeeded) {
  MemoryBudget budget(80 * kMiB);
  Account account(budget);
  account.Cancel();
  int polls = 0;
  const absl::Status status = StatusOf(account, [&] {
    const SharedWork shared([&] { return polls < 3; });
    for (;; ++polls) Poll();
  });
  EXPECT_TRUE(absl::IsCancelled(status));
  EXPECT_EQ(polls, 3);
}

TEST(LruCacheTest, AValueTooLargeToKeepDisplacesNothing) {
  LruCache<int> cache(1000);
  cache.Insert("small", std::make_shared<int>(1), 100);
  cache.Insert("large", std::make_shared<int>(2), 1000);
  EXPECT_NE(cache.Find("small"), nullptr);
  EXPECT_EQ(cache.Find("large"), nullptr);
}

TEST(MachineTest, TakesTheTightestLimitAboveItsCgroup) {
  const std::filesystem::path root = ::testing::TempDir() + "machine" + std::to_string(getpid());
  const auto write = [&](const std::string& path, const char* text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << '\n';
  };
  write("proc/self/cgroup", "0::/slice/unit");
  write("sys/fs/cgroup/slice/unit/memory.max", "max");
  write("sys/fs/cgroup/slice/unit/cpu.max", "max 100000");
  write("sys/fs/cgroup/slice/memory.max", "5000000");
  write("sys/fs/cgroup/slice/cpu.max", "50000 100000");
  EXPECT_EQ(AvailableMemory(root), 5'000'000);
  EXPECT_EQ(AvailableCpus(root), 1);

  // In version 1, a container sees its own cgroup at the top.
  write("proc/self/cgroup", "4:memory:/docker/abc\n1:cpu,cpuacct:/docker/abc");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000000");
  EXPECT_EQ(AvailableMemory(root), 7'000'000);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace malkus::base
