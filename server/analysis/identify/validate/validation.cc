#include "server/analysis/identify/validate/validation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iterator>
#include <numeric>
#include <random>
#include <utility>

#include "server/analysis/identify/prepare/statistics.h"
#include "server/analysis/identify/prepare/window_width.h"
#include "server/analysis/identify/validate/surrogate_runner.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

// A quarter is long enough to forecast in, and the rest still give the coefficients.
constexpr int kFolds = 4;
// A fold cannot be spared if the others hold less of an equation's signal than this share of its
// own.
constexpr double kSparable = 0.05;
// These bound the work. The median of so many forecasts is known to a fifth.
constexpr std::size_t kForecasts = 40;
constexpr std::size_t kMostTrajectories = 8;
constexpr std::size_t kLongRuns = 5;
constexpr std::size_t kMostAssimilatedStates = 20;
constexpr std::size_t kMostPooledRows = 60'000;
// A forecast is wrong once its error passes this share of the signal's spread, as a plot would
// show.
constexpr double kTolerance = 0.2;
// It is followed for so many rows, or so many times as long as persistence holds. Either is far
// past what the verdict asks.
constexpr std::size_t kLongestForecast = 5000;
constexpr std::size_t kMostSkill = 50;
// The halves of steady data lie within this distance, which is a little more than agreement.
constexpr double kSteadyDrift = 0.3;
// Halves that differ by more hold a transient, and tell nothing of the luck of a run.
constexpr double kMostAllowance = 0.4;
// A start is in doubt by about this share of the signal's spread.
constexpr double kStartNudge = kNegligible;
// Runs from anywhere in the data's range: so many, for so many rows. A part of the range that is a
// fifth of it then goes unseen once in 35 times.
constexpr int kOtherStarts = 16;
constexpr std::size_t kRowsFromOtherStarts = 1000;

using Pools = std::vector<std::vector<double>>;  // Values of each state.

// The mean distance between the quantiles.
double Wasserstein(std::vector<double> a, std::vector<double> b) {
  constexpr std::size_t kQuantiles = 500;  // They give it to a hundredth of a deviation.
  if (a.empty() || b.empty()) return 0;
  std::ranges::sort(a);
  std::ranges::sort(b);
  double sum = 0;
  for (std::size_t q = 1; q < 2 * kQuantiles; q += 2) {
    sum += std::abs(a[q * a.size() / (2 * kQuantiles)] - b[q * b.size() / (2 * kQuantiles)]);
  }
  return sum / kQuantiles;
}

Spread SpreadOfAll(const std::vector<double>& values) {
  return SpreadOf(values, {{Piece{0, values.size()}}});
}

// The sum of squares that a factor's columns account for.
double Explained(const Factor& factor) {
  return std::pow(factor.ColumnNorm(factor.columns()), 2) - factor.SquaredResidual();
}

// A long run of the surrogate, which goes on for `more` rows than the data have left.
struct Trial {
  std::vector<double> start;
  Piece rows;
  std::size_t more = 0;
  Pools values;
};

class Validator {
 public:
  // Judges the fit on those pieces of the samples.
  Validator(const Samples& samples, std::span<const Piece> pieces, const Library& library,
            const Regression& fit, codegen::Cache& cache, base::Executor& executor)
      : samples_(samples),
        pieces_(pieces),
        library_(library),
        fit_(fit),
        cache_(cache),
        executor_(executor),
        measured_(samples.MeasuredStates()),
        columns_(EstimateNoise(samples, pieces, samples.states)),
        half_widths_(HalfWidths(samples, pieces, columns_, 0)),
        used_(samples.t.size()),
        spans_(Spans(pieces)) {
    for (const Piece& piece : pieces)
      std::fill_n(used_.begin() + static_cast<std::ptrdiff_t>(piece.begin), piece.size(), true);
    // The fitted rows set the scale, since other rows may lie at rest.
    for (int s = 0; s < samples.states; ++s) {
      const double deviation = SpreadOf(samples.x[s], fit.pieces).deviation;
      spreads_.push_back(LessNoise(deviation, s));
      if (s >= measured_) continue;
      evidence_.states.push_back(
          {.noise = deviation > 0 ? columns_[s].sigma / deviation : 0, .spread = spreads_[s]});
    }
  }

