// Errors, warnings and limits.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "server/base/messages.h"
#include "server/language/flatten/listing.h"
#include "server/language/flatten/prepare.h"
#include "tests/support/models.h"

namespace malkus::language {
namespace {

using malkus::testing::Changes;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<std::string> Problems(const std::string& yaml, const Changes& changes = {}) {
  v1::CheckModelRequest request;
  request.mutable_model()->mutable_text()->mutable_file()->set_name("m.yaml");
  request.mutable_model()->mutable_text()->mutable_file()->set_content(yaml);
  *request.mutable_overrides() = malkus::testing::ToOverrides(changes);
  const v1::CheckModelResponse response = Check(request, {});
  std::vector<std::string> texts;
  for (const v1::Problem& problem : response.problems().problems()) texts.push_back(problem.text());
  return texts;
}

// The model has one problem. A § in the text marks where it is, and is removed.
void ExpectProblem(std::string yaml, const std::string& words) {
  const std::size_t at = yaml.find("§");
  const std::string_view before = std::string_view(yaml).substr(0, at);
  const std::string place =
      Cat("m.yaml:", std::ranges::count(before, '\n') + 1, ":",
          expr::CountCharacters(before.substr(before.rfind('\n') + 1)) + 1, ": ");
  yaml.erase(at, std::string_view("§").size());
  EXPECT_THAT(Problems(yaml), ElementsAre(AllOf(HasSubstr(place), HasSubstr(words)))) << yaml;
}

TEST(ProblemsTest, ShowsThePlaceThePathTheLineAndTheNearestName) {
  EXPECT_THAT(
      Problems(
          "children:\n  pond:\n    inputs: {ω: 1, rate: 1}\n    odes: {x: 'ω*rate - raet*x'}\n"),
      ElementsAre(
          "m.yaml:4:25: error: pond.raet: the input \"raet\" has no value; did you mean \"rate\"?\n"
          "  4 |     odes: {x: 'ω*rate - raet*x'}\n"
          "    |                         ^"));
}

TEST(ProblemsTest, FaultsOfText) {
  ExpectProblem("§", "empty");
  ExpectProblem("odes:\n§\tx: 1", "tab");
  ExpectProblem("odes: {x: 1, §x: 2}", "repeated");
  ExpectProblem("outputs: {q: §max(1, 2), r: 3}", "put it in quotes: \"max(1, 2)\"");
  ExpectProblem("functions: {§f(a, b): a*b}", "put it in quotes: \"f(a, b)\"");
  ExpectProblem("odes:\n  x: §“-x”", "typographic quote");
  ExpectProblem("odes:\n  x: >\n    1 +\n    2 §3\n", "an operator is missing");
  ExpectProblem("odes: §{x: 1\ninitial: {x: 1}\nname: a", "close each {");
  ExpectProblem("odes:\n  x: [1, 2]§*x", "quotes");
  ExpectProblem("odes: {§x:-x}", "a colon needs a space");
  ExpectProblem("odes: {x: 1}\n---\n§odes: {y: 1}", "second YAML document");
  ExpectProblem("format: §2\nnovelty: 1", "newer Malkus");
  ExpectProblem("§ode: {x: -k*x}\ninputs: {k: 1}", "did you mean \"odes\"");
  ExpectProblem("§```yaml\nodes: {x: 1}\n```", "Markdown");
  ExpectProblem("inputs: {k: §.inf}", "must be finite");
  ExpectProblem(R"({"metadata": {"name": "m", "type": §"VPO"}, "object_data": {}})",
                "fpo, vpo or cpo");
  ExpectProblem("odes: §[x]", "must be a mapping");
  ExpectProblem("simulation: {dt: §fast}", "finite number");
  ExpectProblem("odes: {§dx/dt: 1}", "the variable alone");
  ExpectProblem("inputs: {§pi: 3}", "a word of the expression language");
  ExpectProblem(
      R"({"@type": "type.googleapis.com/malkus.v1.Model", "root": {"odes": [{"name": "x", "expression": "1 + §*"}]}})",
      "expected a number");
}

TEST(ProblemsTest, FaultsOfWiring) {
  const std::string ab = "children: {a: {odes: {x: u}, inputs: {u: 1}}, b: {outputs: {y: 1}}}\n";
  ExpectProblem(ab + "directed_wires: [[§a.u, out]]", "wrong way round");
  ExpectProblem(ab + "directed_wires: [[b.y, a.§x]]", "is a variable");
  ExpectProblem(ab + "directed_wires: [[b.y, o], [a.x, §o]]", "fed twice");
  ExpectProblem(ab + "directed_wires: [§[b.y, a.u, o]]", "[source, [d1, d2]]");
  ExpectProblem(ab + "variable_wires: [[[a.x], p], [[§a.x], q]]", "only one variable wire");
  ExpectProblem(ab + "variable_wires: [[a.x, §b.x]]", "write [[a.x, b.x], x]");
  ExpectProblem(ab + "outputs: {o: §y}", "did you mean \"b.y\"");
  ExpectProblem(ab + "outputs: {§o: }", "no directed wire feeds it");
  ExpectProblem("children: {a: {odes: {x: 1, h: 1}, variables: [x]}}\noutputs: {o: a.§h}",
                "hidden");
  ExpectProblem("children: {a: {odes: {x: rate}, with: {§rat: 1}}}", "did you mean \"rate\"");
  ExpectProblem("submodels: {tank: {odes: {x: u}}}\nchildren: {a: {use: §tnak}}",
                "did you mean \"tank\"");
  ExpectProblem("submodels: {tank: {odes: {x: u}}}\nchildren: {§a: {use: tank}}",
                "a.u: the input \"u\" has no value");
  ExpectProblem("submodels: {unused: {odes: {x: §sine(x)}}}", "did you mean \"sin\"");
  ExpectProblem("inputs: {x: 1}\nodes: {§x: 1}", "already an input");
  ExpectProblem("outputs: {a: §c, b: a, c: b}", "a -> b -> c -> a");
  ExpectProblem("functions: {f(x): §g(x), g(x): f(x)}\noutputs: {o: f(1)}", "f -> g -> f");
  // g calls back to f by way of h as well, which no reported cycle includes.
  ExpectProblem(
      "functions: {f(x): §g(x) + h(x), g(x): f(x), h(x): k(x), k(x): f(x)}\noutputs: {o: h(1)}",
      "call itself");
  ExpectProblem("parameters: {p: §x}\nodes: {x: p}", "only time and other parameters");
  ExpectProblem("tables: {§f: {x: [1, 1], y: [1, 2]}}\noutputs: {o: f(t)}", "ascending");
  ExpectProblem("imports: {a: §a.yaml}\nchildren: {c: {use: a, with: {u: 1}}}\noutputs: {o: c.y}",
                "cannot import");
  ExpectProblem("odes: {x: 1}\nevents: [§{set: {x: 0}}]", "`when` or `every`");
  ExpectProblem("odes: {x: 1}\nevents: [{every: §x, stop: true}]", "constant");
  ExpectProblem("inputs: {k: 1}\nodes: {x: k}\nevents: [{every: 1, set: {§k: 0}}]",
                "an event sets variables");
}

TEST(ProblemsTest, FaultsOfStartsAndArrays) {
  ExpectProblem("odes: {x: 1}\ninitial: {x: §t}", "must be constant");
  ExpectProblem("odes: {x: 1}\ninitial: {x: §x + 1}", "must be constant");
  ExpectProblem("odes: {angle: 1}\ninitial: {§angel: 1}", "did you mean \"angle\"");
  ExpectProblem(
      "children: {a: {odes: {x: 1}, initial: {x: 1}}, b: {odes: {x: 1}, initial: {x: "
      "§2}}}\nvariable_wires: [[[a.x, b.x], x]]",
      "differs from that of a.x");
  ExpectProblem("children: {a: {replicate: §2.5}}", "whole number");
  ExpectProblem("children: {a: {replicate: §t}}", "constant");
  ExpectProblem("children: {a: {replicate: §sum(a.y), outputs: {y: 1}}}", "depends on the copies");
  ExpectProblem("children: {a: {replicate: 2, children: {b: {replicate: §2}}}}", "inside a copy");
  ExpectProblem("children: {a: {replicate: 2, odes: {x: \"§roll(x, 1)\"}}}", "only its own value");
  ExpectProblem(
      "children: {a: {replicate: 2, odes: {x: 1}}, b: {replicate: 3, odes: {x: 1}}}\noutputs: {o: "
      "a.x §+ b.x}",
      "a.x has 2 elements but b.x has 3");
  ExpectProblem(
      "children: {a: {replicate: 2, odes: {x: 1}}, b: {replicate: §3, odes: {x: "
      "1}}}\nvariable_wires: [[[a.x, b.x], x]]",
      "b.x has 3 elements, but a.x has 2");
  ExpectProblem("odes: {x: §[1, 2, 3]}\ninitial: {x: [1, 2]}", "the rate has 3 elements");
}

TEST(ProblemsTest, FaultsOfKeys) {
  ExpectProblem("tables: {f: {x: [0], y: [0], interpolate: §cubic}}", "must be linear or hold");
  ExpectProblem("tables: {f: {x: [0, §a, 2], y: [0, 1, 2]}}", "each of x must be a finite number");
  ExpectProblem("events: [{when: t > 1, every: §1, stop: true}]", "`when` or `every`, not both");
  ExpectProblem("events: [{when: t > 1, stop: §maybe}]", "true or false");
  ExpectProblem("events: §{when: t > 1}", "a list, each item after a dash");
  ExpectProblem("children: {a: {replicate: §[2]}}", "a number or an expression");
  ExpectProblem("children: {a: {forward: [§[k]]}}", "each item of forward must be a name");
  ExpectProblem("odes: {x: 1}\nports: {x: {§units: m}}", "did you mean \"unit\"");
  ExpectProblem("simulation: {dt: §0}", "above 0");
  ExpectProblem("simulation: {t_start: 2, t_end: §1}", "before t_start");
}

TEST(ProblemsTest, FaultsOfAPicture) {
  const std::string model = R"(
inputs: {n: 3}
odes: {turn: 1, pair: 0}
initial: {pair: [1, 2]}
children: {c: {replicate: n, odes: {m: 1}, outputs: {both: "[m, m]"}}}
picture: )";
  for (const char* angles : {"c.m", "turn", ""}) {
    EXPECT_THAT(Problems(Cat(model, "{ring: {sizes: c.m, angles: '", angles, "'}}")),
                ElementsAre());
  }
  ExpectProblem(model + "{§rings: {sizes: c.m}}", "did you mean \"ring\"");
  ExpectProblem(model + "§ring", "must be a mapping");
  ExpectProblem(model + "{ring: §{angles: turn}}", "needs `sizes`");
  ExpectProblem(model + "{ring: {sizes: §m}}", "did you mean \"c.m\"");
  ExpectProblem(model + "{ring: {sizes: §[c.m]}}", "must be text");
  ExpectProblem(model + "{ring: {sizes: c.m, angles: §trun}}", "did you mean \"turn\"");
  ExpectProblem(model + "{ring: {sizes: §'c.m[0]'}}", "takes no index");
  ExpectProblem(model + "{ring: {sizes: §turn}}", "error: picture: turn is a single number");
  ExpectProblem(model + "{ring: {sizes: §c.both}}", "an array in each copy");
  ExpectProblem(model + "{ring: {sizes: c.m, angles: §pair}}", "has 2 elements, but c.m has 3");
  ExpectProblem(model + "{ring: {sizes: c.m, marks: §buckets}}", "must be discs or cups");
  // A run is not refused for its picture.
  EXPECT_THAT(Problems(model + "{ring: {sizes: c.m, angles: pair}}", {.set = {{"n", "4"}}}),
              ElementsAre(HasSubstr("warning: picture: pair has 2 elements, but c.m has 4")));
}

TEST(ProblemsTest, Warnings) {
  ExpectProblem("inputs: {§k: 1}\nodes: {x: 1}", "warning: k: nothing uses this input");
  ExpectProblem("parameters: {§k: 1}", "warning: k: nothing uses this parameter");
  ExpectProblem("parameters: {k: 1}\nodes: {x: k}\nchildren: {c: {inputs: {§k: 2}, odes: {x: k}}}",
                "warning: c.k: this port hides the parameter");
  ExpectProblem("inputs: [§u]\nodes: {x: u}", "warning: u: this input has no default");
  ExpectProblem(
      "children: {a: {replicate: 2, odes: {x: 1}}, b: {odes: {x: 1}}}\nvariable_wires: [[[a.x, "
      "b.x], §x]]",
      "an element for each copy");
}

TEST(ProblemsTest, ReportsIndependentFaultsTogether) {
  EXPECT_THAT(Problems(R"(
children:
  a: {odes: {x: -x}, intial: {x: 1}}
  b: {outputs: {y: sigmoid(1), z: 1 + 1}}
  c: {odes: {x: missing}}
  d: {updates: {p: 1, q: 1}}
  e: {outputs: {v: "[1, 2] + [1, 2, 3]"}}
directed_wires: [[b.zz, out]])"),
              ElementsAre(HasSubstr("intial"), HasSubstr("sigmoid"), HasSubstr("missing"),
                          HasSubstr("d.p: updates"), HasSubstr("d.q: updates"),
                          HasSubstr("2 elements"), HasSubstr("zz")));
}

TEST(ProblemsTest, FaultsOfARun) {
  const std::string wheel = malkus::testing::ReadFile("examples/waterwheel.yaml");
  const std::pair<Changes, std::string> cases[] = {
      {{.set = {{"wheel.gamma", "1"}}}, "; set gamma instead"},
      {{.set = {{"buckets.inflow", "1"}}}, "; set q0 or u instead"},
      {{.set = {{"omega", "1"}}}, base::Mention("overrides.init")},
      {{.set = {{"gama", "1"}}}, "did you mean \"gamma\""},
      {{.set = {{"u", "1 + omgea"}}}, "did you mean \"omega\"?\n   | 1 + omgea\n   |     ^"},
      {{.set = {{"u", "u + 1"}}}, "the algebraic loop u -> u has no solution"},
      {{.init = {{"k", "1"}}}, "use " + base::Mention("overrides.set")},
      {{.init = {{"omega", "1"}, {"wheel.omega", "2"}}}, "the same variable"},
      {{.init = {{"buckets.m[20]", "1"}}}, "0 to 19"},
      {{.init = {{"buckets.m", "[1, 2]"}}}, "has 2 elements"},
      {{.record = {"torque"}}, "did you mean \"wheel.torque\""},
      {{.record = {"omega[0]"}}, "not an array"}};
  for (const auto& [changes, words] : cases)
    EXPECT_THAT(Problems(wheel, changes), ElementsAre(HasSubstr(words)));
}

TEST(ProblemsTest, EquationsMatricesDelaysAndClocksThatMakeNoSense) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"outputs: {a: b + 1, b: a}", "1:14", "loop a -> b -> a has no solution"},
      {"parameters: {a: b, b: a}\nodes: {x: a}", "1:17", "the parameters form a loop"},
      {"unknowns: [f, g]\nequations: [f = 1]", "1:15", "1 equation for 2 unknowns"},
      {"unknowns: [f]\nequations: [f = 1, f = 2]", "2:20", "2 equations for 1 unknown"},
      {"unknowns: [f]\nequations: [f == 1]", "2:13", "an equation has one"},
      {"unknowns: [f]\nequations: [f = 1 +]", "2:20", "the expression ends"},
      {"unknowns: [f]\nequations: [x**2 = 1]\nodes: {x: f}", "2:13", "index above 1"},
      {"unknowns: [f, g]\nequations: [f = 1, f**2 = t]", "2:20", "not determine g"},
      {"unknowns: [f, g]\nequations: [f + 0.1*g = 1, 3*f + 0.3*g = t]", "2:13", "singular"},
      {"unknowns: {f: t}\nequations: [f = 1]", "1:15", "a first guess must be constant"},
      {"outputs:\n  y: '[[1, 2], [3]]'", "2:7", "equally long"},
      {"outputs:\n  y: '[[1, 2], [3, t]] @ [1, 2, 3]'", "2:24", "as many columns"},
      {"outputs:\n  y: '[[1, 2], [3, t]] + [1, 2, 3, 4]'", "2:24", "a 2 by 2 matrix"},
      {"outputs:\n  y: '[[1, 2], [3, t]][0, 2]'", "2:23", "no column 2"},
      {"outputs:\n  y: solve(0.1*[[1, 2, 3], [4, 5, 6], [7, 8, 9]], [1, t, 3])", "2:6", "singular"},
      {"outputs:\n  y: solve(0.1*[range(4), range(4) + 1, range(4) + 2, [1, 0, 0, 0]], [1, t, 3, "
       "4])",
       "2:6", "singular"},
      {"outputs:\n  y: sum(zeros(9000, 9000) @ zeros(9000, 9000))", "2:6", "limit"},
      {"odes:\n  x: delay(x, -1)", "2:6", "cannot be negative"},
      {"outputs:\n  y: delay(t, y)", "2:6", "only the first argument"},
      {"odes:\n  x: 1 + random_normal()", "2:10", "belongs in a component that has a clock"},
      {"clock: 0\nupdates: {k: k + 1}", "1:8", "the period must be above 0"},
      {"clock: {period: 1, offset: -1}\nupdates: {k: k + 1}", "1:28", "0 or more"},
      {"clock: t\nupdates: {k: k + 1}", "1:8", "must be constant"},
      {"updates: {k: k + 1}", "1:11", "has no clock"},
      {"clock: 1\nupdates: {k: 1}\nevents: [{every: 2, set: {k: 0}}]", "3:30", "only its update"}};
  for (const auto& [yaml, place, words] : cases) {
    EXPECT_THAT(Problems(yaml), ElementsAre(AllOf(HasSubstr(place + ": error"), HasSubstr(words))))
        << yaml;
  }
}

