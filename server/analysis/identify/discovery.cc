#include "server/analysis/identify/discovery.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/analysis/identify/grow/memory.h"
#include "server/analysis/identify/grow/unmeasured.h"
#include "server/analysis/identify/prepare/cleaning.h"
#include "server/analysis/identify/prepare/statistics.h"
#include "server/analysis/identify/refine/contest.h"
#include "server/analysis/identify/refine/doubts.h"
#include "server/analysis/identify/regress/automatic_fit.h"

namespace malkus::identify {
namespace {

// On fewer rows, several quadratic terms may stand in for one other, so those are always searched.
constexpr std::size_t kLongData = 400;
// Fewer windows leave no choice beyond a term or two.
constexpr std::size_t kFewestWindowsToGrow = 12;
// An error in the rate, as a share, that is not worth a search, and one that is worth only a
// glance.
constexpr double kTinyError = kNegligible / 5;
constexpr double kSmallError = 3 * kNegligible;
constexpr std::size_t kWindowsOfGlance = 120;

// The variables that the quadratic fit has found to be computed from others, or constant.
std::vector<std::string> BarredVariables(const Samples& samples, const Library& library,
                                         const Regression& fit) {
  std::vector<std::string> barred = samples.names;
  for (const int term : fit.Candidates(0)) {
    if (library[term].factors.size() == 1) std::erase(barred, library[term].name);
  }
  return barred;
}

Equation EquationIn(const Library& library, const std::vector<double>& coefficients,
                    int variables) {
  Equation equation;
  for (int term = 0; term < library.size(); ++term) {
    if (coefficients[term] == 0) continue;
    const std::vector<int>& factors = library[term].factors;
    equation.terms.push_back({factors, {}, ComplexityOfMonomial(factors.size(), variables)});
    equation.coefficients.push_back(coefficients[term]);
  }
  return equation;
}

// The equations, with those that unmeasured states give.
std::vector<Equation> AllEquations(const Theory& theory) {
  const Samples& samples = theory.samples;
  std::vector<Equation> equations(samples.states);
  for (const int state : theory.FreeStates()) equations[state] = theory.growths[state].equation();
  for (const Unmeasured& each : samples.unmeasured) {
    const int own = samples.VariableNamed(each.name);
    const int source = samples.VariableNamed(each.source);
    if (each.kind == Unmeasured::Kind::kRate) equations[source] = {{{{own}}}, {1}};
    if (each.kind == Unmeasured::Kind::kLag)
      equations[own] = {{{{source}}, {{own}}}, {1 / each.time, -1 / each.time}};
  }
  return equations;
}

// The quadratic library and the theory's other terms, and its coefficients among them.
absl::StatusOr<std::pair<Library, GivenTerms>> LibraryOf(const Theory& theory,
                                                         const Samples& samples,
                                                         std::int64_t max_terms) {
  const std::vector<Equation> equations = AllEquations(theory);
  LibraryOptions options = {.max_terms = max_terms};
  for (int state = 0; state < samples.states; ++state) {
    const Equation& equation = equations[state];
    for (std::size_t k = 0; k < equation.terms.size(); ++k) {
      options.terms.push_back(Spell(equation.terms[k], samples.names));
      if (theory.IsDefined(state))
        options.fixed.push_back(
            {samples.names[state], options.terms.back(), equation.coefficients[k]});
    }
    if (theory.IsDefined(state)) options.closed.push_back(state);
  }
  absl::StatusOr<Library> library = Library::Create(options, samples, /*prune=*/true);
  if (!library.ok()) return library.status();
  GivenTerms given;
  auto position = library->listed().begin();
  for (const Equation& equation : equations) {
    std::vector<double>& xi = given.coefficients.emplace_back(library->size());
    for (const double coefficient : equation.coefficients) xi[*position++] += coefficient;
  }
  return std::pair(*std::move(library), std::move(given));
}

std::string NoteOn(const Unmeasured& unmeasured) {
  using enum Unmeasured::Kind;
  return absl::StrCat(
      "the measured columns cannot explain the data, so the fit adds ", unmeasured.name,
      unmeasured.kind == kRate  ? ", the rate of " + unmeasured.source
      : unmeasured.kind == kLag ? absl::StrFormat(", which follows %s with a time constant of %.4g",
                                                  unmeasured.source, unmeasured.time)
                                : absl::StrFormat(", which is %s after a dead time of %.4g",
                                                  unmeasured.source, unmeasured.time));
}

class Discovery {
 public:
  Discovery(Samples& samples, Library& library, SoundRows sound, std::int64_t max_terms,
            codegen::Cache& cache, base::Executor& executor, Remarks& remarks)
      : samples_(samples),
        library_(library),
        sound_(std::move(sound)),
        max_terms_(max_terms),
        cache_(cache),
        executor_(executor),
        remarks_(remarks),
        pieces_(sound_.pieces),
        is_long_(RowCount(pieces_) >= kLongData) {}

