#include "server/analysis/identify/prepare/glitches.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "server/analysis/identify/prepare/noise.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

constexpr std::size_t kReach = kStencil - 1;
constexpr std::size_t kWidestGap = 12;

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

std::vector<Cut> Merged(std::vector<Cut> cuts) {
  std::ranges::sort(cuts);
  std::vector<Cut> merged;
  for (const Cut& cut : cuts) {
    if (merged.empty() || cut.begin > merged.back().end) merged.push_back(cut);
    merged.back().end = std::max(merged.back().end, cut.end);
  }
  return merged;
}

// Looks along one piece. Rows count from its start, and stencil i covers rows i to i + kReach.
class GlitchScanner {
 public:
  // `least` is the size below which a glitch does not matter.
  GlitchScanner(const Samples& samples, const Piece& piece, int variable, double noise,
                double least)
      : t_(&samples.t[piece.begin], piece.size()),
        x_(&samples.x[variable][piece.begin], piece.size()),
        rough_(Roughness(samples, piece, variable)),
        noise_(noise),
        least_(least) {
    for (double& value : rough_) value = std::abs(value);
  }

  // Jumps, and the rows among those that undo each other within `longest` rows.
  std::vector<Cut> Jumps(std::size_t longest) const {
    std::map<std::size_t, double> jumps;  // Into a row, and by how much.
    for (std::size_t row = 4; row + 3 < x_.size(); ++row) {
      // A jump of size 1 makes the stencils around it 1/3 rough. One under three times the least
      // glitch is passed over, since two switches within a step can make it.
      const double rough = std::max(rough_[row - 4], rough_[row - 3]);
      if (rough < std::max(3 * noise_, least_)) continue;
      base::Poll();
      const Step step = StepInto(row);
      const double size = std::abs(step.excess);
      if (!step.isolated || size > 6 * rough || size < 12 * LocalNoise(row - 3)) continue;
      jumps[row] = step.excess;
      if (const auto other = Undoing(row, step.excess)) jumps.insert(*other);
    }
    std::vector<Cut> cuts;
    for (auto first = jumps.begin(), last = first; first != jumps.end(); first = ++last) {
      double offset = first->second;
      double largest = std::abs(offset);
      for (auto next = std::next(first);
           next != jumps.end() && next->first - first->first <= longest; ++next) {
        // A sensor that sticks comes back by another amount than it left.
        if (next == std::next(first) && next->second * offset < 0) last = next;
        offset += next->second;
        largest = std::max(largest, std::abs(next->second));
        if (std::abs(offset) < 0.15 * largest) {
          last = next;
          break;
        }
        if (last != first && std::abs(offset) > largest) break;
      }
      cuts.push_back({first->first, last->first});
    }
    return cuts;
  }

  // The fewest rows without which each rough spot is smooth. It counts the stencils that stay
  // rough.
  std::vector<Cut> Spikes(std::size_t& unexplained) const {
    std::vector<Cut> cuts;
    const std::size_t patience = unexplained + 2000;
    // Roughness that keeps coming back in other shapes belongs to the signal.
    for (std::size_t i = 0; i < rough_.size() && unexplained < patience + 20 * cuts.size(); ++i) {
      // Noise passes five sigma once in two million rows. A spike of size 1 is 2/3 rough.
      if (rough_[i] <= std::max(5 * noise_, 0.66 * least_)) continue;
      base::Poll();
      // Where all is rougher than the column's noise, it may be the signal that is.
      const double local = LocalNoise(i);
      const double limit = 5 * local;
      const bool stands_out = rough_[i] > (local > 4 * noise_ ? 2 : 1) * limit;
      if (const std::optional<Cut> gap = stands_out ? FindGap(i, limit) : std::nullopt) {
        cuts.push_back(*gap);
        i = gap->end - 1;
      } else {
        ++unexplained;
      }
    }
    return cuts;
  }

 private:
  struct Step {
    double excess;  // Over what the steps around it suggest.
    bool isolated;  // Those agree among themselves, as the steps of a fast turn do not.
  };

  Step StepInto(std::size_t row) const {
    const double h = t_[row] - t_[row - 1];
    const auto step = [&](std::size_t r) { return (x_[r] - x_[r - 1]) * h / (t_[r] - t_[r - 1]); };
    // Three guesses, so that another jump nearby spoils only one.
    std::array<double, 3> guesses;
    for (std::size_t k = 1; k <= 3; ++k) guesses[k - 1] = (step(row - k) + step(row + k)) / 2;
    std::ranges::sort(guesses);
    const double excess = step(row) - guesses[1];
    const double scatter = std::min(guesses[1] - guesses[0], guesses[2] - guesses[1]);
    const double beside =
        std::min(std::abs(step(row - 1) - guesses[1]), std::abs(step(row + 1) - guesses[1]));
    // At a kink, the step continues the trend of one side.
    const auto continues = [&](double near, double far) {
      return std::max(std::abs(near - far), std::abs(step(row) - (2 * near - far))) <
             0.7 * std::abs(excess);
    };
    return {excess, std::abs(excess) > std::max(8 * scatter, 5 * beside) &&
                        !continues(step(row - 1), step(row - 2)) &&
                        !continues(step(row + 1), step(row + 2))};
  }

