#include "server/language/flatten/input_span.h"

#include "absl/strings/str_format.h"
#include "server/base/messages.h"
#include "server/language/diagnostics.h"

namespace malkus::language {

std::vector<InputSpan> SpansOf(std::span<const expr::Table> signals) {
  std::vector<InputSpan> spans;
  for (const expr::Table& signal : signals)
    spans.push_back({Shortened(signal.name, 400), signal.x.front(), signal.x.back()});
  return spans;
}

absl::Status CheckRunMeetsInputs(std::span<const InputSpan> inputs, double t_start, double t_end) {
  for (const auto& [file, first, last] : inputs) {
    // A span that is no span is reported by those who run it.
    if (!(t_start <= t_end && (t_end < first || t_start > last))) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "the run, from t = %.15g to %.15g, lies wholly outside the times of %s, from %.15g to "
        "%.15g; move the run with %s and %s, or shift the file's times",
        t_start, t_end, file, first, last, base::Mention("t_start"), base::Mention("t_end")));
  }
  return absl::OkStatus();
}

}  // namespace malkus::language
