#include <gtest/gtest.h>

#include <fstream>
#include <future>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "server/codegen/cache.h"
#include "server/codegen/program.h"
#include "server/runtime/account.h"

namespace malkus::codegen {
namespace {

constexpr Variant kLowOrder{.taylor_order = 6};

// x' = k x, whose literal k makes the code its own.
Structure Growth(double k) {
  model::System system;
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

TEST(SharingTest, ACancelledCallerLeavesTheOthersTheirProgram) {
  runtime::MemoryBudget budget(1 << 30);
  for (int round = 0; round < 10; ++round) {
    Cache cache;
    const Structure model = Growth(2 + round);
    runtime::Account impatient(budget);
    const std::jthread other([&] {
      const runtime::WorkingFor working(&impatient);
      try {
        EXPECT_TRUE(cache.Get(model, kLowOrder).ok());
      } catch (const runtime::Interrupted& interrupted) {
        EXPECT_TRUE(absl::IsCancelled(interrupted.reason()));
      }
    });
    std::this_thread::sleep_for(std::chrono::microseconds(50 * round));
    impatient.cancellation().Cancel();
    EXPECT_TRUE(cache.Get(model, kLowOrder).ok());
  }
}

}  // namespace
}  // namespace malkus::codegen
