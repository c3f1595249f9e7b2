#include "server/analysis/identify/regress/automatic_fit.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/analysis/identify/algebra/subset_search.h"
#include "server/analysis/identify/prepare/cleaning.h"
#include "server/analysis/identify/prepare/noise.h"
#include "server/analysis/identify/prepare/shared_noise.h"
#include "server/analysis/identify/prepare/window_width.h"
#include "server/analysis/identify/regress/ambiguity.h"
#include "server/analysis/identify/regress/collinearity.h"
#include "server/analysis/identify/regress/equation_fit.h"
#include "server/analysis/identify/regress/outliers.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

constexpr std::size_t kFewestRows = 10;
// Of a column's standard deviation. It keeps the weights finite on exact data.
constexpr double kNoiseFloor = 1e-5;
// A column whose mean is this many deviations bends its products by under a tenth.
constexpr double kFarFromZero = 10;
// Beyond this many rows, a fit is sketched on a part of them and close calls alone are rescored.
constexpr std::size_t kThoroughRows = 12'000;

// The weak equations hold several numbers for each row and variable, and one for each term of every
// third row or so, or of every row if the pieces are short. This keeps them within a gigabyte.
std::size_t MostRows(const Samples& samples, std::span<const Piece> pieces,
                     const Library& library) {
  const std::size_t numbers = library.size() + 3 * samples.variables() + 40;
  return (std::size_t{1} << 27) / numbers / (RowCount(pieces) < 100 * pieces.size() ? 4 : 1);
}

std::vector<Piece> WithinMemory(const Samples& samples, const std::vector<Piece>& pieces,
                                const Library& library) {
  const std::size_t most = MostRows(samples, pieces, library);
  return RowCount(pieces) > most ? Stretches(pieces, most, 64) : pieces;
}

class AutomaticFit final : public Regression {
 public:
  AutomaticFit(const Samples& samples, const Library& library, std::vector<Piece> smooth,
               base::Executor& executor)
      : samples_(samples), library_(library), executor_(executor) {
    pieces = std::move(smooth);
    sigma_ = NoiseLevels(samples, pieces);
    for (int v = 0; v < samples.variables(); ++v) {
      base::Poll();
      sigma_[v] = RefinedNoise(samples, pieces, v, sigma_[v]);
      spreads_.push_back(SpreadOf(samples.x[v], pieces));
      far_.push_back(std::abs(spreads_[v].mean) > kFarFromZero * spreads_[v].deviation);
      noisy_.push_back(sigma_[v] > 100 * kNoiseFloor * spreads_[v].deviation);
      sigma_[v] = std::max(
          {sigma_[v], kNoiseFloor * spreads_[v].deviation, 1e-14 * std::abs(spreads_[v].mean)});
    }
    origins_ = FindOrigins(samples, pieces, sigma_, noisy_, library.degree());
    half_widths_ = HalfWidths(samples, pieces, sigma_, library.size());
  }

  // Data that are `glitchy`, with many faults that their shape gave away, may have more.
  void Run(bool glitchy, Remarks& remarks) {
    const std::size_t least_rows = std::max(RowCount(pieces) / 2, kFewestRows);
    std::size_t wrong_rows = 0;
    // Refuses cuts that would take half of the data.
    const auto cut = [&](std::vector<Cut> cuts, UnusedSpan::Cause cause) {
      if (cuts.empty()) return false;
      std::vector<UnusedSpan> unused = remarks.unused;
      std::vector<Piece> rest = CutPieces(samples_, pieces, std::move(cuts), cause, unused);
      if (RowCount(rest) < least_rows) return false;
      pieces = std::move(rest);
      remarks.unused = std::move(unused);
      return true;
    };
    for (int turn = 0;; ++turn) {
      std::vector<Cut> other_laws = FitAllStates(turn);
      if (turn == 9) break;
      std::vector<Cut> steps;
      for (int state = 0; glitchy && turn < 4 && state < samples_.states; ++state) {
        if (estimates_[state].tau == 0) continue;
        CutWrongSteps(samples_, pieces, library_, state, estimates_[state].xi, steps);
      }
      if (const std::size_t rows = RowCount(pieces);
          cut(std::move(steps), UnusedSpan::Cause::kGlitch)) {
        wrong_rows += rows - RowCount(pieces);
      } else if (!cut(WithoutSlivers(pieces, std::move(other_laws), half_widths_),
                      UnusedSpan::Cause::kOtherLaw)) {
        break;
      }
    }
    if (wrong_rows > 0) {
      remarks.warnings.push_back(absl::StrCat(
          "left out ", wrong_rows, " more rows, around steps that the equations miss by far"));
    }
    for (const EquationEstimate& estimate : estimates_) coefficients.push_back(estimate.xi);
    Explain(remarks);
  }

