#include "server/engine/expr/graph.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/types/span.h"
#include "server/base/poll.h"
#include "server/engine/expr/check.h"

namespace malkus::expr {

double Table::operator()(double at) const {
  if (std::isnan(at)) return at;
  const std::size_t above = std::upper_bound(x.begin(), x.end(), at) - x.begin();
  if (above == 0) return y.front();
  const std::size_t i = above - 1;
  if (hold || above == x.size()) return y[i];
  return y[i] + (y[above] - y[i]) / (x[above] - x[i]) * (at - x[i]);
}

NodeId Graph::Constant(double value) {
  // Adding zero turns -0 into 0, so that there is one zero.
  return Intern({.payload = std::bit_cast<std::int64_t>(value + 0.0)}, {});
}

NodeId Graph::Leaf(Op op, std::int64_t payload, int size) {
  MALKUS_CHECK(IsLeaf(op));
  const bool varies = op != Op::kConstant && op != Op::kParameter && op != Op::kIndex;
  return Intern({op, varies, size, payload}, {});
}

NodeId Graph::Make(Op op, std::span<const NodeId> operands) {
  if (IsElementWise(op)) return MakeElementWise(op, operands, 0);
  if (op == Op::kArray) {
    MALKUS_CHECK(!operands.empty());
    // The span may point into this graph, which is about to grow.
    const std::vector<NodeId> elements(operands.begin(), operands.end());
    for (const NodeId element : elements) MALKUS_CHECK(size(element) == kScalar);
    return Intern({.op = op, .size = static_cast<int>(elements.size())}, elements);
  }
  const NodeId x = operands[0];
  if (IsReduction(op)) {
    if (size(x) == kScalar) return x;
    if ((*this)[x].op != Op::kBroadcast) return Intern({.op = op}, std::array{x});
    const NodeId each = operand(x, 0);
    return op == Op::kSum ? Make(Op::kMultiply, {Constant(size(x)), each}) : each;
  }
  MALKUS_CHECK((op == Op::kGather || op == Op::kSearch) && size(x) != kScalar);
  return Intern({.op = op, .size = size(operands[1])}, std::array{x, operands[1]});
}

NodeId Graph::Broadcast(NodeId x, int size) {
  if (this->size(x) == size) return x;
  MALKUS_CHECK(this->size(x) == kScalar);
  return Intern({.op = Op::kBroadcast, .size = size}, std::array{x});
}

NodeId Graph::Element(NodeId array, int index) {
  MALKUS_CHECK(index >= 0 && index < size(array));
  switch ((*this)[array].op) {
    case Op::kBroadcast:
      return operand(array, 0);
    case Op::kArray:
      return operand(array, index);
    case Op::kIndex:
      return Constant(index);
    default:
      return Intern({.op = Op::kElement, .payload = index}, std::array{array});
  }
}

NodeId Graph::Roll(NodeId array, std::int64_t shift) {
  const Node node = (*this)[array];
  if (node.size == kScalar || node.op == Op::kBroadcast) return array;
  shift = (shift % node.size + node.size) % node.size;
  if (shift == 0) return array;
  if (node.op == Op::kRoll) return Roll(operand(array, 0), shift + node.payload);
  return Intern({.op = Op::kRoll, .size = node.size, .payload = shift}, std::array{array});
}

NodeId Graph::AddAll(std::span<const NodeId> terms) {
  if (terms.empty()) return Constant(0);
  if (terms.size() == 1) return terms[0];
  const std::size_t half = (terms.size() + 1) / 2;
  const NodeId left = AddAll(terms.first(half));
  return Make(Op::kAdd, {left, AddAll(terms.subspan(half))});
}

int Graph::AddTable(Table table) {
  MALKUS_CHECK(!table.x.empty() && table.x.size() == table.y.size());
  tables_.push_back(std::move(table));
  return static_cast<int>(tables_.size()) - 1;
}

NodeId Graph::Lookup(int table, NodeId x) {
  return MakeElementWise(Op::kTable, std::array{x}, table);
}

NodeId Graph::Rebuild(const Node& like, std::span<const NodeId> operands) {
  if (IsLeaf(like.op)) return Leaf(like.op, like.payload, like.size);
  switch (like.op) {
    case Op::kTable:
      return Lookup(static_cast<int>(like.payload), operands[0]);
    case Op::kBroadcast:
      return Broadcast(operands[0], like.size);
    case Op::kElement:
      return Element(operands[0], static_cast<int>(like.payload));
    case Op::kRoll:
      return Roll(operands[0], like.payload);
    default:
      return Make(like.op, operands);
  }
}

std::span<const NodeId> Graph::operands(NodeId id) const {
  return std::span(operands_).subspan(entries_[id].first_operand, entries_[id].operand_count);
}

std::optional<double> Graph::AsConstant(NodeId id) const {
  if ((*this)[id].op == Op::kBroadcast) id = operand(id, 0);
  if ((*this)[id].op != Op::kConstant) return std::nullopt;
  return std::bit_cast<double>((*this)[id].payload);
}

// Broadcasts are moved outwards, so that work on copies of a scalar is done once.
NodeId Graph::MakeElementWise(Op op, std::span<const NodeId> operands, std::int64_t payload) {
  MALKUS_CHECK(std::ssize(operands) == Arity(op));
  std::array<NodeId, 3> storage{};
  const std::span bare(storage.data(), operands.size());
  int full_size = kScalar;
  int bare_size = kScalar;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Node node = (*this)[operands[i]];
    MALKUS_CHECK(node.size == kScalar || full_size == kScalar || node.size == full_size);
    bare[i] = node.op == Op::kBroadcast ? operand(operands[i], 0) : operands[i];
    full_size = std::max(full_size, node.size);
    bare_size = std::max(bare_size, size(bare[i]));
  }
  NodeId result = Simplify(op, bare, payload);
  if (result == kNoNode) result = Intern({.op = op, .size = bare_size, .payload = payload}, bare);
  return Broadcast(result, full_size);
}

