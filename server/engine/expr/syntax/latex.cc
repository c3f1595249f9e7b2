#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "server/engine/expr/syntax/fragments.h"
#include "server/engine/expr/syntax/print.h"

namespace malkus::expr {
namespace {

// pdfLaTeX reads no Greek, so the letters are given by their commands.
constexpr auto kGreek = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"alpha", "α"},  {"beta", "β"},  {"gamma", "γ"},  {"delta", "δ"}, {"epsilon", "ε"},
    {"zeta", "ζ"},   {"eta", "η"},   {"theta", "θ"},  {"iota", "ι"},  {"kappa", "κ"},
    {"lambda", "λ"}, {"mu", "μ"},    {"mu", "µ"},     {"nu", "ν"},    {"xi", "ξ"},
    {"pi", "π"},     {"rho", "ρ"},   {"sigma", "σ"},  {"tau", "τ"},   {"upsilon", "υ"},
    {"phi", "φ"},    {"chi", "χ"},   {"psi", "ψ"},    {"omega", "ω"}, {"Gamma", "Γ"},
    {"Delta", "Δ"},  {"Theta", "Θ"}, {"Lambda", "Λ"}, {"Xi", "Ξ"},    {"Pi", "Π"},
    {"Sigma", "Σ"},  {"Phi", "Φ"},   {"Psi", "Ψ"},    {"Omega", "Ω"},
});

std::string LatexWord(std::string_view word) {
  for (const auto& [command, letter] : kGreek) {
    if (word == command || word == letter) return Cat("\\", command);
  }
  const bool digits = std::ranges::all_of(word, absl::ascii_isdigit);
  if (digits || (word.size() == 1 && absl::ascii_isalpha(word[0]))) return std::string(word);
  return Cat("\\text{", LatexEscape(word), "}");
}

Fragment LatexNumber(double number) {
  const std::string text = NumberText(number);
  const std::size_t e = text.find('e');
  if (e == std::string::npos) return {text, number < 0 ? Binding::kSign : Binding::kAtom};
  const std::string power = Cat("10^{", std::stoi(text.substr(e + 1)), "}");
  if (text.starts_with("1e")) return {power, Binding::kPower};
  return {Cat(text.substr(0, e), " \\times ", power), Binding::kProduct};
}

std::string Fenced(std::string_view text) { return Cat("\\left(", text, "\\right)"); }

std::string FencedIf(Fragment& fragment, bool needed) {
  return needed ? Fenced(fragment.text) : std::move(fragment.text);
}

std::string LatexCall(std::string_view name, std::span<Fragment> x) {
  const auto cases = [](std::string_view rows) {
    return Cat("\\begin{cases} ", rows, " \\end{cases}");
  };
  if (name == "Piecewise") return cases(Join(x, " \\\\{} "));
  if ((name == "if" || name == "ITE") && x.size() == 3) {
    return cases(Cat(x[1].text, " & \\text{if } ", x[0].text, " \\\\{} ", x[2].text,
                     " & \\text{otherwise}"));
  }
  if (x.size() == 1) {
    const std::string& a = x[0].text;
    if (name == "sqrt") return Cat("\\sqrt{", a, "}");
    if (name == "abs" || name == "Abs") return Cat("\\left|", a, "\\right|");
    if (name == "floor") return Cat("\\left\\lfloor ", a, "\\right\\rfloor");
    if (name == "ceil" || name == "ceiling") return Cat("\\left\\lceil ", a, "\\right\\rceil");
  }
  return Cat("\\operatorname{\\text{", LatexEscape(name), "}}", Fenced(Join(x, ", ")));
}

constexpr int kRowOfMatrix = -1;

// For each term that is an array of arrays, the length of the longest. Those get kRowOfMatrix.
std::vector<int> ColumnsOfMatrices(const Syntax& syntax) {
  std::vector<int> columns(syntax.terms.size());
  std::vector<std::size_t> stack;
  const auto is_row = [&](std::size_t i) {
    return syntax.terms[i].kind == Term::Kind::kArray && columns[i] == 0;
  };
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::span<const std::size_t> operands = std::span(stack).last(syntax.terms[i].count);
    if (is_row(i) && std::ranges::all_of(operands, is_row)) {
      for (const std::size_t row : operands) {
        columns[i] = std::max(columns[i], syntax.terms[row].count);
        columns[row] = kRowOfMatrix;
      }
    }
    stack.resize(stack.size() - operands.size());
    stack.push_back(i);
  }
  return columns;
}

std::string LatexArray(int columns, std::span<const Fragment> x) {
  if (columns == kRowOfMatrix) return Join(x, " & ");
  if (columns == 0) return Cat("\\left[", Join(x, ", "), "\\right]");
  return Cat("\\left[\\begin{array}{", std::string(columns, 'c'), "} ", Join(x, " \\\\{} "),
             " \\end{array}\\right]");
}

