// The stream of a sweep, and how a sweep shares its server.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <future>
#include <latch>

#include "client/cpp/src/channel.h"
#include "client/cpp/src/sweep_spread.h"
#include "malkus/sweep_client.h"
#include "tests/service/test_server.h"

namespace malkus::testing {
namespace {

// Varies the start value of x from 1 to `count`.
v1::SweepRequest SweepOf(const v1::SimulateRequest& run, int count) {
  v1::SweepRequest request;
  *request.mutable_model() = run.model();
  *request.mutable_options() = run.options();
  v1::Variation& variation = *request.add_vary();
  variation.set_path("x");
  variation.set_init(true);
  variation.mutable_range()->set_first(1);
  variation.mutable_range()->set_last(count);
  variation.mutable_range()->set_count(count);
  return request;
}

absl::Status OutcomeOf(const client::Connection& connection, const v1::SweepRequest& request,
                       const client::SweepObserver& observer = {}) {
  return client::SweepClient(connection).Sweep(request, observer).status();
}

TEST(SweepTest, WhatIsTooWideForAMessageArrivesWhole) {
  constexpr int kCells = 30'000;
  const TestServer server({.workers = 2});
  v1::SweepRequest request =
      SweepOf(RequestFor("{odes: {x: 0}, children: {cells: {replicate: 30000, inputs: [x], "
                         "forward: [x], outputs: {y: x*index - (t - 1)**2}}},"
                         " simulation: {record: [cells.y]}}",
                         2, 1),
              3);
  request.add_statistics(v1::STATISTIC_FINAL);
  request.add_statistics(v1::STATISTIC_MAX);
  request.set_maxima(5);
  request.set_trajectories(true);

  v1::SweepResponse response;
  const auto check_size = [&] {
    EXPECT_LT(response.ByteSizeLong(), 256'000U);
    return absl::OkStatus();
  };
  ASSERT_EQ(client::Channel::Of(server.Connect())
                .Stream("SimulationService/Sweep", request, response, check_size),
            absl::OkStatus());

  std::size_t rows = 0;
  client::SweepObserver observer;
  observer.on_header = [&](const v1::SweepHeader& header) {
    EXPECT_EQ(header.columns_size(), kCells);
    EXPECT_EQ(header.statistics_size(), 2);
    return absl::OkStatus();
  };
  observer.on_rows = [&](std::uint64_t run, std::uint64_t first_row,
                         const client::RowBlock& block) {
    EXPECT_EQ(3 * run + first_row, std::exchange(rows, rows + block.row_count()));
    EXPECT_EQ(block.column(kCells)[0], (run + 1.0) * (kCells - 1) - std::pow(first_row - 1.0, 2));
    return absl::OkStatus();
  };
  observer.on_result = [&](const v1::RunResult& result) {
    const double top = result.values(0) * (kCells - 1);
    EXPECT_EQ(result.statistics(2 * kCells - 2), top - 1);
    EXPECT_EQ(result.statistics(2 * kCells - 1), top);
    EXPECT_THAT(result.maxima(kCells - 1).values(), ::testing::ElementsAre(top));
    return absl::OkStatus();
  };
  EXPECT_EQ(OutcomeOf(server.Connect(), request, observer), absl::OkStatus());
  EXPECT_EQ(rows, 9U);
}

TEST(SweepTest, AStalledReaderHoldsNoWorker) {
  const TestServer server({.workers = 2});
  std::latch stalled(1);
  std::latch released(1);
  const auto stall = [&](const v1::RunResult& /*result*/) {
    stalled.count_down();
    released.wait();
    return absl::CancelledError();
  };
  v1::SweepRequest request = SweepOf(EndlessRequest(0.01), 10'000'000);
  request.mutable_options()->set_t_end(10);
  request.set_trajectories(true);
  auto sweep = std::async(std::launch::async, [&] {
    return OutcomeOf(server.Connect(), request, {.on_result = stall});
  });
  stalled.wait();
  EXPECT_TRUE(BecomesIdle());
  EXPECT_EQ(OutcomeOf(server.Connect(), SweepOf(ShortRequest(), 100)), absl::OkStatus());
  released.count_down();
  EXPECT_TRUE(absl::IsCancelled(sweep.get()));
}

TEST(SweepTest, EndlessRunsReportProgressLetOthersPassAndCanBeCancelled) {
  const TestServer server({.workers = 2});
  int reports = 0;
  const auto on_progress = [&](std::uint64_t runs_ended) {
    EXPECT_EQ(runs_ended, 0U);
    return ++reports < 3
               ? client::SimulationClient(server.Connect()).Simulate(ShortRequest()).status()
               : absl::CancelledError();
  };
  EXPECT_TRUE(absl::IsCancelled(OutcomeOf(server.Connect(), SweepOf(EndlessRequest(1e9), 100),
                                          {.on_progress = on_progress})));
  EXPECT_TRUE(BecomesIdle());
}

TEST(SweepTest, EveryWorkersTimeCountsTowardsTheLimit) {
  const TestServer server({.workers = 2, .limits = {.compute_seconds = 0.3}});
  const absl::Status status = OutcomeOf(server.Connect(), SweepOf(EndlessRequest(1e9), 100));
  EXPECT_THAT(std::string(status.message()), ::testing::HasSubstr("--max-compute-seconds"));
}

TEST(SweepTest, ServersShareASelectionThroughTheSmallestBuffer) {
  const TestServer first({.workers = 1});
  const TestServer second({.workers = 3});
  v1::SweepRequest request = SweepOf(ShortRequest(), 5'000);
  request.mutable_selection()->set_first(7);
  request.mutable_selection()->set_stride(3);
  request.mutable_selection()->set_count(1'000);
  std::uint64_t next = 7;
  const auto check = [&](const v1::RunResult& result) {
    EXPECT_EQ(result.run(), std::exchange(next, next + 3));
    EXPECT_NEAR(result.statistics(0) / (result.run() + 1.0), std::exp(-request.options().t_end()),
                1e-8);
    return absl::OkStatus();
  };
  const auto both = client::Connection::Open(first.address() + "," + second.address());
  const auto summary = client::SpreadSweep(client::Channel::Of(*both).Replicas(), request,
                                           {.on_result = check}, /*buffer_bytes=*/1);
  ASSERT_EQ(summary.status(), absl::OkStatus());
  EXPECT_EQ(next, 3'007U);
  EXPECT_GE(summary->statistics().steps(), 1'000U);
}

TEST(SweepTest, RefusesWhatTheCommandLineCannotSend) {
  const TestServer server;
  const auto refusal = [&](const auto& spoil) {
    v1::SweepRequest request = SweepOf(ShortRequest(), 3);
    spoil(request);
    return OutcomeOf(server.Connect(), request).code();
  };
  using Request = v1::SweepRequest;
  EXPECT_THAT((std::vector{
                  refusal([](Request& r) { r.mutable_vary(0)->clear_spec(); }),
                  refusal([](Request& r) { r.mutable_vary(0)->mutable_values(); }),
                  refusal([](Request& r) { r.mutable_vary(0)->mutable_range()->set_count(0); }),
                  refusal([](Request& r) { r.mutable_vary(0)->mutable_range()->set_last(NAN); }),
                  refusal([](Request& r) { r.add_statistics(static_cast<v1::Statistic>(99)); }),
                  refusal([](Request& r) { r.set_after(NAN); }),
                  refusal([](Request& r) { r.set_maxima(10'001); }),
                  refusal([](Request& r) { r.mutable_table(); }),
              }),
              ::testing::Each(absl::StatusCode::kInvalidArgument));
}

}  // namespace
}  // namespace malkus::testing