  // `refit` is the fit itself if it has seen the pieces, and must then forecast each part without
  // it.
  Evidence Run(Regression* refit) {
    const std::vector<SurrogateRunner::Coefficients> folds =
        refit != nullptr ? RefitWithoutEachFold(*refit) : std::vector(kFolds, fit_.coefficients);
    const std::size_t count = std::min(spans_.size(), kMostTrajectories);
    for (std::size_t i = 0; i < count; ++i) {
      const Piece& span = spans_[count == 1 ? 0 : i * (spans_.size() - 1) / (count - 1)];
      SurrogateRunner runner = RunnerAlong(span);
      const std::size_t starts = std::max<std::size_t>(2, kForecasts / (kFolds * count));
      for (int fold = 0; fold < kFolds; ++fold) {
        executor_.Report("validating", (static_cast<double>(i) + fold / (kFolds + 1.0)) /
                                           static_cast<double>(count));
        const Piece rows = Fold(span, fold);
        for (std::size_t start = 0; start < starts; ++start) {
          Forecast(runner, folds[fold],
                   {rows.begin + start * rows.size() / (2 * starts), rows.end, span.trajectory});
        }
      }
      RunLong(runner, span, std::max<std::size_t>(2, kLongRuns / count));
      RunFromOtherStarts(runner, span, kOtherStarts / static_cast<int>(count));
    }
    SummariseForecasts();
    SummariseRuns();
    return std::move(evidence_);
  }

 private:
  struct Outcome {
    double horizon;
    double persistence;
    bool lasted;
  };

  // What is compared along one trajectory.
  struct LongRun {
    Pools data;
    Pools simulated;
  };

  SurrogateRunner RunnerAlong(const Piece& span) const {
    return {samples_, library_, fit_.coefficients, PiecesOf(pieces_, span.trajectory),
            cache_,   executor_};
  }

  // Where little but noise is there, what is left of it would be luck.
  double LessNoise(double deviation, int state) const {
    const double sigma = columns_[state].sigma;
    if (sigma >= kMostlyNoise * deviation) return deviation;
    return std::sqrt(deviation * deviation - sigma * sigma);
  }

  static Piece Fold(const Piece& span, int fold) {
    const auto edge = [&](int f) { return span.begin + (f * span.size() + kFolds - 1) / kFolds; };
    return {edge(fold), edge(fold + 1), span.trajectory};
  }

  std::vector<SurrogateRunner::Coefficients> RefitWithoutEachFold(Regression& refit) {
    const Grouping quarters = {kFolds, [&](std::size_t row) {
                                 const Piece& span = PieceOf(spans_, row);
                                 return static_cast<int>(kFolds * (row - span.begin) / span.size());
                               }};
    std::vector<SurrogateRunner::Coefficients> folds(kFolds);
    for (int state = 0; state < samples_.states; ++state) {
      std::vector<int> terms = fit_.Candidates(state);
      std::erase_if(terms, [&](int term) { return fit_.coefficients[state][term] == 0; });
      const std::vector<Factor> factors = refit.Factors(state, terms, quarters);
      for (int fold = 0; fold < kFolds; ++fold) {
        Factor others(terms.size());
        for (int f = 0; f < kFolds; ++f) {
          if (f != fold) others.Add(factors[f]);
        }
        others.Finish();
        // Data that come to rest have all their information in one quarter, which cannot be spared.
        const bool indispensable = Explained(others) < kSparable * Explained(factors[fold]);
        all_held_out_ = all_held_out_ && !indispensable;
        std::vector<double>& xi = folds[fold].emplace_back(fit_.coefficients[state]);
        if (indispensable) continue;
        // The fit may have been refined by simulation, so only the change of the solution counts.
        const std::vector<double> without = others.Solve();
        others.Add(factors[fold]);
        others.Finish();
        const std::vector<double> with = others.Solve();
        for (std::size_t k = 0; k < terms.size(); ++k) xi[terms[k]] += without[k] - with[k];
      }
    }
    return folds;
  }

