#include "server/analysis/calibrate/search/descent.h"

#include <ceres/cost_function.h>
#include <ceres/normal_prior.h>
#include <ceres/problem.h>
#include <ceres/solver.h>
#include <glog/logging.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <utility>

#include "server/analysis/calibrate/search/linearisation.h"
#include "server/analysis/calibrate/search/secant.h"
#include "server/analysis/calibrate/search/weights.h"

namespace malkus::calibrate {
namespace {

// A gain below this, in variances, is a tenth of a standard error. The solver's own error may hide
// it.
constexpr double kGainThatMatters = 0.01;
// Under chaos the sum is rough. So many trials that gain less than a variance have reached that.
constexpr int kTrialsOnRoughGround = 6;
// A likelihood often has its optimum at infinity, where each step promises much and gains nothing.
// So many trials that gain less than that many variances are on their way there.
constexpr int kTrialsOnFlatGround = 25;
constexpr double kGainOnFlatGround = 1e-3;
// The normal equations square the condition, so they serve only where QR would be slow.
constexpr int kMostForDenseSteps = 200;
// A residual that lies on the kink of Laplace's law is slow to leave it. So the kink is rounded off
// at first, by this many spreads, and sharpened by that factor at a time.
constexpr double kFirstRounding = 0.1;
constexpr double kSharpening = 10;

using RowMajor = Eigen::Map<Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

// One call of Ceres, in which the same quantities are free.
class Stage final : public ceres::IterationCallback {
 public:
  Stage(Simulator& simulator, const Coordinates& coordinates, const Descent& descent, Fit& fit,
        std::vector<bool> held, int& trials);

  // False if it has stopped for other quantities to be held.
  bool Solve();
  ceres::CallbackReturnType operator()(const ceres::IterationSummary& summary) override;

  const std::vector<bool>& pinned() const { return pinned_; }

 private:
  class SegmentCost;
  class PriorCost;

  bool Assess();

  Simulator& simulator_;
  const Coordinates& coordinates_;
  const Descent& descent_;
  Fit& fit_;
  const std::vector<bool> held_;
  int& trials_;
  Reductions reductions_;  // Of the fit.
  std::vector<Index> free_;
  std::vector<Index> places_;  // Of each quantity among those, or -1.
  VectorXd point_;
  std::optional<Secant> secant_;
  std::vector<bool> pinned_;  // Fixed, or pushed against a bound.
  double variance_ = 1;
  double gain_ = 0;
  bool has_run_ = false;  // In this iteration.
  int rejections_ = 0;
  int gained_at_ = trials_;                // When the steps last added up to enough,
  double gained_ = 0;                      // and what they have gained since.
  std::optional<solve::Failure> failure_;  // Of a trial since the last good step.
  std::exception_ptr thrown_;
};

// Its blocks are the free coordinates if there are any, its node and the next. Its residuals are
// the segment's triangle, the root of the remainder, and the defect. Every trial runs with its
// slopes, since most are accepted.
class Stage::SegmentCost final : public ceres::CostFunction {
 public:
  SegmentCost(Stage& stage, int experiment, std::size_t index)
      : stage_(stage),
        experiment_(experiment),
        of_(stage.simulator_.problem().experiments[experiment]),
        track_(stage.fit_.tracks[experiment]),
        accepted_(track_.segments[index]),
        accepted_reduced_(stage.reductions_[experiment][index]),
        own_(accepted_.node.size()),
        next_(accepted_.has_next ? track_.sizes.size() : 0),
        values_(stage.fit_.values),
        reduced_(stage.reductions_[experiment][index]) {
    for (const Index size : {std::ssize(stage.free_), own_, next_}) {
      if (size > 0) mutable_parameter_block_sizes()->push_back(static_cast<int>(size));
    }
    set_num_residuals(static_cast<int>(reduced_.rows.rows() + next_ + 1));
  }

