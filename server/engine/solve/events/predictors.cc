#include "server/engine/solve/events/predictors.h"

#include <chrono>

#include "server/base/poll.h"
#include "server/engine/mpc/optimiser.h"

namespace malkus::solve {

std::optional<Fault> Predictors::Plan(std::size_t number, Workspace& workspace) {
  const engine::Predictor& predictor = system_.predictors[number];
  const codegen::PredictorCode& code = workspace.program().predictors[number];
  if (const std::size_t size = mpc::WorkSize(predictor.sizes); size > work_.size()) {
    base::NeedMemory(size * sizeof(double));
    work_.resize(size);
  }
  for (std::size_t i = statistics_.size(); i < system_.predictors.size(); ++i)
    statistics_.push_back({system_.predictors[i].path});

  const auto start = std::chrono::steady_clock::now();
  workspace.Call(code.read, code.arguments.offset);
  const Point& point = workspace.point();
  const mpc::Outcome outcome =
      mpc::MakePlan(predictor.sizes,
                    {code.functions.data(), workspace.At({}), workspace.At(code.arguments),
                     workspace.At(code.results)},
                    point.At(point.layout().held[predictor.plan]).data(), work_.data());
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  if (outcome.status == mpc::Status::kRefused)
    return Fault{Fault::Kind::kBadPlan, static_cast<int>(number)};
  statistics_[number].Add({.path = predictor.path,
                           .ticks = 1,
                           .iterations = outcome.iterations,
                           .unconverged = outcome.status != mpc::Status::kOptimal ? 1 : 0,
                           .inaccurate = outcome.status == mpc::Status::kInaccurate ? 1 : 0,
                           .undefined = outcome.status == mpc::Status::kUndefined ? 1 : 0,
                           .infeasible = outcome.is_infeasible ? 1 : 0,
                           .seconds = taken.count(),
                           .longest_seconds = taken.count()});
  return std::nullopt;
}

}  // namespace malkus::solve
