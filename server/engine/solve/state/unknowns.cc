#include "server/engine/solve/state/unknowns.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "server/base/poll.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// Convergence is quadratic, so after a step of this share of z only rounding is left.
constexpr double kNegligibleStep = 1e-10;
constexpr double kUnderflow = 1e-290;  // Below this, rounding is no longer relative.
constexpr int kIterationsOnPath = 8;
constexpr int kIterationsOfSearch = 100;
// An exponential takes about three tries for each factor of two in its value.
constexpr int kMostTries = 1000;
// A move keeps to the path if both its ends foretell it to within half. At a kink they never do, so
// a miss of this share of z is forgiven.
constexpr double kForgivenMiss = 1e-2;
// As a share of the peak. A cube root goes so far in the shortest step.
constexpr double kLongestLeap = 1e-3;
constexpr double kLeaptPath = 1 - 1e-11;  // What is left of it afterwards.
// J is singular but for rounding if terms this many times a residual's size cancel in it.
constexpr double kMostCancellation = 1e14;

// Of a size from 1 to 2, and of either sign.
double Scrambled(std::size_t i) {
  const double draw = 2 * expr::Apply(expr::Op::kRandom, static_cast<double>(i), 0) - 1;
  return draw + std::copysign(1, draw);
}

JacobianMatrix JacobianOfResiduals(const codegen::AlgebraicPlaces& places, double* work) {
  std::vector<double*> directions;
  std::vector<const double*> products;
  for (const auto& each : places.unknowns) directions.push_back(work + each.direction);
  for (const auto& each : places.residuals) products.push_back(work + each.product);
  return {places.jacobian, std::move(directions), std::move(products)};
}

// The elements before which as many residuals read only the unknowns that come before too.
std::vector<std::size_t> BordersOfBlocks(const codegen::SmoothSystem& system) {
  const expr::Graph& graph = system.graph;
  absl::flat_hash_map<expr::NodeId, std::size_t> ends;  // Of the last unknown that a node reads.
  for (std::size_t end = 0; const auto& each : system.unknowns)
    ends[each.value] = end += expr::ElementCount(graph.size(each.value));
  for (const expr::NodeId id : expr::NodesNeededBy(graph, system.residuals)) {
    std::size_t end = ends[id];
    for (const expr::NodeId operand : graph.operands(id)) end = std::max(end, ends[operand]);
    ends[id] = end;
  }
  std::vector<std::size_t> borders = {0};
  for (std::size_t count = 0, read = 0; const expr::NodeId residual : system.residuals) {
    count += expr::ElementCount(graph.size(residual));
    read = std::max(read, ends[residual]);
    if (read <= count) borders.push_back(count);
  }
  return borders;
}

}  // namespace

Unknowns::Unknowns(const codegen::Program& program, double* point, double* work)
    : program_(program),
      places_(program.algebraic),
      point_(point),
      work_(work),
      size_(places_.unknowns.size()),
      jacobian_(JacobianOfResiduals(places_, work)),
      lu_(Lu::For(jacobian_.size(), places_.jacobian)),
      row_scales_(size_),
      peaks_(size_),
      borders_(BordersOfBlocks(program.system)),
      active_{0, size_},
      start_(size_),
      start_residuals_(size_),
      scales_(size_),
      predicted_(size_),
      x_(size_) {}

std::vector<double> Unknowns::Values() const {
  std::vector<double> values(size_);
  for (std::size_t i = 0; i < size_; ++i) values[i] = z(i);
  return values;
}

void Unknowns::Set(std::span<const double> values) {
  for (std::size_t i = 0; i < size_; ++i) z(i) = values[i];
}

// Leaves F(z) - share F(z0) in x_. True if that is zero but for rounding.
bool Unknowns::Evaluate(double share, Prepare prepare) {
  prepare();
  Call(program_.kernels.residuals);
  bool is_zero = true;
  for (std::size_t i = 0; const auto& each : places_.residuals) {
    x_[i] = work_[each.value] - (share == 0 ? 0 : share * start_residuals_[i]);
    const double rounding = work_[each.noise] + kUnderflow;
    const bool is_noise = std::abs(x_[i]) <= rounding && std::isfinite(rounding);
    is_zero = is_zero && (is_noise || !active_.Has(i));
    if (!active_.Has(i) || (is_noise && !rests_.empty())) x_[i] = 0;
    ++i;
  }
  return is_zero;
}

