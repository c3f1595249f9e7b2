#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using ::testing::HasSubstr;

class Algebraic : public EverySolver {
 protected:
  static void Expect(const std::string& model, double t_end, const std::string& column,
                     const std::function<double(double)>& exact) {
    const Trajectory run = Solve("{" + model + "}", t_end, 0.11, {.record = {column}});
    EXPECT_LT(run.ErrorAgainst(1, exact), kAccuracy) << model;
  }
};
FOR_EVERY_SOLVER(Algebraic);

// The root of z³ + z = u, by Cardano's formula.
double CubicRoot(double u) {
  const double root = std::sqrt(u * u / 4 + 1.0 / 27);
  return std::cbrt(u / 2 + root) + std::cbrt(u / 2 - root);
}

TEST_P(Algebraic, AnUnknownFollowsItsEquation) {
  Expect("unknowns: [z], equations: [z**3 + z = 5*sin(t)]", 10, "z",
         [](double t) { return CubicRoot(5 * std::sin(t)); });
  Expect("outputs: {a: t - b, b: a**3}", 10, "a", CubicRoot);
  Expect("unknowns: [z], equations: [exp(z) = x], odes: {x: x}, initial: {x: 1}", 10, "z",
         [](double t) { return t; });
}

TEST_P(Algebraic, TheFirstGuessChoosesTheRoot) {
  const auto root = [](double t) { return std::sqrt(4 + t); };
  Expect("unknowns: [z], equations: [z**2 = 4 + t]", 3, "z", root);
  Expect("unknowns: {z: -9}, equations: [z**2 = 4 + t]", 3, "z",
         [&](double t) { return -root(t); });
}

TEST_P(Algebraic, ABlockWithAPoorGuessTakesNoOtherFromItsOwn) {
  for (const std::string others : {"q**2 = 4, log(r) = q", "exp(q**2) = 4, r*r = 9"}) {
    Expect("unknowns: {q: 0, a: 0.5, r: 0}, equations: [sin(a) = 0.5 - t/4, " + others + "]", 3,
           "a", [](double t) { return std::asin(0.5 - t / 4); });
  }
}

TEST_P(Algebraic, AFlowThroughOrificesInSeriesComesToRestAndStartsAgain) {
  const std::string orifices =
      "unknowns: [q, p], equations: [q*abs(q) = h - p, q*abs(q) = p], initial: {h: 2}, ";
  const auto level = [](double t) { return 2 * std::pow(std::max(0.0, 1 - t / 4), 2); };
  Expect(orifices + "odes: {h: -q}", 9, "h", level);
  Expect(orifices + "odes: {h: -q}, events: [{when: t > 5, set: {h: 2}}]", 12, "h",
         [&](double t) { return level(t > 5 ? t - 5 : t); });
  Expect(
      "unknowns: [q, p, z], equations: [q*abs(q) = h - p, q*abs(q) = p, z + z**3 = cos(t)], "
      "initial: {h: 2}, odes: {h: -q}",
      9, "z", [](double t) { return CubicRoot(std::cos(t)); });
}

TEST_P(Algebraic, AFlowReversesAHundredTimes) {
  const Trajectory run =
      Solve("{unknowns: [q], equations: [q*abs(q) + q**3 = sin(t)], outputs: {y: q*abs(q) + q**3}}",
            320, 0.7, {.record = {"y"}});
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return std::sin(t); }), kAccuracy);
}

TEST_P(Algebraic, TheFirstGuessIsForAfterTheFirstTick) {
  const std::string sampled = "children: {c: {clock: 1, outputs: {u: 8 + 0*t}}}, ";
  Expect(sampled + "unknowns: {z: 1.7}, equations: [z**3 - 3*z = c.u - 8]", 2, "z",
         [](double) { return std::sqrt(3); });
  Expect(sampled + "unknowns: [z], equations: [c.u*(z + z**3) = 4]", 2, "z",
         [](double) { return CubicRoot(0.5); });
}

TEST_P(Algebraic, EquationsThatSayOneThingTwiceAreSingular) {
  const Trajectory run =
      Fail("{unknowns: [a, b], equations: [sin(a + b) = 0, (a + b)*exp(a + b) = 0]}", 1);
  EXPECT_THAT(run.failure->cause, HasSubstr("singular"));
}

