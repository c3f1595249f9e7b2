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
#include "server/analysis/identify/prepare/shared_noise.h"
#include "server/analysis/identify/prepare/statistics.h"
#include "server/analysis/identify/prepare/window_width.h"
#include "server/analysis/identify/regress/ambiguity.h"
#include "server/analysis/identify/regress/collinearity.h"
#include "server/analysis/identify/regress/equation_fit.h"
#include "server/analysis/identify/regress/misfit.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

// One more than a stencil of the noise takes.
constexpr std::size_t kFewestRows = 8;
// A column whose mean is this many deviations bends its products by under a tenth.
constexpr double kFarFromZero = 10;
// Beyond this many rows, a fit is sketched on a part of them and close calls alone are rescored.
constexpr std::size_t kThoroughRows = 12'000;
// A sketch needs a few hundred windows, many more than there are terms, from all over the data.
constexpr int kWindowsOfSketch = 400;
constexpr int kWindowsOfSketchForATerm = 10;
constexpr std::size_t kStretchesOfSketch = 8;
// Each refit moves the end of a transient or of a fault's tail by about a window.
constexpr int kMostRefits = 9;
// With fewer windows for each candidate, the luck of the best subset is more than its price covers.
constexpr int kWindowsForACandidate = 3;
// A column with more noise, as a share of its deviation, has under three times as much signal
// power.
constexpr double kMuchNoise = 0.5;
// An error in the rate that a user would notice within a period.
constexpr double kNotableMisfit = 5 * kNegligible;

// The weak equations hold several numbers for each row and variable, and one for each term of every
// third row or so, or of every row if the pieces are short. This keeps them within a gigabyte.
std::size_t MostRows(const Samples& samples, std::span<const Piece> pieces,
                     const Library& library) {
  constexpr std::size_t kMostNumbers = std::size_t{1} << 27;
  constexpr std::size_t kNumbersOfRow = 40;
  constexpr std::size_t kNumbersOfVariable = 3;
  constexpr std::size_t kShortPiece = 100;
  const std::size_t numbers =
      library.size() + kNumbersOfVariable * samples.variables() + kNumbersOfRow;
  return kMostNumbers / numbers /
         (RowCount(pieces) < kShortPiece * pieces.size() ? kThorough.density : 1);
}

std::vector<Piece> WithinMemory(const Samples& samples, const std::vector<Piece>& pieces,
                                const Library& library) {
  constexpr std::size_t kStretches = 64;  // Each is still thousands of rows long.
  const std::size_t most = MostRows(samples, pieces, library);
  return RowCount(pieces) > most ? Stretches(pieces, most, kStretches) : pieces;
}

class AutomaticFit final : public Regression {
 public:
  AutomaticFit(const Samples& samples, const Library& library, std::vector<Piece> smooth,
               base::Executor& executor)
      : samples_(samples), library_(library), executor_(executor) {
    pieces = std::move(smooth);
    columns_ = EstimateNoise(samples, pieces, samples.variables());
    for (const ColumnNoise& column : columns_) {
      noise_.push_back(column.noise);
      far_.push_back(std::abs(column.mean) > kFarFromZero * column.deviation);
    }
    origins_ = FindOrigins(samples, pieces, columns_, library.degree());
    half_widths_ = HalfWidths(samples, pieces, columns_, library.size());
  }

