// These run once on the machine's GPU, if it has one, and once on a mock of the driver.

#include "server/engine/gpu/gpu.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <thread>

#include "server/base/account.h"
#include "server/engine/gpu/card.h"

namespace malkus::gpu {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// A run has as many rounds as its input says, and each adds constants[0]*uniforms[1] to its output.
// A negative input is a fault.
constexpr const char* kPtx = R"(// The routine of the tests
.version 7.0
.target sm_60
.address_size 64
.visible .const .align 8 .f64 constants[1];
.visible .entry runs(.param .u64 p0, .param .u64 p1, .param .u64 p2, .param .u64 p3, .param .u64 p4)
{
  .reg .pred p;
  .reg .u32 block, size, thread, one;
  .reg .u64 input, output, state, uniforms, count, fuel, flag, run;
  .reg .f64 wanted, sum, rounds, step, factor;
  ld.param.u64 input, [p0];
  ld.param.u64 uniforms, [p1];
  ld.param.u64 count, [p2];
  ld.param.u64 fuel, [p3];
  ld.param.u64 flag, [p4];
  mov.u32 block, %ctaid.x;
  mov.u32 size, %ntid.x;
  mov.u32 thread, %tid.x;
  mad.lo.u32 thread, block, size, thread;
  cvt.u64.u32 run, thread;
  setp.ge.u64 p, run, count;
  @p ret;
  mad.lo.u64 input, run, 8, input;
  mad.lo.u64 output, count, 8, input;
  mad.lo.u64 state, count, 8, output;
  ld.f64 wanted, [input];
  ld.f64 sum, [output];
  ld.f64 rounds, [state];
  ld.const.f64 factor, [constants];
  ld.f64 step, [uniforms + 8];
  setp.lt.f64 p, wanted, 0.0;
  @p trap;
round:
  setp.ge.f64 p, rounds, wanted;
  @p bra save;
  fma.rn.f64 sum, step, factor, sum;
  add.f64 rounds, rounds, 1.0;
  sub.u64 fuel, fuel, 1;
  setp.ne.u64 p, fuel, 0;
  @p bra round;
  mov.u32 one, 1;
  st.u32 [flag], one;
save:
  st.f64 [output], sum;
  st.f64 [state], rounds;
}
)";

constexpr double kEndless = 1e15;

Routine Adding(double factor, double step, const std::string& ptx = kPtx) {
  return {ptx, {factor, step}, {.slots = 3, .inputs = 1, .outputs = 1, .constants = 1}};
}

