#include "server/io/export/yaml.h"

#include <yaml.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "absl/strings/str_join.h"
#include "server/base/poll.h"
#include "server/engine/expr/check.h"
#include "server/engine/expr/text.h"
#include "server/io/encoding/encoding.h"
#include "server/io/tables/text.h"
#include "server/language/format.h"

namespace malkus::exporter {
namespace {

// Whether a reader of YAML 1.1 or 1.2 could take the bare text for a null, a boolean, a number or a
// date. libyaml knows no types, and quotes only what would not parse.
bool ReadsAsOtherType(std::string_view text) {
  static constexpr std::string_view kWords[] = {"",      "~",   "<<", "=",  "null", "true",
                                                "false", "yes", "no", "on", "off"};
  if (text.size() <= 5 && std::ranges::count(kWords, tables::Lowercase(text)) > 0) return true;
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  if (text.empty() || !(tables::IsDigit(text[0]) || text[0] == '.')) return false;
  const bool like_date = text.find_first_not_of("0123456789") == 4 && text[4] == '-';
  return like_date || text.find_first_of(" */(") == text.npos;
}

// libyaml's emitter.
class Emitter {
 public:
  enum class Style : std::uint8_t { kBlock, kFlow };

  Emitter() {
    yaml_emitter_initialize(&emitter_);
    yaml_emitter_set_unicode(&emitter_, 1);
    yaml_emitter_set_width(&emitter_, -1);
    const auto append = [](void* text, unsigned char* bytes, std::size_t size) {
      static_cast<std::string*>(text)->append(reinterpret_cast<const char*>(bytes), size);
      return 1;
    };
    yaml_emitter_set_output(&emitter_, append, &text_);
    Emit(yaml_stream_start_event_initialize(&event_, YAML_UTF8_ENCODING));
    Emit(yaml_document_start_event_initialize(&event_, nullptr, nullptr, nullptr, 1));
  }
  ~Emitter() { yaml_emitter_delete(&emitter_); }
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;

  std::string Finish() {
    Emit(yaml_document_end_event_initialize(&event_, 1));
    Emit(yaml_stream_end_event_initialize(&event_));
    return std::move(text_);
  }

  void Text(std::string_view text) {
    const bool quote = ReadsAsOtherType(text) || text.find_first_of("\n\t") != text.npos;
    Scalar(encoding::AsUtf8(text), quote ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
  }
  void Number(double number) {
    std::string text = expr::NumberText(number);
    // Without a point, YAML 1.1 takes 1e-08 for text.
    if (const std::size_t e = text.find_first_of(".e"); e != text.npos && text[e] == 'e')
      text.insert(e, ".0");
    Plain(std::move(text));
  }
  void Plain(std::string text) { Scalar(std::move(text), YAML_PLAIN_SCALAR_STYLE); }

  void Mapping(Style style, const auto& write_entries) {
    Emit(yaml_mapping_start_event_initialize(
        &event_, nullptr, nullptr, 1,
        style == Style::kFlow ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE));
    write_entries();
    Emit(yaml_mapping_end_event_initialize(&event_));
  }
  void Sequence(Style style, const auto& write_items) {
    Emit(yaml_sequence_start_event_initialize(
        &event_, nullptr, nullptr, 1,
        style == Style::kFlow ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE));
    write_items();
    Emit(yaml_sequence_end_event_initialize(&event_));
  }

 private:
  void Scalar(std::string text, yaml_scalar_style_t style) {
    Emit(yaml_scalar_event_initialize(&event_, nullptr, nullptr,
                                      reinterpret_cast<yaml_char_t*>(text.data()),
                                      static_cast<int>(text.size()), 1, 1, style));
  }
  void Emit(int initialized) {
    MALKUS_CHECK(initialized != 0 && yaml_emitter_emit(&emitter_, &event_) != 0);
  }

  yaml_emitter_t emitter_{};
  yaml_event_t event_{};
  std::string text_;
};

// Each method that takes a key writes nothing if its value is empty.
class YamlWriter {
 public:
  std::string Run(const v1::Model& model) {
    Model(model);
    return out_.Finish();
  }

 private:
  using Style = Emitter::Style;
  using DefinitionList = google::protobuf::RepeatedPtrField<v1::Definition>;

