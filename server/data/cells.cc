#include "server/data/cells.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include "fast_float/fast_float.h"
#include "server/data/names.h"
#include "server/data/text.h"

namespace malkus::data {
namespace {

bool IsBlank(char c) { return c == ' ' || c == '\t'; }

// The position of the quote that closes the one at `open`. Two quotes together stand for one.
std::size_t ClosingQuote(std::string_view record, std::size_t open) {
  std::size_t at = record.find('"', open + 1);
  while (at != std::string_view::npos && at + 1 < record.size() && record[at + 1] == '"') {
    at = record.find('"', at + 2);
  }
  return at;
}

// Where spaces part the cells, the one between a date and its time of day does not.
void JoinDatesAndTimes(std::vector<std::string_view>& cells) {
  std::size_t kept = 0;
  for (const std::string_view cell : cells) {
    if (kept > 0 && cell.size() > 2 && cell[2] == ':') {
      std::string_view& date = cells[kept - 1];
      const std::string_view both(date.data(), cell.data() + cell.size());
      if (ParseTimestamp(both) || (date.size() <= 10 && IsAmbiguousDate(date))) {
        date = both;
        continue;
      }
    }
    cells[kept++] = cell;
  }
  cells.resize(kept);
}

std::optional<double> ParsePlain(std::string_view text, char mark) {
  double value = 0;
  const char* end = text.data() + text.size();
  const fast_float::parse_options options(fast_float::chars_format::general, mark);
  const auto result = fast_float::from_chars_advanced(text.data(), end, value, options);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

bool TakePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, IsDigit));
  text.remove_prefix(digits.size());
  return digits;
}

