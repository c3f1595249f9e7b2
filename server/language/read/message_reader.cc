// Reads protobuf's JSON of a Model. Protobuf's own parser would give no line for a fault, neither
// its own nor one found later in an expression.

#include <cmath>

#include "server/language/format.h"
#include "server/language/read/reader.h"

namespace malkus::language {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

class MessageReader : Reader {
 public:
  explicit MessageReader(Diagnostics& diagnostics) : Reader(diagnostics) {}

  void Model(Node root, v1::Model& model) {
    const Within in_model(*this, "", &model);
    const Node type = *root.Find("@type");
    if (!type.text().ends_with(kModelTypeUrl.substr(kModelTypeUrl.find('/')))) {
      return Expected(type, "\"@type\"", Quoted(kModelTypeUrl));
    }
    Read(root, model);
  }

 private:
  void Read(Node node, Message& message) {
    Mark(&message, node);
    const google::protobuf::Descriptor& type = *message.GetDescriptor();
    std::vector<std::string_view> keys;
    for (int i = 0; i < type.field_count(); ++i) {
      keys.push_back(type.field(i)->json_name());
      if (type.field(i)->name() != keys.back()) keys.push_back(type.field(i)->name());
    }
    // What is missing is reported where it should have been.
    for (const char* required : {"name", "expression"}) {
      const FieldDescriptor* field = type.FindFieldByName(required);
      if (field != nullptr && !field->has_presence()) SetString("", node, message, *field);
    }
    if (&type == v1::Model::descriptor()) keys.emplace_back("@type");
    for (const auto& [key, value] : Fields(node, Cat("the message ", type.name()), keys)) {
      const FieldDescriptor* field = type.FindFieldByName(std::string(key));
      if (field == nullptr) field = type.FindFieldByCamelcaseName(std::string(key));
      if (field == nullptr || value.is_null()) continue;
      const auto* choice = field->real_containing_oneof();
      if (choice != nullptr && message.GetReflection()->HasOneof(message, choice)) {
        Error(value, Cat(Quoted(key), " is a second ", choice->name(), " of one ", type.name()));
      } else if (!field->is_repeated()) {
        ReadField(value, message, *field);
      } else {
        for (const Node& item : Items(value, key, "a list")) ReadField(item, message, *field);
      }
    }
  }

  // Covers the kinds of field that a Model has.
  void ReadField(Node node, Message& message, const FieldDescriptor& field) {
    const google::protobuf::Reflection& access = *message.GetReflection();
    const bool repeated = field.is_repeated();
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        if (field.message_type() == v1::Component::descriptor() && !Admit(node)) return;
        return Read(node, repeated ? *access.AddMessage(&message, &field)
                                   : *access.MutableMessage(&message, &field));
      case FieldDescriptor::CPPTYPE_STRING:
        if (!node.is_scalar()) return Expected(node, field.name(), "text");
        return SetString(node.text(), node, message, field);
      case FieldDescriptor::CPPTYPE_BOOL:
        return access.SetBool(&message, &field, Flag(node, field.name()));
      case FieldDescriptor::CPPTYPE_ENUM:
        return ReadEnum(node, message, field);
      case FieldDescriptor::CPPTYPE_DOUBLE: {
        const double number = Number(node, field.name()).value_or(0);
        return repeated ? access.AddDouble(&message, &field, number)
                        : access.SetDouble(&message, &field, number);
      }
      default: {
        const double number = Number(node, field.name()).value_or(0);
        if (number < 0 || number > 1e9 || number != std::floor(number)) {
          return Expected(node, field.name(), "a whole number");
        }
        return access.SetUInt32(&message, &field, static_cast<std::uint32_t>(number));
      }
    }
  }

  void SetString(std::string_view text, Node node, Message& message, const FieldDescriptor& field) {
    const google::protobuf::Reflection& access = *message.GetReflection();
    std::string scratch;
    if (field.is_repeated()) {
      const int index = access.FieldSize(message, &field);
      access.AddString(&message, &field, std::string(text));
      Mark(&access.GetRepeatedStringReference(message, &field, index, &scratch), node);
    } else {
      access.SetString(&message, &field, std::string(text));
      Mark(&access.GetStringReference(message, &field, &scratch), node);
    }
  }

  void ReadEnum(Node node, Message& message, const FieldDescriptor& field) {
    Nearest nearest(node.text());
    for (int i = 0; i < field.enum_type()->value_count(); ++i) {
      const auto* value = field.enum_type()->value(i);
      if (node.text() == value->name() || node.text() == Cat(value->number())) {
        return message.GetReflection()->SetEnum(&message, &field, value);
      }
      nearest.Consider(value->name());
    }
    Error(node, Cat("unknown ", field.name(), " ", Quoted(node.text()), nearest.Hint()));
  }
};

}  // namespace

void ReadMessageJson(Node root, v1::Model& model, Diagnostics& diagnostics) {
  MessageReader(diagnostics).Model(root, model);
}

}  // namespace malkus::language
