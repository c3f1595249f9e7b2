#include "server/analysis/distill/signals.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "server/analysis/identify/algebra/factor.h"
#include "server/base/messages.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/rewrite.h"
#include "server/language/flatten/analysis.h"
#include "server/language/flatten/recorded_value.h"
#include "server/language/flatten/values.h"

namespace malkus::distill {
namespace {

using expr::NodeId;
using expr::Op;

constexpr std::size_t kMostNamedSignals = 10;
// These bound the work of comparing a signal with the terms.
constexpr std::size_t kMostFunctionsOfTime = 100;
constexpr int kSampledTimes = 1000;
// What may be left of a signal, since a term may give a frequency to only a few digits.
constexpr double kUnexplained = 1e-3;
constexpr double kRounding = 1e-12;  // Of a column's norm, after so many rows.

// The largest subexpressions of the roots that depend on time and on nothing else that varies. The
// nodes `given` count as varying by themselves.
std::vector<NodeId> FunctionsOfTime(const expr::Graph& graph, std::span<const NodeId> roots,
                                    const expr::NodeSet& given) {
  const expr::NodeSet mixed = expr::Dependents(graph, roots, [&](NodeId id) {
    const expr::Node node = graph[id];
    return (expr::IsLeaf(node.op) && node.varies && node.op != Op::kTime) || given.contains(id);
  });
  std::vector<NodeId> nodes = expr::NodesNeededBy(
      graph, roots, [&](NodeId id) { return given.contains(id) || !mixed.contains(id); });
  std::erase_if(nodes, [&](NodeId id) { return mixed.contains(id) || !graph[id].varies; });
  return nodes;
}

// The functions of time within a library's terms, over the span of a run.
class TermsOfTime {
 public:
  TermsOfTime(const v1::TermLibrary& library, double t_start, double t_end)
      : t_start_(t_start), t_end_(t_end) {
    std::vector<NodeId> terms;
    const auto add = [&](const std::string& text) {
      // A faulty term is left for the fit to report.
      const absl::StatusOr<NodeId> term = expr::BuildText(graph_, text, [&](std::string_view name) {
        return name == "t" ? graph_.Time() : graph_.State(0);
      });
      if (term.ok()) terms.push_back(*term);
    };
    for (const std::string& text : library.terms()) add(text);
    for (const v1::FixedTerm& fixed : library.fixed()) add(fixed.term());
    functions_ = FunctionsOfTime(graph_, terms, {});
    functions_.resize(std::min(functions_.size(), kMostFunctionsOfTime));
  }

  // Whether each element of the signal is a constant plus multiples of those functions.
  bool MakeUp(const engine::System& system, NodeId signal) const {
    const std::size_t count = functions_.size();
    const std::size_t elements = expr::ElementCount(system.graph.size(signal));
    if (count == 0 || elements > kMostFunctionsOfTime) return false;
    identify::Factor factor(1 + count + elements);
    expr::Evaluator terms(graph_, functions_);
    expr::Evaluator values(system.graph, {&signal, 1});
    for (int sample = 1; sample <= kSampledTimes; ++sample) {
      // Steps of the golden ratio keep in step with no period.
      const double t = std::lerp(t_start_, t_end_, std::fmod(sample * std::numbers::phi, 1));
      const auto leaves = [&](const expr::Node& leaf) {
        return leaf.op == Op::kTime ? std::span(&t, 1) : language::ParameterValues(system, leaf);
      };
      terms.Evaluate(leaves);
      values.Evaluate(leaves);
      std::vector<double> row = {1};
      for (const NodeId function : functions_) row.push_back(terms[function][0]);
      row.insert(row.end(), values[signal].begin(), values[signal].end());
      row.push_back(0);
      factor.AddRow(row.data());
    }
    factor.Finish();
    bool moves = false;  // If not, it may have pulses between the samples.
    for (std::size_t column = 1 + count; column < factor.columns(); ++column) {
      double explained = 0;
      for (std::size_t row = 1; row <= count; ++row)
        explained = std::hypot(explained, factor(row, column));
      const double rounding = kRounding * factor.ColumnNorm(column);
      if (!(std::abs(factor(column, column)) <= kUnexplained * explained + rounding)) return false;
      moves = moves || explained > rounding;
    }
    return moves;
  }

