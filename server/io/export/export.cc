#include "server/io/export/export.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "server/base/messages.h"
#include "server/base/polling_input.h"
#include "server/io/convert/runs.h"
#include "server/io/encoding/encoding.h"
#include "server/io/export/c/c.h"
#include "server/io/export/c/component.h"
#include "server/io/export/c/device.h"
#include "server/io/export/fmu/fmu.h"
#include "server/io/export/latex.h"
#include "server/io/export/yaml.h"
#include "server/language/flatten/analysis.h"
#include "server/language/flatten/input_span.h"
#include "server/language/format.h"

namespace malkus::exporter {
namespace {

using Definitions = google::protobuf::RepeatedPtrField<v1::Definition>;

// The anchors of the `set` and `init` values that nothing overrides.
absl::flat_hash_set<const void*> ValuesInForce(const language::Network& network) {
  absl::flat_hash_set<const void*> anchors;
  const auto add = [&](int slot) { anchors.insert(network.slots[slot].formula->place.anchor); };
  for (int slot = 0; slot < std::ssize(network.slots); ++slot) {
    if (network.slots[slot].settable() && network.slots[slot].origin == language::Origin::kRun)
      add(slot);
  }
  for (const auto& [slot, elements] : network.set_elements) {
    for (const language::Given& given : elements) add(given.slot);
  }
  for (const language::JoinedVariable& variable : network.variables) {
    for (const language::Given& given : language::StartsInForce(variable)) add(given.slot);
  }
  return anchors;
}

// The model's entries and then the run's, each name once.
Definitions Merged(const Definitions& of_model, const Definitions& of_run,
                   const absl::flat_hash_set<const void*>& in_force) {
  Definitions merged;
  absl::flat_hash_map<std::string_view, v1::Definition*> by_name;
  for (const Definitions* list : {&of_model, &of_run}) {
    for (const v1::Definition& each : *list) {
      if (!in_force.contains(&each) && !in_force.contains(&each.expression())) continue;
      v1::Definition*& entry = by_name[each.name()];
      if (entry == nullptr) entry = merged.Add();
      *entry = each;
    }
  }
  return merged;
}

// Each --input becomes a table, and a `set` that calls it.
absl::Status AddSignals(const language::Network& network, const v1::Overrides& overrides,
                        v1::Model& model) {
  const language::Plan& root = *network.instances[0].plan;
  const std::string_view time = root.ports.Find(root.module->time) < 0 ? root.module->time : "t";
  for (int i = 0, suffix = 0; i < overrides.inputs_size(); ++i) {
    if (root.ports.Find(time) >= 0 || root.module->parameters.Find(time) >= 0) {
      return absl::InvalidArgumentError(base::Mention("overrides.inputs") +
                                        " cannot be exported, since a port of the root hides time");
    }
    const expr::Table& signal = network.signals[i];
    v1::Table& table = *model.add_tables();
    do {
      table.set_name(expr::Cat("input_", ++suffix));
    } while (root.module->callees.contains(table.name()));
    table.mutable_x()->Add(signal.x.begin(), signal.x.end());
    table.mutable_y()->Add(signal.y.begin(), signal.y.end());
    table.set_interpolate(overrides.inputs(i).interpolate());
    v1::Definition& set = *model.mutable_simulation()->add_set();
    set.set_name(overrides.inputs(i).path());
    set.set_expression(expr::Cat(table.name(), "(", time, ")"));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Model> WithOptions(const language::Analysis& analysis,
                                      const v1::RunOptions& options) {
  v1::Model model = analysis.model();
  model.set_format(language::kFormat);
  v1::SimulationDefaults& simulation = *model.mutable_simulation();
  if (options.has_t_start()) simulation.set_t_start(options.t_start());
  if (options.has_t_end()) simulation.set_t_end(options.t_end());
  if (options.has_dt()) simulation.set_dt(options.dt());
  if (options.has_rtol()) simulation.set_rtol(options.rtol());
  if (options.has_atol()) simulation.set_atol(options.atol());
  const auto is_finite = [](double number) { return std::isfinite(number); };
  if (!std::ranges::all_of(std::array{simulation.t_start(), simulation.t_end(), simulation.dt(),
                                      simulation.rtol(), simulation.atol()},
                           is_finite) ||
      (simulation.has_dt() && simulation.dt() <= 0) ||
      (simulation.has_rtol() && simulation.rtol() <= 0) || simulation.atol() < 0) {
    return absl::InvalidArgumentError(
        "the span and tolerances must be finite, dt and rtol above 0, and atol 0 or more");
  }
  const v1::Overrides& overrides = options.overrides();
  if (!overrides.record().empty()) *simulation.mutable_record() = overrides.record();
  const absl::flat_hash_set<const void*> in_force = ValuesInForce(analysis.network());
  *simulation.mutable_set() =
      Merged(analysis.model().simulation().set(), overrides.set(), in_force);
  *simulation.mutable_init() =
      Merged(analysis.model().simulation().init(), overrides.init(), in_force);
  absl::Status status = AddSignals(analysis.network(), overrides, model);
  if (simulation.has_t_end()) {
    status.Update(language::CheckRunMeetsInputs(language::SpansOf(analysis.network().signals),
                                                simulation.t_start(), simulation.t_end()));
  }
  if (!status.ok()) return status;
  if (simulation.ByteSizeLong() == 0) model.clear_simulation();
  return model;
}

// The JSON of an Any that holds the model. Protobuf would convert that in one piece, with no poll.
absl::StatusOr<std::string> ToJson(const v1::Model& model) {
  namespace protobuf = google::protobuf;
  const std::string host = "type.googleapis.com";
  const std::string type = host + "/" + model.GetTypeName();
  const std::unique_ptr<protobuf::util::TypeResolver> resolver(
      protobuf::util::NewTypeResolverForDescriptorPool(host,
                                                       protobuf::DescriptorPool::generated_pool()));
  const std::string binary = model.SerializeAsString();
  base::PollingInput input(binary);
  std::string json;
  protobuf::io::StringOutputStream output(&json);
  protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  const auto status =
      protobuf::util::BinaryToJsonStream(resolver.get(), type, &input, &output, options);
  if (!status.ok())
    return absl::InvalidArgumentError("protobuf cannot write this model as JSON: " +
                                      status.message().ToString());
  json.insert(1, "\n \"@type\": \"" + type + "\",");  // The format, at least, follows.
  return json;
}

absl::StatusOr<std::string> Write(const language::Analysis& analysis,
                                  const v1::ExportModelRequest& request,
                                  const base::Limits& limits) {
  if (request.format() == v1::EXPORT_FORMAT_LATEX) return ToLatex(analysis, limits);
  const absl::StatusOr<v1::Model> model = WithOptions(analysis, request.options());
  if (!model.ok()) return model.status();
  return request.format() == v1::EXPORT_FORMAT_YAML ? ToYaml(*model) : ToJson(*model);
}

void AddWarnings(const language::Analysis& analysis, v1::ExportModelResponse& response) {
  for (v1::Problem& each : analysis.run_warnings()) *response.add_warnings() = std::move(each);
}

absl::StatusOr<v1::ExportModelResponse> ComponentToC(const v1::ExportModelRequest& request,
                                                     const language::Analysis& analysis,
                                                     const v1::SimulationDefaults& simulation) {
  const std::string& path = request.component();
  const v1::RunOptions& options = request.options();
  absl::StatusOr<Component> component = ComponentOf(analysis, path);
  if (!component.ok()) return component.status();
  const std::string& why = component->needs_solver;
  if (why.empty()) {
    for (const auto& [is_given, field] : {std::pair(options.has_t_start(), "t_start"),
                                          {options.has_t_end(), "t_end"},
                                          {options.has_dt(), "dt"},
                                          {options.has_rtol(), "rtol"},
                                          {options.has_atol(), "atol"}}) {
      if (!is_given) continue;
      return absl::InvalidArgumentError(
          base::Mention(field) + " has no effect on a sampled component, whose C has no solver");
    }
    return ToDeviceC(*component, options.seed(), request.single_precision());
  }
  if (request.single_precision()) {
    return absl::InvalidArgumentError(expr::Cat(base::Mention("single_precision"),
                                                " is only for a component that needs no solver; ",
                                                path, " needs one, since ", why));
  }
  *component->model.mutable_simulation() = simulation;
  absl::StatusOr<v1::ExportModelResponse> response =
      ToC(component->model, component->system, options.seed());
  if (response.ok() && !component->system.clocks.empty()) {
    v1::Problem& warning = *response->add_warnings();
    warning.set_severity(v1::SEVERITY_WARNING);
    warning.set_path(path);
    warning.set_message("this is exported with a solver, and has no tick function, since " + why);
    warning.set_text(expr::Cat("warning: ", path, ": ", warning.message()));
  }
  return response;
}

absl::Status CheckSeed(const v1::RunOptions& options, const language::Analysis& analysis) {
  if (!options.has_seed() || analysis.flattened().system.seed_parameter >= 0)
    return absl::OkStatus();
  return absl::InvalidArgumentError(base::Mention("options.seed") +
                                    " has no effect, since the model draws nothing at random");
}

absl::StatusOr<v1::ExportModelResponse> ExportFmu(const v1::ExportModelRequest& request,
                                                  const base::Limits& limits) {
  const int version = request.fmi_version() == 0 ? 2 : request.fmi_version();
  if (version != 2 && version != 3)
    return absl::InvalidArgumentError(base::Mention("fmi_version") + " must be 2 or 3");
  v1::RunOptions options = request.options();
  {
    const language::Analysis open(request.model(), request.options().overrides(), limits,
                                  language::MayLackValue::kDeclaredByRoot);
    if (absl::Status status = open.status(); !status.ok()) return status;
    *options.mutable_overrides() = OverridesOfFmu(open, options.overrides());
  }
  const language::KnobOptions knobs = {.keeps_formulas = true};
  const language::Analysis analysis(request.model(), options.overrides(), limits,
                                    language::MayLackValue::kNothing, {}, &knobs);
  if (absl::Status status = analysis.status(); !status.ok()) return status;
  if (absl::Status status = CheckSeed(options, analysis); !status.ok()) return status;
  absl::StatusOr<v1::Model> model = WithOptions(analysis, options);
  if (!model.ok()) return model.status();
  absl::StatusOr<v1::ExportModelResponse> response =
      ToFmu(analysis, *std::move(model), version, options.seed());
  if (response.ok()) AddWarnings(analysis, *response);
  return response;
}

absl::StatusOr<v1::ExportModelResponse> ExportC(const v1::ExportModelRequest& request,
                                                const base::Limits& limits) {
  const bool is_whole = request.component().empty();
  if (!is_whole && !request.options().overrides().record().empty()) {
    return absl::InvalidArgumentError(base::Mention("overrides.record") +
                                      " has no effect on a component, which gives its outputs");
  }
  const language::Analysis analysis(request.model(), request.options().overrides(), limits,
                                    language::MayLackValue::kNothing, {}, nullptr,
                                    is_whole ? nullptr : &request.component());
  if (absl::Status status = analysis.status(); !status.ok()) return status;
  const absl::StatusOr<v1::Model> model = WithOptions(analysis, request.options());
  if (!model.ok()) return model.status();
  const v1::RunOptions& options = request.options();
  if (absl::Status status = CheckSeed(options, analysis); !status.ok()) return status;
  absl::StatusOr<v1::ExportModelResponse> response =
      is_whole ? ToC(*model, analysis.flattened().system, options.seed())
               : ComponentToC(request, analysis, model->simulation());
  if (response.ok()) AddWarnings(analysis, *response);
  return response;
}

absl::StatusOr<v1::ExportModelResponse> ExportSource(const v1::ModelSource& source,
                                                     const base::Limits& limits) {
  if (!source.has_text())
    return absl::InvalidArgumentError("only a model that is sent as a file has a source to export");
  const std::string& bytes = source.text().file().content();
  if (std::ssize(bytes) > limits.model_bytes)
    return base::OverLimit("the model's text", limits.model_bytes, "--max-model-bytes");
  v1::ExportModelResponse response;
  v1::File& file = *response.add_files();
  file.set_name("model.yaml");
  file.set_content(encoding::DecodeFile(bytes));
  return response;
}

}  // namespace

absl::StatusOr<v1::ExportModelResponse> Export(const v1::ExportModelRequest& request,
                                               const base::Limits& limits) {
  if (absl::Status status = convert::CheckRowsAreEven(request.options()); !status.ok())
    return status;
  if (request.single_precision() && request.component().empty()) {
    return absl::InvalidArgumentError(base::Mention("single_precision") +
                                      " is only for a sampled component: name one with " +
                                      base::Mention("component"));
  }
  if (request.fmi_version() != 0 && request.format() != v1::EXPORT_FORMAT_FMU)
    return absl::InvalidArgumentError(base::Mention("fmi_version") + " is only for an FMU");
  if (request.format() == v1::EXPORT_FORMAT_C) return ExportC(request, limits);
  if (!request.component().empty())
    return absl::InvalidArgumentError(base::Mention("component") + " can be exported only to C");
  if (request.format() == v1::EXPORT_FORMAT_FMU) return ExportFmu(request, limits);
  if (request.format() == v1::EXPORT_FORMAT_SOURCE) return ExportSource(request.model(), limits);
  const char* extension = request.format() == v1::EXPORT_FORMAT_YAML    ? ".yaml"
                          : request.format() == v1::EXPORT_FORMAT_JSON  ? ".json"
                          : request.format() == v1::EXPORT_FORMAT_LATEX ? ".tex"
                                                                        : nullptr;
  if (extension == nullptr)
    return absl::InvalidArgumentError(
        "the format must be C, an FMU, YAML, JSON, LaTeX or the source");
  if (request.options().has_seed()) {
    return absl::InvalidArgumentError(
        base::Mention("options.seed") +
        " can be exported only to C or an FMU, since a model file holds no seed");
  }
  const language::Analysis analysis(request.model(), request.options().overrides(), limits,
                                    language::MayLackValue::kAnything);
  if (absl::Status status = analysis.status(); !status.ok()) return status;
  absl::StatusOr<std::string> content = Write(analysis, request, limits);
  if (!content.ok()) return content.status();
  v1::ExportModelResponse response;
  v1::File& file = *response.add_files();
  // A client may use the name as a path.
  file.set_name((expr::IsName(analysis.model().name()) ? analysis.model().name() : "model") +
                extension);
  file.set_content(*std::move(content));
  AddWarnings(analysis, response);
  return response;
}

}  // namespace malkus::exporter
