#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/service/gateway/http/message.h"

namespace malkus::gateway {

// The syntax of HTTP/1.1. Only wire.cc includes Beast, which is slow to compile.

// Parses one request, from bytes that come in pieces.
class RequestParser {
 public:
  RequestParser();
  ~RequestParser();

  // Returns how many bytes it has used, and the caller offers the rest again, with more if that
  // was none. It stops at the end of the head and of each piece of the body. `body` is set to
  // that piece, within `bytes`.
  absl::StatusOr<std::size_t> Parse(std::string_view bytes, std::string_view& body);

  bool head_done() const;
  bool done() const;
  const Request& request() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// The status line and the headers, with the empty line after them.
std::string ResponseHead(int status, const Headers& headers);

}  // namespace malkus::gateway
