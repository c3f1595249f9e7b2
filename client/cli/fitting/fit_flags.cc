#include "client/cli/fitting/fit_flags.h"

#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/cli/fitting/fit_report.h"
#include "client/cli/fitting/fit_text.h"
#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "client/cli/try.h"

namespace malkus::cli {
namespace {

std::string Stripped(absl::string_view text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

// Each use of a flag may hold several items, parted by semicolons.
std::vector<std::string> Items(const std::vector<std::string>& uses) {
  std::vector<std::string> items;
  for (const std::string& use : uses) {
    for (const absl::string_view item : absl::StrSplit(use, ';', absl::SkipWhitespace())) {
      items.push_back(Stripped(item));
    }
  }
  return items;
}

// `STATE:REST`, or only the rest.
std::pair<std::string, std::string> SplitState(const std::string& item) {
  const std::size_t colon = item.find(':');
  if (colon == std::string::npos) return {"", item};
  return {Stripped(item.substr(0, colon)), Stripped(item.substr(colon + 1))};
}

}  // namespace

void FitFlags::DeclareOutputs(Flags& flags) {
  flags.Text("-o,--output", "FILE.yaml", output_, "also write the equations as a model");
  flags.Switch("--json", json_, "print one JSON object");
  flags.Text("--report", "FILE.html", report_,
             "also write a page that compares data and surrogate");
}

void FitFlags::DeclareOptions(Flags& flags) {
  constexpr std::uint64_t kMost = std::numeric_limits<std::uint32_t>::max();
  flags.Number("--after", "T", after_, "ignore the rows before this time");
  flags.Count("--degree", "D", degree_, kMost, "of the polynomial terms; default 2");
  flags.Count("--fourier", "K", fourier_, kMost,
              "add sin(k*v) and cos(k*v) of each variable, for k up to K");
  flags.Repeated("--terms", "\"A; B\"", terms_, "further candidates, as expressions");
  flags.Repeated("--exclude", "[STATE:]TERM", excluded_,
                 "keep a candidate out of one equation, or of all");
  flags.Repeated("--fix", "STATE:TERM=VALUE", fixed_, "a term whose coefficient is known");
  flags.Number("--threshold", "T", threshold_,
               "use the classic fit, and drop coefficients below this");
  flags.Number("--ridge", "A", ridge_, "the classic fit's penalty; default 0.05");
  flags.Count("--ensemble", "N", ensemble_, kMost,
              "add inclusion probabilities and 95 % intervals, from N refits");
  flags.Count("--seed", "S", seed_, std::numeric_limits<std::uint64_t>::max(),
              "of the ensemble; default 0");
  flags.Switch("--no-validate", no_validate_, "do not simulate the result, and give no verdict");
}

absl::Status FitFlags::FillLibrary(v1::TermLibrary& library) const {
  if (degree_) library.set_degree(*degree_);
  library.set_fourier(fourier_.value_or(0));
  for (const std::string& term : Items(terms_)) library.add_terms(term);
  for (const std::string& item : Items(excluded_)) {
    v1::ExcludedTerm& excluded = *library.add_excluded();
    std::tie(*excluded.mutable_state(), *excluded.mutable_term()) = SplitState(item);
  }
  for (const std::string& item : Items(fixed_)) {
    const auto [state, rest] = SplitState(item);
    const std::size_t equals = rest.rfind('=');
    double value = 0;
    if (state.empty() || equals == std::string::npos ||
        !absl::SimpleAtod(rest.substr(equals + 1), &value)) {
      return absl::InvalidArgumentError(
          absl::StrCat("--fix needs STATE:TERM=NUMBER, such as \"y:x*z=-1\", not \"", item, "\""));
    }
    v1::FixedTerm& fixed = *library.add_fixed();
    fixed.set_state(state);
    fixed.set_term(Stripped(rest.substr(0, equals)));
    fixed.set_coefficient(value);
  }
  return absl::OkStatus();
}

absl::Status FitFlags::OpenOutputs() {
  // Standard output takes the equations, unless it takes the model in their place.
  if (output_ != "-" || json_) MALKUS_TRY_ASSIGN(equations_, Output::Open("-", Format::kText));
  MALKUS_TRY_ASSIGN(model_, Output::OpenIfNamed(output_, Format::kYaml));
  MALKUS_TRY_ASSIGN(page_, Output::OpenIfNamed(report_, Format::kHtml));
  return absl::OkStatus();
}

absl::StatusOr<v1::FitOptions> FitFlags::Options() const {
  v1::FitOptions options;
  MALKUS_TRY(FillLibrary(*options.mutable_library()));
  if (after_) options.set_after(*after_);
  if (threshold_) options.set_threshold(*threshold_);
  if (ridge_) options.set_ridge(*ridge_);
  options.set_ensemble(ensemble_.value_or(0));
  options.set_seed(seed_.value_or(0));
  options.set_skip_validation(no_validate_);
  options.set_include_plot_data(!report_.empty());
  return options;
}

absl::Status FitFlags::Deliver(const v1::FitResult& result, const std::string& subject) {
  for (const std::string& note : result.notes()) PrintMessage("note: " + note);
  for (const std::string& warning : result.warnings()) PrintMessage("warning: " + warning);
  if (model_.wanted()) MALKUS_TRY(model_.WriteAll(result.surrogate_yaml()));
  if (page_.wanted()) MALKUS_TRY(page_.WriteAll(FitReport(result, subject)));
  if (equations_.wanted())
    return equations_.WriteAll(json_ ? JsonText(FitJson(result)) + "\n"
                                     : Printable(FitText(result)));
  PrintMessage(FitText(result));
  return absl::OkStatus();
}

}  // namespace malkus::cli