// The lines for 1 to count, in which # stands for the number and @ for the one before.
std::string Lines(int count, std::string_view pattern) {
  std::string text;
  for (int i = 1; i <= count; ++i) {
    for (const char each : pattern)
      text += each == '#' ? Cat(i) : each == '@' ? Cat(i - 1) : std::string(1, each);
  }
  return text;
}

TEST(LimitsTest, RefusalNamesTheLimit) {
  const auto nested = [](int depth) {
    return Lines(depth, "{children: {c: ") + "{}" + Lines(depth, "}}");
  };
  EXPECT_THAT(Problems(nested(32)), ElementsAre());
  const std::pair<std::string, const char*> cases[] = {
      {nested(33), "--max-component-depth"},
      {std::string(1'000'000, '['), "--max-component-depth"},
      {"submodels: {a: {children: {b: {use: b}}}, b: {children: {a: {use: a}}}}",
       "--max-component-depth"},
      {"submodels:\n  s0: {}\n" + Lines(5000, "  s#: {children: {c: {use: s@}}}\n"),
       "--max-component-depth"},
      {"imports: {me: m.yaml}", "--max-component-depth"},
      {"a0: &a0 [1, 1]\n" + Lines(60, "a#: &a# [*a@, *a@]\n"), "--max-model-bytes"},
      {"children: &a {c: {children: *a}}", "--max-model-bytes"},
      {std::string(17 << 20, ' '), "--max-model-bytes"},
      {"children: {c: {replicate: 1e12, odes: {x: 1}}}", "--max-model-size"},
      {"submodels:\n  s0: {}\n" + Lines(30, "  s#: {children: {a: {use: s@}, b: {use: s@}}}\n"),
       "--max-model-size"},
      {"outputs: {o: f99(t)}\nfunctions:\n  f0(x): x\n" + Lines(99, "  f#(x): f@(x) + f@(2*x)\n"),
       "--max-expression-nodes"},
      {"children: {c: {replicate: 900000, odes: {x: 0" + Lines(200, " + sin(#*x)") + "}}}",
       "--max-expression-nodes"},
      {"functions:\n  f0(x): x\n" + Lines(5000, "  f#(x): f@(x)\n"), "--max-expression-depth"}};
  for (const auto& [yaml, flag] : cases)
    EXPECT_THAT(Problems(yaml), ElementsAre(HasSubstr(flag))) << yaml.substr(0, 80);
}

