#pragma once

#include <string>

#include "client/cli/io/files.h"
#include "client/cli/io/terminal.h"
#include "client/cli/options/run_flags.h"
#include "client/cli/results/linear_text.h"

namespace malkus::cli {

// What `linearize`, `lqr`, `bode` and `kalman` share: the model and its operating point.
class LinearFlags {
 public:
  // Declares all but the run options, which --help lists last.
  template <typename Request>
  LinearFlags(Flags& flags, Request& request)
      : flags_(flags),
        run_(flags, *request.mutable_model(), *request.mutable_options()),
        guesses_(*request.mutable_near()),
        holds_(*request.mutable_hold()) {
    flags.List("--inputs", "U,V", *request.mutable_inputs(),
               "the inputs or parameters that a controller moves");
    flags.List("--outputs", "Y,Z", *request.mutable_outputs(), "what is measured: any ports");
    flags.List("--near", "PATH=VALUE", near_,
               "a guess at the equilibrium; default: the start values");
    flags.List("--hold", "PATH=VALUE", hold_, "trim: a value that the equilibrium must have");
    flags.List("--free", "INPUT", *request.mutable_free(),
               "trim: an input whose value is sought, to that end");
    flags.Field("--sample-time", "H", request, &Request::set_sample_time,
                "give the discrete system, with the inputs held for this long");
  }

  // Starts the session, and reads the model.
  absl::Status Start(Session& session);

 private:
  using Definitions = google::protobuf::RepeatedPtrField<v1::Definition>;

  Flags& flags_;
  RunFlags run_;
  google::protobuf::RepeatedPtrField<std::string> near_, hold_;
  Definitions& guesses_;
  Definitions& holds_;
};

// Prints the notes, and writes the result.
absl::Status DeliverLinear(const auto& response, bool json, Output& output) {
  PrintEach("note: ", response.linearization().notes());
  return output.WriteAll(json ? JsonText(ResultJson(response)) + "\n"
                              : Printable(ResultText(response)));
}

// A flag for "2", "1,2", "2,1;1,2", "[[2, 1], [1, 2]]", "theta=10,x=1" or "0,theta=10".
void DeclareWeights(Flags& flags, const char* flag, const char* shown, const char* help,
                    v1::Matrix& matrix,
                    google::protobuf::RepeatedPtrField<v1::Definition>& by_name);

}  // namespace malkus::cli
