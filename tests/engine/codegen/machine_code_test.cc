#include "server/engine/codegen/llvm/machine_code.h"

#include <gtest/gtest.h>

#include <cmath>

#include "server/engine/expr/evaluate.h"
#include "server/engine/solve/state/point.h"
#include "tests/engine/codegen/random_graph.h"

namespace malkus::codegen {
namespace {

// Compiles the roots, and compares them with the evaluator on the same inputs.
void ExpectAgreement(const Graph& graph, const std::vector<NodeId>& roots,
                     const solve::AlignedBuffer& inputs, const Target& target) {
  Allocator work;
  Stage stage;
  for (const NodeId root : roots)
    stage.push_back({{Buffer::kWork, work.Allocate(graph.size(root))}, root});
  const std::vector<KernelSource> sources = {{stage}};
  const auto code = MachineCode::Compile(graph, sources, work, target);
  ASSERT_TRUE(code.ok()) << code.status();

  std::vector<NodeId> wanted = roots;
  for (const Store& constant : (*code)->constants()) wanted.push_back(constant.value);
  expr::Evaluator oracle(graph, wanted);
  oracle.Evaluate([&](const expr::Node& leaf) {
    return std::span<const double>(inputs.data() + AddressOf(leaf).offset,
                                   expr::ElementCount(leaf.size));
  });
  const solve::AlignedBuffer memory(work.size());
  std::fill_n(memory.data(), work.size(), NAN);  // Padding must not matter.
  for (const auto& [to, node] : (*code)->constants())
    std::ranges::copy(oracle[node], memory.data() + to.offset);
  (*code)->kernel(0)(inputs.data(), memory.data(), nullptr);
  for (const auto& [to, node] : stage) {
    for (std::size_t i = 0; i < oracle[node].size(); ++i) {
      const double expected = oracle[node][i];
      const double got = memory.data()[to.offset + i];
      if (std::isnan(expected) && std::isnan(got)) continue;
      // Vector maths is good to 4 ulp, and sums are taken in another order.
      ASSERT_NEAR(got, expected, 1e-11 * (1 + std::abs(expected)))
          << expr::Spelling(graph[node].op);
    }
  }
}

void ExpectAgreementOnRandomGraph(unsigned seed, int nodes, const Target& target) {
  Graph graph;
  const int length = 1 + static_cast<int>(seed * 7 % 23);
  const solve::AlignedBuffer inputs(96);
  std::fill_n(inputs.data(), 96, NAN);
  std::vector<NodeId> leaves;
  for (const Block block : {Block{0}, Block{1}, Block{32, length}, Block{64, length}}) {
    leaves.push_back(Load(graph, {Buffer::kPoint, block.offset}, block.size));
    for (int i = 0; i < block.count(); ++i) {
      inputs.data()[block.offset + i] =
          std::sin(static_cast<double>(seed + 3 * block.offset + 5 * i));
    }
  }
  RandomGraph random(graph, leaves, length, seed);
  std::vector<NodeId> roots;
  for (int i = 0; i < nodes / 5; ++i) {
    random.Grow(5, RandomGraph::Kinds::kSwitches);
    roots.push_back(random.Pick(i % 2 == 0 ? kScalar : length));
  }
  SCOPED_TRACE(seed);
  ExpectAgreement(graph, roots, inputs, target);
}

TEST(MachineCode, AgreesWithTheEvaluatorOnRandomGraphs) {
  for (unsigned seed = 0; seed < 25; ++seed) ExpectAgreementOnRandomGraph(seed, 60, Target::Host());
}

TEST(MachineCode, AgreesOnTheOldestProcessors) {
  const Target oldest{.cpu = "x86-64", .lanes = 2};
  for (unsigned seed = 25; seed < 35; ++seed) ExpectAgreementOnRandomGraph(seed, 60, oldest);
}

// LLVM splits the vectors on a processor that has none so wide.
TEST(MachineCode, AgreesWithTheWidestVectors) {
  Target widest = Target::Host();
  widest.lanes = kPadding;
  for (unsigned seed = 50; seed < 60; ++seed) ExpectAgreementOnRandomGraph(seed, 60, widest);
}

TEST(MachineCode, AgreesWhenSplitIntoSeveralFunctionsAndWhenNotOptimised) {
  ExpectAgreementOnRandomGraph(40, 1000, Target::Host());
  ExpectAgreementOnRandomGraph(41, 8000, Target::Host());
}

TEST(MachineCode, PassesOnNanExactlyWhereTheEvaluatorDoes) {
  const solve::AlignedBuffer inputs(96);
  const std::array values = {0.0, 2.0, std::nan("")};
  Graph graph;
  std::vector<Expr> x;
  for (const int digit : {1, 3, 9}) {
    const auto offset = static_cast<std::int64_t>(32 * x.size());
    for (int i = 0; i < 27; ++i) inputs.data()[offset + i] = values[i / digit % 3];
    x.push_back(Load(graph, {Buffer::kPoint, offset}, 27));
  }
  std::vector<NodeId> roots = {Select(x[0], x[1], x[2])};
  for (const Op op : {Op::kMin, Op::kMax, Op::kLess, Op::kLessEqual, Op::kEqual, Op::kNotEqual,
                      Op::kAnd, Op::kOr}) {
    roots.push_back(Call(op, x[0], x[1]));
  }
  for (const Op op : {Op::kSign, Op::kNot, Op::kSmallest, Op::kLargest, Op::kSum})
    roots.push_back(Call(op, x[2]));
  const Expr ascending{&graph, graph.Index(5)};
  roots.push_back(Call(Op::kGather, ascending, Call(Op::kSearch, ascending, x[0])));
  ExpectAgreement(graph, roots, inputs, Target::Host());
}

}  // namespace
}  // namespace malkus::codegen
