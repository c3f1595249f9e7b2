#include "client/cli/options/vary_flags.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/options/run_flags.h"

namespace malkus::cli {
namespace {

constexpr char kSpecForms[] =
    "the values are A,B,C or FROM:TO:COUNT or log:FROM:TO:COUNT, or are drawn from "
    "uniform:LOW:HIGH, loguniform:LOW:HIGH, normal:MEAN:STD or lognormal:MU:SIGMA";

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
  std::vector<absl::string_view> parts = absl::StrSplit(spec, ':');
  if (parts.size() == 1) return ReadList(spec, *variation.mutable_values());
  const absl::string_view form = absl::StripAsciiWhitespace(parts[0]);
  const bool is_normal = form == "normal" || form == "lognormal";
  const bool is_drawn = is_normal || form == "uniform" || form == "loguniform";
  if (is_drawn || form == "log") parts.erase(parts.begin());
  if (parts.size() != (is_drawn ? 2 : 3)) return absl::InvalidArgumentError(kSpecForms);
  double a = 0;
  double b = 0;
  MALKUS_TRY(ReadNumber(parts[0], a));
  MALKUS_TRY(ReadNumber(parts[1], b));
  if (is_normal) {
    variation.mutable_normal()->set_logarithmic(form == "lognormal");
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

absl::Status ReadVariation(const char* flag, const std::string& text, v1::Variation& variation) {
  std::string spec;
  MALKUS_TRY(Need(SplitAssignment(text, *variation.mutable_path(), spec), flag, "PATH=SPEC", text));
  const absl::Status status = ReadSpec(spec, variation);
  if (status.ok()) return status;
  return absl::InvalidArgumentError(absl::StrCat(flag, ": in \"", text, "\", ", status.message()));
}

}  // namespace

void DeclareVariations(Flags& flags, google::protobuf::RepeatedPtrField<v1::Variation>& vary) {
  flags.Each("--vary", "PATH=SPEC",
             "an input or parameter; SPEC is A,B,C or FROM:TO:COUNT or log:FROM:TO:COUNT",
             [&](const std::string& text) { return ReadVariation("--vary", text, *vary.Add()); });
  flags.Each("--vary-init", "PATH=SPEC", "a variable's start value, likewise",
             [&](const std::string& text) {
               vary.Add()->set_init(true);
               return ReadVariation("--vary-init", text, *vary.rbegin());
             });
}

}  // namespace malkus::cli
