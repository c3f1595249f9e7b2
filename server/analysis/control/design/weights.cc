#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "server/analysis/control/algebra/spectrum.h"
#include "server/analysis/control/design/design.h"
#include "server/base/poll.h"
#include "server/engine/expr/text.h"

namespace malkus::control {
namespace {

using expr::Cat;

// How far the weights, scaled to a diagonal of ones, may be off through the rounding of a product.
constexpr double kRoundingOfWeights = 1e-12;

std::string FirstNames(std::span<const std::string> names) {
  constexpr std::size_t kMostListed = 8;
  std::string list;
  for (const std::string& name : names.first(std::min(names.size(), kMostListed)))
    list += Cat(list.empty() ? "" : ", ", name);
  return names.size() > kMostListed ? list + ", ..." : list;
}

absl::StatusOr<Matrix> Expanded(const v1::Matrix& given, std::span<const std::string> names,
                                const WeightKind& kind) {
  const int n = static_cast<int>(names.size());
  Matrix weights = Matrix::Identity(n, n);
  const auto is_full = [n](const v1::Numbers& row) { return row.values_size() == n; };
  const bool has_full_rows = std::ranges::all_of(given.rows(), is_full);
  if (given.rows_size() == 1 && (has_full_rows || given.rows(0).values_size() == 1)) {
    for (int i = 0; i < n; ++i) weights(i, i) = given.rows(0).values(has_full_rows ? i : 0);
  } else if (given.rows_size() == n && has_full_rows) {
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j < n; ++j) weights(i, j) = given.rows(i).values(j);
    }
  } else if (!given.rows().empty()) {
    return absl::InvalidArgumentError(
        Cat(kind.field, " needs one number",
            n == 1 ? "" : Cat(", a diagonal of ", n, " or ", n, " rows of ", n),
            ", since the model has ", expr::Counted(n, kind.noun), ": ", FirstNames(names)));
  }
  return weights;
}

absl::Status PutNamed(const v1::Definition& weight, std::span<const std::string> names,
                      const WeightKind& kind, Matrix& weights) {
  double value = weight.number();
  if (!weight.has_number() && !absl::SimpleAtod(weight.expression(), &value))
    return absl::InvalidArgumentError(
        Cat(kind.field, ": ", expr::Quoted(weight.name()), " needs a number"));
  bool is_known = false;
  for (Index i = 0; i < weights.rows(); ++i) {
    if (names[i] != weight.name() && !names[i].starts_with(weight.name() + "[")) continue;
    weights(i, i) = value;
    is_known = true;
  }
  if (is_known) return absl::OkStatus();
  return absl::InvalidArgumentError(Cat(kind.field, ": there is no ", kind.noun, " ",
                                        expr::Quoted(weight.name()),
                                        expr::Nearest(weight.name()).ConsiderAll(names).Hint()));
}

}  // namespace

absl::StatusOr<Matrix> Weights(const v1::Matrix& given, const Laws& by_name,
                               std::span<const std::string> names, Index own,
                               const WeightKind& kind) {
  const Index n = std::ssize(names);
  const Index width = given.rows().empty() ? 0 : given.rows(0).values_size();
  if (own == 0 || (width == n && n > 1)) own = n;
  const absl::StatusOr<Matrix> expanded = Expanded(given, names.first(own), kind);
  if (!expanded.ok()) return expanded;
  Matrix w = Matrix::Zero(n, n);
  w.topLeftCorner(own, own) = *expanded * (width == 0 && !by_name.empty() ? kind.unnamed : 1);
  for (const v1::Definition& each : by_name) {
    base::Poll();
    if (absl::Status status = PutNamed(each, names, kind, w); !status.ok()) return status;
  }
  if (!w.allFinite()) return absl::InvalidArgumentError(Cat(kind.field, " must be finite"));
  const std::string indefinite =
      Cat(kind.field, " must be positive ", kind.definite ? "definite" : "semidefinite", ", but ");
  for (Index i = 0; i < w.rows(); ++i) {
    if (w(i, i) > 0 || (w(i, i) == 0 && !kind.definite)) continue;
    return absl::InvalidArgumentError(Cat(indefinite, "the weight of ", names[i], " is ", w(i, i)));
  }
  Matrix unit = Matrix::Identity(w.rows(), w.rows());
  for (Index i = 0; i < w.rows(); ++i) {
    for (Index j = 0; j < i; ++j) {
      const double bound = std::sqrt(w(i, i)) * std::sqrt(w(j, j));
      if (std::abs(w(i, j) - w(j, i)) > kRoundingOfWeights * bound) {
        return absl::InvalidArgumentError(Cat(kind.field, " must be symmetric, but it weighs ",
                                              names[j], " with ", names[i], " by both ", w(j, i),
                                              " and ", w(i, j)));
      }
      if (std::abs(w(i, j)) > (1 + kRoundingOfWeights) * bound) {
        return absl::InvalidArgumentError(Cat(indefinite, "the weight of ", names[j], " with ",
                                              names[i], " is too large for their own"));
      }
      if (bound > 0) unit(i, j) = unit(j, i) = w(i, j) / bound;
    }
  }
  if (Eigenvalues(unit).back().real() <= (kind.definite ? 1 : -1) * kRoundingOfWeights) {
    return absl::InvalidArgumentError(Cat(indefinite, "some combination of the ", kind.noun,
                                          "s has a cost of ",
                                          kind.definite ? "0 or less" : "less than 0"));
  }
  return Matrix(w / 2 + w.transpose() / 2);
}

}  // namespace malkus::control
