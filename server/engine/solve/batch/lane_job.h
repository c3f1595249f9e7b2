#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "server/engine/codegen/kernels/program.h"
#include "server/engine/codegen/lanes/lane_code.h"
#include "server/engine/solve/batch/batch.h"
#include "server/engine/solve/state/problem.h"

namespace malkus::solve {

// A batch's runs as the routine of codegen/lanes does them.
class LaneJob {
 public:
  // Empty if the routine cannot do them. The plan must outlive the job.
  static std::optional<LaneJob> Of(const Batch::Plan& plan, const Grid& grid);

  const codegen::Structure& structure() const { return problem_.structure(); }
  codegen::Variant Variant() const;
  std::vector<double> Uniforms(const codegen::Program& program) const;

  const codegen::lanes::Report& report() const { return report_; }

  // With no reducer, rows wait in the outputs. This delivers them, if there is no room for more.
  // The reducer's first output, which counts them, must then be set to 0.
  bool DeliverIfFull(std::size_t run, Outputs outputs, Batch::Observer& observer);
  // Tells the observer of a run that has ended. False if it was given up.
  bool Deliver(std::size_t run, Outputs outputs, Batch::Observer& observer);

 private:
  LaneJob(const Batch::Plan& plan, Problem problem);
  void DeliverRows(std::size_t run, Outputs kept, Batch::Observer& observer);

  const Batch::Plan* plan_;
  Problem problem_;
  codegen::lanes::Report report_;
  std::int64_t first_row_;
  Rows rows_;
};

}  // namespace malkus::solve
