#include "server/service/rpc/wire.h"

#include <google/protobuf/io/zero_copy_stream.h>
#include <google/protobuf/message.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "server/base/account.h"
#include "server/base/messages.h"
#include "server/base/poll.h"
#include "server/io/convert/mentions.h"

namespace malkus::service {
namespace {

// Hands slices to the parser in small blocks, and ends early if the request must stop.
class PollingInput final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  explicit PollingInput(const grpc::ByteBuffer& bytes) { bytes.Dump(&slices_); }

  bool Next(const void** data, int* size) override {
    constexpr std::size_t kBlockBytes = 16 << 10;
    for (; slice_ < slices_.size() && offset_ == slices_[slice_].size(); ++slice_) offset_ = 0;
    if (slice_ == slices_.size()) return false;
    try {
      base::Poll();
    } catch (const base::Interrupted& interrupted) {
      status_ = interrupted.reason();
      return false;
    }
    *data = slices_[slice_].begin() + offset_;
    *size = static_cast<int>(std::min(kBlockBytes, slices_[slice_].size() - offset_));
    offset_ += *size;
    count_ += *size;
    return true;
  }

  void BackUp(int count) override {
    offset_ -= count;
    count_ -= count;
  }
  bool Skip(int /*count*/) override { return false; }  // The parser skips by reading.
  std::int64_t ByteCount() const override { return count_; }

  const absl::Status& status() const { return status_; }

 private:
  std::vector<grpc::Slice> slices_;
  std::size_t slice_ = 0;
  std::size_t offset_ = 0;
  std::int64_t count_ = 0;
  absl::Status status_;
};

// One allocation and one copy. gRPC's own serialiser would cut the bytes into blocks.
grpc::Slice SliceOf(const google::protobuf::Message& message) {
  grpc::Slice bytes(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(const_cast<std::uint8_t*>(bytes.begin()));
  return bytes;
}

}  // namespace

absl::Status Parse(const grpc::ByteBuffer& bytes, google::protobuf::Message& message) {
  PollingInput input(bytes);
  if (message.ParseFromZeroCopyStream(&input) || !input.status().ok()) return input.status();
  return absl::InvalidArgumentError(
      "the request is not a valid " + message.GetTypeName() +
      ": it is damaged, holds text that is not UTF-8, or nests more than 100 messages");
}

grpc::Slice Serialize(const google::protobuf::Message& response,
                      const google::protobuf::Descriptor& request) {
  grpc::Slice bytes = SliceOf(response);
  // Few responses have any, and to search the bytes is far quicker than to walk the message.
  if (!base::FindMention({reinterpret_cast<const char*>(bytes.begin()), bytes.size()}))
    return bytes;
  const std::unique_ptr<google::protobuf::Message> resolved(response.New());
  resolved->CopyFrom(response);
  convert::ResolveMentions(request, *resolved);
  return SliceOf(*resolved);
}

}  // namespace malkus::service
