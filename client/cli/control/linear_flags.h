#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/files.h"
#include "client/cli/flags.h"
#include "client/cli/json.h"
#include "client/cli/run_flags.h"
#include "malkus/v1/control.pb.h"

namespace malkus::cli {

// What `linearize` and `lqr` share: the model and its operating point, and where the result goes.
class LinearFlags {
 public:
  // All but the run options, which --help lists last.
  void Declare(Flags& flags);
  void DeclareRunOptions(Flags& flags);
  RunFlags& run() { return run_; }

  // Reads the model, and checks that the result can be written.
  absl::StatusOr<v1::LinearizeRequest> Request();

  // Prints the notes, and writes the linearisation followed by the text or the JSON given.
  absl::Status Deliver(const v1::Linearization& linearization, const std::string& more_text,
                       const Json& more_json);

 private:
  std::string output_;
  Output result_;
  bool json_ = false;
  std::vector<std::string> inputs_;
  std::vector<std::string> near_;
  RunFlags run_;
};

}  // namespace malkus::cli
