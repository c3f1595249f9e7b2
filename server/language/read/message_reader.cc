// Reads protobuf's JSON of a Model. Protobuf's own parser would give no line for a fault, neither
// its own nor one found later in an expression.

#include "server/language/format.h"
#include "server/language/read/reader.h"

namespace malkus::language {
namespace {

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
      if (const auto* choice = ChoiceMade(message, *field)) {
        Error(value, Cat(Quoted(key), " is a second ", choice->name(), " of one ", type.name()));
      } else if (!field->is_repeated()) {
        ReadField(value, message, *field);
      } else {
        for (const Node& item : Items(value, key, "a list")) ReadField(item, message, *field);
      }
    }
  }

  void ReadField(Node node, Message& message, const FieldDescriptor& field) {
    if (field.enum_type() != nullptr) return ReadEnum(node, message, field);
    if (field.message_type() == nullptr) return Scalar(node, field.name(), message, field);
    if (field.message_type() != v1::Component::descriptor() || Admit(node))
      Read(node, Extend(message, field));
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
