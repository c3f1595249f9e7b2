#include "server/distill/distill.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "server/convert/runs.h"
#include "server/data/reader.h"
#include "server/distill/plan.h"
#include "server/expr/syntax.h"
#include "server/expr/text.h"
#include "server/identify/fit.h"
#include "server/model/source_label.h"
#include "server/solve/run.h"

namespace malkus::distill {
namespace {

using expr::Cat;

std::vector<std::string> Headings(const model::System& system, const model::Named& column) {
  const int size = system.graph.size(column.node);
  if (size == expr::kScalar) return {column.name};
  std::vector<std::string> headings;
  headings.reserve(size);
  for (int i = 0; i < size; ++i) headings.push_back(model::ElementPath(column.name, size, i));
  return headings;
}

// "k = 0.1, omega.init = 2".
std::string VariedText(const Plan::Run& run) {
  std::string text;
  for (const model::VariedPath& each : run)
    text += Cat(text.empty() ? "" : ", ", each.path, each.init ? ".init" : "", " = ", each.value);
  return text;
}

std::string SourceOfRun(const v1::ModelSource& model, const Plan::Run& run) {
  const std::string& name = model.has_text()    ? model.text().file().name()
                            : model.has_model() ? model.model().name()
                                                : model.builtin();
  return Cat("the run of ", name.empty() ? "the model" : name.substr(0, 1000),
             run.empty() ? "" : " at ", VariedText(run));
}

// The same status, with its details, for one of several runs.
absl::Status InRun(const absl::Status& status, const Plan::Run& run) {
  if (run.empty() || !absl::IsAborted(status)) return status;
  absl::Status told(status.code(),
                    Cat("with ", VariedText(run), ", ", std::string(status.message())));
  status.ForEachPayload(
      [&](absl::string_view url, const absl::Cord& bytes) { told.SetPayload(url, bytes); });
  return told;
}

absl::Status CollectRows(solve::Run& run, identify::Workplace& workplace,
                         const std::function<void(double)>& report,
                         std::vector<data::Column>& columns) {
  using enum solve::Run::Progress;
  constexpr std::size_t kValuesInBlock = 32 << 10;  // They stay in the CPU's cache.
  solve::Rows rows(columns.size(), std::max<std::size_t>(1, kValuesInBlock / columns.size()));
  for (solve::Run::Progress progress = kPaused; progress != kFinished;) {
    workplace.Poll();
    if (progress == kNeedsCompilation) workplace.Compile([&run] { run.Compile(); });
    rows.Clear();
    progress = run.Advance(rows, std::chrono::steady_clock::now() + std::chrono::milliseconds(1));
    if (progress == kFailed)
      return convert::RunFailed(run.failure(), convert::ToMessage(run.statistics()));
    for (std::size_t c = 0; c < columns.size(); ++c) {
      columns[c].values.insert(columns[c].values.end(), rows.column(c).begin(),
                               rows.column(c).end());
    }
    report(static_cast<double>(columns[0].values.size()) / static_cast<double>(run.row_count()));
  }
  return absl::OkStatus();
}

// What a distillation does before its fit, and after it.
class Distillation {
 public:
  Distillation(const v1::DistillRequest& request, Plan plan, const runtime::Limits& limits,
               codegen::Cache& cache, identify::Workplace& workplace, v1::RunStatistics& statistics)
      : request_(request),
        plan_(std::move(plan)),
        limits_(limits),
        cache_(cache),
        workplace_(workplace),
        statistics_(statistics) {}

  // Does the plan's runs, and makes their rows the task of a fit.
  absl::StatusOr<identify::FitTask> Simulate();
  // Adds what only the full model tells: the inputs' defaults, the paths that the surrogate's names
  // stand for, and notes on the runs.
  void Complete(v1::FitResult& result) const;

 private:
  absl::StatusOr<data::Table> SimulateRun(const Plan::Run& varied);
  void AssignRoles(const model::System& system);
  void AddStatistics(const v1::RunStatistics& run);

