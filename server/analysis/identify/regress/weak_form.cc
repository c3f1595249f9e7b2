#include "server/analysis/identify/regress/weak_form.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "server/analysis/identify/algebra/simd.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

// The cruder rule, whose difference from the other measures the error of integration.
constexpr std::size_t kCoarseRuleRows = 4;
// phi's power. The window's first five derivatives then vanish at its ends, as the rule's order
// asks.
constexpr int kWindowPower = 6;
// Of the mean step around a row. A polynomial through rows that lie closer magnifies their noise.
constexpr double kCrowded = 0.4;

using RuleWeights = std::array<double, kRuleRows>;

// The first of the `width` rows nearest to a step.
std::size_t FirstNearestRow(std::size_t step, std::size_t width, std::size_t rows) {
  return std::min(std::max(step + 1, width / 2) - width / 2, rows - width);
}

// Integrates each Lagrange polynomial of the rows over a step, by Gauss's three-point rule.
RuleWeights IntegrateBasis(std::span<const double> t, std::size_t step, std::size_t width) {
  const double h = t[step + 1] - t[step];
  RuleWeights s = {};
  const std::size_t first = FirstNearestRow(step, width, t.size());
  for (std::size_t i = 0; i < width; ++i) s[i] = (t[first + i] - t[step]) / h - 0.5;
  constexpr double kNode = 0.3872983346207417;  // sqrt(0.15)
  RuleWeights weights = {};
  for (std::size_t i = 0; i < width; ++i) {
    double left = 5, middle = 8, right = 5, scale = 18;
    for (std::size_t j = 0; j < width; ++j) {
      if (j == i) continue;
      left *= -kNode - s[j];
      middle *= -s[j];
      right *= kNode - s[j];
      scale *= s[i] - s[j];
    }
    weights[i] = h * (left + middle + right) / scale;
  }
  return weights;
}

// The integral over the step from row `from` to row `to`, as weights of `width` rows from `first`.
struct StepRule {
  std::size_t from, to, first, width;
  RuleWeights integral;
  RuleWeights doubt;
};

// A time that comes twice marks a change of a held input. The first of the two rows has the old
// input, and only closes the integrals before it. No polynomial reaches across.
std::vector<StepRule> StepRules(std::span<const double> times) {
  std::vector<StepRule> rules;
  for (std::size_t begin = 0, end = 0; begin < times.size(); begin = end) {
    for (++end; end < times.size() && times[end] > times[end - 1];) ++end;
    const std::span<const double> t = times.subspan(begin, end - begin);
    const std::size_t fine = std::min(kRuleRows, t.size());
    const std::size_t coarse = std::clamp<std::size_t>(t.size() - 1, 2, kCoarseRuleRows);
    for (std::size_t step = 0; step + 1 < t.size(); ++step) {
      base::Poll();
      const std::size_t first = FirstNearestRow(step, fine, t.size());
      const std::size_t next = begin + step + 1;
      const RuleWeights integral = IntegrateBasis(t, step, fine);
      const std::size_t to = next + 1 == end && end < times.size() ? end : next;
      StepRule& rule =
          rules.emplace_back(StepRule{begin + step, to, begin + first, fine, integral, integral});
      const RuleWeights crude = IntegrateBasis(t, step, coarse);
      const std::size_t shift = FirstNearestRow(step, coarse, t.size()) - first;
      for (std::size_t i = 0; i < coarse; ++i) rule.doubt[shift + i] -= crude[i];
    }
  }
  return rules;
}

// Leaves out each row that follows the last one kept too closely.
std::vector<std::size_t> UncrowdedRows(const std::vector<double>& t, const Piece& piece,
                                       bool even) {
  std::vector<std::size_t> rows = {piece.begin};
  rows.reserve(piece.size());
  for (std::size_t row = piece.begin + 1; row < piece.end; ++row) {
    const std::size_t low = std::max(row - 1, piece.begin + kRuleRows / 2) - kRuleRows / 2;
    const std::size_t high = std::min(row + kRuleRows / 2, piece.end - 1);
    if (even || (t[row] - t[rows.back()]) * static_cast<double>(high - low) >=
                    kCrowded * (t[high] - t[low])) {
      rows.push_back(row);
    }
  }
  if (rows.size() == 1) rows.push_back(piece.end - 1);
  return rows;
}

}  // namespace

