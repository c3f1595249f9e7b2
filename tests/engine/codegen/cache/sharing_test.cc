#include <gtest/gtest.h>

#include <fstream>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "server/base/account.h"
#include "server/base/worker_pool.h"
#include "server/engine/codegen/kernels/cache.h"
#include "server/engine/codegen/kernels/program.h"

namespace malkus::codegen {
namespace {

const Variant kLowOrder{.taylor_order = 6};

// x' = k x, whose literal k makes the code its own.
Structure Growth(double k) {
  engine::System system;
  const Expr x{&system.graph, system.graph.State(0)};
  system.variables.push_back({.path = "x", .rate = k * x, .initial = x.Literal(1)});
  system.columns.push_back({"x", x});
  return StructureOf(system, 0);
}

std::size_t ExecutableBytes() {
  std::ifstream maps("/proc/self/maps");
  std::size_t bytes = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" r-xp ") == std::string::npos) continue;
    bytes +=
        std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - std::stoull(line, nullptr, 16);
  }
  return bytes;
}

TEST(SharingTest, ManyThreadsCompileEachModelOnce) {
  constexpr int kThreads = 8;
  constexpr int kModels = 4;
  Cache cache;
  std::latch together(kThreads);
  std::vector<std::jthread> threads;
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      together.arrive_and_wait();
      for (int j = 0; j < kModels; ++j) {
        const Structure model = Growth(2 + (i + j) % kModels);
        const auto program = cache.Get(model, kLowOrder).value();
        EXPECT_EQ(cache.Find(model, kLowOrder), program);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(cache.misses(), kModels);
}

TEST(SharingTest, EvictionAmongThreadsGivesTheMachineCodeBack) {
  Cache one;
  ASSERT_TRUE(one.Get(Growth(2), kLowOrder).ok());
  const std::size_t before = ExecutableBytes();
  {
    Cache cache(3 * one.bytes());
    std::vector<std::jthread> threads;
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&, i] {
        for (int j = 0; j < 8; ++j) EXPECT_TRUE(cache.Get(Growth(2 + i + j), kLowOrder).ok());
      });
    }
    threads.clear();
    EXPECT_LE(cache.bytes(), cache.capacity());
    EXPECT_GT(ExecutableBytes(), before);
  }
  EXPECT_EQ(ExecutableBytes(), before);
}

TEST(SharingTest, ACancelledCallerFinishesTheCompilationThatAnotherWaitsFor) {
  base::MemoryBudget budget(1 << 30);
  base::Account impatient(budget);
  Cache cache;
  const Structure model = Growth(2);
  std::shared_ptr<const Program> joined;
  {
    // With one place, the second job runs only while the first has given way, in a Poll().
    base::WorkerPool pool(1, "test");
    pool.Submit([&] {
      pool.Submit([&] {
        EXPECT_EQ(cache.misses(), 1) << "the compilation has begun";
        EXPECT_EQ(cache.size(), 0) << "and has not ended";
        impatient.Cancel();
        joined = cache.Get(model, kLowOrder).value();
      });
      std::this_thread::sleep_for(std::chrono::milliseconds(10));  // Uses up its turn.
      const base::WorkingFor working(&impatient);
      EXPECT_NO_THROW(cache.Get(model, kLowOrder).IgnoreError());
    });
  }
  ASSERT_NE(joined, nullptr);
  EXPECT_EQ(cache.Find(model, kLowOrder), joined);
  EXPECT_EQ(cache.misses(), 1) << "the second caller did not have to start again";
}

TEST(SharingTest, ACancelledCallerDropsTheCompilationThatNobodyElseWants) {
  base::MemoryBudget budget(1 << 30);
  base::Account impatient(budget);
  impatient.Cancel();
  Cache cache;
  const Structure model = Growth(2);
  {
    const base::WorkingFor working(&impatient);
    EXPECT_THROW(cache.Get(model, kLowOrder).IgnoreError(), base::Interrupted);
  }
  EXPECT_EQ(cache.size(), 0);
  EXPECT_TRUE(cache.Get(model, kLowOrder).ok());
  EXPECT_EQ(cache.misses(), 2);
}

}  // namespace
}  // namespace malkus::codegen