// Rows are scaled to one size, so that the units of an equation do not choose the pivots.
bool Unknowns::Factorise(std::vector<bool> rests) {
  rests_ = std::move(rests);
  const bool is_partial = active_.end - active_.begin < size_ || !rests_.empty();
  if (is_partial) factorised_.clear();
  if (places_.is_constant && !factorised_.empty()) return is_regular_;
  jacobian_.Update([this] { Call(program_.kernels.residual_product); });
  if (jacobian_.entries() == factorised_) return is_regular_;
  scaled_ = factorised_ = jacobian_.entries();
  if (is_partial) {
    // The others become a regular matrix of their own, within the same pattern.
    const auto is_in = [&](std::size_t i) {
      return active_.Has(i) && (rests_.empty() || !rests_[i]);
    };
    jacobian_.ForEach([&](auto i, auto row, auto column) {
      if (is_in(row) != is_in(column)) scaled_[i] = 0;
      if (!is_in(row) && !is_in(column)) scaled_[i] = Scrambled(i);
    });
    factorised_.clear();
  }
  std::ranges::fill(row_scales_, kShortestStep);
  jacobian_.ForEach([&](auto i, auto row, auto) {
    row_scales_[row] = std::max(row_scales_[row], std::abs(scaled_[i]));
  });
  for (double& scale : row_scales_) scale = 1 / scale;
  jacobian_.ForEach([&](auto i, auto row, auto) { scaled_[i] *= row_scales_[row]; });
  return is_regular_ = lu_->Factorise(scaled_.data());
}

// A flow that rests at zero makes J singular, but need not hold up the other blocks.
bool Unknowns::FactoriseBesideRest() {
  if (Factorise() || places_.is_linear) return is_regular_;
  std::vector<bool> rests(size_);
  for (std::size_t b = 1; b < borders_.size(); ++b) {
    const auto block = std::views::iota(borders_[b - 1], borders_[b]);
    if (std::ranges::none_of(block, [&](std::size_t i) { return z(i) == 0; })) continue;
    for (const std::size_t i : block) rests[i] = true;
  }
  return Factorise(std::move(rests));
}

void Unknowns::Solve(std::vector<double>& x) {
  for (std::size_t i = 0; i < rests_.size(); ++i)
    is_regular_ = is_regular_ && !(rests_[i] && x[i] != 0);
  if (!is_regular_) return std::ranges::fill(x, NAN), void();
  for (std::size_t i = 0; i < size_; ++i) x[i] *= row_scales_[i];
  lu_->Solve(x.data());
}

bool Unknowns::Newton(double share, int most_iterations, Prepare prepare) {
  predicted_ = from_;
  for (int iteration = 0; !Evaluate(share, prepare); ++iteration) {
    base::Poll();
    if (iteration == most_iterations || !FactoriseBesideRest()) return false;
    Solve(x_);
    bool is_negligible = true;
    for (std::size_t i = 0; i < size_; ++i) {
      if (!std::isfinite(z(i) -= x_[i])) return false;
      if (iteration == 0) predicted_[i] = z(i);
      // An element that ends at zero never stops shrinking.
      const double size =
          std::max(std::abs(z(i)), kNegligibleStep * std::abs(predicted_[i] - from_[i]));
      is_negligible = is_negligible && std::abs(x_[i]) <= kNegligibleStep * size + noise(i);
    }
    if (is_negligible) return true;
  }
  return true;
}

// Another root is told by the Jacobian there, which would not have made so long a move.
bool Unknowns::HasKeptToPath(double step) {
  const auto foretells = [&](const auto& move_of) {
    for (std::size_t i = 0; i < size_; ++i) {
      const double move = z(i) - from_[i];
      const double size = std::max(std::abs(from_[i]), scales_[i]);
      if (size > 0 &&
          !(std::abs(move_of(i) - move) <= std::abs(move) / 2 + kForgivenMiss * size + noise(i)))
        return false;
    }
    return true;
  };
  if (foretells([](std::size_t) { return 0; })) return true;
  if (!foretells([&](std::size_t i) { return predicted_[i] - from_[i]; })) return false;
  for (std::size_t i = 0; i < size_; ++i) x_[i] = -step * start_residuals_[i];
  Solve(x_);
  return foretells([&](std::size_t i) { return x_[i]; });
}

