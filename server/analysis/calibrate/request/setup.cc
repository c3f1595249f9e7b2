#include "server/analysis/calibrate/request/setup.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "server/analysis/calibrate/request/columns.h"
#include "server/base/messages.h"
#include "server/base/poll.h"
#include "server/engine/expr/text.h"
#include "server/io/convert/free_paths.h"
#include "server/io/convert/runs.h"

namespace malkus::calibrate {
namespace {

using absl::InvalidArgumentError;
using expr::Cat;

constexpr std::uint32_t kMostStarts = 100'000;
constexpr double kLargestMeasurement = 1e140;

// The length of a table is part of the machine code, so it is padded beyond its end to one of few.
absl::StatusOr<v1::File> SignalFile(const tables::Table& table, int time, int column,
                                    std::size_t longest) {
  const std::string& unit = table.columns[column].unit;
  const bool has_unit = !unit.empty() && unit.find_first_of("\",;[]\t\r\n") == unit.npos;
  std::string text = has_unit ? "t,value [" + unit + "]\n" : "t,value\n";
  std::size_t count = 0;
  double first = 0;
  double last = 0;
  double value = 0;
  for (std::size_t row = 0; row < table.rows; ++row) {
    base::Poll();
    const double t = table.columns[time].values[row];
    if (std::isnan(t + table.columns[column].values[row])) continue;
    if (count > 0 && t == last) {
      if (table.columns[column].values[row] == value) continue;
      return InvalidArgumentError(Cat(table.Place(row, table.columns[column]), ": the input ",
                                      table.columns[column].heading, " has two values at t = ", t));
    }
    if (count++ == 0) first = t;
    absl::StrAppend(&text, expr::NumberText(last = t), ",",
                    expr::NumberText(value = table.columns[column].values[row]), "\n");
  }
  if (count == 0)
    return InvalidArgumentError(
        Cat(table.source, ": the input ", table.columns[column].heading, " has no values"));
  const double step = std::max({last - first, std::abs(last), 1.0});
  for (const std::size_t length = std::min(longest, std::bit_ceil(count)); count < length; ++count)
    absl::StrAppend(&text, expr::NumberText(last += step), ",", expr::NumberText(value), "\n");
  v1::File file;
  file.set_name(table.source);
  file.set_content(std::move(text));
  return file;
}

class Builder {
 public:
  Builder(const v1::CalibrateRequest& request, std::span<const tables::Table> tables,
          const Roles& roles, const base::Limits& limits)
      : request_(request), tables_(tables), roles_(roles), limits_(limits) {
    for (const v1::Estimated& each : request.estimate())
      paths_.push_back(
          {each.path(), each.has_guess() ? std::optional(each.guess()) : std::nullopt});
    for (const tables::Table& each : tables) longest_ = std::max(longest_, each.rows);
  }

  absl::StatusOr<Setup> Build() && {
    Problem& problem = setup_.problem;
    problem.channels = static_cast<int>(roles_.channels.size());
    problem.noise = request_.noise() == v1::NOISE_COMMON     ? Noise::kCommon
                    : request_.noise() == v1::NOISE_RELATIVE ? Noise::kRelative
                                                             : Noise::kEach;
    for (const Roles::Channel& each : roles_.channels) setup_.channels.push_back(each.heading);
    setup_.notes = roles_.notes;
    setup_.warnings = roles_.warnings;
    for (std::size_t t = 0; t < tables_.size(); ++t) {
      if (absl::Status status = AddExperiment(tables_[t], roles_.tables[t]); !status.ok())
        return status;
    }
    absl::Status status = AddQuantities();
    if (status.ok()) status = CheckCounts();
    if (!status.ok()) return status;
    return std::move(setup_);
  }