TEST_P(Algebraic, ARunEndsWhereAnEquationLeavesItsDomain) {
  const Trajectory run = Fail("{unknowns: [z], equations: [exp(z) = 2 + sqrt(1 - t)]}", 2);
  EXPECT_NEAR(run.failure->t, 1, 1e-6);
}

TEST_P(Algebraic, ARunEndsAtAFoldAndTakesNoOtherRoot) {
  const Trajectory slow = Fail("{unknowns: {z: -2}, equations: [z**3 - z = t - 1]}", 3);
  EXPECT_NEAR(slow.failure->t, 1 + 2 / std::sqrt(27), 1e-6);
  EXPECT_THAT(slow.failure->cause, HasSubstr("(z**3 - z = t - 1) ends here"));
  for (const std::string jump : {"1.4", "2", "4", "1000"}) {
    const Trajectory sudden =
        Fail("{unknowns: {z: -2}, equations: [z**3 - z = " + jump + "*(t > 1) - 1]}", 3);
    EXPECT_NEAR(sudden.failure->t, 1, 1e-12) << jump;
    EXPECT_EQ(sudden.failure->path, "z");
  }
}

TEST_P(Algebraic, AJumpIsFollowedThroughManyDecades) {
  Expect("unknowns: [v], equations: ['1e-12*(exp(v/0.025) - 1) = if(mod(t, 2) < 1, 1e-9, 10)']", 5,
         "v", [](double t) { return 0.025 * std::log1p(std::fmod(t, 2) < 1 ? 1e3 : 1e13); });
}

TEST_P(Algebraic, EquationsWithNoOneSolutionAreNamed) {
  EXPECT_THAT(Fail("outputs: {a: b**2 + 1, b: a}", 1).failure->cause, HasSubstr("a -> b -> a"));
  const Trajectory run = Fail(R"model(
unknowns: [a, b, c, d]
equations: [a + b + c + d = 1, a + 2*b + 3*c + 4*d = 2, 0.1*a + 0.2*b + 0.7*c + d = t,
            1.1*a + 1.2*b + 1.7*c + 2*d = 1 + t])model",
                              1);
  EXPECT_THAT(run.failure->cause, HasSubstr("equations[3]"));
  EXPECT_THAT(run.failure->cause, HasSubstr("singular"));
}

TEST_P(Algebraic, KinksWithinALoopAreExact) {
  Expect("outputs: {y: 'clamp(20*sin(t) - 10*y, -1, 1)'}", 20, "y",
         [](double t) { return std::clamp(20 * std::sin(t) / 11, -1.0, 1.0); });
  Expect("outputs: {y: 'clamp(if(mod(t, 2) < 1, 30, 2) - 10*y, -1, 1)'}", 6, "y",
         [](double t) { return std::fmod(t, 2) < 1 ? 1 : 2.0 / 11; });
  Expect("unknowns: [i, v], equations: ['i = if(v > 0, v/1e-4, v/1e6)', v = sin(t) - i]", 20, "i",
         [](double t) { return std::sin(t) / (1 + (std::sin(t) > 0 ? 1e-4 : 1e6)); });
}

TEST_P(Algebraic, TheStateSlidesThroughAnUnknown) {
  Expect(
      "unknowns: [a], equations: [a + a**3 = 2*(t > 2) + 2*(t > 3) - 2*sign(v)], odes: {v: a}, "
      "initial: {v: 1}",
      5, "v", [](double t) { return std::max(1 - t, 0.0) + std::max(t - 3, 0.0); });
  Expect("unknowns: [z], equations: [z + z**3 = x], odes: {x: -2*sign(z - sin(t)/4)}", 10, "z",
         [](double t) { return std::sin(t) / 4; });
}

TEST_P(Algebraic, EventsReadUnknowns) {
  Expect(
      "unknowns: [z], equations: [z**3 + z = x], odes: {x: 1}, events: [{when: z > 1, set: {x: "
      "0}}]",
      9, "x", [](double t) { return std::fmod(t, 2); });
  const Trajectory ball =
      Fail(R"model({unknowns: [z], equations: [z**3 + z = h], odes: {h: v, v: -2},
    initial: {h: 1}, events: [{when: z < 0, set: {v: -0.5*v}}]})model",
           4);
  EXPECT_NEAR(ball.failure->t, 3, 1e-2);
  EXPECT_THAT(ball.failure->cause, HasSubstr("pile up"));
}

