#include "server/engine/solve/integrators/cvode.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/engine/solve/integrators/poles.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// Where a guard has no series, as sqrt(x) has none at 0, this share of the step is taken with the
// guard known only by its values. It grows fourfold while that lasts.
constexpr double kBlindShare = 1e-9;
// A series that misleads is found out by one or two shorter steps. One that disagrees with its
// function so many times in a row does so by rounding, as sqrt(v - 0.2) does at 0.2.
constexpr int kMismatchesOfNoise = 8;
// Over this share of their radius, a polynomial of degree 5 follows what the guards' series do.
constexpr double kShareOfRadius = 0.25;
// A look for a pole costs five evaluations of the rates, and a step costs about ten in all.
constexpr int kStepsBetweenPoleChecks = 16;

}  // namespace

CvodeIntegrator::CvodeIntegrator(Workspace workspace, const Problem& problem)
    : problem_(problem),
      workspace_(std::move(workspace)),
      bdf_(workspace_, problem),
      bends_(workspace_.point().state().size()) {}

// If something may hide within a step, CVODE has not seen it, so its history ends before there.
std::optional<double> CvodeIntegrator::Propose(double room, double next_row) {
  if (time_ >= end_ && end_ < bdf_.time()) Restart();
  const bool is_new = !started_ || time_ >= end_;
  if (is_new && !TakeStep(room)) return std::nullopt;
  double h = end_ - time_;
  if (h >= room - SameInstant(origin_ + time_ + room)) h = room;
  const codegen::SeriesTable& table = workspace_.table();
  const bool is_watched = !table.operands.entries.empty() || !table.kept.entries.empty();
  if (workspace_.has_guards() || is_watched || next_row <= h) Expand();
  if (workspace_.overlap && !workspace_.overlap(h)) return std::nullopt;
  const double resolved = is_new ? workspace_.ResolvedPart(h, codegen::Slot::kDoubtOfRates) : h;
  if (resolved < h) end_ = time_ + (cut_step_ = resolved);
  to_end_ = h = resolved;
  if (workspace_.table().sources.entries.empty()) return h;

  const double radius = workspace_.Radius(h);
  // A body that friction holds moves by less than the tolerance, so no error test follows the
  // forces on it. Their series do.
  if (workspace_.program().system.has_directions) {
    longest_ = radius > kBlindShare * h ? kShareOfRadius * radius : kInfinity;
  }
  const double least = std::max(kBlindShare * h, 2 * SameInstant(origin_ + time_));
  const bool blind = !(radius > std::min(least, h));
  blind_step_ = blind ? std::min(h, std::max(least, 4 * blind_step_)) : 0;
  if (!blind) return workspace_.ResolvedPart(std::min(h, radius), codegen::Slot::kDoubtOfGuards);
  HoldGuardsStill();
  return blind_step_;
}

std::optional<double> CvodeIntegrator::Advance(double h) {
  const double start = time_;
  const double least = std::max(kBlindShare * h, SameInstant(origin_ + time_));
  bool has_leapt = false;
  for (bool first_try = true;; first_try = false) {
    MoveTo(h);
    if (!workspace_.has_guards() && workspace_.table().sources.entries.empty()) return h;
    workspace_.Probe();
    if (workspace_.table().sources.entries.empty()) return h;
    const double error = workspace_.Check();
    if (blind_step_ > 0 && !std::isnan(error)) return BisectBlindStep(start, h);
    if (first_try) mismatches_ = error <= 1 ? 0 : std::min(mismatches_ + 1, kMismatchesOfNoise);
    const bool is_noise =
        h <= least || (mismatches_ == kMismatchesOfNoise && workspace_.unknowns() == nullptr);
    if (error <= 1 || (is_noise && !std::isnan(error))) return h;
    if (workspace_.is_unsolved())
      blind_step_ = std::min(blind_step_, least);  // Lest it leap a gap.
    workspace_.Retreat();
    time_ = start;
    if (h > least) {
      h /= 4;
    } else if (!std::exchange(has_leapt, true)) {
      h = std::min(to_end_,
                   64 * least);  // A guard such as 1/(t - 1) is undefined at one point only.
    } else {
      return std::nullopt;
    }
  }
}

void CvodeIntegrator::Start() {
  steps_ = 0;
  if (workspace_.foresee) workspace_.foresee();
  bdf_.Start(std::exchange(cut_step_, kInfinity));
  started_ = true;
  origin_ = workspace_.point().elapsed();
  time_ = 0;
  const double* const rates = workspace_.Rates();
  first_rates_.assign(rates, rates + workspace_.point().state().size());
}

