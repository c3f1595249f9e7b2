#include "server/engine/codegen/lanes/first_exit.h"

#include <array>
#include <utility>

#include "server/engine/codegen/rewrite/algebra.h"
#include "server/engine/codegen/step_rules.h"

namespace malkus::codegen::lanes {
namespace {

// From a safe time, which is within a tenth or so, four reach the last digit.
constexpr double kMostIterations = 8;
// A slope is sharp if the guard could not turn back within 16 times its own uncertainty.
constexpr double kSharpness = 64;
// A guard that leaves its border with no slope must get this many bands away.
constexpr double kLeastDeparture = 1000;

class ExitFinder {
 public:
  ExitFinder(Builder& b, const Course& course, Expr h)
      : b_(b), g_(course), h_(h), order_(static_cast<int>(course.c.size()) - 1) {
    for (int k = order_; k >= 3; --k) {
      tail_ = FusedAdd(Abs(g_.c[k]), tail_ * h);
      bend_ = FusedAdd(0.5 * k * (k - 1) * Abs(g_.c[k]), bend_ * h);
    }
    tail_ = tail_ * h;
    bend_ = FusedAdd(Abs(g_.c[2]), bend_ * h);
    unit_ = RoughInverse(FusedAdd(Abs(g_.c[1]), bend_ * h));
  }

  Exit Find(Expr suspect) {
    const Expr at_lower = g_.c[0] - g_.lower <= g_.band;
    const Expr at_upper = g_.upper - g_.c[0] <= g_.band;
    b_.If(suspect, [&] {
      const Expr is_flat =
          (at_lower && at_upper) || ((at_lower || at_upper) && !IsSharp(g_.c[1], g_.band));
      b_.If(is_flat, [&] { Depart(at_lower, at_upper); });
      b_.If(!is_flat, [&] { Approach(); });
    });
    return {*reach_, *root_, *direction_, *doubt_, *speed_, *is_unclear_};
  }

 private:
  Expr IsSharp(Expr slope, Expr uncertainty) const {
    return (slope * unit_) * (slope * unit_) >
           (kSharpness * (bend_ * unit_)) * (uncertainty * unit_);
  }

  // The first time at which the bounding parabola reaches a border that lies so far that way. A
  // distance that is well out of reach is cut, since it could overflow.
  Expr SafeTime(Expr direction, Expr distance) const {
    const Expr d = Select(distance <= g_.band, h_.Literal(0), Min(distance * unit_, 4.0 * h_));
    const Expr v = direction * (g_.c[1] * unit_);
    const Expr a = FusedAdd(tail_, direction * g_.c[2]) * unit_;
    const Expr q = Call(Op::kSqrt, FusedAdd(v * v, (4.0 * a) * d)) + Abs(v);
    const Expr time = Select(v > 0.0, d + d, q) / Select(v > 0.0, q, a + a);
    return Select(time >= 0.0, time, h_.Literal(kNever));
  }

  void Approach() {
    const Expr up = h_.Literal(1);
    Expr direction = g_.kind == Switch::Kind::kSign ? -g_.mode : -up;
    Expr border = h_.Literal(0);
    Expr safe = SafeTime(direction, -(direction * g_.c[0]));
    if (g_.kind == Switch::Kind::kInteger || g_.kind == Switch::Kind::kInterval) {
      const Expr rising = SafeTime(up, g_.upper - g_.c[0]);
      const Expr falling = SafeTime(-up, g_.c[0] - g_.lower);
      safe = Min(rising, falling);
      direction = Select(rising < falling, up, -up);
      border = Select(rising < falling, g_.upper, g_.lower);
    }
    direction_.Set(direction);
    reach_.Set(safe);
    root_.SetIf(Equal(safe, 0.0), safe);
    b_.If(safe > 0.0 && safe <= h_, [&] { Refine(safe, direction, border); });
  }

  std::pair<Expr, Expr> ValueAndSlope(Expr border, Expr x) const {
    const Expr zero = x.Literal(0);
    std::array values = {zero, zero};  // Of the even and the odd terms, in x².
    std::array slopes = {zero, zero};
    for (int k = order_; k >= 0; --k) {
      slopes[k % 2] = FusedAdd(values[k % 2], slopes[k % 2] * (x * x));
      values[k % 2] = FusedAdd(k == 0 ? g_.c[0] - border : g_.c[k], values[k % 2] * (x * x));
    }
    return {FusedAdd(values[0], x * values[1]),
            FusedAdd(values[1], (x + x) * FusedAdd(slopes[0], x * slopes[1]))};
  }