void WaitUntil(const auto& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

class GpuTest : public ::testing::Test {
 protected:
  using Numbers = std::vector<double>;

  explicit GpuTest(double idle_seconds = 60)
      : gpu_({.enabled = true, .idle_seconds = idle_seconds}) {}

  void SetUp() override {
    if (const absl::Status status = gpu_.Start(); !status.ok()) GTEST_SKIP() << status.message();
  }

  absl::StatusOr<Numbers> Outputs(const Routine& routine, const Numbers& inputs) {
    const std::shared_ptr<Buffer> buffer = gpu_.NewBuffer().value();
    double* const outputs = std::ranges::copy(inputs, buffer->numbers()).out;
    const auto seconds = gpu_.Compute(routine, *buffer, inputs.size(), abandoned_);
    if (!seconds.ok()) return seconds.status();
    return Numbers(outputs, outputs + inputs.size());
  }

  // Returns once the runs are under way.
  auto InBackground(const auto& work) {
    const double before = gpu_.totals().seconds;
    auto result = std::async(std::launch::async, work);
    WaitUntil([&] { return gpu_.totals().seconds > before; });
    return result;
  }

  Gpu gpu_;
  std::atomic<bool> abandoned_ = false;
};

TEST_F(GpuTest, RunsGoOnOverManyLaunches) {
  EXPECT_THAT(Outputs(Adding(2, 3), {0, 1, 17, 1e6}).value(), ElementsAre(0, 6, 102, 6e6));
  EXPECT_EQ(gpu_.totals().runs, 4);
}

TEST_F(GpuTest, AFullBufferIsComputedToItsLastRunAndLeavesNothingBehind) {
  const Routine routine = Adding(1, 1);
  Numbers inputs(routine.most_runs());
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = static_cast<double>(i % 23);
  EXPECT_TRUE(Outputs(routine, inputs).value() == inputs);
  EXPECT_THAT(Outputs(routine, {5, 1, 2}).value(), ElementsAre(5, 1, 2));
}

TEST_F(GpuTest, ShortCallsPassAnEndlessOne) {
  auto endless = InBackground([&] { return Outputs(Adding(1, 1), {kEndless}); });
  EXPECT_THAT(Outputs(Adding(2, 5), {1000}).value(), ElementsAre(10'000));
  abandoned_ = true;
  EXPECT_TRUE(absl::IsCancelled(endless.get().status()));
}

TEST_F(GpuTest, CallsThatShareAModuleKeepTheirOwnUniforms) {
  auto other = InBackground([&] { return Outputs(Adding(3, 7), {3e7}); });
  EXPECT_THAT(Outputs(Adding(2, 5), {1e7}).value(), ElementsAre(1e8));
  EXPECT_THAT(other.get().value(), ElementsAre(63e7));
}

TEST_F(GpuTest, ACancelledRequestStopsAndLeavesTheDriverRunning) {
  base::MemoryBudget budget(std::int64_t{1} << 30);
  base::Account account(budget);
  auto endless = InBackground([&] {
    const base::WorkingFor request(&account);
    return Outputs(Adding(1, 1), {kEndless});
  });
  account.Cancel();
  EXPECT_THROW(endless.get().IgnoreError(), base::Interrupted);
  EXPECT_TRUE(gpu_.is_running());
  EXPECT_THAT(Outputs(Adding(1, 1), {3}).value(), ElementsAre(3));
}

TEST_F(GpuTest, AFaultFailsOnlyItsOwnCall) {
  auto bystander = InBackground([&] { return Outputs(Adding(1, 2), {1e8}); });
  const absl::Status fault = Outputs(Adding(1, 1), {1, -1}).status();
  EXPECT_TRUE(absl::IsInternal(fault));
  EXPECT_THAT(std::string(fault.message()), HasSubstr("the GPU failed: "));
  EXPECT_THAT(std::string(fault.message()), HasSubstr("(CUDA error 7"));
  EXPECT_THAT(Outputs(Adding(1, 1), {4}).value(), ElementsAre(4));
  EXPECT_THAT(bystander.get().value(), ElementsAre(2e8));
  EXPECT_EQ(gpu_.totals().faults, 1);
}

TEST_F(GpuTest, CodeThatTheDriverRefusesIsNoFault) {
  const absl::Status status = gpu_.Load(Adding(1, 1, ".version 7.0\nnonsense")).status();
  EXPECT_TRUE(absl::IsUnimplemented(status)) << status;
  EXPECT_THAT(Outputs(Adding(1, 1), {4}).value(), ElementsAre(4));
  EXPECT_EQ(gpu_.totals().faults, 0);
}

TEST_F(GpuTest, AModuleThatWasDroppedIsLoadedAgain) {
  for (int i = 0; i < 40; ++i) {
    const Routine routine = Adding(1, i, kPtx + std::string(i % 35, '\n'));
    EXPECT_THAT(Outputs(routine, {2}).value(), ElementsAre(2 * i));
  }
}

class BrieflyIdleGpuTest : public GpuTest {
 protected:
  BrieflyIdleGpuTest() : GpuTest(0.1) {}
};

TEST_F(BrieflyIdleGpuTest, TheHelperEndsAndAnotherTakesTheNextCall) {
  EXPECT_THAT(Outputs(Adding(1, 1), {4}).value(), ElementsAre(4));
  WaitUntil([&] { return !gpu_.is_running(); });
  EXPECT_THAT(Outputs(Adding(1, 1), {5}).value(), ElementsAre(5));
}

TEST(DisabledGpuTest, SaysWhy) {
  const absl::Status status = Gpu({.enabled = false}).Start();
  EXPECT_TRUE(absl::IsFailedPrecondition(status));
  EXPECT_THAT(std::string(status.message()), HasSubstr("--gpu off"));
}

}  // namespace
}  // namespace malkus::gpu

int main(int argc, char** argv) {
  if (argc == 2 && argv[1] == malkus::gpu::kGpuArgument) malkus::gpu::RunGpuProcess();
  ::testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
