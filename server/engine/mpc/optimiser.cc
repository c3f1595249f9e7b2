#include "server/engine/mpc/optimiser.h"

#include <bit>
#include <cfloat>
#include <cstddef>

#include "server/base/poll.h"

namespace malkus::mpc {
namespace {

using mpc_real = double;
#define MPC_POLL base::Poll
#include "server/engine/mpc/optimiser.c"

static_assert(int{kCostSlopes} == MPC_COST_SLOPES_OF &&
              static_cast<int>(Status::kRefused) == MPC_IS_REFUSED);

void Evaluate(const mpc_optimiser* optimiser, int function) {
  const Functions& functions = *static_cast<const Functions*>(optimiser->context);
  functions.kernels[function](nullptr, functions.work, functions.arguments);
}

mpc_optimiser OptimiserOf(const Sizes& sizes) {
  mpc_optimiser optimiser{};
  optimiser.n = sizes.states;
  optimiser.m = sizes.moves;
  optimiser.p = sizes.keeps;
  optimiser.horizon = sizes.horizon;
  optimiser.most_iterations = sizes.most_iterations;
  optimiser.most_steps = sizes.most_steps;
  optimiser.is_discrete = sizes.is_discrete;
  return optimiser;
}

}  // namespace

std::size_t PlanSize(const Sizes& sizes) {
  mpc_optimiser optimiser = OptimiserOf(sizes);
  return mpc_place_plan(&optimiser, nullptr);
}

std::size_t WorkSize(const Sizes& sizes) {
  mpc_optimiser optimiser = OptimiserOf(sizes);
  return mpc_place_work(&optimiser, nullptr);
}

// Counted in predictions of the horizon. An iteration takes 3 to linearise, 9 for its search or to
// leave a plateau, and twice 8 to leave a saddle. It may begin a round, which takes 11 more. Each
// number of steps that is tried for the first plan takes 18, and the tick's end 1.
std::int64_t MostEvaluations(const Sizes& sizes) {
  const std::int64_t in_period = sizes.is_discrete != 0 ? 1 : 4 * std::int64_t{sizes.most_steps};
  const int tries = 1 + std::bit_width(static_cast<unsigned>(sizes.most_steps - 1));
  return in_period * sizes.horizon * (39 * std::int64_t{sizes.most_iterations} + 19 * tries);
}

Outcome MakePlan(const Sizes& sizes, const Functions& functions, double* plan, double* work) {
  mpc_optimiser optimiser = OptimiserOf(sizes);
  optimiser.evaluate = Evaluate;
  optimiser.context = &functions;
  optimiser.arguments = functions.arguments;
  optimiser.results = functions.results;
  const int status = mpc_make_plan(&optimiser, plan, work);
  return {static_cast<Status>(status), optimiser.iterations, optimiser.is_infeasible != 0};
}

std::string_view Source() {
  return
#include "optimiser_source.inc"
      ;
}

}  // namespace malkus::mpc
