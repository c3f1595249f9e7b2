#pragma once

#include <boost/beast/http/basic_parser.hpp>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "server/service/gateway/http/message.h"

namespace malkus::gateway {

// Parses one request of HTTP/1.1, from bytes that come in pieces.
class RequestParser final : public boost::beast::http::basic_parser</*isRequest=*/true> {
 public:
  // The caller has the limits, since they depend on the route.
  RequestParser() {
    header_limit(std::numeric_limits<std::uint32_t>::max());
    body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  // Returns how many bytes it has used, and the caller offers the rest again, with more if that
  // was none. It stops at the end of the head and of each piece of the body. `body` is set to
  // that piece, within `bytes`.
  absl::StatusOr<std::size_t> Parse(std::string_view bytes, std::string_view& body) {
    Error error;
    const std::size_t used = put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
    body = std::exchange(body_, {});
    if (error && error != boost::beast::http::error::need_more) fault_ = error.message();
    if (fault_.empty()) return used;
    return absl::InvalidArgumentError("the request is not valid HTTP/1.1: " + fault_);
  }

  const Request& request() const { return request_; }

 private:
  using Text = boost::beast::string_view;
  using Error = boost::beast::error_code;

  void on_request_impl(boost::beast::http::verb, Text method, Text target, int version,
                       Error&) override {
    request_.method = std::string(method);
    request_.path = std::string(target.substr(0, target.find('?')));
    request_.takes_chunks = version >= 11;
    for (const absl::string_view scheme : {"http://", "https://"}) {
      if (absl::StartsWithIgnoreCase(request_.path, scheme))
        return SplitAbsoluteTarget(scheme.size());
    }
  }

  // The target may be a whole URL, whose host then replaces the Host header (RFC 9112, 3.2.2).
  void SplitAbsoluteTarget(std::size_t host_start) {
    const std::size_t slash = request_.path.find('/', host_start);
    target_host_ = request_.path.substr(host_start, slash - host_start);
    request_.path = slash == std::string::npos ? "/" : request_.path.substr(slash);
    // RFC 9110, 4.2.1 and 4.2.4.
    if (target_host_.empty() || target_host_[0] == ':') fault_ = "its target has no host";
    if (absl::StrContains(target_host_, '@')) fault_ = "its target has a user's name";
  }

  void on_field_impl(boost::beast::http::field field, Text name, Text value, Error&) override {
    if (is_header_done()) return;  // A trailer.
    std::string key = absl::AsciiStrToLower(std::string(name));
    // Where a proxy in front could read the request otherwise, it is refused (RFC 9112, 6.3).
    using enum boost::beast::http::field;
    const bool single = field == host || field == origin || field == authorization ||
                        field == content_type || field == transfer_encoding;
    if (single && !request_.header(key).empty()) fault_ = "the header " + key + " comes twice";
    if (field == transfer_encoding && !boost::beast::iequals(value, "chunked")) {
      fault_ = "the only transfer-encoding is chunked";
    }
    request_.headers.emplace_back(std::move(key), value);
  }

  void on_header_impl(Error&) override {
    if (const auto length = content_length()) request_.content_length = *length;
    if (request_.takes_chunks && request_.header("host").empty()) fault_ = "it has no Host header";
    if (target_host_.empty()) return;
    std::erase_if(request_.headers, [](const auto& header) { return header.first == "host"; });
    request_.headers.emplace_back("host", target_host_);
  }

  std::size_t on_body_impl(Text bytes, Error&) override {
    body_ = {bytes.data(), bytes.size()};
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, Error& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int, Text, int, Error&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Error&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Error&) override {}
  void on_finish_impl(Error&) override {}

  Request request_;
  std::string_view body_;
  std::string fault_;
  std::string target_host_;
};

}  // namespace malkus::gateway
