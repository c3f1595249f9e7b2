#include "server/service/gateway/json.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "server/base/account.h"
#include "server/base/poll.h"
#include "server/base/polling_input.h"

namespace malkus::gateway {
namespace {

namespace protobuf = google::protobuf;

protobuf::util::TypeResolver* Resolver() {
  static protobuf::util::TypeResolver* const resolver =
      protobuf::util::NewTypeResolverForDescriptorPool("type.googleapis.com",
                                                       protobuf::DescriptorPool::generated_pool());
  return resolver;
}

std::string TypeUrl(const std::string& type) { return "type.googleapis.com/" + type; }

// Finds what Protobuf handles badly. It drops a null from a list and flattens nested lists, either
// of which would shift a column of data against the others. It bounds the nesting of objects only,
// and reads an unfinished word anew with each block.
absl::Status CheckShape(std::string_view json) {
  constexpr std::size_t kMaxDepth = 256;
  constexpr std::size_t kMaxWord = 2'000;  // A double written out in full has up to 1,077 digits.
  std::string open;
  std::size_t word = 0;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    const bool in_list = open.ends_with('[');
    const char* fault = nullptr;
    word = c == ',' || c == ':' || absl::ascii_isspace(c) ? 0 : word + 1;
    if (word == 0) {
      base::Poll();
    } else if (word > kMaxWord) {
      fault = "a number or a word is too long";
    } else if (c == '"' || c == '\'') {
      for (++i; i < json.size() && json[i] != c; ++i) i += json[i] == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      if (c == '[' && in_list) fault = "a list cannot hold a list";
      if (open.size() == kMaxDepth) fault = "it is nested too deeply";
      open += c;
    } else if ((c == ']' || c == '}') && !open.empty()) {
      open.pop_back();
    } else if (in_list && c == 'n' && json.substr(i).starts_with("null")) {
      fault = R"(a list cannot hold null; a missing number is "NaN", with the quotes)";
    }
    if (fault != nullptr) {
      const auto line = 1 + std::count(json.begin(), json.begin() + i, '\n');
      const std::size_t column = i - json.rfind('\n', i);  // On the first line npos is -1.
      return absl::InvalidArgumentError(
          absl::StrCat("line ", line, ", column ", column, ": ", fault));
    }
  }
  return absl::OkStatus();
}

// Protobuf's message quotes the input, at any length.
std::string Explain(const protobuf::util::Status& status) {
  constexpr std::size_t kEach = 200;
  std::string message = status.message().ToString();
  if (message.size() > 3 * kEach) message.replace(kEach, message.size() - 2 * kEach, " [...] ");
  return absl::StrReplaceAll(absl::StripPrefix(absl::StripAsciiWhitespace(message), ": "),
                             {{"type type.googleapis.com/", "type "},
                              {"type TYPE_BYTES", "bytes, which JSON holds in base64"}});
}

}  // namespace

absl::StatusOr<std::string> FromJson(const std::string& type, std::string_view json,
                                     std::chrono::steady_clock::time_point deadline) {
  const auto refusal = [&](absl::string_view why) {
    return absl::InvalidArgumentError(
        absl::StrCat("the request is not a ", type, " in JSON: ", why));
  };
  if (const absl::Status shape = CheckShape(json); !shape.ok()) return refusal(shape.message());
  std::string binary;
  base::PollingInput input(json, [deadline] {
    base::Poll();
    if (std::chrono::steady_clock::now() <= deadline) return;
    throw base::Interrupted(absl::DeadlineExceededError("the deadline has passed"));
  });
  protobuf::io::StringOutputStream output(&binary);
  const auto status =
      protobuf::util::JsonToBinaryStream(Resolver(), TypeUrl(type), &input, &output);
  if (!status.ok()) return refusal(Explain(status));
  return binary;
}

absl::StatusOr<std::string> ToJson(const std::string& type, const std::string& binary) {
  std::string json;
  const auto status = protobuf::util::BinaryToJsonString(Resolver(), TypeUrl(type), binary, &json);
  if (status.ok()) return json;
  return absl::InvalidArgumentError(absl::StrCat(
      "the response cannot be written as JSON, so ask for its binary form: ", Explain(status)));
}

}  // namespace malkus::gateway
