#include "server/analysis/calibrate/search/horizon.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "server/analysis/calibrate/search/descent.h"
#include "server/analysis/calibrate/search/linearisation.h"
#include "server/analysis/calibrate/search/weights.h"

namespace malkus::calibrate {
namespace {

// A forecast whose deviation is this share of the spread is seldom off by half a radian in phase,
// which is well inside the true minimum's basin.
constexpr double kDoubtfulShare = 0.15;
// Noise does not miss by so many deviations so many times in a row.
constexpr double kDeviationsOfMiss = 2;
constexpr int kMissesInARow = 3;
// Once there are nodes, a segment amplifies by no more than this. Its end is then nearly linear in
// changes as small as the data allow.
constexpr double kMostAmplification = 100;
// A segment grows by at most the first factor at a time, and at least by the second.
constexpr int kFastestGrowth = 4;
constexpr double kSlowestGrowth = 1.05;
constexpr int kLeastRows = 2;
constexpr int kRowsLookedAt = 16;
// So many segments fix the quantities well enough to follow the rest with the last few nodes alone,
// in a time that is linear in their number.
constexpr std::size_t kSegmentsToLearnFrom = 8;
constexpr std::size_t kSegmentsToFollowWith = 4;
// Each stage need only come within a standard error or so.
constexpr double kStageTolerance = 0.3;
constexpr int kStageTrials = 15;

// How well the rows so far determine the model beyond them.
class Forecast {
 public:
  Forecast(const Problem& problem, const Coordinates& coordinates, const Descent& descent,
           const Fit& fit)
      : linear_(problem, fit, descent.window), units_(fit.values.size()) {
    const Index total = units_.size();
    for (Index j = 0; j < total; ++j)
      units_[j] =
          !descent.fixed.empty() && descent.fixed[j] ? 0 : coordinates.Slope(j, fit.values[j]);
    MatrixXd rows(2 * total, total);
    rows << linear_.triangle().topLeftCorner(total, total) * units_.asDiagonal(),
        MatrixXd::Identity(total, total);
    precision_ = Triangle(rows).transpose();
  }

  double Deviation(int experiment, const VectorXd& slopes) const {
    const auto [projected, of_node] = linear_.Project(experiment, slopes);
    const VectorXd scaled = projected.cwiseProduct(units_);
    return std::sqrt(of_node +
                     precision_.triangularView<Eigen::Lower>().solve(scaled).squaredNorm());
  }

