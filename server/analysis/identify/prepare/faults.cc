#include "server/analysis/identify/prepare/faults.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "server/analysis/identify/prepare/noise.h"
#include "server/analysis/identify/prepare/statistics.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

// The deviation of the bends is taken at this quantile. A spike spoils three of them, so it
// withstands one row in fifteen being a spike. The median would miss how intermittent a signal is
// whose fast turns take only a few rows.
constexpr double kSoundShare = 0.8;
// So many values give that quantile to 3 %.
constexpr std::size_t kSampledBends = 1000;
// Beside an outlier, half the evidence is enough (Canny's hysteresis). Noise has it in 1.4 % of
// rows.
constexpr double kBeside = 0.5;
// The rows on each side that show the signal's own speed, and whether it is calm: the fewest whose
// median a fault cannot carry away.
constexpr std::size_t kFlank = 3;
// A fault's edge is the first bend with this share of its size. A ragged burst has that in its
// first or last row 19 times in 20.
constexpr double kEdge = 0.2;
// The edge is this many times the change of the bends before it. A state that grew so fast would
// have a time constant of under half a row, which no fit could resolve.
constexpr double kSudden = 10;
// A state that jumps back within this share of the rows, or this many, had a glitch. To lose them
// costs 1 % in the coefficients' errors, and to keep a false level costs far more.
constexpr double kLongestGlitchShare = 0.02;
constexpr std::size_t kLongestGlitchOfShortData = 20;
// A sensor that froze for two rows catches up by three steps, so half of that is asked for.
constexpr double kCatchUp = 1.5;
// Rounding repeats a value where the signal turns, and then moves on by fewer digits than this.
constexpr double kLeastDigits = 4;
// Faults that take more of the rows are no exceptions, and belong to the signal.
constexpr double kBreakdown = 1.0 / 3;

// The bends of one piece. Steps count as if all had the piece's mean length.
class Bends {
 public:
  Bends(const Samples& samples, const Piece& piece, int variable, Noise noise)
      : t_(samples.t.data()),
        x_(samples.x[variable].data()),
        piece_(piece),
        noise_(noise),
        h_((t_[piece.end - 1] - t_[piece.begin]) / static_cast<double>(piece.size() - 1)) {}

  // From the row to the next.
  double Step(std::size_t row) const { return (x_[row + 1] - x_[row]) / Length(row); }
  double Length(std::size_t row) const { return (t_[row + 1] - t_[row]) / h_; }
  double operator[](std::size_t row) const { return Step(row) - Step(row - 1); }

  // The mean step on the two sides of those rows.
  double Course(std::size_t first, std::size_t last) const {
    const auto mean = [this](std::size_t from, std::size_t to) {
      return (x_[to] - x_[from]) * h_ / (t_[to] - t_[from]);
    };
    return (mean(std::max(first, piece_.begin + kFlank) - kFlank, first) +
            mean(last, std::min(last + kFlank, piece_.end - 1))) /
           2;
  }

  // The deviation that the noise gives the bend.
  double Sigma(std::size_t row) const {
    const double in = 1 / Length(row - 1);
    const double out = 1 / Length(row);
    return noise_.At(LevelAt(x_ + row)) * std::sqrt(2 * (in * in + in * out + out * out));
  }

  // The median size of the steps around the row. A clock that is half a step off bends a row so
  // much.
  double Speed(std::size_t row) const {
    std::array<double, 2 * kFlank> steps;
    const std::size_t first =
        std::clamp(row, piece_.begin + kFlank, piece_.end - 1 - kFlank) - kFlank;
    for (std::size_t i = 0; i < steps.size(); ++i) steps[i] = std::abs(Step(first + i));
    std::ranges::nth_element(steps, steps.begin() + kFlank - 1);
    return steps[kFlank - 1];
  }

