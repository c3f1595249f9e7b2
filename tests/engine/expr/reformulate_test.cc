#include "server/engine/expr/reformulate/reformulate.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <string>
#include <vector>

#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/syntax/build.h"

namespace malkus::expr {
namespace {

// A formula in the states x and y, and the parameters a, b and c, after the rewrites.
class Formula {
 public:
  explicit Formula(std::string_view text, std::vector<double> abc = {2, 3, 5})
      : abc(std::move(abc)) {
    written_ = *BuildText(graph_, text, [&](std::string_view name) {
      return name >= "x" ? graph_.State(name[0] - 'x') : graph_.Parameter(name[0] - 'a');
    });
    root_ = Reformulate(graph_, {&written_, 1}, Leaves({}))(written_);
  }

  bool is_as_written() const { return root_ == written_; }
  double operator()(double x, double y = 0.7) const { return ValueOf(root_, {x, y}); }
  double AsWritten(double x, double y) const { return ValueOf(written_, {x, y}); }
  double Slope(double x) {
    const NodeMap direction = {{graph_.State(0), graph_.Constant(1)}};
    return ValueOf(Differentiate(graph_, {&root_, 1}, direction)[0], {x, 0.7});
  }

  std::vector<double> abc;

 private:
  Evaluator::Leaves Leaves(std::vector<double> xy) const {
    return [this, xy](const Node& leaf) {
      return std::span(&(leaf.op == Op::kState ? xy : abc)[leaf.payload], 1);
    };
  }
  double ValueOf(NodeId id, std::vector<double> xy) const {
    Evaluator values(graph_, {&id, 1});
    values.Evaluate(Leaves(std::move(xy)));
    return values[id][0];
  }

