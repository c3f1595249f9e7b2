#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "server/engine/codegen/rewrite/smooth_system.h"
#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

// Where a guard is and how fast it moves, in a state that the run need not be in. The rates are
// taken as written, since that state may have other modes.
class GuardMotion {
 public:
  // For each element of the guard.
  struct Reading {
    std::vector<double> value;
    std::vector<double> speed;
    std::vector<double> magnitude;  // Of the terms of the speed.
    std::vector<double> rates;      // Of the variables that the guard reads, one after the other.
  };

  // The problem and the point must outlive this.
  GuardMotion(const codegen::SmoothSystem& system, const codegen::Switch& each,
              const Problem& problem, const Point& point);
  GuardMotion(const GuardMotion&) = delete;

  bool Reads(int variable) const { return read_.contains(variable); }
  // Whether a jump of the variable can change the guard's value or speed at once.
  bool DependsOn(int variable) const { return Reads(variable) || driving_.contains(variable); }

  // In the point's state.
  Reading Read(Workspace& workspace);
  // The part of the speed `before` that is due to the rates which differ `after`.
  std::vector<double> SpeedOfChanged(const Reading& before, const Reading& after);

 private:
  void Evaluate(std::span<const double> rates, double rate_of_time);
  std::vector<double> Elements(expr::NodeId node) const;

  const Problem& problem_;
  const Point& point_;
  absl::flat_hash_set<int> read_;
  absl::flat_hash_set<int> driving_;
  std::vector<expr::NodeId> rate_nodes_;  // In the system's graph.
  std::optional<expr::Evaluator> rates_;
  expr::Graph graph_;  // Its kTime leaf is time's rate, and a kState leaf a place among the rates.
  expr::NodeId value_ = expr::kNoNode;
  expr::NodeId speed_ = expr::kNoNode;
  expr::NodeId magnitude_ = expr::kNoNode;
  std::optional<expr::Evaluator> evaluator_;
  bool reads_unknowns_ = false;  // Their rates then follow the variables'.
};

// The variables that those nodes of the system's graph read.
absl::flat_hash_set<int> VariablesIn(const engine::System& system,
                                     std::span<const expr::NodeId> roots);

}  // namespace malkus::solve