  // Ceres must not see an exception.
  bool Evaluate(const double* const* blocks, double* residuals, double** jacobians) const override {
    try {
      return !stage_.thrown_ && Compute(blocks, residuals, jacobians);
    } catch (...) {
      stage_.thrown_ = std::current_exception();
      return false;
    }
  }

 private:
  // False if there is no run there.
  bool Try(const double* coordinates, const double* node) const {
    VectorXd inputs(std::ssize(stage_.free_) + own_);
    inputs << VectorXd::Map(coordinates, std::ssize(stage_.free_)), VectorXd::Map(node, own_);
    // The first call is at the fit itself.
    if (inputs_.size() == 0) inputs_ = inputs;
    if (inputs == inputs_) return is_good_;
    for (Index f = 0; const Index j : stage_.free_) {
      const double from = stage_.coordinates_.Of(j, stage_.fit_.values[j]);
      if (std::abs(coordinates[f++] - from) > kLongestStep) return false;
    }
    inputs_ = inputs;
    for (Index f = 0; const Index j : stage_.free_)
      values_[j] = stage_.coordinates_.Value(j, coordinates[f++]);
    trial_ = {accepted_.first_row, accepted_.end_row, VectorXd(own_), accepted_.has_next};
    if (own_ > 0) trial_->node = VectorXd::Map(node, own_).cwiseProduct(track_.sizes);
    stage_.has_run_ = true;
    const auto failure = stage_.simulator_.Run(experiment_, values_, *trial_);
    if (failure) stage_.failure_ = failure;
    if (!failure) reduced_ = Reduce(stage_.simulator_.problem(), stage_.fit_, experiment_, *trial_);
    return is_good_ = !failure && reduced_.rows.allFinite() && trial_->end_slopes.allFinite();
  }

  bool Compute(const double* const* blocks, double* residuals, double** jacobians) const {
    const Index free = std::ssize(stage_.free_);
    const int own_block = free > 0 ? 1 : 0;
    const int next_block = own_block + (own_ > 0 ? 1 : 0);
    if (!Try(blocks[0], own_ > 0 ? blocks[own_block] : blocks[0])) return false;
    const Segment& segment = trial_ ? *trial_ : accepted_;
    const Index q = std::ssize(of_.uses);
    const double weight = 1 / stage_.fit_.slack;
    MatrixXd rows = MatrixXd::Zero(num_residuals(), reduced_.rows.cols());
    rows.topRows(reduced_.rows.rows()) = reduced_.rows;
    rows(reduced_.rows.rows(), rows.cols() - 1) = std::sqrt(reduced_.remainder);
    if (next_ > 0) {
      auto defect = rows.bottomRows(next_);
      defect << segment.end_slopes, segment.end;
      defect.array().colwise() *= weight / track_.sizes.array();
      defect.rightCols(1) -= weight * VectorXd::Map(blocks[next_block], next_);
    }
    VectorXd::Map(residuals, rows.rows()) = rows.rightCols(1);
    if (jacobians == nullptr) return true;

    const auto block = [&](int which, Index size) {
      return RowMajor(jacobians[which], rows.rows(), size).setZero();
    };
    if (free > 0) {
      RowMajor by_coordinates = block(0, free);
      for (Index j = 0; j < q; ++j) {
        const int quantity = of_.uses[j].quantity;
        if (stage_.places_[quantity] < 0) continue;
        by_coordinates.col(stage_.places_[quantity]) =
            rows.col(j) * stage_.coordinates_.Slope(quantity, values_[quantity]);
      }
    }
    if (own_ > 0 && jacobians[own_block] != nullptr)
      block(own_block, own_) = rows.middleCols(q, own_) * track_.sizes.asDiagonal();
    if (next_ > 0) block(next_block, next_).bottomRows(next_).diagonal().setConstant(-weight);
    // Ceres asks for slopes only where it has accepted a step.
    if (trial_) {
      accepted_ = *std::exchange(trial_, std::nullopt);
      accepted_reduced_ = reduced_;
    }
    stage_.fit_.values = values_;
    return true;
  }

