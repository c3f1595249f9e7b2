#include "server/service/handlers/live_reply.h"

namespace malkus::service {

Task LiveReply::AddHeader(const engine::System& system, std::span<const v1::Problem> warnings) {
  part_.mutable_warnings()->Add(warnings.begin(), warnings.end());
  part_.add_columns("t");
  std::size_t bytes = part_.ByteSizeLong();
  for (const engine::Named& column : system.columns) {
    const int size = system.graph.size(column.node);
    for (int i = 0; i < expr::ElementCount(size); ++i) {
      if (bytes >= kMessageBytes) {
        SendPart();
        bytes = 0;
        co_await call_.Yield(Lane::kSliced);
      }
      bytes += (*part_.add_columns() = engine::ElementPath(column.name, size, i)).size() + 2;
    }
  }
  co_return absl::OkStatus();
}

Task LiveReply::AddRows(const solve::Rows& rows) {
  constexpr int kMostValues = kMessageBytes / sizeof(double);
  for (std::size_t row = 0; row < rows.count(); ++row) {
    for (std::size_t column = 0; column < rows.columns(); ++column) {
      if (part_.values_size() == kMostValues) {
        SendPart();
        co_await call_.Yield(Lane::kSliced);
      }
      part_.add_values(rows.column(column)[row]);
    }
  }
  co_return absl::OkStatus();
}

Task LiveReply::AddCheckpoint(std::string bytes) {
  for (std::size_t sent = 0; sent < bytes.size(); sent += kMessageBytes) {
    const std::string piece = bytes.substr(sent, kMessageBytes);
    if (part_.ByteSizeLong() + piece.size() > kMessageBytes) {
      SendPart();
      co_await call_.Yield(Lane::kSliced);
    }
    part_.set_checkpoint(piece);
  }
  co_return absl::OkStatus();
}

void LiveReply::SendPart() {
  part_.set_continued(true);
  Send();
}

void LiveReply::Send() {
  call_.Send(part_);
  part_.Clear();
}

}  // namespace malkus::service