  absl::StatusOr<std::unique_ptr<Regression>> Run() {
    Remarks of_quadratic = remarks_;
    fit_ = std::make_unique<AutomaticFit>(samples_, library_, pieces_, executor_);
    fit_->Run(sound_.unbroken, of_quadratic);
    std::optional<Theory> theory = Search();
    if (!theory) {
      remarks_ = std::move(of_quadratic);
      return std::move(fit_);
    }
    if (theory->samples.unmeasured.empty() && !theory->IsExplained()) {
      if (absl::Status status = CutOtherLaws(*theory); !status.ok()) return status;
    }
    fit_.reset();
    FindRestOfLags(*theory);
    samples_.hidden_noise = theory->samples.hidden_noise;
    for (const Unmeasured& each : theory->samples.unmeasured) {
      SetUnmeasured(each, pieces_, samples_);
      remarks_.notes.push_back(NoteOn(each));
    }
    // What the quadratic equations took for a start-up may have lacked only a term.
    const bool may_cut = theory->samples.unmeasured.empty() && !refined_ && !has_cut_ &&
                         RowCount(pieces_) < RowCount(sound_.pieces);
    if (!may_cut) remarks_.unused.insert(remarks_.unused.end(), unused_.begin(), unused_.end());
    const absl::Status status =
        Adopt(*theory, may_cut ? sound_.pieces : pieces_, refined_, may_cut, remarks_);
    if (!status.ok()) return status;
    DoubtEquations(*theory, remarks_);
    return std::move(fit_);
  }

 private:
  // Leaves out the openings that the quadratic fit did, unless they are long or show the response
  // to a step.
  void CutStartUps() {
    const std::vector<Piece> whole = Spans(pieces_);
    std::vector<Cut> cuts;
    for (const Piece& span : Spans(fit_->pieces)) {
      const Piece& all = PieceOf(whole, span.begin);
      const Piece opening = {all.begin, span.begin, all.trajectory};
      if (opening.size() > 0 && 5 * opening.size() < all.size() &&
          samples_.ChangesOfHeldInputs({&opening, 1}).empty())
        cuts.push_back({opening.begin, opening.end});
    }
    pieces_ = CutPieces(samples_, pieces_, std::move(cuts), kRuleRows, UnusedSpan::Cause::kOtherLaw,
                        unused_);
  }

  // Whether an equation has a whole parabola in some variable, as the series of a curve would.
  bool LooksLikeASeries(int state) const {
    const Equation equation = EquationIn(library_, fit_->coefficients[state], samples_.variables());
    const auto has = [&](std::vector<int> factors) {
      return equation.HasTermsOf({{{std::move(factors)}}});
    };
    return (has({}) || equation.terms.size() > 4) &&
           std::ranges::any_of(Indices(samples_.variables()),
                               [&](int v) { return has({v}) && has({v, v}); });
  }

  // The states whose quadratic equations leave more than noise, to four deviations of chi2 and of
  // the noise's own estimate, or that may only imitate a curve in it.
  std::vector<int> WantingStates() const {
    const double by_chance = 1 + 4 * std::sqrt(2 / static_cast<double>(fit_->windows()) +
                                               6 / static_cast<double>(RowCount(pieces_)));
    return IndicesWhere(samples_.states, [&](int s) {
      return (fit_->excess(s) > by_chance || LooksLikeASeries(s)) &&
             fit_->unexplained(s) > kTinyError;
    });
  }

  // Whether a search on a few windows finds no use for a richer term.
  bool IsPlainAtAGlance(const Theory& theory, std::span<const int> states) const {
    if (!std::ranges::all_of(states, [&](int s) {
          return fit_->unexplained(s) < kSmallError && !LooksLikeASeries(s);
        }))
      return false;
    const WeakForm form = theory.Form(kWindowsOfGlance);
    const std::vector<Noise> noise = theory.NoiseOfColumns();
    return std::ranges::all_of(states, [&](int s) {
      return GrowEquation(form, noise, s, theory.Usable(), theory.growths[s].equation())
          .equation()
          .IsQuadratic();
    });
  }

  // An opening that was left out may show an unmeasured state, whose tail richer terms only
  // imitate.
  std::optional<Theory> ExplainStartUps(const Theory& of_rest) {
    if (unused_.empty() || !of_rest.IsExplained() || of_rest.IsQuadratic()) return std::nullopt;
    Theory whole(samples_, sound_.pieces, barred_);
    GrowTheory(whole, executor_);
    HoldContest(whole, !is_long_, cache_, executor_);
    if (whole.samples.unmeasured.empty() || !whole.is_settled) return std::nullopt;
    pieces_ = sound_.pieces;
    unused_.clear();
    refined_ = true;
    return whole;
  }

