#include "server/analysis/identify/prepare/sensors.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/analysis/identify/prepare/cleaning.h"
#include "server/analysis/identify/prepare/noise.h"
#include "server/analysis/identify/prepare/statistics.h"
#include "server/base/poll.h"
#include "server/io/tables/rows.h"

namespace malkus::identify {
namespace {

// Splitting at gaps is cheap while it leaves pieces of this many rows, most of whose steps get the
// central rule of integration.
constexpr std::size_t kShortestWorthSplitting = 2 * kRuleRows;
// The share of a slower sensor's readings that last equally long, give or take a row. The runs of a
// rounded signal vary with its speed.
constexpr double kRegularShare = 0.9;
// Readings that are rougher than this share of their deviation do not sample a curve: a sine with
// five rows a period is smoother.
constexpr double kUnrelated = 0.1;

// The readings of one column.
class Sensor {
 public:
  Sensor(std::span<const double> t, std::span<const double> values, bool input) {
    readings_ = {.names = {""}, .states = input ? 0 : 1, .x = {{}}};
    for (std::size_t row = 0; row < t.size(); ++row) {
      if (std::isnan(t[row] + values[row])) continue;
      rows_.push_back(row);
      readings_.t.push_back(t[row]);
      readings_.x[0].push_back(values[row]);
    }
    if (rows_.empty()) return;
    const std::vector<Piece> all = {{0, rows_.size()}};
    readings_.pieces = ApplyCuts(all, Skips(readings_.t, all));
    deviation_ = SpreadOf(readings_.x[0], all).deviation;
    if (rows_.size() >= kStencil) sigma_ = EstimateNoise(readings_, all, 1)[0].sigma;
    // A set point may be logged only where it changes.
    held_ = input &&
            (rows_.size() < kStencil || readings_.IsHeld(0) || sigma_ > kUnrelated * deviation_);
    if (held_) sigma_ = 0;
  }

  const std::vector<std::size_t>& rows() const { return rows_; }
  const std::vector<double>& t() const { return readings_.t; }
  bool held() const { return held_; }
  double sigma() const { return sigma_; }

  // By the polynomial through the nearest readings. NaN before the first, and where time skips.
  std::vector<double> At(std::span<const double> times) const {
    const std::vector<double>& t = readings_.t;
    const std::vector<double>& x = readings_.x[0];
    std::vector<double> values;
    for (const double time : times) {
      base::Poll();
      double& value = values.emplace_back(NAN);
      const std::size_t next = std::ranges::upper_bound(t, time) - t.begin();
      if (next == 0) continue;
      if (held_ || t[next - 1] == time) {
        value = x[next - 1];
        continue;
      }
      const auto piece = std::ranges::upper_bound(readings_.pieces, next, {}, &Piece::end);
      if (piece == readings_.pieces.end() || piece->begin >= next) continue;
      const std::size_t width = std::min(kRuleRows, piece->size());
      const std::size_t first =
          std::min(std::max(next, piece->begin + width / 2) - width / 2, piece->end - width);
      value = x[first];
      for (std::size_t i = first + 1; i < first + width; ++i) {
        double term = x[i] - x[first];
        for (std::size_t j = first; j < first + width; ++j)
          term *= i == j ? 1 : (time - t[j]) / (t[i] - t[j]);
        value += term;
      }
    }
    return values;
  }

  // Whether its values at those times give back all its readings, but for noise. Both have noise.
  bool IsResolvedBy(std::span<const double> times) const {
    if (rows_.size() <= times.size() && !held_) return true;
    Sensor coarse(times, At(times), /*input=*/false);
    coarse.held_ = held_;
    std::vector<double> errors = coarse.At(readings_.t);
    std::ranges::transform(errors, readings_.x[0], errors.begin(), std::minus());
    std::erase_if(errors, [](double error) { return std::isnan(error); });
    return !errors.empty() &&
           RootMeanSquare(errors) <= std::max(2 * sigma_, kLeastRealNoise * deviation_);
  }

