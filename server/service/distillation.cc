#include "server/service/distillation.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/data/reader.h"
#include "server/data/text.h"
#include "server/service/runs.h"
#include "server/solve/run.h"

namespace malkus::service {
namespace {

using Entries = google::protobuf::RepeatedPtrField<std::string>;

// An entry is `PATH` or `NAME=PATH`.
std::string PathOf(const std::string& entry) {
  return std::string(data::Trim(std::string_view(entry).substr(entry.find('=') + 1)));
}

// The run's options, recording just what the fit needs.
absl::StatusOr<v1::RunOptions> RecordingOptions(const v1::DistillRequest& request) {
  v1::RunOptions options = request.run();
  v1::Overrides& overrides = *options.mutable_overrides();
  if (!request.states().empty()) overrides.clear_record();
  if (request.states().empty() && overrides.record().empty() && !request.inputs().empty()) {
    return absl::InvalidArgumentError("--inputs needs --states");
  }
  for (const Entries* entries : {&request.states(), &request.inputs()}) {
    for (const std::string& entry : *entries) {
      const std::string path = PathOf(entry);
      if (std::ranges::count(overrides.record(), path) == 0) overrides.add_record(path);
    }
  }
  return options;
}

std::vector<std::string> Headings(const model::System& system, const model::Named& column) {
  const int size = system.graph.size(column.node);
  if (size == expr::kScalar) return {column.name};
  std::vector<std::string> headings;
  headings.reserve(size);
  for (int i = 0; i < size; ++i) headings.push_back(model::ElementPath(column.name, size, i));
  return headings;
}

// An array stands for its elements.
void AddRoles(const model::System& system, const Entries& entries, Entries& roles) {
  for (const std::string& entry : entries) {
    const auto column = std::ranges::find(system.columns, entry, &model::Named::name);
    for (const std::string& role :
         column == system.columns.end() ? std::vector{entry} : Headings(system, *column)) {
      *roles.Add() = role;
    }
  }
}

Task CollectRows(Call& call, solve::Run& run, identify::Workplace& workplace,
                 std::vector<data::Column>& columns) {
  using enum solve::Run::Progress;
  solve::Rows rows(columns.size(),
                   std::max<std::size_t>(1, kMessageBytes / sizeof(double) / columns.size()));
  for (solve::Run::Progress progress = kPaused; progress != kFinished;) {
    co_await call.Yield(progress == kNeedsCompilation ? Lane::kCompiling : Lane::kSliced);
    if (progress == kNeedsCompilation) {
      run.Compile();
      progress = kPaused;
      continue;
    }
    rows.Clear();
    progress = run.Advance(rows, std::chrono::steady_clock::now() + std::chrono::milliseconds(1));
    if (progress == kFailed) co_return RunFailed(run.failure(), ToMessage(run.statistics()));
    for (std::size_t c = 0; c < columns.size(); ++c) {
      columns[c].values.insert(columns[c].values.end(), rows.column(c).begin(),
                               rows.column(c).end());
    }
    workplace.Report("simulating", static_cast<double>(columns[0].values.size()) /
                                       static_cast<double>(run.row_count()));
  }
  co_return absl::OkStatus();
}

}  // namespace

Task SimulateForFit(Call& call, const v1::DistillRequest& request, identify::Workplace& workplace,
                    identify::FitTask& task, v1::RunStatistics& statistics) {
  const runtime::Limits& limits = call.limits();
  if (request.states_size() + request.inputs_size() > limits.terms) {
    co_return runtime::OverLimit("the number of states and inputs", limits.terms, "--max-terms");
  }
  const absl::StatusOr<v1::RunOptions> options = RecordingOptions(request);
  if (!options.ok()) co_return options.status();
  const absl::StatusOr<PreparedRun> prepared = PrepareRun(request.model(), *options, limits);
  if (!prepared.ok()) co_return prepared.status();
  const auto created = solve::Run::Create(prepared->system, prepared->options, call.server().cache);
  if (!created.ok()) co_return created.status();
  solve::Run& run = **created;
  if (std::cmp_greater(run.column_count() - 1, limits.terms)) {
    co_return runtime::OverLimit("the number of states and inputs", limits.terms, "--max-terms");
  }
  if (std::cmp_greater(run.row_count(), limits.fit_bytes / sizeof(double) / run.column_count())) {
    co_return runtime::OverLimit("the size of the run's rows in bytes", limits.fit_bytes,
                                 "--max-fit-bytes");
  }

  std::vector<data::Column> columns(1);  // Time has no heading, so that no path can clash with it.
  for (const model::Named& column : prepared->system->columns) {
    for (std::string& heading : Headings(*prepared->system, column))
      columns.push_back({.heading = std::move(heading)});
  }
  const absl::Status status = co_await CollectRows(call, run, workplace, columns);
  statistics = ToMessage(run.statistics());
  statistics.set_compile_seconds(statistics.compile_seconds() + prepared->seconds);
  call.AddTimes(statistics.compile_seconds(), statistics.solve_seconds());
  if (!status.ok()) co_return status;

  task.source_seconds_per_time = statistics.solve_seconds() / (run.t() - prepared->options.t_start);
  const v1::ModelSource& model = request.model();
  const std::string& name = model.has_text()    ? model.text().file().name()
                            : model.has_model() ? model.model().name()
                                                : model.builtin();
  absl::StatusOr<data::Table> table = data::MakeTable(
      "the run of " + (name.empty() ? "the model" : name.substr(0, 1000)), std::move(columns));
  if (!table.ok()) co_return table.status();
  task.columns.set_time(table->columns[0].name);
  task.tables.push_back(*std::move(table));
  AddRoles(*prepared->system, request.states(), *task.columns.mutable_states());
  AddRoles(*prepared->system, request.inputs(), *task.columns.mutable_inputs());
  task.options = request.options();
  co_return absl::OkStatus();
}

}  // namespace malkus::service
