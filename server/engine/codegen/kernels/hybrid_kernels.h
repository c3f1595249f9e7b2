#pragma once

#include <utility>
#include <vector>

#include "server/engine/codegen/kernels/program.h"

// The kernels of unknowns, clocks and delays. Each function also fills in the program's places.
namespace malkus::codegen {

// The signals and lags that move, whose series the solver reads.
std::vector<NodeId> DelayedSeries(const SmoothSystem& system);

// Maps each state and unknown to its part of the program's direction.
expr::NodeMap DirectionOf(Program& program);

// Kernels::residuals and Kernels::residual_product.
std::pair<KernelSource, KernelSource> WriteResidualKernels(Program& program, Allocator& work);
KernelSource WriteTickKernel(Program& program, Allocator& work);
// For each predictor, the kernel that reads and then its functions.
std::vector<KernelSource> WritePredictorKernels(Program& program, Allocator& work);
KernelSource WriteSignalKernel(Program& program);

}  // namespace malkus::codegen
