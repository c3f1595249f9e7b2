#include "server/engine/expr/syntax/tokens.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "server/engine/expr/text.h"

namespace malkus::expr {
namespace {

struct Character {
  char32_t code = 0;
  std::size_t length = 0;
};

constexpr char32_t kReplacement = 0xFFFD;

Character FirstCharacter(std::string_view text) {
  if (text.empty()) return {};
  Character first;
  U8_NEXT_OR_FFFD(text, first.length, text.size(), first.code);
  return first;
}

bool IsSubscriptDigit(char32_t code) { return code >= 0x2080 && code <= 0x2089; }

// Beyond ASCII, the blocks of Unicode that hold scripts, combining marks and mathematical letters.
bool IsLetter(char32_t code) {
  if (code < 0x80) return absl::ascii_isalpha(code) || code == '_';
  static constexpr auto kLetters =
      std::to_array<std::pair<char32_t, char32_t>>({{0xB5, 0xB5},
                                                    {0xC0, 0xD6},
                                                    {0xD8, 0xF6},
                                                    {0xF8, 0x2AF},
                                                    {0x300, 0x37D},
                                                    {0x37F, 0x167F},
                                                    {0x1681, 0x1FFF},
                                                    {0x2090, 0x209C},
                                                    {0x2102, 0x2115},
                                                    {0x2118, 0x211D},
                                                    {0x2124, 0x2138},
                                                    {0x2C00, 0x2DFF},
                                                    {0x3041, 0xD7FF},
                                                    {0xF900, 0xFDFF},
                                                    {0x1D400, 0x1D7CB},
                                                    {0x20000, 0x323AF}});
  return std::ranges::any_of(
      kLetters, [code](const auto& range) { return code >= range.first && code <= range.second; });
}

bool IsSpace(char32_t code) {
  if (code < 0x80) return absl::ascii_isspace(code);
  return code == 0xA0 || (code >= 0x2000 && code <= 0x200B) || code == 0x202F || code == 0x3000 ||
         code == 0xFEFF;
}

bool IsDigitAt(std::string_view text, std::size_t at) {
  return at < text.size() && absl::ascii_isdigit(text[at]);
}

// Longer spellings come before their prefixes.
constexpr auto kSymbolSpellings = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"**", "**"}, {"*", "*"}, {"+", "+"},  {"-", "-"},   {"(", "("},   {")", ")"},
     {"/", "/"},   {",", ","}, {"^", "**"}, {"<=", "<="}, {">=", ">="}, {"==", "=="},
     {"!=", "!="}, {"<", "<"}, {">", ">"},  {"[", "["},   {"]", "]"},   {"&", "&"},
     {"|", "|"},   {"~", "~"}, {"−", "-"},  {"–", "-"},   {"×", "*"},   {"·", "*"},
     {"⋅", "*"},   {"÷", "/"}, {"≤", "<="}, {"≥", ">="},  {"≠", "!="},  {"@", "@"}});

Token FaultAt(std::size_t offset, std::string message) {
  return {
      .kind = Token::Kind::kFault, .offset = static_cast<int>(offset), .fault = std::move(message)};
}

std::string StrayCharacter(std::string_view text) {
  const Character first = FirstCharacter(text);
  const std::string_view stray = text.substr(0, first.length);
  if (std::string advice = PastedCharacterAdvice(stray); !advice.empty()) return advice;
  switch (first.code) {
    case '=':
      return "\"=\" is no operator; write \"==\" to compare, and give only the right-hand side of "
             "an equation";
    case '%':
      return "\"%\" is no operator; write mod(a, b)";
    case '!':
      return "\"!\" is no operator; write \"not\"";
    case '?':
    case ':':
      return Cat(Quoted(stray), " is no operator; write if(condition, a, b) to choose");
    case '{':
    case '}':
      return "braces do not group; write round brackets";
    case kReplacement:
      return "a byte that is not UTF-8";
    default:
      return Cat("unexpected character ", Quoted(stray),
                 first.code < 0x80 ? "" : absl::StrFormat(" (U+%04X)", std::uint32_t{first.code}));
  }
}

}  // namespace

