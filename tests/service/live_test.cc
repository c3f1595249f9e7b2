#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <optional>

#include "malkus/live_run.h"
#include "tests/service/test_server.h"

namespace malkus::testing {
namespace {

using client::LiveRun;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr char kLag[] = "{inputs: {u: 0}, odes: {x: u - x}}";

v1::LiveStart LiveStartOf(const std::string& yaml) {
  v1::LiveStart start;
  *start.mutable_model() = RequestFor(yaml, 1, 1).model();
  return start;
}

TEST(LiveRun, ClosesALoopAndSurvivesAFaultyStep) {
  const TestServer server;
  LiveRun run = LiveRun::Start(server.Connect(), LiveStartOf(kLag)).value();
  EXPECT_THAT(run.columns(), ElementsAre("t", "x"));
  double x = 0;
  for (int k = 0; k < 30; ++k) {
    ASSERT_TRUE(run.Step(0.1, {{"u", 2 * (1 - run["x"])}}).ok());
    x += (2 * (1 - x) - x) * -std::expm1(-0.1);
    ASSERT_NEAR(run["x"], x, 1e-8);
  }
  const absl::Status refusal = run.Step(0.1, {{"v", 1}});
  EXPECT_TRUE(absl::IsInvalidArgument(refusal));
  EXPECT_THAT(refusal.ToString(), HasSubstr("no input, parameter or variable"));
  EXPECT_EQ(run.t(), 3);
  EXPECT_TRUE(run.Step(0, {{"x", 4}}).ok());
  EXPECT_EQ(run["x"], 4);
  EXPECT_TRUE(run.Close().ok());
  EXPECT_TRUE(absl::IsFailedPrecondition(run.Step(1)));
}

TEST(LiveRun, JoinsTheLongRepliesOfAWideModel) {
  const TestServer server;
  v1::LiveStart start = LiveStartOf("children: {cells: {replicate: 40000, odes: {x: index}}}");
  LiveRun run = LiveRun::Start(server.Connect(), start).value();
  ASSERT_TRUE(run.Step(1).ok());
  start.set_checkpoint(run.Checkpoint().value());
  run = LiveRun::Start(server.Connect(), start).value();
  ASSERT_TRUE(run.Step(1).ok());
  EXPECT_EQ(run.reply().t(), 2);
  EXPECT_NEAR(run["cells.x[39999]"], 2 * 39999, 1e-6);
}

TEST(LiveRun, KeepsTheRowsBeforeAFailure) {
  const TestServer server;
  v1::LiveStart start = LiveStartOf("{odes: {x: x**2}, initial: {x: 1}}");
  start.mutable_options()->set_dt(0.4);
  LiveRun run = LiveRun::Start(server.Connect(), start).value();
  const absl::Status status = run.Step(2);
  EXPECT_NEAR(client::ErrorDetail<v1::RunFailure>(status).value().t(), 1, 1e-6);
  EXPECT_EQ(run.reply().values_size(), 4);
  EXPECT_EQ(run.t(), 0.8);
  EXPECT_EQ(run.Step(1), status);
}

TEST(LiveRun, EndsWithItsObjectOrItsConnection) {
  service::ServerOptions options;
  options.limits.requests = 1;
  const TestServer server(options);
  const client::Connection connection = server.Connect();
  EXPECT_TRUE(LiveRun::Start(connection, LiveStartOf(kLag)).ok());
  LiveRun run = LiveRun::Start(connection, LiveStartOf(kLag)).value();
  const absl::Status busy =
      LiveRun::Start(server.Connect({.busy_retries = 0}), LiveStartOf(kLag)).status();
  EXPECT_TRUE(absl::IsResourceExhausted(busy)) << busy;
  connection.Close();
  EXPECT_TRUE(absl::IsCancelled(run.Step(1)));
}

TEST(LiveRun, MovesToAnotherServerWhenItsOwnHasDrained) {
  std::optional<TestServer> first(std::in_place);
  const TestServer second;
  const client::Connection both =
      client::Connection::Open(first->address() + "," + second.address()).value();
  v1::LiveStart start = LiveStartOf(kLag);
  LiveRun run = LiveRun::Start(both, start).value();
  ASSERT_TRUE(run.Step(1, {{"u", 1}}).ok());
  first->server().Drain(std::chrono::minutes(10));
  first.reset();
  EXPECT_TRUE(absl::IsUnavailable(run.Step(1)));
  ASSERT_TRUE(run.reply().draining());
  start.set_checkpoint(run.reply().checkpoint());
  run = LiveRun::Start(both, start).value();
  ASSERT_TRUE(run.Step(1).ok());
  EXPECT_NEAR(run["x"], -std::expm1(-2), 1e-8);
}

}  // namespace
}  // namespace malkus::testing