TEST(LimitsTest, StatusFitsInMetadataAndCountsTheRest) {
  v1::ModelSource source;
  source.mutable_text()->mutable_file()->set_content("odes:\n" + Lines(50, "  x#: nothing(#)\n"));
  const absl::Status status = Prepare(source, {}).status();
  v1::Problems details;
  ASSERT_TRUE(details.ParseFromString(
      std::string(status.GetPayload(std::string(kProblemsTypeUrl)).value())));
  EXPECT_EQ(details.problems_size() + details.omitted(), 50);
  EXPECT_EQ(details.problems(0).line(), 2);
  EXPECT_LT(status.message().size(), 1800U);
  EXPECT_LT(details.ByteSizeLong(), 1800U);
}

TEST(LimitsTest, ListingOfAHugeModelFitsAStockClient) {
  v1::CheckModelRequest request;
  request.mutable_model()->mutable_text()->mutable_file()->set_content(
      "children:\n" + Lines(60'000, "  component_#: {odes: {variable: -variable}}\n"));
  const v1::CheckModelResponse response = Check(request, {});
  EXPECT_TRUE(response.truncated());
  EXPECT_GT(response.equations_size(), 10'000);
  EXPECT_LT(response.ByteSizeLong(), 4U << 20);

  // Here all but the diagrams and the TeX fit, and those would pass the limit.
  request.mutable_model()->mutable_text()->mutable_file()->set_content(
      "children:\n" + Lines(15'000, "  component_#: {odes: {variable: -variable*t}}\n"));
  const v1::CheckModelResponse full = Check(request, {});
  EXPECT_FALSE(full.truncated());
  EXPECT_TRUE(full.components(0).has_diagram());
  EXPECT_EQ(full.equations().rbegin()->tex(), "");
  EXPECT_LT(full.ByteSizeLong(), 4U << 20);
}

}  // namespace
}  // namespace malkus::language