  // Nothing if the quadratic fit is to stay.
  std::optional<Theory> Search() {
    if (fit_->windows() < kFewestWindowsToGrow) return std::nullopt;
    if (is_long_) CutStartUps();
    // Other rows that the quadratic fit left out may lack only a term, or a lag.
    const bool lost_rows = RowCount(fit_->pieces) < RowCount(pieces_);
    const std::vector<int> wanting = WantingStates();
    if (is_long_ && !lost_rows && wanting.empty()) return std::nullopt;
    barred_ = BarredVariables(samples_, library_, *fit_);
    Theory theory(samples_, pieces_, barred_);
    for (int s = 0; s < samples_.states; ++s) {
      Growth& growth = theory.growths[s];
      growth.candidates[0].equation =
          EquationIn(library_, fit_->coefficients[s], samples_.variables());
      // Of many equations, those that fit are left alone.
      constexpr int kManyStates = 6;
      growth.explained =
          is_long_ && samples_.states > kManyStates && std::ranges::count(wanting, s) == 0;
    }
    if (is_long_ && !lost_rows && IsPlainAtAGlance(theory, wanting)) return std::nullopt;
    GrowTheory(theory, executor_);
    refined_ = HoldContest(theory, !is_long_, cache_, executor_);
    if (!theory.samples.unmeasured.empty()) return theory;
    if (std::optional<Theory> whole = ExplainStartUps(theory)) return whole;
    // The quadratic fit has seen all the rows, and may have found a disturbance among them.
    if (lost_rows && !theory.IsExplained() && (wanting.empty() || theory.IsQuadratic()))
      return std::nullopt;
    // One approximation is no reason to give up another, unless it is far closer.
    const auto gains = [&](int s) {
      const Growth& growth = theory.growths[s];
      return !growth.equation().IsQuadratic() &&
             (growth.explained || 2 * growth.share < fit_->unexplained(s));
    };
    if (is_long_ && !refined_ && std::ranges::none_of(Indices(samples_.states), gains))
      return std::nullopt;
    return theory;
  }

  // Sets the library and the fit to the theory's.
  absl::Status Adopt(const Theory& theory, std::vector<Piece> pieces, bool final, bool may_cut,
                     Remarks& remarks) {
    fit_.reset();
    auto made = LibraryOf(theory, samples_, max_terms_);
    if (!made.ok()) return made.status();
    library_ = std::move(made->first);
    made->second.final = final;
    made->second.may_cut = may_cut;
    if (absl::Status status = CheckTermsAreFinite(library_, samples_, pieces); !status.ok())
      return status;
    fit_ = std::make_unique<AutomaticFit>(samples_, library_, std::move(pieces), executor_,
                                          std::move(made->second));
    fit_->Run(sound_.unbroken, remarks);
    return absl::OkStatus();
  }

  // Leaves out the rows that the theory misses by far, if equations then explain the rest.
  absl::Status CutOtherLaws(Theory& theory) {
    Theory on_rest = theory;
    std::vector<Piece> rest = pieces_;
    Remarks remarks = {.unused = unused_};
    for (int round = 0; round < 2 && !on_rest.IsExplained(); ++round) {
      if (absl::Status status = Adopt(on_rest, rest, false, true, remarks); !status.ok())
        return status;
      if (RowCount(fit_->pieces) == RowCount(rest)) return absl::OkStatus();
      rest = fit_->pieces;
      std::vector<Growth> growths = std::move(on_rest.growths);
      on_rest = Theory(samples_, rest, barred_);
      on_rest.growths = std::move(growths);
      for (Growth& growth : on_rest.growths) growth.explained = false;
      GrowTheory(on_rest, executor_);
    }
    if (!on_rest.IsExplained()) return absl::OkStatus();
    theory = std::move(on_rest);
    pieces_ = std::move(rest);
    unused_ = std::move(remarks.unused);
    refined_ = false;
    has_cut_ = true;
    return absl::OkStatus();
  }

  Samples& samples_;
  Library& library_;
  const SoundRows sound_;
  std::int64_t max_terms_;
  codegen::Cache& cache_;
  base::Executor& executor_;
  Remarks& remarks_;
  std::vector<Piece> pieces_;       // The rows that are studied,
  std::vector<UnusedSpan> unused_;  // and the sound ones that are not.
  bool is_long_;
  std::vector<std::string> barred_;
  bool refined_ = false;  // Whether the coefficients come from simulation.
  bool has_cut_ = false;
  std::unique_ptr<AutomaticFit> fit_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Regression>> Discover(Samples& samples, Library& library,
                                                     std::int64_t max_terms, codegen::Cache& cache,
                                                     base::Executor& executor, Remarks& remarks) {
  absl::StatusOr<SoundRows> sound = FindSoundRows(samples, library, remarks);
  if (!sound.ok()) return sound.status();
  auto fit =
      Discovery(samples, library, *std::move(sound), max_terms, cache, executor, remarks).Run();
  if (fit.ok()) DoubtCycle(samples, (*fit)->pieces, remarks);
  return fit;
}

}  // namespace malkus::identify
