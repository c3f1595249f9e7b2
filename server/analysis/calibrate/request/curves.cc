#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "server/analysis/calibrate/request/findings.h"
#include "server/engine/expr/text.h"

namespace malkus::calibrate {
namespace {

using Curves = google::protobuf::RepeatedPtrField<v1::Curve>;

// Of all curves together, and the most and the fewest for one. A reply then stays near a megabyte.
constexpr std::size_t kPointsInAll = 16'000;
constexpr std::size_t kMostPoints = 4000;
constexpr std::size_t kFewestPoints = 20;
constexpr std::size_t kPointsOfSmoothCurve = 400;

std::size_t PointsOfCurve(const Problem& problem) {
  return std::clamp(kPointsInAll / (problem.experiments.size() * problem.channels), kFewestPoints,
                    kMostPoints);
}

// The measurements of one channel in one experiment, but for those of the steady state.
struct Course {
  std::size_t count = 0;
  std::size_t seen = 0;
  Measurement first;
  bool has_two_times = false;
  bool has_two_readings = false;  // Then no one line goes through them.
  v1::Curve* curve = nullptr;
};

// A measurement that is part of no course in time.
struct Point {
  int experiment = 0;
  double measured = 0;
  double fitted = 0;
};
using Points = std::map<std::pair<int, double>, std::vector<Point>>;  // By channel and time.

// Returns the courses by their channels.
std::map<int, Course> AddCourses(const Setup& setup, const Fit& fit, int e, Curves& curves,
                                 Points& points) {
  const Problem& problem = setup.problem;
  const Record& record = problem.experiments[e].record;
  std::map<int, Course> courses;
  for (const Measurement& each : record.measurements) {
    if (std::isinf(record.times[each.row])) continue;
    Course& course = courses[each.channel];
    if (course.count++ == 0) course.first = each;
    course.has_two_times |= each.row != course.first.row;
    course.has_two_readings |= each.column != course.first.column;
  }
  std::erase_if(
      courses, [&](const auto& each) { return problem.is_stated() && !each.second.has_two_times; });
  for (auto& [channel, course] : courses) {
    course.curve = curves.Add();
    course.curve->set_dataset(problem.experiments[e].name);
    course.curve->set_column(setup.channels[channel]);
  }
  const std::size_t most = PointsOfCurve(problem);
  for (const Segment& segment : fit.tracks[e].segments) {
    for (Index i = 0; i < segment.fitted.size(); ++i) {
      const Measurement& each = record.measurements[segment.first + i];
      const Scale scale = problem.ScaleOf(each.channel);
      const Point point{e, OffScale(scale, each.value), OffScale(scale, segment.fitted[i])};
      const double t = record.times[each.row];
      const auto found = courses.find(each.channel);
      if (found == courses.end() || std::isinf(t)) {
        points[{each.channel, t}].push_back(point);
      } else if (Course& course = found->second;
                 course.seen++ % ((course.count + most - 1) / most) == 0) {
        course.curve->add_t(t);
        course.curve->add_measured(point.measured);
        course.curve->add_fitted(point.fitted);
      }
    }
  }
  return courses;
}

// The only number that differs between the points' conditions, as a dose does, if there is one.
std::string AxisOf(const Setup& setup, const std::vector<Point>& points) {
  std::vector<std::string> differing;
  for (const auto& [name, first] : setup.settings[points[0].experiment]) {
    std::set<double> values;
    for (const Point& each : points) {
      const auto found = setup.settings[each.experiment].find(name);
      values.insert(found == setup.settings[each.experiment].end() ? HUGE_VAL : found->second);
    }
    if (values.size() > 1) differing.push_back(values.contains(HUGE_VAL) ? "" : name);
  }
  return differing.size() == 1 ? differing[0] : "";
}

void AddAcrossConditions(const Setup& setup, Points& all, Curves& curves) {
  for (auto& [key, points] : all) {
    const std::string axis = AxisOf(setup, points);
    const auto place = [&](const Point& each) -> double {
      return axis.empty() ? each.experiment + 1 : setup.settings[each.experiment].at(axis);
    };
    std::ranges::stable_sort(points, {}, place);
    v1::Curve& curve = *curves.Add();
    curve.set_column(setup.channels[key.first]);
    curve.set_dataset(std::isinf(key.second) ? "the steady state"
                                             : expr::Cat("the conditions at t = ", key.second));
    curve.set_axis(axis.empty() ? "condition" : axis);
    for (std::size_t i = 0; i < points.size();
         i += (points.size() + kMostPoints - 1) / kMostPoints) {
      curve.add_t(place(points[i]));
      curve.add_measured(points[i].measured);
      curve.add_fitted(points[i].fitted);
    }
  }
}

// An even grid over each segment, on which every course with one line is "measured".
Record GridOver(const Experiment& experiment, const std::map<int, Course>& courses,
                std::size_t points, std::vector<Segment>& segments) {
  const std::vector<double>& times = experiment.record.times;
  const double span = experiment.options.t_end - experiment.options.t_start;
  Record grid{{experiment.options.t_start}};
  for (Segment& each : segments) {
    const double from = grid.times.back();
    const double to = std::min(times[each.end_row - 1], experiment.options.t_end);
    const int count =
        to > from ? static_cast<int>(std::ceil((to - from) / span * static_cast<double>(points)))
                  : 0;
    each.first_row = each.first_row == 0 ? 0 : static_cast<int>(grid.times.size());
    for (int i = 1; i <= count; ++i)
      grid.times.push_back(std::lerp(from, to, static_cast<double>(i) / count));
    each.end_row = static_cast<int>(grid.times.size());
  }
  for (int row = 0; row < std::ssize(grid.times); ++row) {
    for (const auto& [channel, course] : courses) {
      if (!course.has_two_readings)
        grid.measurements.push_back({row, course.first.column, channel});
    }
  }
  return grid;
}

// A band's half-width, in the deviations that the covariance gives, as the intervals have it.
double BandFactor(const Covariance& covariance) {
  double sum = 0;
  int count = 0;
  for (Index j = 0; const Covariance::Entry& each : covariance.entries) {
    if (each.half_width > 0 && covariance.matrix(j, j) > 0) {
      sum += each.half_width / std::sqrt(covariance.matrix(j, j));
      ++count;
    }
    ++j;
  }
  return count > 0 ? sum / count : 2;
}

void AddLines(Simulator& simulator, const Fit& fit, int e, const std::map<int, Course>& courses,
              const Uncertainty* uncertainty) {
  const Problem& problem = simulator.problem();
  const Experiment& experiment = problem.experiments[e];
  const bool has_band = uncertainty != nullptr && !fit.has_nodes();
  std::vector<int> quantities;
  for (const Experiment::Use use : experiment.uses) quantities.push_back(use.quantity);
  const MatrixXd covariance =
      has_band ? uncertainty->covariance.matrix(quantities, quantities) : MatrixXd();
  const double factor = has_band ? BandFactor(uncertainty->covariance) : 0;
  std::vector<Segment> segments = fit.tracks[e].segments;
  const Record grid = GridOver(
      experiment, courses,
      std::min(PointsOfCurve(problem), kPointsOfSmoothCurve + 2 * experiment.record.times.size()),
      segments);
  for (Segment& segment : segments) {
    simulator.Run(e, fit.values, segment, &grid);
    for (Index i = 0; i < segment.fitted.size(); ++i) {
      const Measurement& at = grid.measurements[segment.first + i];
      const Scale scale = problem.ScaleOf(at.channel);
      if (!std::isfinite(segment.fitted[i])) continue;
      v1::Curve& curve = *courses.at(at.channel).curve;
      curve.add_curve_t(grid.times[at.row]);
      curve.add_curve(OffScale(scale, segment.fitted[i]));
      if (!has_band) continue;
      const VectorXd slopes = segment.slopes.row(i);
      const double width = factor * std::sqrt(std::max(0.0, slopes.dot(covariance * slopes)));
      curve.add_low(OffScale(scale, segment.fitted[i] - width));
      curve.add_high(OffScale(scale, segment.fitted[i] + width));
    }
  }
}

}  // namespace

void AddCurves(const Setup& setup, Simulator* simulator, const Fit& fit,
               const Uncertainty* uncertainty, Curves& curves) {
  Points points;
  for (int e = 0; e < std::ssize(fit.tracks); ++e) {
    const std::map<int, Course> courses = AddCourses(setup, fit, e, curves, points);
    if (simulator != nullptr && !courses.empty())
      AddLines(*simulator, fit, e, courses, uncertainty);
  }
  AddAcrossConditions(setup, points, curves);
  for (v1::Curve& each : curves) {
    if (simulator == nullptr || !each.curve().empty()) continue;
    *each.mutable_curve_t() = each.t();
    *each.mutable_curve() = each.fitted();
  }
}

}  // namespace malkus::calibrate
