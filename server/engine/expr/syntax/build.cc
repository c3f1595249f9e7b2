#include "server/engine/expr/syntax/build.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "server/engine/expr/expr.h"
#include "server/engine/expr/syntax/functions.h"
#include "server/engine/expr/syntax/matrices.h"
#include "server/engine/expr/syntax/operators.h"
#include "server/engine/expr/text.h"

namespace malkus::expr {
namespace {

// Up to this many terms, a sum is added from left to right as written. The rest is added in pairs.
constexpr int kTermsAsWritten = 16;

// Whether the node has an operation with a limited domain, or is too large to tell at once.
bool MayHoldUndefined(const Graph& graph, NodeId root) {
  constexpr std::size_t kMostVisits = 200;
  std::vector<NodeId> nodes = {root};
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const std::span<const NodeId> operands = graph.operands(nodes[i]);
    const auto second = operands.size() == 2 ? graph.AsConstant(operands[1]) : std::nullopt;
    if (nodes.size() + operands.size() > kMostVisits ||
        MayBeUndefined(graph[nodes[i]].op, second) ||
        std::isnan(graph.AsConstant(nodes[i]).value_or(0))) {
      return true;
    }
    nodes.insert(nodes.end(), operands.begin(), operands.end());
  }
  return false;
}

// Runs the terms on a stack. Each step returns nothing after it has reported a fault.
class Builder {
 public:
  Builder(Graph& graph, const Syntax& syntax, Scope& scope)
      : graph_(graph), syntax_(syntax), scope_(scope) {}

  std::optional<Value> Run() {
    for (const Term& term : syntax_.terms) {
      term_ = &term;
      if (term.kind == Term::Kind::kPair || ExtendLongSum()) continue;
      const bool pairs = term.kind == Term::Kind::kCall && FunctionName() == "Piecewise";
      const std::size_t first = stack_.size() - std::size_t{pairs ? 2U : 1U} * term.count;
      const std::span<Item> operands = std::span(stack_).subspan(first);
      for (Item& operand : operands) Settle(operand);
      std::optional<Value> value = Step(operands);
      if (!value) return std::nullopt;
      Item result{.value = *std::move(value)};
      if (term.kind == Term::Kind::kName) result.name = result.scalar_name = term.symbol;
      for (const Item& operand : operands) {
        if (result.name < 0 && operand.length() != kScalar) result.name = operand.name;
      }
      if (IsSumStep()) result.terms = operands[0].terms + 1;
      stack_.resize(first);
      stack_.push_back(std::move(result));
    }
    Settle(stack_.back());
    return std::move(stack_.back().value);
  }

 private:
  struct Item {
    Value value;
    int name = -1;         // The name that gave it its length, for messages.
    int scalar_name = -1;  // If it is only that name.
    int terms = 1;
    std::vector<NodeId> later_terms;  // Still to be added to it.

    int length() const { return value.length; }
  };
  using Operands = std::span<const Item>;

  std::nullopt_t Fail(std::string message) {
    scope_.Report({term_->offset, std::move(message)});
    return std::nullopt;
  }
  const std::string& FunctionName() const { return syntax_.functions[term_->symbol].name; }
  std::string Called(const Item& item, const char* otherwise) {
    return item.name < 0 ? otherwise : scope_.Describe(item.name);
  }
  bool IsSumStep() const {
    return term_->kind == Term::Kind::kAdd || term_->kind == Term::Kind::kSubtract;
  }
  bool DiffersByCopy(const Value& value) const {
    return !value.elements.empty() ||
           (value.length == kScalar && graph_.size(value.node) != kScalar);
  }

  bool ExtendLongSum() {
    if (!IsSumStep()) return false;
    Item& sum = stack_[stack_.size() - 2];
    Item& next = stack_.back();
    if (sum.terms < kTermsAsWritten || !sum.value.elements.empty()) return false;
    Settle(next);
    const bool fits = sum.value.shape() == next.value.shape()
                          ? next.value.elements.empty()
                          : next.length() == kScalar && !DiffersByCopy(next.value);
    if (!fits) return false;
    const NodeId node = next.value.node;
    sum.later_terms.push_back(term_->kind == Term::Kind::kAdd ? node
                                                              : graph_.Make(Op::kNegate, {node}));
    stack_.pop_back();
    return true;
  }

