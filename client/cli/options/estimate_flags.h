#pragma once

#include <string>

#include "client/cli/session/flags.h"
#include "malkus/v1/calibration.pb.h"

namespace malkus::cli {

// What to estimate and what the columns measure: --estimate, --bounds and --observe.
class EstimateFlags {
 public:
  explicit EstimateFlags(Flags& flags);

  // After the parse.
  absl::Status Fill(v1::CalibrateRequest& request) const;

 private:
  google::protobuf::RepeatedPtrField<std::string> estimate_;
  google::protobuf::RepeatedPtrField<std::string> bounds_;
  google::protobuf::RepeatedPtrField<std::string> observe_;
};

}  // namespace malkus::cli
