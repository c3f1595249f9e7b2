#include "server/analysis/identify/grow/theory.h"

#include <algorithm>
#include <utility>

#include "server/analysis/identify/grow/unmeasured.h"
#include "server/analysis/identify/prepare/window_width.h"
#include "server/analysis/identify/regress/equation_fit.h"

namespace malkus::identify {
namespace {

constexpr std::size_t kMostStudiedRows = 20'000;
constexpr std::size_t kStudiedStretches = 8;

std::vector<std::size_t> HalfWidthsOf(const Samples& samples, std::span<const Piece> pieces) {
  return HalfWidths(samples, pieces, EstimateNoise(samples, pieces, samples.states), 0);
}

}  // namespace

// Of long data it takes every few rows, as far as the windows allow, and then each trajectory's
// opening, since a lag needs an unbroken past.
Theory::Theory(const Samples& all, std::span<const Piece> sound, std::vector<std::string> barred)
    : samples{all.names, all.units, all.states, all.time_name, all.sources},
      growths(all.states, {{{}}}),
      barred_(std::move(barred)) {
  samples.x.resize(all.variables());
  samples.hidden_noise = all.hidden_noise;
  const std::size_t rows = RowCount(sound);
  std::size_t stride = 1;
  if (rows > kMostStudiedRows) {
    const std::vector<std::size_t> widths = HalfWidthsOf(all, sound);
    stride = std::clamp<std::size_t>(widths[sound[0].trajectory] / (2 * kNarrowHalfWidth), 1,
                                     rows / kMostStudiedRows + 1);
  }
  for (const Piece& span : Spans(sound)) {
    const std::span<const Piece> own = PiecesOf(sound, span.trajectory);
    const std::size_t end = samples.t.size() + kRuleRows + RowCount(own) * kMostStudiedRows / rows;
    const Piece* whole = nullptr;
    for (const Piece& piece : own) {
      const std::size_t begin = samples.t.size();
      if (begin + kRuleRows > end) break;
      const std::size_t step = piece.size() > kRuleRows * stride ? stride : 1;
      for (std::size_t row = piece.begin; row < piece.end && samples.t.size() < end; row += step) {
        samples.t.push_back(all.t[row]);
        for (int v = 0; v < all.variables(); ++v) samples.x[v].push_back(all.x[v][row]);
      }
      pieces.push_back({begin, samples.t.size(), piece.trajectory});
      const Piece* around = &PieceOf(all.pieces, piece.begin);
      if (std::exchange(whole, around) != around) samples.pieces.push_back(pieces.back());
      samples.pieces.back().end = samples.t.size();
    }
  }
  half_widths_ = HalfWidthsOf(samples, pieces);
}

bool Theory::IsDefined(int state) const {
  return std::ranges::any_of(samples.unmeasured, [&](const Unmeasured& each) {
    return (each.kind == Unmeasured::Kind::kRate ? each.source : each.name) == samples.names[state];
  });
}

std::vector<int> Theory::FreeStates() const {
  return IndicesWhere(samples.states, [&](int state) { return !IsDefined(state); });
}

bool Theory::Reads(int variable) const {
  return std::ranges::any_of(FreeStates(),
                             [&](int s) { return growths[s].equation().Reads(variable); });
}

bool Theory::IsExplained() const {
  return std::ranges::all_of(FreeStates(), [&](int s) { return growths[s].explained; });
}

bool Theory::IsQuadratic() const {
  return std::ranges::all_of(FreeStates(),
                             [&](int s) { return growths[s].equation().IsQuadratic(); });
}

std::vector<int> Theory::Usable() const {
  return IndicesWhere(samples.variables(),
                      [&](int v) { return std::ranges::count(barred_, samples.names[v]) == 0; });
}

std::vector<Formula> Theory::LinearTerms() const {
  const std::vector<int> usable = Usable();
  std::vector<Formula> terms = {{.complexity = ComplexityOfMonomial(0, usable.size())}};
  for (const int v : usable) terms.push_back({{v}, {}, ComplexityOfMonomial(1, usable.size())});
  return terms;
}

WeakForm Theory::Form(std::size_t most_windows) const {
  const std::size_t most_rows =
      most_windows * std::max<std::size_t>(1, half_width() / kThorough.density);
  // A stretch should hold a few whole windows.
  const std::size_t stretches =
      std::clamp<std::size_t>(most_rows / (8 * half_width()), 1, kStudiedStretches);
  return {samples, samples.t.size() > most_rows ? Stretches(pieces, most_rows, stretches) : pieces,
          half_widths_, kThorough.density};
}

std::vector<Noise> Theory::NoiseOfColumns() const {
  std::vector<Noise> noise;
  for (const ColumnNoise& column : EstimateNoise(samples, pieces, samples.variables()))
    noise.push_back(column.noise);
  return noise;
}

void Theory::Set(Unmeasured unmeasured) {
  const std::vector<std::string> before = samples.names;
  SetUnmeasured(std::move(unmeasured), pieces, samples);
  growths.resize(samples.states, {{{}}});
  for (int state = 0; state < samples.states; ++state) {
    if (IsDefined(state)) growths[state] = {};
  }
  Renumber(before);
}

void Theory::RemoveUnread() {
  for (const Unmeasured& each : std::vector(samples.unmeasured)) {
    const int variable = samples.VariableNamed(each.name);
    if (each.kind == Unmeasured::Kind::kRate || Reads(variable)) continue;
    const std::vector<std::string> before = samples.names;
    if (variable < samples.states) growths.erase(growths.begin() + variable);
    for (Growth& growth : growths)
      std::erase_if(growth.candidates,
                    [&](const Candidate& c) { return c.equation.Reads(variable); });
    RemoveUnmeasured(each.name, samples);
    Renumber(before);
  }
}

void Theory::Renumber(std::span<const std::string> before) {
  const auto renumber = [&](int& v) { v = v < 0 ? v : samples.VariableNamed(before[v]); };
  for (Growth& growth : growths) {
    for (Candidate& candidate : growth.candidates) {
      for (Formula& term : candidate.equation.terms) {
        std::ranges::for_each(term.factors, renumber);
        for (Atom& atom : term.atoms) {
          renumber(atom.variable);
          renumber(atom.subtracted);
        }
      }
    }
  }
}

}  // namespace malkus::identify
