#include "server/analysis/distill/distill.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "server/analysis/distill/plan.h"
#include "server/analysis/identify/fit.h"
#include "server/engine/expr/syntax/syntax.h"
#include "server/engine/expr/text.h"
#include "server/engine/solve/run/driver.h"
#include "server/io/convert/runs.h"
#include "server/io/tables/reader.h"
#include "server/language/flatten/recorded_value.h"
#include "server/language/flatten/source_label.h"

namespace malkus::distill {
namespace {

using expr::Cat;

constexpr std::size_t kLongestName = 1000;  // Of a model, in messages.

std::vector<std::string> Headings(const engine::System& system, const engine::Named& column) {
  const int size = system.graph.size(column.node);
  if (size == expr::kScalar) return {column.name};
  std::vector<std::string> headings;
  headings.reserve(size);
  for (int i = 0; i < size; ++i) headings.push_back(engine::ElementPath(column.name, size, i));
  return headings;
}

// "k = 0.1, omega.init = 2".
std::string VariedText(const Plan::Run& run) {
  std::string text;
  for (const language::VariedPath& each : run)
    text += Cat(text.empty() ? "" : ", ", each.path, each.init ? ".init" : "", " = ", each.value);
  return text;
}

std::string SourceOfRun(const v1::ModelSource& model, const Plan::Run& run) {
  const std::string& name = model.has_text()    ? model.text().file().name()
                            : model.has_model() ? model.model().name()
                                                : model.builtin();
  return Cat("the run of ", name.empty() ? "the model" : name.substr(0, kLongestName),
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

// What a distillation does before its fit, and after it.
class Distillation {
 public:
  Distillation(const v1::DistillRequest& request, Plan plan, const base::Limits& limits,
               codegen::Cache& cache, base::Executor& executor, solve::Statistics& statistics)
      : request_(request),
        plan_(std::move(plan)),
        limits_(limits),
        cache_(cache),
        executor_(executor),
        statistics_(statistics) {}

  // Does the plan's runs, and makes their rows the task of a fit.
  absl::StatusOr<identify::FitTask> Simulate();
  // Adds what only the full model tells: the inputs' defaults, the paths that the surrogate's names
  // stand for, and notes on the runs.
  void Complete(v1::FitResult& result) const;

 private:
  absl::StatusOr<tables::Table> SimulateRun(const Plan::Run& varied);
  void AssignRoles(const engine::System& system);

  const v1::DistillRequest& request_;
  const Plan plan_;
  const base::Limits& limits_;
  codegen::Cache& cache_;
  base::Executor& executor_;
  solve::Statistics& statistics_;
  v1::ColumnRoles roles_;
  std::vector<std::string> paths_;  // Of the states and then the inputs.
  std::size_t runs_done_ = 0;
  double time_simulated_ = 0;
  std::vector<std::string> warnings_;
};

// An array stands for its elements.
void Distillation::AssignRoles(const engine::System& system) {
  const auto add = [&](const auto& entries,
                       google::protobuf::RepeatedPtrField<std::string>& roles) {
    for (const std::string& entry : entries) {
      const auto column = std::ranges::find(system.columns, entry, &engine::Named::name);
      for (const std::string& role : column == system.columns.end()
                                         ? language::PartsOfColumn(system, entry)
                                         : Headings(system, *column)) {
        *roles.Add() = role;
        paths_.push_back(PathOfEntry(role));
      }
    }
  };
  std::vector<std::string> states(request_.states().begin(), request_.states().end());
  for (const engine::Named& column : system.columns) {
    const std::string whole = column.name.substr(0, column.name.find('['));
    if (request_.states().empty() && std::ranges::count(plan_.inputs, column.name, PathOfEntry) +
                                             std::ranges::count(plan_.inputs, whole, PathOfEntry) ==
                                         0)
      states.push_back(column.name);
  }
  add(states, *roles_.mutable_states());
  add(plan_.inputs, *roles_.mutable_inputs());
  // Left empty, they are chosen as from a file, which also warns of a clock among them.
  if (request_.states().empty()) roles_.clear_states();
}

absl::StatusOr<tables::Table> Distillation::SimulateRun(const Plan::Run& varied) {
  const absl::StatusOr<convert::PreparedRun> prepared =
      convert::PrepareRun(request_.model(), plan_.options, limits_, varied);
  if (!prepared.ok()) return prepared.status();
  const auto created = solve::Run::Create(prepared->system, prepared->options, cache_);
  if (!created.ok()) return created.status();
  solve::Run& run = **created;
  const std::size_t runs = plan_.fitted.size() + plan_.held_out.size();
  const std::size_t width = run.column_count() + varied.size();
  if (std::cmp_greater(run.column_count() - 1, limits_.terms))
    return base::OverLimit("the number of states and inputs", limits_.terms, "--max-terms");
  if (std::cmp_greater(run.row_count(), limits_.fit_bytes / sizeof(double) / width / runs))
    return base::OverLimit("the size of the runs' rows in bytes", limits_.fit_bytes,
                           "--max-fit-bytes");
  if (runs_done_ == 0) {
    AssignRoles(*prepared->system);
    for (const v1::Problem& each : prepared->warnings) warnings_.push_back(each.message());
  }

  // Time has no heading, so that no path can clash with it.
  std::vector<tables::Column> columns(1);
  for (const engine::Named& column : prepared->system->columns) {
    for (std::string& heading : Headings(*prepared->system, column))
      columns.push_back({.heading = std::move(heading)});
  }
  const bool succeeded = Drive(run, executor_, [&](const solve::Rows& rows) {
    for (std::size_t c = 0; c < columns.size(); ++c)
      columns[c].values.insert(columns[c].values.end(), rows.column(c).begin(),
                               rows.column(c).end());
    const double share =
        static_cast<double>(columns[0].values.size()) / static_cast<double>(run.row_count());
    executor_.Report("simulating",
                     (static_cast<double>(runs_done_) + share) / static_cast<double>(runs));
    return true;
  });
  statistics_.Add(run.statistics());
  statistics_.compile_seconds += prepared->seconds;
  ++runs_done_;
  time_simulated_ += run.t() - prepared->options.t_start;
  if (!succeeded)
    return InRun(convert::RunFailed(run.failure(), convert::ToMessage(run.statistics())), varied);

  for (const language::VariedPath& each : varied) {
    if (each.init || std::ranges::count(columns, each.path, &tables::Column::heading) > 0) continue;
    tables::Column column = {.heading = each.path};
    column.values.assign(columns[0].values.size(), each.value);
    columns.push_back(std::move(column));
  }
  return tables::MakeTable(SourceOfRun(request_.model(), varied), std::move(columns));
}

absl::StatusOr<identify::FitTask> Distillation::Simulate() {
  identify::FitTask task;
  for (const Plan::Run& run : plan_.fitted) {
    absl::StatusOr<tables::Table> table = SimulateRun(run);
    if (!table.ok()) return table.status();
    task.tables.push_back(*std::move(table));
  }
  for (const Plan::Run& run : plan_.held_out) {
    absl::StatusOr<tables::Table> table = SimulateRun(run);
    if (!table.ok()) {
      warnings_.push_back(Cat("the surrogate is not validated at ", VariedText(run), ": ",
                              std::string(table.status().message())));
      continue;
    }
    identify::HeldOutRun held_out{.table = *std::move(table)};
    for (int i = 0; i < roles_.inputs_size(); ++i) {
      if (std::ranges::count(run, PathOfEntry(roles_.inputs(i)), &language::VariedPath::path) > 0)
        held_out.varied_inputs.push_back(i);
    }
    task.held_out.push_back(std::move(held_out));
  }
  task.source_seconds_per_time = statistics_.solve_seconds / time_simulated_;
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
  for (const v1::UnmeasuredState& each : result.unmeasured()) std::erase(names, each.name());
  const auto measured = static_cast<int>(names.size());
  names.insert(names.end(), result.inputs().begin(), result.inputs().end());
  if (names.size() != paths_.size()) return;
  v1::Model& surrogate = *result.mutable_surrogate();
  v1::Component& root = *surrogate.mutable_root();
  for (int i = 0; i < std::ssize(names); ++i) {
    const std::string& path = paths_[i];
    const int input = i - measured;
    for (const auto& [of, value] : plan_.defaults) {
      if (input >= 0 && of == path) root.mutable_inputs(input)->set_number(value);
    }
    if (names[i] == path) continue;
    language::LabelSource(root, names[i], path);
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

absl::StatusOr<v1::FitResult> Distill(const v1::DistillRequest& request, const base::Limits& limits,
                                      codegen::Cache& cache, base::Executor& executor,
                                      solve::Statistics& statistics) {
  if (absl::Status status = identify::CheckOptions(request.options()); !status.ok()) return status;
  if (absl::Status status = convert::CheckRowsAreEven(request.run()); !status.ok()) return status;
  absl::StatusOr<Plan> plan = MakePlan(request, limits);
  if (!plan.ok()) return plan.status();
  Distillation distillation(request, *std::move(plan), limits, cache, executor, statistics);
  absl::StatusOr<identify::FitTask> task = distillation.Simulate();
  if (!task.ok()) return task.status();
  absl::StatusOr<v1::FitResult> result = identify::Fit(*std::move(task), limits, cache, executor);
  if (result.ok()) distillation.Complete(*result);
  return result;
}

}  // namespace malkus::distill
