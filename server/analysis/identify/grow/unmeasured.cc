#include "server/analysis/identify/grow/unmeasured.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "server/analysis/identify/algebra/basis.h"
#include "server/analysis/identify/algebra/simd.h"
#include "server/analysis/identify/prepare/noise.h"
#include "server/analysis/identify/prepare/statistics.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

// The sound rows of one variable in one trajectory.
struct Course {
  std::vector<double> t;
  std::vector<double> x;
  bool held = false;
};

Course CourseOf(const Samples& samples, int variable, std::span<const Piece> pieces, bool held) {
  Course course = {.held = held};
  for (const Piece& piece : pieces) {
    course.t.insert(course.t.end(), &samples.t[piece.begin], samples.t.data() + piece.end);
    course.x.insert(course.x.end(), &samples.x[variable][piece.begin],
                    samples.x[variable].data() + piece.end);
  }
  return course;
}

// The weights that give the slope at `at` of the least-squares polynomial through those times. They
// are what the other powers leave of the first.
std::vector<double> SlopeWeights(std::span<const double> t, double at, int degree) {
  const double scale = t.back() - t.front();
  const auto power = [&](int n) {
    std::vector<double> values(RoundUpToLanes(t.size()));
    for (std::size_t i = 0; i < t.size(); ++i) values[i] = std::pow((t[i] - at) / scale, n);
    return values;
  };
  Basis basis(power(1));
  for (int n = 0; n <= std::min<int>(degree, static_cast<int>(t.size()) - 1); ++n) {
    if (n != 1) basis.Add(power(n));
  }
  std::vector<double> weights = basis.residual();
  for (double& weight : weights) weight /= basis.SquaredResidual() * scale;
  weights.resize(t.size());
  return weights;
}

constexpr int kDegreeOfSlope = 5;
constexpr std::size_t kLeastReach = 3;

std::vector<double> Slopes(const Course& course, std::size_t reach) {
  const std::size_t rows = course.t.size();
  const std::size_t width = std::min(2 * reach + 1, rows);
  std::vector<double> slopes(rows);
  std::vector<double> weights;
  std::span<const double> weighed;  // The times of those weights, if they are centred.
  for (std::size_t row = 0; row < rows && rows > 1; ++row) {
    base::Poll();
    const std::size_t first = std::min(std::max(row, reach) - reach, rows - width);
    const std::span<const double> t = std::span(course.t).subspan(first, width);
    const bool centred = row == first + reach;
    const auto alike = [&](double a, double b) {
      return std::abs((a - t[0]) - (b - weighed[0])) < 1e-6 * (t.back() - t[0]);
    };
    if (!centred || !std::ranges::equal(t, weighed, alike)) {
      // Off the centre, a high degree would magnify the noise.
      weights =
          SlopeWeights(t, course.t[row], centred || reach == kLeastReach ? kDegreeOfSlope : 4);
      weighed = centred ? t : std::span<const double>();
    }
    for (std::size_t i = 0; i < width; ++i)
      slopes[row] += weights[i] * (course.x[first + i] - course.x[row]);
  }
  return slopes;
}

// The fewest rows on each side that leave a slope with little noise, and that noise.
std::pair<std::size_t, double> ReachOfSlope(Course course, double sigma) {
  constexpr std::size_t kRowsLookedAt = 5000;
  constexpr std::size_t kMostReach = 60;
  constexpr double kNoiseOfSlope = 0.05;  // Of the slopes' spread: its square then biases no term.
  course.t.resize(std::min(course.t.size(), kRowsLookedAt));
  const std::size_t rows = course.t.size();
  double before = 0;
  for (std::size_t reach = kLeastReach;; reach += reach / 2) {
    const std::span<const double> t = std::span(course.t).first(std::min(2 * reach + 1, rows));
    const std::vector<double> weights = SlopeWeights(t, t[t.size() / 2], kDegreeOfSlope);
    const double noise = sigma * RootMeanSquare(weights) * std::sqrt(static_cast<double>(t.size()));
    const double size = RootMeanSquare(Slopes(course, reach));
    // Once the window smooths the signal itself, a wider one does harm.
    const double signal = size * size - noise * noise;
    const bool blurs = noise < size / 3 && signal < 0.9 * before;
    if (noise < kNoiseOfSlope * size || blurs || 3 * reach > 2 * kMostReach || 20 * reach > rows)
      return {reach, noise};
    before = noise < size / 3 ? signal : 0;
  }
}

// Exact for a source that is held, or linear between its rows.
std::vector<double> Lagged(const Course& course, double time, double start) {
  std::vector<double> values = {start};
  for (std::size_t i = 1; i < course.t.size(); ++i) {
    const double step = (course.t[i] - course.t[i - 1]) / time;
    const double gone = -std::expm1(-step);
    const double change = course.held ? 0 : course.x[i] - course.x[i - 1];
    values.push_back(values.back() + gone * (course.x[i - 1] - values.back()) +
                     change * (1 - gone / step));
  }
  return values;
}