Fragment LatexInfix(const Infix& infix, Fragment& left, Fragment& right) {
  if (infix.kind == Term::Kind::kDivide && left.text.size() < 4096) {
    // A fraction needs brackets only as the base of a power.
    return {Cat("\\frac{", left.text, "}{", right.text, "}"), Binding::kPower};
  }
  std::string text = FencedIf(left, LeftNeedsBrackets(infix, left));
  if (infix.kind == Term::Kind::kPower)
    return {Cat("{", text, "}^{", right.text, "}"), infix.binding};
  const std::string second = FencedIf(right, RightNeedsBrackets(infix, right));
  // Side by side, two numbers or two words would read as one.
  const std::string_view start = std::string_view(second).substr(second.find_first_not_of('{'));
  const bool needs_dot = absl::ascii_isdigit(start[0]) || start.starts_with("\\text") ||
                         start.starts_with("\\operatorname");
  const bool is_product =
      infix.kind == Term::Kind::kMultiply || infix.kind == Term::Kind::kMatrixProduct;
  text += Cat(is_product && needs_dot ? " \\cdot " : infix.latex, second);
  return {std::move(text), infix.binding};
}

}  // namespace

std::string LatexEscape(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const std::string_view character =
        text.substr(0, std::max<std::size_t>(1, SkipCharacters(text, 1)));
    text.remove_prefix(character.size());
    const auto* greek =
        std::ranges::find_if(kGreek, [&](const auto& each) { return each.second == character; });
    if (greek != kGreek.end()) {
      escaped += Cat("\\ensuremath{\\", greek->first, "}");
    } else if (character == "\\") {
      escaped += "\\textbackslash{}";
    } else if (character == "^" || character == "~") {
      escaped += Cat("\\", character, "{}");
    } else if (character == "<" || character == ">" || character == "|") {
      escaped += Cat("\\ensuremath{", character, "}");
    } else if (character.find_first_of("#$%&_{}") == 0) {
      escaped += Cat("\\", character);
    } else {
      escaped += absl::ascii_iscntrl(character[0]) ? " " : character;
    }
  }
  return escaped;
}

// wheel.moment_x becomes wheel.moment with the subscript x.
std::string LatexName(std::string_view name) {
  const std::size_t port = name.rfind('.') + 1;
  std::string latex = port == 0 ? "" : Cat("\\text{", LatexEscape(name.substr(0, port)), "}");
  name.remove_prefix(port);
  const std::size_t bar = name.find('_');
  if (bar == 0 || bar >= name.size() - 1) return latex + LatexWord(name);
  return Cat(latex, LatexWord(name.substr(0, bar)), "_{", LatexWord(name.substr(bar + 1)), "}");
}

std::string LatexRate(std::string_view latex, std::string_view time) {
  return Cat("\\frac{\\mathrm{d}\\,", latex, "}{\\mathrm{d}", LatexName(time), "}");
}

std::string LatexNext(std::string_view latex) { return Cat("{", latex, "}^{+}"); }

std::string ToLatex(const Syntax& syntax, std::span<const std::string> names) {
  const std::vector<int> columns = ColumnsOfMatrices(syntax);
  return LayOut(syntax, [&](const Term& term, std::span<Fragment> x) -> Fragment {
    switch (term.kind) {
      case Term::Kind::kNumber:
        return LatexNumber(term.number);
      case Term::Kind::kPi:
        return {"\\pi"};
      case Term::Kind::kTruth:
        return {term.number != 0 ? "\\text{true}" : "\\text{false}"};
      case Term::Kind::kName:
        return {LatexName(names.empty() ? syntax.names[term.symbol].name : names[term.symbol])};
      case Term::Kind::kCall:
        return {LatexCall(syntax.functions[term.symbol].name, x)};
      case Term::Kind::kArray:
        return {LatexArray(columns[&term - syntax.terms.data()], x)};
      case Term::Kind::kPair:
        return {Cat(x[0].text, x[1].text == "\\text{true}" ? " & \\text{otherwise}"
                                                           : " & \\text{if } " + x[1].text)};
      case Term::Kind::kSubscript: {
        std::string text = FencedIf(x[0], x[0].binding < Binding::kAtom);
        text += Cat("[", x[1].text, term.count == 3 ? ", " + x[2].text : "", "]");
        return {std::move(text)};
      }
      case Term::Kind::kNegate:
        return {"-" + FencedIf(x[0], x[0].binding <= Binding::kSign), Binding::kSign};
      case Term::Kind::kNot:
        return {"\\lnot " + FencedIf(x[0], x[0].binding < Binding::kAtom), Binding::kNot};
      default:
        return LatexInfix(InfixOf(term.kind), x[0], x[1]);
    }
  });
}

}  // namespace malkus::expr
