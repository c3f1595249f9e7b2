#include "server/service/gateway/rpc.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/generic/generic_stub.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"

namespace malkus::gateway {

class Rpc::Impl final : public grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  void Start(const std::shared_ptr<grpc::Channel>& channel, const std::string& path,
             std::string request, std::shared_ptr<Observer> observer) {
    observer_ = std::move(observer);
    // The slice takes the bytes over, which saves a copy of what may be many megabytes.
    auto* bytes = new std::string(std::move(request));
    const grpc::Slice slice(
        bytes->data(), bytes->size(), [](void* owned) { delete static_cast<std::string*>(owned); },
        bytes);
    request_ = grpc::ByteBuffer(&slice, 1);
    path_ = path;

    grpc::GenericStub(channel).PrepareBidiStreamingCall(&context, path_, {}, this);
    StartWriteLast(&request_, {});
    AddHold();
    Read(Hold(this, [](Impl* call) { call->RemoveHold(); }));
    StartCall();
  }

  grpc::ClientContext context;

 private:
  // gRPC does not end the call while this exists, so whoever has it may read.
  using Hold = std::shared_ptr<Impl>;

  void Read(Hold hold) {
    hold_ = std::move(hold);
    StartRead(&response_);
  }

  void OnWriteDone(bool) override { request_.Clear(); }

  void OnReadDone(bool ok) override {
    const Hold hold = std::move(hold_);
    if (!ok) return;
    std::vector<grpc::Slice> slices;
    (void)response_.Dump(&slices);  // Fails only for a buffer that was never filled.
    std::string message;
    message.reserve(response_.Length() + 8);  // With room for an envelope.
    for (const grpc::Slice& slice : slices) {
      message.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
    }
    response_.Clear();
    observer_->OnMessage(std::move(message), [hold] { hold->Read(hold); });
  }

  void OnDone(const grpc::Status& status) override {
    // The observer may own this.
    const std::shared_ptr<Observer> observer = std::move(observer_);
    observer->OnEnd({static_cast<absl::StatusCode>(status.error_code()), status.error_message()},
                    status.error_details());
  }

  std::shared_ptr<Observer> observer_;
  Hold hold_;  // While a read is pending.
  std::string path_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
};

Rpc::Rpc(const std::string& authorization, std::optional<std::chrono::microseconds> timeout)
    : impl_(std::make_unique<Impl>()) {
  impl_->context.AddMetadata(kInProcessKey, "1");
  // gRPC aborts on metadata that is not printable. No token is, so nothing is lost.
  if (!authorization.empty() && std::ranges::all_of(authorization, absl::ascii_isprint)) {
    impl_->context.AddMetadata("authorization", authorization);
  }
  if (timeout) impl_->context.set_deadline(std::chrono::system_clock::now() + *timeout);
}

Rpc::~Rpc() = default;

void Rpc::Start(const std::shared_ptr<grpc::Channel>& channel, const std::string& path,
                std::string request, std::shared_ptr<Observer> observer) {
  impl_->Start(channel, path, std::move(request), std::move(observer));
}

void Rpc::Cancel() { impl_->context.TryCancel(); }

}  // namespace malkus::gateway
