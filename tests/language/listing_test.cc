// What CheckModel says of a model without errors: its diagrams and its TeX.

#include "server/language/flatten/listing.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/models.h"

namespace malkus::language {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

v1::CheckModelResponse Checked(const std::string& yaml,
                               const malkus::testing::Changes& changes = {}) {
  v1::CheckModelRequest request;
  request.mutable_model()->mutable_text()->mutable_file()->set_content(yaml);
  *request.mutable_overrides() = malkus::testing::ToOverrides(changes);
  v1::CheckModelResponse response = Check(request, {});
  if (response.components().empty()) throw std::runtime_error(response.problems().DebugString());
  return response;
}

std::vector<std::string> Wires(const v1::ComponentSummary& component) {
  std::vector<std::string> wires;
  const auto text = [](const v1::WireEnd& end) { return JoinPath(end.child(), end.port()); };
  for (const v1::Wire& wire : component.diagram().wires())
    wires.push_back(
        Cat(text(wire.source()), wire.joins() ? " = " : " > ", text(wire.destination())));
  return wires;
}

TEST(DiagramTest, HasEveryKindOfWire) {
  const v1::CheckModelResponse response = Checked(R"(
    parameters: {peak: 2, unread: 0}
    inputs: {n: 3, k: 1}
    children:
      sun: {inputs: [hour], outputs: {light: peak*sin(hour)}}
      leaf-2:
        replicate: n
        with: {light: sun.light*(index + 1)/count}
        forward: [k]
        odes: {m: light - k*m}
    directed_wires: [[t, sun.hour], [leaf-2.m, all]]
    variable_wires: [[[leaf-2.m], mass]]
    outputs: {total: sum(mass) + 1e-3*t})",
                                                  {.set = {{"peak", "5"}}});
  const v1::Diagram& root = response.components(0).diagram();
  EXPECT_THAT(root.children(), ElementsAre("sun", "leaf-2"));
  EXPECT_THAT(
      Wires(response.components(0)),
      UnorderedElementsAre("t > sun.hour", "n > leaf-2", "sun.light > leaf-2.light", "k > leaf-2.k",
                           "leaf-2.m > all", "leaf-2.m = mass", "mass > total", "t > total"));
  ASSERT_EQ(root.shared_size(), 1);
  EXPECT_EQ(root.shared(0).name(), "t");
  EXPECT_EQ(root.shared(0).kind(), v1::PORT_KIND_TIME);

  const v1::ComponentSummary& sun = response.components(1);
  EXPECT_THAT(Wires(sun), UnorderedElementsAre("peak > light", "hour > light"));
  ASSERT_EQ(sun.diagram().shared_size(), 1);
  EXPECT_EQ(sun.diagram().shared(0).kind(), v1::PORT_KIND_PARAMETER);
  EXPECT_EQ(sun.diagram().shared(0).number(), 5);
  // A rate that reads its own variable makes no wire.
  EXPECT_THAT(Wires(response.components(2)), UnorderedElementsAre("light > m", "k > m"));
}

TEST(DiagramTest, EachImportHasItsOwnParametersAndTime) {
  const v1::CheckModelResponse response = Checked(R"(
    imports:
      pair: {time: s, parameters: {g: 1}, children: {inner: {odes: {x: g*s}}}}
    children: {a: {use: pair}, b: {use: pair}})",
                                                  {.set = {{"b.g", "7"}}});
  ASSERT_EQ(response.components(4).path(), "b.inner");
  EXPECT_THAT(Wires(response.components(4)), ElementsAre("g > x", "s > x"));
  EXPECT_EQ(response.components(2).diagram().shared(0).number(), 1);
  EXPECT_EQ(response.components(4).diagram().shared(0).number(), 7);
  EXPECT_THAT(response.components(4).diagram().tex(),
              ElementsAre(R"(\frac{\mathrm{d}\,x}{\mathrm{d}s} = g \, s)"));
}

