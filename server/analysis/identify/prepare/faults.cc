#include "server/analysis/identify/prepare/faults.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <optional>
#include <utility>

#include "server/analysis/identify/prepare/noise.h"
#include "server/analysis/identify/prepare/statistics.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

// Two estimates of one size agree if they differ by less than this factor. For a sine with five
// rows a period, those of a step's excess differ by more.
constexpr double kAgreement = 2;
// On one side of a jump, three steps differ by their noise and under a quarter of it. A smooth turn
// would have to quicken fivefold from each step to the next to pass for one.
constexpr std::size_t kCalmSteps = 3;
constexpr double kSuddenness = 4;
// A bump with corners is a fifth as rough as it is steep, or more. A smooth pulse that takes eight
// rows is a tenth as rough.
constexpr double kSteepestBump = 6;
// Beside a certain jump, one needs only this share of the evidence (Canny's hysteresis).
constexpr double kBesideAJump = 0.5;
// A state that jumps back within this share of the rows, or this many, had a glitch.
constexpr double kLongestGlitchShare = 0.02;
constexpr std::size_t kLongestGlitchOfShortData = 20;
// A frozen sensor catches up by three steps or more, so half of that is asked for.
constexpr double kCatchUp = 1.5;
// Faults that take more of the rows are no exceptions, and belong to the signal.
constexpr double kBreakdown = 1.0 / 3;

// A step that is out of line with those around it.
struct Suspect {
  std::size_t row;  // That it leads into.
  double size;
  double roughness;
  double level;
  double unrest;   // The range of the steps on its calmer side.
  bool accounted;  // Whether its size accounts for the roughness.
};

// The deviation that the middle 80 % of the values imply, which glitches cannot inflate.
double RobustSpread(std::span<const double> x, std::span<const Piece> pieces) {
  constexpr double kTail = 0.1;
  constexpr std::size_t kEnough = 1000;
  std::vector<double> some = SomeValues(x, pieces, kEnough);
  const double high = Quantile(some, 1 - kTail);
  const double range = high - Quantile(some, kTail);
  return range > 0 ? range / (2 * NormalQuantile(1 - kTail)) : SpreadOf(x, pieces).deviation;
}

// Adds those of a piece that are rougher than `calm` and larger than `least`.
void AddSuspects(const Samples& samples, const Piece& piece, int variable,
                 const std::vector<double>& rough, double calm, double least,
                 std::vector<Suspect>& suspects) {
  const double* t = &samples.t[piece.begin];
  const double* x = &samples.x[variable][piece.begin];
  const std::size_t steps = piece.size() - 1;
  for (std::size_t i = 0; i < steps; ++i) {
    // Step i is in the middle of two stencils, but at the ends.
    const auto back = [&](std::size_t by) {
      return std::min(i - std::min(i, by), rough.size() - 1);
    };
    const std::size_t early = back(kStencil / 2);
    const std::size_t late = back(kStencil / 2 - 1);
    const std::size_t first = std::abs(rough[late]) > std::abs(rough[early]) ? late : early;
    if (!(std::abs(rough[first]) > calm)) continue;
    base::Poll();
    // Step k, were it as long as step i.
    const auto step = [&](std::size_t k) {
      return (x[k + 1] - x[k]) * (t[i + 1] - t[i]) / (t[k + 1] - t[k]);
    };
    std::array<double, kStencil - 2> around;
    const std::size_t from = std::min(i - std::min(i, around.size() / 2), steps - around.size());
    for (std::size_t k = 0; k < around.size(); ++k) around[k] = step(from + k);
    const double size = step(i) - Quantile(around, 0.5);
    if (!(std::abs(size) > least)) continue;
    // The sixth difference that it makes if it lasts, or if it is either side of a spike.
    const auto weights = DifferenceWeights({t + first, kStencil});
    const double* next = &weights[i - first + 1];
    const double lasting = std::reduce(next, weights.data() + kStencil);
    const auto [low, high] = std::minmax({1.0, next[0] / lasting, -next[-1] / lasting});
    const double ratio = rough[first] / (lasting * size);
    const auto range = [&](std::size_t k) {
      const auto [lowest, highest] = std::minmax({step(k), step(k + 1), step(k + 2)});
      return highest - lowest;
    };
    suspects.push_back({piece.begin + i + 1, size, std::abs(rough[first]),
                        LevelOfStencil(x + first),
                        std::min(i >= kCalmSteps ? range(i - kCalmSteps) : HUGE_VAL,
                                 i + kCalmSteps < steps ? range(i + 1) : HUGE_VAL),
                        ratio > low / kAgreement && ratio < high * kAgreement});
  }
}

