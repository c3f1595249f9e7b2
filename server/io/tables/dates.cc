#include "server/io/tables/dates.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>
#include <string>

#include "server/io/tables/text.h"

namespace malkus::tables {
namespace {

// In the language of absl::ParseTime(), where a space stands for any number of them, or none.
using Formats = std::span<const char* const>;
constexpr std::array kDates = {"%E4Y-%m-%d", "%E4Y%m%d",   "%d.%m.%E4Y", "%E4Y/%m/%d",
                               "%E4Y.%m.%d", "%E4Y-%m",    "%E4Y/%m",    "%d %b %E4Y",
                               "%d-%b-%E4Y", "%b %d %E4Y", "%b %d, %E4Y"};
constexpr std::array kAmbiguousDates = {"%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"};
constexpr std::array kClocks = {"%H:%M:%E*S",    "%H:%M:%E*S %Ez",    "%H:%M",    "%H:%M %Ez",
                                "%H%M%E*S",      "%H%M%E*S %Ez",      "%H%M",     "%H%M %Ez",
                                "%I:%M:%E*S %p", "%I:%M:%E*S %p %Ez", "%I:%M %p", "%I:%M %p %Ez"};

std::optional<absl::Time> ParseAny(Formats formats, std::string_view text) {
  absl::Time time;
  for (const char* format : formats) {
    if (absl::ParseTime(format, {text.data(), text.size()}, &time, nullptr)) return time;
  }
  return std::nullopt;
}

std::optional<absl::Duration> ParseClock(std::string clock) {
  std::ranges::replace(clock, ',', '.');
  if (clock.ends_with("UTC")) clock.resize(clock.size() - 3);
  // A stopwatch counts on past 24 hours.
  int hours = 0;
  const char* end = std::from_chars(clock.data(), clock.data() + clock.size(), hours).ptr;
  const int days = *end == ':' ? hours / 24 : 0;
  if (days > 0) clock.replace(0, end - clock.data(), std::to_string(hours % 24));
  const std::optional<absl::Time> time = ParseAny(kClocks, clock);
  if (!time) return std::nullopt;
  return *time - absl::UnixEpoch() + absl::Hours(24) * days;
}

std::optional<absl::Time> ParseDateAndClock(Formats dates, std::string_view cell) {
  // Nothing else can be a date, and trying each format takes a microsecond.
  if (cell.size() > 64 || std::ranges::count_if(cell, IsDigit) < 4) return std::nullopt;
  const std::size_t colon = cell.find(':');
  const std::size_t gap = colon != cell.npos    ? cell.find_last_of("T ", colon)
                          : cell.find('T') >= 8 ? cell.find('T')  // Not that of OCT.
                                                : cell.npos;
  if (gap == cell.npos && colon == cell.npos) return ParseAny(dates, cell);
  // Alone, 12:34 may count minutes or hours.
  if (gap == cell.npos && std::ranges::count(cell, ':') < 2) return std::nullopt;
  const auto date = gap == cell.npos ? absl::UnixEpoch() : ParseAny(dates, cell.substr(0, gap));
  const auto clock = date ? ParseClock(std::string(cell.substr(gap + 1))) : std::nullopt;
  return clock ? std::optional(*date + *clock) : std::nullopt;
}

}  // namespace

std::optional<absl::Time> ParseTimestamp(std::string_view cell) {
  return ParseDateAndClock(kDates, cell);
}

bool IsAmbiguousDate(std::string_view cell) {
  return cell.find_first_of("/-") <= 2 && ParseDateAndClock(kAmbiguousDates, cell);
}

std::optional<absl::Time> DateInDigits(double number) {
  if (!(number > 0 && number < 1e14) || number != std::floor(number)) return std::nullopt;
  const std::string digits = std::to_string(static_cast<std::int64_t>(number));
  // Other years are more likely a count.
  if (digits < "1800" || digits >= "2200") return std::nullopt;
  const char* format = digits.size() == 6    ? "%E4Y%m"
                       : digits.size() == 8  ? "%E4Y%m%d"
                       : digits.size() == 12 ? "%E4Y%m%d%H%M"
                       : digits.size() == 14 ? "%E4Y%m%d%H%M%S"
                                             : nullptr;
  return format == nullptr ? std::nullopt : ParseAny({&format, 1}, digits);
}

}  // namespace malkus::tables
