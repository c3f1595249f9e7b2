#include "server/io/archive/archive.h"

#include <zip.h>

#include <array>
#include <ctime>
#include <memory>

namespace malkus::archive {
namespace {

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Zip = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Source SourceOf(std::string_view bytes) {
  return {zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free};
}

// The source stays the caller's too.
Zip Open(const Source& source) {
  Zip zip(source ? zip_open_from_source(source.get(), 0, nullptr) : nullptr, zip_discard);
  if (zip) zip_source_keep(source.get());
  return zip;
}

absl::Status Fault(const Zip& zip) {
  return absl::InternalError(std::string("a zip archive failed: ") +
                             (zip ? zip_strerror(zip.get()) : "it cannot be opened"));
}

// `read` is zip_fread or zip_source_read.
absl::StatusOr<std::string> ReadAll(auto read, auto* from) {
  std::string bytes;
  std::array<char, 65'536> buffer{};
  for (zip_int64_t size = 0; (size = read(from, buffer.data(), buffer.size())) != 0;) {
    if (size < 0) return absl::InternalError("a zip archive is damaged");
    bytes.append(buffer.data(), size);
  }
  return bytes;
}

}  // namespace

absl::StatusOr<std::string> Pack(std::span<const Entry> entries) {
  // Packing cannot pause, so it is the quickest kind.
  constexpr int kLevel = 1;
  constexpr zip_uint32_t kReadableFile = 0100644;
  std::tm noon = {.tm_hour = 12, .tm_mday = 1, .tm_year = 80};  // Of zip's first day.
  const std::time_t date = std::mktime(&noon);
  const Source bytes = SourceOf({});
  Zip open = Open(bytes);
  if (!open) return Fault(open);
  for (const auto& [name, content] : entries) {
    Source source = SourceOf(content);
    const zip_int64_t index = zip_file_add(open.get(), name.c_str(), source.get(), 0);
    if (index < 0) return Fault(open);
    std::ignore = source.release();
    zip_set_file_compression(open.get(), index, ZIP_CM_DEFLATE, kLevel);
    zip_file_set_mtime(open.get(), index, date, 0);
    zip_file_set_external_attributes(open.get(), index, 0, ZIP_OPSYS_UNIX, kReadableFile << 16U);
  }
  if (zip_close(open.get()) != 0) return Fault(open);
  std::ignore = open.release();
  if (zip_source_open(bytes.get()) != 0) return Fault(open);
  return ReadAll(zip_source_read, bytes.get());
}

absl::StatusOr<std::vector<Entry>> Unpack(std::string_view zip) {
  const Source bytes = SourceOf(zip);
  const Zip open = Open(bytes);
  if (!open) return Fault(open);
  std::vector<Entry> entries;
  for (zip_int64_t i = 0; i < zip_get_num_entries(open.get(), 0); ++i) {
    const char* name = zip_get_name(open.get(), i, 0);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(open.get(), i, 0),
                                                                  zip_fclose);
    if (name == nullptr || !file) return Fault(open);
    absl::StatusOr<std::string> content = ReadAll(zip_fread, file.get());
    if (!content.ok()) return content.status();
    entries.push_back({name, *std::move(content)});
  }
  return entries;
}

}  // namespace malkus::archive