 private:
  double t_start_;
  double t_end_;
  expr::Graph graph_;
  std::vector<NodeId> functions_;
};

// For each variable, the slots that its rate is the sum of, and those that its events read.
std::vector<std::vector<int>> CausesOfVariables(const language::Network& network) {
  std::vector<std::vector<int>> causes;
  causes.reserve(network.variables.size());
  for (const language::JoinedVariable& variable : network.variables)
    causes.push_back(variable.members);
  for (const int instance : network.tree_order) {
    for (const language::EventPlan& event : network.instances[instance].plan->events) {
      for (const auto& [variable, formula] : event.set) {
        std::vector<int>& reads =
            causes[network.slots[network.SlotOf(variable, instance)].variable];
        network.AppendReads(*event.trigger, instance, reads);
        network.AppendReads(*formula, instance, reads);
      }
    }
  }
  return causes;
}

std::vector<NodeId> NodesOfSlot(const language::Flattened& flat, int slot) {
  const std::optional<expr::Value>& value = flat.values[slot];
  if (!value) return {};
  return value->node == expr::kNoNode ? value->elements : std::vector{value->node};
}

// A delayed or held value that drives the columns is no function of the present states.
std::optional<std::string> DoubtMemory(const engine::System& system, const expr::NodeSet& given) {
  std::vector<NodeId> pending;
  for (const engine::Named& column : system.columns) pending.push_back(column.node);
  expr::NodeSet seen = given;
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (id == expr::kNoNode || !seen.insert(id).second) continue;
    const expr::Node node = system.graph[id];
    if (node.op == Op::kHeld ||
        (node.op == Op::kDelayed && system.delays[node.payload].lag != expr::kNoNode)) {
      return expr::Cat(node.op == Op::kHeld ? system.held[node.payload].path + " is sampled"
                                            : system.delays[node.payload].path + " has a delay",
                       " and is not among ", base::Mention("inputs"),
                       ", so equations of the present states can only approximate its effect");
    }
    if (node.op == Op::kState) pending.push_back(system.variables[node.payload].rate);
    if (node.op == Op::kUnknown && node.payload < std::ssize(system.residuals))
      pending.push_back(system.residuals[node.payload]);
    std::ranges::copy(system.graph.operands(id), std::back_inserter(pending));
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> DoubtUnlistedSignals(const v1::ModelSource& source,
                                              const v1::RunOptions& run,
                                              std::span<const language::VariedPath> varied,
                                              const std::set<std::string>& listed,
                                              const v1::TermLibrary& library,
                                              const base::Limits& limits) {
  const language::Analysis analysis(source, run.overrides(), limits,
                                    language::MayLackValue::kAnything, varied);
  if (!analysis.status().ok()) return {};
  const language::Network& network = analysis.network();
  const language::Flattened& flat = analysis.flattened();
  expr::NodeSet given;
  std::vector<bool> seen(network.slots.size());
  std::vector<int> pending;
  for (const language::Column& column : network.columns) {
    const int slot = column.target.slot;
    if (listed.contains(column.name)) {
      given.insert(language::ColumnOf(flat.system, column.name));
      if (slot == language::kNone) continue;
      for (const NodeId node : NodesOfSlot(flat, slot)) given.insert(node);
      seen[slot] = true;
      if (const int variable = network.slots[slot].variable; variable != language::kNone) {
        for (const int member : network.variables[variable].members) seen[member] = true;
      }
    } else if (slot != language::kNone) {
      pending.push_back(slot);
    }
  }
  const v1::SimulationDefaults& own = analysis.model().simulation();
  const TermsOfTime terms(library, run.has_t_start() ? run.t_start() : own.t_start(),
                          run.has_t_end() ? run.t_end() : own.t_end());
  const auto is_known = [&](int slot) {
    return std::ranges::all_of(FunctionsOfTime(flat.system.graph, NodesOfSlot(flat, slot), given),
                               [&](NodeId signal) { return terms.MakeUp(flat.system, signal); });
  };
  std::vector<std::vector<int>> causes = CausesOfVariables(network);
  std::vector<std::string> doubts;
  if (const auto doubt = DoubtMemory(flat.system, given)) doubts.push_back(*doubt);
  while (!pending.empty() && doubts.size() < kMostNamedSignals) {
    const int number = pending.back();
    pending.pop_back();
    if (seen[number]) continue;
    seen[number] = true;
    const language::Slot& slot = network.slots[number];
    if (slot.settable() && !is_known(number)) {
      doubts.push_back(expr::Cat(
          network.PathOf(number), " varies with time and is not among ", base::Mention("inputs"),
          ", so the equations may mistake its effect for that of the states"));
      continue;
    }
    network.AppendReads(number, pending);
    if (slot.variable == language::kNone) continue;
    pending.insert(pending.end(), causes[slot.variable].begin(), causes[slot.variable].end());
    causes[slot.variable].clear();
  }
  return doubts;
}

}  // namespace malkus::distill
