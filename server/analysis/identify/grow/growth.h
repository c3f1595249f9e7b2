#pragma once

#include <span>
#include <vector>

#include "server/analysis/identify/grow/term_search.h"
#include "server/analysis/identify/prepare/statistics.h"

namespace malkus::identify {

// The search for one state's equation, among all terms.
struct Growth {
  // The cheapest first, and then those that came near it.
  std::vector<Candidate> candidates;
  bool explained = false;  // Whether noise is the only error of the first.
  double excess = 0;       // Its chi2, over what noise would leave.
  double share = 0;        // Its error, as a share of the rate.
  double coarseness = 0;   // The error of its integrals, as such a share.

  // Whether it is as close as the estimate of the noise allows, or too close for a change to
  // matter.
  bool IsClose() const { return explained && (excess < 1.3 || share < kNegligible); }
  const Equation& equation() const { return candidates[0].equation; }
};

// An equation's standard error, at points all over the data's range, as a share of the rate there.
double UncertaintyOf(const WeakForm& form, std::span<const Noise> noise, int state,
                     const Equation& equation);

// The weak form sees a jump between two rows as a steep slope. This turns each tanh that is as
// steep as it may be into a sign. False if there is none.
bool SharpenSlopes(Equation& equation);

// Weighting and searching alternate, from `first` on, until the terms settle. Terms read only the
// `usable` variables. The `hints` are terms that deserve a close look.
Growth GrowEquation(const WeakForm& form, std::span<const Noise> noise, int state,
                    std::span<const int> usable, const Equation& first,
                    std::span<const Formula> hints = {});

}  // namespace malkus::identify
