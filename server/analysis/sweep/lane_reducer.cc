#include "server/analysis/sweep/lane_reducer.h"

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/analysis/sweep/peak_height.h"

namespace malkus::sweep {
namespace in_lanes {
namespace {

using namespace codegen::lanes;  // NOLINT(google-build-using-namespace): for the operators
using expr::Expr;

// Below this, the squares of a column's deviations have lost digits to underflow.
constexpr double kLeastSpread = 1e-140;

// Welford's method, on the differences from the first value, so that an offset costs no digits.
struct Moments {
  explicit Moments(Builder& b)
      : first(b.New()),
        last(b.New()),
        least(b.New()),
        greatest(b.New()),
        mean(b.New()),
        squares(b.New()) {}

  void Add(Expr x, Expr count) const {
    const Expr is_first = Equal(count, 1.0);
    first.SetIf(is_first, x);
    last.Set(x);
    least.SetIf(is_first || x < *least, x);
    greatest.SetIf(is_first || x > *greatest, x);
    const Expr deviation = (x - *first) - *mean;
    mean.Add(deviation * (1.0 / count));
    squares.Add(deviation * ((x - *first) - *mean));
  }

  Expr Value(v1::Statistic statistic, Expr count) const {
    switch (statistic) {
      case v1::STATISTIC_MEAN:
        return Select(IsFinite(*mean), Max(*least, Min(*greatest, *first + *mean)), *mean);
      case v1::STATISTIC_STD: {
        const Expr spread = *greatest - *least;
        return Select(spread > 0.0 && spread < kLeastSpread, count.Literal(kNever),
                      Call(expr::Op::kSqrt, *squares / count));
      }
      case v1::STATISTIC_MIN:
        return *least;
      case v1::STATISTIC_MAX:
        return *greatest;
      default:
        return *last;
    }
  }

  Variable first, last, least, greatest, mean, squares;
};

// The last five values of a column. The newest is last.
struct Window {
  explicit Window(Builder& b) : values{b.New(), b.New(), b.New(), b.New(), b.New()} {}

  void Add(Expr x) const {
    for (std::size_t i = 0; i < 4; ++i) values[i].Set(*values[i + 1]);
    values[4].Set(x);
  }
  // About the one that has `later` values after it.
  std::array<Expr, 5> Around(std::size_t later) const {
    const auto at = [&](std::size_t i) { return *values[std::min<std::size_t>(i + 2 - later, 4)]; };
    return {at(0), at(1), at(2), at(3), at(4)};
  }

  std::array<Variable, 5> values;
};

// As PeakFinder.
class Peaks {
 public:
  Peaks(Builder& b, const Reduction& reduction, const Window& times)
      : b_(b),
        tolerances_(reduction.tolerances),
        most_(static_cast<double>(reduction.most_maxima)),
        output_(b.AddOutputs(1 + static_cast<int>(reduction.most_maxima))),
        times_(times) {}

  void Add(Expr y, Expr count) const {
    const Expr is_first = Equal(count, 1.0);
    const Expr before = Select(is_first, y, *window_.values[4]);
    valley_.SetIf(is_first, y);
    window_.Add(y);
    Offer(2, count);
    Follow(before);
    just_fell_.Set(*rising_ && y < before);
    rising_.SetIf(!Equal(y, before), y > before);
  }

  void Finish(Expr count) const {
    Offer(1, count);
    Follow(*window_.values[4]);
    b_.Put(output_, *found_);
  }

 private:
  Expr Ripple() const {
    return peak::kRippleInTolerances * (tolerances_.atol + tolerances_.rtol * *size_);
  }

  void Offer(std::size_t later, Expr count) const {
    const Expr y = *window_.values[4 - later];
    b_.If(*just_fell_ && Select(*has_candidate_, y > *candidate_, y - *valley_ > Ripple()), [&] {
      has_candidate_.Set(1.0);
      candidate_.Set(y);
      height_.Set(peak::Height(times_.Around(later), window_.Around(later),
                               count >= 3.0 + static_cast<double>(later), y.Literal(later == 2)));
    });
  }

