#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/analysis/control/algebra/modes.h"
#include "server/analysis/control/design/design.h"
#include "server/base/messages.h"

namespace malkus::control {
namespace {

// Couplings this weak are rounding, magnified by close eigenvalues.
constexpr double kNoCoupling = 1e-11;
// Couplings this weak are blamed if the Riccati equation then defies solution.
constexpr double kWeakCoupling = 1e-6;
// A gain less certain than this is refused.
constexpr double kLargestError = 1e-5;

// "the mode with the eigenvalue 0.5 ± 2i, in x and y,".
std::string ModeText(const Mode& mode, std::span<const std::string> states) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<Index> involved(states.size());
  std::iota(involved.begin(), involved.end(), 0);
  const double largest = mode.shares.maxCoeff();
  std::erase_if(involved, [&](Index i) { return mode.shares[i] < 0.05 * largest; });
  const bool is_pair = mode.eigenvalue.imag() != 0;
  std::string text = absl::StrFormat("the mode with the eigenvalue%s %.6g", is_pair ? "s" : "",
                                     mode.eigenvalue.real());
  if (is_pair) absl::StrAppendFormat(&text, " ± %.6gi", std::abs(mode.eigenvalue.imag()));
  for (std::size_t i = 0; i < std::min(involved.size(), kMostNamed); ++i) {
    absl::StrAppend(&text,
                    i == 0                     ? ", in "
                    : i + 1 == involved.size() ? " and "
                                               : ", ",
                    states[involved[i]]);
  }
  if (involved.size() > kMostNamed)
    absl::StrAppend(&text, " and ", involved.size() - kMostNamed, " more");
  return text + ",";
}

absl::Status CheckModes(const LqrProblem& problem, std::span<const std::string> states,
                        double tolerance, bool is_dual) {
  const auto lasts = [&](Complex value, double margin) { return problem.Growth(value) >= -margin; };
  if (const std::optional<Mode> mode = UnreachableMode(problem.a, problem.b, tolerance, lasts)) {
    const double noise = problem.is_sampled ? tolerance : 0;
    const bool is_constant = std::abs(mode->eigenvalue - (problem.is_sampled ? 1.0 : 0.0)) <= noise;
    return absl::FailedPreconditionError(absl::StrCat(
        is_dual ? "the state cannot be estimated: " : "the system cannot be stabilised: ",
        ModeText(*mode, states),
        problem.Growth(mode->eigenvalue) > noise ? " grows" : " does not decay", ", and ",
        tolerance > kNoCoupling
            ? (is_dual ? "the outputs barely show it" : "the inputs barely move it")
        : is_dual ? "no output shows it"
                  : "no input moves it",
        is_constant ? ". If it is a conserved total or a counter, eliminate a variable" : ""));
  }
  const auto is_marginal = [&](Complex value, double margin) {
    return std::abs(problem.Growth(value)) <= margin;
  };
  if (const auto mode = UnreachableMode(problem.a.transpose(), problem.q, tolerance, is_marginal)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "no stabilising gain is optimal: ", ModeText(*mode, states),
        " neither grows nor decays, and ", is_dual ? "no noise drives it" : "Q does not see it",
        "; give it a weight in ", base::Mention(is_dual ? "process_noise" : "q")));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Regulator> DesignRegulator(const LqrProblem& problem,
                                          std::span<const std::string> states, bool is_dual) {
  const absl::Status ill_conditioned = absl::FailedPreconditionError(
      absl::StrCat("the Riccati equation is too ill-conditioned to solve: the ",
                   is_dual ? "outputs barely show" : "inputs barely move",
                   " some mode, or "
                   "the weights or time scales lie too far apart"));
  const Vector d = problem.BalancedUnits();
  const LqrProblem balanced = problem.InUnits(d);
  if (!balanced.a.allFinite() || !balanced.b.allFinite() || !balanced.q.allFinite())
    return ill_conditioned;
  if (absl::Status status = CheckModes(balanced, states, kNoCoupling, is_dual); !status.ok())
    return status;

  std::optional<Regulator> regulator = SolveRiccati(balanced);
  const bool solved = regulator && regulator->error <= kLargestError;
  // A loop that is stable only by a rounding error has a mode that the first check missed.
  if (!solved || balanced.Growth(Matrix(balanced.a - balanced.b * regulator->gain)) >
                     -kNoCoupling * balanced.a.stableNorm()) {
    const double tolerance = solved ? 100 * kNoCoupling : kWeakCoupling;
    if (absl::Status status = CheckModes(balanced, states, tolerance, is_dual); !status.ok())
      return status;
  }
  if (!solved) return ill_conditioned;
  const Vector back = d.cwiseInverse();
  regulator->gain = regulator->gain * back.asDiagonal();
  regulator->p = back.asDiagonal() * regulator->p * back.asDiagonal();
  if (!regulator->gain.allFinite() || !regulator->p.allFinite()) return ill_conditioned;
  return *std::move(regulator);
}

}  // namespace malkus::control
