// The rules of docs/model-format.md, seen in the values that a flattened model has at its start.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "server/engine/expr/evaluate.h"
#include "tests/support/models.h"

namespace malkus::language {
namespace {

using malkus::testing::Changes;
using malkus::testing::SystemFromFile;
using malkus::testing::SystemFromYaml;
using ::testing::ElementsAre;
using ::testing::Field;

using Numbers = std::vector<double>;
using Table = std::map<std::string, Numbers>;

Numbers ValueAtStart(const engine::System& system, expr::NodeId node) {
  Numbers leaf_values;
  expr::Evaluator evaluator(system.graph, std::span(&node, 1));
  evaluator.Evaluate([&](const expr::Node& leaf) -> std::span<const double> {
    if (leaf.op == expr::Op::kParameter) return system.parameters[leaf.payload].values;
    leaf_values = leaf.op == expr::Op::kTime
                      ? Numbers{10}
                      : ValueAtStart(system, system.variables[leaf.payload].initial);
    return leaf_values;
  });
  return {evaluator[node].begin(), evaluator[node].end()};
}

// Each column, and each variable's rate as x', with the start values and t = 10.
Table AtStart(std::string_view yaml, const Changes& changes = {}) {
  const auto system = SystemFromYaml(yaml, changes);
  Table table;
  for (const engine::Named& column : system->columns)
    table[column.name] = ValueAtStart(*system, column.node);
  for (const engine::Variable& variable : system->variables)
    table[variable.path + "'"] = ValueAtStart(*system, variable.rate);
  return table;
}

TEST(FlattenTest, InputTakesWireThenRunThenNumberThenDefault) {
  const char* yaml = R"(
    inputs: {source: 1}
    children:
      c:
        inputs: {wired: 4, set: 4, number: 4, plain: 4, derived: plain + set + t}
        with: {wired: 3, set: 3, number: 3}
    directed_wires: [[source, c.wired]])";
  EXPECT_EQ(AtStart(yaml, {.set = {{"c.set", "2"}},
                           .record = {"c.wired", "c.set", "c.number", "c.plain", "c.derived"}}),
            (Table{{"c.wired", {1}},
                   {"c.set", {2}},
                   {"c.number", {3}},
                   {"c.plain", {4}},
                   {"c.derived", {16}}}));
}

TEST(FlattenTest, ReadsEverySpellingOfAWireAndCreatesPorts) {
  const char* yaml = R"(
    submodels: {s: {odes: {x: u}}}
    children: {a: {use: s}, b: {use: s}, c: {use: s}, d: {use: s}, e: {use: s, forward: [u]}}
    directed_wires:
      - [p, [a.u, b.u]]
      - {source: q, destination: c.u}
      - {source: a.x, destinations: [d.u, seen]}
    variable_wires:
      - [[a.x], x]
      - {child_ports: [b.x, c.x], parent_port: x}
      - {child_ports: [d.x, e.x], output_name: inner}
    odes: {x: 1000})";
  EXPECT_EQ(AtStart(yaml, {.set = {{"p", "1"}, {"q", "10"}, {"u", "100"}}, .init = {{"c.x", "7"}}}),
            (Table{{"x", {7}}, {"x'", {1012}}, {"inner", {0}}, {"inner'", {107}}, {"seen", {7}}}));
}

TEST(FlattenTest, StartsAtTheRunsValueElseTheOutermost) {
  const char* yaml = R"(
    submodels: {s: {odes: {x: 0}, initial: {x: 1}}}
    children: {a: {use: s}, b: {use: s, initial: {x: 2}}, c: {use: s}, d: {use: s}, e: {use: s}}
    variable_wires: [[[a.x, b.x], p], [[c.x, d.x], q]]
    initial: {e.x: 3})";
  const Table start = AtStart(yaml);
  EXPECT_THAT((std::vector{start.at("p"), start.at("q"), start.at("e.x")}),
              ElementsAre(Numbers{2}, Numbers{1}, Numbers{3}));
  EXPECT_EQ(AtStart(yaml, {.init = {{"a.x", "5"}, {"p", "5"}}}).at("p"), Numbers{5});
}

TEST(FlattenTest, RecordsVariablesThenRootOutputsByDefault) {
  const auto system = SystemFromYaml(
      "{outputs: {o: 1}, children: {c: {odes: {z: 1}, outputs: {w: 1}}}, odes: {y: 1}}");
  EXPECT_THAT(system->columns,
              ElementsAre(Field(&engine::Named::name, "y"), Field(&engine::Named::name, "c.z"),
                          Field(&engine::Named::name, "o")));
}

