#pragma once

#include <string>

#include "client/cli/io/files.h"
#include "client/cli/session/flags.h"
#include "malkus/v1/identification.pb.h"

namespace malkus::cli {

// What `fit` and `distill` share: the options of the fit, and where its result goes.
class FitFlags {
 public:
  // Declares the outputs.
  FitFlags(Flags& flags, v1::FitOptions& options);
  void DeclareOptions();

  // After the inputs have been read: completes the options, and opens the outputs.
  absl::Status Open();
  // Prints the remarks and the equations, and writes the files. The report's title names `subject`.
  absl::Status Deliver(const v1::FitResult& result, const std::string& subject);

 private:
  Flags& flags_;
  v1::FitOptions& options_;
  std::string output_;
  std::string report_;
  bool json_ = false;
  bool no_validate_ = false;
  Output equations_;
  Output model_;
  Output page_;
};

}  // namespace malkus::cli