  void Text(std::string_view key, const std::string& text) {
    base::Poll();
    if (text.empty()) return;
    out_.Text(key);
    out_.Text(text);
  }
  // One that is a number is written as a number.
  void Expression(const std::string& text) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const bool whole = error == std::errc() && end == text.data() + text.size();
    whole&& std::isfinite(number) ? out_.Number(number) : out_.Text(text);
  }
  void Expression(std::string_view key, const std::string& text) {
    if (text.empty()) return;
    out_.Text(key);
    Expression(text);
  }
  void Number(std::string_view key, double number) {
    out_.Text(key);
    out_.Number(number);
  }
  void Flag(std::string_view key, bool flag) {
    out_.Text(key);
    out_.Plain(flag ? "true" : "false");
  }
  void Mapping(std::string_view key, Style style, const auto& items, const auto& write_entry) {
    if (items.empty()) return;
    out_.Text(key);
    out_.Mapping(style, [&] { std::ranges::for_each(items, write_entry); });
  }
  void Sequence(std::string_view key, const auto& items, const auto& write_item) {
    if (items.empty()) return;
    out_.Text(key);
    out_.Sequence(Style::kBlock, [&] { std::ranges::for_each(items, write_item); });
  }
  void NameList(const google::protobuf::RepeatedPtrField<std::string>& names) {
    out_.Sequence(Style::kFlow, [&] {
      for (const std::string& name : names) out_.Text(name);
    });
  }
  void Names(std::string_view key, const google::protobuf::RepeatedPtrField<std::string>& names) {
    if (names.empty()) return;
    out_.Text(key);
    NameList(names);
  }
  void Numbers(std::string_view key, const google::protobuf::RepeatedField<double>& numbers) {
    out_.Text(key);
    NumberList(numbers);
  }
  void NumberList(const google::protobuf::RepeatedField<double>& numbers) {
    out_.Sequence(Style::kFlow, [&] {
      for (const double number : numbers) out_.Number(number);
    });
  }

  void Definitions(std::string_view key, const DefinitionList& definitions) {
    constexpr int kMostOnOneLine = 6;
    const bool brief = definitions.size() <= kMostOnOneLine &&
                       std::ranges::all_of(definitions, &v1::Definition::has_number);
    Mapping(key, brief ? Style::kFlow : Style::kBlock, definitions,
            [this](const v1::Definition& each) {
              if (each.has_number()) return Number(each.name(), each.number());
              if (each.has_array()) return Numbers(each.name(), each.array().values());
              out_.Text(each.name());
              each.has_expression() ? Expression(each.expression()) : out_.Plain("null");
            });
  }

  void Model(const v1::Model& model) {
    out_.Mapping(Style::kBlock, [&] {
      Number("format", language::kFormat);
      Text("name", model.name());
      Text("description", model.root().description());
      Text("time", model.time());
      Definitions("parameters", model.parameters());
      Mapping("functions", Style::kBlock, model.functions(), [this](const v1::Function& each) {
        Text(expr::Cat(each.name(), "(", absl::StrJoin(each.arguments(), ", "), ")"),
             each.expression());
      });
      Mapping("tables", Style::kBlock, model.tables(),
              [this](const v1::Table& each) { Table(each); });
      Mapping("imports", Style::kBlock, model.imports(), [this](const v1::Import& each) {
        out_.Text(each.name());
        Model(each.model());
      });
      Components("submodels", model.submodels());
      Body(model.root());
      if (model.simulation().ByteSizeLong() > 0) Simulation(model.simulation());
      if (model.picture().has_ring()) Ring(model.picture().ring());
    });
  }

  void Table(const v1::Table& table) {
    out_.Text(table.name());
    out_.Mapping(Style::kBlock, [&] {
      Numbers("x", table.x());
      Numbers("y", table.y());
      Sequence("z", table.z(), [this](const v1::Numbers& row) { NumberList(row.values()); });
      Text("interpolate", table.interpolate() == v1::INTERPOLATION_HOLD ? "hold" : "");
    });
  }

  void Simulation(const v1::SimulationDefaults& defaults) {
    out_.Text("simulation");
    out_.Mapping(Style::kBlock, [&] {
      if (defaults.has_t_start()) Number("t_start", defaults.t_start());
      if (defaults.has_t_end()) Number("t_end", defaults.t_end());
      if (defaults.has_dt()) Number("dt", defaults.dt());
      if (defaults.has_rtol()) Number("rtol", defaults.rtol());
      if (defaults.has_atol()) Number("atol", defaults.atol());
      Names("record", defaults.record());
      Definitions("set", defaults.set());
      Definitions("init", defaults.init());
    });
  }

