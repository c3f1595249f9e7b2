#include <algorithm>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/command.h"
#include "client/cli/files.h"
#include "client/cli/message_json.h"
#include "client/cli/terminal.h"
#include "malkus/simulation_client.h"

namespace malkus::cli {
namespace {

class ModelsCommand final : public Command {
 public:
  Help help() const override {
    return {"models", "Lists the built-in models, or prints one's source.",
            "malkus models\nmalkus models waterwheel -o my_wheel.yaml"};
  }

  void Declare(Flags& flags) override {
    flags.OptionalArgument("NAME", name_, "the model to print");
    flags.Text("-o,--output", "FILE", output_, "write here");
    flags.Switch("--json", json_, "write one JSON object");
  }

  absl::Status Run(Session& session) override {
    const auto response = client::SimulationClient(session.connection).ListModels();
    if (!response.ok()) return response.status();
    const Format format = json_ ? Format::kJson : name_.empty() ? Format::kText : Format::kYaml;
    if (name_.empty())
      return WriteResult(output_, format, json_ ? MessageJson(*response).value() : List(*response));
    std::vector<std::string> names;
    for (const v1::BuiltinModel& model : response->models()) {
      if (model.name() == name_)
        return WriteResult(output_, format, json_ ? MessageJson(model).value() : model.source());
      names.push_back(model.name());
    }
    return absl::NotFoundError(absl::StrCat("there is no built-in model \"", name_,
                                            "\"; there are ", absl::StrJoin(names, ", ")));
  }

 private:
  static std::string List(const v1::ListModelsResponse& response) {
    std::size_t width = 0;
    for (const v1::BuiltinModel& model : response.models())
      width = std::max(width, model.name().size());
    std::string text;
    for (const v1::BuiltinModel& model : response.models()) {
      absl::StrAppendFormat(&text, "%-*s  %s\n", width, model.name(), model.description());
    }
    return Printable(text);
  }

  std::string name_;
  std::string output_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> NewModelsCommand() { return std::make_unique<ModelsCommand>(); }

}  // namespace malkus::cli