WeakForm::WeakForm(const Samples& samples, std::span<const Piece> pieces,
                   std::span<const std::size_t> half_widths, std::size_t density)
    : density_(density), x_(samples.variables()) {
  t_.reserve(RowCount(pieces));
  for (std::vector<double>& column : x_) column.reserve(RowCount(pieces));
  const std::vector<Cut> all_changes = samples.ChangesOfHeldInputs(pieces);
  std::vector<bool> held(samples.variables());
  for (int v = 0; v < samples.variables(); ++v) held[v] = samples.IsHeld(v);
  for (const Piece& piece : pieces) {
    const std::span changes(std::ranges::lower_bound(all_changes, piece.begin, {}, &Cut::begin),
                            std::ranges::lower_bound(all_changes, piece.end, {}, &Cut::begin));
    const bool even = changes.empty() && piece.size() > kRuleRows && samples.IsEven(piece);
    std::vector<std::size_t> rows = UncrowdedRows(samples.t, piece, even || !changes.empty());
    const std::size_t kept = rows.size();
    for (const Cut& change : changes) rows.push_back(change.begin);
    std::inplace_merge(rows.begin(), rows.end() - std::ssize(changes), rows.end());
    sources_.insert(sources_.end(), rows.begin(), rows.end());
    for (const std::size_t row : rows) t_.push_back(samples.t[row]);
    for (int v = 0; v < samples.variables(); ++v) {
      base::Poll();
      for (const std::size_t row : rows) x_[v].push_back(samples.x[v][row]);
      for (std::size_t i = 1; held[v] && i < rows.size(); ++i) {
        if (rows[i] == rows[i - 1])
          x_[v][t_.size() - rows.size() + i - 1] = samples.x[v][rows[i] - 1];
      }
    }
    const std::size_t half_width = half_widths[piece.trajectory] * kept / piece.size();
    constexpr std::size_t kHalfWidthsInAPiece = 3;  // So that some of its windows are whole.
    AddWindows(rows, even,
               std::max<std::size_t>(1, std::min(kept / kHalfWidthsInAPiece, half_width)));
  }
  for (std::size_t w = 0, earliest = 0; w < windows_.size(); ++w) {
    while (windows_[earliest].first + windows_[earliest].length <= windows_[w].first) ++earliest;
    overlap_ = std::max(overlap_, w - earliest);
    longest_ = std::max(longest_, windows_[w].padded);
  }
}

void WeakForm::AddWindows(std::span<const std::size_t> sources, bool even, std::size_t half_width) {
  const std::size_t rows = sources.size();
  const std::span<const double> t = std::span(t_).last(rows);
  // With even steps there are only five rules: two at each end, and the one between.
  const double h = (t.back() - t.front()) / static_cast<double>(rows - 1);
  const RuleWeights grid = {0, h, 2 * h, 3 * h, 4 * h, 5 * h};
  const std::vector<StepRule> rules = StepRules(even ? std::span<const double>(grid) : t);
  const std::size_t steps = even ? rows - 1 : rules.size();
  const auto rule_of = [&](std::size_t step) {
    if (!even) return rules[step];
    const std::size_t first = FirstNearestRow(step, kRuleRows, rows);
    const StepRule& rule = rules[step - first];
    return StepRule{step, step + 1, first, kRuleRows, rule.integral, rule.doubt};
  };
  std::vector<double> phi(half_width);
  for (std::size_t i = 0; i < half_width; ++i) {
    phi[i] = std::pow(1 - std::pow(static_cast<double>(i) / static_cast<double>(half_width), 2),
                      kWindowPower);
  }
  std::optional<std::size_t> shared;
  for (std::size_t centre = 0; centre < steps;
       centre += std::max<std::size_t>(1, half_width / density_)) {
    const std::size_t low = std::max(centre + 1, half_width) - half_width;
    const std::size_t high = std::min(centre + half_width, steps) - 1;
    const std::size_t first = rule_of(low).first;
    const StepRule last = rule_of(high);
    const std::size_t length = std::max(last.first + last.width, last.to + 1) - first;
    const bool inner = even && low >= 2 && high + 2 < steps;
    const Window window = {.first = t_.size() - rows + first,
                           .length = length,
                           .padded = RoundUpToLanes(length + kLanes - 1),
                           .weights = inner && shared ? *shared : weights_.size(),
                           .source = {sources[first], sources[first + length - 1] + 1}};
    windows_.push_back(window);
    if (inner && shared) continue;
    if (inner) shared = window.weights;
    base::Poll();
    weights_.resize(weights_.size() + 3 * window.padded);
    double* change = &weights_[window.weights];
    for (std::size_t step = low; step <= high; ++step) {
      const double weight = phi[step > centre ? step - centre : centre - step];
      const StepRule rule = rule_of(step);
      change[rule.from - first] -= weight;
      change[rule.to - first] += weight;
      double* integral = change + window.padded + rule.first - first;
      for (std::size_t i = 0; i < rule.width; ++i) {
        integral[i] += weight * rule.integral[i];
        integral[window.padded + i] += weight * rule.doubt[i];
      }
    }
  }
}

}  // namespace malkus::identify