  void Ring(const v1::Ring& ring) {
    out_.Text("picture");
    out_.Mapping(Style::kBlock, [&] {
      out_.Text("ring");
      out_.Mapping(Style::kFlow, [&] {
        Text("sizes", ring.sizes());
        Text("angles", ring.angles());
        Text("marks", ring.marks() == v1::MARKS_CUPS ? "cups" : "");
      });
    });
  }

  void Components(std::string_view key,
                  const google::protobuf::RepeatedPtrField<v1::Component>& components) {
    Mapping(key, Style::kBlock, components, [this](const v1::Component& each) {
      out_.Text(each.name());
      out_.Mapping(Style::kBlock, [&] {
        Text("description", each.description());
        Text("use", each.use());
        Expression("replicate", each.replicate());
        Definitions("with", each.with());
        Names("forward", each.forward());
        Body(each);
      });
    });
  }

  void Clock(const v1::Clock& clock) {
    if (clock.offset().empty()) return Expression("clock", clock.period());
    out_.Text("clock");
    out_.Mapping(Style::kFlow, [&] {
      Expression("period", clock.period());
      Expression("offset", clock.offset());
    });
  }

  void Prediction(const v1::PredictiveControl& mpc) {
    out_.Text("mpc");
    out_.Mapping(Style::kBlock, [&] {
      Text("model", mpc.model());
      Expression("horizon", mpc.horizon());
      Definitions("move", mpc.move());
      Expression("cost", mpc.cost());
      Expression("final_cost", mpc.final_cost());
      Sequence("keep", mpc.keep(), [this](const std::string& each) { out_.Text(each); });
      Expression("iterations", mpc.iterations());
      Expression("steps", mpc.steps());
    });
  }

  void Body(const v1::Component& component) {
    if (component.has_clock()) Clock(component.clock());
    if (component.has_mpc()) Prediction(component.mpc());
    Definitions("inputs", component.inputs());
    Definitions("outputs", component.outputs());
    Definitions("unknowns", component.unknowns());
    Sequence("equations", component.equations(),
             [this](const std::string& each) { out_.Text(each); });
    Definitions("odes", component.odes());
    Definitions("updates", component.updates());
    Definitions("initial", component.initial());
    if (component.has_variables()) {
      out_.Text("variables");
      NameList(component.variables().names());
    }
    Mapping("ports", Style::kBlock, component.ports(), [this](const v1::PortLabel& each) {
      out_.Text(each.name());
      out_.Mapping(Style::kFlow, [&] {
        Text("description", each.description());
        Text("unit", each.unit());
        Expression("concentration_in", each.concentration_in());
        Expression("amount_in", each.amount_in());
        if (!each.range().empty()) Numbers("range", each.range());
      });
    });
    Components("children", component.children());
    Sequence("directed_wires", component.directed_wires(), [this](const v1::DirectedWire& each) {
      out_.Sequence(Style::kFlow, [&] {
        out_.Text(each.source());
        each.destinations_size() == 1 ? out_.Text(each.destinations(0))
                                      : NameList(each.destinations());
      });
    });
    Sequence("variable_wires", component.variable_wires(),
             [this](const v1::VariableWire& each) { VariableWire(each); });
    Sequence("events", component.events(), [this](const v1::Event& each) {
      out_.Mapping(Style::kBlock, [&] {
        Text("when", each.when());
        Expression("every", each.every());
        if (each.at_start()) Flag("at_start", true);
        Expression("delay", each.delay());
        Expression("priority", each.priority());
        if (each.has_persistent()) Flag("persistent", each.persistent());
        if (each.values() != v1::EVENT_VALUES_UNSPECIFIED)
          Text("values", each.values() == v1::EVENT_VALUES_AT_FIRING ? "at_firing" : "at_trigger");
        Definitions("set", each.set());
        Definitions("scale", each.scale());
        if (each.stop()) Flag("stop", true);
      });
    });
  }

  void VariableWire(const v1::VariableWire& wire) {
    if (wire.has_output_name()) {
      return out_.Mapping(Style::kFlow, [&] {
        Names("child_ports", wire.child_ports());
        Text("output_name", wire.output_name());
      });
    }
    out_.Sequence(Style::kFlow, [&] {
      NameList(wire.child_ports());
      out_.Text(wire.parent_port());
    });
  }

  Emitter out_;
};

}  // namespace

std::string ToYaml(const v1::Model& model) { return YamlWriter().Run(model); }

}  // namespace malkus::exporter
