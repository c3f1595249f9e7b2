#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/codegen/lanes/builder.h"
#include "server/engine/expr/rewrite.h"

namespace malkus::codegen::lanes {

using Elements = std::vector<Expr>;

// Where a routine's uniforms come from: constants of the kernels' graph.
struct Uniforms {
  struct Scalar {
    NodeId node = kNoNode;
    int element = 0;
  };
  std::vector<Scalar> scalars;
  std::vector<NodeId> arrays;  // They follow the scalars.
};

// Writes the kernels' formulas into a routine. Each element of an array becomes a scalar, each
// place in a buffer a variable, and each constant that all runs share a uniform.
class Lowering {
 public:
  enum class Care : std::uint8_t {
    kExact,
    // For estimates of errors. A NaN may get lost, and a quotient, whose divisor is not negative,
    // may be an eighth too large.
    kRough,
  };
  using Given = absl::flat_hash_map<NodeId, Elements>;

  // The `varied` parameters are the routine's inputs.
  Lowering(Graph& from, Builder& to, std::span<const int> varied)
      : from_(from), to_(to), varied_(varied) {}

  Variable At(Address address);
  // The values of the nodes, from what the variables hold now.
  std::vector<Elements> Of(std::span<const NodeId> nodes, Care care = Care::kExact,
                           Given given = {});
  Elements Of(NodeId node, Care care = Care::kExact) { return Of({&node, 1}, care)[0]; }
  Expr Setting(auto which) { return Uniform(from_.Parameter(static_cast<int>(which)), 0); }
  void Run(const KernelSource& source, Care care, const Given& given = {});

  // These take a constant array that all runs share. A NaN counts as below all.
  Expr Gather(NodeId array, Expr index);
  Expr Search(NodeId array, Expr x);

  const Uniforms& uniforms() const { return uniforms_; }

 private:
  bool IsShared(NodeId id);
  Expr Uniform(NodeId id, int element);
  Expr ElementOf(NodeId id, int element, const Given& known);
  Expr Compute(NodeId id, int element, Care care, const Given& known);
  Expr Reduce(Op op, NodeId array, Care care, const Given& known);
  Expr Choose(NodeId array, Expr index, const Given& known);
  Expr Roughly(Op op, const Elements& x);
  Expr Exactly(Op op, const Elements& x);
  Expr UnlessNan(Expr x, Expr value);

  Graph& from_;
  Builder& to_;
  std::span<const int> varied_;
  absl::flat_hash_map<std::pair<Buffer, std::int64_t>, Variable> variables_;
  std::vector<bool> is_shared_;
  expr::NodeSet numbers_;  // Nodes of the routine that are never NaN where that matters.
  Uniforms uniforms_;
  absl::flat_hash_map<std::pair<NodeId, int>, int> scalar_places_;
  absl::flat_hash_map<NodeId, int> array_places_;
  int array_elements_ = 0;
};

}  // namespace malkus::codegen::lanes
