// Finds the operations at which a pole may cancel: a quotient, or a product or sum around it.

#include <algorithm>
#include <bitset>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "server/engine/expr/reformulate/patches.h"

namespace malkus::expr {
namespace {

// A pole is followed up through this many operations, and each node keeps this many of them.
constexpr int kFarthestPole = 6;
constexpr std::size_t kMostPoles = 3;

// Carries each divisor up the graph until something cancels its zero. An excerpt is made only where
// that is possible: where two operands have an unknown in common.
class SingularityRemover {
 public:
  explicit SingularityRemover(Passes& passes)
      : passes_(passes), summaries_(passes.graph().node_count()) {}

  NodeId Visit(Expr x, Expr now) {
    const Op op = x.op();
    const bool is_unknown = !IsAnalytic(op) && op != Op::kBroadcast;
    summaries_[x] = is_unknown ? OfUnknown(x) : OfOperation(x);
    if (is_unknown) return kNoNode;
    Poles poles = PolesIn(x);
    NodeId result = kNoNode;
    if (std::ranges::any_of(poles, &Pole::may_cancel)) result = Remove(x, now, poles);
    if (!poles.empty()) poles_[x.id] = std::move(poles);
    return result;
  }

 private:
  struct Pole {
    NodeId divisor;
    int distance = 0;
    // The divisor is a parameter that nothing above the bar has held so far, as in x/tau.
    bool is_plain = false;
    bool may_cancel = false;  // At the node in hand.
  };
  using Poles = absl::InlinedVector<Pole, 2>;

  using Unknowns = std::bitset<128>;  // A Bloom filter.
  struct Summary {
    Unknowns below;
    // Those that can make it zero. A sum of squares and the like is zero only where it is least,
    // and no series in one of its parts gets there, so it counts as an unknown itself.
    Unknowns of_zeros;
    bool is_never_negative = false;
  };

  Unknowns NewUnknown() { return Unknowns().set(unknown_count_++ % Unknowns().size()); }

  Summary OfUnknown(Expr x) {
    if (IsLiteral(x)) return {.is_never_negative = x.graph->AsConstant(x) >= 0.0};
    const Unknowns own = NewUnknown();
    return {own, own, x.op() == Op::kAbs};
  }

  Summary OfOperation(Expr x) {
    const Op op = x.op();
    const Summary& a = summaries_[x.operand(0)];
    const Summary& b = summaries_[x.operand(Arity(op) - 1)];
    const Unknowns below = a.below | b.below;
    const bool neither_is_negative = a.is_never_negative && b.is_never_negative;
    if (op == Op::kAdd && neither_is_negative) {
      const Unknowns own = NewUnknown();
      return {below | own, own, true};
    }
    switch (op) {
      case Op::kExp:
      case Op::kCosh:
        return {below, {}, true};
      case Op::kMultiply:
        return {below, a.of_zeros | b.of_zeros, neither_is_negative || &a == &b};
      case Op::kDivide:
      case Op::kBroadcast:
        return {below, a.of_zeros, neither_is_negative};
      case Op::kSqrt:
      case Op::kPower: {
        const double p = op == Op::kSqrt ? 0.5 : x.graph->AsConstant(x.operand(1)).value_or(0.5);
        return {below, a.of_zeros, a.is_never_negative || std::abs(std::fmod(p, 2)) != 1};
      }
      default:
        return {below, below};
    }
  }

  bool Meets(const Pole& pole, Expr other) const {
    return (summaries_[pole.divisor].of_zeros & summaries_[other].below).any();
  }

  std::span<const Pole> PolesOf(Expr x) const {
    const auto found = poles_.find(x.id);
    return found == poles_.end() ? std::span<const Pole>() : found->second;
  }

  Poles PolesIn(Expr x) const {
    const Op op = x.op();
    const Expr a = x.operand(0);
    const Expr b = x.operand(Arity(op) - 1);
    const double power = op == Op::kPower ? x.graph->AsConstant(b).value_or(0.5) : 0.5;
    if (IsSmoothFunction(op) && power != std::floor(power)) return {};
    Poles poles;
    const auto add = [&](Pole pole, bool may_cancel) {
      pole.may_cancel = may_cancel;
      pole.is_plain = pole.is_plain && !may_cancel;
      const auto same = std::ranges::find(poles, pole.divisor, &Pole::divisor);
      if (same != poles.end()) {
        same->may_cancel |= may_cancel;
      } else if (pole.distance++ < kFarthestPole && summaries_[pole.divisor].of_zeros.any()) {
        poles.push_back(pole);
      }
    };
    if (op == Op::kDivide || power < 0) {
      const Expr divisor = op == Op::kDivide ? b : a;
      const Pole pole{divisor, 0, divisor.op() == Op::kParameter};
      add(pole, op == Op::kDivide && Meets(pole, a));
      // A sum's pole is its reciprocal's zero, as in 1/(1 + k/x).
      for (const Pole& inner : PolesOf(divisor)) {
        const bool is_sum = divisor.op() == Op::kAdd || divisor.op() == Op::kSubtract;
        if (is_sum && (*x.graph)[inner.divisor].varies) add(inner, true);
      }
      if (op == Op::kPower) return poles;
    }
    const auto carry = [&](Expr from, Expr other) {
      for (const Pole& pole : PolesOf(from)) {
        const auto matches = [&](const Pole& second) {
          return Meets(pole, {x.graph, second.divisor}) && !(pole.is_plain && second.is_plain);
        };
        const bool is_sum = op == Op::kAdd || op == Op::kSubtract;
        add(pole, is_sum ? std::ranges::any_of(PolesOf(other), matches)
                         : op == Op::kMultiply && Meets(pole, other));
      }
    };
    carry(a, b);
    if (op == Op::kAdd || op == Op::kSubtract || op == Op::kMultiply) carry(b, a);
    std::ranges::stable_sort(poles, {}, [](Pole p) { return std::pair(p.is_plain, p.distance); });
    if (poles.size() > kMostPoles) poles.erase(poles.begin() + kMostPoles, poles.end());
    return poles;
  }

  // Drops the poles that it removes.
  NodeId Remove(Expr x, Expr now, Poles& poles) {
    Excerpt excerpt(passes_, x);
    const Expr f = excerpt.CopyOf(x);
    std::vector<Patch> patches;
    Poles left;
    for (const Pole& pole : poles) {
      const Expr divisor = excerpt.CopyOf(pole.divisor);
      const std::size_t before = patches.size();
      if (pole.may_cancel && divisor.id != kNoNode) {
        FindPatches(excerpt, f, divisor, patches);
      }
      if (patches.size() == before) left.push_back(pole);
    }
    poles = std::move(left);
    return patches.empty() ? kNoNode : Patched(excerpt, now, std::move(patches)).id;
  }

  Passes& passes_;
  std::vector<Summary> summaries_;
  std::size_t unknown_count_ = 0;
  absl::flat_hash_map<NodeId, Poles> poles_;
};

}  // namespace

void RemoveSingularities(Passes& passes) {
  if (!passes.UsesAnyOf({Op::kDivide, Op::kPower})) return;
  SingularityRemover remover(passes);
  passes.Run([&](Expr before, Expr now) { return remover.Visit(before, now); });
}

}  // namespace malkus::expr
