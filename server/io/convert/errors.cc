#include "server/io/convert/errors.h"

#include <google/protobuf/stubs/common.h>

#include <utility>

#include "absl/strings/cord.h"
#include "malkus/v1/errors.pb.h"

namespace malkus::convert {
namespace {

// Cuts `text` so that it takes at most `budget` bytes once gRPC has percent-encoded it. The middle
// goes, since messages tend to begin with the place and end with the remedy.
std::string Shorten(std::string text, std::size_t budget) {
  const auto fitting = [](auto begin, auto end, std::size_t room) {
    std::size_t count = 0;
    for (std::size_t used = 0; begin != end; ++begin, ++count) {
      used += *begin >= ' ' && *begin <= '~' && *begin != '%' ? 1 : 3;
      if (used > room) break;
    }
    return count;
  };
  if (fitting(text.begin(), text.end(), budget) == text.size()) return text;
  const std::size_t head = fitting(text.begin(), text.end(), budget * 3 / 4);
  const std::size_t tail = fitting(text.rbegin(), text.rend(), budget / 5);
  return text.replace(head, text.size() - head - tail, " [...] ");
}

}  // namespace

std::string FitText(std::string text, std::size_t budget) {
  text = Shorten(std::move(text), budget);
  std::string valid = text;
  google::protobuf::internal::UTF8CoerceToStructurallyValid(text, valid.data(), '?');
  return valid;
}

absl::Status WithDetail(absl::Status status, const google::protobuf::Message& detail) {
  status.SetPayload("type.googleapis.com/" + detail.GetTypeName(),
                    absl::Cord(detail.SerializeAsString()));
  return status;
}

WireStatus ToWire(const absl::Status& status) {
  if (status.ok()) return {};
  v1::ErrorStatus details;
  std::size_t used = 0;
  status.ForEachPayload([&](absl::string_view type, const absl::Cord& value) {
    if (used + value.size() > kDetailBytes) return;
    used += value.size();
    google::protobuf::Any& detail = *details.add_details();
    detail.set_type_url(std::string(type));
    detail.set_value(std::string(value));
  });

  // Details hold a second copy of the message, and base64 makes them a third larger.
  constexpr std::size_t kStatusBytes = 7'400;
  const std::size_t budget = used == 0 ? kStatusBytes : (3 * kStatusBytes - 4 * used) / 7;
  WireStatus wire{.message = FitText(std::string(status.message()), budget)};
  if (used > 0) {
    details.set_code(static_cast<int>(status.code()));
    details.set_message(wire.message);
    wire.details = details.SerializeAsString();
  }
  return wire;
}

}  // namespace malkus::convert
