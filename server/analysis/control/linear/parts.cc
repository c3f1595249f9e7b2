#include "server/analysis/control/linear/parts.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "server/analysis/control/algebra/pivoted_qr.h"
#include "server/analysis/control/algebra/product.h"
#include "server/analysis/control/algebra/scaling.h"
#include "server/analysis/control/equilibria/derivatives.h"
#include "server/analysis/control/equilibria/newton.h"
#include "server/base/messages.h"
#include "server/engine/expr/text.h"
#include "server/language/flatten/recorded_value.h"

namespace malkus::control {
namespace {

using expr::Cat;

// Each costs a product of matrices, and the memory for it.
constexpr double kMostInstants = 20'000;

// The statics, with a further "rate" for each output, lag and value of a periodic event.
class Probe {
 public:
  Probe(const Question& question, const Vector& state, const PartsWanted& wanted)
      : statics_(question.subject.statics),
        system_(statics_.system),
        inputs_(wanted.inputs),
        state_(state) {
    expr::Graph& graph = system_.graph;
    const auto zero = [&](int size) { return graph.Broadcast(graph.Constant(0), size); };
    for (Index first = -statics_.variables; engine::Variable & each : system_.variables) {
      if (wanted.only_outputs && (first < 0 || first >= statics_.unknowns))
        each.rate = zero(each.size);
      first += expr::ElementCount(each.size);
    }
    Index rows = statics_.size();
    const auto watch = [&](std::string name, expr::NodeId node) {
      system_.variables.push_back(
          {std::move(name), graph.size(node), node, zero(graph.size(node))});
      return std::exchange(rows, rows + expr::ElementCount(graph.size(node)));
    };
    for (const auto& [name, node] : question.outputs) watch(name, node);
    for (const expr::NodeId lag : statics_.lags) watch("the length of a delay", lag);
    for (const engine::Event& event : std::exchange(system_.events, {})) {
      if (event.every == expr::kNoNode || wanted.only_outputs) continue;
      Jump& jump =
          jumps.emplace_back(event.path, language::ConstantValues(system_, event.every)[0]);
      for (const auto& [variable, value] : event.set) {
        Index first = 0;
        for (int v = 0; v < variable; ++v) first += expr::ElementCount(system_.variables[v].size);
        const int size = system_.variables[variable].size;
        const Index row = watch("what " + event.path + " sets", graph.Broadcast(value, size));
        for (int i = 0; i < expr::ElementCount(size); ++i)
          jump.rows.emplace_back(first + i, row + i);
      }
    }
    system_.columns.clear();
  }

  // The slopes of all rows by x, w, h and u, when those of the beats tick.
  absl::StatusOr<Matrix> Slopes(const std::vector<bool>& ticks) {
    for (std::size_t b = 0; const Statics::Beat& beat : statics_.beats)
      system_.parameters[beat.parameter].values[beat.element] = ticks[b++] ? 1 : 0;
    Plant plant(system_, inputs_);
    point = plant.PointOf(state_);
    values = plant.RatesAt(point);
    absl::StatusOr<Matrix> all = DerivativesAt(plant, point, statics_.variables);
    if (!all.ok()) return all;
    const Index x = statics_.variables;
    const Index z = statics_.unknowns;
    const Index others = statics_.delayed + statics_.held;
    all->block(x + z, x + z, others, others) += Matrix::Identity(others, others);
    Matrix slopes(all->rows(), x + others + std::ssize(inputs_));
    slopes << all->leftCols(x), all->middleCols(x + z, others), all->rightCols(std::ssize(inputs_));
    if (z == 0) return slopes;
    const Equilibrated even(all->block(x, x, z, z));
    const PivotedQr qr(even.scaled, kSingular);
    if (qr.rank() < z) {
      return absl::FailedPreconditionError(
          "the equations do not determine their unknowns at the equilibrium, as at a fold, so "
          "there is no linearisation");
    }
    const Matrix moves =
        even.columns.asDiagonal() * qr.Solve(even.rows.asDiagonal() * slopes.middleRows(x, z));
    return Matrix(slopes - Product(Matrix(all->middleCols(x, z)), moves));
  }

  struct Jump {
    std::string path;
    double period;
    std::vector<std::pair<Index, Index>> rows = {};  // A state, and the row of its new value.
  };
  std::vector<Jump> jumps;
  // From the last Slopes().
  Vector point;
  Plant::Rates values;

