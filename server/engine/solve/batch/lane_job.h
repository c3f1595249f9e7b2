#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/codegen/kernels/program.h"
#include "server/engine/codegen/lanes/lane_code.h"
#include "server/engine/solve/batch/batch.h"
#include "server/engine/solve/state/problem.h"

namespace malkus::solve {

// A batch's runs as the routine of codegen/lanes does them, in lanes or on a GPU.
class LaneJob {
 public:
  // FAILED_PRECONDITION, with the reason as a phrase, if it cannot. The plan must outlive the job.
  static absl::StatusOr<LaneJob> Of(const Batch::Plan& plan, const Grid& grid);

  const codegen::Structure& structure() const { return problem_.structure(); }
  codegen::Variant Variant(bool for_gpu) const;
  std::vector<double> Uniforms(const codegen::Program& program) const;
  absl::StatusOr<GpuCode> CodeForGpu(codegen::Cache& cache);

  const codegen::lanes::Report& report() const { return report_; }

  // With no reducer, rows wait in the outputs. This delivers them, if there is no room for more.
  // The reducer's first output, which counts them, must then be set to 0.
  bool DeliverIfFull(std::size_t run, Outputs outputs, Batch::Observer& observer);
  // Tells the observer of a run that has ended. False if it was given up.
  bool Deliver(std::size_t run, Outputs outputs, Batch::Observer& observer);

 private:
  LaneJob(const Batch::Plan& plan, Problem problem);
  std::int64_t RowCapacity(bool for_gpu) const;
  void DeliverRows(std::size_t run, Outputs kept, Batch::Observer& observer);

  const Batch::Plan* plan_;
  Problem problem_;
  codegen::lanes::Report report_;
  std::int64_t first_row_;
  Rows rows_;
};

}  // namespace malkus::solve