  Stage& stage_;
  int experiment_;
  const Experiment& of_;
  Fit::Track& track_;
  Segment& accepted_;
  Terms& accepted_reduced_;
  Index own_;
  Index next_;
  // Of the last trial.
  mutable VectorXd inputs_;
  mutable VectorXd values_;
  mutable Terms reduced_;
  mutable std::optional<Segment> trial_;
  mutable bool is_good_ = true;
};

// The priors of a problem that states its noise, the root of their remainder, and the secant's
// rows. Its block is the free coordinates.
class Stage::PriorCost final : public ceres::CostFunction {
 public:
  explicit PriorCost(const Stage& stage) : stage_(stage) {
    mutable_parameter_block_sizes()->push_back(static_cast<int>(stage.free_.size()));
    set_num_residuals(static_cast<int>(TermsAt(stage.fit_.values).rows.rows() + 1 +
                                       (stage.secant_ ? stage.free_.size() : 0)));
  }

  bool Evaluate(const double* const* blocks, double* residuals, double** jacobians) const override {
    VectorXd values = stage_.fit_.values;
    for (Index f = 0; const Index j : stage_.free_)
      values[j] = stage_.coordinates_.Value(j, blocks[0][f++]);
    const auto [rows, remainder] = TermsAt(values);
    VectorXd::Map(residuals, num_residuals()).setZero().head(rows.rows()) = rows.rightCols(1);
    residuals[rows.rows()] = std::sqrt(remainder);
    if (jacobians != nullptr) {
      RowMajor slopes = RowMajor(jacobians[0], num_residuals(), std::ssize(stage_.free_)).setZero();
      for (Index f = 0; const Index j : stage_.free_)
        slopes.col(f++).head(rows.rows()) = rows.col(j) * stage_.coordinates_.Slope(j, values[j]);
      if (stage_.secant_) slopes.bottomRows(slopes.cols()) = stage_.secant_->rows();
    }
    return rows.allFinite();
  }

 private:
  Terms TermsAt(const VectorXd& values) const {
    return TermsOfPriors(stage_.simulator_.problem(), stage_.fit_, values);
  }

