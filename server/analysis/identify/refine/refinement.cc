#include "server/analysis/identify/refine/refinement.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "server/analysis/calibrate/search/descent.h"
#include "server/analysis/calibrate/search/horizon.h"
#include "server/analysis/calibrate/search/linearisation.h"
#include "server/analysis/calibrate/search/weights.h"
#include "server/analysis/identify/algebra/indices.h"
#include "server/analysis/identify/algebra/simd.h"
#include "server/analysis/identify/prepare/statistics.h"
#include "server/analysis/identify/prepare/window_width.h"
#include "server/analysis/identify/refine/superset.h"

namespace malkus::identify {
namespace {

// Errors that are smooth still count as so many independent ones.
constexpr double kFewestIndependent = 15;
// Of the variance: the mean squares that may come from a solver, and from interpolating an input.
constexpr double kErrorOfSolver = 1e-10;
constexpr double kErrorOfInput = 1e-6;
// These bound the work: the rows of all runs together, and their steps times the numbers in a step.
// The second is some seconds, and a step has the overhead of the third.
constexpr std::size_t kMostSimulatedRows = 5000;
constexpr std::int64_t kMostSimulatedWork = 30'000'000;
constexpr std::int64_t kNumbersOfOverhead = 60;
// A state's dead time keeps a history of each number, which makes a step so many times dearer.
constexpr std::int64_t kCostOfHistory = 10;
// Chaos needs multiple shooting, which is dearer. It gets so many half-widths of a window, which
// are some dozen swings.
constexpr std::size_t kHalfWidthsOfChaos = 25;
// No regular swing makes so much of a relative change, within the rows that are run.
constexpr double kAmplificationOfChaos = 1e3;
// A descent ends within a third of a standard error, or after so many runs.
constexpr double kToleranceOfDescent = 0.1;
constexpr int kTrialsOfDescent = 20;
constexpr int kMostChanges = 16;
constexpr int kMostFailedChanges = 3;

// Some of a superset's terms, fitted.
struct Selection {
  std::vector<bool> active;  // For each slot.
  calibrate::Fit fit;
  Record record;
};

// How many of the residuals say as much as one independent residual would: their autocorrelation
// time, up to the first lag that noise may as well have given. One that swings counts by its first.
double RedundancyOf(std::span<const double> residuals) {
  const std::size_t count = residuals.size();
  const auto covariance = [&](std::size_t lag) {
    return std::transform_reduce(residuals.begin() + static_cast<std::ptrdiff_t>(lag),
                                 residuals.end(), residuals.begin(), 0.0);
  };
  const double variance = covariance(0);
  const double chance = 2.5 / std::sqrt(static_cast<double>(count));
  const double first = covariance(1) / variance;
  if (!(first > chance)) return 1;
  double time = 1;
  for (std::size_t lag = 1;
       time * kFewestIndependent < static_cast<double>(count) && lag < count / 4; ++lag) {
    const double correlation = covariance(lag) / variance;
    if (correlation < chance / 2) break;
    time += 2 * correlation;
  }
  return std::max(time, (1 + first) / (1 - first));
}

class Refiner {
 public:
  Refiner(Theory& theory, std::size_t most_rows, const Refinement& how, codegen::Cache& cache,
          base::Executor& executor)
      : theory_(theory),
        superset_(MakeSuperset(theory, most_rows)),
        simulator_(superset_.problem, cache, executor),
        columns_(EstimateNoise(theory.samples, theory.pieces, theory.samples.states)),
        how_(how) {
    const Samples& samples = theory.samples;
    for (int v = samples.states; v < samples.variables(); ++v) {
      if (samples.IsMeasured(v) && !samples.IsHeld(v)) least_error_ = kErrorOfInput;
    }
    if (superset_.stretches.empty()) return;
    calibrate::VectorXd values(superset_.problem.quantities.size());
    for (int j = 0; j < values.size(); ++j) values[j] = superset_.problem.quantities[j].guess;
    for (const Superset::Slot& slot : superset_.slots)
      guess_.active.push_back(values[slot.quantity] != 0);
    const bool has_history = std::ranges::any_of(samples.unmeasured, [&](const Unmeasured& each) {
      return each.kind == Unmeasured::Kind::kDeadTime &&
             samples.VariableNamed(each.source) < samples.states;
    });
    simulator_.Ration(
        kMostSimulatedWork / (has_history ? kCostOfHistory : 1) /
        (kNumbersOfOverhead + samples.states * std::ssize(superset_.problem.experiments[0].uses)));
    runs_ = !calibrate::Evaluate(simulator_, values, guess_.fit);
    if (runs_) simulator_.LimitSteps();
    for (int e = 0; e < std::ssize(guess_.fit.tracks); ++e) {
      calibrate::Segment& segment = guess_.fit.tracks[e].segments[0];
      if (segment.slopes.cols() == 0) simulator_.Run(e, values, segment);
      if (segment.slopes.rows() > 0)
        amplification_ =
            std::max(amplification_,
                     calibrate::Amplification(simulator_, guess_.fit, e, segment).maxCoeff());
    }
  }