std::size_t WordLength(std::string_view text) {
  std::size_t length = 0;
  for (;;) {
    const Character next = FirstCharacter(text.substr(length));
    const bool digit = IsDigitAt(text, length) || IsSubscriptDigit(next.code);
    if (!IsLetter(next.code) && !(digit && length > 0)) return length;
    length += next.length;
  }
}

std::string PastedCharacterAdvice(std::string_view text) {
  const auto holds = [text](std::initializer_list<std::string_view> characters) {
    const auto* found = std::ranges::find_if(
        characters, [text](std::string_view each) { return text.find(each) != text.npos; });
    return found == characters.end() ? "" : *found;
  };
  if (const std::string_view quote = holds({"“", "”", "„", "‘", "’", "«", "»"}); !quote.empty()) {
    return Cat(quote, " is a typographic quote; write a straight quote (\") or none");
  }
  if (const std::string_view power = holds({"²", "³", "¹", "⁻"}); !power.empty()) {
    return Cat(power, " is a superscript; write a power as x**2");
  }
  if (const std::string_view dash = holds({"—", "–", "−"}); !dash.empty()) {
    return Cat(dash, " is a Unicode dash or minus; write a plain hyphen (-)");
  }
  return "";
}

Token Tokens::Next() {
  for (Character next; next = FirstCharacter(text_.substr(at_)), IsSpace(next.code);) {
    at_ += next.length;
  }
  if (at_ == text_.size()) return {.offset = static_cast<int>(at_)};
  if (IsDigitAt(text_, at_) || (text_[at_] == '.' && IsDigitAt(text_, at_ + 1))) return Number();
  return WordLength(text_.substr(at_)) > 0 ? Name() : Symbol();
}

Token Tokens::Number() {
  const std::size_t start = at_;
  const auto skip_digits = [this] {
    while (IsDigitAt(text_, at_)) ++at_;
  };
  skip_digits();
  if (text_.substr(at_).starts_with('.')) ++at_;
  skip_digits();
  std::string digits(text_.substr(start, at_ - start));
  if (at_ < text_.size() && absl::ascii_tolower(text_[at_]) == 'e') {
    for (const std::string_view sign : {"", "+", "-", "−", "–"}) {
      const std::size_t exponent = at_ + 1 + sign.size();
      if (!text_.substr(at_ + 1).starts_with(sign) || !IsDigitAt(text_, exponent)) continue;
      at_ = exponent;
      skip_digits();
      digits +=
          Cat(sign.empty() || sign == "+" ? "e" : "e-", text_.substr(exponent, at_ - exponent));
      break;
    }
  }
  Token token{Token::Kind::kNumber, static_cast<int>(start), text_.substr(start, at_ - start)};
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, token.number).ec != std::errc()) {
    return FaultAt(start, Cat(Quoted(token.text), " is beyond the range of a 64-bit number"));
  }
  return token;
}

Token Tokens::Name() {
  const std::size_t start = at_;
  at_ += WordLength(text_.substr(at_));
  while (text_.substr(at_).starts_with('.')) {
    const std::size_t length = WordLength(text_.substr(at_ + 1));
    if (length == 0) break;
    at_ += 1 + length;
  }
  return {Token::Kind::kName, static_cast<int>(start), text_.substr(start, at_ - start)};
}

Token Tokens::Symbol() {
  const std::string_view rest = text_.substr(at_);
  if (rest.starts_with("&&")) return FaultAt(at_, "\"&&\" is no operator; write \"and\"");
  if (rest.starts_with("||")) return FaultAt(at_, "\"||\" is no operator; write \"or\"");
  for (const auto& [spelling, symbol] : kSymbolSpellings) {
    if (!rest.starts_with(spelling)) continue;
    const Token token{Token::Kind::kSymbol, static_cast<int>(at_), symbol};
    at_ += spelling.size();
    return token;
  }
  return FaultAt(at_, StrayCharacter(rest));
}

}  // namespace malkus::expr
