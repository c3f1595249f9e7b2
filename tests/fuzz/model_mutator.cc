#include "tests/fuzz/model_mutator.h"

#include <google/protobuf/stubs/common.h>

#include <array>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "tests/fuzz/fuzzer.h"

namespace malkus::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Each @ is an operand.
constexpr auto kForms = std::to_array<std::string_view>(
    {"(@ + @)",       "(@ - @)",   "(@*@)",      "(@/@)",       "(@)**(@)",     "(-@)",
     "(@)**2",        "(@ < @)",   "(@ >= @)",   "(@ == @)",    "(@ and @)",    "(@ or @)",
     "(not @)",       "sin(@)",    "cos(@)",     "tan(@)",      "exp(@)",       "log(@)",
     "asin(@)",       "acos(@)",   "atan(@)",    "atan2(@, @)", "sinh(@)",      "cosh(@)",
     "tanh(@)",       "asinh(@)",  "acosh(@)",   "atanh(@)",    "sqrt(@)",      "erf(@)",
     "expm1(@)",      "log1p(@)",  "round(@)",   "abs(@)",      "sign(@)",      "floor(@)",
     "ceil(@)",       "mod(@, @)", "min(@, @)",  "max(@, @)",   "max(@)",       "min(@)",
     "if(@, @, @)",   "sum(@)",    "mean(@)",    "dot(@, @)",   "roll(@, 1)",   "[@, @, @]",
     "sum([@, @])",   "(@)[0]",    "root(@, 3)", "log10(@)",    "Heaviside(@)", "if(@ > @, @, @)",
     "clamp(@, @, @)"});
constexpr std::array kLiterals = {"0", "1", "2", "0.5", "-1", "1e-300", "1e300", "t", "index"};
constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr std::array kNumbers = {
    0.0,   1.0,    -1.0,  0.5,    3.0,       17.0,
    1e-12, 5e-324, 1e308, -1e308, kInfinite, std::numeric_limits<double>::quiet_NaN()};

class ModelMutator {
 public:
  ModelMutator(v1::Model& model, unsigned seed) : random_(seed) { Collect(model); }

  void Mutate() {
    if (!components_.empty() && OneIn(2)) {
      Rewrite(*Pick(components_));
    } else {
      ChangeField(*Pick(messages_));
    }
  }

 private:
  bool OneIn(unsigned n) { return random_() % n == 0; }
  int Below(int n) { return static_cast<int>(random_() % n); }
  template <class Choices>
  typename Choices::value_type Pick(const Choices& choices) {
    return choices[random_() % choices.size()];
  }

  void Collect(Message& message) {
    messages_.push_back(&message);
    if (auto* component = dynamic_cast<v1::Component*>(&message)) components_.push_back(component);
    const auto& access = *message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    access.ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      const bool is_text = field->cpp_type() == FieldDescriptor::CPPTYPE_STRING;
      if (!is_text && field->message_type() == nullptr) continue;
      if (!field->is_repeated()) {
        is_text ? words_.push_back(access.GetString(message, field))
                : Collect(*access.MutableMessage(&message, field));
        continue;
      }
      for (int i = 0; i < access.FieldSize(message, field); ++i) {
        is_text ? words_.push_back(access.GetRepeatedString(message, field, i))
                : Collect(*access.MutableRepeatedMessage(&message, field, i));
      }
    }
  }

  std::string Expression(const std::vector<std::string>& names, int depth) {
    if (depth == 0) return OneIn(4) ? Pick(kLiterals) : Pick(names);
    std::string text;
    for (const char c : Pick(kForms)) {
      text += c == '@' ? Expression(names, Below(depth)) : std::string(1, c);
    }
    return text;
  }

  void Rewrite(v1::Component& component) {
    if (component.odes().empty()) component.add_odes()->set_name("x");
    std::vector<std::string> names;
    for (const auto* list : {&component.odes(), &component.odes(), &component.inputs()}) {
      for (const v1::Definition& each : *list) names.push_back(each.name());
    }
    v1::Definition& ode = *component.mutable_odes(Below(component.odes_size()));
    const std::string fresh = Expression(names, 1 + Below(3));
    if (OneIn(6)) {
      v1::Event& event = *component.add_events();
      OneIn(4) ? event.set_every("0.1") : event.set_when(fresh + " > " + Expression(names, 0));
      event.add_set()->set_name(ode.name());
      event.mutable_set(0)->set_expression(Expression(names, Below(2)));
    } else if (OneIn(6)) {
      v1::Definition& output = *component.add_outputs();
      output.set_name("y" + std::to_string(component.outputs_size()));
      output.set_expression(fresh);
    } else {
      ode.set_expression(OneIn(2) || !ode.has_expression() ? fresh
                                                           : ode.expression() + " + " + fresh);
    }
  }

  std::string Text() {
    std::string text = OneIn(5) ? Pick(kLiterals) : Pick(words_);
    if (OneIn(2)) return text;
    const std::size_t size = text.size();
    text.resize(size + 8);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text.data()), size, text.size()));
    // gRPC would refuse anything else.
    return google::protobuf::internal::IsStructurallyValidUTF8(text) ? text : "";
  }

  // Of that type, or null.
  const Message* AnyMessage(const google::protobuf::Descriptor* type) {
    for (int tries = 0; tries < 20; ++tries) {
      if (const Message* each = Pick(messages_); each->GetDescriptor() == type) return each;
    }
    return nullptr;
  }

  void ChangeField(Message& message) {
    const auto& access = *message.GetReflection();
    const FieldDescriptor* field =
        message.GetDescriptor()->field(Below(message.GetDescriptor()->field_count()));
    const bool repeated = field->is_repeated();
    if (OneIn(4)) {
      const int size = repeated ? access.FieldSize(message, field) : 0;
      if (size == 0) return access.ClearField(&message, field);
      access.SwapElements(&message, field, Below(size), size - 1);
      return access.RemoveLast(&message, field);
    }
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_STRING:
        return repeated ? access.AddString(&message, field, Text())
                        : access.SetString(&message, field, Text());
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return repeated ? access.AddDouble(&message, field, Pick(kNumbers))
                        : access.SetDouble(&message, field, Pick(kNumbers));
      case FieldDescriptor::CPPTYPE_BOOL:
        return access.SetBool(&message, field, OneIn(2));
      case FieldDescriptor::CPPTYPE_ENUM:
        return access.SetEnumValue(&message, field, Below(4));
      case FieldDescriptor::CPPTYPE_UINT32:
        return access.SetUInt32(&message, field, Below(3));
      case FieldDescriptor::CPPTYPE_MESSAGE: {
        const Message* const like = AnyMessage(field->message_type());
        const std::string bytes = like != nullptr ? like->SerializeAsString() : "";
        (repeated ? access.AddMessage(&message, field) : access.MutableMessage(&message, field))
            ->ParseFromString(bytes);
        return;
      }
      default:
        return;
    }
  }

  std::mt19937 random_;
  std::vector<Message*> messages_;
  std::vector<v1::Component*> components_;
  std::vector<std::string> words_ = {"x"};
};

}  // namespace

void MutateModel(v1::Model& model, unsigned seed) { ModelMutator(model, seed).Mutate(); }

}  // namespace malkus::fuzz
