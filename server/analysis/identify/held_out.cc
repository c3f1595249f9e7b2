#include "server/analysis/identify/held_out.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/analysis/identify/grow/unmeasured.h"
#include "server/analysis/identify/result.h"

namespace malkus::identify {
namespace {

// The time from which every trajectory obeys the fitted laws. It spares half of any.
double EndOfTransients(const Samples& samples, const Regression& fit) {
  double end = -HUGE_VAL;
  for (const Piece& span : Spans(fit.pieces)) {
    const std::span<const Piece> all = PiecesOf(samples.pieces, span.trajectory);
    end = std::max(end, samples.t[std::min(span.begin, (all.front().begin + all.back().end) / 2)]);
  }
  return end;
}

// Returns the new pieces.
std::vector<Piece> AppendTrajectory(const Samples& more, Samples& samples) {
  std::vector<Piece> pieces;
  const std::size_t offset = samples.t.size();
  for (const Piece& piece : more.pieces)
    pieces.push_back(
        {offset + piece.begin, offset + piece.end, static_cast<int>(samples.sources.size())});
  samples.pieces.insert(samples.pieces.end(), pieces.begin(), pieces.end());
  samples.sources.push_back(more.sources[0]);
  samples.t.insert(samples.t.end(), more.t.begin(), more.t.end());
  for (int v = 0; v < samples.variables(); ++v)
    samples.x[v].insert(samples.x[v].end(), more.x[v].begin(), more.x[v].end());
  return pieces;
}

std::string ValuesText(const v1::HeldOutRun& run) {
  return absl::StrJoin(run.values(), ", ", [](std::string* text, const v1::Definition& value) {
    absl::StrAppendFormat(text, "%s = %.6g", value.name(), value.number());
  });
}

// A reason for each run that is not good, and one for all that are.
void AddReasons(v1::Validation& validation) {
  std::vector<std::string> good;
  for (const v1::HeldOutRun& run : validation.held_out()) {
    const v1::Validation::Verdict verdict = run.validation().verdict();
    if (verdict == v1::Validation::VERDICT_GOOD) {
      good.push_back(ValuesText(run));
      continue;
    }
    auto& reasons = *validation.mutable_reasons();
    *reasons.Add() = absl::StrCat("at ", ValuesText(run), ", which it was not fitted to, ",
                                  run.validation().reasons(0));
    if (verdict < validation.verdict()) continue;
    std::rotate(reasons.pointer_begin(), reasons.pointer_end() - 1, reasons.pointer_end());
    validation.set_verdict(verdict);
  }
  if (!good.empty())
    validation.add_reasons("it passes every check at values that it was not fitted to: " +
                           absl::StrJoin(good, "; "));
}

}  // namespace

absl::Status ValidateHeldOut(std::vector<HeldOutRun> runs, const ColumnRoles& roles,
                             Samples& samples, const Library& library, const Regression& fit,
                             codegen::Cache& cache, base::Executor& executor,
                             v1::Validation& validation) {
  const double after = EndOfTransients(samples, fit);
  for (HeldOutRun& run : runs) {
    std::vector<tables::Table> tables;
    tables.push_back(std::move(run.table));
    Remarks remarks;
    const std::vector<double>& times = tables[0].columns[0].values;
    const double from = std::min(after, times[times.size() / 2]);
    absl::StatusOr<Samples> rows = CollectSamples(std::move(tables), roles, from, remarks);
    if (!rows.ok()) return rows.status();
    for (Unmeasured each : samples.unmeasured) {
      each.starts.clear();
      SetUnmeasured(std::move(each), rows->pieces, *rows);
    }
    v1::HeldOutRun& message = *validation.add_held_out();
    for (const int input : run.varied_inputs) {
      v1::Definition& value = *message.add_values();
      value.set_name(rows->names[rows->states + input]);
      value.set_number(rows->x[rows->states + input][0]);
    }
    const std::vector<Piece> pieces = AppendTrajectory(*rows, samples);
    const Evidence evidence = ValidateOnOtherRows(samples, pieces, library, fit, cache, executor);
    *message.mutable_validation() = DescribeValidation(samples, evidence, {});
    validation.set_stays_finite(validation.stays_finite() && !evidence.failure);
  }
  AddReasons(validation);
  return absl::OkStatus();
}

}  // namespace malkus::identify
