#include "server/service/rpc/wire.h"

#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/message.h>

#include <deque>
#include <memory>
#include <vector>

#include "server/base/messages.h"
#include "server/base/polling_input.h"
#include "server/io/convert/mentions.h"

namespace malkus::service {
namespace {

std::string_view BytesOf(const grpc::Slice& slice) {
  return {reinterpret_cast<const char*>(slice.begin()), slice.size()};
}

// One allocation and one copy. gRPC's own serialiser would cut the bytes into blocks.
grpc::Slice SliceOf(const google::protobuf::Message& message) {
  grpc::Slice bytes(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(const_cast<std::uint8_t*>(bytes.begin()));
  return bytes;
}

}  // namespace

absl::Status Parse(const grpc::ByteBuffer& bytes, google::protobuf::Message& message) {
  std::vector<grpc::Slice> slices;
  (void)bytes.Dump(&slices);  // Fails only for a buffer that was never filled.
  std::deque<base::PollingInput> inputs;
  std::vector<google::protobuf::io::ZeroCopyInputStream*> parts;
  for (const grpc::Slice& slice : slices) parts.push_back(&inputs.emplace_back(BytesOf(slice)));
  google::protobuf::io::ConcatenatingInputStream input(parts.data(),
                                                       static_cast<int>(parts.size()));
  if (message.ParseFromZeroCopyStream(&input)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the request is not a valid " + message.GetTypeName() +
      ": it is damaged, holds text that is not UTF-8, or nests more than 100 messages");
}

grpc::Slice Serialize(const google::protobuf::Message& response,
                      const google::protobuf::Descriptor& request) {
  grpc::Slice bytes = SliceOf(response);
  // Few responses have any, and to search the bytes is far quicker than to walk the message.
  if (!base::FindMention(BytesOf(bytes))) return bytes;
  const std::unique_ptr<google::protobuf::Message> resolved(response.New());
  resolved->CopyFrom(response);
  convert::ResolveMentions(request, *resolved);
  return SliceOf(*resolved);
}

}  // namespace malkus::service
