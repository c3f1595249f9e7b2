#include "server/analysis/identify/regress/misfit.h"

#include <algorithm>
#include <cmath>

#include "server/analysis/identify/prepare/statistics.h"

namespace malkus::identify {
namespace {

// With no jump to mark it, a stretch must stand out from this share of the windows, so that the
// rough tenth of an approximation does not.
constexpr double kOrdinaryShare = 0.9;
// It must do so by this many of their deviations. Errors of approximation have tails like
// Laplace's, which reach so far with a chance of about 1e-8.
constexpr double kOtherLaw = 13;
// More such stretches are no accident.
constexpr int kMostDisturbances = 10;

}  // namespace

Misfit::Misfit(const WeakEquations& equations, const std::vector<double>& xi,
               std::span<const Piece> pieces)
    : windows_(equations.form().windows()), pieces_(pieces), scores_(equations.Deviations()) {
  const std::vector<double> residual = equations.Residual(xi);
  const double signal = RootMeanSquare(equations.change());
  share_ = RootMeanSquare(residual) / signal;
  for (std::size_t w = 0; w < scores_.size(); ++w)
    scores_[w] = scores_[w] > 0 ? std::abs(residual[w]) / scores_[w] : 0;
  outlier_ = kOutlier * RobustDeviation(scores_);
  other_law_ = kOtherLaw * RobustDeviation(scores_, kOrdinaryShare);
  // A fast change on few rows is integrated badly, and still obeys the equation. The rate's errors
  // of integration only hint at those of the true rate, so they count this many times.
  constexpr double kErrorsOfIntegration = 10;
  const std::vector<double> errors = equations.IntegrationErrors();
  for (std::size_t w = 0; w < scores_.size(); ++w) {
    if (std::abs(residual[w]) <= kNegligible * signal + kErrorsOfIntegration * std::abs(errors[w]))
      scores_[w] = 0;
  }
}

void Misfit::CutTails(std::span<const Piece> unbroken, std::vector<Cut>& cuts) const {
  std::size_t next = 0;
  for (const Piece& piece : pieces_) {
    const std::size_t first = next;
    while (next < windows_.size() && windows_[next].source.begin < piece.end) ++next;
    const Piece& whole = PieceOf(unbroken, piece.begin);
    if (piece.begin > whole.begin + kRuleRows && scores_[first] > outlier_)
      cuts.push_back({piece.begin, windows_[first].source.end});
    if (piece.end + kRuleRows < whole.end && scores_[next - 1] > outlier_)
      cuts.push_back({windows_[next - 1].source.begin, piece.end});
  }
}

int Misfit::CutOtherLaws(std::vector<Cut>& cuts) const {
  // Windows that are half as bad join the bad ones into stretches.
  struct Stretch {
    Cut reach;
    std::vector<Cut> bad;
  };
  std::vector<Stretch> stretches;
  for (std::size_t w = 0; w < scores_.size(); ++w) {
    if (scores_[w] <= other_law_ / 2) continue;
    const Piece& rows = windows_[w].source;
    if (stretches.empty() || rows.begin >= stretches.back().reach.end)
      stretches.push_back({{rows.begin}});
    stretches.back().reach.end = rows.end;
    if (scores_[w] > other_law_) stretches.back().bad.push_back({rows.begin, rows.end});
  }
  const auto inner = [&](const Stretch& stretch) {
    const Piece& piece = PieceOf(pieces_, stretch.reach.begin);
    return stretch.reach.begin > piece.begin && stretch.reach.end < piece.end;
  };
  const bool recurring = std::ranges::count_if(stretches, inner) > kMostDisturbances;
  int kept = 0;
  for (const Stretch& stretch : stretches) {
    if (recurring && inner(stretch)) {
      kept += stretch.bad.empty() ? 0 : 1;
    } else {
      cuts.insert(cuts.end(), stretch.bad.begin(), stretch.bad.end());
    }
  }
  return kept > kMostDisturbances / 2 ? kept : 0;
}

std::vector<Cut> WithoutSlivers(std::span<const Piece> pieces, std::vector<Cut> cuts,
                                std::span<const std::size_t> half_widths) {
  const std::vector<Piece> left = ApplyCuts(pieces, cuts);
  for (std::size_t i = 0; i < left.size(); ++i) {
    const Piece& whole = PieceOf(pieces, left[i].begin);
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