  void Settle(Item& item) {
    if (item.later_terms.empty()) return;
    item.value.node = graph_.Make(Op::kAdd, {item.value.node, graph_.AddAll(item.later_terms)});
    item.later_terms.clear();
  }

  std::optional<Value> Step(Operands x) {
    switch (term_->kind) {
      case Term::Kind::kNumber:
      case Term::Kind::kTruth:
        return Value{graph_.Constant(term_->number)};
      case Term::Kind::kPi:
        return Value{graph_.Constant(std::numbers::pi)};
      case Term::Kind::kName:
        return scope_.Read(term_->symbol);
      case Term::Kind::kCall:
        return Call(x);
      case Term::Kind::kArray:
        return Array(x);
      case Term::Kind::kSubscript:
        return x[0].value.rows > 0 || x.size() > 2 ? Entry(x) : Subscript(x[0], x[1].value);
      case Term::Kind::kMatrixProduct:
        return MatrixProduct(x[0], x[1]);
      case Term::Kind::kGreater:
      case Term::Kind::kGreaterEqual:
        return Map(x, [&](std::span<const NodeId> a) {
          return graph_.Make(InfixOf(term_->kind).op, {a[1], a[0]});
        });
      case Term::Kind::kNegate:
        return Map(x, Op::kNegate);
      case Term::Kind::kNot:
        return Map(x, Op::kNot);
      default:
        return Map(x, InfixOf(term_->kind).op);
    }
  }

  NodeId ElementOf(const Value& value, int i) { return expr::ElementOf(graph_, value, i); }

  std::optional<Value> Map(Operands x, Op op) {
    return Map(x, [&](std::span<const NodeId> a) {
      return op == Op::kMultiply ? Product(a[0], a[1]) : graph_.Make(op, a);
    });
  }

  // The graph folds 0*x to 0, which would hide an undefined x. x - x is undefined exactly then.
  NodeId Product(NodeId a, NodeId b) {
    const NodeId product = graph_.Make(Op::kMultiply, {a, b});
    const NodeId x = graph_.AsConstant(a) == 0.0 ? b : a;
    if (graph_.AsConstant(product) != 0.0 || !MayHoldUndefined(graph_, x)) return product;
    return graph_.Broadcast(graph_.Make(Op::kSubtract, {x, x}), graph_.size(product));
  }

  template <typename Operation>
  std::optional<Value> Map(Operands x, const Operation& operation) {
    const Item* array = nullptr;
    bool by_copy = false;
    for (const Item& each : x) {
      by_copy |= DiffersByCopy(each.value);
      if (each.length() == kScalar) continue;
      if (array != nullptr && array->value.shape() != each.value.shape() &&
          array->value.rows + each.value.rows > 0)
        return Mismatch(*array, each,
                        "; arithmetic is element by element, and @ is the matrix product");
      if (array != nullptr && array->length() != each.length()) {
        return Fail(Cat(Called(*array, "one array"), " has ", Counted(array->length(), "element"),
                        " but ", Called(each, "the other"), " has ", each.length()));
      }
      array = &each;
    }
    Value result{.length = array == nullptr ? kScalar : array->length(),
                 .rows = array == nullptr ? 0 : array->value.rows};
    absl::InlinedVector<NodeId, 3> nodes(x.size());
    const std::span<const NodeId> operands(nodes.data(), nodes.size());
    if (array == nullptr || !by_copy) {
      std::ranges::transform(x, nodes.begin(), [](const Item& each) { return each.value.node; });
      result.node = operation(operands);
      return result.node == kNoNode ? std::nullopt : std::optional(result);
    }
    if (!scope_.Spend(result.length * (std::ssize(x) + 1))) return std::nullopt;
    for (int i = 0; i < result.length; ++i) {
      for (std::size_t j = 0; j < x.size(); ++j) nodes[j] = ElementOf(x[j].value, i);
      result.elements.push_back(operation(operands));
      if (result.elements.back() == kNoNode) return std::nullopt;
    }
    return result;
  }

