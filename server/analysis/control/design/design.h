#pragma once

#include <map>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "malkus/v1/control.pb.h"
#include "server/analysis/control/algebra/riccati.h"

// The stages of a regulator's or an observer's design: its weights, its gain and its formulas.
namespace malkus::control {

using Laws = google::protobuf::RepeatedPtrField<v1::Definition>;

struct WeightKind {
  std::string field;      // Of the request, as a mention.
  std::string_view noun;  // For what is weighed.
  bool definite;
  double unnamed = 1;  // The weight of the others, if there are only weights by name.
};

// Q or R, from nothing (the identity), one number, one row (the diagonal) or the whole matrix, and
// then the entries that are named. It may cover only the first `own` names, as the first two forms
// do. The others then weigh 0. A fault is INVALID_ARGUMENT.
absl::StatusOr<Matrix> Weights(const v1::Matrix& given, const Laws& by_name,
                               std::span<const std::string> names, Index own,
                               const WeightKind& kind);

// Solves the problem, or says by FAILED_PRECONDITION which mode stands in the way: one that does
// not decay and that the inputs cannot move, or one on the imaginary axis that costs nothing. With
// `is_dual`, it speaks of the observer whose problem this is the transpose of.
absl::StatusOr<Regulator> DesignRegulator(const LqrProblem& problem,
                                          std::span<const std::string> states,
                                          bool is_dual = false);

using Bounds = google::protobuf::RepeatedPtrField<v1::InputBounds>;

// INVALID_ARGUMENT unless the bounds fit the inputs, and allow their values at the equilibrium.
absl::Status CheckBounds(const Bounds& bounds, const v1::Linearization& linearization);

// A value's distance from origin + drift t.
struct Term {
  std::string name;
  double origin = 0;
  double drift = 0;
};
std::string Deviation(const Term& term);
// Adds sign times each factor times its term to a sum, with every digit.
void AppendTerms(double sign, const v1::Numbers& factors, std::span<const Term> terms,
                 std::string& sum);
double DriftOf(const v1::Linearization& linearization, int state);

// u = u* - K (x - x*) for each input, within its bounds, and then the other free inputs' values.
// Paths that are among the `sources` are replaced.
Laws WriteLaws(const v1::Linearization& linearization, const v1::Matrix& gain, const Bounds& bounds,
               const std::map<std::string, std::string>& sources);

// The text of a model that estimates the states from the inputs and the outputs.
std::string WriteObserver(const v1::Linearization& linear, const v1::Matrix& gain);

}  // namespace malkus::control
