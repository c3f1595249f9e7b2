#include "server/analysis/calibrate/search/search.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <mutex>
#include <random>
#include <utility>

#include "server/analysis/calibrate/search/descent.h"
#include "server/analysis/calibrate/search/horizon.h"
#include "server/analysis/calibrate/search/scouts.h"
#include "server/analysis/calibrate/search/weights.h"

namespace malkus::calibrate {
namespace {

// A first descent need only tell one minimum from another.
constexpr double kRoughTolerance = 1e-3;
// Weights that change by less than this move the estimates by about that share of their errors.
constexpr double kSettledWeights = 1e-3;
constexpr int kMostReweighings = 50;
// Beyond this amplification the sum of squares is all false minima.
constexpr double kHopelessAmplification = 100 * kSignOfChaos;
// Fewer residuals cannot show whether they are noise.
constexpr Index kResidualsToJudgeBy = 30;
// A false minimum gives up on much of the signal. One that leaves less than this, and that two
// starts have found, is taken for the true one.
constexpr double kLittleUnexplained = 0.2;
// What the slack of the nodes may leave in residuals that are otherwise white.
constexpr double kCorrelationOfRoughness = 0.15;
constexpr int kStartsInRound = 4;
constexpr int kMostRounds = 4;
// Optima whose likelihoods agree to this, in the logarithm, are as good as each other.
constexpr double kSameLikelihood = 0.01;
// Of a further guess, in coordinates. In the first round two in three lie within a factor of three,
// in the second within nine, and so on.
constexpr double kScatter = 1.1;
constexpr int kDrawsForEachStart = 10;
// A problem that states its noise has no guesses to speak of, only bounds that span decades, and
// its false minima may explain the data nearly as well. So two searches that agree prove little.
constexpr int kStartsIfStated = 20;
// A descent that has gone well has ended after so many trials.
constexpr int kTrialsInTurn = 25;
constexpr int kMostTurns = 20;

double LargestAmplification(const Simulator& simulator, const Fit& fit) {
  double largest = 0;
  for (int e = 0; e < std::ssize(fit.tracks); ++e)
    largest =
        std::max(largest, Amplification(simulator, fit, e, fit.tracks[e].segments[0]).maxCoeff());
  return largest;
}

bool ExplainsMost(const Simulator& simulator, const Fit& fit) {
  return std::ranges::all_of(DescribeResiduals(simulator, fit), [](const Residuals& each) {
    return each.unexplained < kLittleUnexplained;
  });
}

bool LeavesOnlyNoise(const Simulator& simulator, const Fit& fit) {
  Index count = 0;
  bool is_exact = true;
  for (const Residuals& each : DescribeResiduals(simulator, fit)) {
    if (each.are_correlated()) return false;
    count += each.count;
    is_exact = is_exact && each.is_exact;
  }
  return fit.ending == Fit::Ending::kConverged &&
         (is_exact || (count >= kResidualsToJudgeBy && ExplainsMost(simulator, fit)));
}

// With many starts, a growing horizon pays only where there are rows enough to show oscillations.
bool HasLongRecord(const Problem& problem) {
  return std::ranges::any_of(problem.experiments, [](const Experiment& each) {
    return std::ssize(each.record.times) >= kResidualsToJudgeBy;
  });
}

// The search from one start.
class Searcher {
 public:
  Searcher(Simulator& simulator, const SearchOptions& options,
           std::function<void(const Fit&)> watch)
      : simulator_(simulator),
        rough_(Rough(options)),
        fine_{.fixed = options.fixed, .most_trials = options.most_trials} {
    rough_.watch = fine_.watch = std::move(watch);
  }

  static Descent Rough(const SearchOptions& options) {
    return {options.fixed, kRoughTolerance, std::max(1, options.most_trials / 3)};
  }

  // The descent on the whole record from where a scout has come to, if the model is calm there.
  std::optional<Fit> FromScout(const VectorXd& values) {
    Fit fit;
    if (Evaluate(simulator_, values, fit) ||
        LargestAmplification(simulator_, fit) >= kHopelessAmplification)
      return std::nullopt;
    return Settled(fit, Coordinates(simulator_, fit, /*keeps_signs=*/true));
  }

