#include "server/analysis/identify/regress/classic_fit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/analysis/identify/algebra/least_squares.h"
#include "server/analysis/identify/algebra/simd.h"
#include "server/analysis/identify/regress/collinearity.h"
#include "server/analysis/identify/regress/moments.h"
#include "server/analysis/identify/regress/term_values.h"
#include "server/base/zeros.h"

namespace malkus::identify {
namespace {

constexpr int kMostThresholdRounds = 20;  // PySINDy's.
// The normal equations lose a digit for each power of ten that their least eigenvalue lies under
// one. They are refined if they lose two, and refined again if they lose seven,
constexpr double kEigenvalueToRefine = 1e-2;
constexpr double kEigenvalueToRefineAgain = 1e-7;
// but three rounds regain all digits of any that NormalEquations accepts.
constexpr int kMostRefinements = 3;
// The matrices of states that wait to be refined in one pass.
constexpr std::size_t kMostWaitingNumbers = 1 << 23;

// For each row of a block, the weights of the first and of the last of its three values.
using OuterWeights = std::array<std::array<double, kBlockRows>, 2>;

// The slope at `at` of the parabola through times t[0], t[1], t[2] is a weighted sum of its values.
[[gnu::always_inline]] inline void SlopeWeights(const double* t, double at, OuterWeights& weights,
                                                std::size_t i) {
  const double a = t[0];
  const double b = t[1];
  const double c = t[2];
  weights[0][i] = ((at - b) + (at - c)) / ((a - b) * (a - c));
  weights[1][i] = ((at - a) + (at - b)) / ((c - a) * (c - b));
}

// Writes each state's rates on `count` rows of a piece, from `first` on. The three weights sum to
// zero, so taking the middle value from the others spares the digits that an offset would cost.
MALKUS_VECTORISED void FiniteDifferences(const Samples& samples, const Piece& piece,
                                         std::size_t first, std::size_t count, double* rates) {
  OuterWeights weights;
  const double* t = samples.t.data() + first;
  const std::size_t begin = first == piece.begin ? 1 : 0;
  const std::size_t end = first + count == piece.end ? count - 1 : count;
#pragma omp simd
  for (std::size_t i = begin; i < end; ++i) SlopeWeights(t + i - 1, t[i], weights, i);
  if (begin == 1) SlopeWeights(t, t[0], weights, 0);
  if (end < count) SlopeWeights(t + end - 2, t[end], weights, end);
  for (int state = 0; state < samples.states; ++state, rates += kBlockRows) {
    const double* x = samples.x[state].data() + first;
    const auto slope = [&](const double* middle, std::size_t i) {
      return weights[0][i] * (middle[-1] - middle[0]) + weights[1][i] * (middle[1] - middle[0]);
    };
#pragma omp simd
    for (std::size_t i = begin; i < end; ++i) rates[i] = slope(x + i, i);
    if (begin == 1) rates[0] = slope(x + 1, 0);
    if (end < count) rates[end] = slope(x + end - 1, end);
    std::fill(rates + count, rates + kBlockRows, 0);
  }
}

// Takes the terms, times their coefficients, from the rates.
MALKUS_VECTORISED void SubtractTerms(const double* block, std::span<const double> coefficients,
                                     double* rates) {
  for (std::size_t term = 0; term < coefficients.size(); ++term) {
    if (coefficients[term] == 0) continue;
    AddMultiple(-coefficients[term], block + term * kBlockRows, rates, kBlockRows);
  }
}

MALKUS_VECTORISED void AddProducts(const double* block, std::span<const int> terms,
                                   const double* residual, double* sums) {
  for (const int term : terms) *sums++ += Dot(block + term * kBlockRows, residual, kBlockRows);
}

using RidgeSolver = std::function<std::optional<std::vector<double>>(const std::vector<int>&)>;

// The columns that survive thresholding, or nothing if the solver gives up.
std::optional<std::vector<int>> Survivors(std::vector<int> active, double threshold,
                                          const RidgeSolver& solve) {
  for (int round = 0; round < kMostThresholdRounds && !active.empty(); ++round) {
    const std::optional<std::vector<double>> weights = solve(active);
    if (!weights) return std::nullopt;
    std::vector<int> kept = Gather(active, IndicesWhere(active.size(), [&](int i) {
                                     return std::abs((*weights)[i]) >= threshold;
                                   }));
    if (kept.size() == active.size()) break;
    active = std::move(kept);
  }
  return active;
}

// The normal equations need one cheap pass over the data. Where they would lose too many digits,
// further passes refine their solution, or an orthogonal factor replaces them.
class ClassicFit final : public Regression {
 public:
  ClassicFit(const Samples& samples, const Library& library, const ClassicOptions& options,
             base::Executor& executor)
      : samples_(samples), library_(library), options_(options), executor_(executor) {}