  // Whether the bend at `edge` is sudden, after those from row `flank` on. Noise can hide how a
  // change built up, so it excuses their unrest only if `trusting`.
  bool IsSudden(std::size_t edge, std::size_t flank, bool trusting) const {
    for (std::size_t row = flank; row + 1 < flank + kFlank; ++row) {
      const double unrest = std::abs((*this)[row + 1] - (*this)[row]);
      const double noise = kBeside * kOutlier * (Sigma(row) + Sigma(row + 1));
      if (trusting && unrest < noise) continue;
      if (!(kSudden * std::max(unrest, noise) < std::abs((*this)[edge]))) return false;
    }
    return true;
  }

 private:
  const double* t_;
  const double* x_;
  Piece piece_;
  Noise noise_;
  double h_;
};

struct Fault {
  Cut rows;
  double offset = 0;  // By which it leaves the signal shifted. 0 if it comes back.
};

// Judges the outlying bends of the rows from `first` to `last`.
std::optional<Fault> Judge(const Bends& bends, const Piece& piece, std::size_t first,
                           std::size_t last) {
  const bool at_start = first == piece.begin + 1;
  const bool at_end = last + 2 == piece.end;
  // How far the rows stray from the signal's course.
  const double course = bends.Course(first, last);
  double offset = 0, size = 0, up = 0, down = 0;
  for (std::size_t row = first; row <= last; ++row) {
    if (row < last) offset += (bends.Step(row) - course) * bends.Length(row);
    size = std::max(size, std::abs(offset));
    up = std::max(up, bends[row]);
    down = std::max(down, -bends[row]);
  }
  // At an end there is no course, and nothing to come back to.
  const bool inner = !at_start && !at_end;
  if (!inner) size = std::max(up, down) / 2;
  // A kink bends one way only.
  if (inner && !(std::min(up, down) > kEdge * size && size > 0)) return std::nullopt;
  std::size_t in = first, out = last;
  while (in < last && std::abs(bends[in]) < kEdge * size) ++in;
  while (out > in && std::abs(bends[out]) < kEdge * size) --out;
  // A shift that takes several steps is a ramp of the signal.
  const bool lasts = inner && 2 * std::abs(offset) > size;
  if (lasts && out - in > 1) return std::nullopt;
  if (!(in > piece.begin + kFlank && bends.IsSudden(in, in - kFlank, inner)) &&
      !(out + kFlank + 1 < piece.end && bends.IsSudden(out, out + 1, inner))) {
    return std::nullopt;
  }
  return Fault{{at_start ? piece.begin : first + 1, at_end ? piece.end : last}, lasts ? offset : 0};
}

// By how much the bends are wider than the noise alone makes them, as where the signal turns within
// a few rows. Those where a held input changes are sound too, however few they are.
double Widening(const Samples& samples, std::span<const Piece> pieces, int variable, Noise noise) {
  const std::size_t stride = std::max<std::size_t>(1, RowCount(pieces) / kSampledBends);
  std::vector<double> anywhere, at_changes;
  const auto add = [&](const Piece& piece, std::size_t row, std::vector<double>& scores) {
    const Bends bends(samples, piece, variable, noise);
    if (row + 1 < piece.end) scores.push_back(bends[row] / bends.Sigma(row));
  };
  for (const Piece& piece : pieces) {
    for (std::size_t row = piece.begin + 1; row < piece.end; row += stride)
      add(piece, row, anywhere);
  }
  for (const Cut& change : samples.ChangesOfHeldInputs(pieces))
    add(PieceOf(pieces, change.begin), change.begin, at_changes);
  return std::max({1.0, RobustDeviation(std::move(anywhere), kSoundShare),
                   at_changes.empty() ? 0 : RobustDeviation(std::move(at_changes), kSoundShare)});
}

