// The richer terms, and the columns of unmeasured states.

#include <gtest/gtest.h>

#include "server/analysis/identify/grow/formula.h"
#include "server/analysis/identify/grow/unmeasured.h"
#include "server/analysis/identify/regress/term_values.h"
#include "tests/analysis/identify/signals.h"

namespace malkus::identify {
namespace {

TEST(FormulaTest, EveryShapeIsSpelledAsItIsComputed) {
  const Samples samples = Sample(20, 0.05, [](double t) { return Point{1.5 + t, 0.4 - t * t}; });
  for (int shape = 0; shape <= static_cast<int>(Shape::kLogistic); ++shape) {
    for (const int subtracted : {-1, 1}) {
      const Atom atom = {static_cast<Shape>(shape), 0, subtracted, false, {{{0.7}, {-1.3}}}};
      const Formula term = {{1, 1}, {atom}};
      const std::string text = Spell(term, samples.names);
      const Library library = Library::Create({.terms = {text}}, samples, false).value();
      TermValues values(library, 2);
      values.Load(samples.t, samples.x, 0, 20);
      std::vector<double> spelled(kBlockRows), computed(20);
      values.Value(library.listed()[0], spelled.data());
      Evaluate(term, ColumnsOf(samples.x), computed);
      for (int row = 0; row < 20; ++row) ASSERT_NEAR(computed[row], spelled[row], 1e-12) << text;
    }
  }
}

TEST(UnmeasuredTest, ColumnsOfASineAtUnevenTimes) {
  using enum Unmeasured::Kind;
  const Samples samples = Sample(600, 0.02, [](double t) { return Point{std::sin(t)}; }, 0.3);
  const auto column = [&](Unmeasured::Kind kind) {
    return ValuesOfUnmeasured(NewUnmeasured(samples, kind, 0, 0.5), samples.pieces, samples);
  };
  const std::vector<double> rate = column(kRate), lag = column(kLag), late = column(kDeadTime);
  for (std::size_t row = 0; row < 600; ++row) {
    const double t = samples.t[row];
    ASSERT_NEAR(rate[row], std::cos(t), 1e-7);
    ASSERT_NEAR(lag[row], (std::sin(t) - (std::cos(t) - std::exp(-2 * t)) / 2) / 1.25, 1e-4);
    ASSERT_NEAR(late[row], std::sin(std::max(0.0, t - 0.5)), 1e-7);
  }
}

}  // namespace
}  // namespace malkus::identify
