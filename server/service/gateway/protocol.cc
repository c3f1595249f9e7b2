#include "server/service/gateway/protocol.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "malkus/v1/errors.pb.h"
#include "server/service/gateway/json.h"

namespace malkus::gateway {
namespace {

using enum Protocol::Kind;

// One byte of flags, then the length in four, big-endian.
constexpr std::size_t kEnvelopeBytes = 5;
constexpr std::uint8_t kEndOfStreamFlag = 0x02;
constexpr std::uint8_t kTrailersFlag = 0x80;

struct MediaType {
  std::string_view name;
  Protocol::Kind kind;
  bool json;
};

constexpr MediaType kMediaTypes[] = {
    {"application/json", kConnectUnary, true},
    {"application/proto", kConnectUnary, false},
    {"application/json", kJsonLines, true},
    {"application/connect+json", kConnectStream, true},
    {"application/connect+proto", kConnectStream, false},
    {"application/grpc-web", kGrpcWeb, false},
    {"application/grpc-web+json", kGrpcWeb, true},
    {"application/grpc-web+proto", kGrpcWeb, false},
    {"application/grpc-web-text", kGrpcWebText, false},
    {"application/grpc-web-text+proto", kGrpcWebText, false},
};

bool Suits(Protocol::Kind kind, bool server_streams) {
  if (kind == kGrpcWeb || kind == kGrpcWebText) return true;
  return server_streams != (kind == kConnectUnary);
}

int HttpStatus(absl::StatusCode code) {
  using enum absl::StatusCode;
  constexpr std::pair<absl::StatusCode, int> kStatuses[] = {
      {kCancelled, 499},         {kInvalidArgument, 400},    {kDeadlineExceeded, 504},
      {kNotFound, 404},          {kAlreadyExists, 409},      {kPermissionDenied, 403},
      {kResourceExhausted, 429}, {kFailedPrecondition, 400}, {kAborted, 409},
      {kOutOfRange, 400},        {kUnimplemented, 501},      {kUnavailable, 503},
      {kUnauthenticated, 401}};
  for (const auto& [known, status] : kStatuses) {
    if (known == code) return status;
  }
  return 500;
}

std::string UnpaddedBase64(const std::string& bytes) {
  std::string text = absl::Base64Escape(bytes);
  text.erase(text.find_last_not_of('=') + 1);
  return text;
}

using Json = nlohmann::ordered_json;

Json ErrorJson(const absl::Status& status, const std::string& details) {
  const std::string code = absl::AsciiStrToLower(absl::StatusCodeToString(status.code()));
  Json error = {{"code", absl::IsCancelled(status) ? "canceled" : code},
                {"message", std::string(status.message())}};
  v1::ErrorStatus parsed;
  parsed.ParseFromString(details);
  for (const google::protobuf::Any& detail : parsed.details()) {
    const std::string type = detail.type_url().substr(detail.type_url().rfind('/') + 1);
    error["details"].push_back(
        {{"type", type},
         {"value", UnpaddedBase64(detail.value())},
         {"debug", Json::parse(ToJson(type, detail.value()).value_or("{}"))}});
  }
  return error;
}

// A message may quote bytes that are not UTF-8.
std::string OneLine(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::string Trailers(const absl::Status& status, const std::string& details) {
  std::string text = absl::StrCat("grpc-status: ", static_cast<int>(status.code()), "\r\n");
  if (status.ok()) return text;
  text += "grpc-message: ";
  for (const unsigned char c : status.message()) {
    if (absl::ascii_isprint(c) && c != '%') {
      text += static_cast<char>(c);
    } else {
      absl::StrAppendFormat(&text, "%%%02X", c);
    }
  }
  if (!details.empty()) text += "\r\ngrpc-status-details-bin: " + UnpaddedBase64(details);
  return text + "\r\n";
}

// A client may pad wherever it flushes.
absl::StatusOr<std::string> DecodeBase64Pieces(absl::string_view text) {
  std::string bytes;
  for (std::string piece; !text.empty(); bytes += piece) {
    const std::size_t end = std::min(text.find_first_not_of('=', text.find('=')), text.size());
    if (!absl::Base64Unescape(text.substr(0, end), &piece)) {
      return absl::InvalidArgumentError("the body of a grpc-web-text request is not base64");
    }
    text.remove_prefix(end);
  }
  return bytes;
}

std::optional<std::int64_t> Digits(std::string_view text, std::size_t most) {
  std::int64_t value = 0;
  const bool valid = text.size() <= most && std::ranges::all_of(text, absl::ascii_isdigit) &&
                     absl::SimpleAtoi(std::string(text), &value);
  return valid ? std::optional(value) : std::nullopt;
}

// In microseconds.
std::optional<std::int64_t> GrpcTimeout(std::string_view text) {
  constexpr std::string_view kUnits = "HMSmun";
  constexpr double kMicroseconds[] = {3.6e9, 6e7, 1e6, 1e3, 1, 1e-3};
  constexpr double kYear = 3.2e13;  // Longer ones could overflow a clock.
  const std::size_t unit = kUnits.find(text.back());
  const std::optional<std::int64_t> count = Digits(text.substr(0, text.size() - 1), 8);
  if (!count || unit == std::string_view::npos) return std::nullopt;
  return static_cast<std::int64_t>(
      std::min(static_cast<double>(*count) * kMicroseconds[unit], kYear));
}

}  // namespace

std::optional<Protocol> Protocol::Choose(const Request& request, bool server_streams) {
  const std::string_view header = request.header("content-type");
  std::string name(header.substr(0, header.find(';')));
  absl::StripAsciiWhitespace(&name);
  absl::AsciiStrToLower(&name);
  for (const MediaType& type : kMediaTypes) {
    if (type.name != name || !Suits(type.kind, server_streams)) continue;
    return Protocol(type.kind, type.json,
                    type.kind == kJsonLines ? "application/x-ndjson" : type.name);
  }
  return std::nullopt;
}

std::string Protocol::Choices(bool server_streams) {
  std::string names;
  for (const MediaType& type : kMediaTypes) {
    if (Suits(type.kind, server_streams)) names.append(names.empty() ? "" : ", ").append(type.name);
  }
  return names;
}

std::size_t Protocol::BodyBytes(std::size_t message_bytes) const {
  if (kind_ == kConnectUnary || kind_ == kJsonLines) return message_bytes;
  const std::size_t bytes = kEnvelopeBytes + message_bytes;
  return kind_ == kGrpcWebText ? (bytes / 3 + 2) * 4 : bytes;
}

absl::StatusOr<std::optional<std::chrono::microseconds>> Protocol::ReadHeaders(
    const Request& request) const {
  for (const char* name : {"content-encoding", "connect-content-encoding", "grpc-encoding"}) {
    const std::string_view encoding = request.header(name);
    if (encoding.empty() || encoding == "identity") continue;
    return absl::UnimplementedError(
        absl::StrCat("the server takes no compressed request: the only ", name, " is identity"));
  }
  const std::string_view version = request.header("connect-protocol-version");
  if (!version.empty() && version != "1") {
    return absl::InvalidArgumentError("connect-protocol-version must be 1");
  }

  const std::string_view text = request.header(grpc_web() ? "grpc-timeout" : "connect-timeout-ms");
  if (text.empty()) return std::nullopt;
  if (grpc_web()) {
    if (const auto timeout = GrpcTimeout(text)) return std::chrono::microseconds(*timeout);
    return absl::InvalidArgumentError("grpc-timeout must be up to 8 digits and a unit, as in 500m");
  }
  if (const auto timeout = Digits(text, 10)) return std::chrono::microseconds(*timeout * 1000);
  return absl::InvalidArgumentError("connect-timeout-ms must be a number of up to 10 digits");
}

absl::StatusOr<std::string> Protocol::Unwrap(std::string body) const {
  if (kind_ == kConnectUnary || kind_ == kJsonLines) {
    if (json_ && body.empty()) body = "{}";
    return body;
  }
  if (kind_ == kGrpcWebText) {
    absl::StatusOr<std::string> decoded = DecodeBase64Pieces(body);
    if (!decoded.ok()) return decoded;
    body = *std::move(decoded);
  }
  std::size_t length = 0;
  for (std::size_t i = 1; i < std::min(kEnvelopeBytes, body.size()); ++i) {
    length = length << 8 | static_cast<unsigned char>(body[i]);
  }
  if (body.size() != kEnvelopeBytes + length || body[0] != 0) {
    return absl::InvalidArgumentError(
        "the body must be one uncompressed message in an envelope: a zero byte, then the length in "
        "four bytes. With content-type application/json it needs none");
  }
  body.erase(0, kEnvelopeBytes);
  return body;
}

Response Protocol::Part(std::uint8_t flags, std::string payload) const {
  if (kind_ == kJsonLines) {
    payload += '\n';
  } else if (kind_ != kConnectUnary) {
    std::string envelope(1, static_cast<char>(flags));
    for (const int shift : {24, 16, 8, 0}) envelope += static_cast<char>(payload.size() >> shift);
    payload.insert(0, envelope);
    if (kind_ == kGrpcWebText) payload = absl::Base64Escape(payload);
  }
  return {.headers = {{"content-type", std::string(response_type_)}}, .body = std::move(payload)};
}

Response Protocol::End(const absl::Status& status, const std::string& details, bool first) const {
  if (grpc_web()) return Part(kTrailersFlag, Trailers(status, details));
  if (status.ok() && kind_ == kJsonLines) {
    return {.headers = {{"content-type", std::string(response_type_)}}};
  }
  if (status.ok()) return Part(kEndOfStreamFlag, "{}");
  if (first && kind_ != kConnectStream) return ErrorResponse(status, details);
  Response last = Part(kEndOfStreamFlag, OneLine({{"error", ErrorJson(status, details)}}));
  last.cut_short = kind_ == kJsonLines;
  return last;
}

Response ErrorResponse(const absl::Status& status, const std::string& details) {
  Response response{.status = HttpStatus(status.code()),
                    .headers = {{"content-type", "application/json"}},
                    .body = OneLine(ErrorJson(status, details)) + "\n"};
  if (absl::IsUnauthenticated(status)) response.headers.emplace_back("www-authenticate", "Bearer");
  return response;
}

}  // namespace malkus::gateway
