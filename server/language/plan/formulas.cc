#include "server/language/plan/formulas.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "server/base/poll.h"
#include "server/engine/expr/syntax/build.h"
#include "server/engine/expr/syntax/functions.h"
#include "server/engine/expr/syntax/tokens.h"

namespace malkus::language {
namespace {

constexpr std::size_t kLongestName = 200;  // Bytes.

}  // namespace

Formula& FormulaMaker::Make(const v1::Definition& definition, Owner owner) {
  base::Poll();
  if (definition.has_expression()) return Make(definition.expression(), owner);
  Formula& formula = plans_.formulas.emplace_back(Formula{.place = {&definition}, .plain = true});
  formula.is_array = definition.has_array();
  if (definition.has_number()) formula.numbers = {definition.number()};
  formula.numbers.insert(formula.numbers.end(), definition.array().values().begin(),
                         definition.array().values().end());
  for (const double number : formula.numbers) formula.syntax.terms.push_back({.number = number});
  if (formula.is_array) {
    formula.syntax.terms.push_back(
        {expr::Term::Kind::kArray, static_cast<int>(formula.numbers.size())});
  }
  const auto is_finite = [](double number) { return std::isfinite(number); };
  if (formula.numbers.empty() || !std::ranges::all_of(formula.numbers, is_finite)) {
    formula.valid = false;
    const bool digits = !definition.name().empty() && absl::ascii_isdigit(definition.name()[0]);
    diagnostics_.Error(
        {formula.numbers.empty() ? static_cast<const void*>(&definition.name()) : &definition},
        owner.path(),
        !formula.numbers.empty() ? "a number must be finite"
        : formula.is_array       ? "an array needs at least one element"
        : digits                 ? "no value is given; a decimal point is written \".\""
                                 : "no value is given");
  }
  return Finish(formula, owner);
}

Formula& FormulaMaker::Make(const std::string& text, Owner owner, std::size_t begin,
                            std::size_t end) {
  Formula& formula = plans_.formulas.emplace_back(Formula{.place = {&text, text}, .valid = false});
  if (diagnostics_.halted()) return formula;
  const base::Limits& limits = diagnostics_.limits();
  auto parsed = expr::Parse(std::string(begin, ' ').append(text, begin, end - begin),
                            static_cast<int>(limits.expression_depth), limits.expression_nodes);
  if (auto* fault = std::get_if<expr::Fault>(&parsed)) {
    diagnostics_.Error(formula.At(fault->offset), owner.path(), fault->message);
    return formula;
  }
  formula.valid = true;
  formula.syntax = std::get<expr::Syntax>(std::move(parsed));
  formula.names.resize(formula.syntax.names.size());
  BindCalls(formula, owner);
  const auto is_builtin = [](const Callee& callee) {
    return callee.kind == Callee::Kind::kBuiltin;
  };
  if (auto numbers = expr::AsNumbers(formula.syntax)) {
    formula.numbers = *std::move(numbers);
    formula.plain = formula.is_array = true;
  } else if (auto entries = expr::AsMatrix(formula.syntax)) {
    formula.numbers = *std::move(entries);
    formula.plain = formula.is_array = true;
    formula.rows = formula.syntax.terms.back().count;
  } else if (formula.valid && std::ranges::all_of(formula.callees, is_builtin)) {
    if (const auto number = expr::ConstantValue(formula.syntax)) formula.numbers = {*number};
    formula.plain = expr::AsNumber(formula.syntax).has_value();
  }
  return Finish(formula, owner);
}

Formula& FormulaMaker::Name(const std::string& source) {
  return plans_.formulas.emplace_back(
      Formula{.place = {&source, source},
              .syntax = {.terms = {{expr::Term::Kind::kName}}, .names = {{source}}},
              .names = {Reference{}},
              .nodes = 1});
}

void FormulaMaker::CountNodes(Formula& formula) const {
  std::int64_t nodes = std::ssize(formula.syntax.terms);
  for (const expr::Term& term : formula.syntax.terms) {
    if (term.kind != expr::Term::Kind::kCall) continue;
    const Callee callee = formula.callees[term.symbol];
    if (callee.kind != Callee::Kind::kFunction) continue;
    const Formula* body = module_.functions[callee.number].body;
    nodes = std::min(kHuge, nodes + (body == nullptr ? 0 : body->nodes));
  }
  formula.nodes = nodes;
}

void FormulaMaker::BindCalls(Formula& formula, Owner owner) {
  const auto fail = [&](int offset, const std::string& message) {
    diagnostics_.Error(formula.At(offset), owner.path(), message);
    formula.valid = false;
  };
  for (const auto& [name, offset] : formula.syntax.functions) {
    const auto own = module_.callees.find(name);
    formula.callees.push_back(own == module_.callees.end() ? Callee{} : own->second);
    if (own != module_.callees.end() || expr::FindFunction(name) != nullptr) continue;
    formula.valid = false;
    if (module_.incomplete || diagnostics_.halted()) continue;
    Nearest nearest(name);
    for (const FunctionPlan& function : module_.functions) nearest.Consider(function.name);
    for (const v1::Table& table : module_.model->tables()) nearest.Consider(table.name());
    fail(offset, expr::UnknownFunction(name, nearest));
  }
  for (const expr::Term& term : formula.syntax.terms) {
    if (term.kind != expr::Term::Kind::kCall) continue;
    const std::string& name = formula.syntax.functions[term.symbol].name;
    const Callee callee = formula.callees[term.symbol];
    expr::Function own{.name = name};
    if (callee.kind == Callee::Kind::kFunction) {
      own.fewest_arguments = own.most_arguments =
          static_cast<int>(module_.functions[callee.number].arguments.size());
    }
    if (callee.kind == Callee::Kind::kTable) {
      const v1::Table* table = module_.tables[callee.number];
      own.fewest_arguments = table == nullptr || table->z().empty() ? 1 : 2;
      own.most_arguments = table == nullptr ? 2 : own.fewest_arguments;
    }
    const expr::Function* function =
        callee.kind == Callee::Kind::kBuiltin ? expr::FindFunction(name) : &own;
    if (function == nullptr) continue;
    if (auto fault = function->CheckCount(term.count)) {
      formula.valid = false;
      if (!diagnostics_.halted()) fail(term.offset, *fault);
    }
  }
}

Formula& FormulaMaker::Finish(Formula& formula, Owner owner) {
  CountNodes(formula);
  plans_.terms += std::ssize(formula.syntax.terms);
  if (plans_.terms > diagnostics_.limits().expression_nodes && !diagnostics_.halted()) {
    diagnostics_.Error(formula.place, owner.path(),
                       diagnostics_.OverLimit(Limit::kNodes, "the number of expression nodes"));
  }
  return formula;
}

bool CheckName(const std::string& name, std::string_view what, std::string_view path,
               Diagnostics& diagnostics) {
  if (name.size() <= kLongestName && expr::IsName(name)) return true;
  std::string reason = expr::PastedCharacterAdvice(name);
  if (name.size() > kLongestName) {
    reason = Cat("a name has at most ", kLongestName, " bytes");
  } else if (!name.empty() && expr::WordLength(name) == name.size()) {
    reason = "it is a word of the expression language";
  } else if (name.find(':') != std::string::npos) {
    reason = "a colon needs a space after it";
  } else if (!name.empty() && std::ranges::all_of(name, absl::ascii_isdigit)) {
    reason = "a decimal point is written \".\", and an array [1, 2]";
  } else if (name.ends_with("'") || name.ends_with("/dt")) {
    reason = "under odes, the key is the variable alone, as in x: -k*x";
  } else if (reason.empty()) {
    reason = "a name has letters, digits and _, and does not start with a digit";
  }
  diagnostics.Error({&name}, path,
                    Cat(Quoted(name), " cannot be the name of ", what, ": ", reason));
  return false;
}

bool CheckComponentName(const std::string& name, const void* component, std::string_view path,
                        Diagnostics& diagnostics) {
  if (!name.empty() && name.size() <= kLongestName && name.find_first_of(".,=[]\"") == name.npos &&
      std::ranges::none_of(name, absl::ascii_iscntrl) && name.front() != ' ' &&
      name.back() != ' ') {
    return true;
  }
  diagnostics.Error({name.empty() ? component : &name}, path,
                    Cat(Quoted(name), " cannot be the name of a component: a name has 1 to ",
                        kLongestName, " bytes, and none of . , = [ ] \""));
  return false;
}

std::string_view Article(Port::Kind kind) {
  static constexpr std::string_view kWords[] = {"an input", "an output", "a variable",
                                                "a parameter"};
  return kWords[static_cast<int>(kind)];
}

}  // namespace malkus::language
