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
#include "server/engine/expr/syntax/functions.h"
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

inline constexpr int kLongestArray = 100'000'000;

// A matrix is an array that goes row by row.
struct Shape {
  int length = kScalar;
  int rows = 0;  // 0 unless it is a matrix.

  bool operator==(const Shape&) const = default;
  // "a single number", "an array of 3 elements" or "a 2 by 3 matrix".
  std::string Text() const;
};

// What an expression gives, as its author sees it.
//
// An expression inside a replicated component is written for one copy and built for all at once.
// There a scalar may be an array node, with an element for each copy. An array that differs from
// copy to copy has no node of its own, and is kept as its elements.
struct Value {
  NodeId node = kNoNode;
  int length = kScalar;
  std::vector<NodeId> elements;  // In place of `node`.
  int rows = 0;

  Shape shape() const { return {length, rows}; }
  int columns() const { return length / rows; }
};

// A single number stands for every element.
NodeId ElementOf(Graph& graph, const Value& value, int i);
Value FromElements(Graph& graph, std::vector<NodeId> elements, Shape shape);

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

  // The rest is for a scope within a model.
  virtual bool is_in_copy() const { return false; }
  // Whether an element of a constant is zero in every run.
  virtual bool HasZero(NodeId /*node*/) { return false; }
  // The name has been taken for a number, but is used as an array of that length.
  virtual void Widen(int /*name*/, int /*length*/) {}
  // Replaces b by the unknowns x of a x = b.
  virtual bool SolveLinear(std::span<const NodeId> a, std::span<NodeId> b);
  // A function of the run, on single elements. `offset` is that of the call.
  virtual std::optional<NodeId> CallOfRun(const Function& function, std::span<const NodeId> x,
                                          int offset);
};

// Adds the expression to the graph, after checking that its arrays fit together.
std::optional<Value> Build(Graph& graph, const Syntax& syntax, Scope& scope);

// Applies one of the graph's tables to each element.
Value LookUp(Graph& graph, int table, const Value& x);

}  // namespace malkus::expr