  std::nullopt_t Mismatch(const Item& a, const Item& b, std::string_view rule) {
    return Fail(Cat(Called(a, "one side"), " is ", a.value.shape().Text(), " but ",
                    Called(b, "the other"), " is ", b.value.shape().Text(), rule));
  }

  std::optional<Value> Array(Operands x) {
    std::vector<NodeId> elements;
    for (const Item& each : x) {
      if (each.value.rows > 0)
        return Fail(Cat("the rows of a matrix are arrays, but ", Called(each, "one of these"),
                        " is a matrix"));
      if ((each.length() == kScalar) != (x[0].length() == kScalar)) {
        return Fail(Cat("the elements of an array are numbers, but ",
                        Called(each.length() == kScalar ? x[0] : each, "one of these"),
                        " is an array"));
      }
      if (each.length() != x[0].length()) {
        return Fail(Cat("the rows of a matrix must be equally long, but one has ",
                        Counted(x[0].length(), "element"), " and another ", each.length()));
      }
      if (each.length() != kScalar && !scope_.Spend(each.length())) return std::nullopt;
      for (int i = 0; i < ElementCount(each.length()); ++i)
        elements.push_back(ElementOf(each.value, i));
    }
    const Shape shape{static_cast<int>(elements.size()),
                      x[0].length() == kScalar ? 0 : static_cast<int>(x.size())};
    return FromElements(graph_, std::move(elements), shape);
  }

  // A variable or an unknown that nothing else has sized takes the length that fits.
  void Widen(const Item& item, int length) {
    if (item.length() == kScalar && item.scalar_name >= 0) scope_.Widen(item.scalar_name, length);
  }

  std::optional<Value> MatrixProduct(const Item& a, const Item& b) {
    const int left = a.value.rows > 0 ? a.value.columns() : a.length();
    const int right = b.value.rows > 0 ? b.value.rows : b.length();
    if (left == right && left != kScalar) return Matrices(graph_, scope_).Product(a.value, b.value);
    if (left != kScalar) Widen(b, left);
    if (right != kScalar) Widen(a, right);
    return Mismatch(a, b,
                    left == kScalar || right == kScalar
                        ? "; @ takes arrays and matrices, and * multiplies by a number"
                        : "; @ needs as many columns on its left as rows on its right");
  }

  std::optional<Value> Solve(const Item& a, const Item& b) {
    const int n = a.value.rows;
    if (n == 0 || a.value.columns() != n)
      return Fail(Cat("solve needs a square matrix, but ", Called(a, "this"), " is ",
                      a.value.shape().Text()));
    if ((b.value.rows > 0 ? b.value.rows : b.length()) != n) {
      Widen(b, n);
      return Mismatch(a, b, "; solve needs as many rows in each");
    }
    bool is_singular = false;
    std::optional<Value> x = Matrices(graph_, scope_).Solve(a.value, b.value, is_singular);
    if (is_singular)
      return Fail(Cat(Called(a, "the matrix"), " is singular, so solve has no one solution"));
    return x;
  }

  // A[i, j], or the row A[i].
  std::optional<Value> Entry(Operands x) {
    const Value& a = x[0].value;
    if (a.rows == 0)
      return Fail(Cat(Called(x[0], "this"), " is ", a.shape().Text(),
                      ", not a matrix, so it takes no two indices"));
    std::array<Item, 2> at = {x[1], Item{{graph_.Index(a.columns()), a.columns()}}};
    if (x.size() > 2) at[1] = x[2];
    if (x.size() == 2 && x[1].length() != kScalar)
      return Fail("a row's index must be a number, not an array");
    for (int i = 0; i < 2; ++i) {
      const int count = i == 0 ? a.rows : a.columns();
      const auto indices = WholeNumbers(
          at[i].value.elements.empty() ? Value{at[i].value.node} : at[i].value, "an index");
      if (!indices) return std::nullopt;
      const auto outside =
          std::ranges::find_if(*indices, [&](double k) { return k < 0 || k >= count; });
      if (outside == indices->end()) continue;
      return Fail(Cat("there is no ", i == 0 ? "row " : "column ", *outside, ": ",
                      Called(x[0], "this"), " is ", a.shape().Text()));
    }
    const std::optional<Value> flat = Map(at, [&](std::span<const NodeId> k) {
      return (a.columns() * Expr{&graph_, k[0]} + Expr{&graph_, k[1]}).id;
    });
    if (!flat || flat->elements.empty()) return flat ? Subscript(x[0], *flat) : std::nullopt;
    std::vector<NodeId> entries;
    for (const NodeId index : flat->elements) {
      const std::optional<Value> entry = Subscript(x[0], {index});
      if (!entry) return std::nullopt;
      entries.push_back(entry->node);
    }
    return FromElements(graph_, std::move(entries), flat->shape());
  }

