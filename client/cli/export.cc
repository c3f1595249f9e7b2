#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/files.h"
#include "client/cli/run_flags.h"
#include "client/cli/text.h"
#include "malkus/model_source.h"
#include "malkus/simulation_client.h"

namespace malkus::cli {
namespace {

class ExportCommand final : public Command {
 public:
  Help help() const override {
    return {"export", "Writes a model as YAML, JSON or LaTeX, with the run options built in.",
            "malkus export psymple.json --to yaml --t-end 20 -o model.yaml\n"
            "malkus export waterwheel --to latex -o waterwheel.tex"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("MODEL", model_, "a model file, - for standard input, or a built-in's name");
    flags.Choice("--to", {"yaml", "json", "latex"}, format_,
                 "json is protobuf's JSON of the Model");
    flags.Text("-o,--output", "FILE", output_, "write here");
    flags.Switch("--json", json_, "write one JSON object, with the file's name and content");
    run_.Declare(flags);
  }

  absl::Status Run(Session& session) override {
    v1::ExportModelRequest request;
    absl::StatusOr<v1::RunOptions> options = run_.Options();
    if (!options.ok()) return options.status();
    *request.mutable_options() = *std::move(options);
    absl::StatusOr<v1::ModelSource> source = client::LoadModelSource(model_);
    if (!source.ok()) return source.status();
    *request.mutable_model() = *std::move(source);
    request.set_format(format_ == "yaml"   ? v1::EXPORT_FORMAT_YAML
                       : format_ == "json" ? v1::EXPORT_FORMAT_JSON
                                           : v1::EXPORT_FORMAT_LATEX);
    const auto response = client::SimulationClient(session.connection).ExportModel(request);
    if (!response.ok()) return response.status();
    if (response->files_size() != 1)
      return absl::InternalError("the server did not return one file");
    const v1::File& file = response->files(0);
    if (!json_) return WriteResult(output_, file.content());
    return WriteResult(output_,
                       absl::StrCat(R"({"files": [{"name": )", JsonString(file.name()),
                                    R"(, "content": )", JsonString(file.content()), "}]}\n"));
  }

 private:
  std::string model_;
  std::string format_;
  std::string output_;
  bool json_ = false;
  RunFlags run_;
};

}  // namespace

std::unique_ptr<Command> NewExportCommand() { return std::make_unique<ExportCommand>(); }

}  // namespace malkus::cli
