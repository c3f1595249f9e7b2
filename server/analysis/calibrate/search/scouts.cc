#include "server/analysis/calibrate/search/scouts.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <memory>
#include <stdexcept>
#include <utility>

#include "server/base/poll.h"
#include "server/engine/solve/batch/batch.h"

namespace malkus::calibrate {
namespace {

// Of one scout's slopes. A group's then take about 130 MB.
constexpr std::size_t kMostSlopesOfScout = 1'000'000;
// Of all starts together. With fewer, the lanes do not repay the time to compile them.
constexpr std::size_t kFewestQuantitiesOfScouts = 1000;
// A batch cannot give up one run, so a group gives up after so many slices. A slice is a few
// thousand steps of all lanes, or one of a run that has left them, and does not depend on the
// clock.
constexpr int kMostSlices = 1000;

absl::StatusOr<std::unique_ptr<solve::Batch>> BatchOf(const Simulator& simulator,
                                                      const Experiment& of) {
  solve::Batch::Plan plan{of.system, of.options};
  plan.options.times = of.record.times;
  for (const Experiment::Use use : of.uses) plan.varied.push_back(use.parameter);
  return solve::Batch::Create(std::move(plan), simulator.cache());
}

// The weighted residuals of all experiments, at many points at once.
class LaneResiduals final : private solve::Batch::Observer {
 public:
  LaneResiduals(const Simulator& simulator, const Fit& guess)
      : simulator_(simulator), guess_(guess) {
    for (const Experiment& each : simulator.problem().experiments) {
      batches_.push_back(*BatchOf(simulator, each));
      count_ += std::ssize(each.record.measurements);
    }
  }
  virtual ~LaneResiduals() = default;

  // A column for each point. It has NaN where a run has not reached its last row in the lanes.
  const MatrixXd& At(std::span<const VectorXd> points) {
    base::NeedMemory(count_ * points.size() * sizeof(double));
    residuals_.setConstant(count_, std::ssize(points), NAN);
    first_ = 0;
    for (experiment_ = 0; experiment_ < batches_.size() && !has_given_up_; ++experiment_) {
      const Experiment& of = simulator_.problem().experiments[experiment_];
      std::vector<double> values;
      for (const VectorXd& each : points) {
        for (const Experiment::Use use : of.uses) values.push_back(each[use.quantity]);
      }
      rows_.assign(points.size(), 0);
      batches_[experiment_]->Start(points.size(), std::move(values));
      has_given_up_ = !Finish(*batches_[experiment_]);
      first_ += std::ssize(of.record.measurements);
    }
    return residuals_;
  }

 private:
  static constexpr int kLeftLanes = -1;

  bool Finish(solve::Batch& batch) {
    using enum solve::Run::Progress;
    for (int slices = 0; slices < kMostSlices;) {
      base::Poll();
      const solve::Run::Progress progress = batch.Advance(*this, /*deadline=*/{});
      if (progress == kFinished) return true;
      slices += progress == kPaused ? 1 : 0;
      absl::Status status;
      if (progress == kNeedsCompilation)
        simulator_.executor().Compile([&] { status = batch.Compile(); });
      if (!status.ok()) throw std::runtime_error(std::string(status.message()));
    }
    return false;
  }

  void Add(std::size_t run, const solve::Rows& rows) override {
    const Record& record = simulator_.problem().experiments[experiment_].record;
    const int first_row = rows_[run];
    if (first_row == kLeftLanes) return;
    rows_[run] += static_cast<int>(rows.count());
    for (int i = record.FirstOf(first_row), end = record.FirstOf(rows_[run]); i < end; ++i) {
      const Measurement& each = record.measurements[i];
      residuals_(first_ + i, static_cast<Index>(run)) =
          guess_.tracks[experiment_].weights[i] *
          (rows.column(1 + each.column)[each.row - first_row] - each.value);
    }
  }
  void Forget(std::size_t run) override {
    rows_[run] = kLeftLanes;
    residuals_(0, static_cast<Index>(run)) = NAN;
  }
  void AddReduced(std::size_t /*run*/, solve::Outputs /*outputs*/) override {}
  void End(std::size_t run, const solve::Statistics& statistics,
           const solve::Failure* failure) override {
    if (failure != nullptr || statistics.stopped) Forget(run);
  }

  const Simulator& simulator_;
  const Fit& guess_;
  std::vector<std::unique_ptr<solve::Batch>> batches_;
  Index count_ = 0;
  bool has_given_up_ = false;
  MatrixXd residuals_;
  // Of the experiment that is under way: its first residual, and the rows of each run so far.
  std::size_t experiment_ = 0;
  Index first_ = 0;
  std::vector<int> rows_;
};

// One start on its way.
struct Walker {
  VectorXd* values;
  VectorXd trial = *values;
  VectorXd residuals;
  MatrixXd normal;  // JᵀJ and Jᵀr, by the coordinates.
  VectorXd gradient;
  double radius = 1;
  int rejections = 0;
  bool is_done = false;
};

class ScoutGroup {
 public:
  ScoutGroup(const Simulator& simulator, const Fit& guess, const Coordinates& coordinates,
             const Descent& descent)
      : quantities_(simulator.problem().quantities),
        coordinates_(coordinates),
        descent_(descent),
        lanes_(simulator, guess),
        // It balances the solver's error against the difference's own.
        nudge_(std::sqrt(simulator.problem().experiments[0].options.rtol) / 10) {
    for (Index j = 0; j < std::ssize(quantities_); ++j) {
      if (descent.fixed.empty() || !descent.fixed[j]) free_.push_back(j);
    }
  }

