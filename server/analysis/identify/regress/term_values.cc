#include "server/analysis/identify/regress/term_values.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/analysis/identify/algebra/simd.h"
#include "server/base/poll.h"
#include "server/engine/expr/evaluate.h"
#include "server/io/tables/text.h"

namespace malkus::identify {
namespace {

// He(n + 1) = x He(n) - n sigma^2 He(n - 1)
MALKUS_VECTORISED void NextHermite(double n, const double* x, const double* sigma,
                                   const double* last, const double* before, double* out) {
  for (std::size_t i = 0; i < kBlockRows; i += kLanes) {
    At(out + i) = At(x + i) * At(last + i) - n * At(sigma + i) * At(sigma + i) * At(before + i);
  }
}

// out = scale a b
MALKUS_VECTORISED void ScaledProduct(double scale, const double* a, const double* b, double* out) {
  for (std::size_t i = 0; i < kBlockRows; i += kLanes) At(out + i) = scale * At(a + i) * At(b + i);
}

MALKUS_VECTORISED double LargestMagnitude(const double* values, std::size_t count) {
  double largest = 0;
#pragma omp simd reduction(max : largest)
  for (std::size_t i = 0; i < count; ++i) {
    largest = largest > std::abs(values[i]) ? largest : std::abs(values[i]);
  }
  return largest;
}

// Sums of squares of terms, and of their ratios, must stay within the range of doubles.
constexpr double kLargestTerm = 1e70;

}  // namespace

TermValues::TermValues(const Library& library, int variables, std::vector<Noise> noise)
    : library_(library),
      noise_(std::move(noise)),
      powers_(variables, std::vector<Block>(1)),
      sigma_(variables) {
  noise_.resize(variables);
  for (int v = 0; v < variables; ++v) sigma_[v].fill(noise_[v].floor);
  for (int term = 0; term < library.size(); ++term) {
    Plan& plan = plans_.emplace_back();
    for (const int v : library[term].factors) {
      if (plan.variables.empty() || plan.variables.back() != v) {
        plan.variables.push_back(v);
        plan.powers.push_back(0);
      }
      if (++plan.powers.back() > std::ssize(powers_[v])) powers_[v].emplace_back();
    }
    if (library[term].is_monomial()) continue;
    plan.nodes = expr::NodesNeededBy(library.graph(), std::span(&library[term].node, 1));
    scratch_.resize(std::max(scratch_.size(), plan.nodes.size()));
    for (const expr::NodeId id : plan.nodes) {
      const expr::Node node = library.graph()[id];
      if (node.op == expr::Op::kState) plan.variables.push_back(static_cast<int>(node.payload));
    }
  }
}

void TermValues::Load(std::span<const double> t, std::span<const std::vector<double>> x,
                      std::size_t first, std::size_t count) {
  if (count != count_) std::fill(std::fill_n(ones_.begin(), count, 1), ones_.end(), 0);
  count_ = count;
  if (!scratch_.empty()) std::copy_n(&t[first], count, t_.begin());
  for (std::size_t v = 0; v < powers_.size(); ++v) {
    std::vector<Block>& he = powers_[v];
    std::fill(std::copy_n(&x[v][first], count, he[0].begin()), he[0].end(), 0);
    for (std::size_t i = 0; noise_[v].share > 0 && i < count; ++i)
      sigma_[v][i] = noise_[v].At(he[0][i]);
    for (std::size_t n = 1; n < he.size(); ++n) {
      NextHermite(static_cast<double>(n), he[0].data(), sigma_[v].data(), he[n - 1].data(),
                  n == 1 ? ones_.data() : he[n - 2].data(), he[n].data());
    }
  }
}

void TermValues::Product(const Plan& plan, int lowered, double* out) const {
  const auto at = std::ranges::find(plan.variables, lowered);
  double scale = at == plan.variables.end() ? 1 : plan.powers[at - plan.variables.begin()];
  const double* product = lowered < 0 ? nullptr : sigma_[lowered].data();
  for (std::size_t i = 0; i < plan.variables.size(); ++i) {
    const int power = plan.powers[i] - (plan.variables[i] == lowered ? 1 : 0);
    if (power == 0) continue;
    const double* factor = powers_[plan.variables[i]][power - 1].data();
    if (product != nullptr) ScaledProduct(std::exchange(scale, 1), product, factor, out);
    product = product != nullptr ? out : factor;
  }
  if (product != out)
    ScaledProduct(scale, product != nullptr ? product : ones_.data(), ones_.data(), out);
}

void TermValues::Expression(const Plan& plan, int variable, double shift, double* out) {
  const expr::Graph& graph = library_.graph();
  for (std::size_t n = 0; n < plan.nodes.size(); ++n) {
    const expr::NodeId id = plan.nodes[n];
    const expr::Node node = graph[id];
    Block& values = scratch_[n];
    if (node.op == expr::Op::kTime) {
      values = t_;
    } else if (node.op == expr::Op::kState) {
      values = powers_[node.payload][0];
      if (node.payload != variable) continue;
      for (std::size_t i = 0; i < count_; ++i) values[i] += shift * sigma_[variable][i];
    } else if (node.op == expr::Op::kConstant) {
      values.fill(graph.AsConstant(id).value_or(0));
    } else {
      std::array<const double*, 3> in = {ones_.data(), ones_.data(), ones_.data()};
      for (std::size_t k = 0; const expr::NodeId operand : graph.operands(id)) {
        in[k++] =
            scratch_[std::ranges::lower_bound(plan.nodes, operand) - plan.nodes.begin()].data();
      }
      for (std::size_t i = 0; i < count_; ++i) {
        values[i] = expr::Apply(node.op, in[0][i], in[1][i], in[2][i]);
      }
    }
  }
  std::fill(std::copy_n(scratch_[plan.nodes.size() - 1].begin(), count_, out), out + kBlockRows, 0);
}

// Differences over one sigma stand for an expression's derivatives. They hold at kinks too. Where
// they leave its domain, the correction is dropped.

void TermValues::Value(int term, double* out) {
  const Plan& plan = plans_[term];
  if (plan.nodes.empty()) return Product(plan, -1, out);
  Block plain, above, below;
  Expression(plan, -1, 0, plain.data());
  std::ranges::copy(plain, out);
  for (const int v : plan.variables) {
    if (noise_[v].floor == 0) continue;
    Expression(plan, v, 1, above.data());
    Expression(plan, v, -1, below.data());
    for (std::size_t i = 0; i < count_; ++i) {
      const double bias = (above[i] + below[i]) / 2 - plain[i];
      if (std::isfinite(bias)) out[i] -= bias;
    }
  }
}

void TermValues::Slope(int term, int variable, double* out) {
  const Plan& plan = plans_[term];
  if (plan.nodes.empty()) return Product(plan, variable, out);
  Block plain, below;
  Expression(plan, variable, 1, out);
  Expression(plan, variable, -1, below.data());
  bool has_plain = false;
  for (std::size_t i = 0; i < count_; ++i) {
    double slope = (out[i] - below[i]) / 2;
    if (!std::isfinite(slope)) {
      if (!std::exchange(has_plain, true)) Expression(plan, -1, 0, plain.data());
      slope = std::isfinite(out[i]) ? out[i] - plain[i] : plain[i] - below[i];
    }
    out[i] = std::isfinite(slope) ? slope : 0;
  }
}

absl::Status CheckTermsAreFinite(const Library& library, const Samples& samples,
                                 std::span<const Piece> pieces) {
  std::vector<double> largest(samples.variables());
  for (int v = 0; v < samples.variables(); ++v) {
    for (const Piece& piece : pieces) {
      largest[v] = std::max(largest[v], LargestMagnitude(&samples.x[v][piece.begin], piece.size()));
    }
    base::Poll();
  }
  const auto out_of_range = [](const std::string& what, double size) {
    if (size == 0 || (size < kLargestTerm && size > 1 / kLargestTerm)) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(what, " is of size ", size, ", which is too ",
                                                   size > 1 ? "large" : "small",
                                                   " to compute with; change its unit"));
  };
  absl::Status status;
  for (const Piece& piece : pieces) {
    status.Update(
        out_of_range("the span of time", samples.t[piece.end - 1] - samples.t[piece.begin]));
  }
  for (int v = 0; v < samples.variables(); ++v)
    status.Update(out_of_range(samples.names[v], largest[v]));
  std::vector<int> expressions;
  for (int term = 0; term < library.size(); ++term) {
    double size = 1;
    for (const int v : library[term].factors) size *= largest[v];
    status.Update(out_of_range("the term " + library[term].name, size));
    if (!library[term].is_monomial()) expressions.push_back(term);
  }
  if (!status.ok() || expressions.empty()) return status;
  TermValues values(library, samples.variables());
  std::array<double, kBlockRows> block;
  for (const Piece& piece : pieces) {
    for (std::size_t first = piece.begin; first < piece.end; first += kBlockRows) {
      values.Load(samples.t, samples.x, first, std::min(kBlockRows, piece.end - first));
      for (const int term : expressions) {
        base::Poll();
        values.Value(term, block.data());
        const auto* bad =
            std::ranges::find_if(block, [](double v) { return !(std::abs(v) < kLargestTerm); });
        if (bad == block.end()) continue;
        return absl::InvalidArgumentError(absl::StrCat(
            samples.sources[piece.trajectory], ": the term ", tables::Quote(library[term].name),
            " is ", std::isnan(*bad) ? "undefined" : "infinite or too large",
            " at t = ", tables::Shortest(samples.t[first + (bad - block.begin())])));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace malkus::identify
