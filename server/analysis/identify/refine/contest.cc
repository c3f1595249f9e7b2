#include "server/analysis/identify/refine/contest.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "server/analysis/identify/grow/memory.h"
#include "server/analysis/identify/grow/unmeasured.h"
#include "server/analysis/identify/prepare/statistics.h"
#include "server/analysis/identify/refine/refinement.h"

namespace malkus::identify {
namespace {

// The work grows with the square of the variables, and more than this many seldom lack just a few.
constexpr int kMostVariablesToExtend = 10;
constexpr int kMostMemories = 4;
// Fewer rows cannot tell a further state from noise.
constexpr std::size_t kFewestRowsToExtend = 30;

// A flow leaves one state and enters another. So a term that another equation has already costs
// only its coefficient, and the choice among those terms.
void ShareTerms(Theory& theory) {
  const std::vector<int> states = theory.FreeStates();
  std::vector<std::vector<Candidate>> plain;
  for (const int state : states) plain.push_back(theory.growths[state].candidates);
  for (int sweep = 0; sweep < 2; ++sweep) {
    for (std::size_t i = 0; i < states.size(); ++i) {
      std::vector<Candidate> candidates = plain[i];
      for (Candidate& candidate : candidates) {
        for (const Formula& term : candidate.equation.terms) {
          const auto shares = [&](int other) {
            return other != states[i] && theory.growths[other].equation().HasTermsOf({{term}});
          };
          if (std::ranges::any_of(states, shares))
            candidate.cost -=
                std::max(0.0, term.complexity - ComplexityOfMonomial(1, theory.Usable().size()));
        }
      }
      std::ranges::stable_sort(candidates, {}, &Candidate::cost);
      theory.growths[states[i]].candidates = std::move(candidates);
    }
  }
}

// The terms of other equations that are not quadratic, and that a state's own lacks.
std::vector<Formula> HintsFor(const Theory& theory, int state) {
  Equation known = theory.growths[state].equation();
  std::vector<Formula> hints;
  for (const int other : theory.FreeStates()) {
    for (const Formula& term : theory.growths[other].equation().terms) {
      if (term.IsQuadratic() || known.HasTermsOf({{term}})) continue;
      known.terms.push_back(term);
      hints.push_back(term);
    }
  }
  return hints;
}

class Contest {
 public:
  Contest(Theory& theory, codegen::Cache& cache, base::Executor& executor)
      : winner_(theory),
        how_{.by_level = theory.IsExplained()},
        cache_(cache),
        executor_(executor) {}

  // `error` is the largest share of a rate that the weak form misses.
  bool Run(double error) {
    // Chaos hides a small error from the runs, and a slight one is not worth a growing horizon.
    const bool is_rough = error > 0.2;
    const bool is_slight = error < 0.05;
    Theory grown = winner_;
    for (Growth& growth : grown.growths) growth.explained = growth.IsClose();
    how_.if_unruly = is_rough;
    Theory rich = winner_;
    const std::optional<Record> record = Judge(rich, !is_slight && MayBeRight(rich));
    if (!is_rough && (!record || record->broken || (is_slight && !refined_))) return refined_;
    how_.if_unruly = true;
    if (IsSettled() || grown.IsExplained()) return refined_;
    Theory linear = grown;
    MakeLinear(linear);
    Judge(linear, /*may_shoot=*/false);
    measured_ = best_;
    if (grown.samples.variables() > kMostVariablesToExtend ||
        grown.samples.t.size() < kFewestRowsToExtend)
      return refined_;
    if (IsSettled()) return refined_;
    Theory second_order = grown;
    for (const int state : grown.FreeStates()) {
      if (!grown.growths[state].explained && grown.growths[state].share > 2 * kNegligible)
        second_order.Set(NewUnmeasured(second_order.samples, Unmeasured::Kind::kRate, state, 0));
    }
    const bool has_rates = !second_order.samples.unmeasured.empty();
    if (has_rates) second_order = Enter(std::move(second_order));
    // Where a rate explains the data, a lag may do so too, and say more.
    if (Theory lagging = grown; AddMemories(lagging)) Enter(std::move(lagging));
    if (has_rates && !IsSettled() && AddMemories(second_order)) Enter(std::move(second_order));
    if (Theory delayed = grown; !IsSettled() && AddMemoryOfState(delayed))
      Enter(std::move(delayed));
    return refined_;
  }

 private:
  // Whether the best runs so far miss the data by too little to see.
  bool IsSettled() const { return best_ && best_->Misfit() < kNegligible * kNegligible; }

  bool AddMemories(Theory& theory) {
    int added = 0;
    for (; added < kMostMemories; ++added) {
      executor_.Report("trying lags and dead times", static_cast<double>(added) / kMostMemories);
      if (!AddMemoryOfInput(theory)) break;
    }
    return added > 0;
  }