  const v1::DistillRequest& request_;
  const Plan plan_;
  const runtime::Limits& limits_;
  codegen::Cache& cache_;
  identify::Workplace& workplace_;
  v1::RunStatistics& statistics_;
  v1::ColumnRoles roles_;
  std::vector<std::string> paths_;  // Of the states and then the inputs.
  std::size_t runs_done_ = 0;
  double time_simulated_ = 0;
  std::vector<std::string> warnings_;
};

// An array stands for its elements.
void Distillation::AssignRoles(const model::System& system) {
  const auto add = [&](const auto& entries,
                       google::protobuf::RepeatedPtrField<std::string>& roles) {
    for (const std::string& entry : entries) {
      const auto column = std::ranges::find(system.columns, entry, &model::Named::name);
      for (const std::string& role :
           column == system.columns.end() ? std::vector{entry} : Headings(system, *column)) {
        *roles.Add() = role;
        paths_.push_back(PathOfEntry(role));
      }
    }
  };
  std::vector<std::string> states(request_.states().begin(), request_.states().end());
  for (const model::Named& column : system.columns) {
    if (request_.states().empty() &&
        std::ranges::count(plan_.inputs, column.name, PathOfEntry) == 0)
      states.push_back(column.name);
  }
  add(states, *roles_.mutable_states());
  add(plan_.inputs, *roles_.mutable_inputs());
  // Left empty, they are chosen as from a file, which also warns of a clock among them.
  if (request_.states().empty()) roles_.clear_states();
}

void Distillation::AddStatistics(const v1::RunStatistics& run) {
  v1::RunStatistics& all = statistics_;
  all.set_solver(all.solver().empty() || all.solver() == run.solver() ? run.solver()
                                                                      : "taylor+cvode");
  all.set_steps(all.steps() + run.steps());
  all.set_switches(all.switches() + run.switches());
  all.set_events(all.events() + run.events());
  all.set_rows(all.rows() + run.rows());
  all.set_stopped(all.stopped() || run.stopped());
  all.set_cache_hit((runs_done_ == 0 || all.cache_hit()) && run.cache_hit());
  all.set_compile_seconds(all.compile_seconds() + run.compile_seconds());
  all.set_solve_seconds(all.solve_seconds() + run.solve_seconds());
}

absl::StatusOr<data::Table> Distillation::SimulateRun(const Plan::Run& varied) {
  const absl::StatusOr<convert::PreparedRun> prepared =
      convert::PrepareRun(request_.model(), plan_.options, limits_, varied);
  if (!prepared.ok()) return prepared.status();
  const auto created = solve::Run::Create(prepared->system, prepared->options, cache_);
  if (!created.ok()) return created.status();
  solve::Run& run = **created;
  const std::size_t runs = plan_.fitted.size() + plan_.held_out.size();
  const std::size_t width = run.column_count() + varied.size();
  if (std::cmp_greater(run.column_count() - 1, limits_.terms))
    return runtime::OverLimit("the number of states and inputs", limits_.terms, "--max-terms");
  if (std::cmp_greater(run.row_count(), limits_.fit_bytes / sizeof(double) / width / runs))
    return runtime::OverLimit("the size of the runs' rows in bytes", limits_.fit_bytes,
                              "--max-fit-bytes");
  if (runs_done_ == 0) AssignRoles(*prepared->system);

  std::vector<data::Column> columns(1);  // Time has no heading, so that no path can clash with it.
  for (const model::Named& column : prepared->system->columns) {
    for (std::string& heading : Headings(*prepared->system, column))
      columns.push_back({.heading = std::move(heading)});
  }
  const std::function report = [&](double share) {
    workplace_.Report("simulating",
                      (static_cast<double>(runs_done_) + share) / static_cast<double>(runs));
  };
  const absl::Status status = CollectRows(run, workplace_, report, columns);
  v1::RunStatistics statistics = convert::ToMessage(run.statistics());
  statistics.set_compile_seconds(statistics.compile_seconds() + prepared->seconds);
  AddStatistics(statistics);
  ++runs_done_;
  time_simulated_ += run.t() - prepared->options.t_start;
  if (!status.ok()) return InRun(status, varied);

  for (const model::VariedPath& each : varied) {
    if (each.init || std::ranges::count(columns, each.path, &data::Column::heading) > 0) continue;
    data::Column column = {.heading = each.path};
    column.values.assign(columns[0].values.size(), each.value);
    columns.push_back(std::move(column));
  }
  return data::MakeTable(SourceOfRun(request_.model(), varied), std::move(columns));
}

absl::StatusOr<identify::FitTask> Distillation::Simulate() {
  identify::FitTask task;
  for (const Plan::Run& run : plan_.fitted) {
    absl::StatusOr<data::Table> table = SimulateRun(run);
    if (!table.ok()) return table.status();
    task.tables.push_back(*std::move(table));
  }
  for (const Plan::Run& run : plan_.held_out) {
    absl::StatusOr<data::Table> table = SimulateRun(run);
    if (!table.ok()) {
      warnings_.push_back(Cat("the surrogate is not validated at ", VariedText(run), ": ",
                              std::string(table.status().message())));
      continue;
    }
    identify::HeldOutRun held_out{.table = *std::move(table)};
    for (int i = 0; i < roles_.inputs_size(); ++i) {
      if (std::ranges::count(run, PathOfEntry(roles_.inputs(i)), &model::VariedPath::path) > 0)
        held_out.varied_inputs.push_back(i);
    }
    task.held_out.push_back(std::move(held_out));
  }
  task.source_seconds_per_time = statistics_.solve_seconds() / time_simulated_;
  task.columns = roles_;
  task.columns.set_time(task.tables[0].columns[0].name);
  task.options = request_.options();
  task.doubts = plan_.doubts;
  return task;
}

void Distillation::Complete(v1::FitResult& result) const {
  result.mutable_notes()->Add(plan_.notes.begin(), plan_.notes.end());
  result.mutable_warnings()->Add(warnings_.begin(), warnings_.end());
  std::vector<std::string> names(result.states().begin(), result.states().end());
  names.insert(names.end(), result.inputs().begin(), result.inputs().end());
  if (names.size() != paths_.size()) return;
  v1::Model& surrogate = *result.mutable_surrogate();
  v1::Component& root = *surrogate.mutable_root();
  for (int i = 0; i < std::ssize(names); ++i) {
    const std::string& path = paths_[i];
    const int input = i - result.states_size();
    for (const auto& [of, value] : plan_.defaults) {
      if (input >= 0 && of == path) root.mutable_inputs(input)->set_number(value);
    }
    if (names[i] == path) continue;
    model::LabelSource(root, names[i], path);
    // With this, a law that is written for the full model also runs on the surrogate.
    if (input >= 0 || !expr::IsName(path) || path == "t" || std::ranges::count(names, path) > 0)
      continue;
    v1::Definition& alias = *root.add_outputs();
    alias.set_name(path);
    alias.set_expression(names[i]);
    *surrogate.mutable_simulation()->mutable_record() = result.states();
  }
}

}  // namespace

absl::StatusOr<v1::FitResult> Distill(const v1::DistillRequest& request,
                                      const runtime::Limits& limits, codegen::Cache& cache,
                                      identify::Workplace& workplace,
                                      v1::RunStatistics& statistics) {
  if (absl::Status status = identify::CheckOptions(request.options()); !status.ok()) return status;
  absl::StatusOr<Plan> plan = MakePlan(request, limits);
  if (!plan.ok()) return plan.status();
  Distillation distillation(request, *std::move(plan), limits, cache, workplace, statistics);
  absl::StatusOr<identify::FitTask> task = distillation.Simulate();
  if (!task.ok()) return task.status();
  absl::StatusOr<v1::FitResult> result = identify::Fit(*std::move(task), limits, cache, workplace);
  if (result.ok()) distillation.Complete(*result);
  return result;
}

}  // namespace malkus::distill
