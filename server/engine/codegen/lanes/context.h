#pragma once

#include <span>
#include <vector>

#include "server/engine/codegen/lanes/lowering.h"
#include "server/engine/codegen/lanes/setup.h"
#include "server/engine/codegen/rewrite/smooth_system.h"
#include "server/engine/codegen/series/series.h"
#include "server/engine/codegen/step_rules.h"

namespace malkus::codegen::lanes {

// What the parts of a run's routine share.
struct Context {
  Context(SmoothSystem& system, const SeriesTable& table, const Setup& setup)
      : system(system),
        table(table),
        b(static_cast<int>(setup.varied.size())),
        model(system.graph, b, setup.varied) {
    b.AddOutputs(setup.report.reduced);
  }

  // Whatever is out of the ordinary is left to the solver of single runs, which starts again.
  void GiveUpIf(Expr condition) const { gives_up.Set(*gives_up || condition); }
  Variable At(Slot slot) { return model.At(AddressOf(slot)); }
  Variable InPoint(std::int64_t offset) { return model.At({Buffer::kPoint, offset}); }
  Series SeriesOf(Block block) const { return {system.graph, table, block}; }
  Expr Tolerance(Expr size) {
    return FusedAdd(model.Setting(codegen::Setting::kAtol),
                    model.Setting(codegen::Setting::kRtol) * size);
  }
  // The places in the point that the nodes read, each by its first element, in ascending order.
  std::vector<std::int64_t> ReadBy(std::span<const NodeId> nodes) const {
    std::vector<std::int64_t> places;
    for (const NodeId id : expr::NodesNeededBy(system.graph, nodes)) {
      const expr::Node node = system.graph[id];
      if (node.op == Op::kInput && AddressOf(node).buffer == Buffer::kPoint)
        places.push_back(AddressOf(node).offset);
    }
    std::ranges::sort(places);
    return places;
  }

  SmoothSystem& system;
  const SeriesTable& table;
  Builder b;
  Lowering model;
  Variable gives_up = b.New(b.Number(0.0));
  Variable elapsed = InPoint(PointLayout::kElapsed);
};

}  // namespace malkus::codegen::lanes