// A simpler node with the same value, or kNoNode.
NodeId Graph::Simplify(Op op, std::span<const NodeId> operands, std::int64_t payload) {
  std::array<std::optional<double>, 3> value{0.0, 0.0, 0.0};
  for (std::size_t i = 0; i < operands.size(); ++i) value[i] = AsConstant(operands[i]);
  if (op == Op::kTable && payload >= std::ssize(tables_)) return kNoNode;  // Its data is elsewhere.
  if (value[0] && value[1] && value[2]) {
    const double folded =
        op == Op::kTable ? tables_[payload](*value[0]) : Apply(op, *value[0], *value[1], *value[2]);
    // An undefined expression such as log(-1) is kept, so that an error can show it. So is one that
    // underflows, such as 1e-6**60, since it may stand in a quotient that does not.
    const bool underflows =
        (op == Op::kExp || op == Op::kPower) && *value[0] != 0 && !std::isnormal(folded);
    return std::isfinite(folded) && !underflows ? Constant(folded) : kNoNode;
  }
  const NodeId a = operands[0];
  const NodeId b = operands.size() > 1 ? operands[1] : kNoNode;
  switch (op) {
    case Op::kNegate:
      return (*this)[a].op == Op::kNegate ? operand(a, 0) : kNoNode;
    case Op::kAdd:
      if (value[0] == 0.0) return b;
      return value[1] == 0.0 ? a : kNoNode;
    case Op::kSubtract:
      if (value[0] == 0.0) return Make(Op::kNegate, {b});
      return value[1] == 0.0 ? a : kNoNode;
    case Op::kMultiply:
      if (value[0] == 0.0 || value[1] == 1.0) return a;
      if (value[1] == 0.0 || value[0] == 1.0) return b;
      if (value[0] == -1.0) return Make(Op::kNegate, {b});
      return value[1] == -1.0 ? Make(Op::kNegate, {a}) : kNoNode;
    case Op::kDivide:
    case Op::kPower:
      return value[1] == 1.0 ? a : kNoNode;
    case Op::kSelect:
      if (value[0] && !std::isnan(*value[0])) return *value[0] != 0 ? b : operands[2];
      return b == operands[2] ? b : kNoNode;
    default:
      return kNoNode;
  }
}

NodeId Graph::Intern(Node node, std::span<const NodeId> operands) {
  base::Poll();  // Every pass that builds a graph comes by here.
  if (2 * entries_.size() >= slots_.size()) {
    slots_.assign(std::max<std::size_t>(64, 2 * slots_.size()), kNoNode);
    for (NodeId id = 0; id < node_count(); ++id) {
      base::Poll();
      slots_[FindSlot((*this)[id], this->operands(id))] = id;
    }
  }
  NodeId& slot = slots_[FindSlot(node, operands)];
  if (slot != kNoNode) return slot;
  for (const NodeId each : operands) node.varies |= (*this)[each].varies;
  slot = node_count();
  entries_.push_back({node, static_cast<std::int32_t>(operands_.size()),
                      static_cast<std::int32_t>(operands.size())});
  operands_.insert(operands_.end(), operands.begin(), operands.end());
  return slot;
}

std::size_t Graph::FindSlot(const Node& node, std::span<const NodeId> operands) const {
  const std::size_t mask = slots_.size() - 1;
  const std::size_t hash = absl::HashOf(node.op, node.size, node.payload,
                                        absl::MakeConstSpan(operands.data(), operands.size()));
  for (std::size_t i = hash & mask;; i = (i + 1) & mask) {
    if (slots_[i] == kNoNode) return i;
    const Node other = (*this)[slots_[i]];
    if (other.op == node.op && other.size == node.size && other.payload == node.payload &&
        std::ranges::equal(this->operands(slots_[i]), operands)) {
      return i;
    }
  }
}

}  // namespace malkus::expr
