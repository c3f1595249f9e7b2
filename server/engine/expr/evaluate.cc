#include "server/engine/expr/evaluate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "server/base/poll.h"
#include "server/base/zeros.h"
#include "server/engine/expr/check.h"

namespace malkus::expr {
namespace {

double At(std::span<const double> x, std::size_t i) { return x.size() == 1 ? x[0] : x[i]; }

// Such an array may be a long table, of which a few elements are needed.
bool IsReadInPlace(const Node& node) { return node.op == Op::kParameter && node.size != kScalar; }

double Reduce(Op op, std::span<const double> x) {
  return std::accumulate(x.begin() + 1, x.end(), x[0],
                         [op](double a, double b) { return Apply(op, a, b); });
}

// Up to here, a bit for every node is quicker to clear and to scan than a set is to fill and sort.
constexpr NodeId kMostNodesToSweep = 1 << 14;

// From the last node down, since operands come before their users.
std::vector<NodeId> SweepDown(const Graph& graph, std::span<const NodeId> roots, NodeId last,
                              const std::function<bool(NodeId)>& is_given) {
  std::array<std::uint64_t, kMostNodesToSweep / 64> marks;  // NOLINT(*-member-init)
  std::fill_n(marks.begin(), last / 64 + 1, 0);
  const auto mark = [&](std::span<const NodeId> ids) {
    for (const NodeId id : ids) {
      if (id != kNoNode) marks[id / 64] |= std::uint64_t{1} << id % 64;
    }
  };
  mark(roots);
  std::vector<NodeId> nodes;
  nodes.reserve(32);
  for (int word = last / 64; word >= 0; --word) {
    while (marks[word] != 0) {
      const int bit = std::bit_width(marks[word]) - 1;
      marks[word] ^= std::uint64_t{1} << bit;
      const NodeId id = nodes.emplace_back(64 * word + bit);
      if (!is_given || !is_given(id)) mark(graph.operands(id));
    }
  }
  base::Poll();
  std::ranges::reverse(nodes);
  return nodes;
}

}  // namespace

std::vector<NodeId> NodesNeededBy(const Graph& graph, std::span<const NodeId> roots,
                                  const std::function<bool(NodeId)>& is_given) {
  const NodeId last = roots.empty() ? kNoNode : std::ranges::max(roots);
  if (last == kNoNode) return {};
  if (last < kMostNodesToSweep) return SweepDown(graph, roots, last, is_given);
  std::vector<NodeId> nodes;
  absl::flat_hash_set<NodeId> seen = {kNoNode};
  const auto add = [&](std::span<const NodeId> ids) {
    for (const NodeId id : ids) {
      if (seen.insert(id).second) nodes.push_back(id);
    }
  };
  add(roots);
  for (std::size_t done = 0; done < nodes.size();) {
    base::Poll();
    const NodeId id = nodes[done++];
    if (!is_given || !is_given(id)) add(graph.operands(id));
  }
  std::ranges::sort(nodes);
  return nodes;
}

Evaluator::Evaluator(const Graph& graph, std::span<const NodeId> roots)
    : graph_(&graph), nodes_(NodesNeededBy(graph, roots)), offsets_{0} {
  offsets_.reserve(nodes_.size() + 1);
  for (const NodeId id : nodes_) {
    offsets_.push_back(offsets_.back() +
                       (IsReadInPlace(graph[id]) ? 0 : ElementCount(graph.size(id))));
  }
  places_.resize(nodes_.size());
  values_ = base::Zeros(offsets_.back());
}

void Evaluator::Evaluate(const Leaves& leaves) {
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    base::Poll();
    const std::span out(values_.data() + offsets_[i], values_.data() + offsets_[i + 1]);
    const Node node = (*graph_)[nodes_[i]];
    if (IsLeaf(node.op) && node.op != Op::kConstant && node.op != Op::kIndex) {
      const std::span<const double> given = leaves(node);
      MALKUS_CHECK(std::ssize(given) == ElementCount(node.size));
      if (IsReadInPlace(node)) {
        places_[i] = given.data();
      } else {
        std::ranges::copy(given, out.begin());
      }
    } else {
      Compute(nodes_[i], out);
    }
  }
}

std::span<const double> Evaluator::operator[](NodeId id) const {
  const std::size_t i = std::ranges::lower_bound(nodes_, id) - nodes_.begin();
  MALKUS_CHECK(i < nodes_.size() && nodes_[i] == id);
  if (places_[i] != nullptr) return {places_[i], static_cast<std::size_t>(graph_->size(id))};
  return {values_.data() + offsets_[i], values_.data() + offsets_[i + 1]};
}

void Evaluator::Compute(NodeId id, std::span<double> out) const {
  const Node node = (*graph_)[id];
  const std::span<const NodeId> operands = graph_->operands(id);
  static constexpr std::array kUnused = {0.0};
  std::array<std::span<const double>, 3> x = {kUnused, kUnused, kUnused};
  for (std::size_t i = 0; i < std::min(operands.size(), x.size()); ++i) x[i] = (*this)[operands[i]];
  const auto each = [out](const auto& element) {
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = element(i);
  };
  switch (node.op) {
    case Op::kConstant:
      return each([&](std::size_t) { return *graph_->AsConstant(id); });
    case Op::kIndex:
      return each([](std::size_t i) { return static_cast<double>(i); });
    case Op::kTable:
      return each([&](std::size_t i) { return graph_->tables()[node.payload](x[0][i]); });
    case Op::kBroadcast:
      return each([&](std::size_t) { return x[0][0]; });
    case Op::kArray:
      return each([&](std::size_t i) { return (*this)[operands[i]][0]; });
    case Op::kElement:
      return each([&](std::size_t) { return x[0][node.payload]; });
    case Op::kRoll:
      return each(
          [&](std::size_t i) { return x[0][(i + out.size() - node.payload) % out.size()]; });
    case Op::kSum:
      return each([&](std::size_t) { return Reduce(Op::kAdd, x[0]); });
    case Op::kSmallest:
      return each([&](std::size_t) { return Reduce(Op::kMin, x[0]); });
    case Op::kLargest:
      return each([&](std::size_t) { return Reduce(Op::kMax, x[0]); });
    case Op::kGather:
      return each([&](std::size_t i) {
        const auto last = static_cast<double>(x[0].size() - 1);
        const double at = x[1][i];
        return std::isnan(at) ? at : x[0][static_cast<std::size_t>(std::clamp(at, 0.0, last))];
      });
    case Op::kSearch:
      return each([&](std::size_t i) {
        const double at = x[1][i];
        if (std::isnan(at)) return at;
        return static_cast<double>(std::ranges::upper_bound(x[0], at) - x[0].begin());
      });
    default:
      return each(
          [&](std::size_t i) { return Apply(node.op, At(x[0], i), At(x[1], i), At(x[2], i)); });
  }
}

}  // namespace malkus::expr