  // Moves the first of the rows on to one in use, and gives the states there. If they are noisy,
  // they come from a quartic through the rows on both sides.
  std::optional<std::vector<double>> Start(Piece& rows) const {
    const auto piece = std::ranges::upper_bound(pieces_, rows.begin, {}, &Piece::end);
    if (piece == pieces_.end()) return std::nullopt;
    constexpr std::size_t kCoefficients = 5;
    std::size_t reach = evidence_.IsNoisy()
                            ? std::min(half_widths_[rows.trajectory] / 2, (piece->size() - 1) / 2)
                            : 0;
    if (2 * reach <= kCoefficients) reach = 0;
    rows.begin = std::max(rows.begin, piece->begin + reach);
    if (rows.begin + 2 > rows.end) return std::nullopt;
    const std::size_t last = std::min(rows.begin + reach, piece->end - 1);
    std::vector<double> states;
    for (int s = 0; s < samples_.states; ++s) {
      states.push_back(samples_.x[s][rows.begin]);
      if (last - (rows.begin - reach) <= kCoefficients) continue;
      Factor quartic(kCoefficients);
      for (std::size_t row = rows.begin - reach; row <= last; ++row) {
        const double d = (samples_.t[row] - samples_.t[rows.begin]) /
                         (samples_.t[last] - samples_.t[rows.begin - reach]);
        const std::array<double, kCoefficients + 1> terms = {
            1, d, d * d, d * d * d, d * d * d * d, samples_.x[s][row] - states[s]};
        quartic.AddRow(terms.data());
      }
      quartic.Finish();
      states[s] += quartic.Solve()[0];
    }
    return states;
  }

  // Even a smoothed start is far enough off to spoil a forecast by the true equations. So the start
  // is fitted to the opening rows by Gauss-Newton steps, and the forecast begins at their end.
  void Assimilate(SurrogateRunner& runner, const SurrogateRunner::Coefficients& coefficients,
                  Piece& rows, std::vector<double>& start) const {
    constexpr std::size_t kFewestRows = 8;  // They take two thirds off the noise.
    constexpr int kSteps = 2;               // The problem is nearly linear.
    // The equations are not exact, so no state counts as more exact than this share of its spread.
    constexpr double kLeastError = kNegligible / 5;
    const Piece opening = {
        rows.begin, rows.begin + std::min(2 * half_widths_[rows.trajectory], rows.size() / kFolds),
        rows.trajectory};
    const std::size_t count = start.size();
    const bool in_doubt = evidence_.IsNoisy() || measured_ < samples_.states;
    if (!in_doubt || opening.size() < kFewestRows || count > kMostAssimilatedStates) return;
    // The run's errors, in units of the noise. Empty if it fails.
    std::vector<double> last;
    const auto errors = [&](const std::vector<double>& from) {
      std::vector<double> found;
      const auto failure =
          runner.Run(coefficients, from, opening, 0, [&](std::size_t row, auto states) {
            for (int s = 0; used_[row] && s < measured_; ++s) {
              if (spreads_[s] > 0)
                found.push_back((samples_.x[s][row] - states[s]) /
                                std::max(columns_[s].sigma, kLeastError * spreads_[s]));
            }
            last.assign(states.begin(), states.end());
            return true;
          });
      return failure ? std::vector<double>() : found;
    };
    constexpr double kNudge = 1e-4;  // Of a state's spread: far above the solver's error.
    std::vector<double> guess = start;
    double least = HUGE_VAL;
    for (int step = 0;; ++step) {
      const std::vector<double> now = errors(guess);
      const double squares = std::inner_product(now.begin(), now.end(), now.begin(), 0.0);
      if (now.empty() || squares >= least) return;
      least = squares;
      start = last;
      rows.begin = opening.end - 1;
      if (step == kSteps) return;
      std::vector<double> columns;
      for (std::size_t s = 0; s < count; ++s) {
        std::vector<double> nudged = guess;
        nudged[s] += kNudge * spreads_[s];
        const std::vector<double> moved = errors(nudged);
        if (moved.empty()) return;
        std::ranges::transform(now, moved, std::back_inserter(columns), std::minus());
      }
      columns.insert(columns.end(), now.begin(), now.end());
      Factor factor(count);
      for (std::size_t i = 0; i < now.size(); ++i) factor.AddRow(&columns[i], now.size());
      factor.Finish();
      const std::vector<double> nudges = factor.Solve();
      for (std::size_t s = 0; s < count; ++s) guess[s] += nudges[s] * kNudge * spreads_[s];
    }
  }

