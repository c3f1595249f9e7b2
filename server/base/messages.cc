#include "server/base/messages.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "absl/strings/str_cat.h"

namespace malkus::base {
namespace {

// A mark is KEY FIELD:VALUE KEY, without the spaces. It is printable, so that it survives whatever
// makes a message safe to show. The "<" keeps the key from overlapping with the text around it.
const std::string& Key() {
  static const std::string& key = *new std::string([] {
    std::random_device random;
    return absl::StrCat("<", absl::Hex(random(), absl::kZeroPad8),
                        absl::Hex(random(), absl::kZeroPad8));
  }());
  return key;
}

// Every response is searched, and memmem() is several times faster than string_view::find().
std::size_t FindKey(std::string_view text, std::size_t from) {
  if (from >= text.size()) return text.npos;
  const void* found = memmem(text.data() + from, text.size() - from, Key().data(), Key().size());
  return found == nullptr ? text.npos : static_cast<const char*>(found) - text.data();
}

}  // namespace

std::string Mention(std::string_view field, std::string_view value) {
  // A mark is never cut, so it must be short beside the limits on a message.
  constexpr std::size_t kLongestValue = 400;
  return absl::StrCat(Key(), std::string(field), ":", Shortened(value, kLongestValue), Key());
}

std::optional<Mark> FindMention(std::string_view text, std::size_t from) {
  const std::size_t start = FindKey(text, from);
  if (start == text.npos) return std::nullopt;
  const std::size_t field = start + Key().size();
  const std::size_t last_key = FindKey(text, field);
  const std::size_t colon = text.find(':', field);
  if (last_key == text.npos || colon > last_key) return std::nullopt;
  return Mark{.start = start,
              .end = last_key + Key().size(),
              .field = text.substr(field, colon - field),
              .value = text.substr(colon + 1, last_key - colon - 1)};
}

std::string Shortened(std::string_view text, std::size_t head, std::size_t tail) {
  if (text.size() <= head + tail) return std::string(text);
  const auto continues_character = [text](std::size_t at) { return (text[at] & 0xC0) == 0x80; };
  std::size_t resume = text.size() - tail;
  while (head > 0 && continues_character(head)) --head;
  while (resume < text.size() && continues_character(resume)) ++resume;
  for (auto mark = FindMention(text); mark; mark = FindMention(text, mark->end)) {
    if (head < mark->end) head = std::min(head, mark->start);
    if (resume > mark->start) resume = std::max(resume, mark->end);
  }
  return std::string(text.substr(0, head)).append(" ... ").append(text.substr(resume));
}

}  // namespace malkus::base
