#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/flags.h"
#include "malkus/v1/variation.pb.h"

namespace malkus::cli {

// --vary and --vary-init, for every command that makes many runs.
class VaryFlags {
 public:
  // In the current group.
  void Declare(Flags& flags);
  // In the order in which they were typed.
  absl::Status Fill(google::protobuf::RepeatedPtrField<v1::Variation>& vary) const;

 private:
  struct Given {
    std::string text;
    bool init = false;
  };
  std::vector<Given> given_;
};

}  // namespace malkus::cli