  void Run(Remarks& remarks) {
    Moments moments(library_, samples_.variables(), samples_.states);
    const auto rows = static_cast<double>(samples_.t.size());
    ForEachBlock(Indices(library_.size()), [&](double* block, std::size_t first, std::size_t) {
      moments.Add(block);
      executor_.Report("fitting", static_cast<double>(first) / rows);
    });
    std::vector<Refinement> refinements;
    std::vector<std::pair<std::vector<int>, Factor>> doubtful;
    for (int state = 0; state < samples_.states; ++state) {
      const std::vector<int> free = library_.FreeTerms(state);
      const auto kept = Survivors(free, options_.threshold, [&](const std::vector<int>& terms) {
        const auto equations = Normal(moments, terms, options_.ridge);
        return equations ? std::optional(equations->Solve(Right(moments, state, terms)))
                         : std::nullopt;
      });
      if (auto equations = kept ? Normal(moments, *kept, 0) : std::nullopt) {
        const std::vector<double> values = equations->Solve(Right(moments, state, *kept));
        coefficients.push_back(library_.Coefficients(state, *kept, values));
        if (equations->smallest_eigenvalue() < kEigenvalueToRefine) {
          refinements.push_back({state, *kept, *std::move(equations)});
        }
        if (refinements.size() * kept->size() * kept->size() > kMostWaitingNumbers)
          Refine(refinements);
        continue;
      }
      const std::vector<int>& terms = kept ? *kept : free;
      Factor factor = std::move(Factors(state, terms, {})[0]);
      const auto values = kept ? ShortestSolution(factor) : Select(state, factor);
      coefficients.push_back(library_.Coefficients(state, terms, values));
      if (doubtful.empty()) doubtful.emplace_back(terms, std::move(factor));
    }
    Refine(refinements);
    for (const auto& [terms, factor] : doubtful) {
      ExplainCollinearity(factor, terms, library_, *this, remarks);
    }
  }

  std::vector<int> Candidates(int state) const override { return library_.FreeTerms(state); }

  std::vector<Factor> Factors(int state, std::span<const int> terms,
                              const Grouping& grouping) override {
    std::vector<Factor> factors = EmptyFactors(grouping.count, terms.size());
    const std::vector<double> fixed = library_.Coefficients(state);
    std::vector<int> needed(terms.begin(), terms.end());
    for (const auto& [term, value] : library_.fixed(state)) needed.push_back(term);
    std::vector<double> row(terms.size() + 1);
    ForEachBlock(needed, [&](double* block, std::size_t first, std::size_t count) {
      double* rates = block + (library_.size() + state) * kBlockRows;
      SubtractTerms(block, fixed, rates);
      for (std::size_t i = 0; i < count; ++i) {
        for (std::size_t c = 0; c < terms.size(); ++c) row[c] = block[terms[c] * kBlockRows + i];
        row.back() = rates[i];
        factors[grouping.of(first + i)].AddRow(row.data());
      }
    });
    for (Factor& factor : factors) factor.Finish();
    return factors;
  }

  std::vector<double> Select(int /*state*/, const Factor& factor) const override {
    const auto solve = [&](const std::vector<int>& columns) {
      return ShortestSolution(factor.Subset(columns, options_.ridge));
    };
    const std::vector<int> kept = Survivors(Indices(factor.columns()), options_.threshold, solve)
                                      .value_or(std::vector<int>());
    return Scatter(ShortestSolution(factor.Subset(kept)), kept, factor.columns());
  }

 private:
  struct Refinement {
    int state;
    std::vector<int> terms;
    NormalEquations equations;
  };

