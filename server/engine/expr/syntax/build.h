#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/expr/graph.h"
#include "server/engine/expr/syntax/syntax.h"

namespace malkus::expr {

// Parses an expression and adds it to the graph. `resolve` returns the node for a name, or kNoNode
// if it has none; `known_names` are then searched for the nearest. A fault is INVALID_ARGUMENT,
// with a message that quotes the text and says where in it.
absl::StatusOr<NodeId> BuildText(Graph& graph, std::string_view text,
                                 const std::function<NodeId(std::string_view name)>& resolve,
                                 std::span<const std::string> known_names = {});

// The value of an expression of numbers alone, such as "2*pi", if it is one and finite.
std::optional<double> ConstantValue(const Syntax& syntax);

// What an expression gives, as its author sees it.
//
// An expression inside a replicated component is written for one copy and built for all at once.
// There a scalar may be an array node, with an element for each copy. An array that differs from
// copy to copy has no node of its own, and is kept as its elements.
struct Value {
  NodeId node = kNoNode;
  int length = kScalar;
  std::vector<NodeId> elements;  // In place of `node`.
};

// What the names in one expression mean. Nothing is returned after a fault, which has then been
// reported already.
class Scope {
 public:
  virtual ~Scope() = default;

  // These take the number of one of Syntax::names, or of Syntax::functions.
  virtual std::optional<Value> Read(int name) = 0;
  // How a message should call the name.
  virtual std::string Describe(int name) = 0;
  // Whether the function is the scope's own, to Call(), and not the language's.
  virtual bool Defines(int function) = 0;
  virtual std::optional<Value> Call(int function, std::span<const Value> arguments) = 0;

  // The elements of a node that does not vary, for an index or the shift of `roll`.
  virtual std::optional<std::vector<double>> Evaluate(NodeId node) = 0;
  // Asks leave for nodes beyond one for each term, which arrays inside copies need.
  virtual bool Spend(std::int64_t nodes) = 0;
  virtual void Report(Fault fault) = 0;
};

// Adds the expression to the graph, after checking that its arrays fit together.
std::optional<Value> Build(Graph& graph, const Syntax& syntax, Scope& scope);

// Applies one of the graph's tables to each element.
Value LookUp(Graph& graph, int table, const Value& x);

}  // namespace malkus::expr
