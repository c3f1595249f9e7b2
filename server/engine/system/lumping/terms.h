#pragma once

#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "server/engine/expr/expr.h"

namespace malkus::engine {

// A shorter array costs no more than a vector register.
inline constexpr int kFewestToLump = 4;

// scalar * weights * moving.
struct Term {
  expr::NodeId scalar;
  expr::NodeId weights;  // An array that is constant during a run, or the literal 1.
  expr::NodeId moving;   // An array that cannot be taken apart, or the literal 1.
};

// Writes arrays as sums of terms, so that any weighted sum of an array needs only weighted sums of
// its moving parts.
class Terms {
 public:
  Terms(expr::Graph& graph, std::span<const int> varied)
      : graph_(graph), one_(graph.Constant(1)), varied_(varied.begin(), varied.end()) {}

  const std::vector<Term>& Of(expr::NodeId array);

  expr::NodeId one() const { return one_; }
  // The same node in either order.
  expr::NodeId Product(expr::NodeId a, expr::NodeId b);
  // scalar * sum. A term may come from a branch that no element takes, so its scalar is ignored
  // while the sum stays zero.
  expr::Expr Scaled(expr::NodeId scalar, expr::Expr sum, bool sum_is_steady);

  // Whether it has one value in all runs: it reads no varied parameter and nothing that varies.
  bool IsFixed(expr::NodeId id) { return FactsOf(id).is_fixed; }
  // Whether an array is computed from varying arrays, and not just from scalars and constants.
  bool ReadsArrayLeaf(expr::NodeId id) { return FactsOf(id).reads_array_leaf; }

 private:
  struct Facts {
    bool is_fixed = false;
    bool reads_array_leaf = false;
    bool may_be_undefined = false;  // As what varies does.
  };
  struct Form {
    std::vector<Term> terms;
    bool is_wave = false;  // A product of sines and cosines, whose terms are no larger than 1.
  };

  Facts FactsOf(expr::NodeId id);
  bool IsAtom(expr::NodeId id);
  Form Whole(expr::NodeId id) const;
  Form Separate(expr::NodeId id);
  void Add(Form& form, Term term);
  Form Multiply(const Form& a, const Form& b);
  Form Wave(expr::Op op, const Form& angle);
  Form Choose(expr::NodeId condition, const Form& a, const Form& b);

  expr::Graph& graph_;
  expr::NodeId one_;
  absl::flat_hash_set<int> varied_;
  std::vector<Facts> facts_;
  absl::node_hash_map<expr::NodeId, Form> forms_;
};

}  // namespace malkus::engine
