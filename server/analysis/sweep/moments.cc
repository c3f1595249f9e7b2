#include "server/analysis/sweep/moments.h"

#include <algorithm>
#include <cmath>

namespace malkus::sweep {
namespace {

// A group's sum of squares is at most this many times its squared deviations, so their difference
// loses no more than the 11 bits that a long double has to spare.
constexpr std::uint64_t kGroupSize = 1024;

}  // namespace

void RunningMoments::Add(std::span<const double> values) {
  while (!values.empty()) {
    if (in_group_ == kGroupSize) {
      before_group_ = WithGroup();
      in_group_ = 0;
      sum_ = sum_of_squares_ = 0;
    }
    if (in_group_ == 0) shift_ = values[0];
    const std::size_t count = std::min<std::size_t>(values.size(), kGroupSize - in_group_);
    // Locals stay in registers, while members might be among the values.
    const long double shift = shift_;
    long double sum = sum_;
    long double sum_of_squares = sum_of_squares_;
    double least = least_;
    double greatest = greatest_;
    for (const double value : values.first(count)) {
      const long double difference = value - shift;
      sum += difference;
      sum_of_squares += difference * difference;
      least = std::min(least, value);
      greatest = std::max(greatest, value);
    }
    sum_ = sum;
    sum_of_squares_ = sum_of_squares;
    least_ = least;
    greatest_ = greatest;
    in_group_ += count;
    values = values.subspan(count);
  }
}

RunningMoments::Total RunningMoments::WithGroup() const {
  const auto size = static_cast<long double>(in_group_);
  const auto earlier = static_cast<long double>(before_group_.count);
  const long double share = size / (earlier + size);
  const long double step = shift_ + sum_ / size - before_group_.mean;
  const long double squares = std::max(sum_of_squares_ - sum_ * sum_ / size, 0.0L);
  return {before_group_.count + in_group_, before_group_.mean + step * share,
          before_group_.squares + squares + step * step * earlier * share};
}

double RunningMoments::mean() const {
  return std::clamp(static_cast<double>(WithGroup().mean), least_, greatest_);
}

double RunningMoments::deviation() const {
  const Total total = WithGroup();
  return static_cast<double>(std::sqrt(total.squares / static_cast<long double>(total.count)));
}

}  // namespace malkus::sweep