  void Refine(Expr safe, Expr direction, Expr border) {
    const Expr noise = kRoundings * FusedAdd(g_.magnitude, Abs(g_.c[1]) * safe);
    const Variable aim = b_.New(safe);
    const Variable speed = b_.New(safe);
    const Variable is_settled = b_.New(safe);
    const Variable tries = b_.New(b_.Number(kMostIterations));
    b_.While([&] { return *tries > 0.0; },
             [&] {
               const Expr x = Min(Max(*aim, safe), h_);
               const auto [value, slope] = ValueAndSlope(border, x);
               const Expr rest = value / -slope;
               aim.Set(x + rest);
               speed.Set(direction * slope);
               const Expr is_monotone = *speed > (bend_ + bend_) * Max(x - safe, Min(rest, h_ - x));
               // A guard that began just beyond its border comes back to there.
               const Expr is_at_limit = (x >= h_ && rest > 0.0) || (x <= safe && rest < 0.0);
               const Expr has_arrived = bend_ * rest * rest <= noise || is_at_limit;
               is_settled.Set(is_monotone && has_arrived);
               tries.Set(Select(is_monotone && !has_arrived, -1.0 + *tries, x.Literal(0)));
             });
    const Expr time = Max(*aim, safe);
    const Expr crosses = *is_settled && time <= h_ && IsSharp(*speed, noise);
    reach_.SetIf(crosses || (*is_settled && time > h_), time);
    root_.SetIf(crosses, time);
    speed_.Set(*speed);
    // On a wheel of buckets one leaves the top as the next arrives, but their roots differ by this.
    const Expr last_terms = WholePower(time, order_ - 1) *
                            FusedAdd(0.25 * Abs(g_.c[order_ - 1]), 2.0 * Abs(g_.c[order_]) * time);
    doubt_.Set(
        Min((g_.truncated ? noise + last_terms : noise) * RoughInverse(Abs(*speed)), 1e-3 * time));
  }

  // On a border, and with no sharp slope, the first coefficient that is not zero decides. A slope
  // counts as zero if the bend outgrows it within the band, as where a rate has just passed zero.
  void Depart(Expr at_lower, Expr at_upper) {
    const Expr zero = h_.Literal(0);
    Elements c = g_.c;
    c[1] = Select((c[1] * unit_) * (c[1] * unit_) < (g_.band * unit_) * (Abs(c[2]) * unit_), zero,
                  c[1]);
    Expr lead = zero;
    Expr others = zero;
    Expr sum = zero;
    for (int k = order_; k >= 1; --k) {
      lead = Select(Equal(c[k], 0.0), lead, c[k]);
      others = Select(Equal(c[k], 0.0), others, sum * h_);
      sum = FusedAdd(Abs(c[k]), sum * h_);
    }
    const Expr rests = Equal(lead, 0.0);
    const Expr ruled = h_ * Min(0.5 * Abs(lead) / others, h_.Literal(1));  // By the lead.
    Expr travel = zero;
    for (int k = order_; k >= 1; --k) travel = (travel + Abs(c[k])) * ruled;
    is_unclear_.Set(!rests && !(travel >= kLeastDeparture * g_.band));

    const Expr rises = lead > 0.0;
    const Expr room = Select(rises, g_.upper - g_.c[0], g_.c[0] - g_.lower);
    const bool is_sign = g_.kind == Switch::Kind::kSign;
    const Expr rests_outside = g_.may_rest && (is_sign ? !Equal(g_.mode, 0.0) : at_upper);
    const Expr leaves = (rests && rests_outside) || (rises && at_upper) || (lead < 0.0 && at_lower);
    direction_.Set(Select(rests, h_.Literal(is_sign ? 0 : 1), rises - !rises));
    root_.SetIf(leaves, zero);
    reach_.SetIf(!rests, ruled * Min(0.5 * room / travel, h_.Literal(1)));
    reach_.SetIf(leaves, zero);
  }

  Builder& b_;
  const Course& g_;
  Expr h_;
  int order_;
  // On [0, h]: a bound on the terms above the second, over t², and one on half of |g''|.
  Expr tail_ = h_.Literal(0);
  Expr bend_ = h_.Literal(0);
  Expr unit_ = h_;  // About the inverse of its speed. Squares of a tiny guard would underflow.
  Variable reach_ = b_.New(h_.Literal(kNever));
  Variable root_ = b_.New(h_.Literal(kNever));
  Variable direction_ = b_.New(h_.Literal(0));
  Variable doubt_ = b_.New(h_.Literal(0));
  Variable speed_ = b_.New(h_.Literal(0));
  Variable is_unclear_ = b_.New(h_.Literal(0));
};

}  // namespace

Exit FindExit(Builder& b, const Course& course, Expr suspect, Expr h) {
  return ExitFinder(b, course, h).Find(suspect);
}

}  // namespace malkus::codegen::lanes
