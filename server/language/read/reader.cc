#include "server/language/read/reader.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "server/base/poll.h"
#include "server/engine/expr/syntax/build.h"
#include "server/engine/expr/syntax/tokens.h"

namespace malkus::language {
namespace {

std::optional<double> PlainNumber(std::string_view text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number);
  const bool whole = result.ec == std::errc() && result.ptr == end;
  return whole && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::string WithAdvice(std::string message, Node node) {
  const std::string advice = expr::PastedCharacterAdvice(node.text());
  return advice.empty() ? std::move(message) : Cat(message, " (", advice, ")");
}

}  // namespace

std::optional<v1::Function> ParseFunctionHead(std::string_view text) {
  const auto parsed = expr::Parse(text);
  const auto* call = std::get_if<expr::Syntax>(&parsed);
  if (call == nullptr || call->terms.back().kind != expr::Term::Kind::kCall) return std::nullopt;
  v1::Function function;
  function.set_name(call->functions[0].name);
  for (const expr::Term& term : std::span(call->terms).first(call->terms.size() - 1)) {
    if (term.kind != expr::Term::Kind::kName) return std::nullopt;
    function.add_arguments(call->names[term.symbol].name);
  }
  return function;
}

Reader::Within::Within(Reader& reader, std::string_view name, const void* message)
    : reader_(reader),
      path_size_(reader.path_.size()),
      message_(std::exchange(reader.message_, message)) {
  if (!reader.path_.empty() && !name.empty()) reader.path_ += '.';
  reader.path_ += name;
}

Reader::Within::~Within() {
  reader_.path_.resize(path_size_);
  reader_.message_ = message_;
}

void Reader::Error(Node node, std::string message) {
  diagnostics_.ErrorAt(node.position(), path_, WithAdvice(std::move(message), node));
  diagnostics_.MarkIncomplete(message_);
}

void Reader::Expected(Node node, std::string_view what, std::string_view form) {
  const std::string found = node.is_null()       ? "nothing"
                            : node.is_sequence() ? "a list"
                            : node.is_mapping()  ? "a mapping"
                                                 : Quoted(node.text());
  const bool tight = node.is_scalar() && node.text().find(':') != std::string_view::npos;
  Error(node, Cat(what, " must be ", form, ", not ", found,
                  tight ? "; a colon needs a space after it" : ""));
}

bool Reader::Admit(Node component) {
  base::Poll();
  if (!diagnostics_.halted() && ++components_ > diagnostics_.limits().model_size) {
    Error(component,
          diagnostics_.OverLimit(Limit::kSize, "the number of components, wires and events"));
  }
  return !diagnostics_.halted();
}

std::vector<std::pair<Node, Node>> Reader::Entries(Node node, std::string_view what,
                                                   std::string_view form) {
  if (!node.is_mapping() && !node.is_null()) Expected(node, what, form);
  return node.entries();
}

std::vector<Node> Reader::Items(Node node, std::string_view what, std::string_view form) {
  if (node.is_mapping()) Expected(node, what, form);
  return node.is_scalar() ? std::vector{node} : node.items();
}

std::vector<std::pair<std::string_view, Node>> Reader::Fields(
    Node node, std::string_view what, std::span<const std::string_view> keys) {
  std::vector<std::pair<std::string_view, Node>> fields;
  for (const auto& [key, value] : Entries(node, what, "a mapping of keys to values")) {
    if (diagnostics_.halted()) break;
    if (std::ranges::find(keys, key.text()) != keys.end()) {
      fields.emplace_back(key.text(), value);
      continue;
    }
    const Nearest nearest = Nearest(key.text()).ConsiderAll(keys);
    const auto meant = std::ranges::find(keys, nearest.likely());
    std::string hint = nearest.Hint();
    if (meant == keys.end() && value.is_null() && node.is_flow()) {
      hint = key.text().find(':') != std::string_view::npos
                 ? "; a colon needs a space after it"
                 : "; inside { }, text with a comma needs quotes";
    }
    diagnostics_.ErrorAt(
        key.position(), path_,
        WithAdvice(Cat("unknown key ", Quoted(key.text()), " in ", what, hint), key));
    if (meant != keys.end() && !node.Find(*meant)) {
      fields.emplace_back(*meant, value);
    } else if (value.is_mapping() || value.is_sequence()) {
      diagnostics_.MarkIncomplete(message_);
    }
  }
  return fields;
}

void Reader::Text(Node node, std::string_view what, std::string* text) {
  base::Poll();
  if (node.is_mapping() || node.is_sequence()) Expected(node, what, "text");
  *text = node.text();
  Mark(text, node);
}

void Reader::Texts(Node node, std::string_view what, Strings* texts) {
  for (const Node& item : Items(node, what, "a list of names")) {
    if (item.is_scalar()) {
      Text(item, what, texts->Add());
    } else {
      Expected(item, Cat("each item of ", what), "a name");
    }
  }
}

std::optional<double> Reader::Number(Node node, std::string_view what) {
  if (const std::optional<double> number = PlainNumber(node.text())) return number;
  const auto parsed = expr::Parse(node.text());
  if (const auto* syntax = std::get_if<expr::Syntax>(&parsed)) {
    if (const std::optional<double> number = expr::ConstantValue(*syntax)) return number;
  }
  const Within harmless(*this, "", nullptr);
  Expected(node, what, "a finite number");
  return std::nullopt;
}

bool Reader::Flag(Node node, std::string_view what) {
  const std::string word = absl::AsciiStrToLower(std::string(node.text()));
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word != "false" && word != "no" && word != "off") Expected(node, what, "true or false");
  return false;
}

