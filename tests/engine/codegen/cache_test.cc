#include "server/engine/codegen/kernels/cache.h"

#include <gtest/gtest.h>

#include <future>

#include "server/engine/codegen/kernels/program.h"
#include "tests/support/models.h"

namespace malkus::codegen {
namespace {

const Variant kTaylor{.taylor_order = 8};

Structure StructureOfYaml(const std::string& yaml) {
  return StructureOf(*testing::SystemFromYaml(yaml), 0);
}

Structure Wheel(const testing::Changes& changes) {
  return StructureOf(*testing::SystemFromFile("examples/waterwheel.yaml", changes), 0);
}

TEST(Structure, IgnoresNamesAndTheNumbersThatARunMaySet) {
  EXPECT_EQ(Wheel({}).key, Wheel({.set = {{"k", "1"}, {"q0", "0"}}, .init = {{"omega", "2"}}}).key);
  EXPECT_EQ(StructureOfYaml("odes: {x: -2*x}").key, StructureOfYaml("odes: {y: -2*y}").key);
  EXPECT_NE(StructureOfYaml("odes: {x: -2*x}").key, StructureOfYaml("odes: {x: -3*x}").key);
  EXPECT_NE(Wheel({}).key, Wheel({.set = {{"u", "t"}}}).key);
  EXPECT_NE(Wheel({}).key, Wheel({.record = {"water"}}).key);
}

TEST(Structure, KeepsAReplicatedChildOneArray) {
  EXPECT_EQ(Wheel({}).graph.node_count(), Wheel({.set = {{"N", "100000"}}}).graph.node_count());
}

TEST(Cache, CompilesOnceForCallersThatArriveTogether) {
  Cache cache;
  const Structure wheel = Wheel({});
  EXPECT_EQ(cache.Find(wheel, kTaylor), nullptr);
  auto other = std::async(std::launch::async, [&] { return *cache.Get(wheel, kTaylor); });
  const auto program = *cache.Get(wheel, kTaylor);
  EXPECT_EQ(other.get(), program);
  EXPECT_EQ(cache.Find(wheel, kTaylor), program);
  EXPECT_EQ(cache.Find(wheel, {}), nullptr);
}

TEST(Cache, DropsTheLeastRecentlyUsedToStayWithinItsBytes) {
  const auto decay = [](int k) {
    return StructureOfYaml("odes: {x: -" + std::to_string(k) + "*x}");
  };
  Cache one;
  ASSERT_TRUE(one.Get(decay(2), kTaylor).ok());
  const std::size_t capacity = one.bytes() * 5 / 2;
  Cache cache(capacity);
  const std::weak_ptr<const Program> second = *cache.Get(decay(3), kTaylor);
  ASSERT_TRUE(cache.Get(decay(5), kTaylor).ok());
  ASSERT_NE(cache.Find(decay(3), kTaylor), nullptr);
  ASSERT_TRUE(cache.Get(decay(7), kTaylor).ok());
  EXPECT_EQ(cache.Find(decay(5), kTaylor), nullptr);
  EXPECT_FALSE(second.expired());
  ASSERT_TRUE(cache.Get(decay(9), kTaylor).ok());
  EXPECT_TRUE(second.expired());
  EXPECT_LE(cache.bytes(), capacity);
}

}  // namespace
}  // namespace malkus::codegen
