#include "client/cli/options/fit_flags.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/io/json.h"
#include "client/cli/io/terminal.h"
#include "client/cli/results/fit_report.h"
#include "client/cli/results/fit_text.h"

namespace malkus::cli {
namespace {

std::string Stripped(absl::string_view text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

// Each use of the flag may hold several items, parted by semicolons.
Flags::Take EachItem(absl::Status (*take)(const std::string&, v1::TermLibrary&),
                     v1::TermLibrary& library) {
  return [take, &library](const std::string& text) {
    for (const absl::string_view item : absl::StrSplit(text, ';', absl::SkipWhitespace()))
      MALKUS_TRY(take(Stripped(item), library));
    return absl::OkStatus();
  };
}

// `STATE:REST`, or only the rest.
std::pair<std::string, std::string> SplitState(const std::string& item) {
  const std::size_t colon = item.find(':');
  if (colon == std::string::npos) return {"", item};
  return {Stripped(item.substr(0, colon)), Stripped(item.substr(colon + 1))};
}

absl::Status AddCandidate(const std::string& item, v1::TermLibrary& library) {
  library.add_terms(item);
  return absl::OkStatus();
}

absl::Status AddExcluded(const std::string& item, v1::TermLibrary& library) {
  v1::ExcludedTerm& excluded = *library.add_excluded();
  std::tie(*excluded.mutable_state(), *excluded.mutable_term()) = SplitState(item);
  return absl::OkStatus();
}

absl::Status AddFixed(const std::string& item, v1::TermLibrary& library) {
  const auto [state, rest] = SplitState(item);
  const std::size_t equals = rest.rfind('=');
  double value = 0;
  const bool valid = !state.empty() && equals != std::string::npos &&
                     absl::SimpleAtod(rest.substr(equals + 1), &value);
  v1::FixedTerm& fixed = *library.add_fixed();
  fixed.set_state(state);
  fixed.set_term(Stripped(rest.substr(0, equals)));
  fixed.set_coefficient(value);
  return Need(valid, "--fix", "STATE:TERM=NUMBER, such as \"y:x*z=-1\"", item);
}

}  // namespace

FitFlags::FitFlags(Flags& flags, v1::FitOptions& options) : flags_(flags), options_(options) {
  flags.Text("-o,--output", "FILE.yaml", output_, "also write the equations as a model");
  flags.Switch("--json", json_, "print one JSON object");
  flags.Text("--report", "FILE.html", report_,
             "also write a page that compares data and surrogate");
}

void FitFlags::DeclareOptions() {
  using Fit = v1::FitOptions;
  using Library = v1::TermLibrary;
  Library& library = *options_.mutable_library();
  flags_.Field("--after", "T", options_, &Fit::set_after, "ignore the rows before this time");
  flags_.Field("--degree", "D", library, &Library::set_degree,
               "of the polynomial terms; by default the terms grow as the data demand");
  flags_.Field("--fourier", "K", library, &Library::set_fourier,
               "add sin(k*v) and cos(k*v) of each variable, for k up to K");
  flags_.Each("--terms", "\"A; B\"", "further candidates, as expressions",
              EachItem(AddCandidate, library));
  flags_.Each("--exclude", "[STATE:]TERM", "keep a candidate out of one equation, or of all",
              EachItem(AddExcluded, library));
  flags_.Each("--fix", "STATE:TERM=VALUE", "a term whose coefficient is known",
              EachItem(AddFixed, library));
  flags_.Field("--threshold", "T", options_, &Fit::set_threshold,
               "use the classic fit, and drop coefficients below this");
  flags_.Field("--ridge", "A", options_, &Fit::set_ridge,
               "the classic fit's penalty; default 0.05");
  flags_.Field("--ensemble", "N", options_, &Fit::set_ensemble,
               "add inclusion probabilities and 95 % intervals, from N refits");
  flags_.Field("--seed", "S", options_, &Fit::set_seed, "of the ensemble; default 0");
  flags_.Switch("--no-validate", no_validate_, "do not simulate the result, and give no verdict");
}

absl::Status FitFlags::Open() {
  options_.set_skip_validation(no_validate_);
  options_.set_include_plot_data(!report_.empty());
  // Standard output takes the equations, unless it takes the model in their place.
  const char* equations = output_ != "-" || json_ ? "-" : "";
  MALKUS_TRY_ASSIGN(equations_, Output::OpenIfNamed(equations, Format::kText));
  MALKUS_TRY_ASSIGN(model_, Output::OpenIfNamed(output_, Format::kYaml));
  MALKUS_TRY_ASSIGN(page_, Output::OpenIfNamed(report_, Format::kHtml));
  return absl::OkStatus();
}

absl::Status FitFlags::Deliver(const v1::FitResult& result, const std::string& subject) {
  PrintEach("note: ", result.notes());
  PrintEach("warning: ", result.warnings());
  if (model_.wanted()) MALKUS_TRY(model_.WriteAll(result.surrogate_yaml()));
  if (page_.wanted()) MALKUS_TRY(page_.WriteAll(FitReport(result, subject)));
  if (equations_.wanted())
    return equations_.WriteAll(json_ ? JsonText(FitJson(result)) + "\n"
                                     : Printable(FitText(result)));
  PrintMessage(FitText(result));
  return absl::OkStatus();
}

}  // namespace malkus::cli