  // Whether the theory's runs fail, or part from each other as under chaos.
  bool IsUnruly() const { return !runs_ || amplification_ > kAmplificationOfChaos; }

  std::optional<Record> Run() {
    std::optional<Selection> best = First();
    if (!best) return std::nullopt;
    // Where runs explain little, their derivatives say nothing of the right terms.
    if (best->record.Misfit() > 2 * kPoorFit) return std::move(best->record);
    std::vector<Selection> changes = Changes(*best);
    for (int done = 0, failed = 0;
         done < kMostChanges && failed < kMostFailedChanges && failed < std::ssize(changes);) {
      if (!(changes[failed].record.Excess(best->record) < 0)) break;
      Selection next = {changes[failed].active, best->fit, best->record};
      next.record.numbers = HUGE_VAL;
      if (!MoveTo(changes[failed].fit.values, next) || !(next.record.Excess(best->record) < 0)) {
        changes[failed++] = std::move(next);
        continue;
      }
      best = std::move(next);
      changes = Changes(*best);
      failed = 0;
      ++done;
    }
    Adopt(*best, changes);
    return std::move(best->record);
  }

 private:
  bool Reads(const std::vector<bool>& active, const Unmeasured& unmeasured) const {
    const int variable = theory_.samples.VariableNamed(unmeasured.name);
    for (std::size_t k = 0; k < active.size(); ++k) {
      if (active[k] && superset_.slots[k].term.Reads(variable)) return true;
    }
    return unmeasured.kind == Unmeasured::Kind::kRate;
  }

  // For each quantity: whether it has no effect on those terms' runs, or must stay 0.
  std::vector<bool> Idle(const std::vector<bool>& active) const {
    const Samples& samples = theory_.samples;
    std::vector<bool> idle(superset_.problem.quantities.size());
    for (std::size_t k = 0; k < active.size(); ++k)
      std::fill_n(idle.begin() + superset_.slots[k].quantity,
                  1 + superset_.slots[k].term.ConstantCount(), !active[k]);
    for (std::size_t k = 0; k < superset_.times.size(); ++k) {
      if (superset_.times[k] < 0 || Reads(active, samples.unmeasured[k])) continue;
      idle[superset_.times[k]] = true;
      for (const Superset::Start& start : superset_.starts) {
        if (samples.names[start.state] == samples.unmeasured[k].name) idle[start.quantity] = true;
      }
    }
    return idle;
  }

  void CountNumbers(const std::vector<bool>& active, Record& record) const {
    record.numbers = record.complexity = record.richness = 0;
    const double linear = ComplexityOfMonomial(1, theory_.Usable().size());
    Equation named;
    for (std::size_t k = 0; k < active.size(); ++k) {
      if (!active[k]) continue;
      const Formula& term = superset_.slots[k].term;
      // A term that another equation has needs only to be pointed at.
      const double complexity =
          named.HasTermsOf({{term}}) ? std::min(linear, term.complexity) : term.complexity;
      named.terms.push_back(term);
      record.numbers += 1 + term.ConstantCount();
      record.complexity += complexity;
      record.richness += std::max(0.0, complexity - linear);
    }
    // A lag has a time and a start. A rate has only a start, but a lag that does as much says more.
    for (const Unmeasured& each : theory_.samples.unmeasured) {
      if (Reads(active, each)) record.numbers += each.kind == Unmeasured::Kind::kRate ? 1.5 : 2;
    }
  }

  // A measurement's deviation, over that of its whole column.
  double LevelOf(const calibrate::Measurement& measurement) const {
    constexpr double kLeastLevel = 0.05;  // Bounds the weight of rows near zero.
    const ColumnNoise& column = columns_[superset_.channels[measurement.channel]];
    return how_.by_level ? std::max(kLeastLevel, column.noise.At(measurement.value) / column.sigma)
                         : 1;
  }