  // A count from 1, the same in every copy.
  std::optional<int> Count(const Value& value, const char* what) {
    const auto numbers = WholeNumbers(value, what);
    if (!numbers) return std::nullopt;
    if (std::ranges::min(*numbers) != std::ranges::max(*numbers))
      return Fail(Cat(what, " must be the same in every copy"));
    if (numbers->front() >= 1 && numbers->front() <= kLongestArray)
      return static_cast<int>(numbers->front());
    return Fail(Cat(what, " must be from 1 to ", kLongestArray, ", not ", numbers->front()));
  }

  std::optional<Value> Size(Operands x) {
    const Value& a = x[0].value;
    if (x.size() == 1) return Value{graph_.Constant(ElementCount(a.length))};
    const auto axis =
        graph_.AsConstant(x[1].value.elements.empty() ? x[1].value.node : x[1].value.elements[0]);
    if (axis != 0.0 && axis != 1.0) return Fail("the axis is 0 for the rows, or 1 for the columns");
    const int rows = a.rows > 0 ? a.rows : ElementCount(a.length);
    return Value{graph_.Constant(axis == 0.0 ? rows : ElementCount(a.length) / rows)};
  }

  // In a copy, this is an array of that copy's own.
  std::optional<Value> Zeros(Operands x) {
    const std::optional<int> rows = Count(x[0].value, "the length");
    const std::optional<int> columns =
        x.size() > 1 ? Count(x[1].value, "the number of columns") : 1;
    if (!rows || !columns) return std::nullopt;
    if (*rows > kLongestArray / *columns)
      return Fail(Cat("a matrix has at most ", kLongestArray, " elements"));
    const int length = *rows * *columns;
    const NodeId zero = graph_.Constant(0);
    if (!scope_.is_in_copy())
      return Value{graph_.Broadcast(zero, length), length, {}, x.size() > 1 ? *rows : 0};
    if (!scope_.Spend(length)) return std::nullopt;
    return Value{kNoNode, length, std::vector(length, zero), x.size() > 1 ? *rows : 0};
  }

  std::optional<Value> Reshape(Operands x) {
    const std::optional<int> rows = Count(x[1].value, "the length");
    const std::optional<int> columns =
        x.size() > 2 ? Count(x[2].value, "the number of columns") : 1;
    if (!rows || !columns) return std::nullopt;
    const std::int64_t length = std::int64_t{*rows} * *columns;
    Value value = x[0].value;
    if (length != ElementCount(value.length)) {
      if (length <= kLongestArray) Widen(x[0], static_cast<int>(length));
      return Fail(Cat(Called(x[0], "this"), " is ", value.shape().Text(), ", but must have ",
                      Counted(length, "element")));
    }
    if (value.length == kScalar) value = FromElements(graph_, {value.node}, {1});
    value.rows = x.size() > 2 ? *rows : 0;
    return value;
  }