// The least step that is neither negligible nor noise. A step has the noise of two rows.
double LeastStep(double sigma, double least) {
  return std::max(least, kOutlier * std::numbers::sqrt2 * sigma);
}

// Whether a change stands out from steps beside it that differ by `unrest`. Noise alone gives three
// steps a range of about half an outlier.
bool IsSudden(double change, double unrest, double sigma) {
  return kSuddenness * (unrest - kOutlier / 2 * sigma) < std::abs(change);
}

// The sizes of the jumps, by their rows. Suspects that share a stencil stand or fall together.
std::map<std::size_t, double> Convict(std::vector<Suspect> suspects, Noise noise, double least) {
  const auto evidence = [&](const Suspect& s) {
    const double sigma = noise.At(s.level);
    return std::min(s.roughness / (kOutlier * sigma), std::abs(s.size) / LeastStep(sigma, least));
  };
  std::erase_if(suspects, [&](const Suspect& s) { return !(evidence(s) > kBesideAJump); });
  std::map<std::size_t, double> jumps;
  for (auto first = suspects.begin(), end = first; first != suspects.end(); first = end) {
    for (++end; end != suspects.end() && end->row - end[-1].row < kStencil;) ++end;
    bool certain = false;
    double smallest = HUGE_VAL;  // Of the sudden ones.
    for (const Suspect& s : std::span(first, end)) {
      if (!(evidence(s) > 1) || !IsSudden(s.size, s.unrest, noise.At(s.level))) continue;
      certain = certain || s.accounted;
      smallest = std::min(smallest, std::abs(s.size));
    }
    // The sixth difference of one jump may cancel or swamp that of another, so it is not asked for.
    for (const Suspect& s : std::span(first, end)) {
      if (certain && (s.accounted || kAgreement * std::abs(s.size) > smallest))
        jumps[s.row] = s.size;
    }
  }
  return jumps;
}

