#include "client/cli/options/run_flags.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "malkus/model_source.h"

namespace malkus::cli {
namespace {

// FILE:COLUMN. Either may hold colons, so the file is the longest start that exists.
void SplitOffColumn(v1::InputSignal& signal) {
  const std::string text = signal.file().name();
  for (std::size_t end = text.size(); end != std::string::npos && end > 0;
       end = text.rfind(':', end - 1)) {
    if (std::error_code unknown; !std::filesystem::exists(text.substr(0, end), unknown)) continue;
    signal.mutable_file()->set_name(text.substr(0, end));
    if (end < text.size()) signal.set_column(text.substr(end + 1));
    return;
  }
}

}  // namespace

bool SplitAssignment(const std::string& text, std::string& path, std::string& value) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) return false;
  path = std::string(absl::StripAsciiWhitespace(text.substr(0, equals)));
  value = std::string(absl::StripAsciiWhitespace(text.substr(equals + 1)));
  return !path.empty() && !value.empty();
}

absl::Status Define(const char* flag, const char* shown, const std::string& text,
                    google::protobuf::RepeatedPtrField<v1::Definition>& definitions) {
  v1::Definition& added = *definitions.Add();
  return Need(SplitAssignment(text, *added.mutable_name(), *added.mutable_expression()), flag,
              shown, text);
}

RunFlags::RunFlags(Flags& flags, v1::ModelSource& model, v1::RunOptions& options)
    : flags_(flags), model_(model), options_(options) {
  flags.Argument("MODEL", model_name_, "a model file, - for standard input, or a built-in's name");
}

void RunFlags::DeclareOverrides() {
  v1::Overrides& overrides = *options_.mutable_overrides();
  flags_.Group("Run options");
  flags_.Each("--set", "PATH=EXPRESSION",
              "an input or parameter: a number, array, signal of t or feedback law",
              [&](const std::string& text) {
                return Define("--set", "PATH=EXPRESSION", text, *overrides.mutable_set());
              });
  flags_.Each("--init", "PATH=VALUE", "a variable's start value", [&](const std::string& text) {
    return Define("--init", "PATH=VALUE", text, *overrides.mutable_init());
  });
  flags_.Each("--input", "PATH=FILE[:COLUMN]", "drive an input from a column of a data file",
              [&](const std::string& text) {
                v1::InputSignal& signal = *overrides.add_inputs();
                return Need(SplitAssignment(text, *signal.mutable_path(),
                                            *signal.mutable_file()->mutable_name()),
                            "--input", "PATH=FILE", text);
              });
  flags_.Choice("--interpolate", {"linear", "hold"}, interpolate_,
                "between the rows of --input; default linear");
  // Naming the default is no slip. `hold` may be meant for the model's own tables.
  flags_.NoEffect({"--interpolate"}, "without --input", [&] {
    return overrides.inputs().empty() && interpolate_ == "hold" &&
           (other_inputs_ == nullptr || other_inputs_->empty());
  });
  flags_.List("--record", "A,B", *overrides.mutable_record(), "the columns after t");
}

void RunFlags::DeclareOptions(Session& session) {
  using Run = v1::RunOptions;
  flags_.Group("Run options");
  flags_.Field("--t-start", "T", options_, &Run::set_t_start, "start of the run; default 0");
  flags_.Field("--t-end", "T", options_, &Run::set_t_end, "end of the run");
  flags_.Field("--dt", "H", options_, &Run::set_dt, "spacing of rows; default: 1,000 intervals");
  DeclareOverrides();
  flags_.Field("--rtol", "R", options_, &Run::set_rtol, "relative tolerance; default 1e-8");
  flags_.Field("--atol", "A", options_, &Run::set_atol,
               "absolute tolerance; by default each variable is held relative to its own size");
  flags_.Choice("--solver", {"auto", "taylor", "cvode"}, solver_,
                "auto, the default, takes Taylor series, and CVODE where stiff");
  session.DeclareStatistics();
}

void RunFlags::DeclareRows() {
  flags_.Group("Run options");
  flags_.List("--times", "T1,T2", times_, "rows at these times and no others; the last is the end");
  flags_.Each("--rows-when", "CONDITION", "a row each time that it turns true, and no others",
              [&](const std::string& text) {
                options_.mutable_overrides()->set_rows_when(text);
                return Need(!text.empty(), "--rows-when", "a condition", text);
              });
}

void RunFlags::DeclareFileLayout(const std::string* other_file) {
  flags_.Group("Run options");
  flags_.Field("--sample-time", "H", layout_, &v1::InputSignal::set_sample_time,
               "the time from row to row, for an --input with no column of time");
  flags_.Text("--sheet", "NAME", *layout_.mutable_sheet(),
              "of a workbook; default: the only one with a table of numbers");
  const auto no_input = [this] { return options_.overrides().inputs().empty(); };
  flags_.NoEffect({"--sample-time"}, "without --input", no_input);
  flags_.NoEffect({"--sheet"}, "without a data file",
                  [=] { return no_input() && (other_file == nullptr || other_file->empty()); });
}

absl::Status RunFlags::Read() {
  for (const std::string& text : times_)
    MALKUS_TRY(
        Need(absl::SimpleAtod(text, options_.mutable_times()->Add()), "--times", "numbers", text));
  if (solver_ == "taylor") options_.set_solver(v1::SOLVER_TAYLOR);
  if (solver_ == "cvode") options_.set_solver(v1::SOLVER_CVODE);
  for (v1::InputSignal& signal : *options_.mutable_overrides()->mutable_inputs()) {
    SplitOffColumn(signal);
    signal.MergeFrom(layout_);
    MALKUS_TRY_ASSIGN(*signal.mutable_file()->mutable_content(), ReadFile(signal.file().name()));
    if (interpolate_ == "hold") signal.set_interpolate(v1::INTERPOLATION_HOLD);
  }
  MALKUS_TRY_ASSIGN(model_, client::LoadModelSource(model_name_));
  if (model_.has_text()) NoteInput(model_name_);
  for (const v1::File& file : model_.text().imports()) NoteInput(file.name());
  return absl::OkStatus();
}

}  // namespace malkus::cli
