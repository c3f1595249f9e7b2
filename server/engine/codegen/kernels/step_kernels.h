#pragma once

#include <vector>

#include "server/engine/codegen/kernels/program.h"
#include "server/engine/codegen/rewrite/algebra.h"
#include "server/engine/codegen/series/series.h"

namespace malkus::codegen {

// The series that the solver watches, at their places among the guards. One that is not in force
// rests inside its region. For the Taylor method a root is watched in place of its base, since the
// series of sqrt(x*x) runs on through zero where the root turns back.
std::vector<SeriesTable::Entry> WatchedSeries(SmoothSystem& system, bool taylor);

// The non-linear nodes of which the given ones are linear combinations.
std::vector<NodeId> SourcesOf(const SmoothSystem& system, std::span<const NodeId> roots);

// The sources of the functions that Kernels describes.
class StepKernels {
 public:
  StepKernels(Program& program, Allocator& work);

  KernelSource Measure() const;
  KernelSource Screen() const;
  KernelSource Advance() const;
  KernelSource Probe(std::span<const SeriesTable::Entry> guards) const;
  KernelSource Check() const;
  KernelSource Rates() const;
  KernelSource JacobianProduct() const;
  KernelSource Floors() const;

  // Of a block of the states or the sources.
  Expr Tolerance(Block block, Expr size) const;

 private:
  Series SeriesOf(Block block) const;
  bool IsReadOnce(Block block) const;
  Expr Divergence(Block block, Expr floor) const;
  Expr Floor(Block block) const;
  Stage Peaks(Address state) const;
  Expr Rtol() const { return SettingOf(graph_, Setting::kRtol); }
  Stage InStateLayout(Address to, std::span<const NodeId> values) const;

  Program& program_;
  Graph& graph_;
  const SeriesTable& table_;
  const PointLayout& point_;
  bool taylor_;
  bool relative_;
  Expr h_;
  Address slopes_;  // Laid out as the state is.
  Address divergence_;
  Address probed_sources_;  // Laid out as a row of the table is, like the next.
  Address source_noise_;
};

}  // namespace malkus::codegen
