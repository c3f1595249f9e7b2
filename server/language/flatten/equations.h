#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/system/system.h"
#include "server/language/diagnostics.h"

namespace malkus::language {

// Sorts equations into blocks that can be solved in turn. A block that is small and linear, or
// linear in an odd power, is solved in the graph, so that its unknowns vanish. The others become
// the system's.
//
// Until then an unknown is a *stand-in*, a leaf kInput that Resolved() replaces.
class Equations {
 public:
  struct Equation {
    expr::NodeId residual = expr::kNoNode;
    std::string name;  // For a list in a message.
    Place place;
    std::string path;
  };
  // The system's unknowns and residuals, from the first up to the end.
  struct Block {
    std::size_t first_unknown, end_of_unknowns, first_residual, end_of_residuals;
  };
  // What Solve() needs of its caller.
  class Host {
   public:
    virtual void Refuse(const Equation& equation, std::string message) = 0;
    virtual bool Spend(std::size_t nodes, const Equation& equation) = 0;
    // Whether an element of a constant is zero in every run.
    virtual bool HasZero(expr::NodeId node, const Equation& equation) = 0;

   protected:
    ~Host() = default;
  };

  explicit Equations(engine::System& system) : system_(system), graph_(system.graph) {}

  // Returns its stand-in. With no guess, that is 0.
  expr::NodeId AddUnknown(engine::Unknown unknown);
  // `meant_for` is the stand-in that the equation most likely determines, if any.
  void Add(Equation equation, expr::NodeId meant_for = expr::kNoNode);

  // Of all that has been added since the last call. False after a fault.
  bool Solve(Host& host);
  expr::NodeId Resolved(expr::NodeId node);
  const std::vector<Block>& blocks() const { return blocks_; }

 private:
  bool HasStandIn(expr::NodeId id);
  // The nodes below the roots that have stand-ins and are not resolved, and their operands.
  std::vector<expr::NodeId> OpenNodes(std::span<const expr::NodeId> roots);
  std::vector<int> Match(const std::vector<std::vector<int>>& reads) const;
  bool Lump(const std::vector<std::vector<int>>& reads, std::vector<int>& owners,
            std::vector<int>& ring, Host& host) const;
  bool SolveBlock(std::span<const int> equations, std::span<const int> unknowns, Host& host);
  bool IsLinear(std::span<const expr::NodeId> nodes, int size);
  // c in c sign(z) |z|^power + d, if the last of the nodes has that form.
  std::optional<std::pair<expr::NodeId, double>> AsOddPower(std::span<const expr::NodeId> nodes,
                                                            int size);
  std::string NamesOf(std::span<const int> equations) const;

  engine::System& system_;
  expr::Graph& graph_;
  std::vector<engine::Unknown> unknowns_;
  std::vector<Equation> equations_;
  std::vector<int> meant_for_;
  int first_ = 0;  // The number of the stand-in of unknowns_[0].
  std::vector<bool> has_stand_in_;
  expr::NodeMap resolved_;
  std::vector<Block> blocks_;
};

}  // namespace malkus::language