  // Sets the record, and weighs each channel by its error. True if that changes the weights much.
  bool Assess(Selection& selection) const {
    calibrate::Fit& fit = selection.fit;
    const std::vector<Record::Channel> before = std::exchange(selection.record, {}).channels;
    CountNumbers(selection.active, selection.record);
    selection.record.broken = fit.has_nodes();
    // The gaps between the segments of multiple shooting count as errors.
    const double defects = calibrate::SumOfDefects(fit);
    const double scale =
        1 + defects / (calibrate::SumOfSquares(superset_.problem, fit) - defects + 1);
    std::vector<std::vector<double>> residuals(superset_.channels.size());
    calibrate::ForEachFitted(
        superset_.problem, fit, [&](int, int, const calibrate::Measurement& each, double fitted) {
          residuals[each.channel].push_back((fitted - each.value) / LevelOf(each) /
                                            simulator_.channels()[each.channel].spread);
        });
    std::vector<double> changes;
    for (std::size_t c = 0; c < residuals.size(); ++c) {
      const auto count = static_cast<double>(residuals[c].size());
      const double error = scale * std::pow(RootMeanSquare(residuals[c]), 2);
      const double redundancy = RedundancyOf(residuals[c]);
      // White errors are noise, whatever its estimate. Correlated ones are not.
      const double noise = std::min(
          std::pow(columns_[superset_.channels[c]].sigma / simulator_.channels()[c].spread, 2),
          error / redundancy);
      selection.record.channels.push_back(
          {error + least_error_, redundancy > 1 || error > 4 * noise ? error - noise : 0,
           std::min(count, std::max(kFewestIndependent, count / redundancy))});
      if (!before.empty()) changes.push_back((error + least_error_) / before[c].error);
    }
    calibrate::WeighByLikelihood(simulator_, fit);
    calibrate::ForEachFitted(superset_.problem, fit,
                             [&](int e, int i, const calibrate::Measurement& each, double) {
                               fit.tracks[e].weights[i] =
                                   1 / (LevelOf(each) * simulator_.channels()[each.channel].spread *
                                        std::sqrt(selection.record.channels[each.channel].error));
                             });
    return !changes.empty() && std::ranges::max(changes) > 1.5 * std::ranges::min(changes);
  }

  // The channels' weights follow their errors, so the descent is repeated if those change much.
  void Descend(Selection& selection) {
    const calibrate::Descent descent = {Idle(selection.active), kToleranceOfDescent,
                                        kTrialsOfDescent};
    Assess(selection);
    for (int round = 0; round < 3; ++round) {
      calibrate::Descend(simulator_, calibrate::Coordinates(simulator_, selection.fit, false),
                         descent, selection.fit);
      if (!Assess(selection)) break;
    }
  }

  // A descent on whole runs, or if that may have ended in a false minimum, on a growing horizon.
  std::optional<Selection> First() {
    if (superset_.stretches.empty()) return std::nullopt;
    std::optional<Selection> whole;
    if (!IsUnruly()) {
      Descend(whole.emplace(guess_));
      const double poor =
          amplification_ > kAmplificationOfChaos / 10 ? kNegligible * kNegligible : kPoorFit;
      if (whole->record.Misfit() < poor) return whole;
    }
    if (!how_.may_shoot) return whole;
    Selection grown = guess_;
    if (!calibrate::GrowHorizon(simulator_, calibrate::Coordinates(simulator_, guess_.fit, false),
                                Idle(grown.active), grown.fit))
      return whole;
    Descend(grown);
    return !whole || grown.record.Excess(whole->record) < 0 ? grown : whole;
  }

  // Descends from those values. If a run fails there, only the dropped terms change at first.
  bool MoveTo(const calibrate::VectorXd& values, Selection& selection) {
    const calibrate::Fit before = selection.fit;
    std::optional<calibrate::Fit> best;
    for (const bool all : {true, false}) {
      calibrate::Fit fit = before;
      if (all) fit.values = values;
      for (std::size_t k = 0; k < selection.active.size(); ++k) {
        if (!selection.active[k]) fit.values[superset_.slots[k].quantity] = 0;
      }
      if (calibrate::Refresh(simulator_, fit)) continue;
      if (!best || calibrate::SumOfSquares(superset_.problem, fit) <
                       calibrate::SumOfSquares(superset_.problem, *best))
        best = std::move(fit);
    }
    if (!best) return false;
    selection.fit = *std::move(best);
    Descend(selection);
    return true;
  }

