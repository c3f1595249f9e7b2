#include "server/io/tables/cells.h"

#include <algorithm>
#include <array>

#include "fast_float/fast_float.h"
#include "server/io/tables/dates.h"
#include "server/io/tables/names.h"
#include "server/io/tables/text.h"

namespace malkus::tables {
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
      if (ParseTimestamp(both) || IsAmbiguousDate(both)) {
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
  const std::array<std::string_view, 7> separators = {
      mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2009", "\u2019"};
  return std::ranges::any_of(separators, [&](auto s) { return TakePrefix(text, s); });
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

}  // namespace malkus::tables
