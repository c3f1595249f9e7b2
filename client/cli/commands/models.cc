#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands/command.h"
#include "client/cli/io/text.h"
#include "client/cli/options/output_flags.h"
#include "malkus/simulation_client.h"

namespace malkus::cli {
namespace {

std::string BlockText(const v1::BuiltinModel& block) {
  Cells ports;
  for (const v1::PortSummary& port : block.ports()) {
    ports.push_back({EnumWord(v1::PortKind_Name(port.kind()), "PORT_KIND_"),
                     absl::StrCat(port.name(), port.value().empty() ? "" : " = ", port.value()),
                     port.description()});
  }
  return absl::StrCat("\n", block.name(), "  ", block.description(), "\n",
                      AlignedText(ports, "lll", "  "));
}

absl::Status Models(Flags& flags, Session& session) {
  std::string name;
  flags.Argument("NAME", name, "the model or block to print", /*required=*/false);
  OutputFlags out(flags);
  MALKUS_TRY(session.Start());

  MALKUS_TRY_ASSIGN(const v1::ListModelsResponse response,
                    client::SimulationClient(session.connection()).ListModels());
  MALKUS_TRY_ASSIGN(Output output, out.Open(name.empty() ? Format::kText : Format::kYaml));
  Cells list;
  std::string blocks;
  std::vector<std::string> names;
  for (const v1::BuiltinModel& model : response.models()) {
    if (model.name() == name)
      return output.WriteAll(out.json ? MessageJson(model).value() : model.source());
    if (model.ports().empty()) {
      list.push_back({model.name(), model.description()});
    } else {
      blocks += BlockText(model);
    }
    names.push_back(model.name());
  }
  if (!name.empty()) {
    return absl::NotFoundError(absl::StrCat("there is no built-in model \"", name, "\"; there are ",
                                            absl::StrJoin(names, ", ")));
  }
  return output.WriteAll(out.json ? MessageJson(response).value()
                                  : Printable(AlignedText(list, "ll") + blocks));
}

}  // namespace

extern const Command kModels = {
    "models", "Lists the built-in models and the standard blocks, or prints one's source.",
    "malkus models\nmalkus models waterwheel -o my_wheel.yaml\nmalkus models std.pid", Models};

}  // namespace malkus::cli