bool CvodeIntegrator::TakeStep(double room) {
  is_first_step_ = !started_;
  if (is_first_step_) Start();
  if (++all_steps_ % kStepsBetweenPoleChecks == 0 && steps_ >= kStepsBetweenPoleChecks &&
      IsAtPole(workspace_, problem_)) {
    return false;
  }
  const double ceiling = std::max(kFirstStepShare * room, (kStepGrowth - 1) * (origin_ + time_));
  const bool moved = bdf_.Step(time_ + room, ++steps_ == 1 ? ceiling : longest_);
  end_ = bdf_.time();
  return moved;
}

void CvodeIntegrator::Expand() {
  const std::span<double> state = workspace_.point().state();
  std::ranges::copy(state, workspace_.Row(0));
  bdf_.Coefficients(time_, workspace_.Row(0), workspace_.table().stride);
  for (int k = bdf_.order() + 1; k <= codegen::kCvodeOrder; ++k) {
    std::fill_n(workspace_.Row(k), state.size(), 0.0);
  }
  if (is_first_step_) MatchFirstRates();
  workspace_.Expand();
}

// A guard on its border must leave as the true rates say. So the first step's polynomial, often a
// mere chord, gets a multiple of t (t - h) that makes it start with them.
void CvodeIntegrator::MatchFirstRates() {
  const double h = bdf_.time();
  for (std::size_t i = 0; i < first_rates_.size(); ++i) {
    double& slope = workspace_.Row(1)[i];
    if (time_ == 0) bends_[i] = (slope - first_rates_[i]) / h;
    slope = time_ == 0 ? first_rates_[i] : slope + bends_[i] * (2 * time_ - h);
    workspace_.Row(2)[i] += bends_[i];
  }
}

// Ends the step just past the first point found at which a guard with no series has left its
// region.
double CvodeIntegrator::BisectBlindStep(double start, double h) {
  const auto has_left = [&] {
    const auto values = workspace_.point().guards(Point::PerGuard::kValue);
    return std::ranges::any_of(held_, [&](const HeldGuard& guard) {
      return values[guard.place] < guard.lowest || values[guard.place] > guard.highest;
    });
  };
  const auto look_at = [&](double x) {
    time_ = start;
    MoveTo(x);
    workspace_.Probe();
  };
  if (!has_left()) return h;
  const double resolution = std::max(kEpsilon * h, SameInstant(origin_ + time_));
  for (double inside = 0; h - inside > resolution;) {
    const double middle = (inside + h) / 2;
    look_at(middle);
    (has_left() ? h : inside) = middle;
  }
  look_at(h);
  return h;
}

// It has left its region once it is beyond it by more than rounding, and than it is already.
void CvodeIntegrator::Hold(std::int64_t place, double value) {
  const Point& point = workspace_.point();
  const double lower = point.guards(Point::PerGuard::kLower)[place];
  const double upper = point.guards(Point::PerGuard::kUpper)[place];
  const double rounding = 16 * kEpsilon * point.guards(Point::PerGuard::kMagnitude)[place];
  held_.push_back({place, lower - rounding - 2 * std::max(0.0, lower - value),
                   upper + rounding + 2 * std::max(0.0, value - upper)});
}

// Guards that have a series keep it.
void CvodeIntegrator::HoldGuardsStill() {
  held_.clear();
  const codegen::SeriesTable& table = workspace_.table();
  for (const auto* section : {&table.sources, &table.guards}) {
    for (const codegen::Block& block : section->blocks) {
      for (std::int64_t i = block.offset; i < block.offset + block.count(); ++i) {
        const double last_term =
            workspace_.Row(table.order)[i] * std::pow(blind_step_, table.order);
        if (std::abs(last_term) <= kEpsilon * std::abs(workspace_.Row(0)[i])) continue;
        for (int k = 1; k <= table.order; ++k) workspace_.Row(k)[i] = 0;
        if (section == &table.guards) Hold(i - section->begin, workspace_.Row(0)[i]);
      }
    }
  }
}

void CvodeIntegrator::MoveTo(double h) {
  if (h == to_end_ && end_ == bdf_.time()) {
    time_ = end_;
    if (workspace_.unknowns() != nullptr) workspace_.Advance(h);
    bdf_.State(workspace_.point().state().data());
    workspace_[codegen::Slot::kStep] = h;
  } else {
    time_ = h == to_end_ ? end_ : time_ + h;
    workspace_.Advance(h);
  }
  workspace_.point().elapsed() = origin_ + time_;
}

}  // namespace malkus::solve
