#include "server/engine/expr/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace malkus::expr {
namespace {

constexpr std::size_t kLongestQuote = 80;
// Cells of the distance table that one suggestion may fill: a few milliseconds.
constexpr std::int64_t kSuggestionWork = 3'000'000;

// Edit distance with swaps of neighbours (optimal string alignment), in half edits: a change of
// case alone costs one.
int HalfEdits(std::string_view a, std::string_view b) {
  std::vector<int> before(b.size() + 1);
  std::vector<int> last(b.size() + 1);
  std::vector<int> row(b.size() + 1);
  for (std::size_t j = 0; j <= b.size(); ++j) row[j] = 2 * static_cast<int>(j);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    before.swap(last);
    last.swap(row);
    row[0] = 2 * static_cast<int>(i);
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const bool alike = absl::ascii_tolower(a[i - 1]) == absl::ascii_tolower(b[j - 1]);
      const int change = a[i - 1] == b[j - 1] ? 0 : alike ? 1 : 2;
      row[j] = std::min({last[j] + 2, row[j - 1] + 2, last[j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 2);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string NumberText(double value) {
  std::array<char, 40> buffer{};
  // The shortest form of 100000 is 1e+05, which nobody writes.
  const bool plain = std::abs(value) >= 1e-4 && std::abs(value) < 1e9;
  char* end = plain
                  ? std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::fixed).ptr
                  : std::to_chars(buffer.begin(), buffer.end(), value).ptr;
  return {buffer.data(), end};
}

void internal::Append(std::string& text, std::string_view piece) { text += piece; }
void internal::Append(std::string& text, double number) { text += NumberText(number); }

std::string Quoted(std::string_view text) {
  const std::size_t end = SkipCharacters(text, kLongestQuote);
  std::string quoted = "\"";
  for (const char each : text.substr(0, end)) {
    if (absl::ascii_iscntrl(each)) {
      quoted += absl::StrFormat("\\x%02x", each);
    } else {
      quoted += each;
    }
  }
  return quoted + (end < text.size() ? "...\"" : "\"");
}

std::string Counted(std::int64_t count, std::string_view noun) {
  return Cat(count, " ", noun, count == 1 ? "" : "s");
}

int CountCharacters(std::string_view utf8) {
  return static_cast<int>(std::ranges::count_if(utf8, StartsCharacter));
}

std::size_t SkipCharacters(std::string_view utf8, std::size_t count) {
  for (std::size_t at = 0; at < utf8.size(); ++at) {
    if (StartsCharacter(utf8[at]) && count-- == 0) return at;
  }
  return utf8.size();
}

Nearest::Nearest(std::string_view wrong) : wrong_(wrong.substr(0, 2 * kLongestQuote)) {}

void Nearest::Consider(std::string_view candidate) {
  if (candidate == wrong_) return;
  if (count_ < std::ssize(first_few_)) first_few_[count_] = candidate;
  const auto length_gap = static_cast<int>(std::abs(std::ssize(candidate) - std::ssize(wrong_)));
  if (count_++ > 0 && (2 * length_gap >= best_distance_ || work_ > kSuggestionWork)) return;
  const std::string_view compared = candidate.substr(0, 2 * kLongestQuote);
  work_ += std::ssize(compared) * std::ssize(wrong_);
  const int distance = HalfEdits(wrong_, compared);
  if (count_ > 1 && distance >= best_distance_) return;
  best_ = candidate;
  best_distance_ = distance;
}

std::string Nearest::likely() const {
  // One edit in three characters. Any two single letters are one edit apart, which says nothing.
  const auto longer = static_cast<int>(std::max(wrong_.size(), best_.size()));
  const int allowed = longer == 1 ? 1 : 2 * std::max(1, longer / 3);
  return count_ > 0 && best_distance_ <= allowed ? best_ : "";
}

std::string Nearest::Hint() const {
  if (count_ == 0) return "";
  if (!likely().empty()) return Cat("; did you mean ", Quoted(best_), "?");
  std::string hint = Cat(count_ == 1 ? "; there is only " : "; there are ", Quoted(best_));
  std::int64_t listed = 1;
  for (const std::string& name : first_few_) {
    if (name.empty() || name == best_) continue;
    hint += Cat(", ", Quoted(name));
    ++listed;
  }
  return listed < count_ ? Cat(hint, " and ", count_ - listed, " more") : hint;
}

}  // namespace malkus::expr
