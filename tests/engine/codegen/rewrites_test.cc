// Random systems of the shapes that the rewrites look for. Each test makes sure that its rewrite
// took place, and holds the result against the plain evaluator.
#include <random>

#include "server/engine/codegen/rewrite/packing.h"
#include "server/engine/codegen/rewrite/symmetry.h"
#include "server/engine/expr/evaluate.h"
#include "tests/engine/codegen/comparison.h"

namespace malkus::codegen {
namespace {

class Builder {
 public:
  explicit Builder(unsigned seed) : random_(seed) { system->parameters.push_back({"p", {0.7}}); }

  int Below(int count) { return static_cast<int>(random_() % count); }
  Expr Literal(double value) { return {&graph, graph.Constant(value)}; }
  Expr Factor() {
    const Expr p{&graph, graph.Parameter(0)};
    return std::array{p, -p, Literal(-0.6), Literal(1), 1.0 / p}[Below(5)];
  }
  Expr Wave(int size) { return Call(Op::kCos, (0.3 + Below(9)) * Expr{&graph, graph.Index(size)}); }
  Expr NewState(int size) {
    system->variables.push_back({.size = size});
    return {&graph, graph.State(static_cast<int>(system->variables.size()) - 1, size)};
  }
  void SetRate(Expr state, Expr rate) {
    system->variables[graph[state].payload].rate = Broadcast(rate, state.size());
  }

  // The pull on (x, y) of (other_x, other_y), by one of several laws.
  Expr Pull(int law, Expr x, Expr y, Expr other_x, Expr other_y, Expr strength) {
    const Expr dx = other_x - x;
    const Expr dy = other_y - y;
    const Expr square = 0.5 + (dx * dx + dy * dy);
    // clang-format off
    switch (law % 7) {
      case 0: return strength * dx / Call(Op::kPower, Call(Op::kSqrt, square), Literal(3));
      case 1: return strength * Call(Op::kSin, dx);
      case 2: return (strength * dx) * Call(Op::kCos, 0.5 * dy);
      case 3: return Call(Op::kTanh, -0.5 * dx) / (square / strength);
      case 4: return (x * strength) * other_x - Call(Op::kExp, -square);
      case 5: return dx * Call(Op::kPower, Call(Op::kSqrt, square), Literal(-5)) * strength;
      default: return Call(Op::kAtan, dx * dy) + Abs(dx) * Call(Op::kPower, square, Literal(1.5));
    }
    // clang-format on
  }

  std::shared_ptr<engine::System> system = std::make_shared<engine::System>();
  Graph& graph = system->graph;

 private:
  std::mt19937 random_;
};

void AddBodies(Builder& b, int law, int count) {
  std::vector<Expr> x;
  for (int i = 0; i < 2 * count; ++i) x.push_back(b.NewState(kScalar));
  for (int i = 0; i < 2 * count; ++i) {
    Expr rate = b.Factor() * x[i ^ 1];
    for (int j = i % 2; j < 2 * count; j += 2) {
      if (j != i) rate = rate + 0.2 * b.Pull(law, x[i], x[i ^ 1], x[j], x[j ^ 1], b.Factor());
    }
    b.SetRate(x[i], rate);
  }
}

void AddRing(Builder& b, int law, int size) {
  const Expr x = b.NewState(size);
  const Expr y = b.NewState(size);
  Expr rate = b.Wave(size);
  const int reach = 1 + b.Below(size - 1);
  for (const int shift : {1, -1, reach, -reach}) {
    const auto rolled = [&](Expr a) { return Expr{&b.graph, b.graph.Roll(a, shift)}; };
    const Expr strength = b.Below(2) == 0 ? b.Factor() : 2.0 + b.Wave(size);
    rate = rate + 0.2 * b.Pull(law, x, y, rolled(x), rolled(y), strength);
  }
  b.SetRate(x, rate);
  b.SetRate(y, b.Factor() * Expr{&b.graph, b.graph.Roll(x, 2)});
}

template <class Rewrite>
bool ChangesRates(const engine::System& system, Rewrite rewrite) {
  SmoothSystem smooth = Smooth(StructureOf(system, 0), false);
  return rewrite(smooth, smooth.rates) != smooth.rates;
}

TEST(Rewrites, BodiesShareTheirPullsAndArePacked) {
  for (unsigned seed = 0; seed < 14; ++seed) {
    SCOPED_TRACE(seed);
    Builder b(seed);
    AddBodies(b, static_cast<int>(seed), seed < 7 ? 4 : 6);
    EXPECT_TRUE(ChangesRates(*b.system, ShareSymmetricTerms));
    EXPECT_TRUE(ChangesRates(*b.system, PackLikeTerms));
    Comparison(b.system, seed).ExpectSeriesSolvesTheEquations();
  }
}

TEST(Rewrites, RingsShareTheirLinks) {
  for (unsigned seed = 0; seed < 14; ++seed) {
    SCOPED_TRACE(seed);
    Builder b(seed);
    AddRing(b, static_cast<int>(seed), 3 + static_cast<int>(seed * 5 % 17));
    EXPECT_TRUE(ChangesRates(*b.system, ShareSymmetricTerms));
    Comparison(b.system, seed).ExpectSeriesSolvesTheEquations();
  }
}

TEST(Rewrites, LinearArraysSeparate) {
  for (unsigned seed = 0; seed < 18; ++seed) {
    SCOPED_TRACE(seed);
    Builder b(seed);
    const int size = 5 + b.Below(15);
    const Expr angle = b.NewState(kScalar);
    const Expr m = b.NewState(size);
    const Expr n = b.NewState(size);
    const Expr height = Call(Op::kCos, angle + b.Wave(size));
    const Expr inflow = std::array{b.Factor() * IsNegative(-0.7 + height),
                                   height,
                                   Max(height, b.Literal(0.6)),
                                   angle * angle,
                                   b.Wave(size) * angle / b.Factor(),
                                   b.Wave(size)}[seed % 6];
    const bool leaks_alike = seed < 12;
    const Expr m_rate = inflow - (leaks_alike ? b.Factor() : b.Wave(size)) * m;
    b.SetRate(m, m_rate);
    b.SetRate(n, std::array{m - n, b.Wave(size), n * m}[seed / 6]);
    b.SetRate(angle, 0.1 * (Call(Op::kSum, m * height) + angle * Call(Op::kSum, m_rate - n)) +
                         Expr{&b.graph, b.graph.Element(m, b.Below(size))});
    Comparison at(b.system, seed);
    const std::int64_t offset = at.point().layout().variables[1].offset;
    EXPECT_EQ(at.program().table.SeparatedAt(offset) != nullptr, leaks_alike);
    at.ExpectSeriesSolvesTheEquations();
  }
}

}  // namespace
}  // namespace malkus::codegen