bool Unknowns::Settle(Prepare prepare) {
  if (Evaluate(0, prepare)) return is_solved_ = true;
  if (!std::ranges::all_of(x_, [](double x) { return std::isfinite(x); }))
    return is_solved_ = false;
  start_residuals_ = x_;
  for (std::size_t i = 0; i < size_; ++i) scales_[i] = std::abs(start_[i] = z(i));
  from_ = start_;
  double share = 1;
  double step = 1;
  for (int tries = 0; tries < kMostTries && step > kEpsilon * share; ++tries) {
    step = std::min(step, share);
    const bool converged = Newton(share - step, kIterationsOnPath, prepare);
    // An element at zero has no size yet, so the first step gives it one.
    for (std::size_t i = 0; tries == 0 && i < size_; ++i) {
      if (scales_[i] <= noise(i)) scales_[i] = std::abs(predicted_[i] - start_[i]);
    }
    if (converged && (places_.is_linear || HasKeptToPath(step))) {
      if ((share -= step) == 0) return is_solved_ = true;
      from_ = Values();
      step *= 2;
    } else {
      Set(from_);
      step = is_regular_ || predicted_ != from_ ? step / 4 : 0;
    }
  }
  Set(start_);
  return is_solved_ = false;
}

bool Unknowns::Search(Prepare prepare) {
  unsolved_.clear();
  SearchBlocks(borders_, prepare);
  active_ = {0, size_};
  return is_solved_ = unsolved_.empty() && Settle(prepare);
}

// The guess may lie on a fold, as 0 does in z² = 4, or outside a function's domain.
void Unknowns::SearchBlocks(std::span<const std::size_t> borders, Prepare prepare) {
  active_ = {borders.front(), borders.back()};
  if (borders.size() > 2) {
    if (Settle(prepare)) return;
    SearchBlocks(borders.first(borders.size() / 2 + 1), prepare);
    return SearchBlocks(borders.subspan(borders.size() / 2), prepare);
  }
  const std::vector<double> guess = Values();
  for (const double shift : {0.0, 1.0, -1.0, 0.1, -0.1, 10.0, -10.0}) {
    for (std::size_t i = active_.begin; i < active_.end; ++i)
      z(i) = guess[i] + shift * std::abs(Scrambled(i - active_.begin));
    if (Settle(prepare)) return;
    from_ = Values();
    if (Newton(0, kIterationsOfSearch, prepare) && Settle(prepare)) return;
    Set(guess);
  }
  unsolved_.push_back(active_);
}

void Unknowns::UndefineUnsolved() {
  for (const Range& block : unsolved_) {
    for (std::size_t i = block.begin; i < block.end; ++i) z(i) = NAN;
  }
}

// If F has jumped too, only the very start of the path is leapt.
bool Unknowns::Leap(Prepare prepare) {
  const std::vector<double> before = Values();
  for (const auto& [share, sign] :
       {std::pair(0.0, 1), {0, -1}, {kLeaptPath, 1}, {kLeaptPath, -1}}) {
    Evaluate(0, prepare);
    start_residuals_ = x_;
    for (std::size_t i = 0; i < size_; ++i)
      z(i) += sign * kLongestLeap * (peaks_[i] > 0 ? peaks_[i] : 1) * std::abs(Scrambled(i));
    from_ = Values();
    bool is_near = Newton(share, kIterationsOfSearch, prepare);
    for (std::size_t i = 0; i < size_; ++i)
      is_near =
          is_near && (peaks_[i] == 0 || std::abs(z(i) - before[i]) <= kLongestLeap * peaks_[i]);
    if (is_near && (share == 0 || Settle(prepare))) return is_solved_ = true;
    Set(before);
  }
  return is_solved_ = false;
}

void Unknowns::DropSmall() {
  for (std::size_t i = 0; i < size_; ++i) {
    if (std::abs(z(i)) <= kLongestLeap * peaks_[i]) z(i) = 0;
  }
}

// Beside a singular point J is next to nothing, and overstates by far the move x_ that is lost in
// the residuals' rounding.
void Unknowns::ShrinkToNoise() {
  const auto is_large = [&](std::size_t i) {
    return std::isfinite(x_[i]) && std::abs(x_[i]) > kNegligibleStep * peaks_[i] + kUnderflow;
  };
  if (std::ranges::none_of(std::views::iota(std::size_t{0}, size_), is_large)) return;
  const std::vector<double> before = Values();
  for (int tries = 0; tries < kIterationsOfSearch; ++tries) {
    for (std::size_t i = 0; i < size_; ++i) z(i) = before[i] + x_[i];
    Call(program_.kernels.residuals);
    const auto is_lost = [&](const auto& each) {
      return std::abs(work_[each.value]) <= 8 * (work_[each.noise] + kUnderflow);
    };
    if (std::ranges::all_of(places_.residuals, is_lost)) break;
    for (double& each : x_) each /= 4;
  }
  Set(before);
  Call(program_.kernels.residuals);
}

