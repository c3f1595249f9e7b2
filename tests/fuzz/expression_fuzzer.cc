// An expression is refused, or prints as text that means the same.

#include <array>
#include <string>

#include "server/engine/expr/check.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/syntax/build.h"
#include "server/engine/expr/syntax/print.h"
#include "tests/fuzz/fuzzer.h"

namespace malkus::expr {
namespace {

void FuzzExpression(std::string_view text) {
  // Printing adds brackets, as in -(-x), and its text must stay within the default limit.
  const std::variant<Syntax, Fault> parsed = Parse(text, /*max_depth=*/150);
  if (const Fault* fault = std::get_if<Fault>(&parsed)) {
    MALKUS_CHECK(fault->offset >= 0 && fault->offset <= std::ssize(text));
    MALKUS_CHECK(!fault->message.empty());
    return;
  }
  const auto& syntax = std::get<Syntax>(parsed);
  MALKUS_CHECK(!ToLatex(syntax).empty());

  static constexpr std::array kValues = {0.7, -1.5, 2.0};
  Graph graph;
  const auto resolve = [&](std::string_view name) {
    if (name == "t") return graph.Time();
    if (name == "x") return graph.State(0);
    if (name == "v") return graph.State(1, kValues.size());
    return name == "k" ? graph.Parameter(0) : kNoNode;
  };
  const std::array<std::string, 4> names = {"t", "x", "v", "k"};
  const absl::StatusOr<NodeId> node = BuildText(graph, text, resolve, names);
  if (!node.ok()) return;
  // Equal expressions are one node.
  MALKUS_CHECK(BuildText(graph, ToText(syntax), resolve) == node);
  MALKUS_CHECK(!Describe(graph, *node, [](NodeId) { return ""; }).empty());

  Evaluator values(graph, {&*node, 1});
  values.Evaluate(
      [](const Node& leaf) { return std::span(kValues.data(), ElementCount(leaf.size)); });
  MALKUS_CHECK(std::ssize(values[*node]) == ElementCount(graph.size(*node)));
}

}  // namespace
}  // namespace malkus::expr

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  malkus::expr::FuzzExpression(malkus::fuzz::AsText(data, size));
  return 0;
}
