#pragma once

#include <google/protobuf/message.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "malkus/mentions.h"

namespace malkus::client {

// One attempt at a call of any shape, with one operation pending at a time. If it is destroyed
// before Finish(), the call is cancelled.
class Attempt {
 public:
  using Message = google::protobuf::Message;

  // `namer` may be empty. `on_end` is called as this is destroyed.
  Attempt(FieldNamer namer, std::function<void(Attempt&)> on_end)
      : namer_(std::move(namer)), on_end_(std::move(on_end)) {}
  ~Attempt();

  grpc::ClientContext& context() { return context_; }

  // These two return false if the call has ended. Finish() then says why.
  bool Start(const std::shared_ptr<grpc::Channel>& channel, const std::string& path,
             bool one_request);
  bool Write(const Message& request, bool last);
  void WritesDone();
  // False at the end of the stream.
  absl::StatusOr<bool> Read(Message& response);
  absl::Status Finish();

 private:
  bool Wait();

  FieldNamer namer_;
  std::function<void(Attempt&)> on_end_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  bool has_finished_ = false;
};

}  // namespace malkus::client
