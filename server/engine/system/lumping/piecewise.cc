#include "server/engine/system/lumping/piecewise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

namespace malkus::engine {
namespace {

using expr::Op;

// A border is a handful of operations, each of which rounds.
constexpr double kPieceRoundings = 16 * std::numeric_limits<double>::epsilon();
// A period starts at this share of itself, which is far from any simple fraction.
constexpr double kStartOfPeriod = 1 - std::numbers::phi;
// About half a second.
constexpr std::int64_t kMostPiecesComputed = 1 << 25;
constexpr std::size_t kMostPiecesOfFunction = 1 << 16;
// A wave that comes this near to only touching zero has no sharp roots.
constexpr double kNearlyTangent = 1e-12;

}  // namespace

double Piece::Value(double x) const {
  const double line = beta == 0 ? alpha : alpha + beta * x;
  return w == 0 ? line : line + gamma * std::cos(w * x) + delta * std::sin(w * x);
}

bool Piece::Reaches(double x, double value) const {
  if (is_constant()) return alpha == value;
  const double terms = size + std::abs(beta * x) + std::hypot(gamma, delta) * (1 + std::abs(w * x));
  return std::abs(Value(x) - value) <= kPieceRoundings * terms;
}

PiecewiseAlgebra::PiecewiseAlgebra(double period)
    : period_(period),
      low_(period > 0 ? kStartOfPeriod * period : -HUGE_VAL),
      high_(period > 0 ? low_ + period : HUGE_VAL) {}

double PiecewiseAlgebra::Plus(double a, double b) {
  const double sum = a + b;
  has_rounded_ |= sum - a != b || sum - b != a;
  return sum;
}

double PiecewiseAlgebra::Times(double a, double b) {
  has_rounded_ = has_rounded_ || std::fma(a, b, -(a * b)) != 0;
  return a * b;
}

double PiecewiseAlgebra::Over(double a, double b) {
  has_rounded_ = has_rounded_ || std::fma(a / b, b, -a) != 0;
  return a / b;
}

Piecewise PiecewiseAlgebra::Constant(double value) const {
  return {{.alpha = value, .size = std::abs(value), .from = low_, .at = value}};
}

Piece PiecewiseAlgebra::OnPieces(Op op, Piece a, const Piece& b, const Piece& c) {
  if (op == Op::kSelect && !std::isnan(a.alpha)) return a.alpha != 0 ? b : c;
  if (a.is_constant() && b.is_constant()) {
    const double value = expr::Apply(op, a.alpha, b.alpha, c.alpha);
    return {.alpha = value, .size = std::abs(value)};
  }
  if (op == Op::kMultiply && a.is_constant()) return OnPieces(op, b, a, c);
  constexpr std::array kFactors = {&Piece::alpha, &Piece::beta, &Piece::gamma, &Piece::delta};
  if (op == Op::kAdd || op == Op::kSubtract) {
    has_failed_ |= a.w != 0 && b.w != 0 && a.w != b.w;
    for (const auto each : kFactors) a.*each = Plus(a.*each, op == Op::kAdd ? b.*each : -(b.*each));
    a.w = std::max(a.w, b.w);
    a.size += b.size;
  } else if (op == Op::kNegate) {
    for (const auto each : kFactors) a.*each = -(a.*each);
  } else if ((op == Op::kMultiply || op == Op::kDivide) && b.is_constant()) {
    for (const auto each : kFactors)
      a.*each = op == Op::kMultiply ? Times(a.*each, b.alpha) : Over(a.*each, b.alpha);
    a.size = expr::Apply(op, a.size, std::abs(b.alpha));
  } else if ((op == Op::kSin || op == Op::kCos) && a.w == 0 && period_ > 0) {
    const double sine = std::sin(a.alpha);
    const double cosine = std::cos(a.alpha);
    has_rounded_ = true;
    return {.gamma = op == Op::kSin ? sine : cosine,
            .delta = std::copysign(1, a.beta) * (op == Op::kSin ? cosine : -sine),
            .w = std::abs(a.beta)};
  } else {
    has_failed_ = true;
  }
  if (a.gamma == 0 && a.delta == 0) a.w = 0;
  return a;
}

// A border at which nothing changes is dropped.
void PiecewiseAlgebra::Append(Piecewise& f, const Piece& piece) {
  has_failed_ |= ++work_ > kMostPiecesComputed || f.size() > kMostPiecesOfFunction;
  const auto formula = [](const Piece& p) {
    return std::array{p.alpha, p.beta, p.gamma, p.delta, p.w};
  };
  if (f.empty() || formula(f.back()) != formula(piece) || !piece.Reaches(piece.from, piece.at))
    f.push_back(piece);
}

Piecewise PiecewiseAlgebra::Combine(Op op, const Piecewise& a, const Piecewise* b,
                                    const Piecewise* c) {
  const Piece unused{.from = low_};
  std::array<std::span<const Piece>, 3> rest = {a, std::span(&unused, 1), std::span(&unused, 1)};
  if (b != nullptr) rest[1] = *b;
  if (c != nullptr) rest[2] = *c;
  Piecewise result;
  for (double from = low_; from < high_ && !has_failed_;) {
    std::array<double, 3> at{};
    double doubt = 0;
    double next = high_;
    for (std::size_t i = 0; i < rest.size(); ++i) {
      if (rest[i].size() > 1 && rest[i][1].from == from) rest[i] = rest[i].subspan(1);
      if (rest[i].size() > 1) next = std::min(next, rest[i][1].from);
      const Piece& each = rest[i][0];
      at[i] = each.from == from ? each.at : each.Value(from);
      if (each.from == from) doubt = std::max(doubt, each.doubt);
    }
    Piece piece = OnPieces(op, rest[0][0], rest[1][0], rest[2][0]);
    piece.from = std::exchange(from, next);
    piece.doubt = doubt;
    piece.at = expr::Apply(op, at[0], at[1], at[2]);
    Append(result, piece);
  }
  return has_failed_ ? Constant(0) : result;
}

Piecewise PiecewiseAlgebra::Cut(const Piecewise& f, const auto& of_value, const auto& steps) {
  Piecewise result;
  for (std::size_t i = 0; i < f.size() && !has_failed_; ++i) {
    const double end = i + 1 < f.size() ? f[i + 1].from : high_;
    Piece step{.from = f[i].from, .doubt = f[i].doubt, .at = of_value(f[i].at)};
    const auto cut = [&](double x, double doubt, double at, double above) {
      if (x >= end) return false;
      has_failed_ |= std::isnan(x) || ++work_ > kMostPiecesComputed;
      if (x > step.from) {
        Append(result, step);
        step = {.from = x, .doubt = kPieceRoundings * (doubt + std::abs(x) + period_), .at = at};
      }
      step.alpha = above;
      step.size = std::abs(above);
      return !has_failed_;
    };
    if (f[i].is_constant()) {
      cut(-HUGE_VAL, 0, 0, of_value(f[i].alpha));
    } else {
      steps(f[i], cut);
    }
    Append(result, step);
  }
  return has_failed_ ? Constant(0) : result;
}

Piecewise PiecewiseAlgebra::Sign(const Piecewise& f) {
  const auto sign = [](double value) { return expr::Apply(Op::kSign, value); };
  return Cut(f, sign, [&](const Piece& p, const auto& cut) {
    if (p.w == 0) {
      cut(-HUGE_VAL, 0, 0, -sign(p.beta));
      cut(Over(-p.alpha, p.beta), p.size / std::abs(p.beta), 0, sign(p.beta));
      return;
    }
    // The wave is positive where w x is within `half` of `crest`.
    const double height = std::hypot(p.gamma, p.delta);
    const double level = -p.alpha / height;
    has_failed_ |= p.beta != 0 || !(std::abs(std::abs(level) - 1) > kNearlyTangent);
    cut(-HUGE_VAL, 0, 0, level < -1 ? 1 : -1);
    if (!(std::abs(level) < 1)) return;
    const double half = std::acos(level);
    const double crest = std::atan2(p.delta, p.gamma);
    const double doubt = (p.size / height + 1) / (p.w * std::sqrt(1 - level * level));
    constexpr double kTurn = 2 * std::numbers::pi;
    double turn = std::floor((p.w * p.from - crest) / kTurn);
    while (cut((crest + turn * kTurn - half) / p.w, doubt, 0, 1) &&
           cut((crest + turn * kTurn + half) / p.w, doubt, 0, -1)) {
      ++turn;
    }
  });
}

// floor(f / unit).
Piecewise PiecewiseAlgebra::Quotient(const Piecewise& f, double unit) {
  const auto whole = [unit](double value) { return std::floor(value / unit); };
  return Cut(f, whole, [&](const Piece& p, const auto& cut) {
    const double step = p.beta / unit > 0 ? 1 : -1;
    double k = whole(p.Value(p.from)) - 2 * step;
    has_failed_ |= p.w != 0 || !(k + step != k);
    while (cut(Over(Plus(Times(k, unit), -p.alpha), p.beta),
               (p.size + std::abs(k * unit)) / std::abs(p.beta), k, step > 0 ? k : k - 1)) {
      k += step;
    }
  });
}

Piecewise PiecewiseAlgebra::Apply(Op op, std::span<const Piecewise* const> operands) {
  const Piecewise& a = *operands[0];
  const Piecewise* const b = operands.size() > 1 ? operands[1] : nullptr;
  if (expr::IsComparison(op)) return Combine(op, Sign(Combine(Op::kSubtract, a, b)));
  switch (op) {
    case Op::kSign:
      return Sign(a);
    case Op::kAbs:
      return Combine(Op::kMultiply, Sign(a), &a);
    case Op::kMin:
    case Op::kMax: {
      const Piecewise is_less = Apply(Op::kLess, operands);
      return Combine(Op::kSelect, is_less, op == Op::kMin ? &a : b, op == Op::kMin ? b : &a);
    }
    case Op::kNot:
      return Combine(op, Sign(a));
    case Op::kAnd:
    case Op::kOr: {
      const Piecewise second = Sign(*b);
      return Combine(op, Sign(a), &second);
    }
    case Op::kSelect:
      return Combine(op, Sign(a), b, operands[2]);
    case Op::kFloor:
      return Quotient(a, 1);
    case Op::kMod: {
      has_failed_ |= b->size() > 1 || !b->front().is_constant();
      const Piecewise whole = Combine(Op::kMultiply, Quotient(a, b->front().alpha), b);
      return Combine(Op::kSubtract, a, &whole);
    }
    default:
      has_failed_ |= op == Op::kTable;
      return Combine(op, a, b);
  }
}

}  // namespace malkus::engine
