#include "server/identify/glitches.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "server/identify/noise.h"

namespace malkus::identify {
namespace {

constexpr std::size_t kReach = kStencil - 1;

// The standard deviation that the 10th and 90th percentiles imply, which glitches cannot inflate.
double RobustDeviation(std::span<const double> x, std::span<const Piece> pieces) {
  const std::size_t stride = std::max<std::size_t>(1, RowCount(pieces) / 1000);
  std::vector<double> some;
  for (const Piece& piece : pieces) {
    for (std::size_t i = piece.begin; i < piece.end; i += stride) some.push_back(x[i]);
  }
  const double high = Quantile(some, 0.9);
  const double range = high - Quantile(some, 0.1);
  return range > 0 ? range / 2.56 : SpreadOf(x, pieces).deviation;
}

// Walks along one piece. Rows count from its start, and stencil i covers rows i to i + kReach.
class GlitchScanner {
 public:
  GlitchScanner(const Samples& samples, const Piece& piece, int variable)
      : t_(&samples.t[piece.begin], piece.size()),
        x_(&samples.x[variable][piece.begin], piece.size()),
        rough_(Roughness(samples, piece, variable)) {
    for (double& value : rough_) value = std::abs(value);
  }

  std::size_t stencils() const { return rough_.size(); }
  double rough(std::size_t i) const { return rough_[i]; }
  double Step(std::size_t row) const { return x_[row] - x_[row - 1]; }

  // The noise near a stencil, which may be above the column's.
  double LocalNoise(std::size_t i) const {
    std::vector<double> near(&rough_[i - std::min<std::size_t>(i, 32)],
                             rough_.data() + std::min(i + 40, stencils()));
    return 1.4826 * Quantile(near, 0.5);
  }

  // Accounts for the roughness that begins at stencil i, by the least that will do.
  std::optional<Cut> Explain(std::size_t i, double noise_limit) const {
    const double smooth = std::max(0.9 * noise_limit, Peak(i, i + kStencil) / 30);
    for (std::size_t length = 1; length <= 12; ++length) {
      if (const auto jump = length == 4 ? FindJump(i, smooth) : std::nullopt) return jump;
      std::optional<Cut> best;
      double least = smooth;
      for (std::size_t row = i; row <= i + kReach && row + length <= x_.size(); ++row) {
        // At an end no stencil spans the gap, and any fast start would pass for a glitch.
        if (length > 1 && (row == 0 || row + length == x_.size())) continue;
        const double across = RoughnessWithout({row, row + length}, least);
        if (across < least) {
          least = across;
          best = {row, row + length};
        }
      }
      if (best) return best;
    }
    return std::nullopt;
  }

 private:
  double Peak(std::size_t first, std::size_t end) const {
    double peak = 0;
    for (std::size_t i = first; i < std::min(end, stencils()); ++i)
      peak = std::max(peak, rough_[i]);
    return peak;
  }

  // The roughest of the stencils that span or touch the gap. It gives up at `enough`.
  double RoughnessWithout(Cut gap, double enough) const {
    std::array<double, 2 * kStencil> t, x;
    std::size_t count = 0;
    const std::size_t end = std::min(gap.end + (gap.begin == 0 ? kStencil : kReach), x_.size());
    for (std::size_t row = gap.begin - std::min(gap.begin, kStencil); row < end; ++row) {
      if (row >= gap.begin && row < gap.end) continue;
      t[count] = t_[row];
      x[count++] = x_[row];
    }
    double worst = count < kStencil ? HUGE_VAL : 0;
    for (std::size_t first = 0; first + kStencil <= count && worst < enough; ++first) {
      const auto weights = DifferenceWeights({&t[first], kStencil});
      double sum = 0;
      for (std::size_t k = 0; k < kStencil; ++k) sum += weights[k] * (x[first + k] - x[first]);
      worst = std::max(worst, std::abs(sum));
    }
    return worst;
  }

