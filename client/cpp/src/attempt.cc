#include "client/cpp/src/attempt.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "malkus/v1/errors.pb.h"

namespace malkus::client {
namespace {

using google::protobuf::Message;

absl::Status FromGrpc(const grpc::Status& wire) {
  // gRPC refuses a large message before the server sees it, with the code that means "busy".
  if (wire.error_code() == grpc::RESOURCE_EXHAUSTED &&
      absl::StartsWith(wire.error_message(), "Received message larger than max")) {
    return absl::InvalidArgumentError(
        absl::StrCat("the request is over the server's limit in bytes (--max-request-bytes): ",
                     wire.error_message()));
  }
  absl::Status status(static_cast<absl::StatusCode>(wire.error_code()), wire.error_message());
  v1::ErrorStatus details;
  if (details.ParseFromString(wire.error_details())) {
    for (const auto& detail : details.details()) {
      status.SetPayload(detail.type_url(), absl::Cord(detail.value()));
    }
  }
  return status;
}

// Parsing would free the last answer's submessage, such as a chunk of rows, and grow the next from
// nothing. If the new answer begins with the same field, its memory is kept.
bool ParseReusing(grpc::ByteBuffer& bytes, Message& response) {
  grpc::ProtoBufferReader reader(&bytes);
  google::protobuf::io::CodedInputStream input(&reader);
  const void* start = nullptr;
  int size = 0;
  const int tag =
      input.GetDirectBufferPointer(&start, &size) ? *static_cast<const std::uint8_t*>(start) : 0;
  constexpr int kLengthDelimited = 2;
  const auto* field = tag < 0x80 && tag % 8 == kLengthDelimited
                          ? response.GetDescriptor()->FindFieldByNumber(tag / 8)
                          : nullptr;
  const google::protobuf::Reflection& access = *response.GetReflection();
  const bool reuses = field != nullptr && field->message_type() != nullptr && !field->is_repeated();
  Message* const kept = reuses ? access.UnsafeArenaReleaseMessage(&response, field) : nullptr;
  response.Clear();
  if (kept != nullptr) {
    kept->Clear();
    access.UnsafeArenaSetAllocatedMessage(&response, kept, field);
  }
  return response.MergeFromCodedStream(&input) && input.ConsumedEntireMessage();
}

}  // namespace

Attempt::~Attempt() {
  if (stream_ != nullptr && !has_finished_) {
    context_.TryCancel();
    Finish().IgnoreError();
  }
  on_end_(*this);
  queue_.Shutdown();
  Wait();
}

bool Attempt::Start(const std::shared_ptr<grpc::Channel>& channel, const std::string& path,
                    bool one_request) {
  // A lone request goes in one packet with its headers. An upload first learns whether there is a
  // connection, since its data may come from a pipe.
  context_.set_initial_metadata_corked(one_request);
  stream_ = grpc::GenericStub(channel).PrepareCall(&context_, path, &queue_);
  stream_->StartCall(this);
  return one_request || Wait();
}

bool Attempt::Write(const Message& request, bool last) {
  grpc::Slice bytes(request.ByteSizeLong());
  request.SerializeWithCachedSizesToArray(const_cast<std::uint8_t*>(bytes.begin()));
  grpc::WriteOptions options;
  if (last) options.set_last_message();
  stream_->Write(grpc::ByteBuffer(&bytes, 1), options, this);
  return Wait();
}

void Attempt::WritesDone() {
  stream_->WritesDone(this);
  Wait();
}

absl::StatusOr<bool> Attempt::Read(Message& response) {
  grpc::ByteBuffer bytes;
  stream_->Read(&bytes, this);
  if (!Wait()) return false;
  if (!ParseReusing(bytes, response))
    return absl::InternalError("the server's answer is not a valid " + response.GetTypeName());
  if (namer_) NameFields(response, namer_);
  return true;
}

absl::Status Attempt::Finish() {
  has_finished_ = true;
  grpc::Status status;
  stream_->Finish(&status, this);
  Wait();
  return namer_ ? NameFields(FromGrpc(status), namer_) : FromGrpc(status);
}

bool Attempt::Wait() {
  void* tag = nullptr;
  bool ok = false;
  return queue_.Next(&tag, &ok) && ok;
}

}  // namespace malkus::client
