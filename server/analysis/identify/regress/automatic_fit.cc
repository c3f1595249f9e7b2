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

}  // namespace

AutomaticFit::AutomaticFit(const Samples& samples, const Library& library,
                           std::vector<Piece> smooth, base::Executor& executor,
                           std::optional<GivenTerms> given)
    : samples_(samples), library_(library), executor_(executor), given_(std::move(given)) {
  pieces = std::move(smooth);
  columns_ = EstimateNoise(samples, pieces, samples.variables());
  for (const ColumnNoise& column : columns_) {
    noise_.push_back(column.noise);
    far_.push_back(std::abs(column.mean) > kFarFromZero * column.deviation);
  }
  origins_ = FindOrigins(samples, pieces, columns_, library.degree());
  half_widths_ = HalfWidths(samples, pieces, columns_, library.size());
}

void AutomaticFit::Run(std::span<const Piece> unbroken, Remarks& remarks) {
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
    if (refits == kMostRefits || (given_ && !given_->may_cut)) break;
    if (const std::size_t rows = RowCount(pieces); cut(tails, UnusedSpan::Cause::kGlitch)) {
      tail_rows += rows - RowCount(pieces);
      continue;
    }
    unbroken = {};  // The ends that are made from now on are no faults.
    if (!cut(WithoutSlivers(pieces, other_laws, half_widths_), UnusedSpan::Cause::kOtherLaw)) break;
  }
  if (tail_rows > 0) {
    remarks.warnings.push_back(
        absl::StrCat("left out ", tail_rows,
                     " more rows beside glitches or jumps, which the equations miss by far"));
  }
  for (const EquationEstimate& estimate : estimates_) coefficients.push_back(estimate.xi);
  if (given_ && given_->final) coefficients = given_->coefficients;
  Explain(remarks);
}

std::vector<int> AutomaticFit::Candidates(int state) const {
  return shortlists_[state].empty() ? Offered(state) : shortlists_[state];
}

std::vector<int> AutomaticFit::Offered(int state) const {
  std::vector<int> terms = library_.FreeTerms(state);
  // An equation that may not use some term might need its redundant twin.
  const auto known = std::ssize(terms) + std::ssize(library_.fixed(state));
  if (known < library_.size()) return terms;
  std::erase_if(terms, [&](int term) {
    return redundant_[term] && !(given_ && given_->coefficients[state][term] != 0);
  });
  return terms;
}

std::vector<Factor> AutomaticFit::Factors(int state, std::span<const int> terms,
                                          const Grouping& grouping) {
  equations_->Linearise(state, estimates_[state].xi);
  equations_->Weigh(estimates_[state].tau);
  return equations_->Reduce(terms, /*corrected=*/true, grouping);
}

std::vector<double> AutomaticFit::Select(int state, const Factor& factor) const {
  const std::vector<Subset> path = SearchSubsets(
      factor, std::min(equations_->count() / kWindowsForATerm, kMostTermsInAnEquation));
  const std::vector<int>& columns = path[CheapestSize(path, estimates_[state].price)].columns;
  return Scatter(factor.Subset(columns).Solve(), columns, factor.columns());
}