 private:
  Linearisation linear_;
  VectorXd units_;
  MatrixXd precision_;  // Its root.
};

// The size of a variable is how far it moves as the model moves by its own size. Its peak would be
// too much for an angle that winds on, or a temperature in kelvins.
VectorXd SizesOf(const Segment& first, double amplification) {
  VectorXd sizes = first.peaks;
  for (Index i = 0; i < sizes.size(); ++i) {
    if (first.reaches[i] > 0) sizes[i] = std::min(sizes[i], first.reaches[i] / amplification);
    if (sizes[i] == 0) sizes[i] = 1;
  }
  return sizes;
}

// Starts a new segment at that measurement of the last one. False if a run fails.
bool SplitAt(Simulator& simulator, int e, Index i, Fit& fit) {
  Fit::Track& track = fit.tracks[e];
  const Segment& whole = track.segments.back();
  const int row = simulator.problem().experiments[e].record.measurements[whole.first + i].row;
  Segment first{whole.first_row, row, whole.node, /*has_next=*/true};
  if (simulator.Run(e, fit.values, first)) return false;
  if (first.first_row == 0)
    track.sizes = SizesOf(first, std::max(1.0, Amplification(simulator, fit, e, first).maxCoeff()));
  Segment second{row, whole.end_row, first.end};
  if (simulator.Run(e, fit.values, second)) return false;
  track.segments.back() = std::move(first);
  track.segments.push_back(std::move(second));
  return true;
}

// Puts nodes into the last segment for as long as it amplifies too much. One that has `strayed`
// from the data gets one sooner, so that the model can be led back. False if a run fails.
bool Split(Simulator& simulator, int e, bool strayed, Fit& fit) {
  const Record& record = simulator.problem().experiments[e].record;
  while (simulator.NodeSize(e) > 0) {
    const Segment& whole = fit.tracks[e].segments.back();
    const VectorXd amplification = Amplification(simulator, fit, e, whole);
    const double largest = amplification.maxCoeff();
    double most = kMostAmplification;
    if (std::exchange(strayed, false) &&
        largest > (whole.first_row == 0 ? most : std::sqrt(most))) {
      most = std::min(most, largest / 2);
    } else if (whole.first_row == 0 && largest <= kSignOfChaos) {
      break;
    }
    const auto may_end = [&](Index i) {
      return amplification[i] > most &&
             record.measurements[whole.first + i].row >= whole.first_row + kLeastRows;
    };
    const auto all = std::views::iota(Index{0}, amplification.size());
    const auto end = std::ranges::find_if(all, may_end);
    if (end == all.end()) break;
    if (!SplitAt(simulator, e, *end, fit)) return false;
  }
  return true;
}

// False if the model does not get any further.
bool Extend(Simulator& simulator, const Forecast& forecast, int e, Fit& fit) {
  const Record& record = simulator.problem().experiments[e].record;
  std::vector<Segment>& segments = fit.tracks[e].segments;
  Segment& last = segments.back();
  const int known = last.end_row;
  const int length = known - last.first_row;
  const Index covered = last.fitted.size();
  const int usual = segments.size() > 1 ? last.first_row - segments.end()[-2].first_row : 0;
  last.end_row =
      std::min<int>(std::ssize(record.times),
                    known + std::max({kRowsLookedAt, (kFastestGrowth - 1) * length, usual}));
  simulator.Run(e, fit.values, last);
  if (last.end_row <= known) return false;

  const int least = known + std::max(kLeastRows, static_cast<int>((kSlowestGrowth - 1) * length));
  // The forecast is linear, and may be too sure of itself. Then it misses the data.
  std::vector<int> misses(simulator.problem().channels);
  bool strayed = false;
  for (Index i = std::max<Index>(0, covered - kMissesInARow * std::ssize(misses));
       i < last.fitted.size(); ++i) {
    const Measurement& each = record.measurements[last.first + i];
    const double doubtful = kDoubtfulShare * simulator.channels()[each.channel].spread;
    const double miss = std::abs(last.fitted[i] - each.value);
    const bool is_miss =
        miss > 2 * doubtful && miss * fit.tracks[e].weights[last.first + i] > kDeviationsOfMiss;
    misses[each.channel] = is_miss ? misses[each.channel] + 1 : 0;
    const bool strays = misses[each.channel] >= kMissesInARow;
    strayed = strayed || (strays && each.row < least);
    if (each.row < least ||
        (!strays && !strayed && forecast.Deviation(e, last.slopes.row(i)) <= doubtful))
      continue;
    while (i > 0 && record.measurements[last.first + i - 1].row == each.row) --i;
    last.end_row = each.row;
    last.fitted.conservativeResize(i);
    last.slopes.conservativeResize(i, Eigen::NoChange);
  }
  return Split(simulator, e, strayed, fit);
}

}  // namespace

bool GrowHorizon(Simulator& simulator, const Coordinates& coordinates,
                 const std::vector<bool>& fixed, Fit& fit) {
  const Problem& problem = simulator.problem();
  for (std::size_t e = 0; e < fit.tracks.size(); ++e)
    fit.tracks[e] = {{{.slopes = MatrixXd(0, std::ssize(problem.experiments[e].uses))}}};
  Descent descent{fixed, kStageTolerance, kStageTrials, /*has_prior=*/true};
  while (true) {
    std::vector<int> unfinished;
    bool has_learnt = true;
    for (int e = 0; e < std::ssize(fit.tracks); ++e) {
      const std::vector<Segment>& segments = fit.tracks[e].segments;
      if (segments.back().end_row == std::ssize(problem.experiments[e].record.times)) continue;
      unfinished.push_back(e);
      has_learnt = has_learnt && segments.size() > kSegmentsToLearnFrom;
    }
    if (unfinished.empty()) return true;
    if (has_learnt) {
      descent.fixed.assign(fit.values.size(), true);
      descent.window = kSegmentsToFollowWith;
    }
    WeighWithCaution(simulator, fit);
    const Forecast forecast(problem, coordinates, descent, fit);
    for (const int e : unfinished) {
      if (!Extend(simulator, forecast, e, fit)) return false;
    }
    DiscountFarRows(simulator, fit);
    Descend(simulator, coordinates, descent, fit);
  }
}

}  // namespace malkus::calibrate