 private:
  absl::Status Flatten(const tables::Table& table, const Roles::OfTable& columns) {
    // With no inputs of their own, all experiments share one system.
    if (model_.system != nullptr && roles_.inputs.empty()) return absl::OkStatus();
    v1::Overrides overrides = request_.options().overrides();
    for (std::size_t i = 0; i < roles_.inputs.size(); ++i) {
      absl::StatusOr<v1::File> file = SignalFile(table, columns.time, columns.inputs[i], longest_);
      if (!file.ok()) return file.status();
      v1::InputSignal& signal = *overrides.add_inputs();
      signal.set_path(roles_.inputs[i]);
      signal.set_interpolate(request_.interpolate());
      *signal.mutable_file() = *std::move(file);
    }
    for (const Roles::Channel& each : roles_.channels) overrides.add_record(each.record);
    // Only the first experiment must look for the guesses, and check the paths.
    auto model =
        model_.system == nullptr
            ? convert::PrepareFree(request_.model(), overrides, paths_, "estimate", limits_)
            : language::Prepare(request_.model(), overrides, limits_, guesses_);
    if (!model.ok()) return model.status();
    const engine::System& system = *model->system;
    for (std::size_t c = 0; c < roles_.channels.size(); ++c) {
      const Roles::Channel& each = roles_.channels[c];
      if (system.graph.size(system.columns[c].node) <= 1 &&
          each.record.starts_with(system.columns[c].name))
        continue;
      return InvalidArgumentError(Cat("the column ", each.heading, " has one number in a row, but ",
                                      each.record, " is an array; name one of its elements"));
    }
    if (model_.system == nullptr) {
      setup_.overrides = std::move(overrides);
      for (const v1::Problem& each : model->warnings) setup_.warnings.push_back(each.message());
    }
    model_ = *std::move(model);
    for (std::size_t i = guesses_.size(); i < paths_.size(); ++i) {
      guesses_.push_back(convert::AsVaried(
          paths_[i].name, model_.system->parameters[model_.varied[i].parameter].values[0]));
    }
    return absl::OkStatus();
  }

  absl::Status AddExperiment(const tables::Table& table, const Roles::OfTable& columns) {
    if (absl::Status status = Flatten(table, columns); !status.ok()) return status;
    setup_.notes.insert(setup_.notes.end(), table.notes.begin(), table.notes.end());
    const std::vector<double>& times = table.columns[columns.time].values;
    const auto first = std::ranges::find_if(times, [](double t) { return !std::isnan(t); });
    v1::RunOptions options = request_.options();
    if (!options.has_t_start() && first != times.end()) options.set_t_start(*first);
    Record record;
    std::int64_t early = 0;
    for (std::size_t row = 0; row < table.rows; ++row) {
      base::Poll();
      const bool repeats = !record.times.empty() && record.times.back() == times[row];
      const int index = static_cast<int>(record.times.size()) - (repeats ? 1 : 0);
      for (int c = 0; c < std::ssize(columns.observed); ++c) {
        const double value =
            columns.observed[c] < 0 ? NAN : table.columns[columns.observed[c]].values[row];
        if (std::isnan(value + times[row])) continue;
        if (std::abs(value) > kLargestMeasurement) {
          return InvalidArgumentError(
              Cat(table.Place(row, table.columns[columns.observed[c]]), ": ", value,
                  " is too large to be squared; if it marks a gap, empty the cell"));
        }
        if (times[row] < options.t_start()) {
          ++early;
          continue;
        }
        record.times.resize(index + 1, times[row]);
        record.measurements.push_back({index, c, c, value});
      }
    }
    if (record.times.empty()) {
      return InvalidArgumentError(
          Cat(table.source, " has no measurement of what is observed",
              early > 0 ? " from " + base::Mention("options.t_start") + " on" : ""));
    }
    if (early > 0)
      setup_.notes.push_back(
          Cat(table.source, ": ", early, " measurements before the start are not used"));
    if (!options.has_seed() && model_.system->seed_parameter >= 0)
      options.set_seed(request_.seed());
    options.set_t_end(record.times.back());
    const auto run = convert::RunOf(model_, options, std::chrono::steady_clock::now());
    if (!run.ok()) return run.status();
    const int uses = ++name_counts_[table.source];
    Experiment& experiment = setup_.problem.experiments.emplace_back(
        uses == 1 ? table.source : Cat(table.source, " (", uses, ")"), model_.system, run->options);
    experiment.record = std::move(record);
    for (const language::VariedParameter& each : model_.varied)
      experiment.uses.push_back({0, each.parameter});
    return language::CheckRunMeetsInputs(model_.inputs, options.t_start(), options.t_end());
  }

