#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace malkus::calibrate {

// On which a number is searched, or its errors are even.
enum class Scale : std::uint8_t { kLinear, kLog, kLog10 };

inline double OnScale(Scale scale, double value) {
  return scale == Scale::kLinear ? value
         : scale == Scale::kLog  ? std::log(value)
                                 : std::log10(value);
}

inline double OffScale(Scale scale, double scaled) {
  return scale == Scale::kLinear ? scaled
         : scale == Scale::kLog  ? std::exp(scaled)
                                 : std::pow(10, scaled);
}

// Of OnScale(), by the value.
inline double SlopeOfScale(Scale scale, double value) {
  return scale == Scale::kLinear ? 1
                                 : 1 / (value * (scale == Scale::kLog ? 1 : std::numbers::ln10));
}

enum class Law : std::uint8_t { kNormal, kLaplace, kUniform };

// Of a number on that scale.
struct Distribution {
  Law law = Law::kNormal;
  Scale scale = Scale::kLinear;
  double middle = 0;
  double spread = 1;  // The standard deviation, Laplace's b, or half of the range.
  // The density is that of the number itself, as a log-normal's is, and not of the scaled one.
  bool is_of_value = false;
};

}  // namespace malkus::calibrate
