#include "server/io/export/fmu/description.h"

#include <set>

#include "server/base/poll.h"
#include "server/engine/expr/text.h"
#include "server/engine/solve/state/options.h"
#include "server/io/export/fmu/xml.h"
#include "server/language/flatten/units.h"

namespace malkus::exporter {
namespace {

using expr::Cat;
using FmuKind = FmuVariable::Kind;

constexpr const char* kXmlHead = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

// An element on lines of its own, or nothing, since the schemas allow no empty list.
std::string XmlList(std::string_view indent, std::string_view tag, const std::string& items) {
  return items.empty() ? "" : Cat(indent, "<", tag, ">\n", items, indent, "</", tag, ">\n");
}

class DescriptionWriter {
 public:
  DescriptionWriter(const v1::Model& model, const FmuInterface& shown, const FmuCode& code)
      : model_(model), shown_(shown), code_(code), is_2_(code.version == 2) {
    for (const CLabel& each : code.indicators) indicator_count_ += each.count;
  }

  std::string Run() const {
    return Cat(kXmlHead, "<fmiModelDescription fmiVersion=\"", code_.version, ".0\"",
               XmlAttribute("modelName", model_.name().empty() ? code_.identifier : model_.name()),
               XmlAttribute(is_2_ ? "guid" : "instantiationToken", code_.token),
               XmlAttribute("description", model_.root().description()),
               " generationTool=\"Malkus\" variableNamingConvention=\"flat\"",
               is_2_ ? XmlAttribute("numberOfEventIndicators", Cat(indicator_count_)) : "", ">\n",
               Interface("ModelExchange", is_2_ ? "" : " needsCompletedIntegratorStep=\"true\""),
               Interface("CoSimulation", " canHandleVariableCommunicationStepSize=\"true\""),
               XmlList("  ", "UnitDefinitions", Units()),
               "  <LogCategories>\n"
               "    <Category name=\"logStatusWarning\"/>\n"
               "    <Category name=\"logStatusDiscard\"/>\n"
               "    <Category name=\"logStatusError\"/>\n"
               "  </LogCategories>\n",
               Experiment(), XmlList("  ", "ModelVariables", Variables()), "  <ModelStructure>\n",
               Structure(), "  </ModelStructure>\n</fmiModelDescription>\n");
  }

 private:
  std::string Interface(std::string_view tag, std::string_view more) const {
    const char* state = is_2_ ? "FMUstate" : "FMUState";
    const std::string head =
        Cat("  <", tag, XmlAttribute("modelIdentifier", code_.identifier), " canGetAndSet", state,
            "=\"true\" canSerialize", state, "=\"true\"", more);
    if (!is_2_) return head + "/>\n";
    return Cat(head,
               " canNotUseMemoryManagementFunctions=\"true\">\n    <SourceFiles><File name=\"",
               code_.identifier, ".c\"/></SourceFiles>\n  </", tag, ">\n");
  }

  std::string Units() const {
    std::set<std::string> units;
    for (const FmuVariable& each : shown_.variables) units.insert(each.unit);
    units.erase("");
    std::string xml;
    for (const std::string& unit : units) {
      base::Poll();
      xml += Cat("    <Unit", XmlAttribute("name", unit), ">");
      if (const std::optional<language::BaseUnits> base = language::BaseUnitsOf(unit)) {
        xml += "<BaseUnit";
        for (const auto& [symbol, power] : base->powers) xml += XmlAttribute(symbol, Cat(power));
        xml += Cat(base->factor == 1 ? "" : XmlAttribute("factor", base->factor),
                   base->offset == 0 ? "" : XmlAttribute("offset", base->offset), "/>");
      }
      xml += "</Unit>\n";
    }
    return xml;
  }

  std::string Experiment() const {
    const v1::SimulationDefaults& run = model_.simulation();
    return Cat("  <DefaultExperiment", XmlAttribute("startTime", run.t_start()),
               run.has_t_end() ? XmlAttribute("stopTime", run.t_end()) : "",
               XmlAttribute("tolerance", run.has_rtol() ? run.rtol() : solve::RunOptions().rtol),
               run.has_dt() ? XmlAttribute("stepSize", run.dt()) : "", "/>\n");
  }

