#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace malkus::data {

// Turns a file that arrives in parts into bytes in which ASCII stands for itself: it drops a byte
// order mark and converts UTF-16 and UTF-32 to UTF-8.
class TextDecoder {
 public:
  // `opening` is the start of the file, which is then passed to Decode() like the rest.
  explicit TextDecoder(std::string_view opening);

  // The result lasts until the next call.
  std::string_view Decode(std::string_view bytes);

 private:
  std::size_t width_ = 1;  // Bytes in a code unit.
  bool big_endian_ = false;
  std::size_t skip_ = 0;
  std::string partial_;
  char32_t high_surrogate_ = 0;
  std::string decoded_;
};

// The text itself if it is UTF-8, else its conversion from Latin-1.
std::string AsUtf8(std::string_view text);

// Removes the first character of valid UTF-8 text, and returns it.
char32_t TakeCharacter(std::string_view& text);

// Without spaces, tabs and no-break spaces at either end.
std::string_view Trim(std::string_view text);

std::string Lowercase(std::string_view text);

// For a message: in quotes, shortened, and with control characters escaped.
std::string Quote(std::string_view text);

// The shortest form that reads back exactly.
std::string Shortest(double value);

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }

}  // namespace malkus::data
