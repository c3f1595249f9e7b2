// A workbook is refused or read whole. The input holds its parts unpacked, parted by form feeds,
// since a change to a packed archive would only break its checksum.

#include <zip.h>

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "server/engine/expr/check.h"
#include "server/io/tables/table.h"
#include "tests/fuzz/fuzzer.h"

namespace malkus::tables {
namespace {

std::string Zipped(const std::vector<std::string>& parts) {
  constexpr std::array kNames = {"xl/a.xml",
                                 "xl/strings.xml",
                                 "xl/styles.xml",
                                 "xl/workbook.xml",
                                 "xl/_rels/workbook.xml.rels",
                                 "xl/b.xml"};
  zip_source_t* memory = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_source_keep(memory);
  zip_t* archive = zip_open_from_source(memory, ZIP_TRUNCATE, nullptr);
  for (std::size_t i = 0; i < std::min(parts.size(), kNames.size()); ++i) {
    zip_file_add(archive, kNames[i],
                 zip_source_buffer(archive, parts[i].data(), parts[i].size(), 0), 0);
    zip_set_file_compression(archive, i, ZIP_CM_STORE, 0);
  }
  MALKUS_CHECK(zip_close(archive) == 0);
  zip_stat_t stat;
  zip_source_stat(memory, &stat);
  std::string bytes(stat.size, '\0');
  zip_source_open(memory);
  zip_source_read(memory, bytes.data(), bytes.size());
  zip_source_close(memory);
  zip_source_free(memory);
  return bytes;
}

void FuzzWorkbook(const std::string& text) {
  const absl::StatusOr<Table> table = ReadTable("data", Zipped(absl::StrSplit(text, '\f')));
  if (!table.ok()) {
    MALKUS_CHECK(absl::IsInvalidArgument(table.status()));
    return;
  }
  for (const Column& column : table->columns)
    MALKUS_CHECK(column.kind == Column::Kind::kText || column.values.size() == table->rows);
}

}  // namespace
}  // namespace malkus::tables

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  malkus::tables::FuzzWorkbook(std::string(malkus::fuzz::AsText(data, size)));
  return 0;
}