void AutomaticFit::DoubtChoice(Remarks& remarks) {
  DoubtSharedNoise(remarks);
  if (given_) return;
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

const Effort& AutomaticFit::effort() const {
  return RowCount(pieces) <= kThoroughRows ? kThorough : kQuick;
}

// Within one equation, the weights take each column's noise for its own.
void AutomaticFit::DoubtSharedNoise(Remarks& remarks) const {
  const std::vector<int> measured = IndicesWhere(samples_.variables(), [&](int v) {
    return samples_.IsMeasured(v) && columns_[v].IsNoisy() && origins_[v] != Origin::kSum &&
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

WeakEquations AutomaticFit::EquationsOn(std::span<const Piece> rows) const {
  return {WeakForm(samples_, rows, half_widths_, effort().density), library_, noise_};
}

// The search for subsets takes the cube of the candidates. Products of many variables are far from
// collinear, so forward selection can first take a few dozen that hold the best.
void AutomaticFit::Screen(int state, const EquationEstimate& estimate) {
  constexpr int kManyVariables = 12;
  constexpr std::size_t kManyCandidates = 150;
  std::vector<int> offered = Offered(state);
  if (samples_.variables() < kManyVariables || offered.size() < kManyCandidates) return;
  equations_->Linearise(state, estimate.xi);
  equations_->Weigh(estimate.tau);
  std::vector<int> picked = equations_->Screen(offered, kMostTermsInAnEquation);
  std::ranges::sort(picked);
  std::erase_if(offered, [&](int term) {
    return library_[term].factors.size() > 1 && !std::ranges::binary_search(picked, term);
  });
  shortlists_[state] = std::move(offered);
}

EquationEstimate AutomaticFit::Choose(int state, WeakEquations* part, bool afresh) {
  EquationEstimate estimate = estimates_[state];
  if (afresh) {
    Screen(state, {library_.Coefficients(state)});
    estimate = EquationFit(part != nullptr ? *part : *equations_, library_, state,
                           Candidates(state), effort())
                   .Sketch(/*polished=*/part != nullptr);
  }
  Screen(state, estimate);
  return EquationFit(*equations_, library_, state, Candidates(state), effort())
      .Settle(estimate, far_);
}

EquationEstimate AutomaticFit::Adopt(int state) {
  const std::vector<double>& xi = given_->coefficients[state];
  std::vector<int> terms = library_.FreeTerms(state);
  std::erase_if(terms, [&](int term) { return xi[term] == 0; });
  return EquationFit(*equations_, library_, state, std::move(terms), effort()).Adopt(xi);
}

void AutomaticFit::FitAllStates(bool first, std::span<const Piece> unbroken,
                                std::vector<Cut>& tails, std::vector<Cut>& other_laws) {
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
  shortlists_.resize(samples_.states);
  unexplained_.clear();
  excesses_.clear();
  recurring_.clear();
  for (int state = 0; state < samples_.states; ++state) {
    executor_.Report(stage, static_cast<double>(state) / samples_.states);
    EquationEstimate& estimate = estimates_[state];
    estimate = given_ ? Adopt(state) : Choose(state, part ? &*part : nullptr, thorough || first);
    if (thorough || given_) equations_->Linearise(state, estimate.xi);
    excesses_.push_back(estimate.tau > 0
                            ? HUGE_VAL
                            : equations_->Weigh(0) / static_cast<double>(equations_->count()));
    const Misfit misfit(*equations_, estimate.xi, pieces);
    unexplained_.push_back(misfit.share());
    recurring_.push_back(misfit.CutOtherLaws(other_laws));
    if (!unbroken.empty()) misfit.CutTails(unbroken, tails);
  }
}

void AutomaticFit::Explain(Remarks& remarks) const {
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
    remarks.warnings.push_back(
        absl::StrCat("the data are short: with ", rows, " rows, little of any noise averages out"));
  }
  for (int v = 0; v < samples_.variables(); ++v) {
    if (!samples_.IsMeasured(v)) continue;
    if (origins_[v] == Origin::kProducts) {
      remarks.warnings.push_back(samples_.names[v] +
                                 " was computed from products of other columns, noise and all, "
                                 "so it enters no term; leave it out");
    }
    if (columns_[v].deviation > 0 && columns_[v].sigma > kMuchNoise * columns_[v].deviation) {
      remarks.doubts.push_back(samples_.names[v] + " changes like noise from row to row");
    }
  }
  // The column of an unmeasured state is an estimate, whose errors say nothing of the equations.
  for (int state = 0; state < samples_.states && samples_.unmeasured.empty(); ++state) {
    if (recurring_[state] > 0) {
      remarks.warnings.push_back(absl::StrCat(
          "the equation of ", samples_.names[state], " fails badly in ", recurring_[state],
          " separate stretches, too many to leave out; there may be disturbances, too few rows "
          "for a fast change, or a missing term"));
    }
    if (estimates_[state].tau == 0 || !(unexplained_[state] > kNotableMisfit)) continue;
    remarks.warnings.push_back(absl::StrFormat(
        "the equation of %s is an approximation, with an error of %.0f %% in the rate; %s"
        "other terms or another state may be needed",
        samples_.names[state], 100 * unexplained_[state], given_ ? "" : "a higher degree, "));
  }
}

absl::StatusOr<SoundRows> FindSoundRows(const Samples& samples, const Library& library,
                                        Remarks& remarks) {
  std::vector<Piece> unbroken =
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
  return SoundRows{std::move(unbroken), std::move(pieces)};
}

absl::StatusOr<std::unique_ptr<Regression>> FitAutomatically(const Samples& samples,
                                                             const Library& library,
                                                             base::Executor& executor,
                                                             Remarks& remarks) {
  absl::StatusOr<SoundRows> rows = FindSoundRows(samples, library, remarks);
  if (!rows.ok()) return rows.status();
  auto fit = std::make_unique<AutomaticFit>(samples, library, std::move(rows->pieces), executor);
  fit->Run(rows->unbroken, remarks);
  return fit;
}

}  // namespace malkus::identify
