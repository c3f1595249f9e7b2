#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/io/tables/zipped_xml.h"

namespace malkus::tables {

// The cells of an .xlsx file (ECMA-376), as text. A number has all its digits, a date or a time is
// in ISO 8601, and a formula gives its saved value. Errors do not name the file.
class Workbook {
 public:
  struct Sheet {
    std::string name;
    std::string part;
    bool hidden = false;
  };
  // Takes a row's number, from 1, and its cells up to the last that is not empty. Returns whether
  // to read on. Empty rows are left out.
  using RowVisitor = std::function<absl::StatusOr<bool>(int row, std::vector<std::string>& cells)>;

  // The bytes must outlive it.
  static absl::StatusOr<Workbook> Open(std::string_view bytes);

  const std::vector<Sheet>& sheets() const { return sheets_; }
  absl::Status ReadRows(const Sheet& sheet, const RowVisitor& visit);
  // See ZippedXml.
  absl::Status Keep(std::size_t bytes) { return archive_.Keep(bytes); }

 private:
  // Dates and times are numbers of days, which only their style tells from other numbers.
  enum class Style : std::uint8_t { kNumber, kDate, kClock };

  explicit Workbook(ZippedXml archive) : archive_(std::move(archive)) {}
  static Style StyleOf(int format, std::string_view code);
  absl::Status ReadStrings(const std::string& part);
  absl::Status ReadStyles(const std::string& part);
  std::string TextOf(const XmlElement& cell, std::string value) const;

  ZippedXml archive_;
  std::vector<Sheet> sheets_;
  std::vector<std::string> strings_;
  std::vector<Style> styles_;
};

}  // namespace malkus::tables
