#include "malkus/mentions.h"

#include <map>
#include <utility>

#include "malkus/connection.h"
#include "malkus/v1/model.pb.h"
#include "malkus/v1/run.pb.h"

namespace malkus::client {
namespace {

using google::protobuf::FieldDescriptor;

// `growth` is what the names to the left of this one have added to the text.
void PutName(std::string& text, v1::Mention& mention, const FieldNamer& namer,
             std::int64_t& growth) {
  const std::int64_t start = mention.start() + growth;
  const std::int64_t size = std::int64_t{mention.end()} - mention.start();
  if (start < 0 || size < 0 || start + size > std::ssize(text)) return;
  std::string name = namer(mention);
  if (name.empty()) name = text.substr(start, size);
  text.replace(start, size, name);
  mention.set_start(start);
  mention.set_end(start + name.size());
  growth += std::ssize(name) - size;
}

void PutNames(google::protobuf::Message& holder, const FieldDescriptor* mentions,
              const FieldNamer& namer) {
  const google::protobuf::Reflection& access = *holder.GetReflection();
  std::map<std::pair<const FieldDescriptor*, int>, std::int64_t> growth;
  for (int i = 0; i < access.FieldSize(holder, mentions); ++i) {
    auto& mention = static_cast<v1::Mention&>(*access.MutableRepeatedMessage(&holder, mentions, i));
    const FieldDescriptor* field = holder.GetDescriptor()->FindFieldByName(mention.text());
    // A later server may have texts that this library does not know.
    if (field == nullptr || field->type() != FieldDescriptor::TYPE_STRING) continue;
    const bool repeated = field->is_repeated();
    if (std::cmp_greater_equal(mention.index(), repeated ? access.FieldSize(holder, field) : 1))
      continue;
    const auto index = static_cast<int>(mention.index());
    std::string text =
        repeated ? access.GetRepeatedString(holder, field, index) : access.GetString(holder, field);
    PutName(text, mention, namer, growth[{field, index}]);
    repeated ? access.SetRepeatedString(&holder, field, index, std::move(text))
             : access.SetString(&holder, field, std::move(text));
  }
}

void SetDetail(absl::Status& status, const google::protobuf::Message& detail) {
  status.SetPayload("type.googleapis.com/" + detail.GetTypeName(),
                    absl::Cord(detail.SerializeAsString()));
}

template <typename Detail>
void NameFieldsOfDetail(absl::Status& status, const FieldNamer& namer) {
  std::optional<Detail> detail = ErrorDetail<Detail>(status);
  if (!detail) return;
  NameFields(*detail, namer);
  SetDetail(status, *detail);
}

}  // namespace

void NameFields(google::protobuf::Message& response, const FieldNamer& namer) {
  const google::protobuf::Descriptor& type = *response.GetDescriptor();
  const google::protobuf::Reflection& access = *response.GetReflection();
  for (int f = 0; f < type.field_count(); ++f) {
    const FieldDescriptor* field = type.field(f);
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      if (access.HasField(response, field))
        NameFields(*access.MutableMessage(&response, field), namer);
    } else if (field->name() == "mentions") {
      PutNames(response, field, namer);
    } else {
      for (int i = 0; i < access.FieldSize(response, field); ++i)
        NameFields(*access.MutableRepeatedMessage(&response, field, i), namer);
    }
  }
}

absl::Status NameFields(const absl::Status& error, const FieldNamer& namer) {
  std::string message(error.message());
  v1::Mentions found = ErrorDetail<v1::Mentions>(error).value_or(v1::Mentions());
  std::int64_t growth = 0;
  for (v1::Mention& mention : *found.mutable_mentions()) PutName(message, mention, namer, growth);
  absl::Status named(error.code(), message);
  error.ForEachPayload(
      [&](absl::string_view url, const absl::Cord& bytes) { named.SetPayload(url, bytes); });
  if (!found.mentions().empty()) SetDetail(named, found);
  NameFieldsOfDetail<v1::Problems>(named, namer);
  NameFieldsOfDetail<v1::RunFailure>(named, namer);
  return named;
}

}  // namespace malkus::client
