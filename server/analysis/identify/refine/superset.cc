#include "server/analysis/identify/refine/superset.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/analysis/identify/algebra/indices.h"
#include "server/analysis/identify/prepare/statistics.h"
#include "server/analysis/identify/validate/recorded_input.h"
#include "server/engine/expr/syntax/build.h"

namespace malkus::identify {
namespace {

// A run's work is its rows times its states times its quantities. These keep it to some hundredths
// of a second.
constexpr std::size_t kMostExperiments = 8;
constexpr std::size_t kMostSlots = 48;
constexpr std::size_t kMostSpareTerms = 10;  // Of an equation, beside the linear ones.
constexpr std::size_t kFewestRowsOfRun = 8;

// The longest stretches that one run can follow. A run goes on where an input jumps or rows are
// left out, but not where a state jumps.
std::vector<Piece> StretchesToRun(const Theory& theory, std::size_t most_rows) {
  const Samples& samples = theory.samples;
  const std::vector<Cut> changes = samples.ChangesOfHeldInputs(samples.pieces);
  std::vector<Cut> jumps;
  for (const Piece& piece : theory.pieces) {
    const std::size_t row = piece.begin;
    const bool follows =
        row > 0 && piece.size() > 1 &&
        samples.t[row] - samples.t[row - 1] < 1.5 * (samples.t[row + 1] - samples.t[row]);
    if (follows && !std::ranges::binary_search(changes, Cut{row, row})) jumps.push_back({row, row});
  }
  std::vector<Piece> stretches = ApplyCuts(samples.pieces, jumps);
  std::erase_if(stretches, [](const Piece& each) { return each.size() < kFewestRowsOfRun; });
  std::ranges::stable_sort(stretches, std::greater(), &Piece::size);
  stretches.resize(std::min(stretches.size(), kMostExperiments));
  std::ranges::sort(stretches, {}, &Piece::begin);
  const std::size_t rows = RowCount(stretches);
  for (Piece& each : stretches) {
    if (rows > most_rows)
      each.end = each.begin + std::max(kFewestRowsOfRun, each.size() * most_rows / rows);
  }
  return stretches;
}

// The linear terms, and those of the equations that came nearest in the weak form.
std::vector<Formula> FurtherTerms(const Theory& theory, int state) {
  const Growth& growth = theory.growths[state];
  Equation known = growth.equation();
  const std::size_t own = known.terms.size();
  const auto add = [&](const Formula& term) {
    // A run locates every jump of a sign, which is too dear for a term that may well stay 0.
    const bool jumps = std::ranges::count(term.atoms, Shape::kSign, &Atom::shape) > 0;
    if (!jumps && !known.HasTermsOf({{term}})) known.terms.push_back(term);
  };
  std::ranges::for_each(theory.LinearTerms(), add);
  const std::size_t most = known.terms.size() + kMostSpareTerms;
  for (const Candidate& candidate : growth.candidates) {
    for (const Formula& term : candidate.equation.terms) {
      if (known.terms.size() < most) add(term);
    }
  }
  return {known.terms.begin() + static_cast<std::ptrdiff_t>(own), known.terms.end()};
}

class SupersetMaker {
 public:
  explicit SupersetMaker(const Theory& theory) : theory_(theory), samples_(theory.samples) {}

  Superset Make(std::size_t most_rows) && {
    for (const int state : theory_.FreeStates()) {
      const Equation& equation = theory_.growths[state].equation();
      for (std::size_t k = 0; k < equation.terms.size(); ++k)
        AddSlot(state, equation.terms[k], equation.coefficients[k]);
    }
    if (made_.slots.size() > kMostSlots) return {};
    const std::size_t room = (kMostSlots - made_.slots.size()) / theory_.FreeStates().size();
    for (const int state : theory_.FreeStates()) {
      const std::vector<Formula> further = FurtherTerms(theory_, state);
      for (const Formula& term : std::span(further).first(std::min(room, further.size())))
        AddSlot(state, term, 0);
    }
    for (const Unmeasured& each : samples_.unmeasured) {
      // The weak form is not off by more.
      const double factor = each.kind == Unmeasured::Kind::kLag ? 10 : 3;
      made_.times.push_back(
          each.kind == Unmeasured::Kind::kRate
              ? -1
              : AddQuantity({each.name, each.time, each.time / factor, each.time * factor}));
    }
    made_.channels = IndicesWhere(samples_.MeasuredStates(), [&](int s) {
      return SpreadOf(samples_.x[s], theory_.pieces).deviation > 0;
    });
    made_.problem.channels = static_cast<int>(made_.channels.size());
    const int shared = static_cast<int>(made_.problem.quantities.size());
    made_.stretches = StretchesToRun(theory_, most_rows);
    for (const Piece& rows : made_.stretches) AddExperiment(rows, shared);
    return std::move(made_);
  }

 private:
  int AddQuantity(calibrate::Quantity quantity) {
    made_.problem.quantities.push_back(std::move(quantity));
    return static_cast<int>(made_.problem.quantities.size()) - 1;
  }

