#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace malkus::lyapunov {

// The logarithm of how much each direction has grown up to a time.
struct Growth {
  double t = 0;
  std::vector<double> logarithms;
};

struct Exponent {
  double value = 0;
  double std_error = 0;
};

// Falling.
struct Spectrum {
  double from = 0;
  double to = 0;
  std::vector<Exponent> exponents;

  // The largest standard error, as a share of its exponent's size. An exponent that may be 0 is
  // held against a third of the smallest that is not, since its error falls faster. Nothing if all
  // may be 0.
  std::optional<double> Doubt() const;
  // Kaplan and Yorke's, if the exponents determine it. A complete spectrum has no further ones.
  std::optional<double> Dimension(bool is_complete) const;
};

// The mean rates from the first of the marks at or after `from` to the last. The errors come from
// the means over parts of that time.
Spectrum SpectrumOf(const std::vector<Growth>& marks, double from);

}  // namespace malkus::lyapunov
