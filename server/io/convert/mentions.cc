#include "server/io/convert/mentions.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "server/base/messages.h"

namespace malkus::convert {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

bool HasPath(const Descriptor* type, const std::string& path) {
  for (const absl::string_view name : absl::StrSplit(path, '.')) {
    const FieldDescriptor* field = type ? type->FindFieldByName(std::string(name)) : nullptr;
    if (field == nullptr) return false;
    type = field->message_type();
  }
  return true;
}

std::string PathInRequest(const Descriptor& request, const std::string& field) {
  if (HasPath(&request, field)) return field;
  for (int i = 0; i < request.field_count(); ++i) {
    std::string path = absl::StrCat(request.field(i)->name(), ".", field);
    if (HasPath(&request, path)) return path;
  }
  return field;
}

// `index` counts only if the field is repeated.
void ResolveText(const Descriptor& request, Message& message, const FieldDescriptor* field,
                 int index) {
  const google::protobuf::Reflection& access = *message.GetReflection();
  std::string text = field->is_repeated() ? access.GetRepeatedString(message, field, index)
                                          : access.GetString(message, field);
  v1::Mentions found = ResolveMentions(request, text);
  if (found.mentions().empty()) return;
  field->is_repeated() ? access.SetRepeatedString(&message, field, index, std::move(text))
                       : access.SetString(&message, field, std::move(text));
  const FieldDescriptor* list = message.GetDescriptor()->FindFieldByName("mentions");
  if (list == nullptr) return;
  for (v1::Mention& mention : *found.mutable_mentions()) {
    mention.set_text(field->name());
    mention.set_index(index);
    access.AddMessage(&message, list)->CopyFrom(mention);
  }
}

}  // namespace

void ResolveMentions(const Descriptor& request, Message& message) {
  const google::protobuf::Reflection& access = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  access.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool is_text = field->type() == FieldDescriptor::TYPE_STRING;
    if (!is_text && field->message_type() == nullptr) continue;
    for (int i = 0; i < (field->is_repeated() ? access.FieldSize(message, field) : 1); ++i) {
      if (is_text) {
        ResolveText(request, message, field, i);
      } else {
        ResolveMentions(request, field->is_repeated()
                                     ? *access.MutableRepeatedMessage(&message, field, i)
                                     : *access.MutableMessage(&message, field));
      }
    }
  }
}

v1::Mentions ResolveMentions(const Descriptor& request, std::string& text) {
  v1::Mentions found;
  for (std::size_t from = 0; const auto mark = base::FindMention(text, from);) {
    v1::Mention& mention = *found.add_mentions();
    mention.set_field(PathInRequest(request, std::string(mark->field)));
    mention.set_value(std::string(mark->value));
    const std::string words =
        absl::StrCat("`", mention.field(), mark->value.empty() ? "" : ": ", mention.value(), "`");
    text.replace(mark->start, mark->end - mark->start, words);
    from = mark->start + words.size();
    mention.set_start(mark->start);
    mention.set_end(from);
  }
  return found;
}

}  // namespace malkus::convert
