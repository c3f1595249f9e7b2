#include "server/engine/expr/syntax/syntax.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "server/base/poll.h"
#include "server/engine/expr/syntax/operators.h"
#include "server/engine/expr/syntax/tokens.h"
#include "server/engine/expr/text.h"

namespace malkus::expr {
namespace {

using Kind = Term::Kind;

// Precedence climbing. Each function returns false once `fault_` is set.
class Parser {
 public:
  Parser(std::string_view text, int max_depth, std::int64_t max_terms)
      : tokens_(text), max_depth_(max_depth), max_terms_(max_terms) {}

  std::variant<Syntax, Fault> Run() && {
    Advance();
    if (token_.kind == Token::Kind::kEnd) return Fault{0, "the expression is empty"};
    if (Expression(Binding::kOr) && (token_.kind == Token::Kind::kEnd || Unexpected())) {
      return std::move(syntax_);
    }
    return std::move(fault_);
  }

 private:
  using SymbolNumbers = absl::flat_hash_map<std::string_view, int>;

  void Advance() {
    previous_ = token_.text;
    token_ = tokens_.Next();
  }
  bool At(std::string_view text) const { return token_.text == text; }
  bool Take(std::string_view text) {
    if (!At(text)) return false;
    Advance();
    return true;
  }
  bool Fail(int offset, std::string message) {
    fault_ = {offset, std::move(message)};
    return false;
  }
  bool Emit(Term term) {
    base::Poll();
    if (std::ssize(syntax_.terms) >= max_terms_) {
      return Fail(term.offset, Cat("the size of the expression is over the server's limit of ",
                                   max_terms_, " (--max-expression-nodes)"));
    }
    syntax_.terms.push_back(term);
    return true;
  }
  static int Number(std::string_view name, int offset, SymbolNumbers& numbers,
                    std::vector<Symbol>& symbols) {
    const auto [entry, added] = numbers.try_emplace(name, static_cast<int>(symbols.size()));
    if (added) symbols.push_back({std::string(name), offset});
    return entry->second;
  }

  // The token cannot follow a complete operand.
  bool Unexpected() {
    if (token_.kind == Token::Kind::kFault) return Fail(token_.offset, token_.fault);
    if (At(")") || At("]")) return Fail(token_.offset, Cat(Quoted(token_.text), " closes nothing"));
    if (At(",")) {
      return Fail(token_.offset,
                  "unexpected comma; a decimal point is written \".\", and an array [1, 2]");
    }
    if (At("if")) return Fail(token_.offset, "write a choice as if(condition, a, b)");
    return Fail(token_.offset, Cat("an operator is missing between ", Quoted(previous_), " and ",
                                   Quoted(token_.text), "; a product is written with \"*\""));
  }

  bool Close(std::string_view bracket, int opened_at) {
    if (Take(bracket)) return true;
    if (token_.kind != Token::Kind::kEnd && !At(")") && !At("]")) return Unexpected();
    return Fail(opened_at, Cat("this bracket has no closing ", Quoted(bracket)));
  }

  const Infix* InfixHere() const {
    const std::string_view text = At("&") ? "and" : At("|") ? "or" : token_.text;
    const auto* found = std::ranges::find(kInfixes, text, &Infix::text);
    return found == kInfixes.end() ? nullptr : found;
  }

  bool Nested(Binding loosest) {
    if (++depth_ > max_depth_) {
      return Fail(token_.offset, Cat("the nesting of the expression is over the server's limit of ",
                                     max_depth_, " (--max-expression-depth)"));
    }
    const bool parsed = Expression(loosest);
    --depth_;
    return parsed;
  }

  bool Expression(Binding loosest) {
    if (!Operand()) return false;
    bool compared = false;
    for (const Infix* infix = InfixHere(); infix != nullptr && infix->binding >= loosest;
         infix = InfixHere()) {
      const int offset = token_.offset;
      if (std::exchange(compared, infix->binding == Binding::kComparison) && compared) {
        return Fail(offset, "comparisons do not chain; write a < b and b < c");
      }
      Advance();
      const bool parsed = infix->kind == Kind::kPower ? Nested(Binding::kSign)
                                                      : Expression(Tighter(infix->binding));
      if (!parsed || !Emit({.kind = infix->kind, .count = 2, .offset = offset})) return false;
    }
    return true;
  }

  bool Operand() {
    const int offset = token_.offset;
    const auto prefix = [&](Kind kind, Binding binding) {
      return Nested(binding) && Emit({.kind = kind, .count = 1, .offset = offset});
    };
    if (Take("-")) return prefix(Kind::kNegate, Binding::kSign);
    if (Take("~")) return prefix(Kind::kNot, Binding::kSign);
    if (Take("not")) return prefix(Kind::kNot, Binding::kNot);
    if (Take("+")) return Nested(Binding::kSign);
    if (!Atom()) return false;
    for (int bracket = token_.offset; Take("["); bracket = token_.offset) {
      if (!Nested(Binding::kOr)) return false;
      const bool has_column = Take(",");
      if ((has_column && !Nested(Binding::kOr)) || !Close("]", bracket) ||
          !Emit({.kind = Kind::kSubscript, .count = has_column ? 3 : 2, .offset = bracket})) {
        return false;
      }
    }
    return true;
  }

