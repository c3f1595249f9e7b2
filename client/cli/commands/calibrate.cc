#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/commands/command.h"
#include "client/cli/io/terminal.h"
#include "client/cli/options/data_flags.h"
#include "client/cli/options/estimate_flags.h"
#include "client/cli/options/run_flags.h"
#include "client/cli/results/calibration_report.h"
#include "client/cli/results/calibration_text.h"
#include "malkus/calibration_client.h"

namespace malkus::cli {
namespace {

absl::Status ReadMeasurements(const std::vector<std::string>& files, const v1::Dataset& layout,
                              v1::CalibrateRequest& request) {
  for (const std::string& file : files) {
    MALKUS_TRY_ASSIGN(*request.add_data(), client::LoadDataset(file));
    request.mutable_data()->rbegin()->MergeFrom(layout);
    NoteInput(file);
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::CalibrationResult> CalibrateWithBar(const Session& session,
                                                       const v1::CalibrateRequest& request) {
  ProgressBar bar;
  return client::CalibrationClient(session.connection())
      .Calibrate(request, [&](const v1::CalibrationProgress& progress) {
        bar.Update(progress.stage(), progress.fraction());
        return absl::OkStatus();
      });
}

// Where a calibration's table, model and report go.
class CalibrationOutputs {
 public:
  explicit CalibrationOutputs(Flags& flags) {
    flags.Text("-o,--output", "FILE.yaml", model_path_,
               "also write the model with the estimates, or as FILE.tsv a PEtab parameter table");
    flags.Text("--simulations", "FILE.tsv", simulations_path_,
               "also write a PEtab problem's measurement table with the model's values");
    flags.Switch("--json", json_, "print one JSON object");
    flags.Text("--report", "FILE.html", page_path_,
               "also write a page with the data against the model, residuals and correlations");
  }

  absl::Status Open(v1::CalibrateRequest& request) {
    request.set_include_plot_data(!page_path_.empty());
    const std::string name = absl::AsciiStrToLower(model_path_);
    const bool is_table = name.ends_with(".tsv") || name.ends_with(".tab");
    request.set_include_tables(is_table || !simulations_path_.empty());
    if (request.include_tables() && !request.data().empty()) {
      return absl::InvalidArgumentError(
          is_table ? "only a PEtab problem has a parameter table; end " + model_path_ + " in .yaml"
                   : "--simulations is only for a PEtab problem");
    }
    // Standard output takes the table, unless it takes a file in its place.
    const char* table = (model_path_ != "-" && simulations_path_ != "-") || json_ ? "-" : "";
    MALKUS_TRY_ASSIGN(table_, Output::OpenIfNamed(table, Format::kText));
    MALKUS_TRY_ASSIGN(model_,
                      Output::OpenIfNamed(model_path_, is_table ? Format::kTsv : Format::kYaml));
    MALKUS_TRY_ASSIGN(simulations_, Output::OpenIfNamed(simulations_path_, Format::kTsv));
    MALKUS_TRY_ASSIGN(page_, Output::OpenIfNamed(page_path_, Format::kHtml));
    return absl::OkStatus();
  }

  absl::Status Deliver(const v1::CalibrateRequest& request, const v1::CalibrationResult& result,
                       const std::string& subject) {
    PrintEach("note: ", result.notes());
    // Without convergence, the first says why, and is the command's error.
    for (int i = result.converged() ? 0 : 1; i < result.warnings_size(); ++i)
      PrintMessage("warning: " + result.warnings(i));
    if (model_.wanted() && result.converged()) MALKUS_TRY(model_.WriteAll(ModelText(result)));
    if (simulations_.wanted()) MALKUS_TRY(simulations_.WriteAll(result.simulation_table()));
    if (page_.wanted()) MALKUS_TRY(page_.WriteAll(CalibrationReport(request, result, subject)));
    const std::string text = CalibrationText(result, request.noise() == v1::NOISE_RELATIVE);
    if (!table_.wanted()) PrintMessage(text);
    if (table_.wanted())
      MALKUS_TRY(
          table_.WriteAll(json_ ? JsonText(CalibrationJson(result)) + "\n" : Printable(text)));
    return result.converged() ? absl::OkStatus() : Unconverged(result);
  }

 private:
  const std::string& ModelText(const v1::CalibrationResult& result) const {
    return model_.format() == Format::kTsv ? result.parameter_table() : result.model_yaml();
  }

  // An old model stays in place, as after any failure.
  absl::Status Unconverged(const v1::CalibrationResult& result) {
    constexpr int kMostNamed = 8;
    std::string message =
        result.warnings().empty() ? "the search did not converge" : result.warnings(0);
    for (int i = 0; i < std::min(result.estimates_size(), kMostNamed); ++i) {
      absl::StrAppendFormat(&message, "%s%s = %.6g", i == 0 ? "\nit stopped at " : ", ",
                            result.estimates(i).path(), result.estimates(i).value());
    }
    if (result.estimates_size() > kMostNamed) message += ", …";
    if (model_.is_file() && !ModelText(result).empty()) {
      MALKUS_TRY(model_.Write(ModelText(result)));
      MALKUS_TRY(model_.Close());
      absl::StrAppend(&message, "\nthe model with those values is in ", model_.partial_path());
    }
    return absl::AbortedError(message);
  }

  std::string model_path_;
  std::string page_path_;
  std::string simulations_path_;
  bool json_ = false;
  Output table_;
  Output model_;
  Output page_;
  Output simulations_;
};

absl::Status Calibrate(Flags& flags, Session& session) {
  using Request = v1::CalibrateRequest;
  Request request;
  std::vector<std::string> files;
  v1::Dataset layout;
  std::string noise = "each";
  bool evaluate = false;
  bool profile = false;
  RunFlags run(flags, *request.mutable_model(), *request.mutable_options());
  flags.Arguments(
      "DATA", files,
      "data files, one for each run; - for standard input; none if MODEL is a PEtab problem",
      /*required=*/false);
  CalibrationOutputs outputs(flags);
  flags.Group("Calibration options");
  const EstimateFlags estimates(flags);
  flags.List("--inputs", "U,V", *request.mutable_inputs(),
             "inputs of the model that columns drive, or PATH=COLUMN");
  flags.Text("--time", "NAME", *request.mutable_time(),
             "the column of time; default: by its name, else the first");
  DeclareDataFlags(flags, layout);
  flags.Choice("--noise", {"each", "common", "relative"}, noise,
               "a deviation for each column (the default), one for all, or a share of the value");
  flags.Field("--starts", "N", request, &Request::set_starts,
              "how many searches to make; default: until the optimum is sure, or 20 for PEtab");
  flags.Field("--seed", "S", request, &Request::set_seed,
              "of the further starts and the model's draws; default 0");
  flags.Switch("--evaluate", evaluate, "make no search, and give the figures at the guesses");
  flags.Switch("--profile", profile, "take the intervals from the profile likelihood");
  run.DeclareOptions(session);
  run.InterpolateAlso(request.inputs());
  flags.Describe("--t-start", "start of each run; default: its first row");
  flags.Describe("--interpolate", "between the rows of --inputs and --input; default linear");
  flags.NoEffect({"--t-end", "--dt"}, "on a calibration, since the data give the times");
  flags.NoEffect({"--record"}, "on a calibration; --observe says what the columns measure");
  flags.NoEffect({"--starts"}, "with --evaluate", [&] { return evaluate; });
  MALKUS_TRY(session.Start());

  MALKUS_TRY(estimates.Fill(request));
  request.set_noise(noise == "common"     ? v1::NOISE_COMMON
                    : noise == "relative" ? v1::NOISE_RELATIVE
                                          : v1::NOISE_EACH);
  request.set_interpolate(run.interpolation());
  request.set_evaluate(evaluate);
  request.set_profile(profile);
  const std::string& model = run.model();
  if (std::ranges::count(files, "-") + (model == "-" ? 1 : 0) > 1)
    return absl::InvalidArgumentError("standard input can give only one of the files");
  MALKUS_TRY(run.Read());
  MALKUS_TRY(ReadMeasurements(files, layout, request));
  MALKUS_TRY(outputs.Open(request));

  MALKUS_TRY_ASSIGN(const v1::CalibrationResult result, CalibrateWithBar(session, request));
  session.Report(result.statistics());
  return outputs.Deliver(request, result,
                         model == "-" ? "the model" : model.substr(model.rfind('/') + 1));
}

}  // namespace

extern const Command kCalibrate = {
    "calibrate", "Estimates a model's parameters from measurements, with intervals.",
    "malkus calibrate model.yaml data.csv --estimate k,x.init -o calibrated.yaml\n"
    "malkus calibrate model.yaml day1.csv day2.csv --estimate beta,gamma=0.4,S.init "
    "--observe 'cases=rho*I' --inputs u --report report.html\n"
    "malkus calibrate petab_problem.yaml --starts 200 -o estimates.tsv",
    Calibrate};

}  // namespace malkus::cli
