#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace malkus::identify {

// Consecutive rows of one trajectory, over which the states are continuous. Lists of pieces are in
// the order of their rows.
struct Piece {
  std::size_t begin = 0;
  std::size_t end = 0;
  int trajectory = 0;

  std::size_t size() const { return end - begin; }
};

// The rows of the polynomial that is integrated over a step. A shorter piece gets a cruder rule.
inline constexpr std::size_t kRuleRows = 6;

// The rows from `begin` up to `end`, which a piece is to lose. If there are none, the piece is
// just cut before `begin`.
struct Cut {
  std::size_t begin = 0;
  std::size_t end = 0;

  auto operator<=>(const Cut&) const = default;
};

std::size_t RowCount(std::span<const Piece> pieces);

// The piece that holds the row, which there must be.
inline const Piece& PieceOf(std::span<const Piece> pieces, std::size_t row) {
  return *std::ranges::upper_bound(pieces, row, {}, &Piece::end);
}

inline std::span<const Piece> PiecesOf(std::span<const Piece> pieces, int trajectory) {
  return std::ranges::equal_range(pieces, trajectory, {}, &Piece::trajectory);
}

// For each trajectory, one piece from its first row to its last.
std::vector<Piece> Spans(std::span<const Piece> pieces);

// What is left of the pieces.
std::vector<Piece> ApplyCuts(std::span<const Piece> pieces, std::vector<Cut> cuts);

// About `rows` of the pieces' rows, in that many evenly spread stretches.
std::vector<Piece> Stretches(std::span<const Piece> pieces, std::size_t rows, std::size_t count);

// At least `count` of the values in the pieces, or all, evenly spread.
std::vector<double> SomeValues(std::span<const double> values, std::span<const Piece> pieces,
                               std::size_t count);

}  // namespace malkus::identify