TEST(FlattenTest, JudgesLoopsPortByPort) {
  EXPECT_EQ(AtStart(R"(
    children:
      a: {outputs: {first: 1, third: second + 1}, with: {second: b.second}}
      b: {outputs: {second: first + 1}, with: {first: a.first}}
    outputs: {result: a.third})"),
            (Table{{"result", {3}}}));
}

TEST(FlattenTest, SharesParametersFunctionsAndTables) {
  const char* yaml = R"(
    time: hour
    parameters: {g: 2, late: g*hour}
    functions: {f(g): g + h(g), h(x): x*g}
    tables:
      ramp: {x: [0, 20], y: [0, 1]}
      steps: {x: [0, 10, 20], y: [5, 6, 7], interpolate: hold}
    children: {c: {inputs: {g: 100}, outputs: {o: g + late + f(1)}}}
    outputs: {a: c.o, b: 'ramp([-1, hour, 99])', c: 'steps([-1, 9.9, hour, 99])'})";
  EXPECT_EQ(AtStart(yaml), (Table{{"a", {123}}, {"b", {0, 0.5, 1}}, {"c", {5, 5, 6, 7}}}));
  EXPECT_EQ(AtStart(yaml, {.set = {{"g", "3"}}}).at("a"), Numbers{134});
}

TEST(FlattenTest, ImportKeepsItsOwnScopeInEachInstance) {
  EXPECT_EQ(AtStart(R"(
    parameters: {k: 1}
    functions: {f(x): 0}
    imports:
      part: {time: s, parameters: {k: 2}, functions: {f(x): k*x}, outputs: {o: f(s)}}
    children: {a: {use: part}, b: {use: part}}
    outputs: {o: "[a.o, b.o, k]"})",
                    {.set = {{"b.k", "3"}}}),
            (Table{{"o", {20, 30, 1}}}));
}

TEST(FlattenTest, OrdinaryNamesStayOrdinary) {
  EXPECT_EQ(
      AtStart("{inputs: {N: 1, I: 2, E: 3, S: 4, gamma: 5, lambda: 6, y: 7, n: 8, on: 9, no: "
              "10, ω: 11, null: 12},"
              " outputs: {sum: N + I + E + S + gamma + lambda + y + n + on + no + ω + null}}"),
      (Table{{"sum", {78}}}));
}

TEST(ReplicateTest, DealsArraysAndSharesScalars) {
  const char* yaml = R"(
    inputs: {N: 3}
    children:
      cells:
        replicate: N
        inputs: {own: [1, 2, 3]}
        with: {shared: 5, left: 'roll(cells.u, 1)', phase: index/count*3}
        odes: {u: own + 10*shared + 100*left + 1000*phase}
        initial: {u: index + 1})";
  EXPECT_EQ(AtStart(yaml).at("cells.u'"), (Numbers{351, 1152, 2253}));
  EXPECT_EQ(
      AtStart(yaml, {.set = {{"cells.own[1]", "t"}, {"cells.shared", "[0, 0, 1]"}},
                     .init = {{"cells.u[2]", "0"}},
                     .record = {"cells.u[1]", "cells.shared"}}),
      (Table{{"cells.u[1]", {2}}, {"cells.shared", {0, 0, 1}}, {"cells.u'", {1, 1110, 2213}}}));
}

TEST(ReplicateTest, ArraysInsideACopyAreThatCopys) {
  const char* yaml = R"(
    parameters: {w: [10, 20, 30]}
    children:
      c:
        replicate: 3
        outputs:
          own: sum(index) + mean(index) + max(index)
          pair: "[index, 1]"
          mixed: dot(pair, [2, 3]) + max(roll(pair, 1)) + pair[mod(index, 2)]
          picked: w[index] + w[2 - index]/10
          whole: sum(w*index))";
  EXPECT_EQ(AtStart(yaml, {.record = {"c.own", "c.mixed", "c.picked", "c.whole"}}),
            (Table{{"c.own", {0, 3, 6}},
                   {"c.mixed", {4, 7, 11}},
                   {"c.picked", {13, 22, 31}},
                   {"c.whole", {0, 60, 120}}}));
}

