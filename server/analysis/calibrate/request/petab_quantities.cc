#include "server/analysis/calibrate/request/petab_quantities.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "server/engine/expr/syntax/build.h"
#include "server/io/convert/free_paths.h"

namespace malkus::calibrate {
namespace {

// Of the draws of a parameter that lacks a bound: two in three lie within a factor of ten.
constexpr double kDecadesOfDraws = 1;

std::optional<double> NumberOf(const v1::Definition& set) {
  if (set.has_number())
    return std::isfinite(set.number()) ? std::optional(set.number()) : std::nullopt;
  const auto parsed = expr::Parse(set.expression());
  const auto* const syntax = std::get_if<expr::Syntax>(&parsed);
  return syntax != nullptr ? expr::ConstantValue(*syntax) : std::nullopt;
}

// A search starts from the nominal value if there is one, and else from the middle of the draws.
Quantity QuantityOf(const petab::Parameter& row, bool evaluates) {
  const Scale scale = row.scale;
  Quantity quantity{
      .name = std::string(row.id), .lower = row.lower, .upper = row.upper, .scale = scale};
  if (const std::optional<Distribution>& prior = row.objective_prior) {
    // parameterScaleUniform stands for no prior.
    if (prior->law != Law::kUniform || prior->is_of_value) quantity.prior = prior;
    if (prior->law == Law::kUniform) {
      quantity.lower =
          std::max(quantity.lower, OffScale(prior->scale, prior->middle - prior->spread));
      quantity.upper =
          std::min(quantity.upper, OffScale(prior->scale, prior->middle + prior->spread));
    }
  }
  const double low = OnScale(scale, quantity.lower);
  const double high = OnScale(scale, quantity.upper);
  if (row.initialisation_prior) {
    quantity.draws = row.initialisation_prior;
  } else if (std::isfinite(high - low)) {
    quantity.draws = {Law::kUniform, scale, std::midpoint(low, high), (high - low) / 2};
  } else {
    const double middle = std::clamp(row.nominal.value_or(1),
                                     std::min(quantity.lower, quantity.upper), quantity.upper);
    quantity.draws =
        scale == Scale::kLinear
            ? Distribution{Law::kNormal, scale, middle, std::max(std::abs(middle), 1.0)}
            : Distribution{Law::kNormal, Scale::kLog10, middle > 0 ? std::log10(middle) : 0,
                           kDecadesOfDraws};
  }
  if (scale != Scale::kLinear || (quantity.prior && quantity.prior->scale != Scale::kLinear))
    quantity.lower = std::max(quantity.lower, std::numeric_limits<double>::min());
  const bool suits_search = row.nominal && (scale == Scale::kLinear || *row.nominal > 0);
  quantity.guess = suits_search || (evaluates && row.nominal)
                       ? *row.nominal
                       : OffScale(quantity.draws->scale, quantity.draws->middle);
  if (!evaluates)
    quantity.guess = std::max(quantity.lower, std::min(quantity.guess, quantity.upper));
  return quantity;
}

}  // namespace

absl::StatusOr<PetabQuantities> QuantitiesOf(const petab::Files& files,
                                             const v1::CalibrateRequest& request) {
  using base::Mention;
  using expr::Cat;
  std::vector<petab::Parameter> rows = files.parameters().entries;
  PetabQuantities result{.options = request.options()};
  for (petab::Parameter& each : rows)
    each.is_estimated = each.is_estimated && request.estimate().empty();
  for (const v1::Estimated& each : request.estimate()) {
    const int number = files.parameters().Find(each.path());
    if (number < 0) {
      return absl::InvalidArgumentError(Cat(Mention("estimate"), ": the parameter table has no ",
                                            expr::Quoted(each.path()),
                                            files.parameters().Hint(each.path())));
    }
    petab::Parameter& row = rows[number];
    row.is_estimated = true;
    if (each.has_guess()) row.nominal = each.guess();
    if (each.has_lower_bound()) row.lower = each.lower_bound();
    if (each.has_upper_bound()) row.upper = each.upper_bound();
    if (!(row.lower < row.upper) || (row.scale != Scale::kLinear && row.upper <= 0))
      return absl::InvalidArgumentError(Cat("the bounds of ", row.id, " leave no room"));
    if (each.has_guess() &&
        !(std::isfinite(each.guess()) && each.guess() >= row.lower && each.guess() <= row.upper)) {
      return absl::InvalidArgumentError(Cat("the guess for ", row.id, ", ", each.guess(),
                                            ", is outside its bounds, from ", row.lower, " to ",
                                            row.upper));
    }
  }
  result.options.mutable_overrides()->clear_set();
  for (const v1::Definition& set : request.options().overrides().set()) {
    const int number = files.parameters().Find(set.name());
    if (number < 0) {
      *result.options.mutable_overrides()->add_set() = set;
      continue;
    }
    rows[number].is_estimated = false;
    if ((rows[number].nominal = NumberOf(set))) continue;
    return absl::InvalidArgumentError(Cat(Mention("overrides.set"), ": ", set.name(),
                                          " is in the parameter table, so it takes a number"));
  }
  for (const petab::Parameter& row : rows) {
    // Bounds that meet leave one value.
    const bool is_pinned = row.is_estimated && row.lower == row.upper && std::isfinite(row.lower);
    if (!row.nominal && !is_pinned && (!row.is_estimated || request.evaluate())) {
      (*row.row)["nominalValue"].Error(
          Cat(row.id, " needs a value here, since no search will find one"));
    }
    if (!row.is_estimated || is_pinned) {
      result.sources.push_back({.number = is_pinned && !request.evaluate()
                                              ? row.lower
                                              : row.nominal.value_or(row.lower)});
      continue;
    }
    result.sources.push_back({Source::Kind::kQuantity, static_cast<int>(result.quantities.size())});
    const Quantity& added = result.quantities.emplace_back(QuantityOf(row, request.evaluate()));
    if (!(added.lower < added.upper))
      (*row.row)["upperBound"].Error(Cat("the bounds and the prior of ", row.id, " leave no room"));
  }
  if (files.failed()) return files.status();
  if (result.quantities.size() <= convert::kMostFreePaths) return result;
  return absl::InvalidArgumentError(Cat("the problem estimates ", result.quantities.size(),
                                        " parameters; the most is ", convert::kMostFreePaths));
}

}  // namespace malkus::calibrate
