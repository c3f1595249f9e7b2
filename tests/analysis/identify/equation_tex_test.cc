#include "server/analysis/identify/equation_tex.h"

#include <gtest/gtest.h>

namespace malkus::identify {
namespace {

// The right side of an equation with these terms.
std::string Sum(std::initializer_list<std::pair<double, const char*>> terms) {
  v1::FittedEquation equation;
  equation.set_state("x_cm");
  for (const auto& [coefficient, name] : terms) {
    v1::FittedTerm& term = *equation.add_terms();
    term.set_name(name);
    term.set_coefficient(coefficient);
  }
  const std::string left = R"(\frac{\mathrm{d}\,x_{\text{cm}}}{\mathrm{d}\tau} = )";
  const std::string tex = EquationTex(equation, "tau");
  EXPECT_EQ(tex.substr(0, left.size()), left);
  return tex.substr(left.size());
}

TEST(EquationTexTest, CoefficientsHaveFourDigits) {
  EXPECT_EQ(Sum({}), "0");
  EXPECT_EQ(Sum({{-10, "1"}, {1234.4, "x"}, {-2.5e-7, "x**2*omega"}, {9999.6, "y"}}),
            R"(-10.00 + 1234 \, x - 2.500 \times 10^{-7} \, {x}^{2} \, \omega)"
            R"( + 1.000 \times 10^{4} \, y)");
}

TEST(EquationTexTest, ATermKeepsItsMeaningAfterItsCoefficient) {
  EXPECT_EQ(Sum({{2, "x - y"}}), R"(2.000 \, \left(x - y\right))");
  EXPECT_EQ(Sum({{2, "-x*y"}}), R"(2.000 \, \left(-x \, y\right))");
  EXPECT_EQ(Sum({{2, "x > 0 and y > 0"}}), R"(2.000 \, \left(x > 0 \land y > 0\right))");
  EXPECT_EQ(Sum({{2, "3**x"}}), R"(2.000 \cdot {3}^{x})");
}

}  // namespace
}  // namespace malkus::identify