  // One step that stands out from those beside it, with a smooth curve on both sides.
  std::optional<Cut> FindJump(std::size_t i, double smooth) const {
    std::optional<Cut> jump;
    // A jump of size 1 makes a stencil 1/3 rough at most, and a kink makes it rougher than that.
    double largest = 2.6 * Peak(i, i + kStencil);
    for (std::size_t row = std::max<std::size_t>(i + 1, 2);
         row <= i + kReach && row + 1 < x_.size(); ++row) {
      const auto slope = [&](std::size_t r) { return Step(r) / (t_[r] - t_[r - 1]); };
      const double size =
          std::abs(slope(row) - (slope(row - 1) + slope(row + 1)) / 2) * (t_[row] - t_[row - 1]);
      const double before = row >= kStencil ? rough_[row - kStencil] : 0;
      const double bend = std::abs(slope(row + 1) - slope(row - 1)) * (t_[row] - t_[row - 1]);
      if (size > std::max(largest, bend) && std::max(before, Peak(row, row + 2)) < smooth) {
        largest = size;
        jump = {row, row};
      }
    }
    return jump;
  }

  std::span<const double> t_;
  std::span<const double> x_;
  std::vector<double> rough_;
};

}  // namespace

std::vector<Piece> ApplyCuts(std::span<const Piece> pieces, std::vector<Cut> cuts) {
  std::ranges::sort(cuts);
  std::vector<Piece> left;
  auto cut = cuts.begin();
  std::size_t clear_from = 0;
  for (const Piece& piece : pieces) {
    clear_from = std::max(clear_from, piece.begin);
    for (; cut != cuts.end() && cut->begin < piece.end; ++cut) {
      if (cut->begin > clear_from) left.push_back({clear_from, cut->begin, piece.trajectory});
      clear_from = std::max(clear_from, cut->end);
    }
    if (clear_from < piece.end) left.push_back({clear_from, piece.end, piece.trajectory});
  }
  return left;
}

std::vector<Cut> FindGlitches(const Samples& samples, std::span<const Piece> pieces, int variable,
                              double noise, Workplace& workplace) {
  // Noise passes five sigma once in two million rows. A spike of 1 % of the signal, whose stencil
  // is two thirds as rough, is too small to change the terms.
  const double limit = std::max(5 * noise, 0.0066 * RobustDeviation(samples.x[variable], pieces));
  const std::size_t rows = RowCount(pieces);
  const std::size_t longest_dropout = std::max<std::size_t>(20, rows / 50);
  std::vector<Cut> cuts;
  std::size_t unexplained = 0;
  std::size_t lost = 0;
  for (const Piece& piece : pieces) {
    workplace.Poll();
    const GlitchScanner scanner(samples, piece, variable);
    std::optional<std::size_t> open_jump;
    for (std::size_t i = 0; i < scanner.stencils(); ++i) {
      if (scanner.rough(i) <= limit) continue;
      workplace.Poll();
      const double local_limit = std::max(5 * noise, 4 * scanner.LocalNoise(i));
      std::optional<Cut> cut;
      if (scanner.rough(i) > local_limit) cut = scanner.Explain(i, local_limit);
      if (!cut) {
        // Roughness that keeps coming back in other shapes belongs to the signal.
        if (++unexplained > 2000 + 20 * cuts.size()) return cuts;
        continue;
      }
      i = cut->end - 1;
      if (cut->begin == cut->end && variable < samples.states) {
        const double back = open_jump ? -scanner.Step(cut->end) / scanner.Step(*open_jump) : 0;
        const bool returns = back > 0.1 && cut->end - *open_jump <= longest_dropout;
        if (returns) cut->begin = *open_jump;
        open_jump = returns ? std::nullopt : std::optional(cut->end);
      }
      cuts.push_back({piece.begin + cut->begin, piece.begin + cut->end});
      lost += cut->end - cut->begin;
    }
  }
  return 3 * lost > rows ? std::vector<Cut>() : cuts;
}

}  // namespace malkus::identify