// By the cubic through four rows.
double Interpolated(const Course& course, double t) {
  if (t <= course.t[0]) return course.x[0];
  const std::size_t width = std::min<std::size_t>(4, course.t.size());
  const std::size_t after = std::ranges::lower_bound(course.t, t) - course.t.begin();
  const std::size_t first = std::min(std::max<std::size_t>(after, 2) - 2, course.t.size() - width);
  double sum = 0;
  for (std::size_t i = first; i < first + width; ++i) {
    double term = course.x[i];
    for (std::size_t j = first; j < first + width; ++j)
      term *= i == j ? 1 : (t - course.t[j]) / (course.t[i] - course.t[j]);
    sum += term;
  }
  return sum;
}

// A held source jumps between the rows. Each row then gets the mean over its half steps, which
// keeps integrals right.
std::vector<double> Delayed(const Course& course, double time) {
  const std::size_t rows = course.t.size();
  std::vector<double> values;
  for (std::size_t row = 0, source = 0; row < rows; ++row) {
    const double from =
        std::midpoint(course.t[row], course.t[std::max<std::size_t>(row, 1) - 1]) - time;
    const double to = std::midpoint(course.t[row], course.t[std::min(row + 1, rows - 1)]) - time;
    if (!course.held || rows == 1) {
      values.push_back(Interpolated(course, course.t[row] - time));
      continue;
    }
    while (source + 1 < rows && course.t[source + 1] <= from) ++source;
    double mean = course.x[source];
    for (std::size_t i = source + 1; i < rows && course.t[i] < to; ++i)
      mean += (course.x[i] - course.x[i - 1]) * (to - course.t[i]) / (to - from);
    values.push_back(mean);
  }
  return values;
}

}  // namespace

Unmeasured NewUnmeasured(const Samples& samples, Unmeasured::Kind kind, int source, double time) {
  using enum Unmeasured::Kind;
  std::string name = samples.names[source] + (kind == kRate  ? "_rate"
                                              : kind == kLag ? "_lag"
                                                             : "_delayed");
  while (samples.VariableNamed(name) < samples.variables() || name == samples.time_name)
    name += "_";
  return {.kind = kind, .name = std::move(name), .source = samples.names[source], .time = time};
}

std::vector<double> ValuesOfUnmeasured(const Unmeasured& unmeasured, std::span<const Piece> sound,
                                       const Samples& samples, double* noise) {
  using enum Unmeasured::Kind;
  const int source = samples.VariableNamed(unmeasured.source);
  const bool held = samples.IsHeld(source);
  std::vector<double> column(samples.t.size());
  std::size_t reach = 0;
  for (const Piece& span : Spans(sound)) {
    base::Poll();
    const std::span<const Piece> pieces = PiecesOf(sound, span.trajectory);
    const Course course = CourseOf(samples, source, pieces, held);
    if (unmeasured.kind == kRate && reach == 0) {
      const auto chosen =
          ReachOfSlope(course, EstimateNoise(samples, sound, source + 1)[source].sigma);
      reach = chosen.first;
      if (noise != nullptr) *noise = chosen.second;
    }
    const auto start = unmeasured.starts.find(span.trajectory);
    const std::vector<double> values =
        unmeasured.kind == kRate ? Slopes(course, reach)
        : unmeasured.kind == kLag
            ? Lagged(course, unmeasured.time,
                     start == unmeasured.starts.end() ? course.x[0] : start->second)
            : Delayed(course, unmeasured.time);
    auto value = values.begin();
    for (const Piece& piece : pieces) {
      // Rows that are left out keep the last value.
      std::fill(column.data() + piece.begin,
                column.data() + (&piece == &pieces.back() ? piece.end : (&piece + 1)->begin),
                value[piece.size() - 1]);
      std::copy_n(value, piece.size(), &column[piece.begin]);
      value += static_cast<std::ptrdiff_t>(piece.size());
    }
  }
  return column;
}

void SetUnmeasured(Unmeasured unmeasured, std::span<const Piece> sound, Samples& samples) {
  double noise = 0;
  std::vector<double> column = ValuesOfUnmeasured(unmeasured, sound, samples, &noise);
  if (unmeasured.kind == Unmeasured::Kind::kRate) samples.hidden_noise[unmeasured.name] = noise;
  if (const int known = samples.VariableNamed(unmeasured.name); known < samples.variables()) {
    samples.x[known] = std::move(column);
    *std::ranges::find(samples.unmeasured, unmeasured.name, &Unmeasured::name) =
        std::move(unmeasured);
    return;
  }
  const int at =
      unmeasured.kind == Unmeasured::Kind::kDeadTime ? samples.variables() : samples.states++;
  samples.names.insert(samples.names.begin() + at, unmeasured.name);
  samples.units.emplace(samples.units.begin() + at);
  samples.x.insert(samples.x.begin() + at, std::move(column));
  samples.unmeasured.push_back(std::move(unmeasured));
}

void RemoveUnmeasured(const std::string& name, Samples& samples) {
  const int at = samples.VariableNamed(name);
  if (at < samples.states) --samples.states;
  std::erase_if(samples.unmeasured,
                [&](const Unmeasured& each) { return each.name == samples.names[at]; });
  samples.names.erase(samples.names.begin() + at);
  samples.units.erase(samples.units.begin() + at);
  samples.x.erase(samples.x.begin() + at);
}

}  // namespace malkus::identify
