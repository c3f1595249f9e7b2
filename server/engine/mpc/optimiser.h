#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "server/engine/system/system.h"

// The server's side of optimiser.c, which describes the functions and their arguments.
namespace malkus::mpc {

using Sizes = engine::Predictor::Sizes;

enum Function : std::uint8_t { kRates, kSlopes, kCurvature, kCosts, kCostSlopes };

enum class Status : std::uint8_t { kOptimal, kUnconverged, kInaccurate, kUndefined, kRefused };

struct Outcome {
  Status status = Status::kOptimal;
  int iterations = 0;
  bool is_infeasible = false;
};

// Compiled functions. They read no point, and their window is the arguments.
struct Functions {
  void (*const* kernels)(double*, double*, double*);
  double* work;
  double* arguments;
  double* results;
};

// In numbers.
std::size_t PlanSize(const Sizes& sizes);
std::size_t WorkSize(const Sizes& sizes);

// A bound on the calls of the first three functions in a tick.
std::int64_t MostEvaluations(const Sizes& sizes);

// It polls.
Outcome MakePlan(const Sizes& sizes, const Functions& functions, double* plan, double* work);

// The text of optimiser.c.
std::string_view Source();

}  // namespace malkus::mpc
