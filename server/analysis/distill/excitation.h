#pragma once

#include <cstddef>
#include <string>

namespace malkus::distill {

// Signals that make inputs show their effect: sums of sines whose periods cover all that the rows
// can resolve. No two signals share a frequency, and no frequency is a multiple of another, so the
// signals are independent and never repeat.
class Excitation {
 public:
  Excitation(double t_start, double span, double dt, std::size_t signal_count);

  // An expression of t that stays within 60 % of `centre`, or within 0.6 if that is 0.
  std::string Signal(std::size_t number, double centre) const;
  // "6 sines of amplitude 0.1, with periods from 4 to 1670".
  std::string Describe(double centre) const;

 private:
  double t_start_;
  double longest_period_;
  double shortest_period_;
  std::size_t signal_count_;
};

}  // namespace malkus::distill
