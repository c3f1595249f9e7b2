#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/expr/evaluate.h"

namespace malkus::solve {

// What the formulas of one run read. The values may change, but must stay where they are.
struct FormulaInputs {
  // Evaluates what is constant in the roots, once for all of them.
  FormulaInputs(const expr::Graph& graph, std::span<const expr::NodeId> roots,
                expr::Evaluator::Leaves leaves);

  const expr::Graph& graph;
  expr::Evaluator::Leaves leaves;
  expr::Evaluator constants;
  // Nodes whose values are kept elsewhere.
  absl::flat_hash_map<expr::NodeId, std::span<const double>> given;
};

// Computes single elements of a node, at a cost that does not grow with the length of its arrays.
class Formula {
 public:
  // The inputs must outlive this, and the root must be one of theirs.
  Formula(const FormulaInputs& inputs, expr::NodeId root);

  // False if it has a part, such as a sum, that reads several elements of what varies.
  bool is_element_wise() const { return !mixing_; }
  // Computes those parts. To be called before At() whenever the inputs have changed.
  void Refresh() {
    if (mixing_) mixing_->Evaluate(inputs_->leaves);
  }
  double At(int element);

 private:
  struct Operation {
    expr::Op op = expr::Op::kInput;
    std::array<int, 3> operands{};  // Among the operations.
    std::span<const double> array;  // For kInput, kGather and kSearch.
    double value = 0;
  };

  const FormulaInputs* inputs_;
  std::optional<expr::Evaluator> mixing_;
  std::vector<Operation> operations_;
};

}  // namespace malkus::solve