TEST(ReplicateTest, GraphDoesNotGrowWithTheCountOrChangeWithValues) {
  const auto wheel = [](const Changes& changes) {
    return SystemFromFile("examples/waterwheel.yaml", changes);
  };
  const auto usual = wheel({});
  EXPECT_EQ(wheel({.set = {{"N", "100000"}}})->graph.node_count(), usual->graph.node_count());
  const auto changed = wheel({.set = {{"k", "0"}, {"u", "2*pi"}}, .init = {{"omega", "20"}}});
  for (std::size_t i = 0; i < usual->variables.size(); ++i)
    EXPECT_EQ(changed->variables[i].rate, usual->variables[i].rate);
}

TEST(ReplicateTest, EachCopyHasItsOwnEvents) {
  const auto system = SystemFromYaml(R"(
    children:
      c: {replicate: 2, odes: {x: 1}, events: [{when: x >= index, set: {x: 5}}, {every: 1 + index, stop: true}]})");
  ASSERT_EQ(system->events.size(), 2U);
  EXPECT_EQ(ValueAtStart(*system, system->events[0].when), (Numbers{1, 0}));
  EXPECT_EQ(ValueAtStart(*system, system->events[0].set.at(0).value), (Numbers{5, 5}));
  EXPECT_EQ(ValueAtStart(*system, system->events[1].every), (Numbers{1, 2}));
  EXPECT_EQ(system->events[1].path, "c.events[1]");
}

TEST(FlattenTest, VariableIsAnArrayIfItsStartOrItsRateIs) {
  EXPECT_EQ(AtStart("{odes: {x: v, v: -k*x}, initial: {x: 1}}", {.set = {{"k", "[2, 3]"}}}),
            (Table{{"x", {1, 1}}, {"x'", {0, 0}}, {"v", {0, 0}}, {"v'", {-2, -3}}}));
  Changes many;
  for (int i = 0; i < 10; ++i)
    many.init.emplace_back("x[" + std::to_string(i) + "]", std::to_string(i));
  EXPECT_EQ(
      AtStart("{odes: {x: 1}, initial: {x: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, -1]}}", many).at("x"),
      (Numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, -1}));
}

TEST(FlattenTest, FollowsAChainOfTenThousandOutputs) {
  std::string yaml = "outputs: {end: c0.y}\nchildren:\n  c10000: {outputs: {y: t}}\n";
  for (int i = 0; i < 10'000; ++i) {
    yaml += "  c" + std::to_string(i) + ": {outputs: {y: u + 1}, with: {u: c" +
            std::to_string(i + 1) + ".y}}\n";
  }
  EXPECT_EQ(AtStart(yaml), (Table{{"end", {10'010}}}));
}

TEST(PsympleTest, ReadsWhatPsympleMeans) {
  // The output "x" of "inner" is twice its variable "x", and "y" passes its variable on.
  const char* json = R"json({"metadata": {"name": "m", "type": "cpo"}, "object_data": {
    "children": [
      {"metadata": {"name": "inner", "type": "cpo"}, "object_data": {
        "children": [
          {"metadata": {"name": "v", "type": "vpo"}, "object_data": {"assignments": [
            {"variable": "x", "expression": "log(E)*re(T)"},
            {"variable": "y", "expression": "Piecewise((T^2, (T > 1) ^ (T > 20)), (0, True))"}]}},
          {"metadata": {"name": "f", "type": "fpo"}, "object_data": {
            "assignments": [{"parameter": "twice", "expression": "2*x"}]}}],
        "output_ports": [{"name": "x"}, {"name": "y"}], "variable_ports": [{"name": "x"}, {"name": "y"}],
        "directed_wires": [{"source": "v.x", "destinations": ["f.x"]}, {"source": "f.twice", "destinations": ["x"]},
                           {"source": "v.y", "destinations": ["y"]}],
        "variable_wires": [{"child_ports": ["v.x"], "parent_port": "x", "output_name": null},
                           {"child_ports": ["v.y"], "parent_port": "y", "output_name": null}]}}],
    "output_ports": [{"name": "a", "description": "\ud83d\ude00"}, {"name": "b"},
                     {"name": "unwired", "description": "psymple ignores it"}],
    "directed_wires": [{"source": "inner.x", "destinations": ["a"]}, {"source": "inner.y", "destinations": ["b"]}]}})json";
  EXPECT_EQ(AtStart(json, {.init = {{"inner.x", "3"}, {"inner.y", "4"}}}),
            (Table{{"inner.x", {3}},
                   {"inner.x'", {10}},
                   {"inner.y", {4}},
                   {"inner.y'", {100}},
                   {"a", {6}},
                   {"b", {4}}}));
}

}  // namespace
}  // namespace malkus::language