  // The nearby step that best undoes a jump, if it undoes half of it. It need not be isolated.
  std::optional<std::pair<std::size_t, double>> Undoing(std::size_t row, double jump) const {
    std::optional<std::pair<std::size_t, double>> best;
    const std::size_t end = std::min(row + kWidestGap + 1, x_.size());
    for (std::size_t r = std::max(row, kWidestGap + 1) - kWidestGap; r < end; ++r) {
      const double excess = r >= 4 && r + 3 < x_.size() ? StepInto(r).excess : x_[r] - x_[r - 1];
      if (std::abs(jump + excess) < std::abs(best ? jump + best->second : jump / 2))
        best = {r, excess};
    }
    return best;
  }

  // The noise near a stencil, which may be above the column's. The lower quartile withstands
  // several glitches, and is 0.32 sigma.
  double LocalNoise(std::size_t i) const {
    std::vector<double> near(&rough_[i - std::min<std::size_t>(i, 32)],
                             rough_.data() + std::min(i + 40, rough_.size()));
    return std::max(noise_, 2.8 * Quantile(near, 0.25));
  }

  std::optional<Cut> FindGap(std::size_t i, double noise_limit) const {
    // A gap also eases a fast turn of the signal, so it must do more than just get under the limit.
    const double peak =
        *std::max_element(&rough_[i], rough_.data() + std::min(i + kStencil, rough_.size()));
    double least = std::max({0.6 * noise_limit, std::min(noise_limit, peak / 3), peak / 30});
    std::optional<Cut> best;
    for (std::size_t length = 1; length <= kWidestGap && !best; ++length) {
      for (std::size_t row = i; row <= i + kReach && row + length <= x_.size(); ++row) {
        // At an end no stencil spans the gap, and any fast start would pass for a glitch.
        if (length > 3 && (row == 0 || row + length == x_.size())) continue;
        if (!LeavesAndReturns({row, row + length}, peak / 2)) continue;
        const double across = RoughnessWithout({row, row + length}, least);
        if (across < least) {
          least = across;
          best = {row, row + length};
        }
      }
    }
    return best;
  }

  // Whether the gap has a step above the slopes on both its sides, and one below them. A kink has
  // neither, and a ramp only one.
  bool LeavesAndReturns(Cut gap, double margin) const {
    if (gap.begin < 2 || gap.end + 2 > x_.size()) return true;
    const auto slope = [&](std::size_t r) { return (x_[r] - x_[r - 1]) / (t_[r] - t_[r - 1]); };
    const auto [low, high] = std::minmax({slope(gap.begin - 1), slope(gap.end + 1)});
    bool above = false;
    bool below = false;
    for (std::size_t r = gap.begin; r <= gap.end; ++r) {
      above = above || (slope(r) - high) * (t_[r] - t_[r - 1]) > margin;
      below = below || (low - slope(r)) * (t_[r] - t_[r - 1]) > margin;
    }
    return above && below;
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

  std::span<const double> t_;
  std::span<const double> x_;
  std::vector<double> rough_;
  double noise_;
  double least_;
};

std::vector<Cut> ScanPieces(const Samples& samples, std::span<const Piece> pieces, int variable,
                            double noise, double least, std::size_t& unexplained) {
  // An input may well rise and fall back.
  const std::size_t longest =
      variable < samples.states ? std::max<std::size_t>(20, RowCount(pieces) / 50) : 3;
  std::vector<Cut> cuts;
  const auto add = [&](const Piece& piece, const std::vector<Cut>& found) {
    for (const Cut& cut : found) cuts.push_back({piece.begin + cut.begin, piece.begin + cut.end});
  };
  for (const Piece& piece : pieces) {
    base::Poll();
    const GlitchScanner scanner(samples, piece, variable, noise, least);
    const std::vector<Cut> jumps = scanner.Jumps(longest);
    add(piece, jumps.empty() ? scanner.Spikes(unexplained) : jumps);
    if (jumps.empty()) continue;
    for (const Piece& part : ApplyCuts({&piece, 1}, {cuts.end() - std::ssize(jumps), cuts.end()})) {
      add(part, GlitchScanner(samples, part, variable, noise, least).Spikes(unexplained));
    }
  }
  return Merged(std::move(cuts));
}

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
                              double noise) {
  // A spike of 1 % of the signal is too small to change the terms.
  const double least = 0.01 * RobustDeviation(samples.x[variable], pieces);
  std::size_t unexplained = 0;
  std::vector<Cut> cuts = ScanPieces(samples, pieces, variable, noise, least, unexplained);
  // Among many kinks, as a switched system makes, a few will look like small glitches.
  if (!cuts.empty() && unexplained > 5 * cuts.size()) {
    cuts = ScanPieces(samples, pieces, variable, noise, 5 * least, unexplained);
  }
  std::size_t lost = 0;
  for (const Cut& cut : cuts) lost += cut.end - cut.begin;
  return 3 * lost > RowCount(pieces) ? std::vector<Cut>() : cuts;
}

}  // namespace malkus::identify
