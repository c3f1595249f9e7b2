#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace malkus::sweep {

// The mean, deviation and extremes of a stream of finite numbers. How the stream is cut changes no
// bit.
//
// Each group of values is summed as differences from its first, so an offset costs no digits, and
// the groups are joined by the formula of Chan, Golub and LeVeque (1979). The sums are long
// doubles, in whose range the square of any double lies.
class RunningMoments {
 public:
  void Add(std::span<const double> values);

  // These need a value.
  double mean() const;
  // The root of the mean squared deviation.
  double deviation() const;
  double least() const { return least_; }
  double greatest() const { return greatest_; }

 private:
  struct Total {
    std::uint64_t count = 0;
    long double mean = 0;
    long double squares = 0;  // Of the deviations from the mean.
  };

  Total WithGroup() const;

  Total before_group_;
  std::uint64_t in_group_ = 0;
  long double sum_ = 0;
  long double sum_of_squares_ = 0;
  double shift_ = 0;
  double least_ = std::numeric_limits<double>::infinity();
  double greatest_ = -std::numeric_limits<double>::infinity();
};

}  // namespace malkus::sweep