  // The scope is asked about one number, which is 0 if any element is, or only if all are.
  std::optional<Value> CallOnWhole(const Function& function, Operands x) {
    const bool of_any = function.form == Function::Form::kRequire;
    std::optional<Value> whole = x[0].length() == kScalar ? x[0].value : Map(x, Op::kAbs);
    if (whole) whole = Reduce(of_any ? Op::kMin : Op::kAdd, *whole);
    const std::optional<NodeId> node =
        whole ? scope_.CallOfRun(function, {&whole->node, 1}, term_->offset) : std::nullopt;
    return node ? std::optional(Value{*node}) : std::nullopt;
  }

  std::optional<Value> CallOfRun(const Function& function, Operands x) {
    std::optional<Value> value = Map(x, [&](std::span<const NodeId> a) {
      return scope_.CallOfRun(function, a, term_->offset).value_or(kNoNode);
    });
    // Seen from outside the copies, each has a draw of its own.
    if (value && x.empty() && !scope_.is_in_copy()) value->length = graph_.size(value->node);
    return value;
  }

  // One whole number, or inside a replicated component one for each copy.
  std::optional<std::vector<double>> WholeNumbers(const Value& value, const char* what) {
    if (value.length != kScalar) return Fail(Cat(what, " must be a number, not an array"));
    if (graph_[value.node].varies) return Fail(Cat(what, " must be constant during the run"));
    std::optional<std::vector<double>> numbers = scope_.Evaluate(value.node);
    if (!numbers) return std::nullopt;
    for (const double number : *numbers) {
      if (number != std::floor(number) || std::isinf(number)) {
        return Fail(Cat(what, " must be a whole number, not ", number));
      }
    }
    return numbers;
  }

  std::optional<Value> Subscript(const Item& array, const Value& index) {
    if (array.length() == kScalar) {
      return Fail(Cat(Called(array, "this"), " is a number, not an array, so it takes no index"));
    }
    // In the `with` of a replicated child, `index` is an array, and w[index] picks for each copy.
    const bool several = index.length != kScalar && index.elements.empty();
    const auto indices = WholeNumbers(several ? Value{index.node} : index, "an index");
    if (!indices) return std::nullopt;
    for (const double i : *indices) {
      if (i >= 0 && i < array.length()) continue;
      return Fail(Cat("there is no element ", i, ": ", Called(array, "the array"),
                      " has the elements 0 to ", array.length() - 1));
    }
    const Value& x = array.value;
    if (!several && !DiffersByCopy(index))
      return Value{ElementOf(x, static_cast<int>(indices->front()))};
    if (x.elements.empty()) {
      if (index.node == graph_.Index(x.length)) return Value{x.node, index.length};
      return Value{graph_.Make(Op::kGather, {x.node, index.node}), index.length, {}, index.rows};
    }
    if (several) {
      if (!scope_.Spend(index.length)) return std::nullopt;
      Value picked{kNoNode, index.length, {}, index.rows};
      for (int i = 0; i < index.length; ++i)
        picked.elements.push_back(
            x.elements[static_cast<int>((*indices)[indices->size() == 1 ? 0 : i])]);
      return picked;
    }
    if (!scope_.Spend(std::int64_t{3} * x.length)) return std::nullopt;
    NodeId chosen = x.elements[0];
    for (int i = 1; i < x.length; ++i) {
      const NodeId is_i = graph_.Make(Op::kEqual, {index.node, graph_.Constant(i)});
      chosen = graph_.Make(Op::kSelect, {is_i, x.elements[i], chosen});
    }
    return Value{chosen};
  }

  std::optional<Value> Roll(Value x, const Value& shift) {
    if (x.rows > 0) return Fail("roll takes an array, not a matrix");
    if (x.length == kScalar && DiffersByCopy(x)) {
      return Fail(
          "a copy sees only its own value, so there is nothing to roll; pass its neighbour "
          "in, as in with: {left: roll(cells.u, 1)}");
    }
    if (DiffersByCopy(shift)) return Fail("the shift of roll must be the same in every copy");
    const auto shifts = WholeNumbers(shift, "the shift of roll");
    if (!shifts) return std::nullopt;
    if (x.length == kScalar) return x;
    const int right =
        static_cast<int>(Apply(Op::kMod, std::fmod(shifts->front(), x.length), x.length));
    if (x.elements.empty()) return Value{graph_.Roll(x.node, right), x.length};
    if (!scope_.Spend(x.length)) return std::nullopt;
    std::rotate(x.elements.begin(), x.elements.end() - right, x.elements.end());
    return x;
  }

