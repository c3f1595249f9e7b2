#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "malkus/v1/model.pb.h"
#include "server/language/diagnostics.h"
#include "server/language/read/document.h"
#include "server/language/read/load.h"

namespace malkus::language {

using Node = Document::Node;

// Reads the file that an import names, whose path is the node's text.
using ImportFile = std::function<void(Node path, v1::Model& model)>;

// The three forms of a model file. Each fills the message as far as it can, and marks its parts.
void ReadYamlModel(Node root, v1::Model& model, const ImportFile& import, Diagnostics& diagnostics);
void ReadPsympleModel(Node root, v1::Model& model, const RunNames& run, Diagnostics& diagnostics);
void ReadMessageJson(Node root, v1::Model& model, Diagnostics& diagnostics);

// A function with no expression yet, from text such as `f(a, b)`.
std::optional<v1::Function> ParseFunctionHead(std::string_view text);

// What the readers share. In each method, `what` names the node in an error.
class Reader {
 protected:
  using FieldDescriptor = google::protobuf::FieldDescriptor;
  using Message = google::protobuf::Message;
  using Strings = google::protobuf::RepeatedPtrField<std::string>;

  // While it lives, errors are about this part of the model.
  class Within {
   public:
    // `message` is the component or model that an error leaves incomplete, if any.
    Within(Reader& reader, std::string_view name, const void* message);
    ~Within();
    Within(const Within&) = delete;
    Within& operator=(const Within&) = delete;

   private:
    Reader& reader_;
    std::size_t path_size_;
    const void* message_;
  };

  explicit Reader(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  void Error(Node node, std::string message);
  void Expected(Node node, std::string_view what, std::string_view form);
  void Mark(const void* anchor, Node node) { diagnostics_.Mark(anchor, node.position()); }
  // Counts a component against the limit. False once reading should stop.
  bool Admit(Node component);

  // A null stands for an empty one.
  std::vector<std::pair<Node, Node>> Entries(Node node, std::string_view what,
                                             std::string_view form);
  // A null stands for an empty list, and a scalar for a list of one.
  std::vector<Node> Items(Node node, std::string_view what, std::string_view form);
  // The entries of a mapping with fixed keys. A misspelt key is an error, and is then returned as
  // what it was meant to be.
  std::vector<std::pair<std::string_view, Node>> Fields(Node node, std::string_view what,
                                                        std::span<const std::string_view> keys);
  std::vector<std::pair<std::string_view, Node>> Fields(
      Node node, std::string_view what, std::initializer_list<std::string_view> keys) {
    return Fields(node, what, std::span(keys.begin(), keys.size()));
  }

  void Text(Node node, std::string_view what, std::string* text);
  void Texts(Node node, std::string_view what, Strings* texts);
  // Arithmetic on numbers will do too, as in 2*pi.
  std::optional<double> Number(Node node, std::string_view what);
  bool Flag(Node node, std::string_view what);
  // A number, an array, an expression or nothing.
  void Value(Node node, v1::Definition& definition);

  // These set a field, or add to one that is repeated. Scalar() reads text, a flag or a number.
  void Scalar(Node node, std::string_view what, Message& message, const FieldDescriptor& field);
  void SetString(std::string_view text, Node node, Message& message, const FieldDescriptor& field);
  static Message& Extend(Message& message, const FieldDescriptor& field);
  // The field's oneof, if that has a value already.
  static const google::protobuf::OneofDescriptor* ChoiceMade(const Message& message,
                                                             const FieldDescriptor& field);

  void DirectedWire(Node node, v1::DirectedWire& wire);
  void VariableWire(Node node, v1::VariableWire& wire, bool parent_port_wins = false);

  Diagnostics& diagnostics_;
  std::string path_;

 private:
  const void* message_ = nullptr;
  std::int64_t components_ = 0;
};

}  // namespace malkus::language
