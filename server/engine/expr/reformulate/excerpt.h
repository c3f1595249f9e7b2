#pragma once

#include <array>
#include <optional>
#include <vector>

#include "server/engine/expr/reformulate/passes.h"
#include "server/engine/expr/reformulate/samples.h"

namespace malkus::expr {

// Where a formula is tested for being zero.
enum class Parameters : bool {
  kAny,      // For all values of the parameters, as for all states.
  kPresent,  // For the values that they have. An array counts as its first element.
};

// The analytic operations nearest below a node, copied into a small graph of scalars in which
// formulas can be tried out. Signs are moved outwards and operands sorted, so that -k*t is the
// negative of t*k. Literals other than 0 and ±1 are leaves, since folding would hide their
// rounding.
class Excerpt {
 public:
  Excerpt(const Passes& passes, NodeId root);
  Excerpt(const Excerpt&) = delete;
  Excerpt& operator=(const Excerpt&) = delete;

  // The copy of a node of the model's graph, or kNoNode if it lies too deep.
  Expr CopyOf(NodeId original);
  bool IsCopy(NodeId id) const {
    return id < std::ssize(originals_) && originals_[id].id != kNoNode;
  }
  // Whether it is a literal, or the leaf for one.
  bool IsNumber(NodeId id) const;
  bool has_parameters() const { return has_parameters_; }

  // floor() stands for an unknown whole number.
  Samples SamplesOf(NodeId id, Parameters parameters);
  bool Vanishes(NodeId id, Parameters parameters) { return SamplesOf(id, parameters).Vanishes(); }
  // For x that vanishes at the present parameters: the condition, on them alone, that it does.
  Expr StillVanishes(Expr x);

  // The formula in the model's graph.
  Expr Export(Expr x);

 private:
  struct Original {
    NodeId id = kNoNode;
    bool negated = false;
  };

  Expr Copy(const Nearby& node);
  Samples Evaluate(NodeId id, Parameters parameters);

  const Passes& passes_;
  Graph graph_;
  std::vector<Nearby> nodes_;  // Of the model's graph.
  std::vector<NodeId> copies_;
  std::vector<Original> originals_;  // By copy.
  std::array<std::vector<std::optional<Samples>>, 2> samples_;
  bool has_parameters_ = false;
};

}  // namespace malkus::expr