// Adds the short rough stretches whose steps pass both above and below those on their two sides. A
// kink does neither, and a ramp only one.
void AddBumps(const Samples& samples, const Piece& piece, int variable, Noise noise, double least,
              std::vector<Cut>& bumps) {
  const std::vector<double> rough = Roughness(samples, piece, variable);
  const double* t = &samples.t[piece.begin];
  const double* x = &samples.x[variable][piece.begin];
  const auto sigma = [&](std::size_t i) { return noise.At(LevelOfStencil(x + i)); };
  const double calm = kBesideAJump * std::max(least, kOutlier * noise.floor);
  const auto evidence = [&](std::size_t i) {
    const double size = std::abs(rough[i]);
    return size < calm ? 0 : size / std::max(least, kOutlier * sigma(i));
  };
  const auto slope = [&](std::size_t k) { return (x[k + 1] - x[k]) / (t[k + 1] - t[k]); };
  for (std::size_t first = 0, last = 0; first < rough.size(); first = ++last) {
    if (!(evidence(first) > kBesideAJump)) continue;
    base::Poll();
    std::size_t peak = first;
    for (std::size_t i = first; i < std::min(last + kStencil, rough.size()); ++i) {
      if (evidence(i) > kBesideAJump) last = i;
      if (std::abs(rough[i]) > std::abs(rough[peak])) peak = i;
    }
    if (!(evidence(peak) > 1) || last - first > kLongestGlitchOfShortData) continue;
    // The middles of the stencils. The steps into and out of them leave two on each side.
    const Cut rows = {first + kStencil / 2, last + kStencil / 2 + 1};
    const auto [low, high] = std::minmax({slope(rows.begin - 2), slope(rows.end)});
    double above = 0;
    double below = 0;
    for (std::size_t k = rows.begin - 1; k < rows.end; ++k) {
      above = std::max(above, (slope(k) - high) * (t[k + 1] - t[k]));
      below = std::max(below, (low - slope(k)) * (t[k + 1] - t[k]));
    }
    const auto bend = [&](std::size_t k) {
      return std::abs(slope(k + 1) - slope(k)) * (t[k + 1] - t[k]);
    };
    const double size = std::min(above, below);
    if (size > LeastStep(sigma(peak), least) && size < kSteepestBump * std::abs(rough[peak]) &&
        IsSudden(size, std::max(bend(first), bend(rows.end)), sigma(peak))) {
      bumps.push_back({piece.begin + rows.begin, piece.begin + rows.end});
    }
  }
}

// The sizes of the jumps by their rows, and the bumps.
std::pair<std::map<std::size_t, double>, std::vector<Cut>> FindJumpsAndBumps(
    const Samples& samples, std::span<const Piece> pieces, int variable) {
  const double spread = RobustSpread(samples.x[variable], pieces);
  const double least = 2 * kNegligible * spread;  // So that a jump beside it is not negligible.
  Noise noise = MedianNoise(samples, pieces, variable);
  noise.floor = std::max(noise.floor, kLeastNoise * spread);
  std::vector<Suspect> suspects;
  std::vector<Piece> rough_pieces;
  for (const Piece& piece : pieces) {
    const std::vector<double> rough = Roughness(samples, piece, variable);
    if (std::ranges::none_of(rough, [&](double d) { return std::abs(d) > kOutlier * noise.floor; }))
      continue;
    rough_pieces.push_back(piece);
    AddSuspects(samples, piece, variable, rough, kBesideAJump * kOutlier * noise.floor,
                kBesideAJump * least, suspects);
  }
  for (bool again = false;; again = true) {
    const std::map<std::size_t, double> jumps = Convict(suspects, noise, least);
    std::vector<Cut> cuts, bumps;
    for (const auto& [row, size] : jumps) cuts.push_back({row, row});
    for (const Piece& piece : ApplyCuts(rough_pieces, cuts)) {
      // An input may well rise and fall back.
      if (variable < samples.states) AddBumps(samples, piece, variable, noise, least, bumps);
    }
    if (again || (jumps.empty() && bumps.empty())) return {jumps, bumps};
    // What is rough between the faults is the signal, as where it has kinks or is too fast for its
    // rows. A real fault stands out from all of that, too.
    cuts.insert(cuts.end(), bumps.begin(), bumps.end());
    const std::vector<Piece> between = ApplyCuts(pieces, cuts);
    const Noise rescaled = Rescaled(samples, between, variable, noise, HUGE_VAL);
    // Roughness that far exceeds the noise need not follow the level as the noise does.
    if (rescaled.share > kAgreement * noise.share) {
      noise.floor = Rescaled(samples, between, variable, {noise.floor}, HUGE_VAL).floor;
    } else {
      noise = rescaled;
    }
  }
}

