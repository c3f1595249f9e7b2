#include "server/analysis/control/equilibria/equilibrium.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <random>
#include <utility>

#include "absl/strings/str_format.h"
#include "server/analysis/control/algebra/pivoted_qr.h"
#include "server/analysis/control/equilibria/newton.h"
#include "server/analysis/control/equilibria/rate_graphs.h"
#include "server/analysis/control/equilibria/settling.h"
#include "server/base/messages.h"

namespace malkus::control {
namespace {

constexpr int kMostStarts = 96;
// In units of Plant::work(), each a few nanoseconds.
constexpr std::int64_t kWorkForANearerRoot = 50'000'000;
constexpr std::int64_t kWorkForAnyRoot = 500'000'000;

// The same numbers with every standard library.
Vector Uniform(std::mt19937& random, Index size, double low, double high) {
  Vector draws(size);
  for (double& draw : draws)
    draw = low + (high - low) * std::ldexp(static_cast<double>(random()), -32);
  return draws;
}

// The rows w with w·f = 0 everywhere, as far as f and its Jacobian at a few points show.
Matrix ConservedTotals(Plant& plant) {
  constexpr int kSamples = 3;
  const Index n = plant.state_count();
  std::mt19937 random;
  Matrix evidence(kSamples * (n + 1), n);
  for (Index sample = 0; sample < kSamples; ++sample) {
    Vector point = plant.start();
    point.head(n) += SizesOrOnes(point.head(n)).cwiseProduct(Uniform(random, n, 0.02, 0.3));
    evidence.middleRows(sample * (n + 1), n) = plant.Jacobian(point, n).transpose();
    evidence.row(sample * (n + 1) + n) = plant.RatesAt(point).values;
  }
  if (!evidence.allFinite()) return Matrix(0, n);
  return NullSpace(evidence).transpose();
}

class Search {
 public:
  using Filter = std::function<bool(const Vector& point)>;

  Search(Plant& plant, Matrix totals, const std::vector<bool>& named, Filter admits)
      : plant_(plant),
        newton_(plant, std::move(totals)),
        admits_(std::move(admits)),
        guess_(plant.start().head(plant.state_count())),
        named_(guess_.size()) {
    for (Index i = 0; i < named_.size(); ++i) named_[i] = named[i] ? 1 : 0;
  }

  std::optional<Vector> Run() {
    if (newton_.IsRoot(guess_)) return plant_.PointOf(guess_);
    const std::int64_t begun = newton_.work();
    Try(guess_);
    for (int attempt = 0; attempt < kMostStarts; ++attempt) {
      if (newton_.work() - begun > (best_ ? kWorkForANearerRoot : kWorkForAnyRoot)) break;
      Try(Scattered(attempt));
    }
    if (!best_) return std::nullopt;
    return plant_.PointOf(newton_.Tidied(*best_));
  }

  const Newton& newton() const { return newton_; }

 private:
  // A nearer root lies within the distance of the best, except in the states that were not named.
  Vector Scattered(int attempt) {
    static constexpr std::array kReaches = {1.0, 0.3, 3.0, 0.1, 10.0, 1.0, 100.0, 1e-3};
    const double reach = kReaches[attempt / 3 % kReaches.size()];
    Vector sizes = SizesOrOnes(guess_);
    // The guess may be no guide to the size of a state.
    if (attempt % 2 == 1) sizes = sizes.cwiseMax(attempt < kMostStarts / 2 ? 1 : 1e4);
    if (best_) {
      const Vector away = (*best_ - guess_).cwiseAbs();
      sizes = attempt % 2 == 0 ? Vector::Constant(away.size(), away.stableNorm())
                               : Vector(away.cwiseMax(guess_.cwiseAbs()));
    }
    // Amounts are positive, and a model of them may be undefined elsewhere.
    Vector offset =
        reach * sizes.cwiseProduct(Uniform(random_, sizes.size(), attempt % 3 == 0 ? 0 : -1, 1));
    if (attempt % 3 == 1 && !named_.isOnes()) offset -= offset.cwiseProduct(named_);
    return guess_ + offset;
  }

  bool IsNearer(const Vector& one, const Vector& other) const {
    constexpr double kTie = 1e-9;
    const double in_named = named_.cwiseProduct(one - guess_).stableNorm();
    const double other_in_named = named_.cwiseProduct(other - guess_).stableNorm();
    const double size = named_.cwiseProduct(guess_).stableNorm() + other_in_named;
    if (std::abs(in_named - other_in_named) > kTie * size) return in_named < other_in_named;
    return (one - guess_).stableNorm() < (1 - kTie) * (other - guess_).stableNorm();
  }

  void Try(const Vector& start) {
    std::optional<Vector> root = newton_.Solve(start);
    if (!root) return;
    SlideTowardsGuess(*root);
    if (!admits_(plant_.PointOf(*root))) return;
    if (!best_ || IsNearer(*root, *best_)) best_ = std::move(root);
  }