 private:
  const Statics& statics_;
  engine::System system_;
  std::vector<PlantInput> inputs_;
  const Vector& state_;
};

absl::Status CheckEventsRest(const Probe& probe) {
  for (const Probe::Jump& jump : probe.jumps) {
    for (const auto& [state, row] : jump.rows) {
      const auto& [values, rounding] = probe.values;
      if (std::abs(values[row] - probe.point[state]) <= 1000 * (rounding[row] + rounding[state]))
        continue;
      return absl::FailedPreconditionError(
          Cat("no equilibrium was found that ", jump.path,
              " leaves as it is. A cycle of periodic events can be linearised only in a model "
              "with no delays"));
    }
  }
  return absl::OkStatus();
}

// `running` has the period and the offset of each beat, and then of each jump.
absl::Status AddInstants(Probe& probe, const Matrix& slopes, Index first_held_row,
                         std::span<const std::pair<double, double>> running, LinearParts& parts) {
  const std::size_t beats = running.size() - probe.jumps.size();
  const double tolerance = 1e-11 * parts.period;
  std::map<double, std::vector<bool>> due = {{0, std::vector<bool>(running.size())}};
  double count = 0;
  for (std::size_t i = 0; i < running.size(); ++i) {
    const auto [period, offset] = running[i];
    if (period == 0) continue;
    const double times = std::rint(parts.period / period);
    if ((count += times) > kMostInstants)
      return absl::InvalidArgumentError(Cat("the clocks and events act more than ", kMostInstants,
                                            " times in one period of ", parts.period));
    const double first = offset - period * std::floor((offset + tolerance) / period);
    for (int k = 0; k < times; ++k) {
      const double time = first + k * period;
      auto at = due.lower_bound(time - tolerance);
      if (at == due.end() || at->first > time + tolerance)
        at = due.emplace(time, std::vector<bool>(running.size())).first;
      at->second[i] = true;
    }
  }
  std::map<std::vector<bool>, LinearParts::Instant> known;
  for (const auto& [time, acts] : due) {
    const auto [entry, is_new] = known.try_emplace(acts);
    LinearParts::Instant& instant = entry->second;
    const auto split = acts.begin() + static_cast<std::ptrdiff_t>(beats);
    if (is_new && std::count(acts.begin(), split, true) > 0) {
      const absl::StatusOr<Matrix> ticked = std::count(acts.begin(), split, false) == 0
                                                ? slopes
                                                : probe.Slopes({acts.begin(), split});
      if (!ticked.ok()) return ticked.status();
      instant.tick = static_cast<int>(parts.updates.size());
      parts.updates.emplace_back(ticked->middleRows(first_held_row, parts.h));
    }
    if (is_new && std::count(split, acts.end(), true) > 0) {
      instant.jump = static_cast<int>(parts.updates.size());
      Matrix& after = parts.updates.emplace_back(Matrix::Identity(parts.x, slopes.cols()));
      for (std::size_t j = 0; j < probe.jumps.size(); ++j) {
        for (const auto& [state, row] : probe.jumps[j].rows) {
          if (acts[beats + j]) after.row(state) = slopes.row(row);
        }
      }
    }
    instant.time = time;
    parts.instants.push_back(instant);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<double> PeriodsIn(double sample_time, double period) {
  const double count = std::rint(sample_time / period);
  if (count >= 1 && std::abs(count * period - sample_time) <= 1e-9 * sample_time) return count;
  return absl::InvalidArgumentError(Cat(base::Mention("sample_time"), " must be a multiple of ",
                                        period, ", the period of the model's clocks and events"));
}

absl::StatusOr<LinearParts> PartsAt(const Question& question, const Vector& state,
                                    const PartsWanted& wanted) {
  const Statics& statics = question.subject.statics;
  Probe probe(question, state, wanted);
  const absl::StatusOr<Matrix> slopes = probe.Slopes(std::vector(statics.beats.size(), true));
  if (!slopes.ok()) return slopes.status();
  if (absl::Status status = CheckEventsRest(probe); !status.ok()) return status;

  LinearParts parts;
  parts.x = statics.variables;
  parts.w = statics.delayed;
  parts.h = statics.held;
  const Index n = statics.size();
  const Index first_signal = parts.x + statics.unknowns;
  const Index outputs = std::ssize(question.outputs);
  parts.paths = question.paths;
  parts.paths.erase(parts.paths.begin() + parts.x, parts.paths.begin() + first_signal);
  for (const PlantInput& input : wanted.inputs) parts.paths.push_back(input.path);
  parts.values.resize(slopes->cols());
  parts.values << state.head(parts.x), state.tail(n - first_signal),
      probe.point.tail(std::ssize(wanted.inputs));
  parts.rates = slopes->topRows(parts.x);
  parts.signals = slopes->middleRows(first_signal, parts.w);
  parts.outputs = slopes->middleRows(n, outputs);
  parts.output_values = probe.values.values.segment(n, outputs);
  parts.lags = probe.values.values.segment(n + outputs, parts.w);
  if (!parts.lags.allFinite() || (parts.lags.array() < 0).any() || !parts.output_values.allFinite())
    return absl::FailedPreconditionError(
        "at the equilibrium, an output is undefined or the length of a delay is negative");

  std::vector<std::pair<double, double>> running;
  std::vector<double> periods;
  const auto add = [&](const std::string& path, double period, double offset) {
    running.emplace_back(period < wanted.stopped ? period : 0, std::fmod(offset, period));
    if (period >= wanted.stopped) return;
    periods.push_back(period);
    if (period > parts.slowest)
      std::tie(parts.slowest, parts.slowest_path) = std::tie(period, path);
  };
  for (const Statics::Beat& beat : statics.beats) add(beat.path, beat.period, beat.offset);
  for (const Probe::Jump& jump : probe.jumps) add(jump.path, jump.period, 0);
  for (const int beat : statics.beat_of_held) {
    parts.periods.push_back(running[beat].first);
    parts.offsets.push_back(running[beat].second);
  }
  if (wanted.only_outputs) return parts;
  const absl::StatusOr<CommonPeriod> common = FindCommonPeriod(periods);
  if (!common.ok()) return common.status();
  parts.period = common->length;
  if (wanted.sample_time && parts.period > 0) {
    const absl::StatusOr<double> count = PeriodsIn(*wanted.sample_time, parts.period);
    if (!count.ok()) return count.status();
    parts.period *= *count;
  } else if (wanted.sample_time) {
    parts.period = *wanted.sample_time;
  }
  if (parts.period == 0) return parts;
  const absl::Status status = AddInstants(probe, *slopes, first_signal + parts.w, running, parts);
  if (!status.ok()) return status;
  return parts;
}

}  // namespace malkus::control
