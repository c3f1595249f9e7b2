#include "client/cli/sweeping/vary_flags.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/run_flags.h"
#include "client/cli/try.h"

namespace malkus::cli {
namespace {

constexpr char kSpecForms[] =
    "the values are A,B,C or FROM:TO:COUNT or log:FROM:TO:COUNT, or are drawn from "
    "uniform:LOW:HIGH, loguniform:LOW:HIGH or normal:MEAN:STD";

using Parts = std::vector<absl::string_view>;

absl::Status ReadNumber(absl::string_view text, double& number) {
  if (absl::SimpleAtod(text, &number) && std::isfinite(number)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("\"", text, "\" is not a finite number; ", kSpecForms));
}

absl::Status ReadList(absl::string_view text, v1::Numbers& list) {
  if (absl::StartsWith(text, "[") && absl::ConsumeSuffix(&text, "]")) text.remove_prefix(1);
  for (const absl::string_view part : absl::StrSplit(text, ',')) {
    MALKUS_TRY(ReadNumber(part, *list.mutable_values()->Add()));
  }
  return absl::OkStatus();
}

absl::Status ReadCount(absl::string_view text, v1::ValueRange& range) {
  // As a number, so that 1e6 is one.
  double count = 0;
  if (!absl::SimpleAtod(text, &count) || !(count >= 1 && count <= 1e18) ||
      count != std::floor(count)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a range ends with its number of values, a whole number from 1, not \"", text, "\""));
  }
  range.set_count(static_cast<std::uint64_t>(count));
  return absl::OkStatus();
}

absl::Status ReadSpec(absl::string_view spec, v1::Variation& variation) {
  Parts parts = absl::StrSplit(spec, ':');
  if (parts.size() == 1) return ReadList(spec, *variation.mutable_values());
  const absl::string_view form = absl::StripAsciiWhitespace(parts[0]);
  const bool is_drawn = form == "uniform" || form == "loguniform" || form == "normal";
  if (is_drawn || form == "log") parts.erase(parts.begin());
  if (parts.size() != (is_drawn ? 2 : 3)) return absl::InvalidArgumentError(kSpecForms);
  double a = 0;
  double b = 0;
  MALKUS_TRY(ReadNumber(parts[0], a));
  MALKUS_TRY(ReadNumber(parts[1], b));
  if (form == "normal") {
    variation.mutable_normal()->set_mean(a);
    variation.mutable_normal()->set_standard_deviation(b);
  } else if (is_drawn) {
    variation.mutable_uniform()->set_low(a);
    variation.mutable_uniform()->set_high(b);
    variation.mutable_uniform()->set_logarithmic(form == "loguniform");
  } else {
    variation.mutable_range()->set_first(a);
    variation.mutable_range()->set_last(b);
    variation.mutable_range()->set_logarithmic(form == "log");
    return ReadCount(parts[2], *variation.mutable_range());
  }
  return absl::OkStatus();
}

}  // namespace

void VaryFlags::Declare(Flags& flags) {
  flags.InOrder(
      "--vary", "PATH=SPEC", [this](const std::string& text) { given_.push_back({text}); },
      "an input or parameter; SPEC is A,B,C or FROM:TO:COUNT or log:FROM:TO:COUNT");
  flags.InOrder(
      "--vary-init", "PATH=SPEC",
      [this](const std::string& text) { given_.push_back({text, true}); },
      "a variable's start value, likewise");
}

absl::Status VaryFlags::Fill(google::protobuf::RepeatedPtrField<v1::Variation>& vary) const {
  for (const auto& [text, init] : given_) {
    const std::string flag = init ? "--vary-init" : "--vary";
    v1::Variation& variation = *vary.Add();
    variation.set_init(init);
    std::string spec;
    MALKUS_TRY(SplitAssignment((flag + " needs PATH=SPEC").c_str(), text, *variation.mutable_path(),
                               spec));
    if (const absl::Status status = ReadSpec(spec, variation); !status.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat(flag, ": in \"", text, "\", ", status.message()));
    }
  }
  return absl::OkStatus();
}

}  // namespace malkus::cli