bool TakeGroupSeparator(std::string_view& text, char mark) {
  const std::array<std::string_view, 8> separators = {
      mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2009", "\u2019", "\xA0"};
  return std::ranges::any_of(separators, [&](auto s) { return TakePrefix(text, s); });
}

// A whole number of `least` to `most` digits, or -1.
int TakeInteger(std::string_view& text, std::size_t least, std::size_t most) {
  std::size_t length = 0;
  int value = 0;
  for (; length < std::min(most, text.size()) && IsDigit(text[length]); ++length) {
    value = 10 * value + (text[length] - '0');
  }
  if (length < least) return -1;
  text.remove_prefix(length);
  return value;
}

// Days since 1970. The text is left as it was if there is no date.
std::optional<std::int64_t> TakeDate(std::string_view& text) {
  std::string_view rest = text;
  int year = TakeInteger(rest, 4, 4);
  int day = year < 0 ? TakeInteger(rest, 1, 2) : 0;
  const std::string_view separator = rest.substr(0, 1);
  const bool known = separator == "." || (year >= 0 && (separator == "-" || separator == "/"));
  if (day < 0 || !known) return std::nullopt;
  rest.remove_prefix(1);
  const int month = TakeInteger(rest, 1, 2);
  if (month < 0 || !TakePrefix(rest, separator)) return std::nullopt;
  if (year < 0) {
    year = TakeInteger(rest, 4, 4);
  } else {
    day = TakeInteger(rest, 1, 2);
  }
  if (year < 0 || day < 0) return std::nullopt;
  const auto date = std::chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  text = rest;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

bool TakeTimeOfDay(std::string_view& text, Timestamp& stamp) {
  int hours = TakeInteger(text, 1, 2);
  if (hours < 0 || !TakePrefix(text, ":")) return false;
  const int minutes = TakeInteger(text, 2, 2);
  const bool has_seconds = TakePrefix(text, ":");
  const int seconds = has_seconds ? TakeInteger(text, 2, 2) : 0;
  if (minutes < 0 || minutes > 59 || seconds < 0 || seconds > 60) return false;
  if (has_seconds && (TakePrefix(text, ".") || TakePrefix(text, ","))) {
    stamp.fraction = ParsePlain("0." + std::string(TakeDigits(text)), '.').value_or(0);
  }
  text = Trim(text);
  if (TakePrefix(text, "PM")) {
    hours = hours % 12 + 12;
  } else if (TakePrefix(text, "AM")) {
    hours %= 12;
  }
  stamp.seconds += 3600 * hours + 60 * minutes + seconds;
  return true;
}

bool TakeZone(std::string_view& text, Timestamp& stamp) {
  if (TakePrefix(text, "Z") || TakePrefix(text, "UTC") || text.empty()) return true;
  const int sign = TakePrefix(text, "+") ? 1 : TakePrefix(text, "-") ? -1 : 0;
  const int hours = TakeInteger(text, 2, 2);
  TakePrefix(text, ":");
  const int minutes = text.empty() ? 0 : TakeInteger(text, 2, 2);
  stamp.seconds -= std::int64_t{sign} * (3600 * hours + 60 * minutes);
  return sign != 0 && hours >= 0 && minutes >= 0;
}

}  // namespace

bool SplitCells(std::string_view record, char delimiter, std::vector<std::string_view>& cells) {
  cells.clear();
  const auto next_delimiter = [&](std::size_t from) {
    const std::size_t at =
        delimiter == kSpaces ? record.find_first_of(" \t", from) : record.find(delimiter, from);
    return std::min(at, record.size());
  };
  for (std::size_t at = 0; at <= record.size(); ++at) {
    while (at < record.size() && IsBlank(record[at]) && (record[at] != '\t' || delimiter != '\t')) {
      ++at;
    }
    if (delimiter == kSpaces && at == record.size()) break;
    const std::size_t start = at;
    const bool quoted = at < record.size() && record[at] == '"';
    if (quoted) at = ClosingQuote(record, start);
    if (at == std::string_view::npos) return false;
    at = next_delimiter(at);
    std::string_view cell = Trim(record.substr(start, at - start));
    if (cell.size() >= 2 && (quoted || cell.front() == '\'') && cell.back() == cell.front()) {
      cell = Trim(cell.substr(1, cell.size() - 2));
    }
    cells.push_back(cell);
  }
  if (delimiter == kSpaces) JoinDatesAndTimes(cells);
  return true;
}

bool IsMissing(std::string_view cell) {
  constexpr std::array<std::string_view, 16> kWords = {
      "",     "nan",  "-nan", "na", "n/a", "#n/a",   "<na>",    "nat",
      "null", "none", "-",    "--", "?",   "\u2013", "missing", "\u2014"};
  return cell.size() <= 7 && std::ranges::find(kWords, Lowercase(cell)) != kWords.end();
}

std::optional<double> ParseNumber(std::string_view cell, char mark) {
  if (const auto value = ParsePlain(cell, mark)) return value;
  std::string plain;
  if (TakePrefix(cell, "-") || TakePrefix(cell, "\u2212") || TakePrefix(cell, "\u2013")) {
    plain = "-";
  } else if (cell.ends_with('-') || (cell.ends_with(')') && TakePrefix(cell, "("))) {
    cell.remove_suffix(1);  // As accountants write negative numbers.
    plain = "-";
  } else {
    TakePrefix(cell, "+");
  }
  const std::string_view lead = TakeDigits(cell);
  if (lead.empty() && !cell.starts_with(mark)) return std::nullopt;
  plain += lead;
  while (TakeGroupSeparator(cell, mark)) {
    const std::string_view group = TakeDigits(cell);
    if (lead.size() > 3 || lead.starts_with('0') || group.size() != 3) return std::nullopt;
    if (cell.starts_with('e') || cell.starts_with('E')) return std::nullopt;
    plain += group;
  }
  while (!cell.empty()) {
    if (TakePrefix(cell, "\u2212")) {
      plain += '-';
    } else {
      plain += cell[0] == 'D' || cell[0] == 'd' ? 'e' : cell[0];  // Fortran's exponent.
      cell.remove_prefix(1);
    }
  }
  return ParsePlain(plain, mark);
}

std::optional<Timestamp> ParseTimestamp(std::string_view cell) {
  Timestamp stamp;
  if (const auto days = TakeDate(cell)) {
    stamp.seconds = *days * 86'400;
    if (cell.empty()) return stamp;
    if (!TakePrefix(cell, "T") && !TakePrefix(cell, " ")) return std::nullopt;
  } else if (std::ranges::count(cell, ':') < 2) {
    return std::nullopt;  // 12:34 may count minutes or hours.
  }
  if (!TakeTimeOfDay(cell, stamp) || !TakeZone(cell, stamp) || !cell.empty()) return std::nullopt;
  return stamp;
}

bool IsAmbiguousDate(std::string_view cell) {
  if (TakeInteger(cell, 1, 2) < 0 || !(cell.starts_with('/') || cell.starts_with('-')))
    return false;
  const std::string_view separator = cell.substr(0, 1);
  cell.remove_prefix(1);
  return TakeInteger(cell, 1, 2) >= 0 && TakePrefix(cell, separator) &&
         TakeInteger(cell, 2, 4) >= 0 &&
         cell.find_first_not_of("0123456789:. APM") == std::string_view::npos;
}

std::string_view TakeUnit(std::string_view& cell) {
  const std::size_t end = cell.find_first_not_of("+-0123456789.,eE");
  if (end == 0 || end == std::string_view::npos) return {};
  const std::string_view unit = Trim(cell.substr(end));
  // With no space, `1A` is as likely a label.
  const bool parted = unit.size() < cell.size() - end || unit == "%" || unit.starts_with("°");
  if (!parted || unit.empty() || IsDigit(unit[0]) || !IsUnit(unit)) return {};
  cell = cell.substr(0, end);
  return unit;
}

bool IsNumber(std::string_view cell) {
  TakeUnit(cell);
  return ParseNumber(cell, '.') || ParseNumber(cell, ',');
}

bool IsValue(std::string_view cell) {
  // `nan` and `inf` may as well be headings.
  if (std::ranges::none_of(cell, IsDigit)) return false;
  return IsNumber(cell) || ParseTimestamp(cell) || IsAmbiguousDate(cell);
}

}  // namespace malkus::data