  // `direct` is what FromScout() has found for this start, if anything.
  Fit From(const Fit& start, std::optional<Fit> direct) {
    const Problem& problem = simulator_.problem();
    const Coordinates coordinates(simulator_, start, /*keeps_signs=*/true);
    if (!direct &&
        (problem.is_stated() || LargestAmplification(simulator_, start) < kHopelessAmplification)) {
      direct = Settled(start, coordinates);
      if (LeavesOnlyNoise(simulator_, *direct) || (problem.is_stated() && !HasLongRecord(problem)))
        return *std::move(direct);
    }
    Fit grown = start;
    if (!GrowHorizon(simulator_, coordinates, fine_.fixed, grown))
      return direct ? *std::move(direct) : Settled(start, coordinates);
    WeighByLikelihood(simulator_, grown);
    DiscountFarRows(simulator_, grown);
    grown = Settled(std::move(grown), coordinates);
    if (grown.has_nodes()) grown = JoinedIfPossible(std::move(grown));
    const bool is_better = !direct || Score(grown) < Score(*direct) - kSameLikelihood;
    return is_better ? std::move(grown) : *std::move(direct);
  }

  double Score(const Fit& fit) const { return NegativeLogPosterior(simulator_.problem(), fit); }

 private:
  // Factors cross the decades between the bounds. Sums reach a bound near zero in one step, and
  // leave the plains where a quantity is too small to be felt. So the two take turns.
  Fit SettledAsStated(Fit fit) {
    const auto descend = [&](const Descent& descent, bool keeps_signs) {
      Descend(simulator_, Coordinates(simulator_, fit, keeps_signs), descent, fit);
    };
    WeighByLikelihood(simulator_, fit);
    // Scales, offsets and the noise come first, since they need no runs.
    Descent descent = rough_;
    descent.fixed = simulator_.conditions().are_dynamic();
    descend(descent, /*keeps_signs=*/true);
    descent = rough_;
    descent.most_trials = kTrialsInTurn;
    for (int turn = 0; turn < kMostTurns; ++turn) {
      const double before = Score(fit);
      descent.uses_secant = turn > 0;
      descend(descent, /*keeps_signs=*/true);
      descend(descent, /*keeps_signs=*/false);
      if (!(Score(fit) < before - kSameLikelihood)) break;
    }
    descent = fine_;
    descent.uses_secant = true;
    descend(descent, /*keeps_signs=*/false);
    return fit;
  }

  // The last descents let the signs change, and weigh the channels by their residuals.
  Fit Settled(Fit fit, const Coordinates& coordinates) {
    if (simulator_.problem().is_stated()) return SettledAsStated(std::move(fit));
    Descend(simulator_, coordinates, rough_, fit);
    WeighByLikelihood(simulator_, fit);
    for (int round = 0; round < kMostReweighings; ++round) {
      Descend(simulator_, Coordinates(simulator_, fit, /*keeps_signs=*/false), fine_, fit);
      const double change = WeighByLikelihood(simulator_, fit);
      if (change < kSettledWeights || fit.ending != Fit::Ending::kConverged) break;
    }
    return fit;
  }

  // One run for each experiment is what the user will get from the estimates. It is the result
  // unless chaos keeps it from following the data.
  Fit JoinedIfPossible(Fit pieces) {
    Fit whole;
    if (Evaluate(simulator_, pieces.values, whole)) return pieces;
    double segments = 0;
    double freedom = 0;
    for (const Fit::Track& each : pieces.tracks) {
      segments = std::max<double>(segments, each.segments.size());
      freedom += static_cast<double>(each.segments.size() - 1) * each.sizes.size();
    }
    const double amplification = LargestAmplification(simulator_, whole);
    if (amplification > kHopelessAmplification * segments) return pieces;
    whole = Settled(whole, Coordinates(simulator_, whole, /*keeps_signs=*/true));
    const bool is_chaotic = amplification > 10 * segments * kSignOfChaos;
    return !is_chaotic || Score(whole) < Score(pieces) + freedom ? whole : pieces;
  }