TEST(DiagramTest, StartValuesAndEventsLeadToTheirVariables) {
  const v1::CheckModelResponse response = Checked(R"(
    parameters: {lost: 0.1}
    inputs: {h0: 1, w0: 2, floor: 0}
    children: {c: {odes: {w: 1}}}
    odes: {h: -1, v: 1}
    initial: {h: h0, c.w: w0}
    events: [{when: h < floor, set: {v: -v*(1 - lost)}}]
    ports: {lost: {description: in a bounce}})");
  EXPECT_THAT(Wires(response.components(0)),
              UnorderedElementsAre("h0 > h", "w0 > c.w", "h > v", "floor > v", "lost > v"));
  EXPECT_EQ(response.components(0).diagram().shared(0).description(), "in a bounce");
}

TEST(DiagramTest, AReplacedDefaultReadsNothing) {
  const std::string model = "{inputs: {a: 1, b: 2*a}}";
  EXPECT_THAT(Wires(Checked(model).components(0)), ElementsAre("a > b"));
  EXPECT_THAT(Wires(Checked(model, {.set = {{"b", "3"}}}).components(0)), IsEmpty());
}

TEST(ListingTest, TypesetsEquationsWithPathsAndComponentsWithTheirOwnNames) {
  const v1::CheckModelResponse response = Checked(R"(
    inputs: {gamma: 1}
    children:
      ball:
        forward: [gamma]
        with: {g: 2*gamma}
        odes: {v: -g - gamma*v}
        outputs: {E_k: v**2/2}
        events: [{when: v < 0, set: {v: -v}, stop: true}])");
  std::vector<std::string> equations;
  for (const v1::Equation& each : response.equations()) equations.push_back(each.tex());
  EXPECT_THAT(
      equations,
      ElementsAre(
          R"(\frac{\mathrm{d}\,\text{ball.}v}{\mathrm{d}t} = -\text{ball.}g - \gamma \cdot \text{ball.}v)",
          R"(\text{ball.}E_{k} = \frac{{\text{ball.}v}^{2}}{2})",
          R"(\text{ball.}g = 2 \, \gamma)"));
  EXPECT_THAT(response.components(1).diagram().tex(),
              ElementsAre(R"(\frac{\mathrm{d}\,v}{\mathrm{d}t} = -g - \gamma \, v)",
                          R"(E_{k} = \frac{{v}^{2}}{2})", R"(\text{with } g = 2 \, \gamma)",
                          R"(\text{when } v < 0\colon\quad v \leftarrow -v\quad \text{stop})"));
}

TEST(ListingTest, MarksTheWholeNumbersThatCopiesAreCountedFrom) {
  const v1::CheckModelResponse response = Checked(R"model(
    parameters: {rows: 2}
    functions: {"cells(a)": rows*a}
    inputs: {columns: 4, share: 0.5, k: 1}
    children:
      grid:
        with: {n: cells(columns)*share}
        inputs: [n]
        children: {cell: {replicate: n, odes: {x: 1}}}
    outputs: {y: k})model");
  std::vector<std::string> counts;
  for (const v1::PortSummary& port : response.components(0).ports()) {
    if (port.counts_copies()) counts.push_back(port.name());
  }
  EXPECT_THAT(counts, ElementsAre("rows", "columns"));
}

TEST(ListingTest, DiagramsAndTexTakeOnlyTheRoomThatIsLeft) {
  // The wires into `wide` repeat its long name, and would take 5 MB.
  const std::string wide(200, 'w');
  std::string inputs;
  std::string sum = "0";
  for (int i = 0; i < 12'000; ++i) {
    inputs += Cat("a", i, ": 1, ");
    sum += Cat(" + a", i);
  }
  const v1::CheckModelResponse response =
      Checked(Cat("inputs: {", inputs, "}\nchildren:\n  ", wide, ": {with: {", wide, ": ", sum,
                  "}, odes: {x: ", wide, "}}"));
  EXPECT_FALSE(response.truncated());
  EXPECT_TRUE(response.has_model());
  EXPECT_FALSE(response.components(0).has_diagram());
  EXPECT_THAT(Wires(response.components(1)), ElementsAre(wide + " > x"));
  EXPECT_LT(response.ByteSizeLong(), 4U << 20);
}

}  // namespace
}  // namespace malkus::language