  static std::string Role(const FmuVariable& variable) {
    const auto role = [](const char* causality, const char* variability, const char* initial) {
      return Cat(XmlAttribute("causality", causality), XmlAttribute("variability", variability),
                 XmlAttribute("initial", initial));
    };
    switch (variable.kind) {
      case FmuKind::kTime:
        return role("independent", "continuous", "");
      case FmuKind::kInput:
        return role("input", "continuous", "");
      case FmuKind::kParameter:
        return role("parameter", "tunable", "exact");
      case FmuKind::kConstant:
        return role("local", "constant", "exact");
      default:
        return role(variable.is_output ? "output" : "local",
                    variable.is_discrete ? "discrete" : "continuous",
                    variable.start ? "exact" : "calculated");
    }
  }

  // FMI 2 refers to a variable by its place in the list, counted from 1. Up to the outputs, that
  // follows the references.
  int Key(int reference) const { return is_2_ ? reference + 1 : reference; }

  std::string Variable(const FmuVariable& variable) const {
    base::Poll();
    const std::string head = Cat(XmlAttribute("name", variable.name),
                                 XmlAttribute("valueReference", Cat(variable.reference)),
                                 XmlAttribute("description", variable.description), Role(variable));
    const int state = variable.reference - shown_.rates + shown_.states;
    const std::string type =
        Cat(XmlAttribute("unit", variable.unit),
            variable.start ? XmlAttribute("start", *variable.start) : "",
            variable.kind == FmuKind::kState ? " reinit=\"true\"" : "",
            variable.kind == FmuKind::kRate ? XmlAttribute("derivative", Cat(Key(state))) : "");
    return is_2_ ? Cat("    <ScalarVariable", head, "><Real", type, "/></ScalarVariable>\n")
                 : Cat("    <Float64", head, type, "/>\n");
  }

  std::string Variables() const {
    std::string xml;
    for (const FmuVariable& each : shown_.variables) xml += Variable(each);
    if (is_2_) return xml;
    // No name of the model's has an equals sign.
    for (int reference = shown_.end; const CLabel& label : code_.indicators) {
      for (int i = 0; i < label.count; ++i, ++reference) {
        xml += Variable({.kind = FmuKind::kFormula,
                         .reference = reference,
                         .name = Cat("indicator=", reference - shown_.end),
                         .description = label.text});
      }
    }
    return xml;
  }

  std::string Unknown(std::string_view tag, int place, int reference, std::string_view more) const {
    return is_2_ ? Cat("      <Unknown index=\"", place + 1, "\"", more, "/>\n")
                 : Cat("    <", tag, " valueReference=\"", reference, "\"", more, "/>\n");
  }

  std::string Dependencies(const FmuVariable& output) const {
    if (!output.reads) return "";
    std::string list;
    for (const int reference : *output.reads) {
      const FmuKind kind = shown_.variables[reference].kind;
      if (kind == FmuKind::kConstant || (is_2_ && kind == FmuKind::kParameter)) continue;
      list += Cat(list.empty() ? "" : " ", Key(reference));
    }
    return Cat(" dependencies=\"", list, "\"");
  }

  std::string Structure() const {
    std::string outputs;
    std::string rates;
    std::string starts;
    for (int place = 0; const FmuVariable& each : shown_.variables) {
      base::Poll();
      if (each.is_output) outputs += Unknown("Output", place, each.reference, Dependencies(each));
      if (each.kind == FmuKind::kRate)
        rates += Unknown("ContinuousStateDerivative", place, each.reference, "");
      if (each.kind != FmuKind::kTime && !each.start)
        starts += Unknown("InitialUnknown", place, each.reference, "");
      ++place;
    }
    if (is_2_) {
      return Cat(XmlList("    ", "Outputs", outputs), XmlList("    ", "Derivatives", rates),
                 XmlList("    ", "InitialUnknowns", starts));
    }
    std::string xml = Cat(outputs, rates, starts);
    for (int i = 0; i < indicator_count_; ++i)
      xml += Unknown("EventIndicator", 0, shown_.end + i, "");
    return xml;
  }

  const v1::Model& model_;
  const FmuInterface& shown_;
  const FmuCode& code_;
  bool is_2_;
  std::int64_t indicator_count_ = 0;
};

}  // namespace

std::string ModelDescription(const v1::Model& model, const FmuInterface& shown,
                             const FmuCode& code) {
  return DescriptionWriter(model, shown, code).Run();
}

std::string BuildDescription(const FmuCode& code) {
  return Cat(kXmlHead, "<fmiBuildDescription fmiVersion=\"3.0\">\n  <BuildConfiguration",
             XmlAttribute("modelIdentifier", code.identifier),
             ">\n    <SourceFileSet language=\"C99\"><SourceFile name=\"", code.identifier,
             ".c\"/></SourceFileSet>\n  </BuildConfiguration>\n</fmiBuildDescription>\n");
}

}  // namespace malkus::exporter