TEST_P(Algebraic, APulseWithinAnEquationIsFound) {
  Expect("unknowns: [z], equations: [z + z**3 = 1000*exp(-((t - 3)/1e-3)**2)], odes: {x: z + z**3}",
         20, "x", [](double t) { return t > 3 ? std::sqrt(std::numbers::pi) : 0; });
}

TEST_P(Algebraic, StiffnessThroughAnUnknownGoesToCvode) {
  const Trajectory run = Solve(
      "{unknowns: [z], equations: [z**3 + z = 1e6*(sin(t) - x)], odes: {x: z**3 + z + cos(t)}}", 10,
      0.5, {.record = {"x"}});
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return std::sin(t); }), kAccuracy);
  EXPECT_LT(run.statistics.steps, 20'000);  // The Taylor method alone needs two million.
}

// Far from the source the voltages underflow.
TEST_P(Algebraic, ALadderIsSolvedSparsely) {
  Expect(R"model(odes: {v: "nodes.u[0] - v"}, initial: {v: 1}, children: {nodes: {replicate: 2000,
    with: {left: "if(index == 0, v, nodes.u[max(index - 1, 0)])", right: "roll(nodes.u, -1)*(index < 1999)"},
    unknowns: [u], equations: [left + right = 3*u]}})model",
         1, "v", [](double t) { return std::exp((1 - std::numbers::phi) * t); });
}

TEST_P(Algebraic, MatricesOfEverySizeAreSolved) {
  for (const std::string n : {"1", "2", "3", "4", "9"}) {
    for (const std::string scale : {"2", "2 + sin(t)"}) {
      // The first pivot is zero, unless there is only one.
      std::string rows;
      for (int i = 0; i < std::stoi(n); ++i)
        rows += "(range(" + n + ") + 1 == " + n + " - " + std::to_string(i) + ")*9 + sin(range(" +
                n + ")*" + std::to_string(i) + "),";
      Expect("outputs: {A: '[" + rows + "]*(" + scale + ")', x: 'sum(solve(A, A @ (t + range(" + n +
                 "))))'}",
             2, "x", [count = std::stod(n)](double t) { return count * (t + (count - 1) / 2); });
    }
  }
}

TEST_P(Algebraic, ACartPoleKeepsItsEnergyAndHasNoSwitches) {
  const Trajectory run = Solve(R"model(
inputs: {M: 1, m: 0.3, l: 0.5, g: 9.81, force: 0}
outputs:
  mass: "[[M + m, m*l*cos(q[1])], [m*l*cos(q[1]), m*l**2]]"
  energy: v @ mass @ v/2 + m*g*l*cos(q[1])
odes: {q: v, v: "solve(mass, [force + m*l*v[1]**2*sin(q[1]), m*g*l*sin(q[1])])"}
initial: {q: [0, 2.5], v: [0, 0]})model",
                               5, 0.5, {.record = {"energy"}});
  EXPECT_LT(run.ErrorAgainst(1, [](double) { return 0.15 * 9.81 * std::cos(2.5); }), kAccuracy);
  EXPECT_EQ(run.statistics.switches, 0);
}

// Written as q*abs(q), it would be solved in the graph.
TEST_P(Algebraic, AFlowReversesThroughAnOrifice) {
  for (const std::string phase : {"0", "1", "2", "4.5"}) {
    Expect("unknowns: [q], equations: ['q*max(q, -q) = sin(t + " + phase + ")']", 40, "q",
           [&](double t) {
             const double drop = std::sin(t + std::stod(phase));
             return std::copysign(std::sqrt(std::abs(drop)), drop);
           });
  }
}

TEST_P(Algebraic, ANarrowGapInTheSolutionIsNotSteppedOver) {
  EXPECT_NEAR(Fail("{unknowns: {z: 1}, equations: [z**2 = (t - 1.1)**2 - 1e-8]}", 2).failure->t,
              1.0999, 1e-6);
}

TEST_P(Algebraic, ACheckpointKeepsTheRoot) {
  const auto system = testing::SystemFromYaml("{unknowns: [z], equations: [cos(z - t) = 0.5]}");
  RunOptions options = Options(20, 1);
  const Trajectory first = Simulate(system, options);
  options.t_end = 30;
  options.checkpoint = first.checkpoint;
  EXPECT_NEAR(Simulate(system, options).Last(1), first.Last(1) + 10, kAccuracy);
}

}  // namespace
}  // namespace malkus::solve