  bool Atom() {
    const int offset = token_.offset;
    const std::string_view text = token_.text;
    if (token_.kind == Token::Kind::kNumber) {
      const double number = token_.number;
      Advance();
      return Emit({.offset = offset, .number = number});
    }
    if (Take("(")) return Nested(Binding::kOr) && Close(")", offset);
    if (Take("[")) {
      Term array{.kind = Kind::kArray, .offset = offset};
      if (At("]")) return Fail(offset, "an array needs at least one element");
      return List("]", offset, /*pairs=*/false, array.count) && Emit(array);
    }
    if (Take("pi")) return Emit({.kind = Kind::kPi, .offset = offset});
    if (Take("true") || Take("True"))
      return Emit({.kind = Kind::kTruth, .offset = offset, .number = 1});
    if (Take("false") || Take("False")) return Emit({.kind = Kind::kTruth, .offset = offset});
    if (token_.kind != Token::Kind::kName || At("and") || At("or")) return MissingOperand();
    Advance();
    const int bracket = token_.offset;
    if (!Take("(")) {
      return Emit({Kind::kName, 0, Number(text, offset, name_numbers_, syntax_.names), offset});
    }
    Term call{Kind::kCall, 0, Number(text, offset, function_numbers_, syntax_.functions), offset};
    return List(")", bracket, text == "Piecewise", call.count) && Emit(call);
  }

  bool MissingOperand() {
    if (token_.kind == Token::Kind::kFault) return Fail(token_.offset, token_.fault);
    if (token_.kind == Token::Kind::kEnd) {
      return Fail(token_.offset, Cat("the expression ends after ", Quoted(previous_)));
    }
    return Fail(token_.offset,
                Cat("expected a number, a name or a bracket, not ", Quoted(token_.text)));
  }

  bool List(std::string_view closer, int opened_at, bool pairs, int& count) {
    while (!At(closer)) {
      if (!(pairs ? Pair() : Nested(Binding::kOr))) return false;
      ++count;
      if (!Take(",")) break;
    }
    return Close(closer, opened_at);
  }

  bool Pair() {
    const int offset = token_.offset;
    int count = 0;
    if (Take("(") && !List(")", offset, /*pairs=*/false, count)) return false;
    if (count != 2) return Fail(offset, "each argument of Piecewise is a pair (value, condition)");
    return Emit({.kind = Kind::kPair, .count = 2, .offset = offset});
  }

  Tokens tokens_;
  Token token_;
  std::string_view previous_;
  int max_depth_;
  std::int64_t max_terms_;
  int depth_ = 0;
  Syntax syntax_;
  SymbolNumbers name_numbers_;
  SymbolNumbers function_numbers_;
  Fault fault_;
};

// The values of terms that are only numbers and their signs.
std::optional<std::vector<double>> SignedNumbers(std::span<const Term> terms) {
  std::vector<double> numbers;
  for (const Term& term : terms) {
    if (term.kind == Kind::kNumber) {
      numbers.push_back(term.number);
    } else if (term.kind == Kind::kNegate && !numbers.empty()) {
      numbers.back() = -numbers.back();
    } else {
      return std::nullopt;
    }
  }
  return numbers;
}

}  // namespace

std::variant<Syntax, Fault> Parse(std::string_view text, int max_depth, std::int64_t max_terms) {
  return Parser(text, max_depth, max_terms).Run();
}

bool IsName(std::string_view text) {
  static constexpr auto kWords = std::to_array<std::string_view>(
      {"and", "or", "not", "true", "false", "True", "False", "pi", "Piecewise"});
  return !text.empty() && WordLength(text) == text.size() &&
         std::ranges::find(kWords, text) == kWords.end();
}

std::optional<double> AsNumber(const Syntax& syntax) {
  const auto numbers = SignedNumbers(syntax.terms);
  return numbers && !numbers->empty() ? std::optional(numbers->front()) : std::nullopt;
}

std::optional<std::vector<double>> AsNumbers(const Syntax& syntax) {
  if (syntax.terms.empty() || syntax.terms.back().kind != Kind::kArray) return std::nullopt;
  return SignedNumbers(std::span(syntax.terms).first(syntax.terms.size() - 1));
}

std::optional<std::vector<double>> AsMatrix(const Syntax& syntax) {
  std::span<const Term> rest = syntax.terms;
  if (rest.empty() || rest.back().kind != Kind::kArray) return std::nullopt;
  std::vector<double> all;
  int rows = 0;
  for (; rest.size() > 1; ++rows) {
    const auto length = std::ranges::find(rest, Kind::kArray, &Term::kind) - rest.begin();
    if (length + 1 == std::ssize(rest)) return std::nullopt;
    const auto row = SignedNumbers(rest.first(length));
    if (!row || length == 0 || rest[0].kind != Kind::kNumber ||
        std::ssize(*row) != rest[length].count || all.size() != rows * row->size()) {
      return std::nullopt;
    }
    all.insert(all.end(), row->begin(), row->end());
    rest = rest.subspan(length + 1);
  }
  return rows == rest[0].count ? std::optional(all) : std::nullopt;
}

}  // namespace malkus::expr
