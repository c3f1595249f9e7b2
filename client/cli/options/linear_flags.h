#pragma once

#include <optional>
#include <string>

#include "client/cli/io/terminal.h"
#include "client/cli/options/output_flags.h"
#include "client/cli/options/run_flags.h"
#include "client/cli/results/linear_text.h"

namespace malkus::cli {

// What `linearize` and `lqr` share: the model and its operating point, and where the result goes.
class LinearFlags {
 public:
  // Declares all but the run options, which --help lists last.
  LinearFlags(Flags& flags, auto& request)
      : flags_(flags), run_(flags, *request.mutable_model(), *request.mutable_options()) {
    flags.List("--inputs", "U,V", *request.mutable_inputs(),
               "the inputs or parameters that a controller moves");
    flags.List("--near", "PATH=VALUE", near_,
               "a guess at the equilibrium; default: the start values");
    guesses_ = request.mutable_near();
    output_flags_.emplace(flags);
  }

  // Starts the session, reads the model, and checks that the result can be written.
  absl::Status Start(Session& session) {
    run_.DeclareOptions(session);
    flags_.NoEffect({"--t-start", "--t-end", "--dt", "--rtol", "--atol", "--solver", "--record"},
                    "on an equilibrium");
    MALKUS_TRY(session.Start());
    for (const std::string& text : near_)
      MALKUS_TRY(Define("--near", "PATH=VALUE", text, *guesses_));
    MALKUS_TRY(run_.Read());
    MALKUS_TRY_ASSIGN(output_, output_flags_->Open(Format::kText));
    return absl::OkStatus();
  }

  // Prints the notes, and writes the result.
  absl::Status Deliver(const auto& response) {
    PrintEach("note: ", response.linearization().notes());
    return output_.WriteAll(output_flags_->json ? JsonText(ResultJson(response)) + "\n"
                                                : Printable(ResultText(response)));
  }

 private:
  Flags& flags_;
  RunFlags run_;
  google::protobuf::RepeatedPtrField<std::string> near_;
  google::protobuf::RepeatedPtrField<v1::Definition>* guesses_;
  std::optional<OutputFlags> output_flags_;
  Output output_;
};

}  // namespace malkus::cli
