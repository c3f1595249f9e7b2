#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "server/analysis/identify/prepare/noise.h"
#include "server/analysis/identify/regress/library.h"

namespace malkus::identify {

// Rows are handled in blocks that stay in the cache. Not a power of two, which would crowd its
// sets.
inline constexpr std::size_t kBlockRows = 248;

// Computes the library's terms on a block of rows at a time.
//
// Noise biases a term: the mean of (x + e)^2 is x^2 + sigma^2. Given the noise, each power becomes
// the Hermite polynomial whose mean is the clean power, and any other term f loses the leading
// part of its bias, the sum of sigma^2 f'' / 2 over its variables.
class TermValues {
 public:
  // `noise` is each variable's, or empty for none.
  TermValues(const Library& library, int variables, std::vector<Noise> noise = {});

  // Takes the rows from `first` on, at most kBlockRows of them.
  void Load(std::span<const double> t, std::span<const std::vector<double>> x, std::size_t first,
            std::size_t count);

  // These write kBlockRows numbers, of which those past the loaded rows are 0.
  void Value(int term, double* out);
  // The derivative by a variable, times that variable's noise.
  void Slope(int term, int variable, double* out);

  // The variables that a term depends on.
  const std::vector<int>& variables(int term) const { return plans_[term].variables; }
  bool is_expression(int term) const { return !plans_[term].nodes.empty(); }

 private:
  using Block = std::array<double, kBlockRows>;
  struct Plan {
    std::vector<int> variables;
    std::vector<int> powers;          // Of each of those, for a monomial.
    std::vector<expr::NodeId> nodes;  // For any other term.
  };

  void Product(const Plan& plan, int lowered, double* out) const;
  // With one variable shifted by that many of its deviations.
  void Expression(const Plan& plan, int variable, double shift, double* out);

  const Library& library_;
  std::vector<Noise> noise_;
  std::vector<Plan> plans_;
  std::size_t count_ = 0;
  Block t_ = {};
  Block ones_ = {};
  std::vector<std::vector<Block>> powers_;  // For each variable, from the first power up.
  std::vector<Block> sigma_;                // For each variable.
  std::vector<Block> scratch_;
};

// An error that says where, unless every term is finite, and small enough to square, on every row.
absl::Status CheckTermsAreFinite(const Library& library, const Samples& samples,
                                 std::span<const Piece> pieces);

}  // namespace malkus::identify
