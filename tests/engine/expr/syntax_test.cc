// The expression language: parsing, building and printing.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>

#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/syntax/build.h"
#include "server/engine/expr/syntax/print.h"

namespace malkus::expr {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// x = 0.7, y = -2, zero = 0 and v = [1, 2, 4]. They are leaves, so nothing is folded.
class LanguageTest : public ::testing::Test {
 protected:
  absl::StatusOr<NodeId> Node(std::string_view text) {
    const auto resolve = [this](std::string_view name) {
      const auto i = std::ranges::find(names_, name) - names_.begin();
      if (i == std::ssize(names_)) return kNoNode;
      return graph_.Parameter(static_cast<int>(i), name == "v" ? 3 : kScalar);
    };
    return BuildText(graph_, text, resolve, names_);
  }
  std::vector<double> Elements(std::string_view text) {
    const NodeId node = Node(text).value();
    Evaluator evaluator(graph_, std::span(&node, 1));
    evaluator.Evaluate([this](const expr::Node& leaf) { return std::span(values_[leaf.payload]); });
    return {evaluator[node].begin(), evaluator[node].end()};
  }
  double Number(std::string_view text) { return Elements(text).at(0); }
  std::string Described(std::string_view text) {
    return Describe(graph_, Node(text).value(), [this](NodeId id) {
      return graph_[id].op == Op::kParameter ? names_[graph_[id].payload] : "";
    });
  }

  Graph graph_;
  const std::vector<std::string> names_ = {"x", "y", "zero", "v", "ω", "lambda"};
  const std::vector<std::vector<double>> values_ = {{0.7}, {-2}, {0}, {1, 2, 4}, {3}, {5}};
};

TEST_F(LanguageTest, GivesEachFormItsMathematicalValue) {
  const double x = 0.7;
  const std::pair<const char*, double> cases[] = {
      {"-y**2", -4},
      {"2^3^2", 512},
      {"2**-y**2*32", 2},
      {"8/y/y", 2},
      {"1 - y - y", 5},
      {"1 + 2*y < 0", 1},
      {"not x > 1 and y < 0", 1},
      {"true or false and false", 1},
      {"(x > 0) & ~(y > 0) | False", 1},
      {"3*(x >= 0.7) + (x != 0.7)", 3},
      {".5 + 5. + 1e-1 + 1E+1", 15.6},
      {"ω × lambda − 1e−1", 14.9},
      {"if(zero != 0, x/zero, 0)", 0},
      {"mod(y, 3)", 1},
      {"Mod(7, y)", -1},
      {"ceil(x) + ceiling(y + 0.5)", 0},
      {"floor(-x)", -1},
      {"round(x) + 10*round(-x) + 100*round(x - 0.3) + round(zero)", -9},
      {"round(zero + 2.5)*round(zero - 0.5)", -3},
      {"round(zero + 0.49999999999999994)", 0},
      {"round(zero + 2**52 + 1) - 2**52", 1},
      {"clamp(y, -1, 1)", -1},
      {"sign(y)*abs(y)", -2},
      {"Max(x, y, ω) + min(x, y)", 1},
      {"Heaviside(zero)", 0.5},
      {"Heaviside(zero, 1) + Heaviside(y)", 1},
      {"Piecewise((1, x > 1), (2, Eq(y, -2)), (3, True))", 2},
      {"ITE(Ne(x, x), 1, 2)", 2},
      {"root(8*(y + 3), 3)", 2},
      {"cot(x)", 1 / std::tan(x)},
      {"sec(x)*csc(x)", 2 / std::sin(2 * x)},
      {"atan2(y, zero)", -std::numbers::pi / 2},
      {"log(8*(y + 3), 2)", 3},
      {"asinh(sinh(x)) + acosh(cosh(x)) + atanh(tanh(x))", 3 * x},
      {"asin(x) + acos(x)", std::numbers::pi / 2},
      {"erf(x)", std::erf(x)},
      {"expm1(x)", std::expm1(x)},
      {"log1p(x)", std::log1p(x)},
      {"log10(exp(x))", x / std::log(10)},
      {"sum(v) + v[2]", 11},
      {"mean(v*3)", 7},
      {"dot(v, [1, y, 0])", -3},
      {"max(v) - min(v)", 3},
      {"sum(x)", x}};
  for (const auto& [text, value] : cases) EXPECT_NEAR(Number(text), value, 1e-14) << text;
  EXPECT_TRUE(std::isnan(Number("Piecewise((1, x > 1))")));
  EXPECT_THAT(Elements("roll(v, 1)"), ElementsAre(4, 1, 2));
  EXPECT_THAT(Elements("roll(v, -4)"), ElementsAre(2, 4, 1));
  EXPECT_THAT(Elements("max(v, 2)*y"), ElementsAre(-4, -4, -8));
}

TEST_F(LanguageTest, SaysWhereAndWhyTextIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"2x", "character 2: an operator is missing"},
      {"ω + (x", "character 5: this bracket has no closing"},
      {"x +", "ends after \"+\""},
      {"x)", "closes nothing"},
      {"0 < x < 1", "do not chain"},
      {"x = 1", "\"==\""},
      {"x % 2", "mod(a, b)"},
      {"“x”", "typographic quote"},
      {"x²", "x**2"},
      {"1,5", "decimal point"},
      {"1e999", "beyond the range"},
      {"lamda", "did you mean \"lambda\""},
      {"sqr(x)", "did you mean \"sqrt\""},
      {"ln(x)", "log(x)"},
      {"np.sin(x)", "did you mean \"sin\""},
      {"atan2(x)", "takes 2 arguments, not 1"},
      {"Piecewise(x, y)", "a pair"},
      {"v + [1, 2]", "v has 3 elements"},
      {"v[3]", "0 to 2"},
      {"v[0.5]", "whole number"},
      {"x[0]", "not an array"},
      {"[1, v]", "v is an array"},
      {"", "empty"}};
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(std::string(Node(text).status().message()), HasSubstr(message)) << text;
  }
}

