#include "server/analysis/identify/refine/doubts.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/analysis/identify/grow/box.h"

namespace malkus::identify {

namespace {

// The prices of rich terms are guesses, so a rival may cost about one term more.
constexpr double kMarginOfRival = 12;
// Of the rate: an error that would show within a swing. It is two standard errors.
constexpr double kNotableDifference = 0.2;

}  // namespace

void DoubtEquations(const Theory& theory, Remarks& remarks) {
  const Samples& samples = theory.samples;
  const Box box(samples.x);
  for (const int state : theory.FreeStates()) {
    const Growth& growth = theory.growths[state];
    if (growth.equation().terms.empty()) continue;
    const auto is_rival = [&](const Candidate& each) {
      return each.cost < growth.candidates[0].cost + kMarginOfRival &&
             box.Difference(growth.equation(), each.equation) > kNotableDifference;
    };
    if (const auto rival = std::ranges::find_if(growth.candidates, is_rival);
        rival != growth.candidates.end()) {
      const auto spell = [&](std::string* text, const Formula& term) {
        *text += Spell(term, samples.names);
      };
      remarks.doubts.push_back(
          absl::StrCat("the equation of ", samples.names[state], " fits about as well with ",
                       rival->equation.terms.empty()
                           ? "no terms"
                           : "the terms " + absl::StrJoin(rival->equation.terms, ", ", spell),
                       ", which differ away from these data; add a trajectory from another start"));
    } else if (growth.uncertainty > kNotableDifference / 2) {
      remarks.doubts.push_back(
          absl::StrFormat("away from these data, the rate of %s is known only to %.0f %%; add a "
                          "trajectory from another start",
                          samples.names[state], 100 * growth.uncertainty));
    }
  }
}

}  // namespace malkus::identify