  absl::Status AddQuantities() {
    Problem& problem = setup_.problem;
    for (int i = 0; const v1::Estimated& each : request_.estimate()) {
      Quantity quantity{each.path(), guesses_[i].value};
      quantity.is_start = convert::AsVaried(each.path(), 0).init;
      if (each.has_lower_bound()) quantity.lower = each.lower_bound();
      if (each.has_upper_bound()) quantity.upper = each.upper_bound();
      const std::string bounds = Cat("from ", quantity.lower, " to ", quantity.upper);
      if (!(quantity.lower < quantity.upper))
        return InvalidArgumentError(
            Cat("the bounds of ", each.path(), ", ", bounds, ", leave no room"));
      if (quantity.guess < quantity.lower || quantity.guess > quantity.upper) {
        return InvalidArgumentError(Cat("the guess for ", each.path(), ", ", quantity.guess,
                                        ", is outside its bounds, ", bounds, "; give another with ",
                                        base::Mention("estimate", each.path() + "=GUESS")));
      }
      const bool has_one_each = quantity.is_start && problem.experiments.size() > 1;
      if (!has_one_each) problem.quantities.push_back(quantity);
      for (Experiment& experiment : problem.experiments) {
        if (has_one_each) problem.quantities.emplace_back(quantity).name += "@" + experiment.name;
        experiment.uses[i].quantity = static_cast<int>(problem.quantities.size()) - 1;
      }
      setup_.written.push_back(
          {convert::AsVaried(each.path(), 0), problem.experiments[0].uses[i].quantity});
      if (problem.quantities.size() > convert::kMostFreePaths) {
        return InvalidArgumentError(Cat("with a start value for each dataset, there are more than ",
                                        convert::kMostFreePaths, " numbers to estimate"));
      }
      ++i;
    }
    return absl::OkStatus();
  }

  absl::Status CheckCounts() const {
    std::vector<std::size_t> counts(setup_.channels.size());
    std::size_t total = 0;
    for (const Experiment& each : setup_.problem.experiments) {
      for (const Measurement& measurement : each.record.measurements) ++counts[measurement.channel];
      total += each.record.measurements.size();
    }
    if (const auto empty = std::ranges::find(counts, 0); empty != counts.end())
      return InvalidArgumentError("the column " + setup_.channels[empty - counts.begin()] +
                                  " has no measurements");
    if (total >= setup_.problem.quantities.size() || request_.evaluate()) return absl::OkStatus();
    return InvalidArgumentError(Cat("there are more unknowns (", setup_.problem.quantities.size(),
                                    ") than measurements (", total,
                                    "); estimate fewer, or give more data"));
  }

  const v1::CalibrateRequest& request_;
  std::span<const tables::Table> tables_;
  const Roles& roles_;
  const base::Limits& limits_;
  std::vector<convert::FreePath> paths_;
  std::vector<language::VariedPath> guesses_;
  std::size_t longest_ = 0;
  language::Prepared model_;
  absl::flat_hash_map<std::string, int> name_counts_;
  Setup setup_;
};

}  // namespace

absl::Status CheckOptions(const v1::CalibrateRequest& request) {
  using base::Mention;
  const v1::RunOptions& options = request.options();
  for (const auto& [is_given, field] :
       {std::pair(options.has_t_end(), "options.t_end"), std::pair(options.has_dt(), "options.dt"),
        std::pair(!options.times().empty(), "options.times"),
        std::pair(!options.overrides().record().empty(), "overrides.record"),
        std::pair(!options.overrides().rows_when().empty(), "overrides.rows_when")}) {
    if (is_given)
      return InvalidArgumentError("the data decide the rows and columns, so leave out " +
                                  Mention(field));
  }
  if (!v1::Noise_IsValid(request.noise()))
    return InvalidArgumentError(Mention("noise") + " must be each, common or relative");
  if (request.has_starts() && (request.starts() == 0 || request.starts() > kMostStarts))
    return InvalidArgumentError(Cat(Mention("starts"), " must be from 1 to ", kMostStarts));
  if (request.evaluate() && (request.has_starts() || request.profile())) {
    return InvalidArgumentError(Cat(Mention("evaluate"), " makes no search, so leave out ",
                                    Mention(request.profile() ? "profile" : "starts")));
  }
  return absl::OkStatus();
}

absl::StatusOr<Setup> SetUp(const v1::CalibrateRequest& request,
                            std::span<const tables::Table> tables, const base::Limits& limits) {
  if (absl::Status status = CheckOptions(request); !status.ok()) return status;
  if (request.data().empty())
    return InvalidArgumentError("there are no data, and the model is no PEtab problem");
  if (request.estimate().empty())
    return InvalidArgumentError("there is nothing to estimate: give " + base::Mention("estimate"));
  const absl::StatusOr<Roles> roles = FindRoles(request, tables, limits);
  if (!roles.ok()) return roles.status();
  return Builder(request, tables, *roles, limits).Build();
}

}  // namespace malkus::calibrate