  Graph graph_;
  NodeId written_;
  NodeId root_;
};

double Bernoulli(double u) { return u == 0 ? 1 : u / std::expm1(u); }
double Sinc(double u) { return u == 0 ? 1 : std::sin(u) / u; }
double LogRatio(double u) { return u == 0 ? 1 : std::log1p(u) / u; }

// Each reference is a function of the distance h from the singular point, with no cancellation.
TEST(Reformulate, RemovableSingularitiesAreExactAtEveryDistance) {
  struct Case {
    const char* text;
    double centre;
    std::function<double(double)> exact;
  };
  const auto gate = [](double h) { return Bernoulli(-h / 10); };
  const std::vector<Case> cases = {
      {"0.1*(x + 40)/(1 - exp(-(x + 40)/10))", -40, gate},
      {"(0.1*x + 4)/(1 - exp(-0.1*x - 4))", -40, gate},
      {"-0.1/(exp((-x - 40)/10) - 1)*(x + 40)", -40, gate},
      {"(x + 40)/10*(1 - 2.718281828459045**(-4 - x/10))**-1", -40, gate},
      {"(0.1 - 0.01*x)/(exp(1 - 0.1*x) - 1)*10", 10, gate},
      {"(x - a)/b/expm1((x - a)/b)", 2, [](double h) { return Bernoulli(h / 3); }},
      {"a*b**2*x/c*(y - 2*exp(-b*x/c))/(1 - exp(-b*x/c))", 0,
       [](double h) { return 6 * (0.7 - 2 * std::exp(-0.6 * h)) * Bernoulli(-0.6 * h); }},
      {"x**3/(exp(x) - 1)", 0, [](double h) { return h * h * Bernoulli(h); }},
      {"x**2*exp(x)/(exp(x) - 1)**2", 0, [](double h) { return Bernoulli(h) * Bernoulli(-h); }},
      {"(1 - exp(-a*x))/(a*x)", 0, [](double h) { return 1 / Bernoulli(-2 * h); }},
      {"sin(x)/x", 0, Sinc},
      {"sin(x)/(pi - x)", std::numbers::pi, Sinc},
      {"sin(3*x)/sin(x)", 2 * std::numbers::pi, [](double h) { return 1 + 2 * std::cos(2 * h); }},
      {"x*cot(x)", 0, [](double h) { return std::cos(h) / Sinc(h); }},
      {"(1 - cos(x))/x**2", 0, [](double h) { return Sinc(h / 2) * Sinc(h / 2) / 2; }},
      {"1/x**2 - cos(x)/x/x", 0, [](double h) { return Sinc(h / 2) * Sinc(h / 2) / 2; }},
      {"1/sin(x) - 1/tan(x)", 0, [](double h) { return std::tan(h / 2); }},
      {"tanh(x)/x", 0, [](double h) { return h == 0 ? 1 : std::tanh(h) / h; }},
      {"log(1 + x)/x", 0, LogRatio},
      {"(x - y)/log(x/y)", 0.7, [](double h) { return 0.7 / LogRatio(h / 0.7); }},
      {"(y - x)/(log(y) - log(x))", 0.7, [](double h) { return 0.7 / LogRatio(h / 0.7); }},
      {"(x**2 - 1)/(x - 1)", 1, [](double h) { return 2 + h; }},
      {"(x**2 - 1)/(x**2 - 3*x + 2)", 1, [](double h) { return (2 + h) / (h - 1); }},
      {"(x**3 - x)/(x**2 - 1)", -1, [](double h) { return h - 1; }},
      {"(1 - x**c)/(1 - x)", 1, [](double h) { return 5 + h * (10 + h * (10 + h * (5 + h))); }},
      {"(sqrt(1 + x) - 1)/x", 0, [](double h) { return 1 / (std::sqrt(1 + h) + 1); }},
      {"(y**x - 1)/x", 0, [](double h) { return std::log(0.7) / Bernoulli(h * std::log(0.7)); }},
      {"(exp(-a*y) - exp(-x*y))/(x - a)", 2,
       [](double h) { return 0.7 * std::exp(-1.4) / Bernoulli(-0.7 * h); }},
      {"(1 - exp(-a*(1 - x)))/(1 - x*exp(-a*(1 - x)))", 1,
       [](double h) { return 2 / (2 + Bernoulli(-2 * h)); }},
      {"1/(1 + (a/x)**2)", 0, [](double h) { return h * h / (h * h + 4); }},
  };
  for (const auto& [text, centre, exact] : cases) {
    const Formula f(text);
    for (double size = 0.5; size > 1e-20; size /= 1.7) {
      for (const double x : {centre - size, centre + size, centre}) {
        // Just outside the window a second-order zero loses ε/0.03², and a little more.
        const double wanted = exact(x - centre);
        ASSERT_NEAR(f(x), wanted, 1e-11 * std::abs(wanted)) << text << " at " << x - centre;
      }
    }
  }
  EXPECT_NEAR(Formula("x/(exp(x) - 1)").Slope(0), -0.5, 1e-15);
  EXPECT_NEAR(Formula("1/tanh(x) - 1/x").Slope(0), 1.0 / 3, 1e-15);
}

TEST(Reformulate, AWindowHasTheFormulasOwnScale) {
  for (double scale = 1e-15; scale < 1e16; scale *= 1e5) {
    const Formula f("sin(x/a)/x*a", {scale});
    for (const double u : {0.0, 1e-9, 0.009, 0.5, 3.0}) EXPECT_NEAR(f(u * scale), Sinc(u), 1e-14);
  }
}

TEST(Reformulate, ACoincidenceOfParametersCountsOnlyWhileItLasts) {
  Formula f("(a + b*x)/(c + exp(-(x + 40)/10))", {-4, -0.1, -1});
  EXPECT_NEAR(f(-40), 1, 1e-14);
  for (const std::vector<double>& abc : {std::vector{-4.1, -0.1, -1.0}, {-4, -0.1, 1}}) {
    f.abc = abc;
    EXPECT_EQ(f(-39.999, 0), f.AsWritten(-39.999, 0));
  }
}

TEST(Reformulate, APoleStaysUndefined) {
  for (const char* text : {"1/x", "sin(x)/x**2", "(x + 1e-20)/x", "0*(a/x)", "y/x", "x/abs(x)**3",
                           "(x + exp(-2000*y**2))/x*(y - 0.7)", "(1.0000001 - exp(x))/x", "log(x)",
                           "y*log(x)", "log(x)/x", "sqrt(x)/x", "cos(x)/sin(x)"}) {
    EXPECT_FALSE(std::isfinite(Formula(text)(0))) << text;
  }
  EXPECT_FALSE(std::isfinite(Formula("x*log(x)")(-1)));
  EXPECT_FALSE(std::isfinite(Formula("x/sin(x)*sin(x - 1)/(x - 1)/(x - 2)")(2)));
}

TEST(Reformulate, AFactorOutweighsItsLogarithm) {
  for (const char* text : {"x*log(x)", "-a*log(x)*x/log(2)", "x**2*log10(x)", "a*x*log(b/x)",
                           "x*(a - b*log(x))", "sqrt(x)*log(x/y)", "x*log(x)**2", "x**a*log(x)"}) {
    const Formula f(text);
    EXPECT_EQ(f(0), 0) << text;
    for (const double x : {1e-100, 0.3, 50.0}) {
      const double written = f.AsWritten(x, 0.7);
      EXPECT_NEAR(f(x), written, 1e-14 * std::abs(written)) << text;
    }
  }
  EXPECT_EQ(Formula("(1 - x)*log(1 - x)")(1), 0);
}

TEST(Reformulate, OverflowCancels) {
  const auto softplus = [](double u) {
    return std::max(u, 0.0) + std::log1p(std::exp(-std::abs(u)));
  };
  const auto logistic = [=](double u) { return std::exp(-softplus(-u)); };
  const auto log_cosh = [=](double u) {
    return std::abs(u) + softplus(-2 * std::abs(u)) - std::log(2);
  };
  const std::vector<std::pair<const char*, std::function<double(double)>>> cases = {
      {"log(1 + exp(x))", softplus},
      {"log1p(exp(x))", softplus},
      {"log10(10**x + 1)", [=](double u) { return softplus(u * std::log(10)) / std::log(10); }},
      {"log(1/(1 + exp(-x)))", [=](double u) { return -softplus(-u); }},
      {"log(exp(x) + exp(2*x) + exp(x))",
       [=](double u) { return u + std::log(2) + softplus(u - std::log(2)); }},
      {"log(sum(exp([x, 0])))", softplus},
      {"exp(x)/(1 + exp(x))", logistic},
      {"exp(x)*(1/(exp(x) + 1))", logistic},
      {"(1 + exp(-x))**-1", logistic},
      {"exp(2*x)/(exp(x) + exp(2*x))", logistic},
      {"(exp([x, 0])/sum(exp([x, 0])))[0]", logistic},
      {"exp(x)/(1 + exp(x))**2", [=](double u) { return logistic(u) * logistic(-u); }},
      {"sinh(x)/cosh(x)", [](double u) { return std::tanh(u); }},
      {"(exp(x) - exp(-x))/(exp(x) + exp(-x))", [](double u) { return std::tanh(u); }},
      {"log(cosh(x))", log_cosh},
      {"1/cosh(x)**2", [=](double u) { return std::exp(-2 * log_cosh(u)); }},
      {"exp(x + 1)*y*exp(-x)", [](double u) { return 0.7 * std::exp(u + 1 - u); }},
      {"exp(-x)*sinh(x)", [](double u) { return -std::expm1(-2 * u) / 2; }},
      {"min(exp(x), 5)", [](double u) { return std::min(std::exp(u), 5.0); }},
      {"tanh(exp(x))", [](double u) { return std::tanh(std::exp(u)); }},
      {"x**300/(a**300 + x**300)",
       [=](double u) { return logistic(300 * std::log(std::abs(u) / 2)); }},
      {"1/(1 + x**-1*x*(x/a)**300)",
       [=](double u) { return logistic(-300 * std::log(std::abs(u) / 2)); }},
      {"(1e-6*x)**60/(1e-6**60 + (1e-6*x)**60)",
       [=](double u) { return logistic(60 * std::log(std::abs(u))); }},
      {"(x**200 + y**200)**(1/200)",
       [=](double u) { return 0.7 * std::exp(softplus(200 * std::log(std::abs(u) / 0.7)) / 200); }},
  };
  for (const auto& [text, exact] : cases) {
    Formula f(text);
    for (const double size : {0.3, 1.01, 2.01, 30.0, 63.9, 64.1, 400.0, 800.0, 1e5, 1e18}) {
      for (const double x : {size, -size}) {
        if (!std::isfinite(exact(x))) continue;
        ASSERT_NEAR(f(x), exact(x), 1e-12 * std::max(1.0, std::abs(exact(x))))
            << text << " at " << x;
        ASSERT_TRUE(std::isfinite(f.Slope(x))) << text << " at " << x;
      }
    }
  }
  EXPECT_NEAR(Formula("log(1 + exp(x))")(-50) / std::exp(-50), 1, 1e-14);
  EXPECT_NEAR(Formula("1/(1 + exp(x))")(600) / std::exp(-600), 1, 1e-12);
  for (const char* text : {"exp(x)", "exp(2*x)/(1 + exp(x))", "exp(x)*exp(x)", "exp(exp(x))"}) {
    EXPECT_FALSE(std::isfinite(Formula(text)(800))) << text;
  }
}

TEST(Reformulate, SignsAndSplitComparisonsKeepTheirValues) {
  for (const char* text : {"-a*b*x/abs(x)",
                           "abs(x)/x",
                           "a/abs(x)*x",
                           "(y - x)/abs(x - y)",
                           "x/sqrt(x**2)",
                           "x/(x*x)**0.5",
                           "-a*x/abs(-a*x)",
                           "x**2/abs(x)",
                           "x/sqrt(abs(x))",
                           "x*y/abs(x*y)",
                           "x != clamp(x, -1, 1)",
                           "clamp(x, -a, a) < x",
                           "abs(x - min(x, y)) > 0",
                           "abs(clamp(x, -a, a)) < a",
                           "x == abs(x)",
                           "x == sqrt(x**2)",
                           "y*(x - max(x, 1)) < 0",
                           "x != if(x > 1, 1, x)",
                           "sign(max(x, y) - y)",
                           "0 <= min(x, y, 0)",
                           "if(x != 0, min(y/x, 1), 0) >= 1"}) {
    const Formula f(text);
    EXPECT_FALSE(f.is_as_written()) << text;
    for (const double x : {-3.0, -2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0}) {
      for (const double y : {-2.5, 0.5, 1.5}) {
        const double written = f.AsWritten(x, y);
        EXPECT_NEAR(f(x, y), std::isnan(written) ? 0 : written, 1e-14) << text << " at " << x;
      }
    }
  }
}

TEST(Reformulate, LeavesOtherFormulasAlone) {
  for (const char* text :
       {"a*x/(b + x)", "x**2/(a**2 + x**2)", "x/sqrt(x**2 + y**2)**3", "x*y/(x + y + a)",
        "a*x/(a*y)", "x/a + y/a", "a*exp(-b/x)*y", "exp(x) - exp(y)", "1/x**12 - 1/x**6",
        "y*log(x)", "x*abs(x)", "abs(x) > a", "max(x, y) < 1", "min(x, 1) > y", "tanh(x)/cos(x)"}) {
    EXPECT_TRUE(Formula(text).is_as_written()) << text;
  }
}

}  // namespace
}  // namespace malkus::expr
