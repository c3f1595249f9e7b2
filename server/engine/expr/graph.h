#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/engine/expr/op.h"

namespace malkus::expr {

// A node's position in its graph. Operands come before their users, so every pass over a graph
// is a plain loop, however deep the expressions are.
using NodeId = std::int32_t;
inline constexpr NodeId kNoNode = -1;

// The size of a scalar. An array has a size of 1 or more.
inline constexpr int kScalar = 0;
constexpr int ElementCount(int size) { return size == kScalar ? 1 : size; }

struct Node {
  Op op = Op::kConstant;
  // False if it is constant during a run, as what reads only literals and parameters is.
  bool varies = false;
  int size = kScalar;
  std::int64_t payload = 0;  // See Op. For kConstant, the bits of the number.
};

// A function given by points. End values hold outside the range.
struct Table {
  std::string name;
  std::vector<double> x;  // Strictly ascending, and not empty.
  std::vector<double> y;
  bool hold = false;  // y[i] on [x[i], x[i+1]), in place of linear interpolation.

  double operator()(double at) const;
};

// Expressions over scalars and arrays, in which an operation on a whole array is one node.
//
// Equal subexpressions are one node. Building folds constants and drops identities (x + 0, 1*x,
// 0*x, --x, if(1, a, b)), so the node returned need not have the operation asked for, though it
// has its size. Sizes that do not fit are a broken invariant: callers check users' input first.
class Graph {
 public:
  NodeId Constant(double value);
  NodeId Time() { return Leaf(Op::kTime, 0, kScalar); }
  NodeId State(int variable, int size = kScalar) { return Leaf(Op::kState, variable, size); }
  NodeId Parameter(int number, int size = kScalar) { return Leaf(Op::kParameter, number, size); }
  NodeId Index(int size) { return Leaf(Op::kIndex, 0, size); }
  NodeId Leaf(Op op, std::int64_t payload, int size);

  // Any operation that has no payload. Element-wise operands are scalars, or arrays of one size.
  // A reduction of a scalar is that scalar.
  NodeId Make(Op op, std::span<const NodeId> operands);
  NodeId Make(Op op, std::initializer_list<NodeId> operands) {
    return Make(op, std::span(operands.begin(), operands.size()));
  }
  // x itself if it has that size already.
  NodeId Broadcast(NodeId x, int size);
  NodeId Element(NodeId array, int index);
  NodeId Roll(NodeId array, std::int64_t shift);
  // Adds in pairs, so that the depth and the rounding error grow with the logarithm of the count.
  NodeId AddAll(std::span<const NodeId> terms);

  int AddTable(Table table);
  NodeId Lookup(int table, NodeId x);

  // The operation of `like`, which may be a node of another graph, on operands of this one.
  NodeId Rebuild(const Node& like, std::span<const NodeId> operands);

  int node_count() const { return static_cast<int>(entries_.size()); }
  // Nodes are returned by value, and the operands' span lasts only until the graph grows.
  Node operator[](NodeId id) const { return entries_[id].node; }
  std::span<const NodeId> operands(NodeId id) const;
  NodeId operand(NodeId id, int which) const { return operands(id)[which]; }
  int size(NodeId id) const { return entries_[id].node.size; }
  const std::vector<Table>& tables() const { return tables_; }

  // The number, if the node is a literal or an array of copies of one.
  std::optional<double> AsConstant(NodeId id) const;

 private:
  struct Entry {
    Node node;
    std::int32_t first_operand;
    std::int32_t operand_count;
  };

  NodeId MakeElementWise(Op op, std::span<const NodeId> operands, std::int64_t payload);
  NodeId Simplify(Op op, std::span<const NodeId> operands, std::int64_t payload);
  NodeId Intern(Node node, std::span<const NodeId> operands);
  std::size_t FindSlot(const Node& node, std::span<const NodeId> operands) const;

  std::vector<Entry> entries_;
  std::vector<NodeId> operands_;
  // An open-addressed index of the entries. Their keys lie in the two vectors above, which a
  // library set could not reach once the graph has been copied or moved.
  std::vector<NodeId> slots_;
  std::vector<Table> tables_;
};

}  // namespace malkus::expr