  // Variables and quantities are spelled by their numbers, so that no name of the data's can clash.
  void AddSlot(int state, Formula term, double coefficient) {
    made_.slots.push_back({state, term, AddQuantity({"a coefficient", coefficient})});
    std::vector<std::string> names;
    for (int v = 0; v < samples_.variables(); ++v) names.push_back(absl::StrCat("x", v));
    // A term that is not in use must not end a run that leaves its domain.
    for (Atom& atom : coefficient == 0 ? std::span(term.atoms) : std::span<Atom>()) {
      const double low = std::ranges::min(samples_.x[atom.variable]);
      if (low > 0 && atom.subtracted < 0)
        names[atom.variable] = absl::StrCat("max(x", atom.variable, ", ", low / 2, ")");
      else if (atom.shape == Shape::kRoot || low == 0)
        atom.clipped = true;
    }
    texts_.push_back(Spell(term, names, [&](const Constant& constant) {
      const auto [value, low, high] = constant;
      return absl::StrCat("p",
                          AddQuantity({"a constant", std::clamp(value, low, high), low, high}));
    }));
  }

  // A lag that starts far outside its input's range would only stand in for a drift.
  calibrate::Quantity StartOf(int state, std::size_t row) const {
    calibrate::Quantity start = {
        .name = samples_.names[state], .guess = samples_.x[state][row], .is_start = true};
    if (const Unmeasured* lag = samples_.FindUnmeasured(state);
        lag != nullptr && lag->kind == Unmeasured::Kind::kLag) {
      const auto [low, high] = std::ranges::minmax(samples_.x[samples_.VariableNamed(lag->source)]);
      // Before the record, the input may have been off.
      start.lower = std::min(0.0, low) - (high - low) / 10;
      start.upper = std::max(0.0, high) + (high - low) / 10;
      start.guess = std::clamp(start.guess, start.lower, start.upper);
    }
    return start;
  }

  void AddExperiment(const Piece& rows, int shared) {
    calibrate::Experiment experiment = {.name = samples_.sources[rows.trajectory]};
    engine::System system;
    expr::Graph& graph = system.graph;
    const auto parameter = [&](int quantity) {
      const int number = static_cast<int>(system.parameters.size());
      system.parameters.push_back(
          {absl::StrCat("p", number), {made_.problem.quantities[quantity].guess}});
      experiment.uses.push_back({quantity, number});
      return graph.Parameter(number);
    };
    for (int quantity = 0; quantity < shared; ++quantity) parameter(quantity);
    std::vector<expr::NodeId> variables;
    double least_spread = HUGE_VAL;
    for (int s = 0; s < samples_.states; ++s) {
      const int quantity = AddQuantity(StartOf(s, rows.begin));
      made_.starts.push_back({s, rows.begin, quantity});
      variables.push_back(graph.State(s));
      system.variables.push_back(
          {samples_.names[s], expr::kScalar, graph.Constant(0), parameter(quantity)});
      if (const double spread = SpreadOf(samples_.x[s], theory_.pieces).deviation; spread > 0)
        least_spread = std::min(least_spread, spread);
    }
    for (int v = samples_.states; v < samples_.variables(); ++v) {
      const Unmeasured* delayed = samples_.FindUnmeasured(v);
      variables.push_back(AddInput(
          samples_, v, PiecesOf(theory_.pieces, rows.trajectory), system,
          delayed == nullptr ? expr::kNoNode
                             : graph.Parameter(made_.times[delayed - samples_.unmeasured.data()])));
    }
    AddRates(variables, system);
    for (const int s : made_.channels) system.columns.push_back({samples_.names[s], variables[s]});
    for (std::size_t row = rows.begin; row < rows.end; ++row) {
      const int number = static_cast<int>(experiment.record.times.size());
      experiment.record.times.push_back(samples_.t[row]);
      for (int c = 0; c < made_.problem.channels; ++c)
        experiment.record.measurements.push_back(
            {number, c, c, samples_.x[made_.channels[c]][row]});
    }
    experiment.options.t_start = samples_.t[rows.begin];
    experiment.options.t_end = samples_.t[rows.end - 1];
    experiment.options.rtol = 1e-7;
    experiment.options.atol = experiment.options.rtol * least_spread / 10;
    experiment.system = std::make_shared<const engine::System>(std::move(system));
    made_.problem.experiments.push_back(std::move(experiment));
  }

  void AddRates(std::span<const expr::NodeId> variables, engine::System& system) const {
    using expr::Op;
    expr::Graph& graph = system.graph;
    const auto resolve = [&](std::string_view name) {
      const int number = std::stoi(std::string(name.substr(1)));
      return name[0] == 'x' ? variables[number] : graph.Parameter(number);
    };
    for (std::size_t k = 0; k < made_.slots.size(); ++k) {
      const Superset::Slot& slot = made_.slots[k];
      const expr::NodeId term = expr::BuildText(graph, texts_[k], resolve).value();
      expr::NodeId& rate = system.variables[slot.state].rate;
      rate = graph.Make(Op::kAdd,
                        {rate, graph.Make(Op::kMultiply, {graph.Parameter(slot.quantity), term})});
    }
    for (std::size_t k = 0; k < samples_.unmeasured.size(); ++k) {
      const Unmeasured& each = samples_.unmeasured[k];
      const int own = samples_.VariableNamed(each.name);
      const int source = samples_.VariableNamed(each.source);
      if (each.kind == Unmeasured::Kind::kRate) system.variables[source].rate = variables[own];
      if (each.kind != Unmeasured::Kind::kLag) continue;
      system.variables[own].rate =
          graph.Make(Op::kDivide, {graph.Make(Op::kSubtract, {variables[source], variables[own]}),
                                   graph.Parameter(made_.times[k])});
    }
  }

  const Theory& theory_;
  const Samples& samples_;
  Superset made_;
  std::vector<std::string> texts_;  // Of the slots' terms.
};

}  // namespace

Superset MakeSuperset(const Theory& theory, std::size_t most_rows) {
  return SupersetMaker(theory).Make(most_rows);
}

}  // namespace malkus::identify
