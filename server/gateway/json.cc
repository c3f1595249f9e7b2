#include "server/gateway/json.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver.h>
#include <google/protobuf/util/type_resolver_util.h>
#include <google/protobuf/wrappers.pb.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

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

// Ends early once the request is cancelled.
class CancellableInput final : public protobuf::io::ZeroCopyInputStream {
 public:
  CancellableInput(std::string_view text, const runtime::Cancellation& cancellation)
      : input_(text.data(), static_cast<int>(text.size()), kBlockBytes),
        cancellation_(cancellation) {}

  bool Next(const void** data, int* size) override {
    return !cancellation_.requested() && input_.Next(data, size);
  }
  void BackUp(int count) override { input_.BackUp(count); }
  bool Skip(int count) override { return input_.Skip(count); }
  std::int64_t ByteCount() const override { return input_.ByteCount(); }

 private:
  static constexpr int kBlockBytes = 512 << 10;  // Some tens of milliseconds.

  protobuf::io::ArrayInputStream input_;
  const runtime::Cancellation& cancellation_;
};

// Protobuf drops a null from a list and flattens nested lists, either of which would shift a
// column of data against the others. It bounds the nesting of objects only.
absl::Status CheckLists(std::string_view json) {
  constexpr std::size_t kMaxDepth = 256;
  std::string open;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    const bool in_list = open.ends_with('[');
    const char* fault = nullptr;
    if (c == '"' || c == '\'') {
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
std::string Abridged(std::string message) {
  constexpr std::size_t kEach = 200;
  if (message.size() > 3 * kEach) message.replace(kEach, message.size() - 2 * kEach, " [...] ");
  return std::string(absl::StripPrefix(absl::StripAsciiWhitespace(message), ": "));
}

}  // namespace

absl::StatusOr<std::string> FromJson(const std::string& type, std::string_view json,
                                     const runtime::Cancellation& cancellation) {
  std::string binary;
  absl::Status fault = CheckLists(json);
  if (fault.ok()) {
    CancellableInput input(json, cancellation);
    protobuf::io::StringOutputStream output(&binary);
    const auto status =
        protobuf::util::JsonToBinaryStream(Resolver(), TypeUrl(type), &input, &output);
    if (!status.ok()) fault = absl::InvalidArgumentError(Abridged(status.message().ToString()));
  }
  if (cancellation.requested()) return cancellation.status();
  if (fault.ok()) return binary;
  return absl::InvalidArgumentError(
      absl::StrCat("the request is not a ", type, " in JSON: ", fault.message()));
}

absl::StatusOr<std::string> ToJson(const std::string& type, const std::string& binary) {
  std::string json;
  const auto status = protobuf::util::BinaryToJsonString(Resolver(), TypeUrl(type), binary, &json);
  if (status.ok()) return json;
  return absl::InvalidArgumentError(
      absl::StrCat("the response cannot be written as JSON, so ask for its binary form: ",
                   Abridged(status.message().ToString())));
}

std::string QuoteJson(std::string_view text) {
  protobuf::StringValue value;
  std::string& valid = *value.mutable_value();
  valid = text;
  protobuf::internal::UTF8CoerceToStructurallyValid({text.data(), text.size()}, valid.data(), '?');
  return ToJson(value.GetTypeName(), value.SerializeAsString()).value_or(R"("")");
}

}  // namespace malkus::gateway
