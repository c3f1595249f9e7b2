#pragma once

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>

#include "server/base/poll.h"

namespace malkus::base {

// Hands bytes to Protobuf in small blocks, and calls `poll` before each, so that a long conversion
// can be interrupted.
class PollingInput final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  explicit PollingInput(std::string_view bytes, std::function<void()> poll = Poll)
      : input_(bytes.data(), static_cast<int>(bytes.size()), kBlockBytes), poll_(std::move(poll)) {}

  bool Next(const void** data, int* size) override {
    poll_();
    return input_.Next(data, size);
  }
  void BackUp(int count) override { input_.BackUp(count); }
  bool Skip(int count) override { return input_.Skip(count); }
  std::int64_t ByteCount() const override { return input_.ByteCount(); }

 private:
  static constexpr int kBlockBytes = 16 << 10;  // Under 10 ms for the slowest JSON, "0,0,0".

  google::protobuf::io::ArrayInputStream input_;
  const std::function<void()> poll_;
};

}  // namespace malkus::base