  // Follows a forecast's mean squared error. The noise's share is taken off, and what is left is
  // averaged over as many rows as it takes to tell it from noise.
  bool StillRight(std::size_t row, std::span<const double> states, double& error) const {
    if (!used_[row]) return true;
    double squares = 0;
    double noise = 0;
    int count = 0;
    for (int s = 0; s < measured_; ++s) {
      if (spreads_[s] == 0) continue;
      squares += std::pow((states[s] - samples_.x[s][row]) / spreads_[s], 2);
      noise += std::pow(columns_[s].sigma / spreads_[s], 2);
      ++count;
    }
    constexpr double kRowsForNoise = 10;  // Where it is as large as the tolerance.
    const double memory = 1 + kRowsForNoise * noise / (count * kTolerance * kTolerance);
    error += ((squares - noise) / count - error) / memory;
    return !(error > kTolerance * kTolerance);
  }

  void Forecast(SurrogateRunner& runner, const SurrogateRunner::Coefficients& coefficients,
                Piece rows) {
    std::optional<std::vector<double>> start = Start(rows);
    if (!start) return;
    Assimilate(runner, coefficients, rows, *start);
    const std::vector<double>& t = samples_.t;
    double error = 0;
    std::size_t moved = rows.begin + 1;
    while (moved < rows.end && StillRight(moved, *start, error)) ++moved;
    base::Poll();
    rows.end = std::min(rows.end,
                        rows.begin + std::max(kLongestForecast, kMostSkill * (moved - rows.begin)));
    error = 0;
    std::size_t reached = rows.begin;
    bool right = true;
    const auto failure =
        runner.Run(coefficients, *start, rows, 0, [&](std::size_t row, auto states) {
          reached = row;
          return right = row == rows.begin || StillRight(row, states, error);
        });
    const Outcome outcome = {t[reached] - t[rows.begin],
                             t[std::min(moved, rows.end - 1)] - t[rows.begin], right && !failure};
    // Where the data stand still, a forecast shows nothing by being right.
    (moved == rows.end && outcome.lasted ? idle_ : outcomes_).push_back(outcome);
  }

  void SummariseForecasts() {
    const std::vector<Outcome>& outcomes = outcomes_.empty() ? idle_ : outcomes_;
    if (outcomes.empty()) return;
    std::vector<double> horizons, persistences;
    for (const Outcome& outcome : outcomes) {
      horizons.push_back(outcome.horizon);
      persistences.push_back(outcome.persistence);
    }
    evidence_.forecasts = {
        .count = static_cast<int>(outcomes.size()),
        .horizon = Quantile(horizons, 0.5),
        .lower_bound =
            2 * std::ranges::count(outcomes, true, &Outcome::lasted) >= std::ssize(outcomes),
        .persistence = Quantile(persistences, 0.5),
        .held_out = all_held_out_};
  }

  // Every `stride`th row in use.
  Pools Values(const Piece& rows, std::size_t stride) const {
    Pools pools(samples_.states);
    for (std::size_t row = rows.begin; row < rows.end; row += stride) {
      for (int s = 0; used_[row] && s < samples_.states; ++s)
        pools[s].push_back(samples_.x[s][row]);
    }
    return pools;
  }

  static void Append(const Pools& from, Pools& to) {
    for (std::size_t s = 0; s < to.size(); ++s)
      to[s].insert(to[s].end(), from[s].begin(), from[s].end());
  }

  // Whether both halves of the rows have much the same distribution.
  bool MeasureDrift(const Piece& span, std::size_t stride) {
    const std::size_t middle = span.begin + span.size() / 2;
    const Pools early = Values({span.begin, middle}, stride);
    const Pools late = Values({middle, span.end}, stride);
    bool steady = true;
    for (int s = 0; s < measured_; ++s) {
      base::Poll();
      const double drift = spreads_[s] > 0 ? Wasserstein(early[s], late[s]) / spreads_[s] : 0;
      evidence_.states[s].drift = std::max(evidence_.states[s].drift, drift);
      steady = steady && drift < kSteadyDrift;
    }
    return steady;
  }