  // Where equilibria form a curve or a surface, moves along it.
  void SlideTowardsGuess(Vector& root) {
    constexpr int kMostSlides = 30;
    constexpr double kWeightOfNamed = 1e8;
    const Vector weights = Vector::Ones(named_.size()) + kWeightOfNamed * named_;
    for (int slide = 0; slide < kMostSlides; ++slide) {
      const Matrix flat = newton_.FlatDirections(root);
      if (flat.cols() == 0) return;
      const Vector along =
          PivotedQr(weights.asDiagonal() * flat, 0).Solve(weights.cwiseProduct(guess_ - root));
      const Vector step = flat.lazyProduct(along);
      std::optional<Vector> next;
      for (double share = 1; share > 0.1 && !next; share /= 2) {
        next = newton_.Solve(root + share * step);
        if (next && !IsNearer(*next, root)) next.reset();
      }
      if (!next) return;
      root = *std::move(next);
    }
  }

  const Plant& plant_;
  Newton newton_;
  Filter admits_;
  Vector guess_;
  Vector named_;  // 1 or 0 for each state.
  std::mt19937 random_;
  std::optional<Vector> best_;
};

absl::Status NoEquilibrium(const Subject& subject, const Newton& newton) {
  Plant& plant = *subject.plant;
  const char* const rate = subject.period.length > 0 ? "change over a period" : "rate";
  const std::optional<Vector>& miss = newton.first_miss();
  const Vector point = miss ? plant.PointOf(*miss) : plant.start();
  const Plant::Rates rates = plant.RatesAt(point);
  Index worst = 0;
  double worst_share = -1;
  for (Index i = 0; i < rates.values.size(); ++i) {
    const double size = std::abs(rates.values[i]);
    const double share = size == 0             ? 0
                         : std::isfinite(size) ? size / (size + rates.rounding[i] / kEpsilon)
                                               : 2;
    if (share > worst_share) std::tie(worst, worst_share) = std::pair(i, share);
  }
  const std::string& path = plant.paths()[worst];
  std::string cause;
  if (!miss) {
    cause = absl::StrFormat("the %s of %s is undefined there", rate, path);
  } else if (std::abs(rates.values[worst]) <= 1000 * rates.rounding[worst]) {
    cause = "the rates only tend to zero, as a state goes to infinity";
  } else {
    cause = absl::StrFormat("the search stalled at %s = %.6g, where its %s is %.3g", path,
                            point[worst], rate, rates.values[worst]);
  }
  return absl::FailedPreconditionError(
      absl::StrFormat("no equilibrium was found near the guess: %s. If there is one, give a closer "
                      "guess with %s",
                      cause, base::Mention("near")));
}

}  // namespace

absl::StatusOr<Equilibrium> FindEquilibrium(const Subject& subject, const Engine& engine,
                                            bool may_run) {
  Plant& plant = *subject.plant;
  const Matrix totals = ConservedTotals(plant);
  const auto nearest = [&](const Search::Filter& admits) -> absl::StatusOr<Equilibrium> {
    if (totals.rows() > 0) {
      if (std::optional<Vector> point = Search(plant, totals, subject.named, admits).Run())
        return Equilibrium{*std::move(point), totals.rows()};
    }
    Search search(plant, Matrix(0, plant.state_count()), subject.named, admits);
    if (std::optional<Vector> point = search.Run()) return Equilibrium{*std::move(point)};
    return NoEquilibrium(subject, search.newton());
  };
  const auto any = [](const Vector&) { return true; };
  const Vector start = plant.start().head(plant.state_count());
  // A linear system has one equilibrium with its totals, which saves compiling it.
  if (!may_run || std::ranges::count(subject.named, true) > 0 ||
      (subject.system.events.empty() &&
       (IsAffine(subject.statics.system) || Newton(plant, totals).IsRoot(start))))
    return nearest(any);

  Settling run(subject, engine);
  // A run that only an open limit stops, as the 1e100 of the standard blocks, has diverged.
  constexpr double kDiverged = 1e60;
  if (std::optional<Vector> point = run.Settle(totals);
      point && point->head(start.size()).stableNorm() / kDiverged <= 1 + start.stableNorm()) {
    const Vector state = point->head(start.size());
    const Vector drift = (totals * (state - start)).cwiseAbs();
    const Vector sizes = totals.cwiseAbs() * (state.cwiseAbs() + start.cwiseAbs());
    return Equilibrium{*std::move(point), (drift.array() <= kSingular * sizes.array()).count()};
  }
  absl::StatusOr<Equilibrium> first = nearest(any);
  const auto is_within_reach = [&](const Vector& point) {
    return !run.IsBeyondPole(point) && !run.IsBeyondFace(point);
  };
  if (!first.ok() || is_within_reach(first->point)) return first;
  if (absl::StatusOr<Equilibrium> second = nearest(is_within_reach); second.ok()) return second;
  if (!run.IsBeyondPole(first->point)) return first;
  Index furthest = 0;
  (first->point.head(start.size()) - start).cwiseAbs().maxCoeff(&furthest);
  return absl::FailedPreconditionError(
      "no equilibrium was found that the model can reach from its start. One lies beyond a pole of "
      "the rates; to take that, give " +
      base::Mention("near",
                    absl::StrFormat("%s=%.6g", plant.paths()[furthest], first->point[furthest])));
}

}  // namespace malkus::control
