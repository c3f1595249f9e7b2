#include "server/analysis/distill/excitation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/str_format.h"
#include "server/engine/expr/text.h"

namespace malkus::distill {
namespace {

// Enough frequencies to tell a dozen terms apart.
constexpr std::size_t kSines = 6;
// Products of states hold sums of frequencies, and the fit wants 20 rows for a period of those.
constexpr double kRowsOfShortestPeriod = 40;
// So that the rest of the data hold it when a quarter is held out.
constexpr double kRepeatsOfLongestPeriod = 3;
// So that all the sines together leave the centre its sign.
constexpr double kCentreOverAmplitude = 10;
// Its multiples keep the phases apart.
constexpr double kGoldenAngle = 2.4;

double Amplitude(double centre) {
  return (centre == 0 ? 1 : std::abs(centre)) / kCentreOverAmplitude;
}

}  // namespace

Excitation::Excitation(double t_start, double span, double dt, std::size_t signal_count)
    : t_start_(t_start),
      longest_period_(span / kRepeatsOfLongestPeriod),
      shortest_period_(kRowsOfShortestPeriod * dt),
      signal_count_(signal_count) {
  // With few rows, slow signals are better than ones that they cannot follow.
  longest_period_ = std::max(longest_period_, std::numbers::e * shortest_period_);
}

std::string Excitation::Signal(std::size_t number, double centre) const {
  const std::string time = t_start_ == 0 ? "t" : expr::Cat("(t - (", t_start_, "))");
  std::string sum;
  for (std::size_t sine = 0; sine < kSines; ++sine) {
    const auto k = static_cast<double>(sine * signal_count_ + number);
    const double period =
        shortest_period_ * std::pow(longest_period_ / shortest_period_,
                                    k / static_cast<double>(kSines * signal_count_ - 1));
    sum += expr::Cat(sine == 0 ? "" : " + ", "sin(", 2 * std::numbers::pi / period, "*", time,
                     " + ", kGoldenAngle * k, ")");
  }
  return expr::Cat(centre, " + ", Amplitude(centre), "*(", sum, ")");
}

std::string Excitation::Describe(double centre) const {
  return absl::StrFormat("%d sines of amplitude %.3g, with periods from %.4g to %.4g", kSines,
                         Amplitude(centre), shortest_period_, longest_period_);
}

}  // namespace malkus::distill
