#include "server/analysis/calibrate/search/readout.h"

#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "server/base/poll.h"
#include "server/engine/system/tangents.h"

namespace malkus::calibrate {
namespace {

// Its square is still a double.
constexpr double kLeastDeviation = 1e-150;

// Computes the readings of one trace.
class TraceReader {
 public:
  TraceReader(const Problem& problem, const Experiment& experiment, const VectorXd& values,
              const Trace& trace)
      : problem_(problem), values_(values), trace_(trace), places_(values.size()) {
    for (int j = 0; const Experiment::Use use : experiment.uses) places_[use.quantity] = j++;
  }

  // Its slopes are by the experiment's quantities.
  double Read(int number, int row, VectorXd& slopes) {
    base::Poll();
    const auto& [which, arguments] = problem_.readings[number];
    const Formula& formula = problem_.formulas[which];
    const std::vector<double>& cells = trace_.rows[row];
    expr::Evaluator& results = EvaluatorOf(which);
    results.Evaluate([&](const expr::Node& leaf) -> std::span<const double> {
      const auto& [kind, index, given] = arguments[leaf.payload];
      return {kind == Source::Kind::kQuantity ? values_.data() + index
              : kind == Source::Kind::kColumn ? &cells[index]
              : kind == Source::Kind::kTime   ? &trace_.times[row]
                                              : &given,
              1};
    });
    slopes.setZero();
    const int directions = static_cast<int>(trace_.quantities.size());
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      const double partial = results[formula.partials[k]][0];
      if (arguments[k].kind == Source::Kind::kQuantity)
        slopes[places_[arguments[k].index]] += partial;
      if (arguments[k].kind != Source::Kind::kColumn) continue;
      for (int j = 0; j < directions; ++j) {
        const double tangent =
            cells[engine::TangentIndex(trace_.columns, directions, arguments[k].index, 1, 0, j)];
        if (tangent != 0) slopes[places_[trace_.quantities[j]]] += partial * tangent;
      }
    }
    return results[formula.value][0];
  }

 private:
  expr::Evaluator& EvaluatorOf(int which) {
    if (const auto found = evaluators_.find(which); found != evaluators_.end())
      return found->second;
    const Formula& formula = problem_.formulas[which];
    std::vector<expr::NodeId> roots = formula.partials;
    roots.push_back(formula.value);
    return evaluators_.try_emplace(which, formula.graph, roots).first->second;
  }

  const Problem& problem_;
  const VectorXd& values_;
  const Trace& trace_;
  std::vector<int> places_;
  absl::flat_hash_map<int, expr::Evaluator> evaluators_;
};

}  // namespace

std::optional<solve::Failure> ReadOut(const Problem& problem, const Experiment& experiment,
                                      const Record& record, const VectorXd& values,
                                      const Trace& trace, Segment& segment) {
  std::optional<solve::Failure> failure = trace.failure;
  const auto cut = [&](int end_row) {
    segment.end_row = end_row;
    const Index count = record.FirstOf(end_row);
    base::NeedMemory(2 * count * experiment.uses.size() * sizeof(double));
    for (VectorXd* each : {&segment.fitted, &segment.deviations}) each->conservativeResize(count);
    for (MatrixXd* each : {&segment.slopes, &segment.deviation_slopes})
      each->conservativeResize(count, std::ssize(experiment.uses));
  };
  cut(static_cast<int>(trace.rows.size()));
  segment.ended = trace.ended;
  TraceReader reader(problem, experiment, values, trace);
  VectorXd slopes(segment.slopes.cols());
  for (Index i = 0; i < segment.fitted.size(); ++i) {
    const Measurement& each = record.measurements[i];
    const Observable& observable = problem.observables[each.channel];
    const double value = reader.Read(each.column, each.row, slopes);
    segment.fitted[i] = OnScale(observable.scale, value);
    segment.slopes.row(i) = SlopeOfScale(observable.scale, value) * slopes;
    // A point of a curve may be undefined.
    if (each.noise < 0) continue;
    const double deviation = segment.deviations[i] = reader.Read(each.noise, each.row, slopes);
    segment.deviation_slopes.row(i) = slopes / deviation;
    std::string fault;
    if (!std::isfinite(segment.fitted[i])) {
      fault = absl::StrFormat("the observable %s is %g%s", observable.name, value,
                              value <= 0 && std::isfinite(value) ? ", which has no logarithm" : "");
    } else if (!(deviation > kLeastDeviation && std::isfinite(deviation))) {
      fault =
          absl::StrFormat("the noise of %s is %g, but must be above 0", observable.name, deviation);
    }
    if (fault.empty()) continue;
    failure = {record.times[each.row], observable.name, fault};
    cut(each.row);
    break;
  }
  return failure;
}

}  // namespace malkus::calibrate
