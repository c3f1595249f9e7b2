#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/system/values.h"

namespace malkus::codegen {

// Numbers that the run supplies, as parameters of the generated code. They have negative payloads,
// so as not to meet the model's own.
enum class Setting : std::int8_t {
  kTimeOrigin = -1,  // Absolute time is this plus the time since the start.
  kRtol = -2,
  kAtol = -3,  // As stated, or else the floor for a value at zero.
  // Row i lies i*kRowSpacing/kRowScale after the start, and its time is written as
  // kRowBase + (kRowStart + i*kRowSpacing)/kRowScale.
  kRowSpacing = -4,
  kRowScale = -5,
  kRowStart = -6,
  kRowBase = -7,
};

// A table's arrays are parameters too, so that new data needs no new code.
// A kernel reaches them through a pointer, so that a run pays nothing for rows that it never reads.
enum class TablePart : std::uint8_t { kX, kY };
constexpr int TableParameter(int table, TablePart part) {
  return -16 - 2 * table - static_cast<int>(part);
}
inline bool IsTablePart(const expr::Node& node) {
  return node.op == expr::Op::kParameter && node.payload <= TableParameter(0, TablePart::kX);
}

// All that generated code depends on: a system less its names, start values and parameter values.
// Nodes are numbered in the order in which the rates, events and columns reach them, so equal
// structures have equal keys. Its formulas have been through expr::Reformulate.
struct Structure {
  struct TableShape {
    int points = 0;
    bool hold = false;
  };

  // What is among the elements of a constant array that is an exponent.
  struct ArrayExponent {
    int whole_bits = 0;  // The binary digits of the largest whole one.
    bool has_whole = false;
    bool has_negative_whole = false;
    bool has_fraction = false;
  };

  expr::Graph graph;
  std::vector<expr::NodeId> rates;  // For each variable.
  std::vector<engine::Event> events;
  std::vector<int> unknown_sizes;
  std::vector<expr::NodeId> residuals;
  std::vector<int> clock_sizes;
  std::vector<engine::Clock> clocks;  // Only with tangents.
  std::vector<engine::Held> held;
  std::vector<engine::Delay> delays;
  std::vector<engine::Predictor> predictors;  // Only their formulas.
  std::vector<expr::NodeId> columns;
  engine::Tangents tangents;
  std::vector<TableShape> tables;
  absl::flat_hash_map<expr::NodeId, ArrayExponent> array_exponents;
  // Whether t_start is so large that adding the time since the start to it would lose digits.
  bool far_origin = false;

  std::string key;
  // For each node, the system's node that it stands for.
  std::vector<expr::NodeId> system_nodes;
  // The parameters in exponents. Other values of these may give another structure.
  std::vector<int> shaping_parameters;
};

// An element of an array of exponents counts as whole up to this size.
inline constexpr double kLargestWholeElement = 1 << 20;

// A constant exponent that happens to be a whole number becomes a literal, because x**n as a
// product is defined for x <= 0 and has a series there. An exponent that a tangent moves stays.
Structure StructureOf(const engine::System& system, double t_start,
                      const engine::Values& values = {});

}  // namespace malkus::codegen