  const Stage& stage_;
};

Stage::Stage(Simulator& simulator, const Coordinates& coordinates, const Descent& descent, Fit& fit,
             std::vector<bool> held, int& trials)
    : simulator_(simulator),
      coordinates_(coordinates),
      descent_(descent),
      fit_(fit),
      held_(std::move(held)),
      trials_(trials),
      reductions_(ReduceAll(simulator.problem(), fit, descent.window)) {
  for (Index j = 0; j < fit.values.size(); ++j) {
    places_.push_back(held_[j] ? -1 : std::ssize(free_));
    if (!held_[j]) free_.push_back(j);
  }
  point_.resize(std::ssize(free_));
  for (Index f = 0; const Index j : free_) point_[f++] = coordinates.Of(j, fit.values[j]);
  // A kink would pass for a curvature.
  if (descent.uses_secant && !HasLaplaceTerms(simulator.problem())) secant_.emplace(point_.size());
}

// Finds the quantities that are pinned, and what the others could gain. True if that is enough to
// go on with the same ones.
bool Stage::Assess() {
  const Problem& problem = simulator_.problem();
  const Linearisation linear(problem, fit_, descent_.window, reductions_);
  const MatrixXd& r = linear.triangle();
  const Index total = fit_.values.size();
  double count = 0;
  ForEachFitted(problem, fit_, [&](int, int, const Measurement&, double) { ++count; });
  const bool is_stated = fit_.weighing == Fit::Weighing::kAsStated;
  if (is_stated) WeighByLikelihood(simulator_, fit_);
  const double solver_error = SolverError(problem, fit_);
  variance_ = descent_.has_prior ? 1 : (SumOfSquares(problem, fit_) + solver_error) / count;
  variance_ = std::max(variance_, is_stated ? 1 : 1e-30);
  const double tolerance = descent_.tolerance * variance_ + 1e-2 * solver_error;

  // A step much longer than 1 is no promise, so each coordinate has a slight prior of its own.
  const Index free = std::ssize(free_);
  MatrixXd rows = MatrixXd::Zero(total + (secant_ ? 2 : 1) * free, free + 1);
  VectorXd point(free);
  rows.topRightCorner(total, 1) = r.topRightCorner(total, 1);
  pinned_ = descent_.fixed;
  pinned_.resize(total);
  bool pins_more = false;
  for (Index j = 0; j < total; ++j) {
    const double value = fit_.values[j];
    const double slope = coordinates_.Slope(j, value);
    const double prior = descent_.has_prior ? coordinates_.Of(j, value) : 0;
    const double gradient = r.col(j).dot(r.col(total)) + prior / slope;
    pinned_[j] = pinned_[j] || (value == problem.quantities[j].lower && gradient >= 0) ||
                 (value == problem.quantities[j].upper && gradient <= 0);
    if (held_[j]) continue;
    pins_more = pins_more || pinned_[j];
    rows.col(places_[j]).head(total) = slope * r.col(j).head(total);
    rows(total + places_[j], places_[j]) = descent_.has_prior ? 1 : std::sqrt(tolerance);
    rows(total + places_[j], free) = prior;
    if (secant_) point[places_[j]] = coordinates_.Of(j, value);
  }
  if (secant_) {
    secant_->MoveTo(point, rows.topLeftCorner(total, free), rows.topRightCorner(total, 1));
    rows.bottomLeftCorner(free, free) = secant_->rows();
  }
  gain_ = linear.gain_of_nodes() + Triangle(rows).topRightCorner(free, 1).squaredNorm();
  return !pins_more && gain_ > tolerance;
}

ceres::CallbackReturnType Stage::operator()(const ceres::IterationSummary& summary) try {
  if (thrown_) return ceres::SOLVER_ABORT;
  if (summary.iteration == 0) return ceres::SOLVER_CONTINUE;
  const bool has_run = std::exchange(has_run_, false);
  trials_ += has_run ? 1 : 0;
  const bool is_stated = fit_.weighing == Fit::Weighing::kAsStated;
  bool goes_on = trials_ < descent_.most_trials;
  if (summary.step_is_successful) {
    // Steps that only creep up to where the model fails are still blocked by it.
    if (2 * summary.cost_change > kGainThatMatters * gain_) failure_.reset();
    rejections_ = 0;
    if (descent_.watch) descent_.watch(fit_);
    goes_on = Assess() && goes_on;
    gained_ += summary.cost_change;
    if (2 * gained_ > (is_stated ? kGainOnFlatGround : 1) * variance_) {
      gained_ = 0;
      gained_at_ = trials_;
    }
  } else if (has_run) {
    goes_on =
        goes_on && ++rejections_ < (gain_ < kGainThatMatters * variance_ ? 2 : kMostRejections);
  }
  if (fit_.has_nodes() && trials_ - gained_at_ >= kTrialsOnRoughGround) goes_on = false;
  if (is_stated && trials_ - gained_at_ >= kTrialsOnFlatGround) goes_on = false;
  return goes_on ? ceres::SOLVER_CONTINUE : ceres::SOLVER_TERMINATE_SUCCESSFULLY;
} catch (...) {
  thrown_ = std::current_exception();
  return ceres::SOLVER_ABORT;
}

bool Stage::Solve() {
  fit_.ending = Fit::Ending::kConverged;
  if (!Assess()) return pinned_ == held_;
  ceres::Problem problem;
  std::vector<std::vector<VectorXd>> nodes(fit_.tracks.size());
  for (int e = 0; e < std::ssize(fit_.tracks); ++e) {
    const auto& [segments, weights, sizes] = fit_.tracks[e];
    const std::size_t first = segments.size() - std::min(descent_.window, segments.size());
    nodes[e].resize(segments.size() + 1);
    for (std::size_t k = std::max<std::size_t>(first, 1); k < segments.size(); ++k)
      nodes[e][k] = segments[k].node.cwiseQuotient(sizes);
    for (std::size_t k = first; k < segments.size(); ++k) {
      std::vector<double*> blocks;
      for (VectorXd* each : {&point_, &nodes[e][k], &nodes[e][k + 1]}) {
        if (each->size() > 0) blocks.push_back(each->data());
      }
      if (!blocks.empty()) problem.AddResidualBlock(new SegmentCost(*this, e, k), nullptr, blocks);
    }
    if (first > 0) problem.SetParameterBlockConstant(nodes[e][first].data());
  }
  const Index free = point_.size();
  if (descent_.has_prior && free > 0) {
    problem.AddResidualBlock(
        new ceres::NormalPrior(MatrixXd::Identity(free, free), VectorXd::Zero(free)), nullptr,
        point_.data());
  }
  if (fit_.weighing == Fit::Weighing::kAsStated && free > 0)
    problem.AddResidualBlock(new PriorCost(*this), nullptr, point_.data());
  for (int f = 0; const Index j : free_) {
    const Quantity& quantity = simulator_.problem().quantities[j];
    const auto [low, high] =
        std::minmax({coordinates_.Of(j, quantity.lower), coordinates_.Of(j, quantity.upper)});
    if (std::isfinite(low)) problem.SetParameterLowerBound(point_.data(), f, low);
    if (std::isfinite(high)) problem.SetParameterUpperBound(point_.data(), f, high);
    ++f;
  }

  ceres::Solver::Options options;
  options.linear_solver_type = !fit_.has_nodes() || problem.NumParameters() <= kMostForDenseSteps
                                   ? ceres::DENSE_QR
                                   : ceres::SPARSE_NORMAL_CHOLESKY;
  // The coordinates are scaled already. Marquardt's own scaling would set free just those that the
  // data hardly feel.
  options.jacobi_scaling = false;
  options.min_lm_diagonal = options.max_lm_diagonal = variance_;
  options.initial_trust_region_radius = 1;
  options.function_tolerance = options.gradient_tolerance = options.parameter_tolerance = 0;
  options.max_num_iterations = 20 * descent_.most_trials;
  options.max_num_line_search_step_size_iterations = 0;
  options.logging_type = ceres::SILENT;
  options.callbacks = {this};
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  if (thrown_) std::rethrow_exception(thrown_);

  // A minimum on a kink, or at infinity, leaves a gain that no step can have.
  if (gain_ > variance_ && failure_) {
    fit_.ending = Fit::Ending::kBlocked;
    fit_.obstacle = *failure_;
  } else if (gain_ > variance_ && trials_ >= descent_.most_trials) {
    fit_.ending = Fit::Ending::kExhausted;
  }
  return pinned_ == held_;
}

// Ceres only cuts a step off at a bound, and then crawls along it. So a quantity that is pushed
// against one is held there, until the others have converged.
void DescendInStages(Simulator& simulator, const Coordinates& coordinates, const Descent& descent,
                     Fit& fit) {
  std::vector<bool> held = descent.fixed;
  held.resize(fit.values.size());
  for (int trials = 0; trials < descent.most_trials; ++trials) {
    Stage stage(simulator, coordinates, descent, fit, held, trials);
    if (stage.Solve()) return;
    held = stage.pinned();
  }
}

}  // namespace

void Descend(Simulator& simulator, const Coordinates& coordinates, const Descent& descent,
             Fit& fit) {
  [[maybe_unused]] static const int quiet = FLAGS_minloglevel = google::GLOG_FATAL;
  const bool has_kinks =
      fit.weighing == Fit::Weighing::kAsStated && HasLaplaceTerms(simulator.problem());
  for (fit.rounding = kFirstRounding;; fit.rounding /= kSharpening) {
    DescendInStages(simulator, coordinates, descent, fit);
    if (!has_kinks || fit.rounding < kSharpening * descent.tolerance) return;
  }
}

}  // namespace malkus::calibrate
