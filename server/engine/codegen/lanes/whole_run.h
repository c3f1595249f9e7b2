#pragma once

#include <vector>

#include "server/engine/codegen/lanes/admission.h"
#include "server/engine/codegen/lanes/lowering.h"
#include "server/engine/codegen/lanes/setup.h"
#include "server/engine/codegen/rewrite/smooth_system.h"
#include "server/engine/codegen/series/series_table.h"

// One routine for a whole run: its Taylor steps, switches, events, clocks and rows. It knows the
// ordinary course of each. It gives up a run that slides, grazes a border, turns stiff, presses on
// a barrier or fails.
namespace malkus::codegen::lanes {

// The kernels of a step, as Kernels describes them, and their places.
struct Step {
  KernelSource expand, measure, screen, survey, bound, advance, probe, check;
  Address margins, starts, reaches, tangents;
  double unbounded = 0;  // The reach of an operand that has no series.
  std::vector<NodeId> accurate;
  NodeId columns_are_defined = kNoNode;  // Over the step.
};

struct WholeRun {
  Routine routine;
  Uniforms uniforms;
};
WholeRun WriteWholeRun(SmoothSystem& system, const SeriesTable& table, const Step& step,
                       const Start& start, const Setup& setup);

}  // namespace malkus::codegen::lanes