  // Whether a run swings like its twin from a slightly other start, in each eighth of its rows.
  // After a chaotic transient, or from between two basins, even the true equations may end
  // elsewhere than the data. A drift of the phase does not count.
  bool IsDecided(SurrogateRunner& runner, const Trial& run, std::size_t stride) const {
    constexpr std::size_t kParts = 8;
    std::vector<double> start = run.start;
    for (int s = 0; s < samples_.states; ++s) start[s] += kStartNudge * spreads_[s];
    const auto [twin, failure] = Simulate(runner, start, run.rows, stride, run.more);
    return failure || SwingAlike(run.values, twin, kParts);
  }

  bool SwingAlike(const Pools& a, const Pools& b, std::size_t parts) const {
    for (int s = 0; s < measured_ && std::min(a[s].size(), b[s].size()) >= parts; ++s) {
      for (std::size_t i = 0; i < parts; ++i) {
        const auto of_part = [&](const std::vector<double>& values) {
          const Piece part = {i * values.size() / parts, (i + 1) * values.size() / parts};
          return SpreadOf(values, {&part, 1});
        };
        const Spread own = of_part(a[s]);
        const Spread other = of_part(b[s]);
        if (std::hypot(own.mean - other.mean, own.deviation - other.deviation) >
            kAgreeing.distance * spreads_[s])
          return false;
      }
    }
    return true;
  }

  // Data that settle after a brief chaotic transient look steady. A run from within the transient
  // is left out if chance has sent it elsewhere than the last, whose end is no matter of chance.
  Pools Pool(SurrogateRunner& runner, const std::vector<Trial>& runs, std::size_t stride) const {
    Pools all(samples_.states);
    std::optional<bool> settles;
    for (const Trial& run : runs) {
      const bool strays = !SwingAlike(run.values, runs.back().values, 1);
      if (strays && !settles) settles = IsDecided(runner, runs.back(), stride);
      if (!strays || !*settles || IsDecided(runner, run, stride)) Append(run.values, all);
    }
    return all;
  }

  // If the data are steady, time does not matter, so every run lasts as long as they do, and all
  // are pooled to even out the luck of chaos. Otherwise one run is compared with the data of its
  // own times: the first, or the last if chance decides only the first. No disagreement earns
  // another try.
  void RunLong(SurrogateRunner& runner, const Piece& span, std::size_t starts) {
    // A prime is unlikely to keep step with a periodic signal.
    std::size_t stride = 1;
    for (const std::size_t prime : {3, 7, 17, 37, 79, 163, 331, 673, 1361, 2729, 5471}) {
      if (span.size() / stride > kMostPooledRows) stride = prime;
    }
    const bool steady = MeasureDrift(span, stride);
    const bool pooled = steady && runner.autonomous() && spans_.size() == 1;
    std::optional<LongRun> compared;
    std::optional<std::pair<int, Evidence::State>> ending;
    bool decided = false;
    std::vector<Trial> to_pool;
    for (std::size_t i = 0; i < starts; ++i) {
      Piece rows = {span.begin + i * span.size() / (starts + 1), span.end, span.trajectory};
      const std::optional<std::vector<double>> start = Start(rows);
      if (!start) continue;
      const bool first = evidence_.runs++ == 0;
      if (first) evidence_.first_row = rows.begin;
      const std::size_t more = pooled ? span.size() - rows.size() : 0;
      auto [pools, failure] =
          Simulate(runner, *start, rows, stride, more, first ? &evidence_.opening : nullptr);
      if (failure) {
        const bool within = failure->t <= samples_.t[span.end - 1];
        if (!evidence_.failure || (within && evidence_.failed_within_data == 0))
          evidence_.failure = failure;
        ++(within ? evidence_.failed_within_data : evidence_.failed_beyond_data);
        continue;
      }
      // The median, since one run may be held up and another come to rest.
      const double duration =
          samples_.t[span.end - 1] - samples_.t[pooled ? span.begin : rows.begin];
      const double pace = runner.solve_seconds() / duration;
      paces_.insert(std::ranges::upper_bound(paces_, pace), pace);
      evidence_.seconds_per_time = paces_[(paces_.size() - 1) / 2];
      const Trial run{*start, rows, more, std::move(pools)};
      if (pooled) to_pool.push_back(run);
      if (decided || (compared && i + 1 < starts)) continue;
      decided = steady || IsDecided(runner, run, stride);
      if (compared && !decided) continue;
      if (compared)
        evidence_.late_start =
            std::max(evidence_.late_start.value_or(-HUGE_VAL), samples_.t[rows.begin]);
      compared = {Values(pooled ? span : rows, stride), run.values};
      ending = Ending(*compared);
    }
    if (!compared) return;
    if (pooled) compared->simulated = Pool(runner, to_pool, stride);
    KeepWorse(ending, evidence_.ending);
    long_runs_.push_back(*std::move(compared));
  }