  // Gives `visit` a block as Moments::Add() takes it, in which only those terms are filled.
  void ForEachBlock(
      std::span<const int> terms,
      const std::function<void(double*, std::size_t first, std::size_t count)>& visit) {
    TermValues values(library_, samples_.variables());
    std::vector<double> block((library_.size() + samples_.states) * kBlockRows);
    for (const Piece& piece : pieces) {
      for (std::size_t first = piece.begin; first < piece.end; first += kBlockRows) {
        base::Poll();
        const std::size_t count = std::min(kBlockRows, piece.end - first);
        values.Load(samples_.t, samples_.x, first, count);
        for (const int term : terms) values.Value(term, &block[term * kBlockRows]);
        FiniteDifferences(samples_, piece, first, count, &block[library_.size() * kBlockRows]);
        visit(block.data(), first, count);
      }
    }
  }

  std::optional<NormalEquations> Normal(const Moments& moments, const std::vector<int>& terms,
                                        double ridge) {
    const std::size_t size = terms.size();
    std::vector<double> gram = base::Zeros(size * size);
    for (std::size_t i = 0; i < size; ++i) {
      base::Poll();
      for (std::size_t j = 0; j <= i; ++j) {
        gram[i * size + j] = gram[j * size + i] =
            moments(terms[i], terms[j]) + (i == j ? ridge : 0);
      }
    }
    return NormalEquations::Create(std::move(gram), size);
  }

  std::vector<double> Right(const Moments& moments, int state,
                            const std::vector<int>& terms) const {
    std::vector<double> right;
    for (const int term : terms) {
      right.push_back(moments(term, library_.size() + state));
      for (const auto& [fixed, value] : library_.fixed(state)) {
        right.back() -= value * moments(term, fixed);
      }
    }
    return right;
  }

  // Solves again for the residual on the data, which regains the digits that A'A lost.
  void Refine(std::vector<Refinement>& pending) {
    for (int round = 0; round < kMostRefinements && !pending.empty(); ++round) {
      const std::vector<int> needed = IndicesWhere(library_.size(), [&](int term) {
        return std::ranges::any_of(pending, [&](const Refinement& r) {
          return coefficients[r.state][term] != 0 || std::ranges::binary_search(r.terms, term);
        });
      });
      std::vector<std::vector<double>> right;
      right.reserve(pending.size());
      for (const Refinement& r : pending) right.emplace_back(r.terms.size());
      ForEachBlock(needed, [&](double* block, std::size_t, std::size_t) {
        for (std::size_t i = 0; i < pending.size(); ++i) {
          double* rates = block + (library_.size() + pending[i].state) * kBlockRows;
          SubtractTerms(block, coefficients[pending[i].state], rates);
          AddProducts(block, pending[i].terms, rates, right[i].data());
        }
      });
      for (std::size_t i = 0; i < pending.size(); ++i) {
        const std::vector<double> change = pending[i].equations.Solve(std::move(right[i]));
        for (std::size_t k = 0; k < change.size(); ++k) {
          coefficients[pending[i].state][pending[i].terms[k]] += change[k];
        }
      }
      std::erase_if(pending, [](auto& r) {
        return r.equations.smallest_eigenvalue() > kEigenvalueToRefineAgain;
      });
    }
    pending.clear();
  }

  const Samples& samples_;
  const Library& library_;
  ClassicOptions options_;
  base::Executor& executor_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Regression>> FitClassic(const Samples& samples,
                                                       const Library& library,
                                                       const ClassicOptions& options,
                                                       base::Executor& executor, Remarks& remarks) {
  auto fit = std::make_unique<ClassicFit>(samples, library, options, executor);
  std::vector<bool> usable(samples.sources.size());
  for (const Piece& piece : samples.pieces) {
    if (piece.size() >= 3) {
      fit->pieces.push_back(piece);
      usable[piece.trajectory] = true;
    } else {
      remarks.unused.push_back(
          {piece.trajectory, samples.t[piece.begin], samples.t[piece.end - 1]});
    }
  }
  if (const auto bad = std::find(usable.begin(), usable.end(), false); bad != usable.end()) {
    return absl::InvalidArgumentError(samples.sources[bad - usable.begin()] +
                                      " has too few rows: a rate needs three in a row");
  }
  if (absl::Status status = CheckTermsAreFinite(library, samples, fit->pieces); !status.ok()) {
    return status;
  }
  if (const std::size_t rows = RowCount(fit->pieces); std::cmp_less(rows, 2 * library.size())) {
    remarks.doubts.push_back(absl::StrCat(rows, " rows are too few for ", library.size(),
                                          " candidate terms; add data or lower the degree"));
  }
  fit->Run(remarks);
  return fit;
}

}  // namespace malkus::identify
