#include "server/analysis/sweep/reducer.h"

#include <algorithm>

namespace malkus::sweep {

bool Reduction::needs_moments() const {
  return std::ranges::any_of(statistics, [](v1::Statistic each) {
    return each >= v1::STATISTIC_MEAN && each <= v1::STATISTIC_MAX;
  });
}

bool Reduction::needs_step() const {
  return std::ranges::any_of(statistics, [](v1::Statistic each) {
    return each >= v1::STATISTIC_OVERSHOOT && each <= v1::STATISTIC_SETTLING;
  });
}

Reducer::Reducer(const Reduction& reduction, std::size_t row_width)
    : reduction_(reduction),
      first_column_(reduction.with_time ? 0 : 1),
      last_(row_width - first_column_),
      moments_(reduction.needs_moments() ? last_.size() : 0),
      peaks_(reduction.most_maxima > 0 ? last_.size() : 0,
             PeakFinder(reduction.most_maxima, reduction.tolerances)),
      kept_(reduction.needs_step() ? last_.size() : 0) {}

void Reducer::Add(const solve::Rows& rows) {
  const std::span<const double> t = rows.column(0);
  const std::size_t early =
      reduction_.after ? std::ranges::lower_bound(t, *reduction_.after) - t.begin() : 0;
  if (early == t.size()) return;
  empty_ = false;
  if (!kept_.empty()) std::ranges::copy(t.subspan(early), std::back_inserter(kept_times_));
  for (std::size_t c = 0; c < last_.size(); ++c) {
    const std::span<const double> values = rows.column(first_column_ + c).subspan(early);
    last_[c] = values.back();
    if (!moments_.empty()) moments_[c].Add(values);
    if (!peaks_.empty()) peaks_[c].Add(t.subspan(early), values);
    if (!kept_.empty()) kept_[c].insert(kept_[c].end(), values.begin(), values.end());
  }
}

std::size_t Reducer::Take(solve::Outputs outputs) {
  empty_ = false;
  has_taken_ = true;
  taken_.resize(statistic_count());
  std::size_t next = 0;
  for (double& each : taken_) each = outputs[next++];
  for (PeakFinder& peaks : peaks_) {
    const auto found = static_cast<std::uint64_t>(outputs[next]);
    std::vector<double> ring(std::min<std::uint64_t>(found, reduction_.most_maxima));
    for (std::size_t i = 0; i < ring.size(); ++i) ring[i] = outputs[next + 1 + i];
    peaks.Take(found, std::move(ring));
    next += 1 + reduction_.most_maxima;
  }
  return next;
}

void Reducer::WriteStatistics(double* out) const {
  if (has_taken_) return void(std::ranges::copy(taken_, out));
  for (std::size_t c = 0; c < last_.size(); ++c) {
    const StepResponse step =
        kept_.empty() ? StepResponse() : StepResponseOf(kept_times_, kept_[c]);
    for (const v1::Statistic statistic : reduction_.statistics) *out++ = Value(statistic, c, step);
  }
}

void Reducer::AddMaxima(v1::RunResult& result) {
  for (PeakFinder& peaks : peaks_) {
    v1::LocalMaxima& maxima = *result.add_maxima();
    const std::span<const double> heights = peaks.Finish();
    maxima.mutable_values()->Add(heights.begin(), heights.end());
    maxima.set_omitted(peaks.omitted());
  }
}

void Reducer::Reset() {
  empty_ = true;
  has_taken_ = false;
  for (RunningMoments& moments : moments_) moments = {};
  for (PeakFinder& peaks : peaks_)
    peaks = PeakFinder(reduction_.most_maxima, reduction_.tolerances);
  for (std::vector<double>& kept : kept_) kept.clear();
  kept_times_.clear();
}

double Reducer::Value(v1::Statistic statistic, std::size_t column, const StepResponse& step) const {
  switch (statistic) {
    case v1::STATISTIC_MEAN:
      return moments_[column].mean();
    case v1::STATISTIC_STD:
      return moments_[column].deviation();
    case v1::STATISTIC_MIN:
      return moments_[column].least();
    case v1::STATISTIC_MAX:
      return moments_[column].greatest();
    case v1::STATISTIC_OVERSHOOT:
      return step.overshoot;
    case v1::STATISTIC_RISE:
      return step.rise;
    case v1::STATISTIC_SETTLING:
      return step.settling;
    default:
      return last_[column];
  }
}

}  // namespace malkus::sweep
