#include "server/engine/codegen/series/expansion.h"

namespace malkus::codegen {
namespace {

// About a third of a second of code generation.
constexpr std::int64_t kMostUnrolledOperations = 6000;

}  // namespace

ExpansionSource Expand(SmoothSystem& system, int given_orders, bool may_loop, SeriesTable& table,
                       Allocator& work) {
  const bool integrates = given_orders < 0;
  std::vector<NodeId> roots;
  if (integrates) roots = system.rates;
  for (const SeriesTable::Entry& entry : table.DerivedEntries()) roots.push_back(entry.form);
  const Recurrences rules(system, roots);
  std::int64_t per_order = std::ssize(roots) + rules.convolution_count() * table.order / 2;
  for (const NodeId id : rules.nodes()) {
    per_order += system.graph[id].op == Op::kArray ? system.graph.size(id) : 1;
  }
  if (!system.unknowns.empty() || (may_loop && per_order * table.order > kMostUnrolledOperations)) {
    return ExpandLooped(system, rules, integrates, table, work);
  }
  return {ExpandUnrolled(system, rules, given_orders, table, work)};
}

}  // namespace malkus::codegen
