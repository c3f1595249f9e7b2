#include "server/base/build_id.h"

#include <link.h>

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace malkus::base {
namespace {

// A note is a header, a name and a description, each padded to four bytes.
std::string_view BuildIdOf(const dl_phdr_info& object) {
  for (const auto& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* notes = reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr);
    const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
    for (std::size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      const std::size_t description = at + sizeof note + padded(note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID && std::string_view(notes + at + sizeof note) == "GNU")
        return {notes + description, note.n_descsz};
      at = description + padded(note.n_descsz);
    }
  }
  return {};
}

}  // namespace

std::string BuildId() {
  std::vector<std::string_view> ids;  // The program comes first.
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
        static_cast<decltype(ids)*>(found)->push_back(BuildIdOf(*object));
        return 0;
      },
      &ids);
  std::string all;
  for (const std::string_view id : ids) all += id;
  return ids.front().empty() ? "" : all;
}

}  // namespace malkus::base
