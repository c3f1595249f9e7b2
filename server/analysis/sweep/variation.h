#pragma once

#include <cstdint>
#include <string>

#include "malkus/v1/variation.pb.h"

namespace malkus::sweep {

// Ends the heading of a varied start value: "omega.init".
inline constexpr char kInitSuffix[] = ".init";

// What is wrong with it, or nothing if every value that it can give is finite.
std::string FaultOf(const v1::Variation& message);

// The values of one varied path: an axis of a grid, or a distribution.
class Variation {
 public:
  // The message must have no fault.
  Variation(const v1::Variation& message, std::uint64_t seed);

  bool random() const { return message_.has_uniform() || message_.has_normal(); }
  // The points of the axis. 1 if it is random.
  std::uint64_t count() const;
  // Point `i` of the axis, or the draw for run `i`.
  double operator[](std::uint64_t i) const;

 private:
  double OfRange(std::uint64_t i) const;
  // Strictly between 0 and 1, and a function of only the key and the counter.
  double Uniform(std::uint64_t counter) const;

  v1::Variation message_;
  std::uint64_t key_;
  double decimal_scale_ = 0;  // A power of ten that makes a range's ends whole, if there is one.
};

}  // namespace malkus::sweep
