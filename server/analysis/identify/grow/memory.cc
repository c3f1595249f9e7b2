#include "server/analysis/identify/grow/memory.h"

#include <algorithm>
#include <boost/math/tools/minima.hpp>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "server/analysis/identify/algebra/factor.h"
#include "server/analysis/identify/grow/unmeasured.h"
#include "server/analysis/identify/prepare/statistics.h"

namespace malkus::identify {
namespace {

// The equations' errors must fall by this, in the sum of their logarithms.
constexpr double kGainOfMemory = 0.2;

void AddIfNew(const Formula& term, std::vector<Formula>& terms) {
  if (std::ranges::none_of(terms, [&](const Formula& each) { return each.IsLike(term); }))
    terms.push_back(term);
}

// Under weights that allow for the equation's error.
WeakScores Posed(const WeakForm& form, const std::vector<Noise>& noise, int state,
                 const Equation& equation) {
  WeakScores scores(form, noise, state);
  scores.Take(equation);
  scores.Pose(scores.Misfit());
  return scores;
}

// Leaves out the terms that those before them span.
Equation FittedTerms(WeakScores& scores, std::span<const Formula> terms) {
  Basis basis(scores.target());
  Equation equation;
  for (const Formula& term : terms) {
    if (const std::vector<double> column = scores.Column(term);
        !column.empty() && basis.Add(column))
      equation.terms.push_back(term);
  }
  equation.coefficients = basis.Solve();
  return equation;
}

// How well the equations fit, as a function of the time of one lag or dead time.
class TimeProfile {
 public:
  // Each equation has its own terms, and the `further` ones.
  TimeProfile(const Theory& theory, const Unmeasured& unmeasured, std::span<const Formula> further)
      : theory_(theory),
        unmeasured_(unmeasured),
        variable_(theory.samples.VariableNamed(unmeasured.name)) {
    const WeakForm form = theory.Form();
    const std::vector<Noise> noise = theory.NoiseOfColumns();
    for (const int state : theory.FreeStates()) {
      const Equation& equation = theory.growths[state].equation();
      if (theory.growths[state].explained && !equation.Reads(variable_)) continue;
      WeakScores scores = Posed(form, noise, state, equation);
      std::vector<Formula> terms = equation.terms;
      for (const Formula& term : further) AddIfNew(term, terms);
      Basis basis(scores.target());
      for (const Formula& term : terms) {
        if (term.Reads(variable_)) continue;
        if (const std::vector<double> column = scores.Column(term); !column.empty())
          basis.Add(column);
      }
      parts_.push_back({state, std::move(scores), std::move(terms), std::move(basis)});
    }
  }

  // The sum of ln chi2, less that with no term of the variable.
  double At(double time) {
    if (parts_.empty()) return 0;
    const Samples& samples = theory_.samples;
    const WeakForm& form = parts_[0].scores.form();
    unmeasured_.time = time;
    const std::vector<double> all = ValuesOfUnmeasured(unmeasured_, theory_.pieces, samples);
    std::vector<double> values, fading, term_values(form.rows());
    const std::vector<Piece> spans = Spans(theory_.pieces);
    for (const std::size_t row : form.sources()) {
      values.push_back(all[row]);
      // A lag's start is not known, and what it changes fades like this.
      const bool fades = unmeasured_.kind == Unmeasured::Kind::kLag && row < spans[0].end;
      fading.push_back(fades ? std::exp((samples.t[0] - samples.t[row]) / time) : 0);
    }
    Columns x = ColumnsOf(form.x());
    x[variable_] = values.data();
    double sum = 0;
    for (Part& part : parts_) {
      Basis basis = part.without;
      basis.Add(part.scores.Column(fading));
      const double without = basis.SquaredResidual();
      for (const Formula& term : part.terms) {
        if (!term.Reads(variable_)) continue;
        Evaluate(term, x, term_values);
        if (const std::vector<double> column = part.scores.Column(term_values); !column.empty())
          basis.Add(column);
      }
      if (without > 0) sum += std::log(basis.SquaredResidual() / without);
    }
    return sum;
  }

  // The best time between two, and the value there.
  std::pair<double, double> Minimum(double low, double high) {
    constexpr int kBits = 14;
    std::uintmax_t most = 30;
    const auto [share, value] = boost::math::tools::brent_find_minima(
        [&](double s) { return At(std::lerp(low, high, s)); }, 0.0, 1.0, kBits, most);
    return {std::lerp(low, high, share), value};
  }

  // With every term, at the theory's own column.
  std::vector<std::pair<int, Equation>> Equations() {
    std::vector<std::pair<int, Equation>> equations;
    for (Part& part : parts_)
      equations.emplace_back(part.state, FittedTerms(part.scores, part.terms));
    return equations;
  }

 private:
  struct Part {
    int state;
    WeakScores scores;
    std::vector<Formula> terms;
    Basis without;  // Of the terms that do not read the variable.
  };

