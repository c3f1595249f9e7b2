#include "server/analysis/control/equilibria/newton.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>
#include <vector>

#include "server/analysis/control/algebra/pivoted_qr.h"
#include "server/analysis/control/algebra/scaling.h"

namespace malkus::control {
namespace {

// A triple root loses only a third of its error in a step.
constexpr int kMostIterations = 200;
constexpr int kMostStalls = 25;
// The first steps are short, so that the iteration follows Newton's path to the root nearby and
// does not leap to a far one.
constexpr double kFirstDamping = 1.0 / 64;
constexpr double kLeastDamping = 1e-9;
// So many full steps that do not shrink lead to a root at infinity, such as that of exp(-x).
constexpr int kRunawaySteps = 8;

bool Within(const Plant::Rates& residual, double roundings) {
  return residual.values.allFinite() &&
         (residual.values.array().abs() <= roundings * residual.rounding.array()).all();
}

double Rounded(double x, int digits) {
  std::array<char, 32> text{};
  const auto end = std::to_chars(text.begin(), text.end(), x, std::chars_format::general, digits);
  std::from_chars(text.begin(), end.ptr, x);
  return x;
}

}  // namespace

Matrix NullSpace(const Matrix& a) {
  const Equilibrated even(a);
  const PivotedQr qr(even.scaled.transpose(), kSingular);
  return even.columns.asDiagonal() * qr.Basis().rightCols(a.cols() - qr.rank());
}

Newton::Newton(Plant& plant, Matrix totals) : plant_(plant), totals_(std::move(totals)) {}

Plant::Rates Newton::Residual(const Vector& x) {
  Plant::Rates residual = plant_.RatesAt(plant_.PointOf(x));
  const Vector start = plant_.start().head(x.size());
  residual.values.conservativeResize(x.size() + totals_.rows());
  residual.rounding.conservativeResize(x.size() + totals_.rows());
  for (Index k = 0; k < totals_.rows(); ++k) {
    residual.values[x.size() + k] = totals_.row(k).dot(x - start);
    residual.rounding[x.size() + k] =
        kEpsilon * totals_.row(k).cwiseAbs().dot(x.cwiseAbs() + start.cwiseAbs());
  }
  return residual;
}

Matrix Newton::Jacobian(const Vector& x) {
  Matrix jacobian(x.size() + totals_.rows(), x.size());
  jacobian.topRows(x.size()) = plant_.Jacobian(plant_.PointOf(x), x.size());
  jacobian.bottomRows(totals_.rows()) = totals_;
  // A factorisation follows, whose operations are far quicker than the evaluator's.
  work_ += jacobian.size() * x.size() / 16;
  return jacobian;
}

bool Newton::IsRoot(const Vector& x) {
  const Plant::Rates residual = Residual(x);
  return Within(residual, 4) && !IsPole(x, residual);
}

// Beside a pole the rounding error exceeds the rate too, but both fall steeply from there.
bool Newton::IsPole(const Vector& x, const Plant::Rates& residual) {
  const Plant::Rates beside = Residual(x * (1 + 1e-9));
  return (residual.values.array().abs() > 1e3 * beside.values.array().abs() &&
          residual.rounding.array() > 1e6 * beside.rounding.array())
      .any();
}

// Whether a rate is zero only for want of digits, as 1 - tanh(x) is far out. It is then flat, and
// stays zero further from the guess. So does a rate in a dead zone, but that has a switch.
bool Newton::IsSaturated(const Vector& x) {
  const Vector guess = plant_.start().head(x.size());
  const Vector reach = Jacobian(x).cwiseAbs().lazyProduct(SizesOrOnes(x));
  const Plant::Rates at_guess = Residual(guess);
  const Plant::Rates beyond = Residual(2 * x - guess);
  const Plant::Rates here = Residual(x);
  const engine::System& system = plant_.system();
  const auto has_run_out = [&](expr::NodeId id) {
    const expr::Op op = system.graph[id].op;
    return system.graph[id].varies && std::ranges::any_of(plant_.ValuesOf(id), [op](double value) {
             if (op == expr::Op::kTanh || op == expr::Op::kErf) return 1 - std::abs(value) < 1e-13;
             return op == expr::Op::kExp && (value < 1e-13 || std::isinf(value));
           });
  };
  const auto is_switch = [&](expr::NodeId id) {
    const expr::Op op = system.graph[id].op;
    return expr::JumpsOrKinks(op) && op != expr::Op::kAtan2;
  };
  for (Index row = 0; const engine::Variable& variable : system.variables) {
    bool is_flat = false;
    bool cancels = false;
    for (const Index end = row + expr::ElementCount(variable.size); row < end; ++row) {
      if (reach[row] > 1e4 * here.rounding[row] ||
          std::abs(beyond.values[row]) > 1e3 * beyond.rounding[row])
        continue;
      is_flat = true;
      cancels = cancels || (here.rounding[row] > 0 &&
                            !(std::abs(at_guess.values[row]) <= 4 * at_guess.rounding[row]));
    }
    if (!is_flat) continue;
    const std::vector<expr::NodeId> nodes = expr::NodesNeededBy(system.graph, {&variable.rate, 1});
    if (std::ranges::any_of(nodes, has_run_out) ||
        (cancels && std::ranges::none_of(nodes, is_switch)))
      return true;
  }
  return false;
}

// An iteration only ever approaches a root at zero, where the rounding error vanishes too.
std::optional<Vector> Newton::RootAtZeros(Vector x, const Vector& negligible) {
  const Vector before = x;
  x = (x.array().abs() <= negligible.array()).select(0, x);
  if (x == before || !IsRoot(x)) return std::nullopt;
  return x;
}

std::optional<Newton::Move> Newton::Step(const Vector& x, const Vector& residual, double damping) {
  const Matrix jacobian = Jacobian(x);
  if (!jacobian.allFinite()) return std::nullopt;
  const Equilibrated even(jacobian);
  const auto moved = [&](const Vector& step) {
    const Vector to = x - even.columns.cwiseProduct(step);
    // What is left when a step cancels a value is rounding.
    return Vector((to.array().abs() <= 1e-12 * x.array().abs()).select(0, to));
  };
  const auto misfit = [&](const Vector& at) {
    return Vector(even.rows.cwiseProduct(Residual(at).values));
  };
  const Vector here = even.rows.cwiseProduct(residual);

  const PivotedQr qr(even.scaled, kSingular);
  const Vector full = qr.Solve(here);
  const double length = full.stableNorm();
  for (; length > 0 && damping >= kLeastDamping; damping /= 2) {
    Vector to = moved(damping * full);
    if (to == x) break;
    const Vector there = misfit(to);
    if (there.allFinite() && qr.Solve(there).stableNorm() <= (1 - damping / 4) * length)
      return Move{std::move(to), damping, even.columns.cwiseProduct(full).stableNorm()};
  }

  Matrix stacked(jacobian.rows() + x.size(), x.size());
  Vector target = Vector::Zero(stacked.rows());
  target.head(here.size()) = here;
  for (const double restraint : {1e-6, 1e-4, 1e-2, 0.1, 1.0, 10.0, 100.0}) {
    stacked << even.scaled, restraint * Matrix::Identity(x.size(), x.size());
    work_ += stacked.size() * x.size() / 16;
    Vector to = moved(PivotedQr(stacked, 0).Solve(target));
    const Vector there = misfit(to);
    if (there.allFinite() && there.stableNorm() < 0.999 * here.stableNorm())
      return Move{std::move(to)};
  }
  return std::nullopt;
}

std::optional<Vector> Newton::Solve(Vector x) {
  Vector largest = x.cwiseAbs();
  Move last = {.damping = kFirstDamping / 4};
  int stalls = 0;
  int level_steps = 0;
  for (int iteration = 0; iteration < kMostIterations && stalls < kMostStalls; ++iteration) {
    const Plant::Rates residual = Residual(x);
    if (!residual.values.allFinite()) return std::nullopt;
    if (Within(residual, 4)) {
      if (level_steps >= kRunawaySteps || IsPole(x, residual) || IsSaturated(x)) break;
      return x;
    }
    if (auto root = RootAtZeros(x, 1e-14 * largest)) return root;
    std::optional<Move> move =
        Step(x, residual.values, std::clamp(4 * last.damping, kFirstDamping, 1.0));
    // In an ill-conditioned system, only a full step stands out from the rounding near the root.
    if (!move && last.damping < 0.25) move = Step(x, residual.values, 1);
    if (!move) break;
    stalls += move->damping < kFirstDamping / 16 ? 1 : 0;
    if (move->damping == 1 && move->length >= 0.9 * last.length) ++level_steps;
    if (move->length < 0.1 * last.length) level_steps = 0;
    last = *std::move(move);
    x = last.x;
    largest = largest.cwiseMax(x.cwiseAbs());
  }
  if (level_steps < kRunawaySteps) {
    // A variable that is zero at the root picks up the rounding of the others.
    if (auto root = RootAtZeros(x, Vector::Constant(x.size(), 1e-14 * largest.maxCoeff())))
      return root;
    if (auto root = RootAtZeros(x, 1e-6 * largest)) return root;
    const Plant::Rates residual = Residual(x);
    if (Within(residual, 1000) && !IsPole(x, residual) && !IsSaturated(x)) return x;
  }
  if (!first_miss_) first_miss_ = x;
  return std::nullopt;
}

Matrix Newton::FlatDirections(const Vector& x) {
  const Matrix jacobian = Jacobian(x);
  return jacobian.allFinite() ? NullSpace(jacobian) : Matrix(x.size(), 0);
}

Vector Newton::Tidied(Vector root) {
  const Vector misfit = Residual(root).values.cwiseAbs();
  const double noise = 1e-14 * root.cwiseAbs().maxCoeff();
  // A double root has only half of the digits.
  for (const int digits : {6, 13, 17}) {
    Vector round = root;
    for (Index i = 0; i < root.size(); ++i) {
      if (root[i] == plant_.start()[i]) continue;
      round[i] = std::abs(root[i]) < noise ? 0 : Rounded(root[i], digits);
    }
    const Plant::Rates residual = Residual(round);
    if ((residual.values.array().abs() <= misfit.array().max(residual.rounding.array() / 4)).all())
      return round;
  }
  return root;
}

}  // namespace malkus::control
