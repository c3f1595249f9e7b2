#include "server/io/tables/names.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "server/io/encoding/encoding.h"
#include "server/io/tables/text.h"

namespace malkus::tables {
namespace {

// Whether it is in a list whose words each have a space on both sides.
bool IsAmong(std::string_view word, std::string_view list) {
  return word.find(' ') == std::string_view::npos &&
         list.find(" " + std::string(word) + " ") != std::string_view::npos;
}

bool IsNameCharacter(char32_t c) {
  const auto within = [c](char32_t low, char32_t high) { return c >= low && c <= high; };
  return within('a', 'z') || within('A', 'Z') || within('0', '9') || c == '_' || c == 0xB5 ||
         (within(0xC0, 0x24F) && c != 0xD7 && c != 0xF7) ||  // Latin
         within(0x391, 0x3F5) || within(0x400, 0x481) ||     // Greek, Cyrillic
         within(0x5D0, 0x5EA) || within(0x620, 0x64A) ||     // Hebrew, Arabic
         within(0x3041, 0x30FA) || within(0x4E00, 0x9FFF) || within(0xAC00, 0xD7A3);
}

// `Speed (m/s)` gives `Speed` and `m/s`. The brackets of `m[3]` hold no unit.
std::pair<std::string_view, std::string_view> SplitUnit(std::string_view heading) {
  if (!heading.ends_with(')') && !heading.ends_with(']')) return {heading, {}};
  const char close = heading.back();
  const char open = close == ')' ? '(' : '[';
  int depth = 0;
  for (std::size_t at = heading.size() - 1; at > 0; --at) {
    depth += heading[at] == close ? 1 : heading[at] == open ? -1 : 0;
    if (depth > 0) continue;
    const std::string_view unit = heading.substr(at + 1, heading.size() - at - 2);
    if (heading[at - 1] != ' ' && std::ranges::all_of(unit, IsDigit)) break;
    return {Trim(heading.substr(0, at)), Trim(unit)};
  }
  return {heading, {}};
}

}  // namespace

std::string ValidName(std::string_view text) {
  const std::string valid = encoding::AsUtf8(text);
  std::string name;
  bool parted = false;
  for (std::size_t at = 0; at < valid.size();) {
    const std::size_t start = at;
    UChar32 character = 0;
    U8_NEXT_UNSAFE(valid, at, character);
    if (IsNameCharacter(character)) {
      if (parted && !name.empty()) name += '_';
      name.append(valid, start, at - start);
      parted = false;
    } else {
      parted = true;
    }
  }
  if (!name.empty() && IsDigit(name[0])) name.insert(0, "x");
  if (IsAmong(name, " and or not if true false True False pi ")) name += '_';
  return name;
}

void NameColumns(std::span<Column> columns, const std::string& place) {
  absl::flat_hash_map<std::string, int> name_count;
  absl::flat_hash_map<std::string, int> first_with_heading;
  for (int i = 0; i < std::ssize(columns); ++i) {
    Column& column = columns[i];
    column.heading = encoding::AsUtf8(Trim(column.heading));
    const auto [label, unit] = SplitUnit(column.heading);
    if (!unit.empty()) column.unit = unit;
    column.name = ValidName(label);
    ++name_count[column.name];
    const auto [first, fresh] = first_with_heading.try_emplace(column.heading, i);
    if (fresh || column.heading.empty()) continue;
    const absl::Status twice = absl::InvalidArgumentError(absl::StrCat(
        place, ":", column.position, ": columns ", columns[first->second].position, " and ",
        column.position, " are both headed ", Quote(column.heading), "; rename one"));
    column.fault = columns[first->second].fault = twice;
  }
  // Headings that are valid names stay as they are, and the others give way.
  absl::flat_hash_set<std::string> taken;
  for (const Column& column : columns) {
    if (column.name == column.heading) taken.insert(column.name);
  }
  for (int i = 0; i < std::ssize(columns); ++i) {
    Column& column = columns[i];
    if (column.name.empty()) {
      column.name = i == 0 ? "t" : absl::StrCat("x", i);
    } else if (column.name == column.heading) {
      continue;
    } else if (name_count[column.name] > 1) {
      column.name = ValidName(column.heading);
    }
    while (!taken.insert(column.name).second) absl::StrAppend(&column.name, "_", column.position);
  }
}

int ColumnOfInput(std::span<const Column> columns, std::string_view path) {
  for (const std::string_view name : {path, path.substr(path.rfind('.') + 1)}) {
    auto found = std::ranges::find(columns, name, &Column::heading);
    if (found == columns.end()) found = std::ranges::find(columns, ValidName(name), &Column::name);
    if (found != columns.end() && !found->heading.empty())
      return static_cast<int>(found - columns.begin());
  }
  return -1;
}

bool IsCalled(const Column& column, std::string_view text) {
  return !text.empty() && (column.heading == text || column.name == ValidName(text));
}

bool IsNamedOneOf(const Column& column, std::string_view words) {
  return !column.heading.empty() && IsAmong(Lowercase(column.name), " " + std::string(words) + " ");
}

bool IsUnitOfTime(std::string_view cell) {
  return IsAmong(Lowercase(cell),
                 " s sec secs second seconds ms msec millisecond milliseconds us µs ns min mins "
                 "minute minutes h hr hrs hour hours d day days yr year years ");
}

int TimeLikeness(std::string_view heading) {
  const std::string name = ValidName(SplitUnit(Trim(heading)).first);
  const std::string lower = Lowercase(name);
  if (name == "t" || lower == "time") return 3;
  for (const std::string_view start :
       {"time_", "time_in_", "elapsed_", "elapsed_time_", "timestamp_"}) {
    if (lower.starts_with(start) && IsUnitOfTime(std::string_view(lower).substr(start.size())))
      return 2;
  }
  if (IsAmong(lower,
              " timestamp time_stamp datetime date_time times elapsed elapsed_time seconds "
              "secs sec zeit temps tiempo tempo tijd tid t_s t_sec t_ms t_min t_h sim_time ")) {
    return 2;
  }
  // A capital T is as often a temperature.
  return IsAmong(lower, " date year years day days hour hours minute minutes ") ? 1 : 0;
}

bool HasColumnOfTime(std::span<const Column> columns) {
  return std::ranges::any_of(columns, [](const Column& column) {
    return TimeLikeness(column.heading) > 0 || column.kind == Column::Kind::kTimestamp;
  });
}

bool IsUnit(std::string_view cell) {
  if (cell.empty() || cell.starts_with('(') || cell.starts_with('[')) return true;
  // A spreadsheet's #DIV/0! is none.
  if (cell.find_first_of("([!") != std::string_view::npos) return false;
  return cell.find_first_of("/^%") != std::string_view::npos ||
         cell.find("°") != std::string_view::npos ||
         IsAmong(cell,
                 " - 1 s sec ms us µs ns min h hr d m mm cm km g kg mg N Nm kN Pa kPa MPa "
                 "bar V mV kV A mA W kW J K C degC deg rad Hz kHz rpm mol M mM l L ml a.u. "
                 "au none unit units seconds ");
}

}  // namespace malkus::tables