// |J⁻¹| times the residuals' noise is estimated from two right-hand sides, lest its terms cancel.
void Unknowns::Linearise() {
  if (!Settle() || !FactoriseBesideRest()) {
    is_regular_ = false;
    return factorised_.clear();
  }
  for (std::size_t i = 0; i < size_; ++i) peaks_[i] = std::max(peaks_[i], std::abs(z(i)));
  if (!rests_.empty()) return;
  for (const bool scrambles : {false, true}) {
    for (std::size_t i = 0; const auto& each : places_.residuals) {
      x_[i] = work_[each.noise] * (scrambles ? Scrambled(i) : 1);
      ++i;
    }
    Solve(x_);
    if (!places_.is_linear) ShrinkToNoise();
    for (std::size_t i = 0; i < size_; ++i)
      noise(i) = (scrambles ? noise(i) : kUnderflow) + (std::isfinite(x_[i]) ? std::abs(x_[i]) : 0);
    if (size_ == 1) break;
  }
}

void Unknowns::SolveOrder(double* row) {
  for (std::size_t i = 0; i < size_; ++i) x_[i] = -row[places_.residuals[i].series];
  Solve(x_);
  for (std::size_t i = 0; i < size_; ++i) row[places_.unknowns[i].series] = x_[i];
}

void Unknowns::FollowDirection() {
  ClearDirection();
  Call(program_.kernels.residual_product);
  for (std::size_t i = 0; i < size_; ++i) x_[i] = -work_[places_.residuals[i].product];
  Solve(x_);
  for (std::size_t i = 0; i < size_; ++i) work_[places_.unknowns[i].direction] = x_[i];
}

void Unknowns::ClearDirection() {
  for (const auto& each : places_.unknowns) work_[each.direction] = 0;
}

// The terms |J_ij x_j| of each column, at the most, where J x is of size 1 in the scaled rows. A
// singular J is first changed in its last digits.
std::vector<double> Unknowns::ResponseToNoise() {
  if (!Factorise()) {
    for (std::size_t i = 0; i < scaled_.size(); ++i) scaled_[i] *= 1 + 4 * kEpsilon * Scrambled(i);
    is_regular_ = lu_->Factorise(scaled_.data());
    factorised_.clear();
  }
  for (std::size_t i = 0; i < size_; ++i) x_[i] = Scrambled(i) / row_scales_[i];
  Solve(x_);
  std::vector<double> terms(size_, -1);
  jacobian_.ForEach([&](auto i, auto, auto column) {
    const double term = std::abs(scaled_[i] * (is_regular_ ? x_[column] : 1));
    if (term > 0) terms[column] = std::max(terms[column], term);
  });
  std::ranges::replace(terms, -1, kInfinity);  // No equation depends on it.
  return terms;
}

bool Unknowns::IsSingular() {
  return !Factorise() || !(std::ranges::max(ResponseToNoise()) < kMostCancellation);
}

bool Unknowns::IsSingularAround(Prepare prepare) {
  if (!IsSingular()) return false;
  const std::vector<double> before = Values();
  const auto is_singular_at = [&](double shift) {
    for (std::size_t i = 0; i < size_; ++i)
      z(i) = before[i] + shift * (std::abs(before[i]) + 1) * Scrambled(i);
    Evaluate(0, prepare);
    return IsSingular();
  };
  const bool is_singular = is_singular_at(kLongestLeap) && is_singular_at(-kLongestLeap);
  is_singular_at(0);
  return is_singular;
}

std::size_t Unknowns::LeastDetermined() {
  std::vector<double> doubts = ResponseToNoise();
  if (!IsSingular() && !Evaluate(0, [] {})) {
    Solve(x_);
    for (std::size_t i = 0; i < size_; ++i) doubts[i] = std::abs(x_[i]);
    // What Newton's step fails to mend is the cause, and the rest only follows it.
    const std::vector<double> before = Values();
    for (std::size_t i = 0; i < size_; ++i) z(i) -= x_[i];
    Evaluate(0, [] {});
    Solve(x_);
    for (std::size_t i = 0; i < size_; ++i) {
      const double again = std::abs(x_[i]) / (doubts[i] + noise(i) + kShortestStep);
      doubts[i] = std::isnan(again) ? doubts[i] : again;
    }
    Set(before);
  }
  return std::ranges::max_element(doubts) - doubts.begin();
}

}  // namespace malkus::solve