  // Linear equations come first. Their runs correct the lags, on which richer terms can then be
  // chosen. Returns the theory to build on.
  Theory Enter(Theory theory) {
    Theory linear = theory;
    MakeLinear(linear);
    RefitDeadTimes(linear);
    const bool was_settled = IsSettled();
    const std::optional<Record> of_linear =
        Judge(linear, /*may_shoot=*/!was_settled && MayBeRight(linear));
    const bool is_fair = of_linear && of_linear->Misfit() < kPoorFit;
    if (was_settled || (is_fair && of_linear->Misfit() == 0)) return linear;
    if (is_fair) theory = linear;
    for (int round = 0; round < 2; ++round) {
      for (Growth& growth : theory.growths) growth.explained = false;
      GrowTheory(theory, executor_);
      if (!RefitDeadTimes(theory)) break;
    }
    const std::optional<Record> of_rich = Judge(theory, MayBeRight(theory));
    if (is_fair && (!of_rich || of_linear->Excess(*of_rich) < 0)) theory = std::move(linear);
    for (Growth& growth : theory.growths) growth.explained = false;
    return theory;
  }

  // Unmeasured states must take away half of some state's misfit, and any further ones three
  // quarters of what is left.
  bool IsNeeded(const Theory& theory, const Record& record) const {
    const auto beats = [&](const std::optional<Record>& other, double factor) {
      for (std::size_t c = 0; other && c < record.channels.size(); ++c) {
        const double before = other->channels[c].misfit;
        if (before > kNegligible * kNegligible && factor * record.channels[c].misfit < before)
          return true;
      }
      return !other;
    };
    const std::size_t known = winner_.samples.unmeasured.size();
    return record.Misfit() < kPoorFit && beats(measured_, 2) &&
           (known == 0 || theory.samples.unmeasured.size() <= known || beats(best_, 4));
  }

  // Whether the weak equations explain most of each rate. Otherwise no descent will mend them.
  static bool MayBeRight(const Theory& theory) {
    return std::ranges::all_of(
        theory.growths, [](const Growth& each) { return each.explained || each.share < 0.5; });
  }

  std::optional<Record> Judge(Theory& theory, bool may_shoot) {
    how_.may_shoot = may_shoot;
    constexpr double kMostJudged = 10;
    executor_.Report("simulating", judged_++ / kMostJudged);
    std::optional<Record> record = Refine(theory, how_, cache_, executor_);
    for (const int state : theory.FreeStates()) {
      if (SharpenSlopes(theory.growths[state].candidates[0].equation))
        record = Refine(theory, how_, cache_, executor_);
    }
    if (!record) return record;
    Theory lean = theory;
    lean.RemoveUnread();
    const bool extended = !lean.samples.unmeasured.empty();
    if ((extended && !IsNeeded(lean, *record)) || (best_ && !(record->Excess(*best_) < 0)))
      return record;
    best_ = record;
    // Runs that follow the data poorly, or only their opening, tell less than the weak form does.
    if (record->Misfit() < kPoorFit &&
        (extended || (record->whole && (how_.if_unruly || !record->broken)) || IsSettled())) {
      winner_ = std::move(lean);
      winner_.is_settled = IsSettled();
      refined_ = true;
    }
    return record;
  }

  Theory& winner_;
  Refinement how_;
  codegen::Cache& cache_;
  base::Executor& executor_;
  std::optional<Record> measured_;  // The best with no unmeasured states.
  std::optional<Record> best_;
  bool refined_ = false;
  int judged_ = 0;
};

}  // namespace

void GrowTheory(Theory& theory, base::Executor& executor) {
  const WeakForm form = theory.Form();
  const std::vector<Noise> noise = theory.NoiseOfColumns();
  std::vector<int> states = theory.FreeStates();
  std::erase_if(states, [&](int state) { return theory.growths[state].explained; });
  // An equation that has come out long or rich gets a second search, with the others' terms.
  for (const bool first : {true, false}) {
    for (const int state : states) {
      Growth& growth = theory.growths[state];
      const std::vector<Formula> hints = first ? std::vector<Formula>() : HintsFor(theory, state);
      const bool is_plain =
          growth.explained && growth.equation().IsQuadratic() && growth.equation().terms.size() < 3;
      if (!first && (hints.empty() || is_plain || theory.samples.states > kMostVariablesToExtend))
        continue;
      executor.Report("searching for terms",
                      ((first ? 0 : 1) + static_cast<double>(state) / theory.samples.states) / 2);
      growth = GrowEquation(form, noise, state, theory.Usable(), growth.equation(), hints);
    }
  }
  ShareTerms(theory);
}

// Runs cost a compilation. If noise explains the weak equations, they are worth it only to confirm
// richer terms on short data.
bool HoldContest(Theory& theory, bool is_short, codegen::Cache& cache, base::Executor& executor) {
  // Errors of integration that rival those of a signal with a dozen rows a swing.
  constexpr double kCoarse = 0.003;
  const bool coarse = std::ranges::any_of(
      theory.growths, [&](const Growth& each) { return each.coarseness > kCoarse; });
  const bool close = std::ranges::all_of(theory.growths, &Growth::IsClose);
  if (close && !coarse && (!is_short || theory.IsQuadratic())) return false;
  // On coarse rows it cannot tell its own error.
  double error = coarse && is_short ? 1 : 0;
  for (const Growth& each : theory.growths)
    error = std::max(error, each.IsClose() ? 0 : each.share);
  return Contest(theory, cache, executor).Run(error);
}

}  // namespace malkus::identify