 private:
  Samples readings_;
  std::vector<std::size_t> rows_;  // In the table.
  double deviation_ = 0;
  double sigma_ = 0;
  bool held_ = false;
};

// Empties the cells in which a slower sensor repeats its reading. A switch also changes at regular
// times, but goes back to the value before.
void EmptyRepeats(std::vector<double>& x) {
  std::vector<double> lengths;
  std::size_t returns = 0;
  for (std::size_t row = 1, reading = 0; row < x.size() && 2 * lengths.size() <= x.size(); ++row) {
    if (x[row] == x[reading]) continue;
    // Most columns are told by their first rows.
    if (lengths.size() == kShortestWorthSplitting && row < 2 * lengths.size()) return;
    returns += reading > 0 && x[row] == x[reading - 1] ? 1 : 0;
    lengths.push_back(static_cast<double>(row - std::exchange(reading, row)));
  }
  if (lengths.size() < kShortestWorthSplitting || 2 * returns > lengths.size()) return;
  const double usual = Quantile(lengths, 0.5);
  const auto regular = std::ranges::count_if(
      lengths, [&](double length) { return length > 1 && std::abs(length - usual) <= 1; });
  if (static_cast<double>(regular) < kRegularShare * static_cast<double>(lengths.size())) return;
  // A first reading that lasts less than the others is older than its row.
  const auto second = std::ranges::find_if(x, [&](double value) { return value != x[0]; });
  const bool stale = static_cast<double>(second - x.begin()) < usual;
  for (std::size_t row = x.size() - 1; row > 0; --row) {
    if (x[row] == x[row - 1]) x[row] = NAN;
  }
  if (stale) x[0] = NAN;
}

bool HasManyGaps(const tables::Table& table, std::span<const int> columns) {
  std::vector<bool> missing;
  for (const int c : columns) {
    const std::vector<double>& values = table.columns[c].values;
    // A sum shows at little cost whether anything is missing.
    if (!std::isnan(std::reduce(values.begin(), values.end()))) continue;
    missing.resize(table.rows);
    for (std::size_t row = 0; row < table.rows; ++row) {
      if (std::isnan(values[row])) missing[row] = true;
    }
  }
  std::size_t whole = 0, pieces = 0;
  for (std::size_t row = 0; row < missing.size(); ++row) {
    whole += missing[row] ? 0 : 1;
    pieces += !missing[row] && (row == 0 || missing[row - 1]) ? 1 : 0;
  }
  // Two pieces are one gap.
  return !missing.empty() &&
         (whole < 2 || (pieces > 2 && whole < kShortestWorthSplitting * pieces));
}

}  // namespace

std::vector<double> AlignSensors(tables::Table& table, int time, std::span<const int> columns,
                                 int states, Remarks& remarks) {
  std::vector<double> noise(columns.size());
  for (const int c : columns.first(states)) EmptyRepeats(table.columns[c].values);
  if (!HasManyGaps(table, columns)) return noise;
  const std::vector<double>& t = table.columns[time].values;
  std::vector<Sensor> sensors;
  double from = -HUGE_VAL, to = HUGE_VAL;  // The times that all sensors cover.
  for (const int c : columns) {
    const Sensor& sensor =
        sensors.emplace_back(t, table.columns[c].values, std::ssize(sensors) >= states);
    if (sensor.rows().empty()) return noise;
    from = std::max(from, sensor.t().front());
    if (!sensor.held()) to = std::min(to, sensor.t().back());
  }
  const auto count = [](const Sensor& sensor) { return sensor.rows().size(); };
  auto base = std::ranges::min_element(sensors.begin(), sensors.begin() + states, {}, count);
  for (auto other = sensors.begin(); other != sensors.end(); ++other) {
    if (other->IsResolvedBy(base->t())) continue;
    // A held input's own rows may be only those where it changes.
    base = other->held() ? std::ranges::max_element(sensors, {}, count) : other;
  }
  std::vector<std::size_t> rows = base->rows();
  std::erase_if(rows, [&](std::size_t row) { return t[row] < from || t[row] > to; });
  if (rows.empty()) return noise;
  tables::Table aligned = tables::SelectRows(table, rows);
  std::vector<std::string> filled;
  for (std::size_t v = 0; v < columns.size(); ++v) {
    tables::Column& column = aligned.columns[columns[v]];
    if (std::ranges::none_of(column.values, [](double x) { return std::isnan(x); })) continue;
    column.values = sensors[v].At(aligned.columns[time].values);
    filled.push_back(column.name + (sensors[v].held() ? " is held" : " is interpolated"));
    const double gain = static_cast<double>(count(*base)) / static_cast<double>(count(sensors[v]));
    if (gain > 1) noise[v] = sensors[v].sigma() * std::sqrt(gain);
  }
  remarks.notes.push_back(absl::StrCat(
      table.source, ": the columns were read at different times, so the fit takes the ",
      rows.size(), " times of ", table.columns[columns[base - sensors.begin()]].name,
      filled.empty() ? "" : ", at which ", absl::StrJoin(filled, " and ")));
  table = std::move(aligned);
  return noise;
}

}  // namespace malkus::identify
