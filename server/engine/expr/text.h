#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// Pieces for messages about users' text.
namespace malkus::expr {

// The shortest text that reads back as the same number.
std::string NumberText(double value);

namespace internal {

void Append(std::string& text, std::string_view piece);
void Append(std::string& text, double number);
void Append(std::string& text, std::integral auto number) { text += std::to_string(number); }

}  // namespace internal

// Joins strings and numbers. Debian's absl::StrCat takes no std::string_view, and rounds numbers.
template <typename... Pieces>
std::string Cat(const Pieces&... pieces) {
  std::string text;
  (internal::Append(text, pieces), ...);
  return text;
}

// The text in double quotes, cut short if it is long, with control characters spelled out.
std::string Quoted(std::string_view text);

// "1 element", "2 elements".
std::string Counted(std::int64_t count, std::string_view noun);

constexpr bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }
int CountCharacters(std::string_view utf8);
// The offset of the byte that lies `count` characters into the text, or the text's size.
std::size_t SkipCharacters(std::string_view utf8, std::size_t count);

// Finds which valid name a wrong one was meant to be.
class Nearest {
 public:
  explicit Nearest(std::string_view wrong);

  void Consider(std::string_view candidate);
  template <typename Range>
  Nearest& ConsiderAll(const Range& candidates) {
    for (const auto& candidate : candidates) Consider(candidate);
    return *this;
  }

  // The candidate that is a slip of the fingers away, or "".
  std::string likely() const;
  // What to append to a message: `; did you mean "x"?`, or else a few valid names, the nearest
  // first. Empty if there were no candidates.
  std::string Hint() const;

 private:
  std::string wrong_;
  std::string best_;
  int best_distance_ = 0;
  std::int64_t count_ = 0;
  std::string first_few_[5];
  std::int64_t work_ = 0;
};

}  // namespace malkus::expr
