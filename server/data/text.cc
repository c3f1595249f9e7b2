#include "server/data/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"

namespace malkus::data {
namespace {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace)

void AppendUtf8(char32_t code, std::string& out) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  if (code > 0x10FFFF) code = 0xFFFD;
  const int more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80U >> more) | (code >> (6 * more)));
  for (int i = more - 1; i >= 0; --i) out += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
}

int LeadingOnes(char c) { return std::countl_one(static_cast<unsigned char>(c)); }

bool IsUtf8(std::string_view text) {
  constexpr std::array<char32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  while (!text.empty()) {
    const std::size_t length = LeadingOnes(text[0]);
    if (length == 1 || length > 4 || length > text.size()) return false;
    for (std::size_t i = 1; i < length; ++i) {
      if (LeadingOnes(text[i]) != 1) return false;
    }
    const char32_t code = TakeCharacter(text);
    if (code < kSmallest[length] || code > 0x10FFFF || (code >> 11) == 0x1B) return false;
  }
  return true;
}

}  // namespace

TextDecoder::TextDecoder(std::string_view opening) {
  if (opening.starts_with("\xEF\xBB\xBF")) {
    skip_ = 3;
  } else if (opening.starts_with("\xFF\xFE\0\0"sv) || opening.starts_with("\0\0\xFE\xFF"sv)) {
    skip_ = width_ = 4;
    big_endian_ = opening[0] == 0;
  } else if (opening.starts_with("\xFF\xFE") || opening.starts_with("\xFE\xFF")) {
    skip_ = width_ = 2;
    big_endian_ = opening[0] == '\xFE';
  } else {
    // With no mark, UTF-16 shows by the zero in each ASCII character.
    const std::size_t pairs = std::min<std::size_t>(opening.size() / 2, 256);
    std::array<std::size_t, 2> zeros = {};
    for (std::size_t i = 0; i < 2 * pairs; ++i) zeros[i % 2] += opening[i] == 0 ? 1 : 0;
    if (2 * std::max(zeros[0], zeros[1]) > pairs && 8 * std::min(zeros[0], zeros[1]) < pairs) {
      width_ = 2;
      big_endian_ = zeros[0] > zeros[1];
    }
  }
}

std::string_view TextDecoder::Decode(std::string_view bytes) {
  const std::size_t skipped = std::min(skip_, bytes.size());
  bytes.remove_prefix(skipped);
  skip_ -= skipped;
  if (width_ == 1) return bytes;
  decoded_.clear();
  for (const char byte : bytes) {
    partial_ += byte;
    if (partial_.size() < width_) continue;
    if (!big_endian_) std::ranges::reverse(partial_);
    char32_t unit = 0;
    for (const char part : partial_) unit = (unit << 8) | static_cast<unsigned char>(part);
    partial_.clear();
    if ((unit >> 10) == 0x36) {
      high_surrogate_ = unit & 0x3FF;
    } else if ((unit >> 10) == 0x37) {
      AppendUtf8(0x10000 + (high_surrogate_ << 10) + (unit & 0x3FF), decoded_);
    } else {
      AppendUtf8(unit, decoded_);
    }
  }
  return decoded_;
}

std::string AsUtf8(std::string_view text) {
  if (IsUtf8(text)) return std::string(text);
  std::string converted;
  for (const char c : text) AppendUtf8(static_cast<unsigned char>(c), converted);
  return converted;
}

char32_t TakeCharacter(std::string_view& text) {
  const int ones = LeadingOnes(text[0]);
  char32_t code = static_cast<unsigned char>(text[0]) & (0x7FU >> ones);
  const std::size_t length = std::clamp<std::size_t>(ones, 1, text.size());
  for (std::size_t i = 1; i < length; ++i) code = (code << 6) | (text[i] & 0x3F);
  text.remove_prefix(length);
  return code;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  while (!text.empty()) {
    if (text.front() == ' ' || text.front() == '\t') {
      text.remove_prefix(1);
    } else if (text.back() == ' ' || text.back() == '\t') {
      text.remove_suffix(1);
    } else if (text.starts_with(kNoBreakSpace)) {
      text.remove_prefix(2);
    } else if (text.ends_with(kNoBreakSpace)) {
      text.remove_suffix(2);
    } else {
      break;
    }
  }
  return text;
}

std::string Lowercase(std::string_view text) { return absl::AsciiStrToLower(std::string(text)); }

std::string Quote(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::size_t length = std::min(text.size(), kLongest);
  while (length > 0 && length < text.size() && LeadingOnes(text[length]) == 1) --length;
  return '"' + absl::Utf8SafeCEscape(AsUtf8(text.substr(0, length))) +
         (length < text.size() ? "...\"" : "\"");
}

std::string Shortest(double value) {
  std::array<char, 32> buffer;
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr};
}

}  // namespace malkus::data
