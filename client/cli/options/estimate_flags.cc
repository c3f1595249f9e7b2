#include "client/cli/options/estimate_flags.h"

#include <cmath>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/io/try.h"

namespace malkus::cli {
namespace {

// NAME or NAME=VALUE.
struct NamedItem {
  // A heading's unit may hold the sign, as in "c (pH=7)", so brackets protect it.
  explicit NamedItem(const std::string& text) {
    std::size_t end = 0;
    for (int depth = 0; end < text.size() && (text[end] != '=' || depth > 0); ++end) {
      const char c = text[end];
      depth += static_cast<int>(c == '(' || c == '[') - static_cast<int>(c == ')' || c == ']');
    }
    name = std::string(absl::StripAsciiWhitespace(text.substr(0, end)));
    if (end < text.size()) value = std::string(absl::StripAsciiWhitespace(text.substr(end + 1)));
  }

  bool valid() const { return !name.empty() && value != ""; }

  std::string name;
  std::optional<std::string> value;
};

absl::Status ReadEstimated(const std::string& text, v1::Estimated& estimated) {
  const NamedItem item(text);
  estimated.set_path(item.name);
  double guess = 0;
  const bool has_guess =
      item.value && absl::SimpleAtod(*item.value, &guess) && std::isfinite(guess);
  if (has_guess) estimated.set_guess(guess);
  return Need(item.valid() && (has_guess || !item.value), "--estimate", "PATH or PATH=NUMBER",
              text);
}

// An array's bounds are those of each of its elements.
bool BoundsApply(const std::string& bounded, const std::string& estimated) {
  const auto tight = [](const std::string& path) { return absl::StrReplaceAll(path, {{" ", ""}}); };
  const std::size_t open = estimated.find('[');
  const std::size_t close = estimated.rfind(']');
  return tight(bounded) == tight(estimated) ||
         (open < close && close != std::string::npos &&
          bounded == estimated.substr(0, open) + estimated.substr(close + 1));
}

absl::Status ReadEstimateBounds(const std::string& text, v1::CalibrateRequest& request) {
  const NamedItem item(text);
  const std::vector<std::string> ends = absl::StrSplit(item.value.value_or(""), ':');
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  const auto read = [](const std::string& end, double& value) {
    return absl::StripAsciiWhitespace(end).empty() ||
           (absl::SimpleAtod(end, &value) && !std::isnan(value));
  };
  MALKUS_TRY(Need(item.valid() && ends.size() == 2 && read(ends[0], low) && read(ends[1], high),
                  "--bounds", "PATH=LOW:HIGH, where an end may be empty", text));
  bool applies = false;
  std::string hint;
  for (v1::Estimated& each : *request.mutable_estimate()) {
    if (each.path() == item.name + ".init") hint = "; did you mean " + each.path() + "?";
    if (!BoundsApply(item.name, each.path())) continue;
    applies = true;
    low == -HUGE_VAL ? each.clear_lower_bound() : each.set_lower_bound(low);
    high == HUGE_VAL ? each.clear_upper_bound() : each.set_upper_bound(high);
  }
  if (applies) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("--bounds names \"", item.name, "\", which is not in --estimate", hint));
}

}  // namespace

EstimateFlags::EstimateFlags(Flags& flags) {
  flags.List(
      "--estimate", "PATH[=GUESS]", estimate_,
      "inputs, parameters, or PATH.init for a start value; the default guess is the model's");
  flags.List("--bounds", "PATH=LOW:HIGH", bounds_, "of an estimate; either end may be empty");
  flags.List("--observe", "COLUMN[=FORMULA]", observe_,
             "what a column measures; default: each that is headed by a path and is no input");
}

absl::Status EstimateFlags::Fill(v1::CalibrateRequest& request) const {
  for (const std::string& text : estimate_)
    MALKUS_TRY(ReadEstimated(text, *request.add_estimate()));
  for (const std::string& text : bounds_) MALKUS_TRY(ReadEstimateBounds(text, request));
  for (const std::string& text : observe_) {
    const NamedItem item(text);
    MALKUS_TRY(Need(item.valid(), "--observe", "COLUMN or COLUMN=EXPRESSION", text));
    v1::Observed& observed = *request.add_observe();
    observed.set_column(item.name);
    observed.set_expression(item.value.value_or(""));
  }
  return absl::OkStatus();
}

}  // namespace malkus::cli
