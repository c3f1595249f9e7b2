#include "server/analysis/identify/validate/recorded_input.h"

#include <utility>

namespace malkus::identify {

expr::NodeId AddInput(const Samples& samples, int variable, std::span<const Piece> pieces,
                      engine::System& system, expr::NodeId dead_time) {
  const Unmeasured* delayed = samples.FindUnmeasured(variable);
  const int source = delayed != nullptr ? samples.VariableNamed(delayed->source) : variable;
  const double late = delayed != nullptr ? delayed->time : 0;
  expr::Table table = {.name = samples.names[variable], .hold = samples.IsHeld(source)};
  for (const Piece& piece : pieces) {
    for (std::size_t row = piece.begin; row < piece.end; ++row) {
      const double value = samples.x[source][row];
      const double t = samples.t[row] + late;
      if (!table.x.empty() && (t <= table.x.back() || (table.hold && table.y.back() == value)))
        continue;
      table.x.push_back(t);
      table.y.push_back(value);
    }
  }
  expr::Graph& graph = system.graph;
  if (table.y.size() == 1) {
    system.parameters.push_back({table.name, table.y});
    return graph.Parameter(static_cast<int>(system.parameters.size()) - 1);
  }
  const expr::NodeId time =
      dead_time == expr::kNoNode
          ? graph.Time()
          : graph.Make(
                expr::Op::kAdd,
                {graph.Time(), graph.Make(expr::Op::kSubtract, {graph.Constant(late), dead_time})});
  const expr::NodeId recorded = graph.Lookup(graph.AddTable(std::move(table)), time);
  if (source >= samples.states) return recorded;
  // The data give a delayed state only its past before the run.
  system.delays.push_back({samples.names[variable], graph.State(source),
                           dead_time == expr::kNoNode ? graph.Constant(late) : dead_time,
                           recorded});
  return graph.Leaf(expr::Op::kDelayed, std::ssize(system.delays) - 1, expr::kScalar);
}

}  // namespace malkus::identify
