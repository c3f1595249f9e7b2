#include <chrono>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "server/analysis/distill/distill.h"
#include "server/analysis/identify/fit.h"
#include "server/base/poll.h"
#include "server/io/convert/errors.h"
#include "server/io/convert/runs.h"
#include "server/io/export/yaml.h"
#include "server/service/handlers/fit_data.h"
#include "server/service/handlers/handlers.h"

namespace malkus::service {
namespace {

// Sends progress, if the response has a field for it.
template <typename Response>
base::Executor ExecutorOf(Call& call) {
  return {&call.server().workers, &call.server().compilers,
          [&]([[maybe_unused]] std::string_view stage, [[maybe_unused]] double fraction) {
            if constexpr (requires(Response any) { any.progress(); }) {
              Response response;
              response.mutable_progress()->set_stage(std::string(stage));
              response.mutable_progress()->set_fraction(fraction);
              call.Send(response);
            }
          }};
}

using Clock = std::chrono::steady_clock;

// `start` is when the work began, of which `compile_seconds` were not spent solving.
template <typename Response>
absl::Status SendResult(Call& call, absl::StatusOr<v1::FitResult> result, Response response,
                        Clock::time_point start, double compile_seconds = 0) {
  const std::chrono::duration<double> time = Clock::now() - start;
  call.AddTimes(compile_seconds, time.count() - compile_seconds);
  base::Poll();
  if (!result.ok()) return result.status();
  result->set_surrogate_yaml(exporter::ToYaml(result->surrogate()));
  *response.mutable_result() = *std::move(result);
  call.Send(response);
  return absl::OkStatus();
}

template <typename Response>
Task FitAndSend(Call& call, FitData& data, identify::FitTask& task) {
  absl::StatusOr<std::vector<tables::Table>> tables = data.Finish();
  if (!tables.ok()) co_return tables.status();
  task.tables = *std::move(tables);
  task.tests = data.TakeTests();
  co_await call.Yield(Lane::kFitting);
  const Clock::time_point start = Clock::now();
  base::Executor executor = ExecutorOf<Response>(call);
  auto result = identify::Fit(std::move(task), call.limits(), call.server().cache, executor);
  co_return SendResult(call, std::move(result), Response(), start);
}

}  // namespace

Task Fit(Call& call, const v1::FitRequest& request) {
  absl::Status status = identify::CheckOptions(request.options());
  FitData data(call);
  for (int i = 0; status.ok() && i < request.data_size(); ++i) {
    status = data.Add(request.data(i), /*continues=*/false);
  }
  for (int i = 0; status.ok() && i < request.test_size(); ++i) {
    status = data.Add(request.test(i), /*continues=*/false, /*test=*/true);
  }
  if (!status.ok()) co_return status;
  identify::FitTask task{.columns = request.columns(), .options = request.options()};
  co_return co_await FitAndSend<v1::FitResponse>(call, data, task);
}

Task FitStream(Call& call) {
  identify::FitTask task;
  FitData data(call);
  v1::FitStreamRequest request;
  for (bool first = true;; first = false) {
    const bool received = co_await call.Read(request);
    if (!received) break;
    absl::Status status;
    if (first) {
      task.columns = request.columns();
      task.options = request.options();
      status = identify::CheckOptions(task.options);
    } else if (request.has_columns() || request.has_options()) {
      status = absl::InvalidArgumentError("only the first message may hold columns and options");
    }
    if (status.ok() && request.has_data())
      status = data.Add(request.data(), request.continues(), request.test());
    if (!status.ok()) co_return status;
  }
  co_return co_await FitAndSend<v1::FitStreamResponse>(call, data, task);
}

Task Distill(Call& call, const v1::DistillRequest& request) {
  const Clock::time_point start = Clock::now();
  base::Executor executor = ExecutorOf<v1::DistillResponse>(call);
  solve::Statistics statistics;
  absl::StatusOr<v1::FitResult> result =
      distill::Distill(request, call.limits(), call.server().cache, executor, statistics);
  v1::DistillResponse response;
  *response.mutable_statistics() = convert::ToMessage(statistics);
  co_return SendResult(call, std::move(result), response, start, statistics.compile_seconds);
}

absl::StatusOr<v1::ListColumnsResponse> ListColumns(Call& call,
                                                    const v1::ListColumnsRequest& request) {
  // Nobody chooses among more, and the reply stays small.
  constexpr int kMostColumns = 1000;
  constexpr std::size_t kLongestHeading = 1000;
  FitData data(call);
  for (const v1::Dataset& each : request.data()) {
    if (absl::Status status = data.Add(each, /*continues=*/false); !status.ok()) return status;
  }
  const absl::StatusOr<std::vector<tables::Table>> tables = data.Finish();
  if (!tables.ok()) return tables.status();
  v1::ListColumnsResponse response;
  absl::flat_hash_set<std::string_view> seen;
  for (const tables::Table& table : *tables) {
    const int time = table.GuessTime();
    for (int c = 0; c < std::ssize(table.columns) && response.columns_size() < kMostColumns; ++c) {
      using enum tables::Column::Kind;
      const tables::Column& column = table.columns[c];
      if ((column.kind == kIndex && c != time) || !seen.insert(column.name).second) continue;
      v1::ColumnSummary& summary = *response.add_columns();
      summary.set_name(convert::FitText(column.name, kLongestHeading));
      summary.set_heading(convert::FitText(column.heading, kLongestHeading));
      summary.set_time(c == time);
      summary.set_numeric(column.kind != kText && column.kind != kRun);
    }
  }
  return response;
}

}  // namespace malkus::service
