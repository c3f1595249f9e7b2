#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands/command.h"
#include "client/cli/io/text.h"
#include "client/cli/options/output_flags.h"
#include "malkus/simulation_client.h"

namespace malkus::cli {
namespace {

absl::Status Models(Flags& flags, Session& session) {
  std::string name;
  flags.Argument("NAME", name, "the model to print", /*required=*/false);
  OutputFlags out(flags);
  MALKUS_TRY(session.Start());

  MALKUS_TRY_ASSIGN(const v1::ListModelsResponse response,
                    client::SimulationClient(session.connection()).ListModels());
  MALKUS_TRY_ASSIGN(Output output, out.Open(name.empty() ? Format::kText : Format::kYaml));
  Cells list;
  std::vector<std::string> names;
  for (const v1::BuiltinModel& model : response.models()) {
    if (model.name() == name)
      return output.WriteAll(out.json ? MessageJson(model).value() : model.source());
    list.push_back({model.name(), model.description()});
    names.push_back(model.name());
  }
  if (!name.empty()) {
    return absl::NotFoundError(absl::StrCat("there is no built-in model \"", name, "\"; there are ",
                                            absl::StrJoin(names, ", ")));
  }
  return output.WriteAll(out.json ? MessageJson(response).value()
                                  : Printable(AlignedText(list, "ll")));
}

}  // namespace

extern const Command kModels = {"models", "Lists the built-in models, or prints one's source.",
                                "malkus models\nmalkus models waterwheel -o my_wheel.yaml", Models};

}  // namespace malkus::cli