  const Theory& theory_;
  Unmeasured unmeasured_;
  int variable_;
  std::vector<Part> parts_;
};

double StepOf(const Theory& theory) {
  const Piece longest = std::ranges::max(theory.samples.pieces, {}, &Piece::size);
  const std::vector<double>& t = theory.samples.t;
  return (t[longest.end - 1] - t[longest.begin]) / static_cast<double>(longest.size() - 1);
}

// From half a step to a fifth of the longest trajectory. A dead time must be met to a part of the
// signal's swings, so it takes the finer grid.
std::vector<double> TimesToTry(const Theory& theory, Unmeasured::Kind kind) {
  const double step = StepOf(theory);
  const double most =
      step * static_cast<double>(std::ranges::max(Spans(theory.pieces), {}, &Piece::size).size()) /
      5;
  std::vector<double> times = {step / 2};
  while (times.back() < most || times.size() < 3)
    times.push_back(kind == Unmeasured::Kind::kLag
                        ? 1.7 * times.back()
                        : std::max(1.15 * times.back(), times.back() + step));
  return times;
}

// The linear terms. A delayed state may also enter products, as it does in populations.
std::vector<Formula> TermsToTry(const Theory& theory, const Unmeasured& unmeasured) {
  std::vector<Formula> terms = theory.LinearTerms();
  const int variable = theory.samples.VariableNamed(unmeasured.name);
  const int source = theory.samples.VariableNamed(unmeasured.source);
  if (unmeasured.kind == Unmeasured::Kind::kDeadTime && source < theory.samples.states) {
    const double complexity = ComplexityOfMonomial(2, theory.Usable().size());
    terms.push_back({{source, variable}, {}, complexity});
    terms.push_back({{variable, variable}, {}, complexity});
  }
  return terms;
}

// A state that is barely late gives its own rate, whatever the equation. So its dead time must be
// long enough for it to change by half of its spread.
void DropShortTimes(const Theory& theory, int state, std::vector<double>& times) {
  const std::vector<double>& x = theory.samples.x[state];
  const double spread = SpreadOf(x, theory.pieces).deviation;
  const auto is_long = [&](double time) {
    const auto rows = static_cast<std::size_t>(time / StepOf(theory));
    std::vector<double> changes;
    for (std::size_t row = rows; row < x.size(); ++row) changes.push_back(x[row] - x[row - rows]);
    return !changes.empty() && 2 * RootMeanSquare(changes) > spread;
  };
  times.erase(times.begin(), std::ranges::find_if(times, is_long));
}

// A parameter changes only from one trajectory to the next.
bool Varies(const Theory& theory, int variable) {
  const double* x = theory.samples.x[variable].data();
  return std::ranges::any_of(Spans(theory.pieces), [&](const Piece& span) {
    return std::adjacent_find(x + span.begin, x + span.end, std::not_equal_to()) != x + span.end;
  });
}

bool AddMemory(Theory& theory, bool of_state) {
  using enum Unmeasured::Kind;
  std::optional<Unmeasured> best;
  double least = -kGainOfMemory;
  for (const int source : theory.Usable()) {
    if (!theory.samples.IsMeasured(source) || (source < theory.samples.states) != of_state ||
        !Varies(theory, source))
      continue;
    for (const Unmeasured::Kind kind : {kLag, kDeadTime}) {
      const auto is_twin = [&](const Unmeasured& each) {
        return each.kind == kind && each.source == theory.samples.names[source];
      };
      if ((of_state && kind == kLag) || std::ranges::any_of(theory.samples.unmeasured, is_twin))
        continue;
      std::vector<double> times = TimesToTry(theory, kind);
      if (of_state) DropShortTimes(theory, source, times);
      if (times.empty()) continue;
      Unmeasured unmeasured = NewUnmeasured(theory.samples, kind, source, times[0]);
      Theory trial = theory;
      trial.Set(unmeasured);
      TimeProfile profile(trial, unmeasured, TermsToTry(trial, unmeasured));
      std::vector<double> values;
      for (const double time : times) values.push_back(profile.At(time));
      // Only a minimum within the grid counts.
      std::size_t at = 0;
      for (std::size_t i = 1; i + 1 < times.size(); ++i) {
        if (values[i] <= std::min(values[i - 1], values[i + 1]) &&
            (at == 0 || values[i] < values[at]))
          at = i;
      }
      if (at == 0) continue;
      const auto [time, value] = profile.Minimum(times[at - 1], times[at + 1]);
      if (!(value < least)) continue;
      least = value;
      unmeasured.time = time;
      best = std::move(unmeasured);
    }
  }
  if (!best) return false;
  theory.Set(*best);
  for (auto& [state, equation] : TimeProfile(theory, *best, TermsToTry(theory, *best)).Equations())
    theory.growths[state].candidates = {{std::move(equation)}};
  return true;
}

}  // namespace

bool AddMemoryOfInput(Theory& theory) { return AddMemory(theory, /*of_state=*/false); }
bool AddMemoryOfState(Theory& theory) { return AddMemory(theory, /*of_state=*/true); }

bool RefitDeadTimes(Theory& theory) {
  bool moved = false;
  for (Unmeasured each : std::vector(theory.samples.unmeasured)) {
    if (each.kind != Unmeasured::Kind::kDeadTime ||
        !theory.Reads(theory.samples.VariableNamed(each.name)))
      continue;
    const double reach = std::min(each.time / 2, std::max(each.time / 5, StepOf(theory)));
    const double time =
        TimeProfile(theory, each, {}).Minimum(each.time - reach, each.time + reach).first;
    moved = moved || std::abs(time - each.time) > kNegligible * reach;
    each.time = Rounded(time);
    theory.Set(std::move(each));
  }
  return moved;
}

void MakeLinear(Theory& theory) {
  const WeakForm form = theory.Form();
  const std::vector<Noise> noise = theory.NoiseOfColumns();
  for (const int state : theory.FreeStates()) {
    Growth& growth = theory.growths[state];
    if (growth.explained) continue;
    Equation equation = growth.equation();
    // The second weights are those of the linear equation.
    for (int round = 0; round < 2; ++round) {
      WeakScores scores = Posed(form, noise, state, equation);
      equation = FittedTerms(scores, theory.LinearTerms());
      growth.share = scores.Share();
    }
    growth.candidates = {{std::move(equation)}};
  }
}

void FindRestOfLags(Theory& theory) {
  Samples& samples = theory.samples;
  const int measured = samples.MeasuredStates();
  std::vector<double> spreads, point;
  for (const std::vector<double>& column : samples.x) {
    spreads.push_back(SpreadOf(column, theory.pieces).deviation);
    point.push_back(column[0]);
  }
  std::vector<int> lags;
  for (const Unmeasured& each : samples.unmeasured) {
    if (each.kind == Unmeasured::Kind::kLag) lags.push_back(samples.VariableNamed(each.name));
  }
  if (lags.empty()) return;
  // Each free equation's rate in its state's spread, with one variable moved by a share of its own.
  constexpr double kMove = 1e-3;
  const auto rates = [&](int moved) {
    std::vector<double> at = point;
    if (moved >= 0) at[moved] += kMove * spreads[moved];
    Columns x;
    for (int v = 0; v < samples.variables(); ++v) {
      const Unmeasured* each = samples.FindUnmeasured(v);
      if (each != nullptr && each->kind == Unmeasured::Kind::kRate) at[v] = 0;
      const int source = each != nullptr ? samples.VariableNamed(each->source) : v;
      x.push_back(
          &at[each != nullptr && each->kind != Unmeasured::Kind::kRate && source < measured ? source
                                                                                            : v]);
    }
    std::vector<double> values;
    for (const int state : theory.FreeStates()) {
      Evaluate(theory.growths[state].equation(), x, {&values.emplace_back(), 1});
      values.back() = spreads[state] > 0 ? values.back() / spreads[state] : 0;
    }
    return values;
  };
  const std::vector<double> plain = rates(-1);
  const auto slopes = [&](int v) {
    std::vector<double> values = rates(v);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = (values[i] - plain[i]) / kMove;
    return values;
  };
  std::vector<double> columns;
  for (const int lag : lags) std::ranges::copy(slopes(lag), std::back_inserter(columns));
  // The change of each lag, in its spread, that cancels those rates. The ridge shares it out
  // evenly.
  const auto cancel = [&](const std::vector<double>& target) {
    std::vector<double> matrix = columns;
    for (const double value : target) matrix.push_back(-value);
    Factor factor(lags.size());
    for (std::size_t i = 0; i < target.size(); ++i) factor.AddRow(&matrix[i], target.size());
    factor.Finish();
    return factor.Subset(Indices(lags.size()), 1e-8 * std::pow(RootMeanSquare(columns), 2)).Solve();
  };
  for (std::size_t k = 0; k < lags.size(); ++k) {
    double constant = point[lags[k]] + spreads[lags[k]] * cancel(plain)[k];
    std::string sum;
    for (int s = 0; s < measured; ++s) {
      const double weight =
          spreads[s] > 0 ? spreads[lags[k]] * cancel(slopes(s))[k] / spreads[s] : 0;
      if (weight == 0) continue;
      constant -= weight * point[s];
      absl::StrAppendFormat(&sum, " %c %.8g*start(%s)", weight < 0 ? '-' : '+', std::abs(weight),
                            samples.names[s]);
    }
    std::ranges::find(samples.unmeasured, samples.names[lags[k]], &Unmeasured::name)->at_rest =
        std::isfinite(constant) ? absl::StrFormat("%.8g%s", constant, sum)
                                : absl::StrFormat("%.8g", point[lags[k]]);
  }
}

}  // namespace malkus::identify