  // `unbroken` are the pieces before faults cut them.
  void Run(std::span<const Piece> unbroken, Remarks& remarks) {
    const std::size_t least_rows = std::max(RowCount(pieces) / 2, kFewestRows);
    // Refuses cuts that would take half of the data.
    const auto cut = [&](std::vector<Cut> cuts, UnusedSpan::Cause cause) {
      if (cuts.empty()) return false;
      std::vector<UnusedSpan> unused = remarks.unused;
      std::vector<Piece> rest =
          CutPieces(samples_, pieces, std::move(cuts), kRuleRows, cause, unused);
      if (RowCount(rest) < least_rows) return false;
      pieces = std::move(rest);
      remarks.unused = std::move(unused);
      return true;
    };
    std::size_t tail_rows = 0;
    for (int refits = 0;; ++refits) {
      std::vector<Cut> tails, other_laws;
      FitAllStates(/*first=*/refits == 0, unbroken, tails, other_laws);
      if (refits == kMostRefits) break;
      if (const std::size_t rows = RowCount(pieces); cut(tails, UnusedSpan::Cause::kGlitch)) {
        tail_rows += rows - RowCount(pieces);
        continue;
      }
      unbroken = {};  // The ends that are made from now on are no faults.
      if (!cut(WithoutSlivers(pieces, other_laws, half_widths_), UnusedSpan::Cause::kOtherLaw))
        break;
    }
    if (tail_rows > 0) {
      remarks.warnings.push_back(
          absl::StrCat("left out ", tail_rows,
                       " more rows beside glitches or jumps, which the equations miss by far"));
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
    const std::vector<Subset> path = SearchSubsets(
        factor, std::min(equations_->count() / kWindowsForATerm, kMostTermsInAnEquation));
    const std::vector<int>& columns = path[CheapestSize(path, estimates_[state].price)].columns;
    return Scatter(factor.Subset(columns).Solve(), columns, factor.columns());
  }

  void DoubtChoice(Remarks& remarks) override {
    DoubtSharedNoise(remarks);
    for (int state = 0; state < samples_.states && remarks.doubts.empty(); ++state) {
      // An approximation has no true terms to find.
      if (estimates_[state].tau > 0) continue;
      EquationFit fit(*equations_, library_, state, Candidates(state), effort());
      const std::vector<int> rival =
          FindRivalTerms(samples_, pieces, library_, Factors(state, fit.candidates(), {})[0],
                         estimates_[state], fit);
      if (rival.empty()) continue;
      remarks.doubts.push_back(absl::StrCat(
          "the equation of ", samples_.names[state], " fits about as well with the terms ",
          absl::StrJoin(rival, ", ",
                        [&](std::string* text, int term) { *text += library_[term].name; }),
          ", which differ away from these data; add a trajectory from another start"));
    }
  }

 private:
  const Effort& effort() const { return RowCount(pieces) <= kThoroughRows ? kThorough : kQuick; }

  // Within one equation, the weights take each column's noise for its own.
  void DoubtSharedNoise(Remarks& remarks) const {
    const std::vector<int> measured = IndicesWhere(samples_.variables(), [&](int v) {
      return columns_[v].IsNoisy() && origins_[v] != Origin::kSum &&
             origins_[v] != Origin::kProducts;
    });
    const TermValues values(library_, samples_.variables());
    const auto involves = [&](int state, int v) {
      for (int term = 0; term < library_.size(); ++term) {
        if (coefficients[state][term] != 0 && std::ranges::count(values.variables(term), v) > 0)
          return true;
      }
      return v == state;
    };
    for (const auto& [a, b] : PairsSharingNoise(samples_, pieces, measured, columns_)) {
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

  WeakEquations EquationsOn(std::span<const Piece> rows) const {
    return {WeakForm(samples_, rows, half_widths_, effort().density), library_, noise_};
  }

  // Adds the cuts that the equations ask for.
  void FitAllStates(bool first, std::span<const Piece> unbroken, std::vector<Cut>& tails,
                    std::vector<Cut>& other_laws) {
    const char* stage = first ? "fitting" : "refitting";
    executor_.Report(stage, 0);
    const bool thorough = effort().thorough;
    equations_.reset();  // Frees its memory first.
    equations_.emplace(EquationsOn(pieces));
    unweighted_ = equations_->Unweighted();
    redundant_ = RedundantTerms(*unweighted_, library_, columns_, origins_);
    const std::size_t windows =
        std::max(kWindowsOfSketch, kWindowsOfSketchForATerm * library_.size());
    std::optional<WeakEquations> part;
    if (!thorough && first && 2 * windows < equations_->count()) {
      part.emplace(EquationsOn(
          Stretches(pieces, windows * RowCount(pieces) / equations_->count(), kStretchesOfSketch)));
    }
    estimates_.resize(samples_.states);
    unexplained_.clear();
    recurring_.clear();
    for (int state = 0; state < samples_.states; ++state) {
      executor_.Report(stage, static_cast<double>(state) / samples_.states);
      EquationFit fit(*equations_, library_, state, Candidates(state), effort());
      EquationEstimate& estimate = estimates_[state];
      if (part) {
        estimate = EquationFit(*part, library_, state, Candidates(state), kQuick)
                       .Sketch(/*polished=*/true);
      } else if (thorough || first) {
        estimate = fit.Sketch(/*polished=*/false);
      }
      estimate = fit.Settle(estimate, far_);
      if (thorough) equations_->Linearise(state, estimate.xi);
      const Misfit misfit(*equations_, estimate.xi, pieces);
      unexplained_.push_back(misfit.share());
      recurring_.push_back(misfit.CutOtherLaws(other_laws));
      if (!unbroken.empty()) misfit.CutTails(unbroken, tails);
    }
  }

  void Explain(Remarks& remarks) const {
    if (std::cmp_greater(equations_->count(), library_.size())) {
      // What was computed from products is explained below.
      const std::vector<int> terms = IndicesWhere(library_.size(), [&](int term) {
        return std::ranges::none_of(library_[term].factors,
                                    [&](int v) { return origins_[v] == Origin::kProducts; });
      });
      ExplainCollinearity(unweighted_->Subset(terms), terms, library_, *this, remarks, redundant_);
    }
    const std::size_t rows = RowCount(pieces);
    if (std::cmp_less(equations_->count(), kWindowsForACandidate * library_.size())) {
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
      if (columns_[v].deviation > 0 && columns_[v].sigma > kMuchNoise * columns_[v].deviation) {
        remarks.doubts.push_back(samples_.names[v] + " changes like noise from row to row");
      }
    }
    for (int state = 0; state < samples_.states; ++state) {
      if (recurring_[state] > 0) {
        remarks.warnings.push_back(absl::StrCat(
            "the equation of ", samples_.names[state], " fails badly in ", recurring_[state],
            " separate stretches, too many to leave out; there may be disturbances, too few rows "
            "for a fast change, or a missing term"));
      }
      if (estimates_[state].tau == 0 || !(unexplained_[state] > kNotableMisfit)) continue;
      remarks.warnings.push_back(absl::StrFormat(
          "the equation of %s is an approximation, with an error of %.0f %% in the rate; a higher "
          "degree, other terms or another state may be needed",
          samples_.names[state], 100 * unexplained_[state]));
    }
  }

  const Samples& samples_;
  const Library& library_;
  base::Executor& executor_;
  std::vector<ColumnNoise> columns_;
  std::vector<Noise> noise_;
  std::vector<bool> far_;
  std::vector<Origin> origins_;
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
  const std::vector<Piece> unbroken =
      CutAtBreaks(samples, WithinMemory(samples, samples.pieces, library), remarks);
  std::vector<Piece> pieces =
      WithinMemory(samples, CutAtFaults(samples, unbroken, remarks), library);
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
  fit->Run(unbroken, remarks);
  return fit;
}

}  // namespace malkus::identify