  static void KeepWorse(const std::optional<std::pair<int, Evidence::State>>& ending,
                        std::optional<std::pair<int, Evidence::State>>& worst) {
    if (ending && (!worst || ending->second.Ratio() > worst->second.Ratio())) worst = ending;
  }

  // Where a swing dies away or builds up, the halves of the data differ for a reason, and a run
  // must end as they do.
  std::optional<std::pair<int, Evidence::State>> Ending(const LongRun& run) const {
    constexpr double kClearTrend = 1.5;  // From the first quarter to the last.
    const auto of_quarter = [](const std::vector<double>& values, int quarter) {
      const Piece rows = Fold({0, values.size()}, quarter);
      return SpreadOf(values, {&rows, 1});
    };
    std::optional<std::pair<int, Evidence::State>> worst;
    for (int s = 0; s < measured_; ++s) {
      if (run.data[s].size() < kFolds * kFolds || spreads_[s] == 0) continue;
      std::array<double, kFolds> data;
      for (int f = 0; f < kFolds; ++f) {
        const auto [mean, deviation] = of_quarter(run.data[s], f);
        const double sigma = columns_[s].noise.At(std::hypot(mean, deviation));
        data[f] = std::sqrt(std::max(0.0, deviation * deviation - sigma * sigma));
      }
      const auto [least, most] = std::minmax(data.front(), data.back());
      if (most < kClearTrend * least ||
          !(std::ranges::is_sorted(data) || std::ranges::is_sorted(data, std::greater())))
        continue;
      const auto [mean, deviation] = of_quarter(run.simulated[s], kFolds - 1);
      if (std::abs(deviation - data.back()) > columns_[s].noise.At(mean))
        KeepWorse({{s, {.spread = spreads_[s], .data_std = data.back(), .std = deviation}}}, worst);
    }
    return worst;
  }

  // The starts lie within what both the data and the last long run cover, since noise may take the
  // data where the system never goes.
  void RunFromOtherStarts(SurrogateRunner& runner, Piece rows, int count) {
    if (long_runs_.empty() || long_runs_.back().data[0].empty()) return;
    const LongRun& run = long_runs_.back();
    rows.end = std::min(rows.end, rows.begin + kRowsFromOtherStarts);
    // The standard fixes this generator's output, though not that of its distributions.
    std::mt19937 random(rows.trajectory);
    for (int i = 0; i < count; ++i) {
      std::vector<double> start;
      for (int s = 0; s < samples_.states; ++s) {
        const auto [low, high] = std::ranges::minmax(run.data[s]);
        const auto [run_low, run_high] = std::ranges::minmax(run.simulated[s]);
        start.push_back(std::lerp(std::clamp(run_low, low, high), std::clamp(run_high, low, high),
                                  static_cast<double>(random()) / std::mt19937::max()));
      }
      ++evidence_.other_starts;
      const auto failure =
          runner.Run(fit_.coefficients, start, rows, 0, [](auto, auto) { return true; });
      if (!failure || RunsAwayItself(run.data)) continue;
      if (evidence_.failed_from_other_starts++ == 0) evidence_.bad_start = std::move(start);
    }
  }

