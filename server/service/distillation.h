#pragma once

#include <string>
#include <vector>

#include "server/identify/fit.h"
#include "server/model/system.h"
#include "server/service/call.h"
#include "server/service/distill_plan.h"
#include "server/service/task.h"

namespace malkus::service {

// What a distillation does before its fit, and after it. It refers to the call and the request.
class Distillation {
 public:
  Distillation(Call& call, const v1::DistillRequest& request, identify::Workplace& workplace)
      : call_(call), request_(request), workplace_(workplace) {}

  // Runs the model on the workers, and makes its rows the task of a fit. It starts in
  // Lane::kReading.
  Task Simulate(identify::FitTask& task);
  // Of all the runs together.
  const v1::RunStatistics& statistics() const { return statistics_; }

  // Adds what only the full model tells: the inputs' defaults, the paths that the surrogate's names
  // stand for, and notes on the runs.
  void Complete(v1::FitResult& result) const;

 private:
  Task SimulateRun(const DistillPlan::Run& varied, data::Table& table);
  void AssignRoles(const model::System& system);
  void AddStatistics(const v1::RunStatistics& run);

  Call& call_;
  const v1::DistillRequest& request_;
  identify::Workplace& workplace_;
  DistillPlan plan_;
  v1::ColumnRoles roles_;
  std::vector<std::string> paths_;  // Of the states and then the inputs.
  std::size_t runs_done_ = 0;
  double time_simulated_ = 0;
  std::vector<std::string> warnings_;
  v1::RunStatistics statistics_;
};

}  // namespace malkus::service
