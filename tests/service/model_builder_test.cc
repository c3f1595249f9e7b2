// Models composed in code, run through a real socket.

#include "malkus/model_builder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "malkus/simulation_client.h"
#include "tests/service/test_server.h"

namespace malkus::testing {
namespace {

using client::ModelBuilder;

class ModelBuilderTest : public ::testing::Test {
 protected:
  absl::StatusOr<client::Trajectory> RunUntil(const ModelBuilder& model, double t_end) {
    v1::SimulateRequest request;
    *request.mutable_model() = model.Source();
    request.mutable_options()->set_t_end(t_end);
    return client::SimulationClient(server_.Connect()).Simulate(request);
  }

  TestServer server_;
};

TEST_F(ModelBuilderTest, NestedPartsKeepTheirOwnParameters) {
  const auto decay = [](double k) {
    return ModelBuilder()
        .Parameter("k", k)
        .Function("loss", {"x"}, "k*x")
        .Time("s")
        .Ode("x", "-2*s*loss(x)")
        .Initial("x", 1);
  };
  const auto pair = [&](double k) {
    return ModelBuilder().Child("a", decay(k)).Child("b", decay(2 * k)).Join({"a.x", "b.x"}, "x");
  };
  const auto run =
      RunUntil(ModelBuilder()
                   .Parameter("k", 100)
                   .Child("slow", pair(0.1))
                   .Submodel("quick", pair(0.5))
                   .Child("fast", ModelBuilder::Use("quick").Replicate(2).Initial("x", {1, 3})),
               1);
  ASSERT_TRUE(run.ok()) << run.status();
  EXPECT_NEAR(run->column("slow.x").back(), std::exp(-0.3), 1e-7);
  EXPECT_NEAR(run->column("fast.x[1]").back(), 3 * std::exp(-1.5), 1e-7);
}

TEST_F(ModelBuilderTest, EquationsClocksMatricesAndGridsWork) {
  const auto counter = ModelBuilder().Clock(0.25, "0.125").Update("n", "n + 1");
  const auto run = RunUntil(ModelBuilder()
                                .Table("plane", {0, 1}, {0, 2}, {{0, 2}, {10, 12}})
                                .Input("A", client::Value::Matrix({{2, "t"}, {0, 0.1}}))
                                .Output("y", "solve(A, [4, 0.2])")
                                .Output("p", "plane(0.5, t)")
                                .Unknown("root", -1)
                                .Unknown("w")
                                .Equation("root**2 = 3 + t")
                                .Equation("w + root = counter.n")
                                .Child("counter", counter),
                            1);
  ASSERT_TRUE(run.ok()) << run.status();
  EXPECT_NEAR(run->column("y[0]").back(), 1, 1e-12);
  EXPECT_NEAR(run->column("p").back(), 6, 1e-12);
  EXPECT_NEAR(run->column("root").back(), -2, 1e-9);
  EXPECT_NEAR(run->column("w").back(), 5, 1e-9);
}

TEST_F(ModelBuilderTest, TheServerChecksTheRing) {
  auto model = ModelBuilder().Input("sizes", {1, 2, 3}).Input("angles", {0, 1}).Ode("turn", 1);
  EXPECT_TRUE(RunUntil(model.Ring("sizes", "turn", v1::MARKS_CUPS), 1).ok());
  EXPECT_THAT(std::string(RunUntil(model.Ring("sizes", "angles"), 1).status().message()),
              ::testing::HasSubstr("angles has 2 elements, but sizes has 3"));
}

TEST_F(ModelBuilderTest, WiresTablesAndEventsWork) {
  const auto tank = ModelBuilder()
                        .Input("gain", 1)
                        .Ode("level", "gain*inflow")
                        .Ode("spills", 0)
                        .Variables({"level"})
                        .When("level > 5", {{"level", 0}, {"spills", "spills + 1"}});
  const auto run =
      RunUntil(ModelBuilder()
                   .Table("rain", {0, 1}, {1, 2}, v1::INTERPOLATION_HOLD)
                   .Input("inflow", "rain(t)")
                   .Child("tank", ModelBuilder(tank).With("gain", 2).Forward({"inflow"}))
                   .Wire("tank.level", "level")
                   .Ode("ticks", 0)
                   .Every("0.7", {{"ticks", "ticks + 1"}})
                   .StopWhen("t > 2"),
               10);
  ASSERT_TRUE(run.ok()) << run.status();
  // 2 flows in until t = 1, and 4 after it.
  EXPECT_NEAR(run->column("t").back(), 2, 1e-12);
  EXPECT_NEAR(run->column("level").back(), 1, 1e-9);
  EXPECT_EQ(run->column("tank.spills").back(), 1);
  EXPECT_EQ(run->column("ticks").back(), 2);
}

TEST_F(ModelBuilderTest, FaultHasAPathAndACaretButNoFile) {
  const auto run =
      RunUntil(ModelBuilder().Child("part", ModelBuilder().Ode("x", "1 + sine(x)")), 1);
  const auto problems = client::ErrorDetail<v1::Problems>(run.status());
  ASSERT_TRUE(problems.has_value());
  EXPECT_EQ(problems->problems(0).path(), "part.x");
  EXPECT_EQ(problems->problems(0).line(), 0);
  EXPECT_THAT(problems->problems(0).text(), ::testing::EndsWith("| 1 + sine(x)\n   |     ^"));
}

}  // namespace
}  // namespace malkus::testing