void Reader::Value(Node node, v1::Definition& definition) {
  base::Poll();
  Mark(&definition, node);
  if (node.is_null()) return;
  if (node.is_mapping()) {
    return Expected(node, Quoted(definition.name()), "a number, an array or an expression");
  }
  if (const std::optional<double> number = PlainNumber(node.text()))
    return definition.set_number(*number);
  const std::string lower = absl::AsciiStrToLower(std::string(node.text().substr(0, 10)));
  for (const std::string_view word : {".inf", "-.inf", "+.inf", ".nan", "-infinity"}) {
    if (lower == word) return Expected(node, Quoted(definition.name()), "finite");
  }
  if (node.is_scalar()) return Text(node, "", definition.mutable_expression());
  std::string text;
  v1::Numbers numbers;
  const std::vector<Node> items = node.items();
  for (const Node& item : items) {
    if (item.is_sequence()) {
      std::string row;
      for (const Node& entry : item.items()) {
        if (!entry.is_scalar())
          return Expected(entry, "an element of a matrix", "a number or an expression");
        row += Cat(row.empty() ? "" : ", ", entry.text());
      }
      text += Cat(text.empty() ? "[" : ", [", row, "]");
      continue;
    }
    if (!item.is_scalar())
      return Expected(item, "an element of an array", "a number or an expression");
    if (const std::optional<double> number = PlainNumber(item.text())) numbers.add_values(*number);
    text += Cat(text.empty() ? "" : ", ", item.text());
  }
  if (numbers.values_size() == std::ssize(items)) {
    *definition.mutable_array() = std::move(numbers);
  } else {
    definition.set_expression(Cat("[", text, "]"));
    Mark(&definition.expression(), node);
  }
}

void Reader::Scalar(Node node, std::string_view what, Message& message,
                    const FieldDescriptor& field) {
  base::Poll();
  const google::protobuf::Reflection& access = *message.GetReflection();
  if (field.type() == FieldDescriptor::TYPE_BOOL)
    return access.SetBool(&message, &field, Flag(node, what));
  if (field.type() == FieldDescriptor::TYPE_STRING) {
    return node.is_scalar() ? SetString(node.text(), node, message, field)
                            : Expected(node, what, "text");
  }
  const std::optional<double> number = Number(node, what);
  if (!number) {
    if (!field.is_repeated()) return;
    // With a stand-in, the list's length and order are no further faults.
    access.AddDouble(&message, &field, 0);
    diagnostics_.MarkIncomplete(&message);
  } else if (field.type() == FieldDescriptor::TYPE_DOUBLE) {
    field.is_repeated() ? access.AddDouble(&message, &field, *number)
                        : access.SetDouble(&message, &field, *number);
  } else if (*number < 0 || *number > 1e9 || *number != std::floor(*number)) {
    Expected(node, what, "a whole number");
  } else {
    access.SetUInt32(&message, &field, static_cast<std::uint32_t>(*number));
  }
}

void Reader::SetString(std::string_view text, Node node, Message& message,
                       const FieldDescriptor& field) {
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

Reader::Message& Reader::Extend(Message& message, const FieldDescriptor& field) {
  const google::protobuf::Reflection& access = *message.GetReflection();
  return field.is_repeated() ? *access.AddMessage(&message, &field)
                             : *access.MutableMessage(&message, &field);
}

const google::protobuf::OneofDescriptor* Reader::ChoiceMade(const Message& message,
                                                            const FieldDescriptor& field) {
  const auto* choice = field.real_containing_oneof();
  return choice != nullptr && message.GetReflection()->HasOneof(message, choice) ? choice : nullptr;
}

void Reader::DirectedWire(Node node, v1::DirectedWire& wire) {
  Mark(&wire, node);
  if (!node.is_mapping()) {
    const std::vector<Node> ends = node.items();
    if (ends.size() != 2) {
      return Error(node,
                   "a directed wire is [source, destination], or [source, [d1, d2]] for several");
    }
    Text(ends[0], "the source of a wire", wire.mutable_source());
    return Texts(ends[1], "the destinations of a wire", wire.mutable_destinations());
  }
  for (const auto& [key, value] :
       Fields(node, "a directed wire", {"source", "destination", "destinations"})) {
    if (key == "source") {
      Text(value, key, wire.mutable_source());
    } else {
      Texts(value, key, wire.mutable_destinations());
    }
  }
}

void Reader::VariableWire(Node node, v1::VariableWire& wire, bool parent_port_wins) {
  Mark(&wire, node);
  std::vector<std::pair<std::string_view, Node>> fields;
  static constexpr std::string_view kKeys[] = {"child_ports", "parent_port", "output_name"};
  if (node.is_mapping()) {
    fields = Fields(node, "a variable wire", kKeys);
  } else {
    const std::vector<Node> parts = node.items();
    if (parts.size() != 2 && !(parts.size() == 3 && parts[1].is_null())) {
      return Error(node, "a variable wire is [[child ports], parent_port]");
    }
    for (std::size_t i = 0; i < parts.size(); ++i) fields.emplace_back(kKeys[i], parts[i]);
  }
  for (const auto& [key, value] : fields) {
    if (value.is_null()) continue;
    if (parent_port_wins && key == "output_name") {
      const std::optional<Node> parent_port =
          node.is_mapping() ? node.Find("parent_port") : std::nullopt;
      if (parent_port && !parent_port->is_null()) continue;
    }
    if (key == "child_ports") {
      Texts(value, key, wire.mutable_child_ports());
    } else if (wire.result_case() != v1::VariableWire::RESULT_NOT_SET) {
      Error(value, "a variable wire has a parent_port or an output_name, not both");
    } else {
      Text(value, key,
           key == "parent_port" ? wire.mutable_parent_port() : wire.mutable_output_name());
    }
  }
}

}  // namespace malkus::language
