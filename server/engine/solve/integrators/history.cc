#include "server/engine/solve/integrators/history.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "server/engine/solve/integrators/sundials.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

using sundials::AddMultiple;

// Each sweep gains an order of h, and a tolerance of 1e-15 needs about this many.
constexpr int kMostSweeps = 16;
constexpr double kConverged = 0.1;
// A step that suits the solution has a defect of some ten tolerances. With this many it must be cut
// to a half or a third, which is still cheaper than a fresh start.
constexpr double kMostDefect = 1000;
// Each a quarter as far ahead as the last, down to a millionth of the step.
constexpr int kSoundings = 11;

// Turns the values of a polynomial at s = 0, -1, -2, ... into its coefficients, by way of Newton's
// form. Equal values give coefficients of exactly zero.
void Interpolate(std::span<double* const> c, std::int64_t size) {
  const int count = static_cast<int>(c.size());
  for (int level = 1; level < count; ++level) {
    const double per_distance = 1.0 / level;
    for (int j = count - 1; j >= level; --j) {
      for (std::int64_t i = 0; i < size; ++i) c[j][i] = (c[j - 1][i] - c[j][i]) * per_distance;
    }
  }
  for (int node = count - 2; node >= 1; --node) {
    for (int j = node; j < count - 1; ++j) AddMultiple(node, c[j + 1], c[j], size);
  }
}

// Here s is t/h.
class History {
 public:
  History(const RatesFunction& f, double h, std::span<const double> weights,
          std::span<double* const> z)
      : f_(f),
        h_(h),
        weights_(weights),
        z_(z),
        size_(std::ssize(weights)),
        order_(static_cast<int>(z.size()) - 1),
        y_(size_),
        rates_(size_) {}

  // From Euler's line. Each sweep takes the rates at the nodes, and integrates their polynomial.
  bool Iterate() {
    if (!f_(0, z_[0], rates_.data())) return false;
    std::vector<double> nodes(order_ * size_);
    for (int node = 1; node < order_; ++node) {
      std::copy_n(z_[0], size_, &nodes[node * size_]);
      AddMultiple(-node * h_, rates_.data(), &nodes[node * size_], size_);
    }
    double last_change = kInfinity;
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      if (!Sweep(nodes)) return false;
      double change = 0;
      for (int node = 1; node < order_; ++node) {
        Evaluate(-node);
        double* const before = &nodes[node * size_];
        AddMultiple(-1, y_.data(), before, size_);
        change = std::max(change, Norm(before));
        std::ranges::copy(y_, before);
      }
      if (change <= kConverged) return true;
      // At first the change may grow, as it reaches variables that are near zero.
      if (sweep >= 2 && change >= last_change) return false;
      last_change = change;
    }
    return false;
  }

  // The defect h (f - p') grows as s does, unless something quicker than the step has been set off.
  bool HoldsAhead() {
    for (int i = 0; i < kSoundings; ++i) {
      const double s = std::ldexp(1, -2 * i);
      Evaluate(s);
      if (!f_(s * h_, y_.data(), rates_.data())) return false;
      double power = 1 / h_;
      for (int j = 1; j <= order_; ++j, power *= s)
        AddMultiple(-j * power, z_[j], rates_.data(), size_);
      if (h_ * Norm(rates_.data()) > std::max(1.0, kMostDefect * s)) return false;
    }
    return true;
  }

 private:
  bool Sweep(const std::vector<double>& nodes) {
    std::ranges::copy(rates_, z_[1]);
    for (int node = 1; node < order_; ++node) {
      if (!f_(-node * h_, &nodes[node * size_], z_[1 + node])) return false;
    }
    Interpolate(z_.subspan(1), size_);
    for (int j = 1; j <= order_; ++j) {
      const double factor = h_ / j;
      for (std::int64_t i = 0; i < size_; ++i) z_[j][i] *= factor;
    }
    return true;
  }

  // Into y_.
  void Evaluate(double s) {
    std::copy_n(z_[0], size_, y_.begin());
    double power = 1;
    for (int j = 1; j <= order_; ++j) AddMultiple(power *= s, z_[j], y_.data(), size_);
  }

  // In tolerances. Infinite if an element is NaN.
  double Norm(const double* x) const {
    double largest = 0;
    for (std::int64_t i = 0; i < size_; ++i) {
      if (std::isnan(x[i])) return kInfinity;
      largest = std::max(largest, std::abs(x[i]) * weights_[i]);
    }
    return largest;
  }

  const RatesFunction& f_;
  double h_;
  std::span<const double> weights_;
  std::span<double* const> z_;
  std::int64_t size_;
  int order_;
  std::vector<double> y_;
  std::vector<double> rates_;
};

}  // namespace

bool InventHistory(const RatesFunction& f, double h, std::span<const double> weights,
                   std::span<double* const> z) {
  History history(f, h, weights, z);
  return history.Iterate() && history.HoldsAhead();
}

}  // namespace malkus::solve
