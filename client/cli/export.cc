#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/files.h"
#include "client/cli/json.h"
#include "client/cli/run_flags.h"
#include "malkus/simulation_client.h"

namespace malkus::cli {
namespace {

std::string FilesJson(const v1::ExportModelResponse& response) {
  Json files = Json::array();
  for (const v1::File& file : response.files())
    files.push_back({{"name", file.name()}, {"content", file.content()}});
  return JsonText({{"files", files}}) + "\n";
}

// No file is replaced until all have been written.
absl::Status WriteFolder(const std::filesystem::path& folder,
                         const v1::ExportModelResponse& response) {
  MALKUS_TRY(MakeFolder(folder));
  std::vector<Output> outputs;
  for (const v1::File& file : response.files()) {
    if (file.name().find('/') != std::string::npos || file.name().starts_with('.'))
      return absl::InternalError("the server named a file outside the folder");
    MALKUS_TRY_ASSIGN(outputs.emplace_back(), Output::Open(folder / file.name(), Format::kC));
  }
  for (int i = 0; i < response.files_size(); ++i) {
    MALKUS_TRY(outputs[i].Write(response.files(i).content()));
    MALKUS_TRY(outputs[i].Close());
  }
  for (Output& output : outputs) MALKUS_TRY(output.Commit());
  return absl::OkStatus();
}

class ExportCommand final : public Command {
 public:
  Help help() const override {
    return {"export", "Writes a model as C, YAML, JSON or LaTeX, with the run options built in.",
            "malkus export waterwheel --to c --t-end 40 -o wheel\n"
            "malkus export psymple.json --to yaml --t-end 20 -o model.yaml\n"
            "malkus export waterwheel --to latex -o waterwheel.tex"};
  }

  void Declare(Flags& flags) override {
    run_.DeclareModel(flags);
    flags.Choice("--to", {"c", "yaml", "json", "latex"}, format_,
                 "json is protobuf's JSON of the Model");
    flags.Text("-o,--output", "FILE", output_, "write here; for C, the folder of its three files");
    flags.Switch("--json", json_, "write one JSON object, with each file's name and content");
    run_.Declare(flags);
    flags.NoEffect({"--solver"}, "on an export, which names no solver");
    flags.NoEffect(
        {"--t-start", "--t-end", "--dt", "--rtol", "--atol", "--record"},
        [this] { return format_ == "latex"; }, "on LaTeX, which describes no run");
  }

  absl::Status Run(Session& session) override {
    const bool writes_folder = format_ == "c" && !json_;
    if (writes_folder && (output_.empty() || output_ == "-"))
      return absl::InvalidArgumentError(
          "--to c writes three files, so it needs -o FOLDER, or --json");
    v1::ExportModelRequest request;
    MALKUS_TRY(run_.Read(*request.mutable_model(), *request.mutable_options()));
    const Format written = json_ || format_ == "json" ? Format::kJson
                           : format_ == "yaml"        ? Format::kYaml
                                                      : Format::kLatex;
    Output output;
    if (!writes_folder) MALKUS_TRY_ASSIGN(output, Output::Open(output_, written));
    request.set_format(format_ == "c"      ? v1::EXPORT_FORMAT_C
                       : format_ == "yaml" ? v1::EXPORT_FORMAT_YAML
                       : format_ == "json" ? v1::EXPORT_FORMAT_JSON
                                           : v1::EXPORT_FORMAT_LATEX);
    const auto response = run_.ReportCall(
        session, [&] { return client::SimulationClient(session.connection).ExportModel(request); });
    if (!response.ok()) return response.status();
    if (json_) return output.WriteAll(FilesJson(*response));
    if (writes_folder) return WriteFolder(output_, *response);
    if (response->files_size() != 1)
      return absl::InternalError("the server did not return one file");
    return output.WriteAll(response->files(0).content());
  }

 private:
  std::string format_;
  std::string output_;
  bool json_ = false;
  RunFlags run_;
};

}  // namespace

std::unique_ptr<Command> NewExportCommand() { return std::make_unique<ExportCommand>(); }

}  // namespace malkus::cli