// `least` is the bend that is too small to matter.
std::vector<Fault> FaultsOfPiece(const Bends& bends, const Piece& piece, double widening,
                                 double least) {
  // The bend over the largest that is sound. The speed is slow to compute, and mostly not needed.
  const auto evidence = [&](std::size_t row) {
    const double bend = std::abs(bends[row]);
    if (bend < kBeside * least) return 0.0;
    const double noise = kOutlier * widening * bends.Sigma(row);
    return bend < kBeside * noise ? 0 : bend / std::hypot(least, noise, bends.Speed(row));
  };
  std::vector<Fault> faults;
  for (std::size_t row = piece.begin + 1; row + 1 < piece.end; ++row) {
    if (!(evidence(row) > 1)) continue;
    base::Poll();
    std::size_t first = row, last = row;
    // The rows between closer outliers would be too few to integrate.
    for (; row <= last + kRuleRows && row + 1 < piece.end; ++row) {
      if (evidence(row) > 1) last = row;
    }
    while (first > piece.begin + 1 && evidence(first - 1) > kBeside) --first;
    while (last + 2 < piece.end && evidence(last + 1) > kBeside) ++last;
    if (const auto fault = Judge(bends, piece, first, last)) faults.push_back(*fault);
    row = last;
  }
  return faults;
}

// The runs of equal readings that are less likely than a false alarm, given how often the column
// repeats a reading just once. The first reading goes too, since a sensor may drop out to it.
std::vector<Cut> FrozenRows(std::span<const double> x, std::span<const Piece> pieces) {
  std::vector<Cut> runs;
  double lone_repeats = 1;  // One more than seen, since none seen does not make them impossible.
  double digit = HUGE_VAL;
  for (const Piece& piece : pieces) {
    for (std::size_t reading = piece.begin, row = reading + 1; row + 1 < piece.end; ++row) {
      const double step = std::abs(x[row] - x[reading]);
      if (step == 0) continue;
      digit = std::min(digit, step);
      if (row - reading == 2) ++lone_repeats;
      if (row - reading > 2 && reading > piece.begin &&
          step > kCatchUp * std::abs(x[row + 1] - x[row])) {
        runs.push_back({reading, row});
      }
      reading = row;
    }
  }
  const double chance = lone_repeats / static_cast<double>(RowCount(pieces));
  std::erase_if(runs, [&](const Cut& run) {
    return std::pow(chance, run.end - run.begin - 1) > kFalseAlarm ||
           std::abs(x[run.end] - x[run.begin]) < kLeastDigits * digit;
  });
  return runs;
}

}  // namespace

Faults FindFaults(const Samples& samples, std::span<const Piece> pieces, int variable) {
  const auto rows = static_cast<double>(RowCount(pieces));
  Faults faults = {.frozen = FrozenRows(samples.x[variable], pieces)};
  std::vector<Piece> live = ApplyCuts(pieces, faults.frozen);
  std::erase_if(live, [](const Piece& piece) { return piece.size() <= 2 * kFlank; });
  const double spread = live.empty() ? 0 : RobustSpread(samples.x[variable], live);
  if (spread == 0) return {};
  Noise noise = MedianNoise(samples, live, variable);
  noise.floor = std::max(noise.floor, kLeastNoise * spread);
  const double widening = Widening(samples, live, variable, noise);
  // An input may well rise and fall back.
  const std::size_t longest = variable >= samples.states
                                  ? 0
                                  : std::max(kLongestGlitchOfShortData,
                                             static_cast<std::size_t>(kLongestGlitchShare * rows));
  for (const Piece& piece : live) {
    // A spike bends its row by twice its size.
    const std::vector<Fault> found = FaultsOfPiece(Bends(samples, piece, variable, noise), piece,
                                                   widening, 2 * kNegligible * spread);
    for (auto fault = found.begin(); fault != found.end(); ++fault) {
      Cut cut = fault->rows;
      const auto back = std::find_if(fault + 1, found.end(), [&](const Fault& later) {
        return fault->offset == 0 || later.offset != 0;
      });
      if (back != found.end() && fault->offset * back->offset < 0 &&
          back->rows.begin <= cut.end + longest) {
        fault = back;
        cut.end = back->rows.end;
      }
      (cut.end > cut.begin ? faults.glitches : faults.jumps).push_back(cut);
    }
  }
  std::size_t lost = 0;
  for (const auto* cuts : {&faults.frozen, &faults.glitches}) {
    for (const Cut& cut : *cuts) lost += cut.end - cut.begin;
  }
  return static_cast<double>(lost) > kBreakdown * rows ? Faults() : faults;
}

}  // namespace malkus::identify
