#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/flags.h"
#include "client/cli/json_parts.h"
#include "client/cli/run_flags.h"
#include "malkus/v1/control.pb.h"

namespace malkus::cli {

// What `linearize` and `lqr` share: the model and its operating point, and where the result goes.
class LinearFlags {
 public:
  void Declare(Flags& flags);
  void DeclareRunOptions(Flags& flags) { run_.Declare(flags); }
  bool stats() const { return run_.stats(); }

  // Reads the model, and checks that the result can be written.
  absl::StatusOr<v1::LinearizeRequest> Request() const;

  // Prints the notes, and writes the linearisation followed by the text or the JSON given.
  absl::Status Deliver(const v1::Linearization& linearization, const std::string& more_text,
                       const JsonMembers& more_json) const;

 private:
  std::string model_;
  std::string output_;
  bool json_ = false;
  std::vector<std::string> inputs_;
  std::vector<std::string> near_;
  RunFlags run_;
};

}  // namespace malkus::cli