  // Those terms with one state's equation replaced, if the superset has all of its terms.
  std::optional<std::vector<bool>> WithEquation(std::vector<bool> active, int state,
                                                const Equation& equation) const {
    std::size_t found = 0;
    for (std::size_t k = 0; k < active.size(); ++k) {
      if (superset_.slots[k].state != state) continue;
      active[k] = equation.HasTermsOf({{superset_.slots[k].term}});
      found += active[k] ? 1 : 0;
    }
    return found == equation.terms.size() ? std::optional(std::move(active)) : std::nullopt;
  }

  // With a term added, dropped or exchanged, or with another of the weak form's equations.
  std::set<std::vector<bool>> Neighbours(const std::vector<bool>& from) const {
    std::set<std::vector<bool>> neighbours;
    for (std::size_t a = 0; a < from.size(); ++a) {
      for (std::size_t b = a; b < from.size(); ++b) {
        if (a != b && (from[a] == from[b] || superset_.slots[a].state != superset_.slots[b].state))
          continue;
        std::vector<bool> active = from;
        active[a] = !from[a];
        active[b] = !from[b];
        neighbours.insert(std::move(active));
      }
    }
    for (const int state : theory_.FreeStates()) {
      for (const Candidate& candidate : theory_.growths[state].candidates) {
        if (auto active = WithEquation(from, state, candidate.equation))
          neighbours.insert(*std::move(active));
      }
    }
    neighbours.erase(from);
    return neighbours;
  }

  // What the linearised runs promise for each of those, best first. Only
  // the values of each fit are set.
  std::vector<Selection> Changes(const Selection& from) const {
    const calibrate::MatrixXd triangle =
        calibrate::Linearisation(superset_.problem, from.fit).triangle();
    const int count = static_cast<int>(from.fit.values.size());
    const auto column = [&](const calibrate::VectorXd& values) {
      std::vector<double> padded(values.begin(), values.end());
      padded.resize(RoundUpToLanes(padded.size()));
      return padded;
    };
    const auto predict = [&](std::vector<bool> active) {
      Selection to = {std::move(active), {from.fit.values}, from.record};
      for (std::size_t k = 0; k < to.active.size(); ++k) {
        if (!to.active[k]) to.fit.values[superset_.slots[k].quantity] = 0;
      }
      Basis basis(column(-triangle.col(count) -
                         triangle.leftCols(count) * (to.fit.values - from.fit.values)));
      const std::vector<bool> idle = Idle(to.active);
      const std::vector<int> moved = IndicesWhere(
          count, [&](int j) { return !idle[j] && basis.Add(column(triangle.col(j))); });
      const std::vector<double> steps = basis.Solve();
      for (std::size_t i = 0; i < moved.size(); ++i) {
        const calibrate::Quantity& quantity = superset_.problem.quantities[moved[i]];
        to.fit.values[moved[i]] =
            std::clamp(to.fit.values[moved[i]] + steps[i], quantity.lower, quantity.upper);
      }
      CountNumbers(to.active, to.record);
      return std::pair(std::move(to), basis.SquaredResidual());
    };
    const auto now = static_cast<double>(RowCount(superset_.stretches) * superset_.channels.size());
    const double unchanged = predict(from.active).second;
    std::vector<Selection> changes;
    for (const std::vector<bool>& active : Neighbours(from.active)) {
      auto [to, squares] = predict(active);
      for (Record::Channel& channel : to.record.channels)
        channel.error = std::max(least_error_, channel.error * (1 + (squares - unchanged) / now));
      changes.push_back(std::move(to));
    }
    std::ranges::stable_sort(
        changes, {}, [&](const Selection& each) { return each.record.Excess(from.record); });
    return changes;
  }

  Equation EquationOf(const Selection& selection, int state) const {
    Equation equation;
    for (std::size_t k = 0; k < selection.active.size(); ++k) {
      const Superset::Slot& slot = superset_.slots[k];
      if (!selection.active[k] || slot.state != state) continue;
      equation.terms.push_back(slot.term);
      equation.coefficients.push_back(selection.fit.values[slot.quantity]);
      int quantity = slot.quantity;
      for (Atom& atom : equation.terms.back().atoms) {
        for (int i = 0; i < ConstantCount(atom.shape); ++i)
          atom.constants[i].value = selection.fit.values[++quantity];
      }
    }
    return equation;
  }