  void Follow(Expr y) const {
    size_.Set(Max(*size_, Abs(y)));
    valley_.Set(Min(*valley_, y));
    b_.If(*has_candidate_ && *candidate_ - y > Ripple(), [&] {
      b_.Put((output_ + 1.0) + (*found_ - most_ * Floor(*found_ / y.Literal(most_))), *height_);
      found_.Add(y.Literal(1));
      has_candidate_.Set(0.0);
      valley_.Set(y);
    });
  }

  Builder& b_;
  PeakFinder::Tolerances tolerances_;
  double most_;
  int output_;
  Window times_;
  Window window_{b_};
  Variable size_ = b_.New();
  Variable valley_ = b_.New();
  Variable has_candidate_ = b_.New();
  Variable candidate_ = b_.New();
  Variable height_ = b_.New();
  Variable rising_ = b_.New();
  Variable just_fell_ = b_.New();
  Variable found_ = b_.New();
};

class LaneReducer final : public codegen::lanes::Reducer {
 public:
  LaneReducer(Reduction reduction, std::size_t own_width, bool watches)
      : reduction_(std::move(reduction)), own_width_(own_width), watches_(watches) {}

  std::string Key() const override {
    const auto [rtol, atol] =
        reduction_.most_maxima > 0 ? reduction_.tolerances : PeakFinder::Tolerances{};
    return absl::StrFormat("%s %d %d %d %d %a %a", absl::StrJoin(reduction_.statistics, ","),
                           reduction_.with_time, own_width_, watches_, reduction_.most_maxima, rtol,
                           atol);
  }

  Code Open(Builder& b, std::size_t row_width) const override {
    const std::size_t first = reduction_.with_time ? 0 : 1;
    const int statistics =
        b.AddOutputs(static_cast<int>((own_width_ - first) * reduction_.statistics.size()));
    const Variable count = b.New();
    const Window times(b);
    std::vector<Moments> moments;
    std::vector<Peaks> peaks;
    for (std::size_t c = 0; c < row_width; ++c) {
      moments.emplace_back(b);
      if (reduction_.most_maxima > 0 && c >= first && c < own_width_)
        peaks.emplace_back(b, reduction_, times);
    }
    const int watched = watches_ ? static_cast<int>(row_width) - 1 : 0;
    const int extremes = b.AddOutputs(2 * watched);
    const auto add = [=](std::span<const Expr> row) {
      count.Set(1.0 + *count);
      times.Add(row[0]);
      for (std::size_t c = 0; c < row.size(); ++c) moments[c].Add(row[c], *count);
      for (std::size_t i = 0; i < peaks.size(); ++i) peaks[i].Add(row[first + i], *count);
    };
    const auto finish = [=, this, &b] {
      Expr is_sound = b.Number(1.0);
      int output = statistics;
      for (std::size_t c = first; c < own_width_; ++c) {
        for (const v1::Statistic each : reduction_.statistics) {
          const Expr value = moments[c].Value(each, *count);
          b.Put(output++, value);
          is_sound = is_sound && IsFinite(value);
        }
      }
      for (const Peaks& each : peaks) each.Finish(*count);
      for (int i = 0; i < watched; ++i) {
        b.Put(extremes + i, *moments[1 + i].least);
        b.Put(extremes + watched + i, *moments[1 + i].greatest);
      }
      return is_sound;
    };
    return {add, finish};
  }

 private:
  Reduction reduction_;
  std::size_t own_width_;
  bool watches_;
};

}  // namespace
}  // namespace in_lanes

std::shared_ptr<const codegen::lanes::Reducer> LaneReducerOf(const Reduction& reduction,
                                                             std::size_t own_width, bool watches) {
  if (reduction.needs_step()) return nullptr;
  return std::make_shared<in_lanes::LaneReducer>(reduction, own_width, watches);
}

}  // namespace malkus::sweep
