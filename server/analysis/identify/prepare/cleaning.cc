#include "server/analysis/identify/prepare/cleaning.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/analysis/identify/prepare/noise.h"
#include "server/base/poll.h"
#include "server/io/tables/text.h"

namespace malkus::identify {
namespace {

// No polynomial can bridge a step that is far longer than those on both sides.
void CutAtSkips(const Samples& samples, const Piece& piece, std::vector<Cut>& cuts) {
  const std::vector<double>& t = samples.t;
  for (std::size_t row = piece.begin + 4; row + 3 < piece.end; ++row) {
    const double step = t[row] - t[row - 1];
    if (step > 1.5 * std::max(t[row - 1] - t[row - 4], t[row + 3] - t[row]))
      cuts.push_back({row, row});
  }
}

// The rows where a sensor repeats its last reading and then catches up by a jump. Coarse rounding
// repeats values too, but more often once than twice, and leaves them by its least step.
std::vector<Cut> FrozenRows(const std::vector<double>& x, std::span<const Piece> pieces) {
  std::vector<Cut> frozen;
  std::size_t single_repeats = 0;
  double least_step = HUGE_VAL;
  for (const Piece& piece : pieces) {
    std::size_t reading = piece.begin;
    for (std::size_t row = piece.begin + 1; row + 1 < piece.end; ++row) {
      const double step = std::abs(x[row] - x[reading]);
      if (step == 0) continue;
      least_step = std::min(least_step, step);
      if (row - reading == 2) ++single_repeats;
      if (row - reading > 2 && reading > piece.begin &&
          step > 1.5 * std::abs(x[row + 1] - x[row])) {
        frozen.push_back({reading + 1, row});
      }
      reading = row;
    }
  }
  std::erase_if(
      frozen, [&](const Cut& cut) { return std::abs(x[cut.end] - x[cut.begin]) < 4 * least_step; });
  std::size_t rows = 0;
  for (const Cut& cut : frozen) rows += cut.end - cut.begin;
  if (single_repeats > frozen.size() || 10 * rows > RowCount(pieces)) return {};
  return frozen;
}

std::string Counted(std::size_t count, const char* one, const char* many) {
  return absl::StrCat(count, " ", count == 1 ? one : many);
}

}  // namespace

std::vector<Piece> CutPieces(const Samples& samples, std::span<const Piece> pieces,
                             std::vector<Cut> cuts, UnusedSpan::Cause cause,
                             std::vector<UnusedSpan>& unused) {
  std::vector<Piece> left = ApplyCuts(pieces, std::move(cuts));
  std::size_t in_long_pieces = 0;
  for (const Piece& piece : left) in_long_pieces += piece.size() >= 6 ? piece.size() : 0;
  const std::size_t shortest = 2 * in_long_pieces >= RowCount(left) ? 6 : 2;
  std::erase_if(left, [&](const Piece& piece) { return piece.size() < shortest; });
  std::vector<Cut> kept;
  kept.reserve(left.size());
  for (const Piece& piece : left) kept.push_back({piece.begin, piece.end});
  for (const Piece& lost : ApplyCuts(pieces, kept)) {
    unused.push_back({lost.trajectory, samples.t[lost.begin], samples.t[lost.end - 1], cause});
  }
  return left;
}

SmoothData SmoothPieces(const Samples& samples, std::span<const Piece> whole, Remarks& remarks) {
  std::vector<Cut> cuts;
  for (const Piece& piece : whole) CutAtSkips(samples, piece, cuts);
  std::vector<int> continuous;
  for (int v = 0; v < samples.variables(); ++v) {
    base::Poll();
    if (!samples.IsHeld(v)) {
      continuous.push_back(v);
      continue;
    }
    const std::size_t before = cuts.size();
    for (const Piece& piece : whole) {
      for (std::size_t row = piece.begin + 1; row < piece.end; ++row) {
        if (samples.x[v][row] != samples.x[v][row - 1]) cuts.push_back({row, row});
      }
    }
    if (cuts.size() == before) continue;
    remarks.notes.push_back(absl::StrCat(samples.names[v], " is held but for ",
                                         Counted(cuts.size() - before, "jump", "jumps"),
                                         ", at which the data are cut"));
  }
  std::vector<Piece> pieces =
      CutPieces(samples, whole, std::exchange(cuts, {}), UnusedSpan::Cause::kGap, remarks.unused);
  for (const int v : continuous) {
    const std::vector<Cut> frozen = FrozenRows(samples.x[v], pieces);
    if (frozen.empty()) continue;
    cuts.insert(cuts.end(), frozen.begin(), frozen.end());
    remarks.warnings.push_back(absl::StrCat(
        "left out ", Counted(frozen.size(), "stretch", "stretches"), " where ", samples.names[v],
        " is frozen, from t = ", tables::Shortest(samples.t[frozen[0].begin])));
  }
  const std::size_t freezes = cuts.size();
  if (freezes > 0) {
    pieces = CutPieces(samples, pieces, std::exchange(cuts, {}), UnusedSpan::Cause::kGlitch,
                       remarks.unused);
  }
  if (pieces.empty()) return {};
  const std::vector<double> noise = NoiseLevels(samples, pieces);
  for (const int v : continuous) {
    const std::vector<Cut> found = FindGlitches(samples, pieces, v, noise[v]);
    cuts.insert(cuts.end(), found.begin(), found.end());
    const auto has_rows = [](const Cut& cut) { return cut.end > cut.begin; };
    if (const auto first = std::ranges::find_if(found, has_rows); first != found.end()) {
      remarks.warnings.push_back(absl::StrCat(
          "left out ", Counted(std::ranges::count_if(found, has_rows), "glitch", "glitches"),
          " in ", samples.names[v], found.size() > 1 ? ", the first at t = " : " at t = ",
          tables::Shortest(samples.t[first->begin])));
    } else if (!found.empty()) {
      remarks.warnings.push_back(
          absl::StrCat("cut the data at ", Counted(found.size(), "jump", "jumps"), " in ",
                       samples.names[v], found.size() > 1 ? ", the first at t = " : " at t = ",
                       tables::Shortest(samples.t[found[0].begin])));
    }
  }
  return {CutPieces(samples, pieces, cuts, UnusedSpan::Cause::kGlitch, remarks.unused),
          freezes + cuts.size()};
}

std::vector<Piece> Stretches(std::span<const Piece> pieces, std::size_t rows, std::size_t count) {
  const std::size_t total = RowCount(pieces);
  const std::size_t length = std::min(rows, total) / count;
  std::vector<Piece> stretches;
  auto piece = pieces.begin();
  std::size_t passed = 0;  // The rows before that piece.
  for (std::size_t s = 0; s < count; ++s) {
    const std::size_t end = s * (total - length) / (count - 1) + length;
    for (std::size_t at = end - length; at < end;) {
      for (; passed + piece->size() <= at; ++piece) passed += piece->size();
      const std::size_t stop = std::min(end, passed + piece->size());
      if (stop - at >= std::min<std::size_t>(6, piece->size())) {
        stretches.push_back(
            {piece->begin + at - passed, piece->begin + stop - passed, piece->trajectory});
      }
      at = stop;
    }
  }
  return stretches;
}

}  // namespace malkus::identify