  Simulator& simulator_;
  Descent rough_;
  Descent fine_;
};

// One beyond a bound is put on it.
double DrawOf(const Quantity& quantity, std::mt19937_64& random) {
  const auto& [law, scale, middle, spread, is_of_value] = *quantity.draws;
  const double even = std::uniform_real_distribution(-1.0, 1.0)(random);
  const double z = law == Law::kUniform ? even
                   : law == Law::kLaplace
                       ? std::copysign(std::exponential_distribution()(random), even)
                       : std::normal_distribution()(random);
  return std::clamp(OffScale(scale, middle + spread * z), quantity.lower, quantity.upper);
}

// Evenly within two bounds, in the logarithm if they have one sign. Else around the guess.
VectorXd Draw(const Problem& problem, const Fit& guess, const Coordinates& around,
              const std::vector<bool>& fixed, int index, std::mt19937_64& random) {
  const int round = (index - 1) / kStartsInRound % kMostRounds;
  VectorXd values = guess.values;
  for (Index j = 0; j < values.size(); ++j) {
    const auto& [name, first, lower, upper, is_start, scale, prior, draws] = problem.quantities[j];
    const double share = std::uniform_real_distribution()(random);
    const double step = std::normal_distribution()(random);
    if (!fixed.empty() && fixed[j]) continue;
    // Two go far at a time. If all did, most starts would be stiff and senseless.
    const bool goes_far = (j + index) % ((values.size() + 1) / 2) == 0;
    const double scatter = kScatter * (goes_far ? 1 + round : 1);
    if (draws) {
      values[j] = DrawOf(problem.quantities[j], random);
    } else if (!std::isfinite(upper - lower)) {
      // The first rows soon tell a start value.
      values[j] =
          is_start && first != 0 ? first * std::exp(step / 4) : around.Value(j, scatter * step);
    } else {
      values[j] = lower * upper > 0 ? lower * std::pow(upper / lower, share)
                                    : std::lerp(lower, upper, share);
    }
    values[j] = std::clamp(values[j], lower, upper);
  }
  return values;
}

std::mt19937_64 RandomOf(const SearchOptions& options, int index) {
  std::seed_seq seeds{options.seed, options.seed >> 32, static_cast<std::uint64_t>(index)};
  return std::mt19937_64(seeds);
}

// Scouts report no progress, so they go in waves, each as large as all before it and at least this.
constexpr int kFewestInWave = 16 * kScoutsInGroup;

// Extends `all` to `count` starts, with where a scout comes to from each one's first draw. That is
// empty if it has not moved.
void ScoutUpTo(int count, const Simulator& simulator, const Fit& guess, const Coordinates& around,
               const SearchOptions& options, std::vector<VectorXd>& all) {
  const int past = static_cast<int>(all.size()) / kScoutsInGroup;
  all.resize(count);
  simulator.executor().ForEach((count + kScoutsInGroup - 1) / kScoutsInGroup - past, [&](int g) {
    const int group = past + g;
    const int first = std::max(1, group * kScoutsInGroup);
    std::vector<VectorXd> draws;
    for (int i = first; i < std::min(count, (group + 1) * kScoutsInGroup); ++i) {
      std::mt19937_64 random = RandomOf(options, i);
      all[i] =
          draws.emplace_back(Draw(simulator.problem(), guess, around, options.fixed, i, random));
    }
    Scout(simulator, guess, around, Searcher::Rough(options),
          std::span(all).subspan(first, draws.size()));
    for (int i = first; const VectorXd& each : draws) {
      if (all[i] == each) all[i].resize(0);
      ++i;
    }
  });
}

}  // namespace

Optimum Search(Simulator& simulator, const Fit& guess, const SearchOptions& options) {
  const Coordinates around(simulator, guess, /*keeps_signs=*/true);
  const std::optional<int> starts =
      simulator.problem().is_stated() ? options.starts.value_or(kStartsIfStated) : options.starts;
  const int most = starts.value_or(1 + kMostRounds * kStartsInRound);
  std::mutex mutex;
  std::vector<double> scores;    // Of each start.
  std::map<int, Fit> near_best;  // Only these are kept whole.
  double best = std::numeric_limits<double>::infinity();
  std::atomic<int> done = 0;
  const bool has_scouts = SuitsScouts(simulator, options.starts.value_or(0));
  std::vector<VectorXd> scouted;
  const auto watch = [&](const Fit& fit) {
    if (options.watch) options.watch(fit, static_cast<double>(done) / most);
  };
  const auto search = [&](int index) {
    Searcher searcher(simulator, options, watch);
    std::optional<Fit> direct;
    if (index < std::ssize(scouted) && scouted[index].size() > 0)
      direct = searcher.FromScout(scouted[index]);
    if (!direct || !LeavesOnlyNoise(simulator, *direct)) {
      std::mt19937_64 random = RandomOf(options, index);
      Fit start = guess;
      for (int draws = 0; index > 0; ++draws) {
        if (draws == kDrawsForEachStart) return;
        const VectorXd values =
            Draw(simulator.problem(), guess, around, options.fixed, index, random);
        if (!Evaluate(simulator, values, start)) break;
      }
      direct = searcher.From(start, std::move(direct));
    }
    Fit fit = *std::move(direct);
    const double score = searcher.Score(fit);
    ++done;
    watch(fit);  // After a scout, the descent may have taken no step.
    const std::lock_guard lock(mutex);
    scores[index] = std::isnan(score) ? std::numeric_limits<double>::infinity() : score;
    best = std::min(best, scores[index]);
    near_best.emplace(index, std::move(fit));
    std::erase_if(near_best,
                  [&](const auto& each) { return scores[each.first] > best + kSameLikelihood; });
  };
  // Of equal optima the first wins, since that is the one which the guess leads to.
  const auto winner = [&]() -> Fit& { return near_best.begin()->second; };
  const auto is_sure = [&] {
    if (LeavesOnlyNoise(simulator, winner())) return true;
    if (!ExplainsMost(simulator, winner())) return false;
    if (!winner().has_nodes()) return near_best.size() > 1;
    // Under chaos the sum is too rough for two starts to end alike, or for white residuals.
    return scores.size() > 1 ||
           std::ranges::all_of(DescribeResiduals(simulator, winner()), [](const Residuals& each) {
             return each.correlation < kCorrelationOfRoughness;
           });
  };
  do {
    const int first = static_cast<int>(scores.size());
    const int wave = has_scouts ? std::min(most, std::max(kFewestInWave, 2 * first)) : most;
    if (has_scouts) ScoutUpTo(wave, simulator, guess, around, options, scouted);
    scores.resize(starts ? wave : first == 0 ? 1 : first + kStartsInRound, HUGE_VAL);
    simulator.executor().ForEach(static_cast<int>(scores.size()) - first,
                                 [&](int i) { search(first + i); });
  } while (std::ssize(scores) < most && (starts || !is_sure()));

  Optimum optimum{.starts = static_cast<int>(scores.size()),
                  .hits = static_cast<int>(near_best.size())};
  for (const auto& [index, fit] : near_best) optimum.equals.push_back(fit.values);
  // Stated likelihoods are compared to more digits, and their guess has no such claim.
  const auto least =
      std::ranges::min_element(near_best, {}, [&](const auto& each) { return scores[each.first]; });
  optimum.fit = std::move(simulator.problem().is_stated() ? least->second : winner());
  std::erase(scores, HUGE_VAL);
  std::ranges::sort(scores);
  optimum.scores = std::move(scores);
  return optimum;
}

bool EvaluateAtDraw(Simulator& simulator, std::uint64_t seed, Fit& fit) {
  std::mt19937_64 random(seed);
  VectorXd values(std::ssize(simulator.problem().quantities));
  for (int draws = 0; draws < kDrawsForEachStart; ++draws) {
    for (Index j = 0; const Quantity& each : simulator.problem().quantities)
      values[j++] = DrawOf(each, random);
    if (!Evaluate(simulator, values, fit)) return true;
  }
  return false;
}

}  // namespace malkus::calibrate
