#include "server/analysis/calibrate/search/linearisation.h"

#include <Eigen/QR>
#include <algorithm>

#include "server/base/poll.h"

namespace malkus::calibrate {
namespace {

// Rows are taken in so many at a time, which fit the CPU's cache.
constexpr Index kRowsAtOnce = 512;

MatrixXd Stacked(const MatrixXd& top, const MatrixXd& bottom) {
  MatrixXd both(top.rows() + bottom.rows(), top.cols());
  both.topRows(top.rows()) = top;
  both.bottomRows(bottom.rows()) = bottom;
  return both;
}

}  // namespace

MatrixXd Triangle(const MatrixXd& a) {
  const Index width = a.cols();
  MatrixXd r(0, width);
  const Index step = std::max(kRowsAtOnce, width);
  for (Index first = 0; first < a.rows(); first += step) {
    base::Poll();
    MatrixXd block = Stacked(r, a.middleRows(first, std::min(step, a.rows() - first)));
    const Eigen::HouseholderQR<Eigen::Ref<MatrixXd>> in_place(block);
    r = block.topRows(std::min(width, block.rows())).triangularView<Eigen::Upper>();
  }
  return Stacked(r, MatrixXd::Zero(width - r.rows(), width));
}

Terms Reduce(const Problem& problem, const Fit& fit, int experiment, const Segment& segment) {
  if (fit.weighing != Fit::Weighing::kByWeights) {
    const auto [rows, remainder] = TermsOfMeasurements(problem, fit, experiment, segment);
    return {Triangle(rows), remainder};
  }
  const Record& record = problem.experiments[experiment].record;
  const Index count = segment.fitted.size();
  MatrixXd rows(count, segment.slopes.cols() + 1);
  rows.leftCols(segment.slopes.cols()) = segment.slopes;
  for (Index i = 0; i < count; ++i)
    rows(i, rows.cols() - 1) = segment.fitted[i] - record.measurements[segment.first + i].value;
  return {
      Triangle(fit.tracks[experiment].weights.segment(segment.first, count).asDiagonal() * rows)};
}

Reductions ReduceAll(const Problem& problem, const Fit& fit, std::size_t window) {
  Reductions all;
  for (int e = 0; e < std::ssize(fit.tracks); ++e) {
    const std::vector<Segment>& segments = fit.tracks[e].segments;
    all.emplace_back(segments.size());
    for (std::size_t k = segments.size() - std::min(window, segments.size()); k < segments.size();
         ++k)
      all[e][k] = Reduce(problem, fit, e, segments[k]);
  }
  return all;
}

Linearisation::Linearisation(const Problem& problem, const Fit& fit, std::size_t window,
                             const Reductions& reductions)
    : problem_(problem), nodes_(fit.tracks.size()) {
  const Index total = fit.values.size();
  Index rows_in_all = 0;
  for (const Experiment& each : problem.experiments) rows_in_all += std::ssize(each.uses) + 1;
  MatrixXd all = MatrixXd::Zero(rows_in_all, total + 1);
  for (Index e = 0, row = 0; e < std::ssize(fit.tracks); ++e) {
    const Experiment& experiment = problem.experiments[e];
    const Fit::Track& track = fit.tracks[e];
    const Index q = std::ssize(experiment.uses);
    MatrixXd carried(0, q + 1);  // Over the next node, the quantities and the residual.
    const std::size_t count = track.segments.size();
    for (std::size_t k = count - std::min(window, count); k < count; ++k) {
      const Segment& segment = track.segments[k];
      const Index own = carried.cols() - q - 1;
      const Index next = k + 1 < count ? track.sizes.size() : 0;
      const MatrixXd& data = reductions[e][k].rows;
      MatrixXd block = MatrixXd::Zero(carried.rows() + data.rows() + next, own + next + q + 1);
      auto known = block.topRows(carried.rows());
      known.leftCols(own) = carried.leftCols(own);
      known.rightCols(q + 1) = carried.rightCols(q + 1);
      block.middleRows(carried.rows(), data.rows()) << data.middleCols(q, own),
          MatrixXd::Zero(data.rows(), next), data.leftCols(q), data.rightCols(1);
      if (next > 0) {
        auto defect = block.bottomRows(next);
        defect << segment.end_slopes.middleCols(q, own), -MatrixXd::Identity(next, next),
            segment.end_slopes.leftCols(q), segment.end - track.segments[k + 1].node;
        defect.array().colwise() /= fit.slack * track.sizes.array();
      }
      const MatrixXd r = Triangle(block);
      if (own > 0) nodes_[e].emplace_back(r.topRows(own));
      gain_of_nodes_ += r.topRightCorner(own, 1).squaredNorm();
      carried = r.bottomRightCorner(next + q + 1, next + q + 1);
    }
    for (Index j = 0; j < q; ++j)
      all.block(row, experiment.uses[j].quantity, carried.rows(), 1) = carried.col(j);
    all.block(row, total, carried.rows(), 1) = carried.col(q);
    row += carried.rows();
  }
  if (fit.weighing != Fit::Weighing::kByWeights)
    all = Stacked(all, TermsOfPriors(problem, fit, fit.values).rows);
  triangle_ = Triangle(all);
}

std::pair<VectorXd, double> Linearisation::Project(int experiment, const VectorXd& slopes) const {
  const std::vector<Experiment::Use>& uses = problem_.experiments[experiment].uses;
  VectorXd own = slopes.head(std::ssize(uses));
  double variance = 0;
  if (!nodes_[experiment].empty()) {
    const MatrixXd& rows = nodes_[experiment].back();
    const Index size = rows.rows();
    const VectorXd whitened =
        rows.leftCols(size).triangularView<Eigen::Upper>().transpose().solve(slopes.tail(size));
    own -= rows.middleCols(size, own.size()).transpose() * whitened;
    variance = whitened.squaredNorm();
  }
  VectorXd all = VectorXd::Zero(triangle_.cols() - 1);
  for (Index j = 0; j < own.size(); ++j) all[uses[j].quantity] = own[j];
  return {all, variance};
}

MatrixXd Linearisation::Jacobian(int experiment, const Fit::Track& track) const {
  const Index q = std::ssize(problem_.experiments[experiment].uses);
  MatrixXd jacobian(track.weights.size(), q);
  MatrixXd follows(0, q);  // The node of the segment after.
  for (std::size_t k = track.segments.size(); k-- > 0;) {
    const Segment& segment = track.segments[k];
    auto rows = jacobian.middleRows(segment.first, segment.fitted.size());
    rows = segment.slopes.leftCols(q);
    if (k == 0) break;
    const MatrixXd& node = nodes_[experiment][k - 1];
    const Index size = node.rows();
    const MatrixXd push =
        node.middleCols(size + follows.rows(), q) + node.middleCols(size, follows.rows()) * follows;
    follows = -node.leftCols(size).triangularView<Eigen::Upper>().solve(push);
    rows += segment.slopes.rightCols(size) * follows;
  }
  return track.weights.asDiagonal() * jacobian;
}

}  // namespace malkus::calibrate
