#pragma once

#include "absl/status/statusor.h"
#include "malkus/v1/control.pb.h"
#include "server/analysis/control/equilibria/trim.h"

// What the RPCs share.
namespace malkus::control {

// The fields that each request has in common with this one.
v1::LinearizeRequest CommonFieldsOf(const auto& request) {
  v1::LinearizeRequest part;
  *part.mutable_model() = request.model();
  *part.mutable_options() = request.options();
  *part.mutable_inputs() = request.inputs();
  *part.mutable_near() = request.near();
  *part.mutable_outputs() = request.outputs();
  *part.mutable_hold() = request.hold();
  *part.mutable_free() = request.free();
  if (request.has_sample_time()) part.set_sample_time(request.sample_time());
  return part;
}

// FindOperatingPoint(), with the inputs, the drifts and the notes so far in `result`. A point far
// from the guess gets a note, or for a design FAILED_PRECONDITION. So does an output whose slopes
// change with a drift.
absl::StatusOr<OperatingPoint> ReportOperatingPoint(Question& question, const Engine& engine,
                                                    bool is_design, v1::Linearization& result);

}  // namespace malkus::control