  std::vector<int> Candidates(int state) const override {
    std::vector<int> terms = library_.FreeTerms(state);
    // An equation that may not use some term might need its redundant twin.
    const auto known = std::ssize(terms) + std::ssize(library_.fixed(state));
    if (known >= library_.size()) std::erase_if(terms, [&](int term) { return redundant_[term]; });
    return terms;
  }

  std::vector<Factor> Factors(int state, std::span<const int> terms,
                              const Grouping& grouping) override {
    equations_->Linearise(state, estimates_[state].xi);
    equations_->Weigh(estimates_[state].tau);
    return equations_->Reduce(terms, /*corrected=*/true, grouping);
  }

  std::vector<double> Select(int state, const Factor& factor) const override {
    const std::vector<Subset> path =
        SearchSubsets(factor, std::min(equations_->count() / 2, kMostTermsInAnEquation));
    const std::vector<int>& columns = path[CheapestSize(path, estimates_[state].price)].columns;
    const std::vector<double> values = factor.Subset(columns).Solve();
    std::vector<double> all(factor.columns());
    for (std::size_t i = 0; i < columns.size(); ++i) all[columns[i]] = values[i];
    return all;
  }

  void DoubtChoice(Remarks& remarks) override {
    DoubtSharedNoise(remarks);
    for (int state = 0; state < samples_.states && remarks.doubts.empty(); ++state) {
      // An approximation has no true terms to find.
      if (estimates_[state].tau > 0) continue;
      const std::vector<int> candidates = Candidates(state);
      EquationFit fit(*equations_, library_, state, candidates, RowCount(pieces) <= kThoroughRows);
      const std::vector<int> rival =
          FindRivalTerms(samples_, pieces, library_, state, candidates,
                         Factors(state, candidates, {})[0], estimates_[state], fit);
      if (rival.empty()) continue;
      remarks.doubts.push_back(absl::StrCat(
          "the equation of ", samples_.names[state], " fits about as well with the terms ",
          absl::StrJoin(rival, ", ",
                        [&](std::string* text, int term) { *text += library_[term].name; }),
          ", which differ away from these data; add a trajectory from another start"));
    }
  }

 private:
  // Within one equation, the weights take each column's noise for its own.
  void DoubtSharedNoise(Remarks& remarks) const {
    std::vector<int> measured = FirstIntegers(samples_.variables());
    std::erase_if(measured, [&](int v) {
      return !noisy_[v] || origins_[v] == Origin::kSum || origins_[v] == Origin::kProducts;
    });
    const TermValues values(library_, samples_.variables());
    const auto involves = [&](int state, int v) {
      for (int term = 0; term < library_.size(); ++term) {
        if (coefficients[state][term] != 0 && std::ranges::count(values.variables(term), v) > 0)
          return true;
      }
      return v == state;
    };
    for (const auto& [a, b] : PairsSharingNoise(samples_, pieces, measured, sigma_)) {
      for (int state = 0; state < samples_.states; ++state) {
        if (!involves(state, a) || !involves(state, b)) continue;
        remarks.doubts.push_back(absl::StrCat(
            samples_.names[b], " shares its noise with ", samples_.names[a],
            ", as if one was computed from the other, so the terms may follow that noise; leave "
            "out a computed column if you can"));
        break;
      }
    }
  }

  // Returns the stretches that obey other laws.
  std::vector<Cut> FitAllStates(int turn) {
    const char* stage = turn == 0 ? "fitting" : "refitting";
    executor_.Report(stage, 0);
    const bool thorough = RowCount(pieces) <= kThoroughRows;
    // Four centres in a half-width catch nearly all that the data can tell. Three cost half as
    // much.
    const std::size_t density = thorough ? 4 : 3;
    equations_.emplace(WeakForm(samples_, pieces, half_widths_, density), library_, sigma_);
    unweighted_ = equations_->Unweighted();
    redundant_ = RedundantTerms(*unweighted_, library_, noisy_, origins_);
    // A sketch needs a few hundred windows, and many more than there are terms.
    const std::size_t windows = std::max(400, 10 * library_.size());
    std::optional<WeakEquations> part;
    if (!thorough && turn == 0 && 2 * windows < equations_->count()) {
      const std::vector<Piece> some =
          Stretches(pieces, windows * RowCount(pieces) / equations_->count(), 8);
      part.emplace(WeakForm(samples_, some, half_widths_, density), library_, sigma_);
    }
    estimates_.resize(samples_.states);
    unexplained_.clear();
    recurring_.clear();
    std::vector<Cut> cuts;
    for (int state = 0; state < samples_.states; ++state) {
      executor_.Report(stage, static_cast<double>(state) / samples_.states);
      EquationFit fit(*equations_, library_, state, Candidates(state), thorough);
      EquationEstimate& estimate = estimates_[state];
      if (part) {
        EquationFit pilot(*part, library_, state, Candidates(state), /*thorough=*/false);
        estimate = pilot.Sketch(/*turns=*/3);
      } else if (thorough || turn == 0) {
        estimate = fit.Sketch(/*turns=*/2);
      }
      estimate = fit.Settle(estimate, far_);
      if (thorough) equations_->Linearise(state, estimate.xi);
      const std::vector<double> residual = equations_->Residual(estimate.xi);
      unexplained_.push_back(RootMeanSquare(residual) / RootMeanSquare(equations_->change()));
      recurring_.push_back(CutWhereOtherLawsHold(*equations_, pieces, residual, cuts));
    }
    return cuts;
  }

