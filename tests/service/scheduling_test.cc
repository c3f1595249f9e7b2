// How runs share a server: backpressure, fairness, cancellation and admission.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <latch>
#include <list>
#include <thread>

#include "malkus/simulation_client.h"
#include "tests/service/test_server.h"

namespace malkus::testing {
namespace {

// A run that does not end by itself, on a connection of its own. It is under way once constructed.
class BackgroundRun {
 public:
  enum class Reader : std::uint8_t { kKeepsUp, kStalls };

  BackgroundRun(const TestServer& server, Reader reader) : connection_(server.Connect()) {
    const auto on_rows = [this, reader, first = true](const client::RowBlock&) mutable {
      if (std::exchange(first, false)) started_.count_down();
      if (reader == Reader::kStalls) released_.wait();
      return absl::OkStatus();
    };
    const v1::SimulateRequest request = EndlessRequest(reader == Reader::kStalls ? 0.01 : 1e9);
    status_ = std::async(std::launch::async, [=, this] {
      return client::SimulationClient(connection_).Simulate(request, {.on_rows = on_rows}).status();
    });
    started_.wait();
  }

  ~BackgroundRun() {
    connection_.Close();
    released_.count_down();
    EXPECT_TRUE(absl::IsCancelled(status_.get()));
  }

 private:
  client::Connection connection_;
  std::latch started_{1};
  std::latch released_{1};
  std::future<absl::Status> status_;
};

absl::Status RunShort(const client::Connection& connection) {
  return client::SimulationClient(connection).Simulate(ShortRequest()).status();
}

TEST(SchedulingTest, StalledReadersHoldNoWorkerAndUseNoTime) {
  const TestServer server({.workers = 1});
  std::list<BackgroundRun> runs;
  for (int i = 0; i < 4; ++i) runs.emplace_back(server, BackgroundRun::Reader::kStalls);
  EXPECT_TRUE(BecomesIdle());
  EXPECT_TRUE(RunShort(server.Connect()).ok());
}

TEST(SchedulingTest, AShortRequestPassesLongOnesAndCancellingStopsThem) {
  const TestServer server({.workers = 1});
  {
    std::list<BackgroundRun> runs;
    for (int i = 0; i < 4; ++i) runs.emplace_back(server, BackgroundRun::Reader::kKeepsUp);
    EXPECT_TRUE(RunShort(server.Connect()).ok());
  }
  EXPECT_TRUE(BecomesIdle());
}

TEST(SchedulingTest, ADeadlineStopsTheWork) {
  const TestServer server;
  const client::SimulationClient client(
      server.Connect({.timeout = std::chrono::milliseconds(500)}));
  EXPECT_TRUE(absl::IsDeadlineExceeded(client.Simulate(EndlessRequest(1e9)).status()));
  EXPECT_TRUE(BecomesIdle());
}

TEST(SchedulingTest, ARunBetweenRowsReportsProgressAndItsObserverCanStopIt) {
  const TestServer server;
  std::vector<double> reached;
  const auto on_rows = [&](const client::RowBlock& rows) {
    if (rows.row_count() == 0 && rows.t_reached() > 0) reached.push_back(rows.t_reached());
    return reached.size() < 2 ? absl::OkStatus() : absl::OutOfRangeError("enough");
  };
  const client::SimulationClient client(server.Connect());
  EXPECT_EQ(client.Simulate(EndlessRequest(1e9), {.on_rows = on_rows}).status(),
            absl::OutOfRangeError("enough"));
  EXPECT_LT(reached[0], reached[1]);
  EXPECT_TRUE(BecomesIdle());
}

TEST(SchedulingTest, AFullServerRefusesAtOnceAndTheClientRetries) {
  const TestServer server({.limits = {.requests = 1}});
  std::future<absl::Status> patient;
  {
    const BackgroundRun run(server, BackgroundRun::Reader::kStalls);
    const absl::Status refused = RunShort(server.Connect({.busy_retries = 0}));
    EXPECT_TRUE(absl::IsResourceExhausted(refused)) << refused;
    EXPECT_THAT(refused.message(), ::testing::HasSubstr("--max-requests"));

    patient = std::async(std::launch::async, RunShort, server.Connect());
    EXPECT_EQ(patient.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
  }
  EXPECT_TRUE(patient.get().ok());
}

TEST(SchedulingTest, LoadAndWorkersChangeNoBit) {
  // The wheel is chaotic, so one bit's difference anywhere would grow to fill the result.
  v1::SimulateRequest request;
  request.mutable_model()->set_builtin("waterwheel");
  request.mutable_options()->set_t_end(1'000);
  const TestServer alone({.workers = 1});
  const auto expected = client::SimulationClient(alone.Connect()).Simulate(request).value().columns;

  for (const auto& [workers, streams] : {std::pair{2, 500}, std::pair{7, 20}}) {
    const TestServer crowded({.workers = workers});
    const client::SimulationClient client(crowded.Connect());
    std::latch together(streams);
    std::vector<std::jthread> callers;
    for (int i = 0; i < streams; ++i) {
      callers.emplace_back([&] {
        together.arrive_and_wait();
        EXPECT_TRUE(client.Simulate(request).value().columns == expected);
      });
    }
  }
}

TEST(SchedulingTest, CancellingAtAnyMomentLeavesNothingAdmitted) {
  TestServer server({.workers = 2});
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&] {
      for (int i = 1; i <= 100; ++i) {
        const client::SimulationClient client(
            server.Connect({.timeout = std::chrono::microseconds(100 * i)}));
        EXPECT_TRUE(absl::IsDeadlineExceeded(client.Simulate(EndlessRequest(0.01), {}).status()));
      }
    });
  }
  callers.clear();
  EXPECT_TRUE(RunShort(server.Connect()).ok());
  // With a request left over, this would outlast the test's time limit.
  server.server().Drain(std::chrono::hours(1));
}

}  // namespace
}  // namespace malkus::testing