  // `op` is kAdd, kMin or kMax.
  std::optional<Value> Reduce(Op op, const Value& x) {
    if (x.length == kScalar) return x;
    if (x.elements.empty()) {
      const Op whole = op == Op::kAdd ? Op::kSum : op == Op::kMin ? Op::kSmallest : Op::kLargest;
      return Value{graph_.Make(whole, {x.node})};
    }
    if (!scope_.Spend(x.length)) return std::nullopt;
    if (op == Op::kAdd) return Value{graph_.AddAll(x.elements)};
    return Value{Function{.form = Function::Form::kExtreme, .op = op}.Apply(graph_, x.elements)};
  }

  std::optional<Value> Call(Operands x) {
    if (scope_.Defines(term_->symbol)) {
      std::vector<Value> arguments;
      for (const Item& each : x) arguments.push_back(each.value);
      return scope_.Call(term_->symbol, arguments);
    }
    const Function* function = FindFunction(FunctionName());
    if (function == nullptr) return Fail(UnknownFunction(FunctionName(), Nearest(FunctionName())));
    if (auto fault = function->CheckCount(term_->count)) return Fail(*std::move(fault));
    switch (function->form) {
      case Function::Form::kSum:
        return Reduce(Op::kAdd, x[0].value);
      case Function::Form::kMean: {
        const std::optional<Value> sum = Reduce(Op::kAdd, x[0].value);
        if (!sum) return std::nullopt;
        const NodeId count = graph_.Constant(ElementCount(x[0].length()));
        return Value{graph_.Make(Op::kDivide, {sum->node, count})};
      }
      case Function::Form::kDot: {
        if (x[0].value.rows + x[1].value.rows > 0)
          return Fail("dot takes arrays; the product of matrices is written A @ B");
        const std::optional<Value> products = Map(x, Op::kMultiply);
        return products ? Reduce(Op::kAdd, *products) : std::nullopt;
      }
      case Function::Form::kRoll:
        return Roll(x[0].value, x[1].value);
      case Function::Form::kTranspose:
        return Matrices(graph_, scope_).Transpose(x[0].value);
      case Function::Form::kSolve:
        return Solve(x[0], x[1]);
      case Function::Form::kSize:
        return Size(x);
      case Function::Form::kRange: {
        const std::optional<int> count = Count(x[0].value, "the length");
        return count ? std::optional(Value{graph_.Index(*count), *count}) : std::nullopt;
      }
      case Function::Form::kZeros:
        return Zeros(x);
      case Function::Form::kReshape:
        return Reshape(x);
      case Function::Form::kRequire:
      case Function::Form::kVanishes:
        return CallOnWhole(*function, x);
      case Function::Form::kDelay:
      case Function::Form::kStart:
      case Function::Form::kNormal:
      case Function::Form::kUniform:
        return CallOfRun(*function, x);
      case Function::Form::kExtreme:
        if (x.size() == 1) return Reduce(function->op, x[0].value);
        [[fallthrough]];
      default:
        return Map(x, [&](std::span<const NodeId> a) { return function->Apply(graph_, a); });
    }
  }

  Graph& graph_;
  const Syntax& syntax_;
  Scope& scope_;
  const Term* term_ = nullptr;
  std::vector<Item> stack_;
};

// Names that stand for nodes, and no functions but the language's.
class NodeScope final : public Scope {
 public:
  NodeScope(const Graph& graph, const Syntax& syntax, std::vector<NodeId> nodes)
      : graph_(graph), syntax_(syntax), nodes_(std::move(nodes)) {}

