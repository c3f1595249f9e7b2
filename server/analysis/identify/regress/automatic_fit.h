#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "server/analysis/identify/regress/collinearity.h"
#include "server/analysis/identify/regress/equation_fit.h"
#include "server/analysis/identify/regress/library.h"
#include "server/analysis/identify/regress/regression.h"
#include "server/base/executor.h"

namespace malkus::identify {

// The rows that an automatic fit may use: the data, cut at their breaks, and then at their faults.
struct SoundRows {
  std::vector<Piece> unbroken;
  std::vector<Piece> pieces;
};
absl::StatusOr<SoundRows> FindSoundRows(const Samples& samples, const Library& library,
                                        Remarks& remarks);

// Equations whose terms were chosen elsewhere.
struct GivenTerms {
  std::vector<std::vector<double>> coefficients;  // For each state and term.
  bool final = false;                             // Otherwise they are fitted to all the rows.
  bool may_cut = false;                           // Whether rows that they miss are left out.
};

// SINDy with nothing to tune. It estimates the noise, fits each state's weak equations, and fits
// again without any stretch that obeys other laws than the rest. No step depends on the units of a
// column or of time.
class AutomaticFit final : public Regression {
 public:
  AutomaticFit(const Samples& samples, const Library& library, std::vector<Piece> smooth,
               base::Executor& executor, std::optional<GivenTerms> given = std::nullopt);

  // `unbroken` are the pieces before faults cut them.
  void Run(std::span<const Piece> unbroken, Remarks& remarks);

  std::vector<int> Candidates(int state) const override;
  std::vector<Factor> Factors(int state, std::span<const int> terms,
                              const Grouping& grouping) override;
  std::vector<double> Select(int state, const Factor& factor) const override;
  void DoubtChoice(Remarks& remarks) override;

  std::size_t windows() const { return equations_->count(); }
  // A state's chi2 for each window. It is infinite if noise is far from explaining it.
  double excess(int state) const { return excesses_[state]; }
  // The error in its rate, as a share.
  double unexplained(int state) const { return unexplained_[state]; }

 private:
  const Effort& effort() const;
  WeakEquations EquationsOn(std::span<const Piece> rows) const;
  std::vector<int> Offered(int state) const;
  void Screen(int state, const EquationEstimate& estimate);
  // Unless it starts `afresh`, perhaps on a part of the rows, it goes on from the last estimate.
  EquationEstimate Choose(int state, WeakEquations* part, bool afresh);
  EquationEstimate Adopt(int state);
  // Adds the cuts that the equations ask for.
  void FitAllStates(bool first, std::span<const Piece> unbroken, std::vector<Cut>& tails,
                    std::vector<Cut>& other_laws);
  void Explain(Remarks& remarks) const;
  void DoubtSharedNoise(Remarks& remarks) const;

  const Samples& samples_;
  const Library& library_;
  base::Executor& executor_;
  std::optional<GivenTerms> given_;
  std::vector<ColumnNoise> columns_;
  std::vector<Noise> noise_;
  std::vector<bool> far_;
  std::vector<Origin> origins_;
  std::vector<std::size_t> half_widths_;
  std::optional<WeakEquations> equations_;
  std::optional<Factor> unweighted_;
  std::vector<bool> redundant_;  // For each term.
  // For each state.
  std::vector<std::vector<int>> shortlists_;  // Empty where all that is offered is searched.
  std::vector<EquationEstimate> estimates_;
  std::vector<int> recurring_;  // The badly fitted stretches that were kept.
  std::vector<double> excesses_;
  std::vector<double> unexplained_;
};

// Both steps.
absl::StatusOr<std::unique_ptr<Regression>> FitAutomatically(const Samples& samples,
                                                             const Library& library,
                                                             base::Executor& executor,
                                                             Remarks& remarks);

}  // namespace malkus::identify