  // Whether the data of some state end by leaving their range ever faster.
  bool RunsAwayItself(const Pools& data) const {
    return std::ranges::any_of(std::span(data).first(measured_), [](const std::vector<double>& x) {
      const auto [low, high] = std::ranges::minmax(x);
      const double late = std::abs(x.back() - x[x.size() / 2]);
      return 3 * late > 2 * (high - low) && 2 * std::abs(x[x.size() / 2] - x.front()) < late &&
             std::abs(x.back() - x[3 * x.size() / 4]) > late / 2;
    });
  }

  // The counterpart of Values() for a run from `start`, which goes on for `more` rows.
  std::pair<Pools, std::optional<solve::Failure>> Simulate(SurrogateRunner& runner,
                                                           const std::vector<double>& start,
                                                           const Piece& rows, std::size_t stride,
                                                           std::size_t more = 0,
                                                           Pools* opening = nullptr) const {
    Pools pools(samples_.states);
    if (opening != nullptr) *opening = pools;
    auto failure =
        runner.Run(fit_.coefficients, start, rows, more, [&](std::size_t row, auto states) {
          const std::size_t passed = row - rows.begin;
          const bool counts = passed % stride == 0 && (row >= rows.end || used_[row]);
          for (int s = 0; s < samples_.states; ++s) {
            if (counts) pools[s].push_back(states[s]);
            if (opening != nullptr && row < rows.end && passed < kOpeningRows)
              (*opening)[s].push_back(states[s]);
          }
          return true;
        });
    return {std::move(pools), std::move(failure)};
  }

  void SummariseRuns() {
    Pools data(samples_.states);
    Pools simulated(samples_.states);
    for (const LongRun& run : long_runs_) {
      Append(run.data, data);
      Append(run.simulated, simulated);
    }
    evidence_.has_statistics = !simulated[0].empty();
    for (int s = 0; s < measured_ && evidence_.has_statistics; ++s) {
      base::Poll();
      Evidence::State& state = evidence_.states[s];
      const Spread of_data = SpreadOfAll(data[s]);
      const Spread of_run = SpreadOfAll(simulated[s]);
      state.data_mean = of_data.mean;
      state.data_std = LessNoise(of_data.deviation, s);
      state.mean = of_run.mean;
      state.std = of_run.deviation;
      if (spreads_[s] > 0) state.distance = Wasserstein(data[s], simulated[s]) / spreads_[s];
    }
  }

  const Samples& samples_;
  std::span<const Piece> pieces_;
  const Library& library_;
  const Regression& fit_;
  codegen::Cache& cache_;
  base::Executor& executor_;
  int measured_;  // The states that are compared with the data.
  std::vector<ColumnNoise> columns_;
  std::vector<std::size_t> half_widths_;
  std::vector<bool> used_;
  std::vector<Piece> spans_;
  std::vector<double> spreads_;  // Of each state, less its noise.
  bool all_held_out_ = true;
  std::vector<Outcome> outcomes_;
  std::vector<Outcome> idle_;
  std::vector<LongRun> long_runs_;
  std::vector<double> paces_;  // Of those runs, in seconds for a unit of time; ascending.
  Evidence evidence_;
};

}  // namespace

double Evidence::State::Ratio() const {
  return 1 + std::abs(std - data_std) / std::max(std::min(std, data_std), spread / 2);
}

bool Evidence::State::IsWithin(const Closeness& limits) const {
  const double allowance = std::min(drift, kMostAllowance);
  return spread == 0 || (Ratio() <= limits.ratio + limits.ratio_for_drift * allowance &&
                         distance <= limits.distance + allowance);
}

bool Evidence::IsNoisy() const {
  return std::ranges::any_of(states, [](const State& s) { return s.noise > kStartNudge / 2; });
}

Evidence Validate(const Samples& samples, const Library& library, Regression& fit,
                  codegen::Cache& cache, base::Executor& executor) {
  return Validator(samples, fit.pieces, library, fit, cache, executor).Run(&fit);
}

Evidence ValidateOnOtherRows(const Samples& samples, std::span<const Piece> pieces,
                             const Library& library, const Regression& fit, codegen::Cache& cache,
                             base::Executor& executor) {
  return Validator(samples, pieces, library, fit, cache, executor).Run(nullptr);
}

}  // namespace malkus::identify
