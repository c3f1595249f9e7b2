#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "client/cli/commands/command.h"
#include "client/cli/io/terminal.h"
#include "client/cli/options/output_flags.h"
#include "client/cli/options/run_flags.h"
#include "client/cli/results/fmu_binary.h"
#include "malkus/simulation_client.h"

namespace malkus::cli {
namespace {

std::string FilesJson(const v1::ExportModelResponse& response, bool is_binary) {
  Json files = Json::array();
  for (const v1::File& file : response.files()) {
    files.push_back({{"name", file.name()},
                     {"content", is_binary ? absl::Base64Escape(file.content()) : file.content()}});
    if (is_binary) files.back()["encoding"] = "base64";
  }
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

// An FMU with only its sources is still one, so a missing binary is no failure.
absl::Status AddBinary(v1::File& fmu, int fmi_version) {
  absl::StatusOr<std::string> whole = WithBinary(fmu, fmi_version);
  if (absl::IsCancelled(whole.status())) return whole.status();
  if (whole.ok()) {
    fmu.set_content(*std::move(whole));
  } else {
    PrintMessage(absl::StrCat("warning: the FMU has its sources but no binary, since ",
                              whole.status().message(), "; an importer must compile it"));
  }
  return absl::OkStatus();
}

absl::Status Export(Flags& flags, Session& session) {
  v1::ExportModelRequest request;
  std::string to;
  RunFlags run(flags, *request.mutable_model(), *request.mutable_options());
  flags.Choice("--to", {"c", "fmu", "yaml", "json", "latex"}, to,
               "json is protobuf's JSON of the Model");
  OutputFlags out(flags, "write here; for C, the folder of its files",
                  "write one JSON object, with each file's name and content");
  flags.Text("--component", "PATH", *request.mutable_component(),
             "in C, only this component; a sampled one is a start and a tick function");
  bool single_precision = false;
  flags.Switch("--float", single_precision, "a sampled component computes in float");
  std::string fmi = "2";
  flags.Choice("--fmi", {"2", "3"}, fmi, "the version of the standard, for an FMU; default 2");
  run.DeclareOptions(session);
  flags.Field("--seed", "S", *request.mutable_options(), &v1::RunOptions::set_seed,
              "of the model's random draws, in C or an FMU; default 0");
  flags.NoEffect({"--solver"}, "on an export, which names no solver");
  flags.NoEffect({"--t-start", "--t-end", "--dt", "--rtol", "--atol", "--record"},
                 "on LaTeX, which describes no run", [&] { return to == "latex"; });
  flags.NoEffect({"--fmi"}, "on any export but an FMU", [&] { return to != "fmu"; });
  MALKUS_TRY(session.Start());

  const bool writes_folder = to == "c" && !out.json;
  if (writes_folder && (out.path.empty() || out.path == "-"))
    return absl::InvalidArgumentError(
        "--to c writes several files, so it needs -o FOLDER, or --json");
  MALKUS_TRY(run.Read());
  const bool is_fmu = to == "fmu";
  const Format plain = is_fmu         ? Format::kFmu
                       : to == "json" ? Format::kJson
                       : to == "yaml" ? Format::kYaml
                                      : Format::kLatex;
  MALKUS_TRY_ASSIGN(Output output, writes_folder ? Output() : out.Open(plain));
  if (is_fmu && !out.json && (out.path.empty() || output.is_terminal()))
    return absl::InvalidArgumentError("--to fmu writes a zip archive, so it needs -o FILE.fmu");
  v1::ExportFormat format = v1::EXPORT_FORMAT_UNSPECIFIED;
  v1::ExportFormat_Parse("EXPORT_FORMAT_" + absl::AsciiStrToUpper(to), &format);
  request.set_format(format);
  request.set_single_precision(single_precision);
  if (is_fmu) request.set_fmi_version(fmi == "2" ? 2 : 3);
  const client::SimulationClient client(session.connection());
  auto response = session.Timed([&] { return client.ExportModel(request); });
  if (!response.ok()) return response.status();
  PrintWarnings(*response);
  if (to != "c" && response->files_size() != 1)
    return absl::InternalError("the server did not return one file");
  if (is_fmu) MALKUS_TRY(AddBinary(*response->mutable_files(0), request.fmi_version()));
  if (out.json) return output.WriteAll(FilesJson(*response, is_fmu));
  if (writes_folder) return WriteFolder(out.path, *response);
  return output.WriteAll(response->files(0).content());
}

}  // namespace

extern const Command kExport = {
    "export", "Writes a model as C, an FMU, YAML, JSON or LaTeX, with the run options built in.",
    "malkus export waterwheel --to c --t-end 40 -o wheel\n"
    "malkus export drive.yaml --to c --component control --float -o control\n"
    "malkus export motor --to fmu --fmi 3 -o motor.fmu\n"
    "malkus export psymple.json --to yaml --t-end 20 -o model.yaml\n"
    "malkus export waterwheel --to latex -o waterwheel.tex",
    Export};

}  // namespace malkus::cli
