#include "client/cli/control/linear_flags.h"

#include "client/cli/control/linear_text.h"
#include "client/cli/files.h"
#include "client/cli/terminal.h"
#include "client/cli/try.h"

namespace malkus::cli {

void LinearFlags::Declare(Flags& flags) {
  run_.DeclareModel(flags);
  flags.List("--inputs", "U,V", inputs_, "the inputs or parameters that a controller moves");
  flags.List("--near", "PATH=VALUE", near_,
             "a guess at the equilibrium; default: the start values");
  flags.Text("-o,--output", "FILE", output_, "write here");
  flags.Switch("--json", json_, "write one JSON object");
}

absl::StatusOr<v1::LinearizeRequest> LinearFlags::Request() {
  v1::LinearizeRequest request;
  request.mutable_inputs()->Add(inputs_.begin(), inputs_.end());
  for (const std::string& text : near_) {
    v1::Definition& guess = *request.add_near();
    MALKUS_TRY(SplitAssignment("--near needs PATH=VALUE", text, *guess.mutable_name(),
                               *guess.mutable_expression()));
  }
  MALKUS_TRY(run_.Read(*request.mutable_model(), *request.mutable_options()));
  MALKUS_TRY(CheckResultPaths({output_}, run_.sources()));
  return request;
}

absl::Status LinearFlags::Deliver(const v1::Linearization& linearization,
                                  const std::string& more_text,
                                  const JsonMembers& more_json) const {
  for (const std::string& note : linearization.notes()) PrintMessage("note: " + note);
  if (!json_) return WriteResult(output_, Printable(LinearizationText(linearization) + more_text));
  JsonMembers members = LinearizationJson(linearization);
  members.insert(members.end(), more_json.begin(), more_json.end());
  return WriteResult(output_, JsonObjectOf(members) + "\n");
}

}  // namespace malkus::cli