std::vector<Cut> FrozenRows(std::span<const double> x, std::span<const Piece> pieces) {
  std::vector<Cut> runs;
  double lone_repeats = 1;  // One more than seen, since none seen does not make them impossible.
  double resolution = HUGE_VAL;
  for (const Piece& piece : pieces) {
    std::size_t reading = piece.begin;
    for (std::size_t row = piece.begin + 1; row + 1 < piece.end; ++row) {
      const double step = std::abs(x[row] - x[reading]);
      if (step == 0) continue;
      resolution = std::min(resolution, step);
      if (row - reading == 2) ++lone_repeats;
      if (row - reading > 2 && reading > piece.begin &&
          step > kCatchUp * std::abs(x[row + 1] - x[row])) {
        runs.push_back({reading + 1, row});
      }
      reading = row;
    }
  }
  // Rounding repeats values too: by chance, or where the signal turns and moves on by a digit.
  const double chance = lone_repeats / static_cast<double>(RowCount(pieces));
  std::erase_if(runs, [&](const Cut& run) {
    return std::pow(chance, run.end - run.begin) > kFalseAlarm ||
           std::abs(x[run.end] - x[run.begin]) < kSuddenness * resolution;
  });
  return runs;
}

// Joins the jumps that lie within a stencil, and pairs those that leave with those that come back.
void SortJumps(const std::map<std::size_t, double>& jumps, std::span<const Piece> pieces,
               std::size_t longest_glitch, Faults& faults) {
  std::optional<std::pair<Cut, double>> away;  // The last jump that has not come back.
  const auto add = [&](const Cut& cut) {
    (cut.end > cut.begin ? faults.glitches : faults.jumps).push_back(cut);
  };
  for (auto jump = jumps.begin(); jump != jumps.end();) {
    const Piece& piece = PieceOf(pieces, jump->first);
    Cut cut = {jump->first, jump->first};
    double offset = 0;
    double largest = 0;
    for (; jump != jumps.end() && jump->first < std::min(cut.end + kStencil, piece.end); ++jump) {
      cut.end = jump->first;
      offset += jump->second;
      largest = std::max(largest, std::abs(jump->second));
    }
    if (cut.begin - piece.begin < kRuleRows) cut.begin = piece.begin;
    if (piece.end - cut.end < kRuleRows) cut.end = piece.end;
    const bool at_an_end = cut.begin == piece.begin || cut.end == piece.end;
    if (at_an_end || kAgreement * std::abs(offset) < largest) {
      add(cut);
    } else if (away && away->second * offset < 0 && away->first.begin > piece.begin &&
               cut.begin - away->first.end <= longest_glitch) {
      add({std::exchange(away, std::nullopt)->first.begin, cut.end});
    } else if (const auto before = std::exchange(away, std::pair(cut, offset))) {
      add(before->first);
    }
  }
  if (away) add(away->first);
  std::ranges::sort(faults.glitches);
}

}  // namespace

Faults FindFaults(const Samples& samples, std::span<const Piece> pieces, int variable) {
  const auto rows = static_cast<double>(RowCount(pieces));
  auto [jumps, bumps] = FindJumpsAndBumps(samples, pieces, variable);
  Faults faults = {.glitches = std::move(bumps)};
  for (const Cut& run : FrozenRows(samples.x[variable], pieces)) {
    // A sensor that drops out jumps to the value that it then repeats.
    const bool dropped_out = jumps.contains(run.begin - 1);
    (dropped_out ? faults.glitches : faults.frozen)
        .push_back({run.begin - (dropped_out ? 1 : 0), run.end});
    jumps.erase(jumps.lower_bound(run.begin - 1), jumps.upper_bound(run.end));
  }
  const auto longest =
      std::max(kLongestGlitchOfShortData, static_cast<std::size_t>(kLongestGlitchShare * rows));
  // An input may well rise and fall back.
  SortJumps(jumps, pieces, variable < samples.states ? longest : 0, faults);
  std::size_t lost = 0;
  for (const auto* cuts : {&faults.frozen, &faults.glitches}) {
    for (const Cut& cut : *cuts) lost += cut.end - cut.begin;
  }
  return static_cast<double>(lost) > kBreakdown * rows ? Faults() : faults;
}

}  // namespace malkus::identify
