#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/system/system.h"
#include "server/io/export/c/spelling.h"

namespace malkus::exporter {

// A name for messages, and how many consecutive numbers it stands for.
struct CLabel {
  std::string text;
  std::int64_t count = 1;
};

std::int64_t CountOf(std::span<const CLabel> labels);
// The definition of KIND_labels.
std::string CLabels(std::string_view kind, std::span<const CLabel> labels);

// What the functions of one exported model share.
struct CSymbols {
  CSymbols(const engine::System& system, const std::string& model_name, bool is_device = false);

  // The model's name for a node, or "".
  std::string PathOf(expr::NodeId id) const;
  // The number of the first of an operation's switches, or of those that tell whether its value
  // counts as true. The first call makes room for them, or gives -1 if `switches_are_closed`.
  std::int64_t FirstSwitch(expr::NodeId id, bool of_truth, std::int64_t count);
  // A parameter gets its name when it is first used, so that the rest can be left out.
  const std::string& Member(const expr::Node& parameter);
  // A literal, and a function of math.h, for the type `real`.
  std::string Number(double value) const;
  std::string Math(std::string_view function) const;

  const engine::System& system;
  std::string real = "double";    // Or "float".
  std::string large = "static ";  // How an array that is too large for the stack is declared.
  absl::flat_hash_set<expr::NodeId> driven;  // Constants that get switches all the same.
  // Nodes that lie in memory, and are not computed: the name of each one's number or array.
  absl::flat_hash_map<expr::NodeId, std::string> leaves;
  std::string prefix;     // Of functions and types,
  std::string macro;      // and of constants. Neither ends in an underscore.
  CNames variable_names;  // Each function starts from a copy.
  std::vector<std::string> variables;
  std::vector<std::string> variable_offsets;  // The enumerators.
  std::vector<std::string> members;           // Empty for a parameter that is not used.
  absl::flat_hash_set<std::int64_t> array_members;
  std::vector<std::string> tables;
  absl::flat_hash_set<std::int64_t> used_tables;
  std::vector<CLabel> switches;
  std::int64_t switch_count = 0;
  bool switches_are_closed = false;
  absl::flat_hash_set<std::string> features;    // Those that the templates ask about.
  absl::flat_hash_set<std::string> operations;  // Those of the templates that are called.

 private:
  CNames member_names_;
  absl::flat_hash_map<expr::NodeId, std::string> paths_;
  absl::flat_hash_map<std::pair<expr::NodeId, bool>, std::int64_t> first_switches_;
};

}  // namespace malkus::exporter
