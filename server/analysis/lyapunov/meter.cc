#include "server/analysis/lyapunov/meter.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>

#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/solve/delays/history.h"

namespace malkus::lyapunov {
namespace {

constexpr int kMarks = 32;
constexpr int kSamplesOfPast = 16;
constexpr double kTransientShare = 0.1;
// A stretch should use up this share of the tolerance's digits, and must not use more than that.
constexpr double kAimedStrain = 0.3;
constexpr double kMostStrain = 0.5;
// A jump is computed to rounding, so one that leaves less than this of a direction leaves nothing.
constexpr double kLostStrain = 25;  // 1e-11.
// More of the shortest stretches than this, all strained, are no jump but a lasting loss.
constexpr int kMostJumpsInRow = 8;
// A size this far below the largest is taken for rounding.
constexpr double kLeastSize = 1e-12;

double SizeAt(const solve::Checkpoint& point, const Subject::Coordinate& at) {
  if (at.is_held) return std::abs(point.held[at.place]);
  return std::max(std::abs(point.state[at.place]), point.peaks[at.place] / codegen::kHeadroom);
}

auto& TangentAt(auto& point, const Subject::Coordinate& at, std::int64_t direction) {
  return (at.is_held ? point.held : point.state)[at.tangent + direction * at.stride];
}

// Sets to zero what follows the model's own parts.
void ClearTangents(const auto& parts, std::size_t own, std::vector<double>& numbers) {
  std::int64_t first = 0;
  for (std::size_t i = 0; i < own; ++i) first += expr::ElementCount(parts[i].size);
  std::fill(numbers.begin() + first, numbers.end(), 0);
}

}  // namespace

Meter::Meter(std::shared_ptr<const Subject> subject, solve::RunOptions options,
             std::optional<double> after, bool insists, codegen::Cache& cache)
    : subject_(std::move(subject)),
      options_(std::move(options)),
      cache_(cache),
      insists_(insists),
      after_(std::max(after.value_or(std::lerp(options_.t_start, options_.t_end, kTransientShare)),
                      options_.t_start + 1e-6 * (options_.t_end - options_.t_start))),
      first_span_(options_.t_end - options_.t_start),
      log_tolerance_(-std::log(std::min(options_.rtol, 1e-4))),
      t_(options_.t_start),
      sizes_(subject_->groups),
      logarithms_(subject_->directions) {
  const double t_end = options_.t_end;
  stops_ = {std::max(after_, std::lerp(t_, t_end, kTransientShare)), std::midpoint(t_, after_)};
  for (int i = 0; i <= kMarks; ++i) stops_.push_back(std::lerp(after_, t_end, 1.0 * i / kMarks));
  options_.dt.reset();
  options_.times.clear();
  std::vector<expr::NodeId> lags;
  for (const Subject::Tap& tap : subject_->taps) lags.push_back(tap.lag);
  expr::Evaluator numbers(subject_->system->graph, lags);
  numbers.Evaluate(options_.values.Leaves(*subject_->system));
  for (const Subject::Tap& tap : subject_->taps) lags_.push_back(numbers[tap.lag][tap.element]);
}

void Meter::ExtendTo(double t_end) {
  for (int i = 1; i <= kMarks; ++i) stops_.push_back(std::lerp(t_, t_end, 1.0 * i / kMarks));
}

Meter::Progress Meter::Advance(solve::Clock::time_point deadline) {
  while (!stops_.empty()) {
    if (run_ == nullptr && !StartStretch()) return Progress::kFailed;
    const Progress progress = run_->Advance(*rows_, deadline);
    TakeRows();
    if (progress == Progress::kNeedsCompilation) return progress;
    if (progress != Progress::kPaused) {
      const std::unique_ptr<solve::Run> run = std::move(run_);
      statistics_.Add(run->statistics());
      if (progress == Progress::kFailed || statistics_.stopped) {
        failure_ = progress == Progress::kFailed
                       ? run->failure()
                       : solve::Failure{run->t(), "", "an event stops it, so it has no long run"};
        return Progress::kFailed;
      }
      EndStretch(run->Save());
    }
    if (solve::Clock::now() >= deadline && !stops_.empty()) return Progress::kPaused;
  }
  return Progress::kFinished;
}

bool Meter::Compile() {
  run_->Compile();
  failure_ = run_->failure();
  return !failure_.of_server;
}

bool Meter::StartStretch() {
  options_.t_end = stops_.front();
  if (phase_ >= Phase::kAligning) {
    // Equal parts, so that no sliver is left before the stop.
    const double parts = std::ceil((stops_.front() - t_) / length_);
    if (parts > 1) options_.t_end = t_ + (stops_.front() - t_) / parts;
    PutFrame(options_.checkpoint.emplace(point_));
  }
  if (phase_ != Phase::kScouting) options_.times = {options_.t_end};
  auto run = solve::Run::Create(subject_->system, options_, cache_, subject_->structure);
  if (!run.ok()) {
    failure_ = {t_, "", std::string(run.status().message())};
    return false;
  }
  run_ = *std::move(run);
  if (!rows_) rows_ = solve::Rows::Holding(solve::kValuesInCache, run_->column_count(), 0);
  ++stretches_;
  return true;
}

void Meter::TakeRows() {
  if (phase_ == Phase::kScouting) {
    std::size_t column = 1;
    const auto take = [&](double& size) {
      for (const double value : rows_->column(column++)) size = std::max(size, std::abs(value));
    };
    for (const Subject::Coordinate& each : subject_->coordinates) {
      if (each.is_held) take(sizes_[each.group]);
    }
    for (const Subject::Tap& tap : subject_->taps) take(sizes_[tap.group]);
  }
  rows_->Clear();
}

void Meter::EndStretch(solve::Checkpoint end) {
  if (phase_ == Phase::kScouting) {
    FixNorm(end);
    stops_.pop_front();
    phase_ = Phase::kSettling;
    return;
  }
  if (phase_ == Phase::kSettling) {
    while (std::ssize(frame_) < subject_->directions)
      frame_.push_back(GenericVector(subject_->coordinates.size(), vectors_made_++));
    Orthonormalise(frame_);
    phase_ = Phase::kAligning;
  } else if (!TakeFrame(end)) {
    return;
  }
  point_ = std::move(end);
  t_ = options_.t_end;
  if (t_ < stops_.front()) return;
  stops_.pop_front();
  if (t_ < after_) return;
  phase_ = Phase::kMeasuring;
  marks_.push_back({t_, logarithms_});
}

// The exponents are the same in any norm that stays fixed. In this one the units do not matter.
void Meter::FixNorm(const solve::Checkpoint& end) {
  for (const Subject::Coordinate& each : subject_->coordinates)
    sizes_[each.group] = std::max(sizes_[each.group], SizeAt(end, each));
  const double largest = std::ranges::max(sizes_);
  for (double& size : sizes_) {
    if (size <= kLeastSize * largest) size = largest > 0 ? largest : 1;
  }
  length_ = end.elapsed / static_cast<double>(statistics_.steps + kMarks);
}

// The solver holds a tangent no tighter than its variable, so it must be as large.
void Meter::PutFrame(solve::Checkpoint& point) {
  const engine::System& system = *subject_->system;
  ClearTangents(system.variables, system.tangents.variables, point.state);
  ClearTangents(system.variables, system.tangents.variables, point.peaks);
  ClearTangents(system.held, system.tangents.held, point.held);
  gain_ = 1;
  for (const Subject::Coordinate& each : subject_->coordinates)
    gain_ = std::max(gain_, SizeAt(point, each) / sizes_[each.group]);
  for (int j = 0; const Vector& vector : frame_) {
    for (std::size_t i = 0; const Subject::Coordinate& each : subject_->coordinates)
      TangentAt(point, each, j) = vector[i++] * gain_ * sizes_[each.group];
    ++j;
  }
  for (const Subject::Tap& tap : subject_->taps) {
    std::vector<double>& saved = point.histories[tap.tangent];
    solve::History past = solve::History::Load(saved).value_or(solve::History());
    past.Scale(past_factor_ * gain_);
    saved = past.Save();
  }
}

void Meter::SamplePast(const solve::Checkpoint& point, Vector& vector) const {
  for (std::size_t i = 0; const Subject::Tap& tap : subject_->taps) {
    const solve::History past =
        solve::History::Load(point.histories[tap.tangent]).value_or(solve::History());
    const double unit = gain_ * sizes_[tap.group] * std::sqrt(kSamplesOfPast);
    for (int k = 0; k < kSamplesOfPast; ++k) {
      const double t = point.elapsed - lags_[i] * (k + 0.5) / kSamplesOfPast;
      vector.push_back(past.Lacks(t) ? 0 : past[past.Find(t, 0)].At(t) / unit);
    }
    ++i;
  }
}

// The coarse one bounds the work on a stiff model. The fine one only ends the search for a jump.
double Meter::ShortestStretch(bool is_coarse) const {
  if (is_coarse) return 0x1p-13 * first_span_;
  return std::max(0x1p-26 * first_span_, 0x1p-40 * std::abs(stops_.front()));
}

bool Meter::TakeFrame(const solve::Checkpoint& end) {
  std::vector<Vector> frame(frame_.size());
  for (int j = 0; Vector & vector : frame) {
    for (const Subject::Coordinate& each : subject_->coordinates)
      vector.push_back(TangentAt(end, each, j) / gain_ / sizes_[each.group]);
    SamplePast(end, vector);
    ++j;
  }
  const std::vector<Stretching> stretchings = Orthonormalise(frame);
  const bool is_aligning = phase_ == Phase::kAligning;
  double strain = 0;
  bool has_gaps = false;
  for (std::size_t j = 0; const Stretching& each : stretchings) {
    const bool is_replaced = is_aligning && each.Strain() > kLostStrain && each.height < 1;
    if (is_replaced) frame[j] = GenericVector(frame[j].size(), vectors_made_++);
    has_gaps |= is_replaced;
    strain = std::max(strain, is_replaced ? std::log(each.length) : each.Strain());
    ++j;
  }
  if (has_gaps) Orthonormalise(frame);
  const double most = kMostStrain * log_tolerance_;
  const bool may_give_up = is_aligning || (!insists_ && statistics_.solver != "taylor");
  const bool is_coarse = may_give_up && frame.size() > 1 && stretchings[0].Strain() <= most;
  const double shortest = ShortestStretch(is_coarse);
  const double taken = options_.t_end - t_;
  const double ideal = taken * kAimedStrain * log_tolerance_ / strain;
  length_ = std::max(
      {std::min({ideal, 2 * length_, t_ - options_.t_start + first_span_}), taken / 4, shortest});
  if (!is_aligning) {
    if (strain > most && taken > 1.01 * shortest) return false;
    strained_in_a_row_ = strain > most ? strained_in_a_row_ + 1 : 0;
    const double bearable = is_coarse || strained_in_a_row_ > kMostJumpsInRow ? most : kLostStrain;
    const auto is_lost = [&](const Stretching& each) {
      return each.Strain() > bearable && each.height < 1;
    };
    if (const auto lost = std::ranges::find_if(stretchings, is_lost); lost != stretchings.end()) {
      GiveUp(lost - stretchings.begin());
      return false;
    }
    for (std::size_t j = 0; j < frame.size(); ++j)
      logarithms_[j] += std::log(stretchings[j].height);
  }
  past_factor_ = has_gaps || frame.empty() ? 0 : 1 / (gain_ * stretchings[0].height);
  frame_ = std::move(frame);
  return true;
}

void Meter::GiveUp(std::size_t direction) {
  const auto erase = [&](auto& list) {
    list.erase(list.begin() + static_cast<std::ptrdiff_t>(direction));
  };
  erase(frame_);
  erase(logarithms_);
  for (Growth& mark : marks_) erase(mark.logarithms);
}

}  // namespace malkus::lyapunov
