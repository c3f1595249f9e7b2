#include "server/io/tables/workbook.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "server/io/tables/cells.h"
#include "server/io/tables/text.h"

namespace malkus::tables {
namespace {

// The format's own limits.
constexpr int kLastSheetRow = 1 << 20;
constexpr std::size_t kLastSheetColumn = 1 << 14;
constexpr double kLastSheetDay = 2'958'465;  // 31 December 9999.

int WholeNumber(std::string_view text, int otherwise) {
  std::from_chars(text.data(), text.data() + text.size(), otherwise);
  return otherwise;
}

// From 1: `AB7` lies in column 28. 0 if there are no letters.
std::size_t ColumnOfReference(std::string_view reference) {
  std::size_t column = 0;
  for (const char c : reference.substr(0, 4)) {
    if (c >= 'A' && c <= 'Z') column = 26 * column + (c - 'A' + 1);
  }
  return column;
}

// Whether it is a run of a text, and not the guide to its pronunciation.
bool IsRunOfText(const XmlElement& element) {
  return element.name == "t" && element.parent != "rPh";
}

// Only differences count, so a workbook whose days start in 1904 needs no other origin.
std::string DaysAsText(double days, bool with_date) {
  // Fifteen digits of a present date hold milliseconds. Those of a time of day hold more.
  const absl::Duration tick = days > 1000 ? absl::Milliseconds(1) : absl::Microseconds(1);
  const absl::Duration since =
      tick * std::llround(days * absl::FDivDuration(absl::Hours(24), tick));
  const absl::Time time =
      absl::FromCivil(absl::CivilDay(1899, 12, 30), absl::UTCTimeZone()) + since;
  const char* format = !with_date                 ? ":%M:%E*S"
                       : days == std::floor(days) ? "%E4Y-%m-%d"
                                                  : "%E4Y-%m-%dT%H:%M:%E*S";
  return (with_date ? "" : absl::StrCat(absl::Dec(absl::ToInt64Hours(since), absl::kZeroPad2))) +
         absl::FormatTime(format, time, absl::UTCTimeZone());
}

// 1.25 as 125e-2. The point of a stored number says nothing of the mark in cells typed as text.
std::string WithoutDecimalMark(std::string number) {
  const std::size_t point = number.find('.');
  const std::size_t end = std::min(number.find_first_of("eE"), number.size());
  int exponent = 0;
  if (point >= end || (end < number.size() && !absl::SimpleAtoi(number.substr(end + 1), &exponent)))
    return number;
  return absl::StrCat(number.substr(0, point), number.substr(point + 1, end - point - 1), "e",
                      exponent - static_cast<std::int64_t>(end - point - 1));
}

}  // namespace

absl::StatusOr<Workbook> Workbook::Open(std::string_view bytes) {
  absl::StatusOr<ZippedXml> archive = ZippedXml::Open(bytes);
  if (!archive.ok()) return archive.status();
  if (!archive->Has("xl/workbook.xml")) {
    return absl::InvalidArgumentError(
        "the file is a zip archive, such as .npz or .ods, but no .xlsx workbook; save the data as "
        "CSV, .xlsx or .npy");
  }
  Workbook book(*std::move(archive));
  std::map<std::string, std::string, std::less<>> parts;  // Of the worksheets, by their ids.
  std::string strings, styles;
  absl::Status status = book.archive_.Read("xl/_rels/workbook.xml.rels", [&](const XmlElement& e) {
    const std::string target(e["Target"]);
    const std::string part = target.starts_with('/') ? target.substr(1) : "xl/" + target;
    if (e["Type"].ends_with("/worksheet")) parts.emplace(e["Id"], part);
    if (e["Type"].ends_with("/sharedStrings")) strings = part;
    if (e["Type"].ends_with("/styles")) styles = part;
    return true;
  });
  if (!status.ok()) return status;
  status = book.archive_.Read("xl/workbook.xml", [&](const XmlElement& e) {
    if (const auto part = parts.find(e["id"]); e.name == "sheet" && part != parts.end()) {
      book.sheets_.push_back({std::string(e["name"]), std::move(parts.extract(part).mapped()),
                              e["state"] == "hidden" || e["state"] == "veryHidden"});
    }
    return true;
  });
  if (status.ok() && book.archive_.Has(strings)) status = book.ReadStrings(strings);
  if (status.ok() && book.archive_.Has(styles)) status = book.ReadStyles(styles);
  if (!status.ok()) return status;
  return book;
}

absl::Status Workbook::ReadStrings(const std::string& part) {
  std::string text;
  return archive_.Read(part, [&](const XmlElement& e) -> absl::StatusOr<bool> {
    if (IsRunOfText(e)) text += e.text;
    if (e.name != "si") return true;
    if (absl::Status status = Keep(sizeof text + text.size()); !status.ok()) return status;
    strings_.push_back(std::exchange(text, {}));
    return true;
  });
}

Workbook::Style Workbook::StyleOf(int format, std::string_view code) {
  const auto within = [format](int low, int high) { return format >= low && format <= high; };
  // The formats that need no code.
  if (code.empty() && (within(18, 21) || within(32, 35) || within(45, 47))) return Style::kClock;
  if (code.empty() && (within(14, 22) || within(27, 36) || within(50, 58))) return Style::kDate;
  // Its letters, but for quoted and escaped ones, colours and locales. `[h]` counts hours.
  std::string letters;
  for (std::size_t at = 0; at < code.size(); ++at) {
    const char c = code[at];
    const std::size_t end = c == '"'                            ? code.find('"', at + 1)
                            : c == '['                          ? code.find(']', at)
                            : c == '\\' || c == '_' || c == '*' ? at + 1
                                                                : at;
    if (end == at) letters += c;
    if (c == '[' && end > at + 1 && code.find_first_not_of("hmsHMS", at + 1) == end) letters += 'h';
    at = std::min(end, code.size());
  }
  return letters.find_first_of("ydYD") != letters.npos   ? Style::kDate
         : letters.find_first_of("hsHS") != letters.npos ? Style::kClock
                                                         : Style::kNumber;
}

absl::Status Workbook::ReadStyles(const std::string& part) {
  std::map<int, Style> coded;
  return archive_.Read(part, [&](const XmlElement& e) {
    const int format = WholeNumber(e["numFmtId"], 0);
    if (e.parent == "numFmts") coded[format] = StyleOf(format, e["formatCode"]);
    if (e.parent == "cellXfs")
      styles_.push_back(coded.contains(format) ? coded[format] : StyleOf(format, ""));
    return true;
  });
}

std::string Workbook::TextOf(const XmlElement& cell, std::string value) const {
  if (cell["t"] == "s") {
    const std::size_t number = WholeNumber(value, -1);
    return number < strings_.size() ? strings_[number] : value.empty() ? "" : "#REF!";
  }
  const std::size_t style = WholeNumber(cell["s"], 0);
  if (!cell["t"].empty() && cell["t"] != "n") return value;
  if (style >= styles_.size() || styles_[style] == Style::kNumber)
    return WithoutDecimalMark(std::move(value));
  const double days = ParseNumber(value, '.').value_or(-1);
  return days >= 0 && days <= kLastSheetDay ? DaysAsText(days, styles_[style] == Style::kDate)
                                            : WithoutDecimalMark(std::move(value));
}

absl::Status Workbook::ReadRows(const Sheet& sheet, const RowVisitor& visit) {
  const absl::Status disordered = absl::InvalidArgumentError(
      "the workbook is damaged, as its cells are out of order; save it again");
  std::vector<std::string> cells;
  std::string value;
  bool has_formula = false;
  int row = 0;
  std::size_t column = 0;
  return archive_.Read(sheet.part, [&](const XmlElement& e) -> absl::StatusOr<bool> {
    if (e.name == "v" || IsRunOfText(e)) value += e.text;
    has_formula = has_formula || e.name == "f";
    if (e.name == "c") {
      const std::size_t next = e["r"].empty() ? column + 1 : ColumnOfReference(e["r"]);
      if (next <= std::exchange(column, next) || next > kLastSheetColumn) return disordered;
      std::string text = TextOf(e, std::exchange(value, {}));
      // Libraries write formulas without their values. A formula may also give an empty text.
      if (std::exchange(has_formula, false) && text.empty() && e["t"] != "str")
        text = "a formula with no saved value";
      if (text.empty()) return true;
      if (absl::Status status = Keep(column - cells.size() + text.size()); !status.ok())
        return status;
      cells.resize(column);
      cells.back() = std::move(text);
    }
    if (e.name != "row") return true;
    const int next = WholeNumber(e["r"], row + 1);
    if (next <= std::exchange(row, next) || next > kLastSheetRow) return disordered;
    column = 0;
    absl::StatusOr<bool> more = cells.empty() ? true : visit(row, cells);
    cells.clear();
    return more;
  });
}

}  // namespace malkus::tables
