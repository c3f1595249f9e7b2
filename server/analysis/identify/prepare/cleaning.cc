#include "server/analysis/identify/prepare/cleaning.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/analysis/identify/prepare/faults.h"
#include "server/io/tables/text.h"

namespace malkus::identify {
namespace {

// No polynomial can bridge a step that is this much longer than the three on either side together.
constexpr double kSkip = 1.5;
// A cut at a held input's change is right wherever in the step the change came. But it loses that
// step, and the windows can no longer average the noise. Holds that are shorter than this, on
// average, come from a controller that acts at the rows, and stay joined.
constexpr std::size_t kShortestHold = 2 * kRuleRows;

std::string Counted(std::size_t count, const char* one, const char* many) {
  return absl::StrCat(count, " ", count == 1 ? one : many);
}

}  // namespace

// A short piece is integrated crudely, so it goes as well, unless most rows lie in such pieces.
std::vector<Cut> Skips(const std::vector<double>& t, std::span<const Piece> pieces) {
  constexpr std::size_t kSide = kRuleRows / 2;
  std::vector<Cut> skips;
  for (const Piece& piece : pieces) {
    for (std::size_t row = piece.begin + kSide + 1; row + kSide < piece.end; ++row) {
      const double around = std::max(t[row - 1] - t[row - 1 - kSide], t[row + kSide] - t[row]);
      if (t[row] - t[row - 1] > kSkip * around) skips.push_back({row, row});
    }
  }
  std::vector<Piece> scraps = ApplyCuts(pieces, skips);
  std::erase_if(scraps, [](const Piece& piece) { return piece.size() >= kRuleRows; });
  if (2 * RowCount(scraps) > RowCount(pieces)) return skips;
  for (const Piece& scrap : scraps) skips.push_back({scrap.begin, scrap.end});
  return skips;
}

std::vector<Piece> CutPieces(const Samples& samples, std::span<const Piece> pieces,
                             std::vector<Cut> cuts, std::size_t shortest, UnusedSpan::Cause cause,
                             std::vector<UnusedSpan>& unused) {
  std::vector<Piece> left = ApplyCuts(pieces, std::move(cuts));
  std::erase_if(left, [&](const Piece& part) {
    return part.size() < std::clamp<std::size_t>(PieceOf(pieces, part.begin).size(), 2, shortest);
  });
  std::vector<Cut> kept;
  kept.reserve(left.size());
  for (const Piece& piece : left) kept.push_back({piece.begin, piece.end});
  for (const Piece& lost : ApplyCuts(pieces, kept)) {
    unused.push_back({lost.trajectory, samples.t[lost.begin], samples.t[lost.end - 1], cause});
  }
  return left;
}

std::vector<Piece> CutAtBreaks(const Samples& samples, std::span<const Piece> pieces,
                               Remarks& remarks) {
  std::vector<Cut> cuts = Skips(samples.t, pieces);
  const std::vector<Cut> changes = samples.ChangesOfHeldInputs(pieces);
  const bool joined = RowCount(pieces) < kShortestHold * changes.size();
  if (!joined) cuts.insert(cuts.end(), changes.begin(), changes.end());
  for (int v = samples.states; v < samples.variables(); ++v) {
    const std::vector<double>& u = samples.x[v];
    const std::size_t count = std::ranges::count_if(
        changes, [&](const Cut& change) { return u[change.begin] != u[change.begin - 1]; });
    if (count == 0 || !samples.IsHeld(v)) continue;
    remarks.notes.push_back(absl::StrCat(
        samples.names[v], " is held but for ", Counted(count, "jump", "jumps"),
        joined ? ", each of which acts from its row on" : ", at which the data are cut"));
  }
  // Even the shortest hold is kept, since a level may never be held for longer.
  return CutPieces(samples, pieces, std::move(cuts), 2, UnusedSpan::Cause::kGap, remarks.unused);
}

std::vector<Piece> CutAtFaults(const Samples& samples, std::span<const Piece> pieces,
                               Remarks& remarks) {
  std::vector<Cut> cuts;
  const auto add = [&](const std::vector<Cut>& found, const char* verb, const char* one,
                       const char* many, const std::string& where) {
    if (found.empty()) return;
    cuts.insert(cuts.end(), found.begin(), found.end());
    remarks.warnings.push_back(absl::StrCat(verb, Counted(found.size(), one, many), where,
                                            found.size() > 1 ? ", the first at t = " : " at t = ",
                                            tables::Shortest(samples.t[found[0].begin])));
  };
  for (int v = 0; v < samples.variables() && !pieces.empty(); ++v) {
    if (samples.IsHeld(v)) continue;
    const Faults faults = FindFaults(samples, pieces, v);
    const std::string& name = samples.names[v];
    add(faults.frozen, "left out ", "stretch", "stretches", " where " + name + " is frozen");
    add(faults.glitches, "left out ", "glitch", "glitches", " in " + name);
    add(faults.jumps, "cut the data at ", "jump", "jumps", " in " + name);
  }
  return CutPieces(samples, pieces, std::move(cuts), kRuleRows, UnusedSpan::Cause::kGlitch,
                   remarks.unused);
}

}  // namespace malkus::identify
