#include "server/analysis/identify/prepare/pieces.h"

namespace malkus::identify {

std::size_t RowCount(std::span<const Piece> pieces) {
  std::size_t rows = 0;
  for (const Piece& piece : pieces) rows += piece.size();
  return rows;
}

std::vector<Piece> Spans(std::span<const Piece> pieces) {
  std::vector<Piece> spans;
  for (const Piece& piece : pieces) {
    if (spans.empty() || spans.back().trajectory != piece.trajectory) spans.push_back(piece);
    spans.back().end = piece.end;
  }
  return spans;
}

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
      if (stop - at >= std::min(kRuleRows, piece->size())) {
        stretches.push_back(
            {piece->begin + at - passed, piece->begin + stop - passed, piece->trajectory});
      }
      at = stop;
    }
  }
  return stretches;
}

std::vector<double> SomeValues(std::span<const double> values, std::span<const Piece> pieces,
                               std::size_t count) {
  const std::size_t stride = std::max<std::size_t>(1, RowCount(pieces) / count);
  std::vector<double> some;
  for (const Piece& piece : pieces) {
    for (std::size_t row = piece.begin; row < piece.end; row += stride) some.push_back(values[row]);
  }
  return some;
}

}  // namespace malkus::identify