  void Run(std::vector<Walker> walkers) {
    for (int trials = 0; trials < descent_.most_trials && !walkers.empty(); ++trials) {
      Linearise(Try(walkers));
      for (Walker& each : walkers) each.is_done = each.is_done || !Propose(each);
      std::erase_if(walkers, [](const Walker& each) { return each.is_done; });
    }
  }

 private:
  // Returns those that have moved.
  std::vector<Walker*> Try(std::vector<Walker>& walkers) {
    std::vector<VectorXd> points;
    for (const Walker& each : walkers) points.push_back(each.trial);
    const MatrixXd& found = lanes_.At(points);
    std::vector<Walker*> moved;
    for (Index i = 0; Walker & each : walkers) {
      const auto residuals = found.col(i++);
      if (!residuals.allFinite()) {
        each.is_done = true;
      } else if (each.residuals.size() == 0 ||
                 residuals.squaredNorm() < each.residuals.squaredNorm()) {
        each.residuals = residuals;
        *each.values = each.trial;
        each.radius *= 3;
        each.rejections = 0;
        moved.push_back(&each);
      } else {
        each.radius /= std::ldexp(1, ++each.rejections);
        each.is_done = each.rejections == kMostRejections;
      }
    }
    return moved;
  }

  double Moved(Index j, double value, double step) const {
    return coordinates_.Value(j, coordinates_.Of(j, value) + step);
  }

  void Linearise(const std::vector<Walker*>& walkers) {
    std::vector<VectorXd> points;
    std::vector<double> nudges;
    for (const Walker* each : walkers) {
      for (const Index j : free_) {
        const double value = (*each->values)[j];
        const double up = Moved(j, value, nudge_);
        const bool has_room = up > quantities_[j].lower && up < quantities_[j].upper;
        nudges.push_back(has_room ? nudge_ : -nudge_);
        points.emplace_back(*each->values)[j] = Moved(j, value, nudges.back());
      }
    }
    if (points.empty()) return;
    const MatrixXd& found = lanes_.At(points);
    const Index free = std::ssize(free_);
    for (Index first = 0; Walker * each : walkers) {
      const MatrixXd slopes = (found.middleCols(first, free).colwise() - each->residuals) *
                              VectorXd::Map(&nudges[first], free).cwiseInverse().asDiagonal();
      each->normal.setZero(free, free)
          .selfadjointView<Eigen::Lower>()
          .rankUpdate(slopes.transpose());
      each->gradient = slopes.transpose() * each->residuals;
      each->is_done = !slopes.allFinite();
      first += free;
    }
  }

  // False if there is nothing to gain.
  bool Propose(Walker& walker) const {
    const double variance =
        walker.residuals.squaredNorm() / static_cast<double>(walker.residuals.size());
    MatrixXd normal = walker.normal;
    VectorXd gradient = walker.gradient;
    for (Index f = 0; f < gradient.size(); ++f) {
      // What is pushed against a bound stays there.
      const double value = (*walker.values)[free_[f]];
      const bool is_at_bound =
          value == quantities_[free_[f]].lower || value == quantities_[free_[f]].upper;
      if (!is_at_bound || Moved(free_[f], value, std::copysign(nudge_, -gradient[f])) != value)
        continue;
      gradient[f] = 0;
      normal.row(f).setZero();
      normal.col(f).setZero();
    }
    const auto step_with = [&](double damping) -> VectorXd {
      base::Poll();
      return (normal + damping * MatrixXd::Identity(normal.rows(), normal.cols()))
          .ldlt()
          .solve(-gradient);
    };
    const double tolerance = descent_.tolerance * variance;
    if (!(-gradient.dot(step_with(tolerance)) > tolerance)) return false;
    VectorXd step = step_with(variance / walker.radius);
    while (step.cwiseAbs().maxCoeff() > kLongestStep)
      step = step_with(variance / (walker.radius /= 4));
    for (Index f = 0; const Index j : free_)
      walker.trial[j] = Moved(j, (*walker.values)[j], step[f++]);
    return step.allFinite();
  }

  const std::vector<Quantity>& quantities_;
  const Coordinates& coordinates_;
  const Descent& descent_;
  LaneResiduals lanes_;
  double nudge_;  // In the coordinates.
  std::vector<Index> free_;
};

}  // namespace

bool SuitsScouts(const Simulator& simulator, int starts) {
  const Problem& problem = simulator.problem();
  if (problem.is_stated() || simulator.statistics().solver != "taylor") return false;
  if (starts < kScoutsInGroup || starts * problem.quantities.size() < kFewestQuantitiesOfScouts)
    return false;
  std::size_t slopes = 0;
  for (const Experiment& each : problem.experiments)
    slopes += each.record.measurements.size() * problem.quantities.size();
  return slopes <= kMostSlopesOfScout &&
         std::ranges::all_of(problem.experiments, [&](const Experiment& each) {
           const auto batch = BatchOf(simulator, each);
           return batch.ok() && (*batch)->lanes() > 1;
         });
}

void Scout(const Simulator& simulator, const Fit& guess, const Coordinates& coordinates,
           const Descent& descent, std::span<VectorXd> starts) {
  std::vector<Walker> walkers;
  for (VectorXd& values : starts) {
    // No factor leads to a value of the other sign.
    bool is_reached = true;
    for (Index j = 0; j < values.size(); ++j)
      is_reached &= std::isfinite(coordinates.Of(j, values[j]));
    if (is_reached) walkers.push_back({&values});
  }
  ScoutGroup(simulator, guess, coordinates, descent).Run(std::move(walkers));
}

}  // namespace malkus::calibrate
