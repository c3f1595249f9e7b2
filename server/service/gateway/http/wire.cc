#include "server/service/gateway/http/wire.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace malkus::gateway {

namespace beast = boost::beast;

class RequestParser::Impl final : public beast::http::basic_parser</*isRequest=*/true> {
 public:
  // The caller has the limits, since they depend on the route.
  Impl() {
    header_limit(std::numeric_limits<std::uint32_t>::max());
    body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  Request request;
  std::string_view body;
  std::string fault;

 private:
  using Text = beast::string_view;
  using Error = beast::error_code;

  void on_request_impl(beast::http::verb, Text method, Text target, int version, Error&) override {
    request.method = std::string(method);
    request.path = std::string(target.substr(0, target.find('?')));
    request.takes_chunks = version >= 11;
    for (const absl::string_view scheme : {"http://", "https://"}) {
      if (absl::StartsWithIgnoreCase(request.path, scheme))
        return SplitAbsoluteTarget(scheme.size());
    }
  }

  // The target may be a whole URL, whose host then replaces the Host header (RFC 9112, 3.2.2).
  void SplitAbsoluteTarget(std::size_t host_start) {
    const std::size_t slash = request.path.find('/', host_start);
    target_host_ = request.path.substr(host_start, slash - host_start);
    request.path = slash == std::string::npos ? "/" : request.path.substr(slash);
    // RFC 9110, 4.2.1 and 4.2.4.
    if (target_host_.empty() || target_host_[0] == ':') fault = "its target has no host";
    if (absl::StrContains(target_host_, '@')) fault = "its target has a user's name";
  }

  void on_field_impl(beast::http::field field, Text name, Text value, Error&) override {
    if (is_header_done()) return;  // A trailer.
    std::string key = absl::AsciiStrToLower(std::string(name));
    // Where a proxy in front could read the request otherwise, it is refused (RFC 9112, 6.3).
    using enum beast::http::field;
    const bool single = field == host || field == origin || field == authorization ||
                        field == content_type || field == transfer_encoding;
    if (single && !request.header(key).empty()) fault = "the header " + key + " comes twice";
    if (field == transfer_encoding && !beast::iequals(value, "chunked")) {
      fault = "the only transfer-encoding is chunked";
    }
    request.headers.emplace_back(std::move(key), value);
  }

  void on_header_impl(Error&) override {
    if (const auto length = content_length()) request.content_length = *length;
    request.keep_alive = request.takes_chunks && keep_alive();
    if (request.takes_chunks && request.header("host").empty()) fault = "it has no Host header";
    if (target_host_.empty()) return;
    std::erase_if(request.headers, [](const auto& header) { return header.first == "host"; });
    request.headers.emplace_back("host", target_host_);
  }

  std::size_t on_body_impl(Text bytes, Error&) override {
    body = {bytes.data(), bytes.size()};
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, Error& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int, Text, int, Error&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Error&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Error&) override {}
  void on_finish_impl(Error&) override {}

  std::string target_host_;
};

RequestParser::RequestParser() : impl_(std::make_unique<Impl>()) {}
RequestParser::~RequestParser() = default;

absl::StatusOr<std::size_t> RequestParser::Parse(std::string_view bytes, std::string_view& body) {
  beast::error_code error;
  const std::size_t used = impl_->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
  body = std::exchange(impl_->body, {});
  if (error && error != beast::http::error::need_more) impl_->fault = error.message();
  if (impl_->fault.empty()) return used;
  return absl::InvalidArgumentError("the request is not valid HTTP/1.1: " + impl_->fault);
}

bool RequestParser::head_done() const { return impl_->is_header_done(); }
bool RequestParser::done() const { return impl_->is_done(); }
const Request& RequestParser::request() const { return impl_->request; }

std::string ResponseHead(int status, const Headers& headers) {
  const auto reason = beast::http::obsolete_reason(static_cast<beast::http::status>(status));
  std::string head = absl::StrCat("HTTP/1.1 ", status, " ", std::string(reason), "\r\n");
  for (const auto& [name, value] : headers) absl::StrAppend(&head, name, ": ", value, "\r\n");
  return head + "\r\n";
}

}  // namespace malkus::gateway
