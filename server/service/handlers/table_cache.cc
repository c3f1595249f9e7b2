#include "server/service/handlers/table_cache.h"

#include <utility>

#include "server/base/digest.h"
#include "server/base/messages.h"

namespace malkus::service {

absl::StatusOr<TableOfSweep> FindOrReadTable(const v1::SweepRequest& request, Resources& server) {
  if (!request.has_table() && request.table_key().empty()) return TableOfSweep();
  const v1::File& file = request.table();
  if (request.has_table() && !request.table_key().empty()) {
    return absl::InvalidArgumentError("give either " + base::Mention("table") + " or " +
                                      base::Mention("table_key") + ", but not both");
  }
  std::string key = request.table_key();
  if (request.has_table() && request.keep_table())
    key = base::DigestOf({file.name(), request.sheet(), file.content()});
  if (auto kept = server.tables.Find(key)) return TableOfSweep{std::move(kept), key};
  if (!request.has_table()) {
    return absl::NotFoundError("this server has no table with that " + base::Mention("table_key") +
                               "; send the table again");
  }
  absl::StatusOr<sweep::RunTable> read = sweep::RunTable::Read(file, request.sheet());
  if (!read.ok()) return read.status();
  const auto table = std::make_shared<const sweep::RunTable>(*std::move(read));
  if (!key.empty()) server.tables.Insert(key, table, table->bytes());
  return TableOfSweep{table, server.tables.Find(key) != nullptr ? key : ""};
}

}  // namespace malkus::service
