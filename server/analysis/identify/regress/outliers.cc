#include "server/analysis/identify/regress/outliers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "server/analysis/identify/prepare/noise.h"
#include "server/base/poll.h"

namespace malkus::identify {

double RootMeanSquare(const std::vector<double>& x) {
  return std::sqrt(std::transform_reduce(x.begin(), x.end(), x.begin(), 0.0) /
                   static_cast<double>(x.size()));
}

int CutWhereOtherLawsHold(const WeakEquations& equations, std::span<const Piece> pieces,
                          const std::vector<double>& residual, std::vector<Cut>& cuts) {
  std::vector<double> scores = equations.Deviations();
  for (std::size_t w = 0; w < scores.size(); ++w) {
    scores[w] = scores[w] > 0 ? std::abs(residual[w]) / scores[w] : 0;
  }
  std::vector<double> sorted = scores;
  const double limit = 8 * Quantile(sorted, 0.9);
  const double floor = 0.01 * RootMeanSquare(equations.change());
  struct Stretch {
    Cut reach;
    std::vector<Cut> bad;
  };
  std::vector<Stretch> stretches;
  for (std::size_t w = 0; w < scores.size(); ++w) {
    if (scores[w] <= limit / 2 || std::abs(residual[w]) <= floor) continue;
    const Piece& rows = equations.form().windows()[w].source;
    if (stretches.empty() || rows.begin >= stretches.back().reach.end)
      stretches.push_back({{rows.begin}});
    stretches.back().reach.end = rows.end;
    if (scores[w] > limit) stretches.back().bad.push_back({rows.begin, rows.end});
  }
  const auto inner = [&](const Stretch& stretch) {
    const Piece& piece = *std::ranges::upper_bound(pieces, stretch.reach.begin, {}, &Piece::end);
    return stretch.reach.begin > piece.begin && stretch.reach.end < piece.end;
  };
  const bool recurring = std::ranges::count_if(stretches, inner) > 10;
  int kept = 0;
  for (const Stretch& stretch : stretches) {
    if (recurring && inner(stretch)) {
      kept += stretch.bad.empty() ? 0 : 1;
    } else {
      cuts.insert(cuts.end(), stretch.bad.begin(), stretch.bad.end());
    }
  }
  return kept;
}

void CutWrongSteps(const Samples& samples, std::span<const Piece> pieces, const Library& library,
                   int state, const std::vector<double>& xi, std::vector<Cut>& cuts) {
  const std::vector<double>& x = samples.x[state];
  TermValues values(library, samples.variables());
  std::vector<double> errors;  // Of the trapezoid rule, for each step.
  std::array<double, kBlockRows> term_values;
  for (const Piece& piece : pieces) {
    for (std::size_t first = piece.begin; first + 1 < piece.end; first += kBlockRows - 1) {
      base::Poll();
      const std::size_t count = std::min(kBlockRows, piece.end - first);
      values.Load(samples.t, samples.x, first, count);
      std::array<double, kBlockRows> rate = {};
      for (int term = 0; term < library.size(); ++term) {
        if (xi[term] == 0) continue;
        values.Value(term, term_values.data());
        for (std::size_t i = 0; i < count; ++i) rate[i] += xi[term] * term_values[i];
      }
      for (std::size_t i = 0, row = first; i + 1 < count; ++i, ++row) {
        const double h = samples.t[row + 1] - samples.t[row];
        errors.push_back(std::abs(x[row + 1] - x[row] - h * (rate[i] + rate[i + 1]) / 2));
      }
    }
  }
  std::vector<double> sorted = errors;
  // For Gaussian errors that is four and a half sigma.
  const double limit = std::max(4 * Quantile(sorted, 0.75), 0.002 * SpreadOf(x, pieces).deviation);
  auto error = errors.begin();
  for (const Piece& piece : pieces) {
    std::size_t run = 0;
    for (std::size_t row = piece.begin; row + 1 < piece.end; ++row) {
      run = *error++ > limit ? run + 1 : 0;
      if (run == 0) continue;
      // A glitch sinks into the noise before it ends, and a long one long before.
      cuts.push_back({std::max(row, piece.begin + 1) - 1,
                      std::min(row + 5 + std::min<std::size_t>(run, 12), piece.end)});
    }
  }
}

std::vector<Cut> WithoutSlivers(std::span<const Piece> pieces, std::vector<Cut> cuts,
                                std::span<const std::size_t> half_widths) {
  const std::vector<Piece> left = ApplyCuts(pieces, cuts);
  for (std::size_t i = 0; i < left.size(); ++i) {
    const Piece& whole = *std::ranges::upper_bound(pieces, left[i].begin, {}, &Piece::end);
    const std::size_t before = left[i].begin - (i > 0 ? left[i - 1].end : 0);
    const std::size_t after =
        (i + 1 < left.size() ? left[i + 1].begin : pieces.back().end) - left[i].end;
    const std::size_t least =
        std::max(2 * half_widths[whole.trajectory], before > 0 && after > 0 ? before + after : 0);
    if (left[i].size() < std::min(whole.size(), least))
      cuts.push_back({left[i].begin, left[i].end});
  }
  return cuts;
}

}  // namespace malkus::identify
