#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace malkus::expr {

struct Token {
  enum class Kind : std::uint8_t { kEnd, kNumber, kName, kSymbol, kFault };

  Kind kind = Kind::kEnd;
  int offset = 0;
  // A name with its dots, or a symbol in its ASCII spelling: the Unicode minus is "-".
  std::string_view text;
  double number = 0;
  std::string fault;
};

// Cuts an expression into tokens.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : text_(text) {}

  Token Next();

 private:
  Token Number();
  Token Name();
  Token Symbol();

  std::string_view text_;
  std::size_t at_ = 0;
};

// The length in bytes of the word at the start of the text, or 0 if none starts there.
std::size_t WordLength(std::string_view text);

// What to say of a character that pasting from a document brought along, or "" if there is none.
std::string PastedCharacterAdvice(std::string_view text);

}  // namespace malkus::expr
