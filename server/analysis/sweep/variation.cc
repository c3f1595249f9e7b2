#include "server/analysis/sweep/variation.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numbers>

#include "server/engine/expr/text.h"
#include "server/io/tables/text.h"

namespace malkus::sweep {
namespace {

// The output function of SplitMix64 (Steele, Lea and Flood, 2014), whose n-th number is
// Mix(key + n*kGolden). So any one of them can be had without those before it.
constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;
std::uint64_t Mix(std::uint64_t z) {
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

// From the path and not its position, so that varying a further path changes no other's draws.
std::uint64_t KeyOf(const v1::Variation& message, std::uint64_t seed) {
  std::uint64_t key = Mix(seed + kGolden);
  for (const char c : expr::Cat(tables::Trim(message.path()), message.init() ? kInitSuffix : "")) {
    key = Mix(key + kGolden + static_cast<unsigned char>(c));
  }
  return key;
}

// With it, the points of 0.06:0.14:5 are quotients of exact whole numbers, and so the very numbers
// that a user would type: 0.08, not 0.08000000000000002.
double DecimalScaleOf(const v1::ValueRange& range) {
  const double largest = std::max({std::abs(range.first()), std::abs(range.last()), 1.0});
  for (double scale = 1; largest * scale * static_cast<double>(range.count()) < 0x1p53;
       scale *= 10) {
    const auto is_whole = [scale](double x) { return std::rint(x * scale) / scale == x; };
    if (is_whole(range.first()) && is_whole(range.last())) return scale;
  }
  return 0;
}

// The point at `share` of the way, on a logarithmic scale.
double Geometric(double from, double to, double share) {
  const long double exponent =
      std::lerp(std::log(static_cast<long double>(from)), std::log(static_cast<long double>(to)),
                static_cast<long double>(share));
  return std::clamp(static_cast<double>(std::exp(exponent)), std::min(from, to),
                    std::max(from, to));
}

// Drops the last digits, which hold only the rounding of the logarithms: 0.01, not
// 0.010000000000000002.
double ToFourteenDigits(double value) {
  std::array<char, 32> text{};
  const char* end =
      std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific, 13).ptr;
  std::from_chars(text.begin(), end, value);
  return value;
}

}  // namespace

std::string FaultOf(const v1::Variation& message) {
  constexpr char kNotFinite[] = "its numbers must be finite";
  const auto of_ends = [&](double a, double b, bool logarithmic) -> std::string {
    if (!std::isfinite(a) || !std::isfinite(b)) return kNotFinite;
    if (!logarithmic || (a > 0 && b > 0)) return "";
    return expr::Cat("a logarithmic scale needs ends above 0, not ", a, " and ", b);
  };
  switch (message.spec_case()) {
    case v1::Variation::kValues: {
      const auto& values = message.values().values();
      if (values.empty()) return "it has no values";
      return std::ranges::all_of(values, [](double x) { return std::isfinite(x); }) ? ""
                                                                                    : kNotFinite;
    }
    case v1::Variation::kRange: {
      const v1::ValueRange& range = message.range();
      if (range.count() == 0) return "the count of a range must be at least 1";
      return of_ends(range.first(), range.last(), range.logarithmic());
    }
    case v1::Variation::kUniform: {
      const v1::UniformDistribution& uniform = message.uniform();
      if (uniform.low() > uniform.high()) {
        return expr::Cat("the low end, ", uniform.low(), ", is above the high end, ",
                         uniform.high());
      }
      return of_ends(uniform.low(), uniform.high(), uniform.logarithmic());
    }
    case v1::Variation::kNormal: {
      const double spread = message.normal().standard_deviation();
      if (spread < 0)
        return expr::Cat("the standard deviation must not be negative, but is ", spread);
      // No draw lies further out than sqrt(-2 ln 2^-53), which is 8.6 deviations.
      const double furthest = std::abs(message.normal().mean()) + 9 * spread;
      if (!std::isfinite(furthest)) return kNotFinite;
      if (!message.normal().logarithmic() || std::isfinite(std::exp(furthest))) return "";
      return "its draws would overflow; the two numbers are the mean and the deviation of the "
             "natural logarithm";
    }
    default:
      return "it needs values, a range or a distribution";
  }
}

Variation::Variation(const v1::Variation& message, std::uint64_t seed)
    : message_(message), key_(KeyOf(message, seed)) {
  if (message.has_range()) decimal_scale_ = DecimalScaleOf(message.range());
}

std::uint64_t Variation::count() const {
  if (message_.has_values()) return message_.values().values_size();
  return message_.has_range() ? message_.range().count() : 1;
}

double Variation::operator[](std::uint64_t i) const {
  if (message_.has_values()) return message_.values().values(static_cast<int>(i));
  if (message_.has_range()) return OfRange(i);
  if (message_.has_uniform()) {
    const v1::UniformDistribution& uniform = message_.uniform();
    return uniform.logarithmic() ? Geometric(uniform.low(), uniform.high(), Uniform(i))
                                 : std::lerp(uniform.low(), uniform.high(), Uniform(i));
  }
  // Box and Muller's transform.
  const double radius = std::sqrt(-2 * std::log(Uniform(2 * i)));
  const double deviate = radius * std::cos(2 * std::numbers::pi * Uniform(2 * i + 1));
  const double draw = message_.normal().mean() + message_.normal().standard_deviation() * deviate;
  return message_.normal().logarithmic() ? std::exp(draw) : draw;
}

double Variation::OfRange(std::uint64_t i) const {
  const v1::ValueRange& range = message_.range();
  if (i == 0) return range.first();
  if (i + 1 == range.count()) return range.last();
  const auto done = static_cast<double>(i);
  const auto steps = static_cast<double>(range.count() - 1);
  if (range.logarithmic())
    return ToFourteenDigits(Geometric(range.first(), range.last(), done / steps));
  if (decimal_scale_ == 0) return std::lerp(range.first(), range.last(), done / steps);
  return (std::rint(range.first() * decimal_scale_) * (steps - done) +
          std::rint(range.last() * decimal_scale_) * done) /
         (decimal_scale_ * steps);
}

double Variation::Uniform(std::uint64_t counter) const {
  return (static_cast<double>(Mix(key_ + (counter + 1) * kGolden) >> 12) + 0.5) * 0x1p-52;
}

}  // namespace malkus::sweep
