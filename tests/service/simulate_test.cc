// What a run delivers, through the client library.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "malkus/simulation_client.h"
#include "tests/service/test_server.h"

namespace malkus::testing {
namespace {

using ::testing::HasSubstr;

class SimulateTest : public ::testing::Test {
 protected:
  TestServer server_;
  client::SimulationClient client_{server_.Connect()};
};

TEST_F(SimulateTest, TheRequestOverridesTheModelWhichOverridesTheDefaults) {
  v1::SimulateRequest request =
      RequestFor("{odes: {x: 1}, simulation: {t_start: 2, t_end: 4}}", 0, 0);
  request.clear_options();
  const client::Trajectory by_model = client_.Simulate(request).value();
  EXPECT_EQ(by_model.column("t").size(), 1001);
  EXPECT_DOUBLE_EQ(by_model.column("x").back(), 2);

  request.mutable_options()->set_t_start(0);  // Zero is a value, and not "unset".
  EXPECT_DOUBLE_EQ(client_.Simulate(request).value().column("x").back(), 4);
}

TEST_F(SimulateTest, NewValuesReuseTheCompiledModel) {
  v1::SimulateRequest request =
      RequestFor("{inputs: {k: 3}, odes: {x: -k*x}, initial: {x: 1}}", 1, 1);
  EXPECT_FALSE(client_.Simulate(request).value().summary.statistics().cache_hit());
  v1::Definition& k = *request.mutable_options()->mutable_overrides()->add_set();
  k.set_name("k");
  k.set_number(2);
  const client::Trajectory second = client_.Simulate(request).value();
  EXPECT_TRUE(second.summary.statistics().cache_hit());
  EXPECT_NEAR(second.column("x").back(), std::exp(-2.0), 1e-8);
}

TEST_F(SimulateTest, AFailedRunDeliversTheRowsBeforeAndSaysWhenAndWhy) {
  // x = 1/(1 - t).
  client::Trajectory rows;
  const absl::Status status =
      client_.Simulate(RequestFor("{odes: {x: x**2}, initial: {x: 1}}", 2, 0.03), rows.Collector())
          .status();
  ASSERT_TRUE(absl::IsAborted(status)) << status;
  EXPECT_THAT(status.message(), HasSubstr("at t = "));
  const v1::RunFailure failure = client::ErrorDetail<v1::RunFailure>(status).value();
  EXPECT_NEAR(failure.t(), 1, 1e-6);
  EXPECT_EQ(failure.path(), "x");
  ASSERT_EQ(rows.column("x").size(), 34);
  EXPECT_EQ(failure.statistics().rows(), 34);
  EXPECT_NEAR(rows.column("x").back(), 100, 1e-3);
}

TEST_F(SimulateTest, WideRowsArriveWholeAndTheirCheckpointContinuesOnAnotherServer) {
  v1::SimulateRequest request =
      RequestFor("children: {cells: {replicate: 70000, odes: {u: index}}}", 2, 1);
  request.set_return_checkpoint(true);
  const client::Trajectory first = client_.Simulate(request).value();
  EXPECT_EQ(first.columns.size(), 70'001);

  request.set_checkpoint(first.summary.checkpoint());
  request.mutable_options()->set_t_end(4);
  const TestServer other;
  const client::Trajectory second =
      client::SimulationClient(other.Connect()).Simulate(request).value();
  EXPECT_THAT(second.columns[0], ::testing::ElementsAre(3, 4));
  for (int i = 0; i < 70'000; ++i) ASSERT_NEAR(second.columns[1 + i][1], 4 * i, 1e-9 * i);
}

TEST_F(SimulateTest, BadRequestsAreRefusedAndTheServerKeepsServing) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  const std::vector<std::function<void(v1::SimulateRequest&)>> faults = {
      [](auto& r) { r.clear_model(); },
      [](auto& r) { r.mutable_model()->set_builtin("no_such_model"); },
      [](auto& r) {
        r.mutable_model()->mutable_text()->mutable_file()->set_content("odes: [\xff");
      },
      [](auto& r) { r.mutable_options()->clear_t_end(); },
      [](auto& r) { r.mutable_options()->set_t_end(-1); },
      [](auto& r) { r.mutable_options()->set_t_end(kNan); },
      [](auto& r) { r.mutable_options()->set_t_end(std::numeric_limits<double>::infinity()); },
      [](auto& r) { r.mutable_options()->set_dt(0); },
      [](auto& r) { r.mutable_options()->set_dt(1e-300); },
      [](auto& r) { r.mutable_options()->set_rtol(-1); },
      [](auto& r) { r.mutable_options()->set_atol(kNan); },
      [](auto& r) { r.mutable_options()->set_solver(static_cast<v1::Solver>(99)); },
      [](auto& r) { r.mutable_options()->mutable_overrides()->add_record("y"); },
      [](auto& r) { r.set_checkpoint("not a checkpoint"); },
  };
  for (std::size_t i = 0; i < faults.size(); ++i) {
    v1::SimulateRequest request = ShortRequest();
    faults[i](request);
    const absl::Status status = client_.Simulate(request).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << "fault " << i << ": " << status;
  }
  EXPECT_TRUE(client_.Simulate(ShortRequest()).ok());
}

TEST(LimitsTest, ARefusalNamesItsFlag) {
  const auto refusal = [](const base::Limits& limits, const v1::SimulateRequest& request) {
    const TestServer server({.limits = limits});
    const absl::Status status =
        client::SimulationClient(server.Connect()).Simulate(request).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    return std::string(status.message());
  };
  EXPECT_THAT(refusal({.request_bytes = 20}, ShortRequest()), HasSubstr("--max-request-bytes"));
  EXPECT_THAT(refusal({.model_bytes = 20}, ShortRequest()), HasSubstr("--max-model-bytes"));
  EXPECT_THAT(refusal({.model_size = 1}, EndlessRequest(1e9)), HasSubstr("--max-model-size"));
  EXPECT_THAT(refusal({.compute_seconds = 0.2}, EndlessRequest(1e9)),
              HasSubstr("--max-compute-seconds"));
}

}  // namespace
}  // namespace malkus::testing