  std::optional<Value> Read(int name) override {
    return Value{nodes_[name], graph_.size(nodes_[name])};
  }
  std::string Describe(int name) override { return syntax_.names[name].name; }
  bool Defines(int /*function*/) override { return false; }
  std::optional<Value> Call(int /*function*/, std::span<const Value> /*arguments*/) override {
    return std::nullopt;
  }
  std::optional<std::vector<double>> Evaluate(NodeId node) override {
    if (const std::optional<double> number = graph_.AsConstant(node)) return std::vector{*number};
    Report({0, "an index or shift must be a number"});
    return std::nullopt;
  }
  bool Spend(std::int64_t nodes) override {
    constexpr std::int64_t kMostNodes = 100'000;
    if ((spent_ += nodes) > kMostNodes) Report({0, "the expression is too large"});
    return spent_ <= kMostNodes;
  }
  void Report(Fault fault) override { fault_ = std::move(fault); }

  const Fault& fault() const { return fault_; }

 private:
  const Graph& graph_;
  const Syntax& syntax_;
  std::vector<NodeId> nodes_;
  std::int64_t spent_ = 0;
  Fault fault_;
};

}  // namespace

std::string Shape::Text() const {
  if (rows > 0) return Cat("a ", rows, " by ", length / rows, " matrix");
  return length == kScalar ? "a single number" : "an array of " + Counted(length, "element");
}

NodeId ElementOf(Graph& graph, const Value& value, int i) {
  if (value.length == kScalar) return value.node;
  return value.elements.empty() ? graph.Element(value.node, i) : value.elements[i];
}

Value FromElements(Graph& graph, std::vector<NodeId> elements, Shape shape) {
  if (shape.length == kScalar) return {elements[0]};
  if (std::ranges::any_of(elements, [&](NodeId id) { return graph.size(id) != kScalar; }))
    return {kNoNode, shape.length, std::move(elements), shape.rows};
  return {graph.Make(Op::kArray, elements), shape.length, {}, shape.rows};
}

bool Scope::SolveLinear(std::span<const NodeId> /*a*/, std::span<NodeId> /*b*/) {
  Report({0, "only a model can solve with so large a matrix"});
  return false;
}

std::optional<NodeId> Scope::CallOfRun(const Function& function, std::span<const NodeId> /*x*/,
                                       int offset) {
  Report({offset, Cat(function.name, " can be used only in a model")});
  return std::nullopt;
}

std::optional<Value> Build(Graph& graph, const Syntax& syntax, Scope& scope) {
  return Builder(graph, syntax, scope).Run();
}

Value LookUp(Graph& graph, int table, const Value& x) {
  Value result = x;
  if (x.elements.empty()) result.node = graph.Lookup(table, x.node);
  for (NodeId& element : result.elements) element = graph.Lookup(table, element);
  return result;
}

std::optional<double> ConstantValue(const Syntax& syntax) {
  if (!syntax.names.empty()) return std::nullopt;
  Graph graph;
  NodeScope scope(graph, syntax, {});
  const std::optional<Value> value = Build(graph, syntax, scope);
  if (!value || value->length != kScalar) return std::nullopt;
  const std::optional<double> number = graph.AsConstant(value->node);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

absl::StatusOr<NodeId> BuildText(Graph& graph, std::string_view text,
                                 const std::function<NodeId(std::string_view name)>& resolve,
                                 std::span<const std::string> known_names) {
  const auto refuse = [text](const Fault& fault) {
    return absl::InvalidArgumentError(Cat("in ", Quoted(text), " at character ",
                                          CountCharacters(text.substr(0, fault.offset)) + 1, ": ",
                                          fault.message));
  };
  const std::variant<Syntax, Fault> parsed = Parse(text);
  if (const auto* fault = std::get_if<Fault>(&parsed)) return refuse(*fault);
  const auto& syntax = std::get<Syntax>(parsed);
  std::vector<NodeId> nodes;
  for (const auto& [name, offset] : syntax.names) {
    nodes.push_back(resolve(name));
    if (nodes.back() != kNoNode) continue;
    return refuse({offset, Cat("unknown name ", Quoted(name),
                               Nearest(name).ConsiderAll(known_names).Hint())});
  }
  NodeScope scope(graph, syntax, std::move(nodes));
  const std::optional<Value> value = Build(graph, syntax, scope);
  if (!value) return refuse(scope.fault());
  return value->node;
}

}  // namespace malkus::expr
