// Reads a sheet as the text that a spreadsheet would save, so that titles, units and faults mean
// the same in both. Line numbers are then the sheet's rows.

#include <algorithm>
#include <utility>

#include "absl/strings/str_replace.h"
#include "server/base/messages.h"
#include "server/io/tables/cells.h"
#include "server/io/tables/formats.h"
#include "server/io/tables/text.h"
#include "server/io/tables/workbook.h"

namespace malkus::tables {
namespace {

// What the opening rows of a sheet show.
struct SheetSurvey {
  const Workbook::Sheet* sheet = nullptr;
  std::size_t width = 0;
  // 2 for a table: two rows with two values each. 1 for any value, as on a sheet of settings.
  int rank = 0;
};

absl::StatusOr<SheetSurvey> Survey(Workbook& book, const Workbook::Sheet& sheet) {
  SheetSurvey survey{&sheet};
  std::size_t rows = 0;
  int full_rows = 0;
  const absl::Status status = book.ReadRows(sheet, [&](int, std::vector<std::string>& cells) {
    survey.width = std::max(survey.width, cells.size());
    const auto values = std::ranges::count_if(cells, IsValue);
    full_rows += values > 1 ? 1 : 0;
    survey.rank = std::max({survey.rank, values > 0 ? 1 : 0, std::min(full_rows, 2)});
    return ++rows < kSampleRecords;
  });
  if (!status.ok()) return status;
  return survey;
}

std::string NamesOfSheets(const std::vector<const Workbook::Sheet*>& sheets) {
  constexpr std::size_t kListed = 20;
  std::string names;
  for (std::size_t i = 0; i < std::min(sheets.size(), kListed); ++i)
    absl::StrAppend(&names, i == 0 ? "" : ", ", Quote(sheets[i]->name));
  return names + (sheets.size() > kListed ? ", ..." : "");
}

// The one with that name, or else the only one of the highest rank.
absl::StatusOr<SheetSurvey> ChooseSheet(Workbook& book, const std::string& name) {
  std::vector<const Workbook::Sheet*> rivals;
  SheetSurvey best;
  for (const Workbook::Sheet& sheet : book.sheets()) {
    if (!name.empty()) {
      if (Lowercase(sheet.name) == Lowercase(name)) return Survey(book, sheet);
      rivals.push_back(&sheet);
    } else if (!sheet.hidden) {
      absl::StatusOr<SheetSurvey> survey = Survey(book, sheet);
      if (!survey.ok()) return survey;
      if (survey->rank > best.rank) {
        best = *survey;
        rivals.clear();
      }
      if (survey->rank == best.rank) rivals.push_back(&sheet);
    }
  }
  if (!name.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("the workbook has no sheet ", Quote(name),
                                                   "; it has ", NamesOfSheets(rivals)));
  }
  if (best.rank == 0) return absl::InvalidArgumentError("no sheet of the workbook holds numbers");
  if (rivals.size() == 1) return best;
  return absl::InvalidArgumentError(
      absl::StrCat("several sheets hold numbers: ", NamesOfSheets(rivals), "; choose one with ",
                   base::Mention("sheet", "NAME")));
}

void AppendCell(const std::string& cell, std::string& line) {
  if (cell.find_first_not_of("0123456789+-.eE") == std::string::npos) {
    line += cell;
  } else {
    absl::StrAppend(&line, "\"",
                    absl::StrReplaceAll(cell, {{"\"", "\"\""}, {"\n", " "}, {"\r", " "}}), "\"");
  }
}

class XlsxReader final : public Reader {
 public:
  XlsxReader(std::string source, ReadOptions options)
      : source_(std::move(source)), options_(std::move(options)) {}

  // An archive lists its parts at its end.
  absl::Status Append(std::string_view bytes) override {
    bytes_ += bytes;
    return absl::OkStatus();
  }

  absl::StatusOr<Table> Finish() override {
    absl::StatusOr<Workbook> book = Workbook::Open(bytes_);
    if (!book.ok()) return InFile(book.status());
    const absl::StatusOr<SheetSurvey> chosen = ChooseSheet(*book, options_.sheet);
    if (!chosen.ok()) return InFile(chosen.status());
    const std::unique_ptr<Reader> text = MakeTextReader(source_, "\uFEFF", options_);
    absl::Status fault;  // Of the text, which has its place already.
    int last_row = 0;
    std::string line;
    const absl::Status status = book->ReadRows(
        *chosen->sheet, [&](int row, std::vector<std::string>& cells) -> absl::StatusOr<bool> {
          cells.resize(std::max(cells.size(), chosen->width));
          if (absl::Status kept = book->Keep(cells.size() * sizeof(double)); !kept.ok())
            return kept;
          line.assign(row - last_row - 1, '\n');
          last_row = row;
          for (const std::string& cell : cells) {
            AppendCell(cell, line);
            line += '\t';
          }
          line.back() = '\n';
          fault = text->Append(line);
          return fault.ok();
        });
    if (!status.ok()) return InFile(status);
    absl::StatusOr<Table> table = fault.ok() ? text->Finish() : fault;
    if (table.ok() && options_.sheet.empty() && book->sheets().size() > 1) {
      table->notes.push_back(
          absl::StrCat(source_, ": the data are those of the sheet ", Quote(chosen->sheet->name)));
    }
    return table;
  }

  std::size_t bytes_held() const override { return bytes_.size(); }

 private:
  absl::Status InFile(const absl::Status& status) const {
    return absl::InvalidArgumentError(absl::StrCat(source_, ": ", status.message()));
  }

  std::string source_;
  ReadOptions options_;
  std::string bytes_;
};

}  // namespace

std::unique_ptr<Reader> MakeXlsxReader(std::string source, ReadOptions options) {
  return std::make_unique<XlsxReader>(std::move(source), std::move(options));
}

}  // namespace malkus::tables
