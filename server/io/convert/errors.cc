#include "server/io/convert/errors.h"

#include <algorithm>
#include <memory>

#include "absl/strings/cord.h"
#include "malkus/v1/errors.pb.h"
#include "server/base/messages.h"
#include "server/io/convert/mentions.h"

namespace malkus::convert {
namespace {

namespace protobuf = google::protobuf;

// How many bytes of the text take up that room, once gRPC has percent-encoded them.
std::size_t BytesThatFit(auto begin, auto end, std::size_t room) {
  std::size_t count = 0;
  for (std::size_t used = 0; begin != end; ++begin, ++count) {
    used += *begin >= ' ' && *begin <= '~' && *begin != '%' ? 1 : 3;
    if (used > room) break;
  }
  return count;
}

v1::Mentions ResolveMessage(const protobuf::Descriptor& request, std::string& message) {
  v1::Mentions found = ResolveMentions(request, message);
  for (v1::Mention& mention : *found.mutable_mentions()) mention.set_text("message");
  return found;
}

}  // namespace

std::string FitText(std::string text, std::size_t budget) {
  if (BytesThatFit(text.begin(), text.end(), budget) < text.size()) {
    text = base::Shortened(text, BytesThatFit(text.begin(), text.end(), budget * 3 / 4),
                           BytesThatFit(text.rbegin(), text.rend(), budget / 5));
  }
  std::string valid = text;
  protobuf::internal::UTF8CoerceToStructurallyValid(text, valid.data(), '?');
  return valid;
}

absl::Status WithDetail(absl::Status status, const protobuf::Message& detail) {
  status.SetPayload("type.googleapis.com/" + detail.GetTypeName(),
                    absl::Cord(detail.SerializeAsString()));
  return status;
}

WireStatus ToWire(const absl::Status& status, const protobuf::Descriptor& request) {
  if (status.ok()) return {};
  constexpr std::size_t kStatusBytes = 7'400;
  const std::string message = FitText(std::string(status.message()), kStatusBytes);
  // The mentions have their room first. If the message is cut further, they only get fewer.
  std::string uncut = message;
  std::size_t used = std::min(ResolveMessage(request, uncut).ByteSizeLong(), kDetailBytes);
  v1::ErrorStatus details;
  status.ForEachPayload([&](absl::string_view url, const absl::Cord& bytes) {
    const protobuf::Descriptor* type =
        request.file()->pool()->FindMessageTypeByName(std::string(url.substr(url.rfind('/') + 1)));
    if (type == nullptr) return;
    const std::unique_ptr<protobuf::Message> detail(
        protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
    detail->ParseFromString(std::string(bytes));
    ResolveMentions(request, *detail);
    if (used + detail->ByteSizeLong() > kDetailBytes) return;
    used += detail->ByteSizeLong();
    details.add_details()->PackFrom(*detail);
  });
  if (used == 0) return {.message = message};

  // Details hold a second copy of the message, and base64 makes them a third larger.
  WireStatus wire{.message = FitText(message, (3 * kStatusBytes - 4 * used) / 7)};
  const v1::Mentions mentions = ResolveMessage(request, wire.message);
  if (!mentions.mentions().empty()) details.add_details()->PackFrom(mentions);
  details.set_code(static_cast<int>(status.code()));
  details.set_message(wire.message);
  wire.details = details.SerializeAsString();
  return wire;
}

}  // namespace malkus::convert