  // The weak form's candidates stay rivals, unless the runs have judged them or chosen other terms.
  void Adopt(const Selection& best, std::span<const Selection> changes) {
    for (const int state : theory_.FreeStates()) {
      std::vector<Candidate>& candidates = theory_.growths[state].candidates;
      Candidate chosen = {EquationOf(best, state), 0,
                          std::isfinite(candidates[0].cost) ? candidates[0].cost : 0};
      if (WithEquation(best.active, state, candidates[0].equation) != best.active)
        candidates.clear();
      std::erase_if(candidates, [&](const Candidate& each) {
        return WithEquation(best.active, state, each.equation).has_value();
      });
      candidates.insert(candidates.begin(), std::move(chosen));
      for (const Selection& change : changes) {
        const double excess = change.record.Excess(best.record);
        Equation other = EquationOf(change, state);
        if (excess < kOutOfTheRace && WithEquation(best.active, state, other) != best.active)
          candidates.push_back({std::move(other), candidates[0].chi2, candidates[0].cost + excess});
      }
    }
    Samples& samples = theory_.samples;
    // Rows that are few for the signal look noisier than they are.
    for (std::size_t c = 0; c < superset_.channels.size(); ++c) {
      const int state = superset_.channels[c];
      const double error =
          std::sqrt(best.record.channels[c].error) * simulator_.channels()[c].spread;
      if (2 * error < columns_[state].sigma) samples.hidden_noise[samples.names[state]] = error;
    }
    const std::vector<Piece> spans = Spans(theory_.pieces);
    for (std::size_t k = 0; k < superset_.times.size(); ++k) {
      Unmeasured each = samples.unmeasured[k];
      if (superset_.times[k] >= 0) each.time = Rounded(best.fit.values[superset_.times[k]]);
      for (const auto& [state, row, quantity] : superset_.starts) {
        if (const Piece& span = PieceOf(spans, row);
            samples.names[state] == each.name && row == span.begin)
          each.starts[span.trajectory] = best.fit.values[quantity];
      }
      theory_.Set(std::move(each));
    }
  }

  Theory& theory_;
  const Superset superset_;
  calibrate::Simulator simulator_;
  std::vector<ColumnNoise> columns_;
  Refinement how_;
  double least_error_ = kErrorOfSolver;
  // The theory as it came, whether it runs, and the largest relative change of its runs for one of
  // a quantity.
  Selection guess_;
  bool runs_ = false;
  double amplification_ = 0;
};

}  // namespace

double Record::Misfit() const { return std::ranges::max(channels, {}, &Channel::misfit).misfit; }

// If the better errors are white, they tell how many independent ones there are. Otherwise more
// numbers may only have chopped them up, and the smoother count. If those are few, the equations
// only approximate. Linear terms then do least harm away from the data, and others most.
double Record::Excess(const Record& other) const {
  constexpr double kErrorsOfApproximation = 50;
  std::vector<double> counts;
  for (std::size_t c = 0; c < channels.size(); ++c) {
    const auto& [better, worse] =
        std::minmax(channels[c], other.channels[c],
                    [](const Channel& a, const Channel& b) { return a.error < b.error; });
    counts.push_back(2 * better.misfit < better.error
                         ? better.independent
                         : std::min(better.independent, worse.independent));
  }
  const bool approximate = std::ranges::min(counts) < kErrorsOfApproximation;
  double excess = approximate ? 2 * (richness - other.richness) : complexity - other.complexity;
  double mean_count = 0;
  for (std::size_t c = 0; c < channels.size(); ++c) {
    const double count = approximate ? std::min(counts[c], kErrorsOfApproximation) : counts[c];
    excess += count * std::log(channels[c].error / other.channels[c].error);
    mean_count += count / static_cast<double>(channels.size());
  }
  return excess + (numbers - other.numbers) * (std::log(mean_count) + kPriceOfAnyTerm);
}

std::optional<Record> Refine(Theory& theory, const Refinement& how, codegen::Cache& cache,
                             base::Executor& executor) {
  const std::size_t few = kHalfWidthsOfChaos * std::max(theory.half_width(), kNarrowHalfWidth);
  {
    Refiner refiner(theory, kMostSimulatedRows, how, cache, executor);
    if (refiner.IsUnruly() && !(how.if_unruly && how.may_shoot)) return std::nullopt;
    if (!refiner.IsUnruly() || theory.samples.t.size() <= few) return refiner.Run();
  }
  std::optional<Record> record = Refiner(theory, few, how, cache, executor).Run();
  if (record) record->whole = false;
  return record;
}

}  // namespace malkus::identify