TEST_F(LanguageTest, LimitsNestingButNotLength) {
  const auto nested = [](int depth) {
    return std::string(depth, '(') + "x" + std::string(depth, ')');
  };
  EXPECT_EQ(Number(nested(500)), 0.7);
  std::string powers = "x";
  for (int i = 0; i < 100'000; ++i) powers += "^x";
  for (const std::string& text : {nested(501), std::string(100'000, '-') + "x", powers}) {
    EXPECT_THAT(std::string(Node(text).status().message()), HasSubstr("--max-expression-depth"));
  }
  // 1 - 2 + 3 - ... - 50000, with a scalar among arrays now and then.
  std::string sum = "v";
  for (int i = 1; i <= 50'000; ++i)
    sum += Cat(i % 2 == 1 ? " + " : " - ", i, i % 7 == 0 ? "*(y + 3)" : "*(v/v)");
  EXPECT_THAT(Elements(sum), ElementsAre(-24'999, -24'998, -24'996));
  EXPECT_LT(Described(sum).size(), 400U);
}

TEST_F(LanguageTest, DescribesNodesAsTheyWereWritten) {
  for (const char* text :
       {"1/round(1 - x)", "x - (y - 2*pi*ω)", "-x**2/(y*ω)", "(-x)**y", "ceil(x)*(-y)",
        "roll(v, -1)[2]", "if(x < y and not (x == ω), sum(v), 1e-09)"}) {
    EXPECT_EQ(Described(text), text);
  }
}

std::string RandomExpression(std::mt19937& random, int depth) {
  static constexpr const char* kLeaves[] = {"x", "y", "ω", "1.5", "pi"};
  static constexpr const char* kOperators[] = {"+", "-",  "*",  "/",     "^",
                                               "<", ">=", "==", " and ", " or "};
  if (depth == 0) return kLeaves[random() % std::size(kLeaves)];
  const std::string a = RandomExpression(random, depth - 1);
  const std::string b = RandomExpression(random, static_cast<int>(random() % depth));
  const std::size_t choice = random() % (std::size(kOperators) + 3);
  if (choice < std::size(kOperators)) return Cat("(", a, ")", kOperators[choice], "(", b, ")");
  return choice % 3 == 0   ? Cat("-(", a, ")")
         : choice % 3 == 1 ? Cat("not (", a, ")")
                           : Cat("min(", b, ",", a, ")");
}

TEST_F(LanguageTest, PrintedTextBuildsTheSameNode) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::string text = RandomExpression(random, 4);
    const std::string printed = ToText(std::get<Syntax>(Parse(text)));
    ASSERT_EQ(Node(printed).value(), Node(text).value()) << text << " became " << printed;
  }
}

TEST(LatexTest, TypesetsMathematicsAndKeepsTextAsText) {
  EXPECT_EQ(
      ToLatex(std::get<Syntax>(Parse("-(a.x_cm + 2e-7)**2/sqrt(ω)*3"))),
      R"(\frac{-{\left(\text{a.}x_{\text{cm}} + 2 \times 10^{-7}\right)}^{2}}{\sqrt{\omega}} \cdot 3)");
  EXPECT_EQ(LatexEscape(R"(\input{x} 5% $)"), R"(\textbackslash{}input\{x\} 5\% \$)");
}

}  // namespace
}  // namespace malkus::expr
