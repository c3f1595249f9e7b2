#include "server/engine/solve/delays/history.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace malkus::solve {
namespace {

// Where two polynomials are compared, as shares of the way back. No plain formula has zeros there.
constexpr std::array kShares = {0.0, 0.131, 0.293, 0.467, 0.643, 0.821, 1.0};
constexpr std::size_t kSavedHead = 3;
constexpr std::size_t kSavedOfPiece = 7;  // And the coefficients.

struct Agreement {
  double from;
  double error = 0;
};

// How far the two agree, going back from `end` to `begin`.
Agreement Compare(const History::Piece& a, const History::Piece& b, double begin, double end,
                  double tolerance) {
  Agreement agreement{end};
  for (const double share : kShares) {
    const double t = share == 1 ? begin : end - share * (end - begin);
    const double error = std::abs(a.At(t) - b.At(t));
    if (!(error <= tolerance)) break;
    agreement = {t, std::max(agreement.error, error)};
  }
  return agreement;
}

}  // namespace

std::vector<double> History::Save() const {
  std::vector<double> saved = {0, early, longest_lag};
  for (std::size_t i = first_; i + (is_open_ ? 1 : 0) < size(); ++i) {
    const Piece& piece = pieces_[i];
    const auto degree = static_cast<double>(piece.polynomial.degree);
    saved[0] = std::max(saved[0], degree);
    saved.insert(saved.end(), {piece.begin, piece.from, piece.origin, piece.leeway, piece.stretch,
                               static_cast<double>(piece.smoothness), degree});
    std::copy_n(piece.polynomial.c.begin(), piece.polynomial.degree + 1, std::back_inserter(saved));
  }
  return saved;
}

std::optional<History> History::Load(std::span<const double> saved) {
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (saved.size() < kSavedHead || !std::ranges::all_of(saved, is_finite)) return std::nullopt;
  const double highest = saved[0];
  if (highest < 0 || highest >= Polynomial::kMostTerms) return std::nullopt;
  History history;
  history.early = saved[1];
  history.longest_lag = saved[2];
  for (saved = saved.subspan(kSavedHead); saved.size() > kSavedOfPiece;) {
    const double after = history.pieces_.empty() ? 0 : history.last().begin;
    if (saved[0] < after || saved[1] > saved[0] || saved[5] < 0 || saved[5] > kSmooth ||
        saved[6] < 0 || saved[6] > highest) {
      return std::nullopt;
    }
    Piece piece{saved[0], saved[1], saved[2], saved[3], saved[4], static_cast<int>(saved[5])};
    const std::size_t terms = (piece.polynomial.degree = static_cast<int>(saved[6])) + 1;
    if (saved.size() < kSavedOfPiece + terms) return std::nullopt;
    std::ranges::copy(saved.subspan(kSavedOfPiece, terms), piece.polynomial.c.begin());
    history.pieces_.push_back(piece);
    saved = saved.subspan(kSavedOfPiece + terms);
  }
  return saved.empty() ? std::optional(std::move(history)) : std::nullopt;
}

void History::Scale(double factor) {
  early *= factor;
  for (Piece& piece : pieces_) {
    piece.leeway *= std::abs(factor);
    for (int k = 0; k <= piece.polynomial.degree; ++k) piece.polynomial.c[k] *= factor;
  }
}

std::size_t History::Find(double t, std::size_t near) const {
  std::size_t i = std::clamp(near, first_, size() - 1);
  if (t < pieces_[i].from || (i + 2 < size() && pieces_[i + 2].begin <= t)) {
    const auto kept = std::span(pieces_).subspan(first_ + 1);
    i = first_ + (std::ranges::upper_bound(kept, t, {}, &Piece::begin) - kept.begin());
  }
  while (i + 1 < size() && pieces_[i + 1].from <= t) ++i;
  return i;
}

std::size_t History::FindInStretch(double t, std::size_t near) const {
  const auto is_within = [&](std::size_t i) { return pieces_[i].stretch == pieces_[near].stretch; };
  std::size_t i = near;
  while (i > first_ && t < pieces_[i].begin && is_within(i - 1)) --i;
  while (i + 1 < size() && pieces_[i + 1].begin <= t && is_within(i + 1)) ++i;
  return i;
}

bool History::Agrees(const Piece& piece, double t, double tolerance) const {
  return t >= piece.origin || Compare(piece, last(), t, piece.origin, tolerance).from == t;
}

void History::Open(double t, double value, int smoothness) {
  if (!pieces_.empty() && last().begin == t) {
    smoothness = std::min(smoothness, last().smoothness);
    pieces_.pop_back();
  }
  pieces_.push_back({t, t, t, 0, t, smoothness, {{value}}});
  is_open_ = true;
}

void History::Hold(double t, double value) {
  if (pieces_.empty() || last().polynomial.c[0] != value) Open(t, value, 0);
  is_open_ = false;
}

void History::Add(const Polynomial& polynomial, double t, double h, double tolerance) {
  Piece piece{t, t, t, tolerance, last().stretch, last().smoothness, polynomial};
  if (std::exchange(is_open_, false)) pieces_.pop_back();
  while (size() > first_) {
    const Piece& before = last();
    const bool is_rough = piece.stretch != before.stretch;
    if (is_rough && piece.smoothness == 0) break;
    const Agreement agreement =
        Compare(piece, before, before.begin, piece.begin, std::min(tolerance, before.leeway));
    // A kink shows only against a piece that is long enough.
    if (agreement.from > before.begin || (is_rough && 100 * (t - before.begin) < h)) {
      if (!is_rough) piece.from = agreement.from;
      break;
    }
    piece.begin = piece.from = before.begin;
    piece.leeway = std::min(piece.leeway, before.leeway - agreement.error);
    piece.stretch = before.stretch;
    piece.smoothness = before.smoothness;
    pieces_.pop_back();
  }
  pieces_.push_back(piece);
}

void History::Forget(double t, std::size_t spared) {
  while (first_ + spared + 1 < size() && pieces_[first_ + 1].begin < t) ++first_;
  if (2 * first_ < size() || first_ < 16) return;
  pieces_.erase(pieces_.begin(), pieces_.begin() + static_cast<std::ptrdiff_t>(first_));
  first_ = 0;
}

}  // namespace malkus::solve