  void Explain(Remarks& remarks) const {
    if (std::cmp_greater(equations_->count(), library_.size())) {
      // What was computed from products is explained below.
      std::vector<int> terms = FirstIntegers(library_.size());
      std::erase_if(terms, [&](int term) {
        return std::ranges::any_of(library_[term].factors,
                                   [&](int v) { return origins_[v] == Origin::kProducts; });
      });
      ExplainCollinearity(unweighted_->Subset(terms), terms, library_, *this, remarks, redundant_);
    }
    const std::size_t rows = RowCount(pieces);
    if (std::cmp_less(equations_->count(), 3 * library_.size())) {
      remarks.doubts.push_back(absl::StrCat(rows, " rows are too few to choose among ",
                                            library_.size(),
                                            " candidate terms; add data or lower the degree"));
    } else if (std::ranges::max(half_widths_) < kNarrowHalfWidth / 2) {
      remarks.warnings.push_back(absl::StrCat("the data are short: with ", rows,
                                              " rows, little of any noise averages out"));
    }
    for (int v = 0; v < samples_.variables(); ++v) {
      if (origins_[v] == Origin::kProducts) {
        remarks.warnings.push_back(samples_.names[v] +
                                   " was computed from products of other columns, noise and all, "
                                   "so it enters no term; leave it out");
      }
      if (spreads_[v].deviation > 0 && sigma_[v] > 0.5 * spreads_[v].deviation) {
        remarks.doubts.push_back(samples_.names[v] + " changes like noise from row to row");
      }
    }
    for (int state = 0; state < samples_.states; ++state) {
      if (recurring_[state] > 5) {
        remarks.warnings.push_back(absl::StrCat(
            "the equation of ", samples_.names[state], " fails badly in ", recurring_[state],
            " separate stretches, too many to leave out; there may be disturbances, too few rows "
            "for a fast change, or a missing term"));
      }
      if (estimates_[state].tau == 0 || !(unexplained_[state] > 0.05)) continue;
      remarks.warnings.push_back(absl::StrFormat(
          "the equation of %s is an approximation, with an error of %.0f %% in the rate; a higher "
          "degree, other terms or another state may be needed",
          samples_.names[state], 100 * unexplained_[state]));
    }
  }

  const Samples& samples_;
  const Library& library_;
  base::Executor& executor_;
  std::vector<double> sigma_;
  std::vector<bool> noisy_;
  std::vector<bool> far_;
  std::vector<Origin> origins_;
  std::vector<Spread> spreads_;
  std::vector<std::size_t> half_widths_;
  std::optional<WeakEquations> equations_;
  std::optional<Factor> unweighted_;
  std::vector<bool> redundant_;  // For each term.
  std::vector<EquationEstimate> estimates_;
  std::vector<int> recurring_;       // For each state, the badly fitted stretches that were kept.
  std::vector<double> unexplained_;  // Of each state's rate, as a share.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Regression>> FitAutomatically(const Samples& samples,
                                                             const Library& library,
                                                             base::Executor& executor,
                                                             Remarks& remarks) {
  const SmoothData smooth =
      SmoothPieces(samples, WithinMemory(samples, samples.pieces, library), remarks);
  std::vector<Piece> pieces = WithinMemory(samples, smooth.pieces, library);
  if (samples.t.size() > MostRows(samples, pieces, library)) {
    remarks.notes.push_back(absl::StrCat("to bound its memory, the automatic fit uses ",
                                         RowCount(pieces), " of the ", samples.t.size(),
                                         " rows, in evenly spread stretches"));
  }
  if (const std::size_t rows = RowCount(pieces); rows < kFewestRows) {
    return absl::InvalidArgumentError(absl::StrCat(
        samples.sources.size() == 1 ? samples.sources[0] + ": " : "",
        "too few rows: the automatic fit needs at least ", kFewestRows, ", and ", rows,
        rows == 1 ? " is" : " are", " usable",
        samples.pieces.size() > samples.sources.size()
            ? absl::StrCat("; missing values split the data into ", samples.pieces.size(),
                           " pieces, so remove the rows or the column that lack them")
            : ""));
  }
  if (absl::Status status = CheckTermsAreFinite(library, samples, pieces); !status.ok()) {
    return status;
  }
  auto fit = std::make_unique<AutomaticFit>(samples, library, std::move(pieces), executor);
  fit->Run(/*glitchy=*/smooth.faults >= 5, remarks);
  return fit;
}

}  // namespace malkus::identify
