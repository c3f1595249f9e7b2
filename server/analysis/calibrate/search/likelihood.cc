#include "server/analysis/calibrate/search/likelihood.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace malkus::calibrate {
namespace {

// Below the logarithm of any double, and of any product of two.
constexpr double kLeastLogarithm = -1500;
// A value at the end of a uniform law's range may lie so far beyond it, by rounding.
constexpr double kRoundingOfRange = 1e-6;

struct Term {
  Law law = Law::kNormal;
  double z = 0;
  double s = 0;

  double NegativeLog() const {
    if (law == Law::kNormal) return s + (z * z + std::log(2 * std::numbers::pi)) / 2;
    if (law == Law::kUniform && std::abs(z) > 1 + kRoundingOfRange) return HUGE_VAL;
    return s + std::numbers::ln2 + (law == Law::kLaplace ? std::abs(z) : 0);
  }
};

Term TermOf(const Problem& problem, const Measurement& each, const Segment& segment, Index i) {
  return {problem.observables[each.channel].law,
          (segment.fitted[i] - each.value) / segment.deviations[i],
          std::log(segment.deviations[i])};
}

Term TermOf(const Distribution& prior, double value) {
  return {prior.law, (OnScale(prior.scale, value) - prior.middle) / prior.spread,
          std::log(prior.spread) -
              (prior.is_of_value ? std::log(SlopeOfScale(prior.scale, value)) : 0)};
}

// Fills the term's two rows. `moves` are the slopes of z if the spread stayed, and `widens` those
// of s. `shrinks` is how much of those is a change of the spread that divides z.
void PutTerm(const Fit& fit, const Term& term, const Eigen::RowVectorXd& moves,
             const Eigen::RowVectorXd& widens, double shrinks, Index i, Terms& terms) {
  auto first = terms.rows.row(2 * i);
  auto second = terms.rows.row(2 * i + 1);
  const Index count = moves.size();
  if (fit.weighing == Fit::Weighing::kExpected) {
    first.head(count) = moves;
    second.head(count) = shrinks * (term.law == Law::kNormal ? std::numbers::sqrt2 : 1) * widens;
    return;
  }
  first.head(count) = moves - shrinks * term.z * widens;
  first[count] = term.z;
  second.head(count) = widens;
  second[count] = 1;
  terms.remainder += 2 * term.s;
  if (term.law != Law::kLaplace) return;
  // The kink is rounded off to a parabola, as in Huber's loss.
  const double size = std::max(std::abs(term.z), fit.rounding);
  first /= std::sqrt(size);
  terms.remainder += size - fit.rounding;
}

template <class Value>
double SumOverTerms(const Problem& problem, const Fit& fit, const Value& value) {
  double sum = 0;
  ForEachFitted(problem, fit, [&](int e, int i, const Measurement& each, double) {
    sum += value(each, TermOf(problem, each, fit.tracks[e].segments[0], i));
  });
  return sum;
}

}  // namespace

Terms TermsOfMeasurements(const Problem& problem, const Fit& fit, int experiment,
                          const Segment& segment) {
  const Index count = segment.fitted.size();
  Terms terms{MatrixXd::Zero(2 * count, segment.slopes.cols() + 1)};
  for (Index i = 0; i < count; ++i) {
    const Measurement& each = problem.experiments[experiment].record.measurements[i];
    PutTerm(fit, TermOf(problem, each, segment, i), segment.slopes.row(i) / segment.deviations[i],
            segment.deviation_slopes.row(i), 1, i, terms);
  }
  terms.remainder -= kLeastLogarithm * static_cast<double>(count);
  return terms;
}

Terms TermsOfPriors(const Problem& problem, const Fit& fit, const VectorXd& values) {
  const Index total = values.size();
  const Index count = std::ranges::count_if(problem.quantities, &Quantity::has_curved_prior);
  Terms terms{MatrixXd::Zero(2 * count, total + 1)};
  for (Index j = 0, i = 0; j < total; ++j) {
    if (!problem.quantities[j].has_curved_prior()) continue;
    const Distribution& prior = *problem.quantities[j].prior;
    const auto along = Eigen::RowVectorXd::Unit(total, j);
    const bool widens = prior.is_of_value && prior.scale != Scale::kLinear;
    PutTerm(fit, TermOf(prior, values[j]),
            SlopeOfScale(prior.scale, values[j]) / prior.spread * along,
            (widens ? 1 / values[j] : 0) * along, 0, i++, terms);
  }
  terms.remainder -= 2 * kLeastLogarithm * static_cast<double>(count);
  return terms;
}

bool HasLaplaceTerms(const Problem& problem) {
  const auto has_kink = [](const Quantity& of) {
    return of.prior && of.prior->law == Law::kLaplace;
  };
  return std::ranges::count(problem.observables, Law::kLaplace, &Observable::law) > 0 ||
         std::ranges::any_of(problem.quantities, has_kink);
}

double ChiSquared(const Problem& problem, const Fit& fit) {
  return SumOverTerms(problem, fit,
                      [](const Measurement&, const Term& term) { return term.z * term.z; });
}

double NegativeLogOfStatedLikelihood(const Problem& problem, const Fit& fit) {
  return SumOverTerms(problem, fit, [&](const Measurement& each, const Term& term) {
    const Scale scale = problem.ScaleOf(each.channel);
    return term.NegativeLog() - std::log(SlopeOfScale(scale, OffScale(scale, each.value)));
  });
}

std::optional<double> NegativeLogPrior(const Problem& problem, const VectorXd& values) {
  std::optional<double> sum;
  for (Index j = 0; j < values.size(); ++j) {
    if (const std::optional<Distribution>& prior = problem.quantities[j].prior)
      sum = sum.value_or(0) + TermOf(*prior, values[j]).NegativeLog();
  }
  return sum;
}

}  // namespace malkus::calibrate
