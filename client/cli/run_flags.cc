#include "client/cli/run_flags.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/files.h"
#include "client/cli/try.h"
#include "malkus/model_source.h"

namespace malkus::cli {

absl::Status SplitAssignment(const char* usage, const std::string& text, std::string& path,
                             std::string& value) {
  const std::size_t equals = text.find('=');
  if (equals != std::string::npos) {
    path = std::string(absl::StripAsciiWhitespace(text.substr(0, equals)));
    value = std::string(absl::StripAsciiWhitespace(text.substr(equals + 1)));
  }
  if (!path.empty() && !value.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(usage, ", not \"", text, "\""));
}

void RunFlags::DeclareModel(Flags& flags) {
  flags.Argument("MODEL", model_, "a model file, - for standard input, or a built-in's name");
}

void RunFlags::DeclareOverrides(Flags& flags) {
  flags.Group("Run options");
  flags.Repeated("--set", "PATH=EXPRESSION", set_,
                 "an input or parameter: a number, array, signal of t or feedback law");
  flags.Repeated("--init", "PATH=VALUE", init_, "a variable's start value");
  flags.Repeated("--input", "PATH=FILE", inputs_, "drive an input from a column of a data file");
  flags.Choice("--interpolate", {"linear", "hold"}, interpolate_,
               "between the rows of --input; default linear");
  // Naming the default is no slip. `hold` may be meant for the model's own tables.
  flags.NoEffect(
      {"--interpolate"}, [this] { return inputs_.empty() && interpolate_ == "hold"; },
      "without --input");
  flags.List("--record", "A,B", record_, "the columns after t");
}

void RunFlags::Declare(Flags& flags) {
  flags.Group("Run options");
  flags.Number("--t-start", "T", t_start_, "start of the run; default 0");
  flags.Number("--t-end", "T", t_end_, "end of the run");
  flags.Number("--dt", "H", dt_, "spacing of rows; default: 1,000 intervals");
  DeclareOverrides(flags);
  flags.Number("--rtol", "R", rtol_, "relative tolerance; default 1e-8");
  flags.Number("--atol", "A", atol_,
               "absolute tolerance; by default each variable is held relative to its own size");
  flags.Choice("--solver", {"auto", "taylor", "cvode"}, solver_,
               "auto, the default, takes Taylor series, and CVODE where stiff");
  flags.Switch("--stats", stats_, "end standard error with a line of JSON: steps, times, ...");
}

absl::Status RunFlags::Read(v1::ModelSource& model, v1::RunOptions& options) {
  if (t_start_) options.set_t_start(*t_start_);
  if (t_end_) options.set_t_end(*t_end_);
  if (dt_) options.set_dt(*dt_);
  if (rtol_) options.set_rtol(*rtol_);
  if (atol_) options.set_atol(*atol_);
  if (solver_ == "taylor") options.set_solver(v1::SOLVER_TAYLOR);
  if (solver_ == "cvode") options.set_solver(v1::SOLVER_CVODE);
  MALKUS_TRY(FillOverrides(*options.mutable_overrides()));
  MALKUS_TRY_ASSIGN(model, client::LoadModelSource(model_));
  if (model.has_text()) NoteInput(model_);
  for (const v1::File& file : model.text().imports()) NoteInput(file.name());
  return absl::OkStatus();
}

absl::Status RunFlags::FillOverrides(v1::Overrides& overrides) const {
  const auto define = [](const char* usage, const std::string& text, v1::Definition& definition) {
    return SplitAssignment(usage, text, *definition.mutable_name(),
                           *definition.mutable_expression());
  };
  for (const std::string& text : set_) {
    MALKUS_TRY(define("--set needs PATH=EXPRESSION", text, *overrides.add_set()));
  }
  for (const std::string& text : init_) {
    MALKUS_TRY(define("--init needs PATH=VALUE", text, *overrides.add_init()));
  }
  for (const std::string& text : inputs_) {
    v1::InputSignal& signal = *overrides.add_inputs();
    v1::File& file = *signal.mutable_file();
    MALKUS_TRY(SplitAssignment("--input needs PATH=FILE", text, *signal.mutable_path(),
                               *file.mutable_name()));
    MALKUS_TRY_ASSIGN(*file.mutable_content(), ReadFile(file.name()));
    if (interpolate_ == "hold") signal.set_interpolate(v1::INTERPOLATION_HOLD);
  }
  for (const std::string& path : record_) overrides.add_record(path);
  return absl::OkStatus();
}

void RunFlags::Report(const v1::RunStatistics& statistics, Session& session) const {
  if (stats_) session.last_lines.push_back(StatisticsLine(statistics));
}

absl::Status RunFlags::ReportFailure(const absl::Status& error, Session& session) const {
  if (const auto failure = client::ErrorDetail<v1::RunFailure>(error))
    Report(failure->statistics(), session);
  return error;
}

}  // namespace malkus::cli
