// Loads a server through the C++ client, and prints what it measures as JSON.
//
//   service_load bare
//   service_load rates ADDRESS BARE_ADDRESS
//   service_load crowd ADDRESS WORKERS
//   service_load live ADDRESS
//   service_load rows ADDRESS
//   service_load mixed ADDRESS FIRST_REQUEST END_REQUEST

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <latch>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "benchmarks/service/bare.h"
#include "malkus/live_run.h"
#include "malkus/simulation_client.h"

namespace malkus::benchmarks {
namespace {

using client::Connection;
using client::RowBlock;
using client::SimulationClient;

void Expect(bool condition, const absl::Status& status) {
  if (!condition) throw std::runtime_error("a wrong answer: " + status.ToString());
}

double Seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::vector<double> SortedSeconds(int count, const std::function<void()>& work) {
  std::vector<double> times(count);
  for (double& each : times) each = Seconds(work);
  std::ranges::sort(times);
  return times;
}

v1::SimulateRequest RunOf(const std::string& model, double t_end, std::int64_t rows) {
  v1::SimulateRequest request;
  request.mutable_model()->set_builtin(model);
  request.mutable_options()->set_t_end(t_end);
  request.mutable_options()->set_dt(t_end / static_cast<double>(rows - 1));
  return request;
}

v1::SimulateRequest Wheel(double t_end, std::int64_t rows) {
  return RunOf("waterwheel", t_end, rows);
}

// Returns the number of doubles.
std::int64_t Receive(const SimulationClient& server, const v1::SimulateRequest& request) {
  std::int64_t values = 0;
  const auto count = [&](const RowBlock& rows) {
    values += static_cast<std::int64_t>(rows.row_count() * rows.column_count());
    return absl::OkStatus();
  };
  const absl::Status status = server.Simulate(request, {.on_rows = count}).status();
  Expect(status.ok(), status);
  return values;
}

// The contenders take turns, and each keeps its best round.
void MeasureRates(const std::string& address, const std::string& bare_address) {
  const SimulationClient server(Connection::Open(address).value());
  BareClient bare(bare_address);
  const v1::SimulateRequest small = Wheel(9.9, 100);
  const v1::SimulateRequest large = Wheel(1'000, 10'000'001);
  const v1::SimulateRequest lorenz = RunOf("lorenz", 100, 10'000'001);  // As many bytes.
  v1::SimulateRequest in_small_chunks = lorenz;
  in_small_chunks.set_large_chunks(false);
  const std::int64_t values = Receive(server, large);
  const auto mean_of_many = [](const auto& call) {
    constexpr int kCalls = 1'000;
    return Seconds([&] {
             for (int i = 0; i < kCalls; ++i) call();
           }) /
           kCalls;
  };
  double request = INFINITY;
  double empty = INFINITY;
  double stream = INFINITY;
  double lorenz_stream = INFINITY;
  double small_chunks = INFINITY;
  double bare_stream = INFINITY;
  for (int round = 0; round < 7; ++round) {
    request = std::min(request, mean_of_many([&] { Receive(server, small); }));
    empty = std::min(empty, mean_of_many([&] { bare.EmptyCall(); }));
    stream = std::min(stream, Seconds([&] { Receive(server, large); }));
    lorenz_stream = std::min(lorenz_stream, Seconds([&] { Receive(server, lorenz); }));
    small_chunks = std::min(small_chunks, Seconds([&] { Receive(server, in_small_chunks); }));
    bare_stream = std::min(bare_stream, Seconds([&] { bare.Stream(values); }));
  }
  std::printf(R"({"request": %g, "empty": %g, "waterwheel": %g, "lorenz": %g, )"
              R"("small_chunks": %g, "bare_stream": %g, "bytes": %zu})",
              request, empty, stream, lorenz_stream, small_chunks, bare_stream,
              values * sizeof(double));
}

// Ten million rows: kept in memory, and only counted.
void MeasureRows(const std::string& address) {
  const SimulationClient server(Connection::Open(address).value());
  const v1::SimulateRequest request = Wheel(1'000, 10'000'001);
  Receive(server, Wheel(1, 2));
  absl::StatusOr<client::Trajectory> run;
  const double kept = Seconds([&] { run = server.Simulate(request); });
  Expect(run.ok(), run.status());
  std::printf(R"({"seconds": %g, "counting_seconds": %g, "last": %.17g})", kept,
              Seconds([&] { Receive(server, request); }), run->column("omega").back());
}

void MeasureInCrowd(const std::string& address, int workers) {
  constexpr int kStalled = 100;
  constexpr int kCalls = 2'000;
  const SimulationClient server(Connection::Open(address).value());
  const auto small_request = [&, request = Wheel(9.9, 100)] { Receive(server, request); };
  small_request();
  const double idle = SortedSeconds(kCalls, small_request)[kCalls / 2];

  // gRPC's callback threads doze off after a second without work.
  std::this_thread::sleep_for(std::chrono::milliseconds(1'030));
  const double after_pause = Seconds(small_request);

  std::latch started(workers + kStalled);
  std::latch released(1);
  std::vector<Connection> connections;
  std::vector<std::jthread> crowd;
  for (int i = 0; i < workers + kStalled; ++i) {
    const bool stalls = i >= workers;
    const Connection connection = connections.emplace_back(Connection::Open(address).value());
    crowd.emplace_back([&, stalls, connection] {
      const auto on_rows = [&, first = true](const RowBlock&) mutable {
        if (std::exchange(first, false)) started.count_down();
        if (stalls) released.wait();
        return absl::OkStatus();
      };
      const absl::Status status =
          SimulationClient(connection)
              .Simulate(Wheel(1e9, stalls ? 100'000'000'001 : 2), {.on_rows = on_rows})
              .status();
      Expect(absl::IsCancelled(status), status);
    });
  }
  started.wait();
  std::this_thread::sleep_for(std::chrono::seconds(2));  // The readers' buffers fill.
  const std::vector<double> times = SortedSeconds(kCalls, small_request);
  for (const Connection& connection : connections) connection.Close();
  released.count_down();
  std::printf(R"({"idle_median": %g, "median": %g, "p99": %g, "after_pause": %g})", idle,
              times[kCalls / 2], times[kCalls * 99 / 100], after_pause);
}

// Steps of 0.01 under a feedback law take turns with empty messages. Each gives its median.
std::string TimesOfSteps(const Connection& connection, const v1::LiveStart& start) {
  constexpr int kRounds = 100;
  constexpr int kCalls = 100;
  client::LiveRun run = client::LiveRun::Start(connection, start).value();
  const auto expect_ok = [](const absl::Status& status) { Expect(status.ok(), status); };
  std::vector<double> steps;
  std::vector<double> empties;
  for (int round = 0; round < kRounds; ++round) {
    for (int i = 0; i < kCalls; ++i) {
      const double u = 1 + 0.1 * std::sin(run.t() - run.row()[1]);
      steps.push_back(Seconds([&] { expect_ok(run.Step(0.01, {{"u", u}})); }));
    }
    for (int i = 0; i < kCalls; ++i) empties.push_back(Seconds([&] { expect_ok(run.Send({})); }));
  }
  Expect(run.t() == kRounds * kCalls / 100.0, absl::DataLossError("the time has drifted"));
  std::ranges::sort(steps);
  std::ranges::sort(empties);
  return absl::StrCat(R"({"step": )", steps[steps.size() / 2], R"(, "empty": )",
                      empties[empties.size() / 2], "}");
}

void MeasureSteps(const std::string& address) {
  const Connection connection = Connection::Open(address).value();
  v1::LiveStart wheel;
  wheel.mutable_model()->set_builtin("waterwheel");
  wheel.mutable_options()->mutable_overrides()->add_record("omega");
  v1::LiveStart sampled;
  sampled.mutable_model()->mutable_text()->mutable_file()->set_content(R"yaml(
    inputs: {u: 0}
    odes: {w: (drive.y - w)/0.5}
    children:
      drive:
        clock: 0.01
        with: {e: u - w}
        outputs: {y: "clamp(2*e + total, -12, 12)"}
        updates: {total: total + 0.01*e})yaml");
  std::printf(R"({"wheel": %s, "sampled": %s})", TimesOfSteps(connection, wheel).c_str(),
              TimesOfSteps(connection, sampled).c_str());
}

// Twenty requests in a row share a model, whose literal rate makes its code its own. Two of them
// are cancelled, invalid or failing.
void SendMixed(const Connection& connection, int number) {
  const int model = number / 20;
  const double rate = 1 + model / 8192.0;
  v1::SimulateRequest request;
  std::string& text = *request.mutable_model()->mutable_text()->mutable_file()->mutable_content();
  text = absl::StrCat("{inputs: {a: 0}, odes: {x: a*x**2 - ", std::to_string(rate),
                      "*x}, initial: {x: ", 1 + number % 4, "}, simulation: {t_end: 1, dt: 0.01}}");
  v1::RunOptions& options = *request.mutable_options();
  const SimulationClient server(connection);
  absl::Status status;
  if (number % 10 == 9 && number % 3 == 0) {
    options.set_dt(1e-9);
    const auto leave = [](const RowBlock&) { return absl::CancelledError(); };
    status = server.Simulate(request, {.on_rows = leave}).status();
    Expect(absl::IsCancelled(status), status);
  } else if (number % 10 == 9 && number % 3 == 1) {
    text.replace(text.find("a*x"), 1, "b");
    status = server.Simulate(request).status();
    Expect(absl::IsInvalidArgument(status), status);
  } else if (number % 10 == 9) {
    v1::Definition& blow_up = *options.mutable_overrides()->add_set();
    blow_up.set_name("a");
    blow_up.set_number(10);
    status = server.Simulate(request).status();
    Expect(absl::IsAborted(status), status);
  } else if (number % 20 == 10) {
    v1::CheckModelRequest check;
    *check.mutable_model() = request.model();
    const auto answer = server.CheckModel(check);
    Expect(answer.ok() && answer->equations_size() == 1, answer.status());
  } else {
    const auto run = server.Simulate(request);
    const double exact = (1 + number % 4) * std::exp(-rate);
    Expect(run.ok() && std::abs(run->column("x").back() - exact) < 1e-5, run.status());
  }
}

void SendAllMixed(const std::string& address, int first, int end) {
  const Connection connection = Connection::Open(address).value();
  std::atomic<int> next = first;
  const double seconds = Seconds([&] {
    std::vector<std::jthread> callers(4);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int number = next++; number < end; number = next++) SendMixed(connection, number);
      });
    }
  });
  std::printf(R"({"seconds": %g})", seconds);
}

}  // namespace
}  // namespace malkus::benchmarks

int main(int argc, char** argv) try {
  namespace benchmarks = malkus::benchmarks;
  // As in the server, so that the bare one has no handicap.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "bare") benchmarks::ServeBare();
  if (words[0] == "rates") benchmarks::MeasureRates(words.at(1), words.at(2));
  if (words[0] == "crowd") benchmarks::MeasureInCrowd(words.at(1), std::stoi(words.at(2)));
  if (words[0] == "live") benchmarks::MeasureSteps(words.at(1));
  if (words[0] == "rows") benchmarks::MeasureRows(words.at(1));
  if (words[0] == "mixed") {
    benchmarks::SendAllMixed(words.at(1), std::stoi(words.at(2)), std::stoi(words.at(3)));
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
