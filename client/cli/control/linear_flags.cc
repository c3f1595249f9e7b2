#include "client/cli/control/linear_flags.h"

#include "client/cli/control/linear_text.h"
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

void LinearFlags::DeclareRunOptions(Flags& flags) {
  run_.Declare(flags);
  flags.NoEffect({"--t-start", "--t-end", "--dt", "--rtol", "--atol", "--solver", "--record"},
                 "on an equilibrium");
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
  MALKUS_TRY_ASSIGN(result_, Output::Open(output_, json_ ? Format::kJson : Format::kText));
  return request;
}

absl::Status LinearFlags::Deliver(const v1::Linearization& linearization,
                                  const std::string& more_text, const Json& more_json) {
  for (const std::string& note : linearization.notes()) PrintMessage("note: " + note);
  if (!json_) return result_.WriteAll(Printable(LinearizationText(linearization) + more_text));
  Json json = LinearizationJson(linearization);
  json.update(more_json);
  return result_.WriteAll(JsonText(json) + "\n");
}

}  // namespace malkus::cli
